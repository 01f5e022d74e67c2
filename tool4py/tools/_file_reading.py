"""The tool that reads one file."""

import collections
import io
import itertools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import attrs

from tool4py import Image, Tool, ToolError, ToolParam, param

from ._file_root import PAGE_CHARACTERS, Root, read_bytes
from ._file_text import Encoding, Newline, TextStream, count_line_ends, with_lf
from ._image_types import image_type

_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_MAX_IMAGE_BYTES = 5_000_000
_LINE_END = re.compile(r"\r\n?|\n")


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
    tail: int | None = param("Read this many last lines instead", default=None, ge=1)
    line_numbers: bool | None = param("Start each line with its number and a tab", default=None)
    encoding: str | None = param("If not UTF-8 and there is no BOM: 'cp1252'", default=None)


@attrs.frozen
class FileText:
    path: str
    content: str
    start_line: int
    total_lines: int
    next_line: int | None
    next_column: int | None
    newline: Newline
    encoding: str


def _skip_lines(chunks: Iterator[str], count: int) -> Iterator[str]:
    for chunk in chunks:
        if count:
            if (ends := count_line_ends(chunk)) < count:
                count -= ends
                continue
            last = next(itertools.islice(_LINE_END.finditer(chunk), count - 1, None))
            chunk, count = chunk[last.end() :], 0
        yield chunk


def _window(chunks: Iterator[str], line: int, column: int) -> str:
    """The text from a place on: more than a page of it, unless the file ends first."""
    text, skipped = "", 0
    for chunk in _skip_lines(chunks, line - 1):
        before = chunk[: column - 1 - skipped]
        if end := _LINE_END.search(before):
            skipped += end.start()
            break
        skipped += len(before)
        text += chunk[len(before) :]
        if len(text) > PAGE_CHARACTERS + 2:
            break
    else:
        if not skipped:
            return text
    if skipped < column - 1:
        raise ToolError(
            f"Line {line} has only {skipped} characters.",
            code="out_of_range",
            suggestion="Use a lower start_column.",
        )
    return text


def _cost(text: str) -> int:
    return len(json.dumps(text, ensure_ascii=False)) - 2


def _page(window: str, start: int, params: ReadFileParam) -> tuple[str, int, int]:
    """The lines that fit a page, and the line and column that come after them."""
    page: list[str] = []
    room = PAGE_CHARACTERS
    for number, line in enumerate(io.StringIO(window, newline=""), start):
        label = f"{number}\t" if params.line_numbers else ""
        room -= _cost(label + line)
        if page and (room < 0 or len(page) == params.max_lines):
            break
        if room < 0:
            size = PAGE_CHARACTERS
            while _cost(line[:size]) > 1.5 * PAGE_CHARACTERS:
                size = size * 3 // 4
            if size < len(line.rstrip("\r\n")):
                return label + line[:size], start, params.start_column + size
        page.append(label + line)
    return "".join(page), start + max(len(page), 1), 1


def _exhaust(chunks: Iterator[str]) -> None:
    collections.deque(chunks, maxlen=0)


class ReadFile(Tool[ReadFileParam]):
    """Read a text file, or look at a PNG, JPEG, GIF or WebP image.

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
        if params.tail and (params.start_line, params.start_column) != (1, 1):
            raise ToolError(
                "tail cannot be combined with start_line or start_column.",
                code="invalid_arguments",
                suggestion="Leave tail out to go on from a line.",
            )
        with self._root.at(params.path) as real:
            if kind := _IMAGES.get(real.suffix.lower()):
                return _image(real, params.path, kind)
            return self._text(real, params)

    def _text(self, real: Path, params: ReadFileParam) -> FileText:
        stream = TextStream(real, params.path, Encoding.named(params.encoding))
        start = params.start_line
        if params.tail:
            _exhaust(stream.chunks())
            start = max(stream.total_lines - params.tail, 0) + 1
        chunks = stream.chunks()
        content, line, column = _page(_window(chunks, start, params.start_column), start, params)
        stream.encoding.require_text(content, params.path, start)
        _exhaust(chunks)
        total = stream.total_lines
        if start > max(total, 1):
            raise ToolError(
                f"{params.path!r} has only {total} lines.",
                code="out_of_range",
                suggestion="Use a lower start_line.",
            )
        return FileText(
            path=self._root.name(real),
            # One word cannot say which line has which end, so mixed ends stay in the text.
            content=content if stream.newline == "mixed" else with_lf(content),
            start_line=start,
            total_lines=total,
            next_line=line if line <= total else None,
            next_column=column if line <= total else None,
            newline=stream.newline,
            encoding=stream.encoding.name,
        )
