"""The file tools that change nothing."""

import errno
import fnmatch
import math
import os
import re
import stat
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import attrs

from tool4py import Image, Tool, ToolError, ToolParam, param

from ._file_root import PAGE_CHARACTERS, Root, read_bytes, read_text, split_lines, walk
from ._image_types import image_type

_T = TypeVar("_T")
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_MAX_IMAGE_BYTES = 5_000_000
_EXCERPT = 300
_MAX_SKIPPED_SHOWN = 10


def _page(items: list[_T], offset: int, total: int) -> tuple[list[_T], int | None]:
    """As many of the items as fit, and the offset of the next one."""
    room = PAGE_CHARACTERS
    for count, item in enumerate(items):
        room -= len(repr(item))
        if room < 0 and count:
            return items[:count], offset + count
    end = offset + len(items)
    return items, end if end < total else None


def _image(real: Path, path: str, kind: str) -> Image:
    data = read_bytes(real, path, _MAX_IMAGE_BYTES)
    # A bad image would stay in the conversation, and go out with every later request.
    if image_type(data) != f"image/{kind}":
        raise ToolError(
            f"{path!r} does not hold the {kind.upper()} image that its name says.",
            code="not_an_image",
            suggestion="Tell the user that it is empty, damaged or has the wrong suffix.",
        )
    return Image(data, f"image/{kind}")


class ReadFileParam(ToolParam):
    path: str = param("The file, relative to the root folder")
    start_line: int = param("The first line to read, counting from 1", default=1, ge=1)
    max_lines: int = param("The most lines to return", default=500, ge=1)
    start_column: int = param(
        "Where to start in the first line, to continue one that was cut", default=1, ge=1
    )


@attrs.frozen
class FileText:
    path: str
    content: str
    start_line: int
    total_lines: int
    next_line: int | None
    next_column: int | None


class ReadFile(Tool[ReadFileParam]):
    """Read a UTF-8 text file, or look at a PNG, JPEG, GIF or WebP image.

    Long text comes in pages: pass next_line and next_column as start_line and start_column to go
    on. To locate something among many files, use search_files instead.
    """

    read_only = idempotent = True

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)

    def execute(self, params: ReadFileParam) -> FileText | Image:
        with self._root.at(params.path) as real:
            if kind := _IMAGES.get(real.suffix.lower()):
                return _image(real, params.path, kind)
            lines = split_lines(read_text(real, params.path)[1])
        start, total = params.start_line - 1, len(lines)
        if start and start >= total:
            raise ToolError(
                f"{params.path!r} has only {total} lines.",
                code="out_of_range",
                suggestion="Use a lower start_line.",
            )
        wanted = lines[start : start + params.max_lines]
        if wanted:
            if params.start_column > len(wanted[0]) + 1:
                raise ToolError(
                    f"Line {params.start_line} has only {len(wanted[0])} characters.",
                    code="out_of_range",
                    suggestion="Use a lower start_column.",
                )
            wanted[0] = wanted[0][params.start_column - 1 :]
        page, next_offset = _page(wanted, start, total)
        content = "\n".join(page)
        line, column = (None, None) if next_offset is None else (next_offset + 1, 1)
        if len(content) > PAGE_CHARACTERS:
            content = content[:PAGE_CHARACTERS]
            line, column = params.start_line, params.start_column + PAGE_CHARACTERS
        return FileText(self._root.name(real), content, params.start_line, total, line, column)


class _PagedParam(ToolParam):
    path: str = param("Where to look, relative to the root folder", default=".")
    offset: int = param("How many results to skip: the last page's next_offset", default=0, ge=0)
    limit: int = param("The most results to return", default=100, ge=1, le=1000)


class ListFilesParam(_PagedParam):
    pass


@attrs.frozen
class FolderEntry:
    name: str
    kind: str
    bytes: int | None


@attrs.frozen
class FolderListing:
    entries: list[FolderEntry]
    total: int
    next_offset: int | None


class ListFiles(Tool[ListFilesParam]):
    """List what is directly in one folder, with each entry's kind and size.

    Use it to get your bearings. To look through subfolders too, use find_files.
    """

    read_only = idempotent = True

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)

    def execute(self, params: ListFilesParam) -> FolderListing:
        with self._root.at(params.path) as real:
            found = sorted(real.iterdir())
            entries = [self._entry(each) for each in found[params.offset :][: params.limit]]
        page, next_offset = _page(entries, params.offset, len(found))
        return FolderListing(page, len(found), next_offset)

    def _entry(self, real: Path) -> FolderEntry:
        status = real.lstat()
        kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
        kind = kinds.get(stat.S_IFMT(status.st_mode), "special")
        name = self._root.name(real).rpartition("/")[2]
        return FolderEntry(name, kind, status.st_size if kind == "file" else None)


def _normalize_name(name: str) -> str:
    # macOS saves an accent in a name as a character of its own.
    return unicodedata.normalize("NFC", name.casefold())


def _matches_glob(parts: list[str], globs: list[str]) -> bool:
    reached = {0}
    for glob in globs:
        if glob == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(parts) and fnmatch.fnmatchcase(parts[at], glob)
            }
    return len(parts) in reached


def _files(top: Path, glob: str) -> Iterator[Path]:
    if not stat.S_ISDIR(top.stat().st_mode):
        yield top
        return
    globs = _normalize_name(glob if "/" in glob else f"**/{glob}").removeprefix("./").split("/")
    for file in walk(top):
        if _matches_glob(_normalize_name(file.relative_to(top).as_posix()).split("/"), globs):
            yield file


