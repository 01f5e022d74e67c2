"""The tool that searches inside files."""

import collections
import math
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unicodedata import normalize

import attrs

from tool4py import Tool, ToolError, param

from ._file_listing import PagedParam, Selection
from ._file_root import MAX_BYTES, Root, page_of, shown
from ._file_text import Encoding, TextStream, printable, with_lf
from ._file_walk import Walk

_EXCERPT = 300
_MAX_SKIPPED_SHOWN = 10


class SearchFilesParam(PagedParam):
    query: str = param("The text to look for, within one line", min_length=1, max_length=1000)
    regex: bool = param("Read query as a Python regular expression", default=False)
    ignore_case: bool = param("Treat capitals and small letters alike", default=False)
    glob: str = param("Search only files named like this: '*.py'", default="*", max_length=500)
    context: int | None = param("Lines to show around each match", default=None, ge=0, le=20)
    encoding: str | None = param("If not UTF-8 and there is no BOM: 'cp1252'", default=None)


@attrs.frozen
class LineMatch:
    path: str
    line: int
    column: int
    text: str


@attrs.frozen
class LineMatchInContext(LineMatch):
    before: list[str]
    after: list[str]


@attrs.frozen
class LineMatches:
    matches: list[LineMatchInContext | LineMatch]
    total: int
    next_offset: int | None
    skipped: list[str]
    total_skipped: int
    timed_out: bool
    note: str | None


def _compile(params: SearchFilesParam) -> Any:
    import regex

    if "\n" in params.query or "\r" in params.query:
        raise ToolError(
            "The query holds a line break, and lines are searched one at a time.",
            code="invalid_pattern",
            suggestion="Search for one of its lines, then use read_file.",
        )
    # An accent may be saved as part of its letter, or after it.
    spellings = (params.query, *(normalize(form, params.query) for form in ("NFC", "NFD")))
    query = params.query if params.regex else "|".join(map(regex.escape, dict.fromkeys(spellings)))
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


