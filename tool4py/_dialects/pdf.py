"""The two facts about a PDF that providers' limits need, found without parsing all of it."""

import re
import zlib
from collections.abc import Iterator

_MAX_INFLATED = 64 * 2**20

_PAGE_TREE = re.compile(rb"/Type\s*/Pages\b")
_BRACKETS = re.compile(rb"<<|>>")
_COUNT = re.compile(rb"/Count\s+(\d{1,9})\b(?!\s+\d+\s+R)")
_OBJECT_STREAM = re.compile(rb"/Type\s*/ObjStm\b.{0,500}?stream\r?\n", re.S)
_ENCRYPT = re.compile(rb"/Encrypt\s*(\d+\s+\d+\s+R|<<)")


def is_encrypted(data: bytes) -> bool:
    return _ENCRYPT.search(data) is not None


def page_count(data: bytes) -> int | None:
    """The count in the root of the page tree, if that can be found."""
    # An edited file keeps its old roots, and the newest comes last.
    roots = list(_root_counts(data))
    for position, objects in _object_streams(data):
        roots += [(position, count) for _, count in _root_counts(objects)]
    return max(roots)[1] if roots else None


def _root_counts(text: bytes) -> Iterator[tuple[int, int]]:
    # One node of the tree never holds another, so the search stops at its neighbours.
    starts = [0, *(found.start() for found in _PAGE_TREE.finditer(text)), len(text)]
    for previous, start, following in zip(starts, starts[1:], starts[2:], strict=False):
        before, after = text[previous:start], text[start:following]
        entries = _own_entries(before[::-1], b"<<")[::-1] + b" " + _own_entries(after, b">>")
        if b"/Parent" not in entries and (count := _COUNT.search(entries)):
            yield start, int(count[1])


def _own_entries(text: bytes, end: bytes) -> bytes:
    """The text up to the end of the dictionary that it starts in, without those nested in it."""
    kept, depth, start = [], 0, 0
    for bracket in _BRACKETS.finditer(text):
        if depth == 0:
            kept.append(text[start : bracket.start()])
        depth += -1 if bracket[0] == end else 1
        start = bracket.end()
        if depth < 0:
            return b" ".join(kept)
    return b" ".join([*kept, text[start:]])


def _object_streams(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The compressed streams in which PDF 1.5 and later may keep the page tree."""
    left, end = _MAX_INFLATED, 0
    while left > 0 and (found := _OBJECT_STREAM.search(data, end)):
        if (end := data.find(b"endstream", found.end())) < 0:
            return
        try:
            objects = zlib.decompressobj().decompress(data[found.end() : end], left)
        except zlib.error:
            continue
        left -= len(objects)
        yield found.start(), objects