class FindFilesParam(_PagedParam):
    pattern: str = param(
        "A glob, in any case: '*.py' matches names at any depth, 'src/**/test_*' paths. No {a,b}",
        min_length=1,
        max_length=500,
    )


@attrs.frozen
class FoundFiles:
    paths: list[str]
    total: int
    next_offset: int | None


class FindFiles(Tool[FindFilesParam]):
    """Find files by name, in a folder and all below it.

    It does not look inside them: search_files does. Folders such as .git and node_modules are
    left out unless path names one.
    """

    read_only = idempotent = True

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)

    def execute(self, params: FindFilesParam) -> FoundFiles:
        with self._root.at(params.path) as real:
            if real.is_file():
                raise NotADirectoryError(errno.ENOTDIR, "it is a file, not a folder")
            found = [self._root.name(file) for file in _files(real, params.pattern)]
        page, next_offset = _page(found[params.offset :][: params.limit], params.offset, len(found))
        return FoundFiles(page, len(found), next_offset)


class SearchFilesParam(_PagedParam):
    query: str = param("The text to look for, within one line", min_length=1, max_length=1000)
    regex: bool = param("Read query as a Python regular expression", default=False)
    ignore_case: bool = param("Treat capitals and small letters alike", default=False)
    glob: str = param("Search only files named like this: '*.py'", default="*", max_length=500)


@attrs.frozen
class LineMatch:
    path: str
    line: int
    column: int
    text: str


@attrs.frozen
class LineMatches:
    matches: list[LineMatch]
    total: int
    next_offset: int | None
    skipped: list[str]
    total_skipped: int


def _compile(params: SearchFilesParam) -> Any:
    import regex

    if "\n" in params.query or "\r" in params.query:
        raise ToolError(
            "The query holds a line break, and lines are searched one at a time.",
            code="invalid_pattern",
            suggestion="Search for one of its lines, then use read_file.",
        )
    query = params.query if params.regex else regex.escape(params.query)
    # Compiling unrolls counted repeats, and has no timeout. Verbose mode could hide a count.
    counts = (max(int(count), 1) for count in re.findall(r"\{(\d+)[,}]", query))
    if params.regex and (math.prod(counts) > 10_000 or re.search(r"\(\?\w*x", query)):
        cause = "its repeat counts multiply to over 10,000, or it uses the x flag"
    else:
        try:
            flags = regex.IGNORECASE if params.ignore_case else 0
            return regex.compile(query, flags, cache_pattern=False)
        except (regex.error, RecursionError, ValueError) as error:
            cause = str(error)
    raise ToolError(
        f"The regular expression cannot be used: {cause}.",
        code="invalid_pattern",
        suggestion="Correct it, or set regex to false to search for the text as it is.",
    )


class SearchFiles(Tool[SearchFilesParam]):
    """Search the contents of text files, and get each matching line with its path and number.

    Use it to learn where something is defined or mentioned. If you know only a file's name, use
    find_files.
    """

    read_only = idempotent = True

    def __init__(self, root: str | os.PathLike[str], *, time_limit: float = 10) -> None:
        """Set the root folder and the time limit.

        Args:
            root: The folder that the tool is confined to.
            time_limit: Seconds after which a search is stopped.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)
        self._time_limit = time_limit

    def execute(self, params: SearchFilesParam) -> LineMatches:
        kept: list[LineMatch] = []
        skipped: list[str] = []
        total = 0
        with self._root.at(params.path) as real:
            try:
                for match in self._matches(real, params, skipped):
                    if params.offset <= total < params.offset + params.limit:
                        kept.append(match)
                    total += 1
            except TimeoutError:
                raise ToolError(
                    f"The search was stopped after {self._time_limit:g} seconds.",
                    code="timeout",
                    suggestion="Narrow path or glob, or avoid nested repeats such as (a+)+.",
                ) from None
            except MemoryError:
                raise ToolError(
                    "The search ran out of memory.",
                    code="invalid_pattern",
                    suggestion="Simplify the query, and avoid recursion such as (?R).",
                ) from None
        page, next_offset = _page(kept, params.offset, total)
        return LineMatches(page, total, next_offset, skipped[:_MAX_SKIPPED_SHOWN], len(skipped))

    def _matches(
        self, top: Path, params: SearchFilesParam, skipped: list[str]
    ) -> Iterator[LineMatch]:
        pattern = _compile(params)
        deadline = time.monotonic() + self._time_limit
        for file in _files(top, params.glob or "*"):
            _seconds_left(deadline)
            name = self._root.name(file)
            try:
                text = read_text(file, name)[1]
            except ToolError as error:
                skipped.append(error.message)
                continue
            except OSError as error:
                skipped.append(f"Cannot read {name!r}: {error.strerror}.")
                continue
            for number, line in enumerate(split_lines(text), 1):
                if found := pattern.search(line, timeout=_seconds_left(deadline)):
                    start = max(0, found.start() - _EXCERPT // 2) if len(line) > _EXCERPT else 0
                    yield LineMatch(name, number, found.start() + 1, line[start : start + _EXCERPT])


def _seconds_left(deadline: float) -> float:
    # To `regex`, a negative timeout means none.
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds
