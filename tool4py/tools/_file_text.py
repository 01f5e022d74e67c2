"""A file's bytes as text and back again: encodings, byte order marks and line ends."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import attrs

from tool4py import ToolError

from ._file_root import check_file, read_bytes

Newline = Literal["lf", "crlf", "cr", "mixed"]
LINE_ENDS: dict[Newline, str] = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
MAX_STREAMED_BYTES = 2_000_000_000
_CHUNK_BYTES = 256 * 1024
_BOM = "\ufeff"
# Python's own codecs that write a mark. Here "utf-16" is little-endian on every machine.
_MARKED = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_NOT_FOR_FILES = {"idna", "punycode", "raw-unicode-escape", "unicode-escape"}
# An undecodable byte is read as a lone surrogate, so that only its own line is lost.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def _escape_byte(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return chr(0xDC00 + error.object[error.start]), error.end


# "surrogateescape" is faster, but gives up on a byte under 0x80, such as half of a UTF-16 unit.
codecs.register_error("tool4py-escape", _escape_byte)


@attrs.frozen
class Encoding:
    """One of Python's codecs, and whether a byte order mark comes before the text."""

    codec: str = "utf-8"
    marked: bool = False

    @classmethod
    def named(cls, name: str | None) -> "Encoding":
        """The encoding that a model asked for, which is UTF-8 if it named none."""
        name = name or "utf-8"
        try:
            codec = codecs.lookup(name.lower().removesuffix("-sig")).name
            # This fails for a codec that is not for text, and for a mark that it cannot hold.
            (_BOM if (marked := name.lower().endswith("-sig")) else "").encode(codec)
            if codec not in _NOT_FOR_FILES:
                return cls(_MARKED.get(codec, codec), marked or codec in _MARKED)
        except (LookupError, ValueError):
            pass
        raise ToolError(
            f"There is no text encoding {name!r}.",
            code="invalid_encoding",
            suggestion="Give a name such as 'utf-8', 'utf-16', 'cp1252' or 'shift_jis'.",
        )

    def for_file(self, head: bytes) -> "Encoding":
        """The encoding that the mark in a file's first bytes states, or else this one."""
        stated = json.detect_encoding(head)
        if stated not in _MARKED:
            return Encoding(self.codec)
        little = Encoding(_MARKED[stated], marked=True)
        return little if head.startswith(little.mark) else Encoding(f"{stated}-be", marked=True)

    @property
    def name(self) -> str:
        if not self.marked:
            return self.codec
        return {codec: name for name, codec in _MARKED.items()}.get(self.codec, f"{self.codec}-sig")

    @property
    def mark(self) -> bytes:
        return _BOM.encode(self.codec) if self.marked else b""

    @property
    def errors(self) -> str:
        return "surrogateescape" if self.codec == "utf-8" else "tool4py-escape"

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{self.name} cannot hold {text[error.start]!r}, which is on line "
                f"{count_line_ends(text[: error.start]) + 1}. Nothing was written.",
                code="invalid_encoding",
                suggestion="Use another character, or write the whole file as 'utf-8'.",
            ) from None

    def require_text(self, text: str, path: str, first_line: int = 1) -> None:
        """Refuse decoded text that had a NUL or a byte that this encoding does not allow."""
        # A NUL is looked for first: it says more about a binary file than any other byte.
        if not (bad := re.search("\0", text) or (not text.isascii() and _NOT_TEXT.search(text))):
            return
        line = first_line + count_line_ends(text[: bad.start()])
        if bad[0] == "\0":
            cause = f"line {line} has NUL bytes, so it is binary or in another encoding"
            example = "'utf-16-le'"
        else:
            cause = f"line {line} has the byte 0x{ord(bad[0]) & 0xFF:02X}"
            example = "'cp1252' for a Western file from Excel or Windows"
        raise ToolError(
            f"{path!r} is not {self.codec.upper()} text: {cause}.",
            code="not_utf8",
            suggestion=f"Its byte order mark says {self.name}, so that line is damaged."
            if self.marked
            else f"If it is text, pass its encoding, such as {example}.",
        )


class TextStream:
    """A file's text in chunks, none of which ends in the middle of a CRLF.

    `total_lines` and `newline` describe the whole file once the chunks have run out.
    """

    def __init__(self, real: Path, path: str, encoding: Encoding) -> None:
        check_file(real, path, MAX_STREAMED_BYTES)
        self._real = real
        self.encoding = encoding
        self.total_lines = 0
        self.newline: Newline = "lf"

    def chunks(self) -> Iterator[str]:
        with self._real.open("rb") as file:
            data = file.read(_CHUNK_BYTES)
            self.encoding = encoding = self.encoding.for_file(data)
            data = data.removeprefix(encoding.mark) or file.read(_CHUNK_BYTES)
            decoder = io.IncrementalNewlineDecoder(
                codecs.getincrementaldecoder(encoding.codec)(encoding.errors), translate=False
            )
            ends, last = 0, "\n"
            while data:
                following = file.read(_CHUNK_BYTES)
                if chunk := decoder.decode(data, final=not following):
                    ends, last = ends + count_line_ends(chunk), chunk[-1]
                    yield chunk
                data = following
        self.total_lines = ends + (last not in "\r\n")
        seen = decoder.newlines or "\n"
        self.newline = next((name for name, end in LINE_ENDS.items() if end == seen), "mixed")


def read_text(real: Path, path: str, encoding: Encoding) -> tuple[str, Encoding]:
    """A whole file's text, and the encoding that turns it back into the same bytes."""
    data = read_bytes(real, path)
    encoding = encoding.for_file(data)
    text = data.removeprefix(encoding.mark).decode(encoding.codec, encoding.errors)
    encoding.require_text(text, path)
    # Some encodings, such as cp932, have two spellings of one character.
    if encoding.encode(text) != data:
        raise ToolError(
            f"Saving {path!r} as {encoding.name} would change bytes outside the passage.",
            code="invalid_encoding",
            suggestion="Check the encoding. If it is right, replace the file with write_file.",
        )
    return text, encoding


def printable(text: str) -> str:
    """The text with U+FFFD for each NUL and each byte that could not be decoded."""
    return _NOT_TEXT.sub("\ufffd", text)


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def count_line_ends(text: str) -> int:
    # `splitlines` also breaks at form feeds and U+2028, and so miscounts lines.
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
