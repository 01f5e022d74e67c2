"""The folder that the file tools are confined to, and how they reach what is in it."""

import codecs
import contextlib
import difflib
import itertools
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from tool4py import DefinitionError, ToolError

MAX_BYTES = 50_000_000
# Under a toolkit's default `max_output`, with room for JSON's escapes.
PAGE_CHARACTERS = 20_000
_SKIPPED = {".git", ".hg", ".svn", ".venv", "__pycache__", "node_modules"}
_UTF16_AND_UTF32_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class Root:
    """A folder, and the only way from a model's path to a real one."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(os.path.realpath(folder))
        if not self.folder.is_dir():
            raise DefinitionError(f"the root {os.fspath(folder)!r} is not a folder")

    @contextlib.contextmanager
    def at(self, path: str, *, follow: bool = True) -> Iterator[Path]:
        """Give the real path, and turn what the system refuses there into a `ToolError`.

        Without `follow`, a path that ends in a link names the link itself.
        """
        try:
            yield self._resolve(path, follow)
        except FileNotFoundError:
            raise ToolError(
                f"There is no {path!r}.", code="not_found", suggestion=self._suggest_path(path)
            ) from None
        except OSError as error:
            # The error's own text holds the host's absolute path.
            raise ToolError(
                f"Cannot use {path!r}: {error.strerror}.",
                code="file_error",
                suggestion="Check the path with list_files.",
            ) from None

    def _resolve(self, path: str, follow: bool) -> Path:
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.", code="invalid_path")
        given = self.folder / path
        last = "" if follow or given.name == ".." else given.name
        real = os.path.realpath(given.parent if last else given)
        # At a loop of links, realpath may give up and leave later links unresolved.
        if os.path.realpath(real) != real or not Path(real, last).is_relative_to(self.folder):
            raise ToolError(
                f"{path!r} leads outside the root folder.",
                code="outside_root",
                suggestion="Give a path relative to the root, such as 'notes/todo.txt'.",
            )
        return Path(real, last)

    def name(self, real: Path) -> str:
        """The path as the model sees it."""
        return os.fsencode(real.relative_to(self.folder).as_posix()).decode(errors="replace")

    def _suggest_path(self, path: str) -> str:
        files = [self.name(file) for file in itertools.islice(walk(self.folder), 2000)]
        base = Path(path).name.casefold()
        close = [file for file in files if Path(file).name.casefold() == base]
        close = close or difflib.get_close_matches(path, files, cutoff=0.8)
        if close:
            return f"Did you mean {' or '.join(map(repr, close[:3]))}?"
        return "Look for it with list_files or find_files."


def walk(top: Path) -> Iterator[Path]:
    """Each file under a folder, in a stable order. Links to folders are not entered."""
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(set(folders) - _SKIPPED)
        yield from (Path(folder, file) for file in sorted(files))


def require_regular(mode: int, path: str) -> None:
    if not stat.S_ISREG(mode):
        kind = "a folder" if stat.S_ISDIR(mode) else "a link, pipe, socket or device"
        raise ToolError(
            f"{path!r} is {kind}, not a regular file.",
            code="not_a_file",
            suggestion="Choose a file from list_files.",
        )


def read_bytes(real: Path, path: str, limit: int = MAX_BYTES) -> bytes:
    status = real.lstat()
    # Checked first, since opening a pipe waits for a writer.
    require_regular(status.st_mode, path)
    if status.st_size > limit:
        raise ToolError(
            f"{path!r} has {status.st_size:,} bytes, over the limit of {limit:,}.",
            code="file_too_large",
            suggestion="Ask the user for a smaller file, or a part of this one.",
        )
    return real.read_bytes()


def read_text(real: Path, path: str) -> tuple[str, str]:
    """A UTF-8 file's BOM, if it has one, and the text after it."""
    data = read_bytes(real, path)
    if data.startswith(_UTF16_AND_UTF32_BOMS):
        cause = "it starts with the byte-order mark of UTF-16 or UTF-32"
    elif b"\0" in data:
        cause = "it has NUL bytes, so it is binary or UTF-16"
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            cause = f"line {line} has the byte 0x{data[error.start]:02X}"
        else:
            return ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    raise ToolError(
        f"{path!r} is not UTF-8 text: {cause}.",
        code="not_utf8",
        suggestion="If it is text, ask the user to save it as UTF-8.",
    )


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    # `splitlines` also breaks at form feeds and U+2028, and so miscounts lines.
    return with_lf(text).removesuffix("\n").split("\n") if text else []
