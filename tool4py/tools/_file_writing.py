"""The file tools that change things."""

import contextlib
import errno
import json
import os
import re
import secrets
import stat
import threading
from pathlib import Path
from unicodedata import normalize

import attrs

from tool4py import Tool, ToolError, ToolParam, param

from ._file_nearest import nearest_passage
from ._file_root import Root, require_regular
from ._file_text import LINE_ENDS, Encoding, Newline, read_text, with_lf

# Two edits of one file would otherwise both start from the old text, and one would be lost.
_WRITE_LOCK = threading.Lock()
_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# What a shell or Windows would have replaced, at the start of a path.
_UNEXPANDED = re.compile(r"~[\w.-]*|\$[A-Z_]+|\$\{\w+\}|\$env:\w+|%\w+%|[A-Za-z]:")


def _make_folders(real: Path) -> None:
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        # "File exists" would seem to speak of the file that was asked for.
        raise NotADirectoryError(errno.ENOTDIR, "a part of it is a file, not a folder") from None


def _write_atomically(real: Path, path: str, data: bytes) -> bool:
    """Write a file so that a reader sees all of it or none, and say whether it is new."""
    old = real.lstat() if os.path.lexists(real) else None
    if old:
        require_regular(old.st_mode, path)
        # A rename asks only for the folder's permission.
        if not old.st_mode & 0o222 or not os.access(real, os.W_OK):
            raise ToolError(
                f"{path!r} is read-only.", code="read_only", suggestion="Write to another path."
            )
    _make_folders(real)
    temporary = real.with_name(f".{secrets.token_hex(8)}.tmp")
    mode = 0o600 if old else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            if hasattr(os, "chown"):
                with contextlib.suppress(OSError):
                    os.chown(temporary, old.st_uid, old.st_gid)
            temporary.chmod(stat.S_IMODE(old.st_mode))
        os.replace(temporary, real)
    finally:
        temporary.unlink(missing_ok=True)
    return old is None


def _refuse_folder_name(path: str) -> None:
    # `Path` drops the slash, and the file would take the name meant for its folder.
    if os.path.basename(path) in ("", ".", ".."):
        raise ToolError(
            f"{path!r} names a folder, not a file.",
            code="invalid_path",
            suggestion="Add the file's name. Missing folders are made for it.",
        )


def _refuse_mistaken_name(root: Root, real: Path, path: str) -> None:
    """Refuse to create a name that is surely not what was meant. One that exists may be used."""
    for new in (real, *real.parents):
        if os.path.lexists(new):
            return
        is_first_folder = new != real and new.parent == root.folder
        if _CONTROL.search(new.name):
            cause = "a name cannot hold a line break or another control character"
        elif "\\" in new.name:
            cause = "folders are separated by /, not by a backslash"
        elif new.name == "~" or (is_first_folder and _UNEXPANDED.fullmatch(new.name)):
            cause = f"{new.name!r} is not expanded, and would become a name inside the root folder"
        else:
            continue
        raise ToolError(
            f"Cannot create {path!r}: {cause}.",
            code="invalid_path",
            suggestion="Give a path relative to the root, such as 'notes/todo.txt'.",
        )


class WriteFileParam(ToolParam):
    path: str = param("The file, relative to the root folder")
    content: str = param("The whole text of the file")
    newline: Newline | None = param("Line ends to save. Default: as in content", default=None)
    encoding: str | None = param("Default: UTF-8", default=None)


@attrs.frozen
class WrittenFile:
    path: str
    bytes: int
    created: bool


class WriteFile(Tool[WriteFileParam]):
    """Create a text file, with any folders it needs, or replace all that a file holds.

    To keep a file's format, pass the newline and encoding that read_file gave. To change only part
    of a file, use edit_file.
    """

    idempotent = True
    parallel = False

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)

    def execute(self, params: WriteFileParam) -> WrittenFile:
        _refuse_folder_name(params.path)
        text = params.content
        if params.newline in LINE_ENDS:
            text = with_lf(text).replace("\n", LINE_ENDS[params.newline])
        data = Encoding.named(params.encoding).encode(text)
        with _WRITE_LOCK, self._root.at(params.path) as real:
            _refuse_mistaken_name(self._root, real, params.path)
            return WrittenFile(
                self._root.name(real), len(data), _write_atomically(real, params.path, data)
            )


class EditFileParam(ToolParam):
    path: str = param("The file, relative to the root folder")
    old_text: str = param("The exact passage to replace, with its indentation", min_length=1)
    new_text: str = param("What takes its place; empty to remove it")
    replace_all: bool = param("Change every occurrence, rather than a unique one", default=False)
    encoding: str | None = param("If not UTF-8 and there is no BOM: 'cp1252'", default=None)


@attrs.frozen
class EditedFile:
    path: str
    replacements: int
    first_line: int