def _excerpt(line: str, around: int = 0) -> str:
    start = max(0, around - _EXCERPT // 2) if len(line) > _EXCERPT else 0
    return printable(line[start : start + _EXCERPT])


class _Search:
    """One call's search. What it has found stays valid if it is stopped."""

    def __init__(self, params: SearchFilesParam, time_limit: float) -> None:
        self._params = params
        self._pattern = _compile(params)
        self._encoding = Encoding.named(params.encoding)
        self._deadline = time.monotonic() + time_limit
        self.kept: list[LineMatch] = []
        self.skipped: list[str] = []
        self.total = 0

    def seconds_left(self) -> float:
        # To `regex`, a negative timeout means none.
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds

    def search(self, real: Path, name: str) -> None:
        try:
            self._scan(self._blocks(real, name), name)
        except ToolError as error:
            self.skipped.append(error.message)
        except TimeoutError:
            raise
        except OSError as error:
            self.skipped.append(f"Cannot read {name!r}: {error.strerror}.")

    def _blocks(self, real: Path, name: str) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, joined by LF, each with the number of its first line."""
        stream = TextStream(real, name, self._encoding)
        unfinished: list[str] = []
        number, is_clean = 1, True
        for index, chunk in enumerate(stream.chunks()):
            self.seconds_left()
            try:
                if is_clean:
                    stream.encoding.require_text(chunk, name, number)
            except ToolError as error:
                if index == 0 and "\0" in chunk:
                    raise
                is_clean = False
                self.skipped.append(
                    f"{error.message} The rest was searched; pass encoding to search it all."
                )
            lines, end, rest = with_lf(chunk).rpartition("\n")
            if end:
                yield number, "".join([*unfinished, lines])
                number += lines.count("\n") + 1
                unfinished.clear()
            unfinished.append(rest)
            if sum(map(len, unfinished)) > MAX_BYTES:
                raise ToolError(
                    f"{name!r} was searched up to line {number}, "
                    f"which is over the limit of {MAX_BYTES:,} characters."
                )
        if last := "".join(unfinished):
            yield number, last

    def _scan(self, blocks: Iterator[tuple[int, str]], name: str) -> None:
        params, search = self._params, self._pattern.search
        context = params.context or 0
        before: collections.deque[str] = collections.deque(maxlen=context)
        waiting: list[list[str]] = []
        for first, block in blocks:
            # Plain text is in some line only if it is in the block. A regex may hold an anchor.
            if not (params.regex or waiting or search(block, timeout=self.seconds_left())):
                before.extend(block.rsplit("\n", context)[-context:] if context else ())
                continue
            for number, line in enumerate(block.split("\n"), first):
                if waiting:
                    for after in waiting:
                        after.append(_excerpt(line))
                    waiting = [after for after in waiting if len(after) < context]
                if found := search(line, timeout=self.seconds_left()):
                    if params.offset <= self.total < params.offset + params.limit:
                        match = name, number, found.start() + 1, _excerpt(line, found.start())
                        if context:
                            waiting.append([])
                            above = [_excerpt(each) for each in before]
                            self.kept.append(LineMatchInContext(*match, above, waiting[-1]))
                        else:
                            self.kept.append(LineMatch(*match))
                    self.total += 1
                before.append(line)


class SearchFiles(Tool[SearchFilesParam]):
    """Search the contents of text files, and get each matching line with its path and number.

    Use it to learn where something is defined or mentioned. If you know only a file's name, use
    find_files.
    """

    read_only = idempotent = True

    def __init__(
        self, root: str | os.PathLike[str], *, time_limit: float = 10, gitignore: bool = False
    ) -> None:
        """Set the root folder and the time limit.

        Args:
            root: The folder that the tool is confined to.
            time_limit: Seconds after which a search is stopped, and gives what it has found.
            gitignore: Whether to leave out what ``.gitignore`` files exclude. If not, those
                files are searched last.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)
        self._time_limit = time_limit
        self._gitignore = gitignore

    def execute(self, params: SearchFilesParam) -> LineMatches:
        search = _Search(params, self._time_limit)
        timed_out, note = False, None
        with self._root.at(params.path) as real:
            walk = Walk(self._root.folder, real, gitignore=self._gitignore)
            selection = Selection(walk, params.glob or "*")
            is_folder = stat.S_ISDIR(real.stat().st_mode)
            path = ""
            try:
                for path in walk if is_folder else [walk.prefix.removesuffix("/")]:
                    search.seconds_left()
                    if not is_folder or selection.wants(path):
                        search.search(self._root.folder / path, shown(path))
                if is_folder and not search.total:
                    note = " ".join(selection.explain_nothing()) or None
            except TimeoutError:
                timed_out, note = True, self._report_timeout(search, walk, path)
            except MemoryError:
                raise ToolError(
                    "The search ran out of memory.",
                    code="invalid_pattern",
                    suggestion="Simplify the query, and avoid recursion such as (?R).",
                ) from None
        skipped = [f"Cannot list {shown(name)!r}: {cause}." for name, cause in walk.unreadable]
        skipped += search.skipped
        page, next_offset = page_of(search.kept, params.offset, search.total)
        return LineMatches(
            matches=page,
            total=search.total,
            next_offset=next_offset,
            skipped=skipped[:_MAX_SKIPPED_SHOWN],
            total_skipped=len(skipped),
            timed_out=timed_out,
            note=note,
        )

    def _report_timeout(self, search: _Search, walk: Walk, path: str) -> str:
        """The note for partial results. With none to give, the call fails."""
        message = f"The search was stopped after {self._time_limit:g} seconds, at {shown(path)!r}"
        message += "." if search.kept else f", with {search.total} matches so far."
        if walk.in_excluded:
            message += " Every file that .gitignore does not exclude had been searched."
        advice = "Narrow path or glob, or avoid nested repeats such as (a+)+."
        if not search.kept:
            raise ToolError(message, code="timeout", suggestion=advice) from None
        return f"{message} There may be more matches. {advice}"