def _keep_line_ends(new: str, old: str, usual: str) -> str:
    """Give new lines the ends of those they replace, so that mixed ends stay as they were."""
    ends = re.findall(_LINE_END, old)
    *lines, last = with_lf(new).split("\n")
    ends += [ends[-1] if ends else usual] * len(lines)
    text = ""
    for line, end in zip(lines, ends, strict=False):
        # A lone CR and then an LF would read as one line end.
        text += line + ("\r" if not line and end == "\n" and text.endswith("\r") else end)
    return text + last


def _no_match(text: str, params: EditFileParam) -> ToolError:
    message = f"old_text is not in {params.path!r}."
    suggestion = "Read the file again, and copy the passage with its exact spaces."
    if nearest := nearest_passage(with_lf(text), with_lf(params.old_text)):
        # JSON shows tabs and spaces at the ends. Its escapes show what only looks the same, such
        # as a no-break space or a decomposed accent.
        looks_same = normalize("NFKC", with_lf(params.old_text).strip()) in normalize(
            "NFKC", nearest[1]
        )
        passage = json.dumps(nearest[1], ensure_ascii=looks_same)
        message += f" The nearest passage starts on line {nearest[0]}: {passage}"
        suggestion = "If that is the place, copy it exactly. If not, read the file again."
    return ToolError(message, code="no_match", suggestion=suggestion)


class EditFile(Tool[EditFileParam]):
    """Replace an exact passage in a text file, leaving the rest and its line ends untouched.

    Read the file first, and quote enough to be unique. It cannot create a file: write_file does.
    """

    parallel = False

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)

    def execute(self, params: EditFileParam) -> EditedFile:
        passage = re.compile(_LINE_END.join(map(re.escape, with_lf(params.old_text).split("\n"))))
        with _WRITE_LOCK, self._root.at(params.path) as real:
            text, encoding = read_text(real, params.path, Encoding.named(params.encoding))
            first = passage.search(text)
            if not first:
                raise _no_match(text, params)
            line = with_lf(text[: first.start()]).count("\n") + 1
            if not params.replace_all and (second := passage.search(text, first.start() + 1)):
                other = with_lf(text[: second.start()]).count("\n") + 1
                raise ToolError(
                    f"old_text is in {params.path!r} more than once, "
                    f"first on lines {line} and {other}.",
                    code="ambiguous",
                    suggestion="Include more of the text around it, or set replace_all.",
                )
            end = re.search(_LINE_END, text)
            usual = end[0] if end else "\n"
            text, count = passage.subn(
                lambda old: _keep_line_ends(params.new_text, old[0], usual), text
            )
            _write_atomically(real, params.path, encoding.encode(text))
        return EditedFile(self._root.name(real), count, line)


def _refuse_root(root: Root, real: Path) -> None:
    if real == root.folder:
        raise ToolError(
            "The root folder itself cannot be moved or deleted.",
            code="invalid_path",
            suggestion="Name something inside it.",
        )


class MoveFileParam(ToolParam):
    source: str = param("What to move, relative to the root folder")
    destination: str = param("Its whole new path, including its name")


@attrs.frozen
class MovedFile:
    source: str
    destination: str


class MoveFile(Tool[MoveFileParam]):
    """Move or rename a file or a folder. It neither copies nor overwrites anything."""

    parallel = False

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)

    def execute(self, params: MoveFileParam) -> MovedFile:
        with _WRITE_LOCK, self._root.at(params.source, follow=False) as source:
            _refuse_root(self._root, source)
            if not stat.S_ISDIR(source.lstat().st_mode):
                _refuse_folder_name(params.destination)
            with self._root.at(params.destination, follow=False) as destination:
                if destination == source and Path(params.destination).name not in ("", ".."):
                    # This may be a rename to another spelling of the same accents.
                    destination = source.with_name(Path(params.destination).name)
                _refuse_mistaken_name(self._root, destination, params.destination)
                if os.path.lexists(destination):
                    raise ToolError(
                        f"{params.destination!r} already exists.",
                        code="exists",
                        suggestion="Give a new path that includes the name, or delete it first.",
                    )
                if destination.is_relative_to(source):
                    raise ToolError(
                        f"{params.source!r} cannot be moved into itself.",
                        code="invalid_path",
                        suggestion="Choose a destination outside it.",
                    )
                _make_folders(destination)
                source.rename(destination)
        return MovedFile(self._root.name(source), self._root.name(destination))


class DeleteFileParam(ToolParam):
    path: str = param("What to delete, relative to the root folder")


@attrs.frozen
class DeletedFile:
    deleted: str


class DeleteFile(Tool[DeleteFileParam]):
    """Delete one file, link or empty folder for good. To set it aside instead, use move_file."""

    parallel = False

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)

    def execute(self, params: DeleteFileParam) -> DeletedFile:
        with _WRITE_LOCK, self._root.at(params.path, follow=False) as real:
            _refuse_root(self._root, real)
            if not stat.S_ISDIR(real.lstat().st_mode):
                real.unlink()
            elif any(real.iterdir()):
                raise ToolError(
                    f"The folder {params.path!r} is not empty.",
                    code="not_empty",
                    suggestion="Delete or move what is in it first.",
                )
            else:
                real.rmdir()
        return DeletedFile(self._root.name(real))
