"""The text of one call's arguments, from the pieces in which a server sent it."""

import itertools
import json
import re
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from typing import Any

from ..._schema.values import equality_key
from ..accessors import INVALID_JSON
from ..provider import Json
from .deltas import join

_PLACEHOLDERS = re.compile(r"(?:\s*(?:\{\s*\}|null\b))*\s*")
_BLANKS = re.compile(r"\s*")
_DECODER = json.JSONDecoder(parse_float=Decimal, strict=False)


class OpenBraces:
    """Counts the objects that are open in a list of pieces that grows, and reads each once."""

    def __init__(self) -> None:
        self._pieces_read = self._depth = 0
        self._in_string = self._escaped = False

    def count(self, pieces: Sequence[str]) -> int:
        for letter in "".join(pieces[self._pieces_read :]):
            if self._escaped or letter == "\\":
                self._escaped = not self._escaped
            elif letter == '"':
                self._in_string = not self._in_string
            elif not self._in_string:
                self._depth += (letter == "{") - (letter == "}")
        self._pieces_read = len(pieces)
        return self._depth


def as_text(sent: object) -> str:
    """A piece of the arguments. Some servers send the parsed object in place of its text."""
    if isinstance(sent, str):
        return sent
    return "" if sent is None else json.dumps(sent, ensure_ascii=False)


def is_bare(text: str) -> bool:
    """Whether text gives no argument, as the placeholder ``{}`` does not."""
    return _PLACEHOLDERS.fullmatch(text) is not None


def is_object(text: str) -> bool:
    """Whether text is one whole JSON object."""
    objects, rest = _split(text)
    return len(objects) == 1 and not rest


def value_key(text: str) -> Hashable:
    """A key that is equal for two spellings of the same arguments."""
    if is_bare(text):
        return None
    try:
        return equality_key(_DECODER.decode(text))
    except (ValueError, ArithmeticError, RecursionError):
        return text


def readings(pieces: Sequence[str], copies: Iterable[str] = ()) -> list[str]:
    """Each different text that the arguments may be. There is at least one.

    Args:
        pieces: The deltas, in order.
        copies: The whole text, as other events gave it.
    """
    sent = [text for source in (pieces, *([copy] for copy in copies)) for text in _read(source)]
    given = [text for text in sent if not is_bare(text)]
    if not given:
        return ["{}" if any(text.strip() for text in sent) else ""]
    objects = [text for text in given if is_object(text)]
    # Deltas may be lost, so the start of an object is no second reading of it.
    whole = objects or [max(given, key=len)]
    others = [text for text in given if not (is_object(text) or whole[0].startswith(text))]
    return list({value_key(text): text for text in [*whole, *others]}.values())


def _read(pieces: Sequence[str]) -> list[str]:
    text = join(pieces)
    if is_bare(text) or is_object(text):
        return [text]
    objects, rest = _split(text)
    given = [each for each in objects if not is_bare(each)]
    if given and is_bare(rest):
        return given
    if len(given) > 1 or (given and rest.startswith("{")):
        return [*given, rest]
    if given:
        return [given[0] + rest]
    pieces = list(itertools.dropwhile(is_bare, pieces))
    latest = _without_repeats(pieces)
    each_repeats = all(b.startswith(a) for a, b in itertools.pairwise(filter(None, pieces)))
    # In `{{'a': 1}}`, the second piece only looks like a repeat of the first.
    if is_object(latest) or (each_repeats and len(pieces[0].strip()) > 1):
        return [latest]
    return [rest if objects else text]


def _without_repeats(pieces: Iterable[str]) -> str:
    """Join pieces, of which any may begin with all the text before it."""
    kept: list[str] = []
    length = 0
    for piece in pieces:
        if len(piece) >= length and piece.startswith("".join(kept)):
            kept, length = [], 0
        kept.append(piece)
        length += len(piece)
    return join(kept)


def _split(text: str) -> tuple[list[str], str]:
    """The whole JSON objects with which text begins, and what follows them."""
    objects, end = [], 0
    while text.startswith("{", start := _skip_blanks(text, end)):
        try:
            end = _DECODER.raw_decode(text, start)[1]
        except (ValueError, ArithmeticError, RecursionError):
            break
        objects.append(text[start:end])
    return objects, text[start:]


def _skip_blanks(text: str, start: int) -> int:
    blanks = _BLANKS.match(text, start)
    return blanks.end() if blanks else start


def as_input(text: str) -> Json:
    """Arguments for a provider that wants an object. Text that none stands for is kept in one."""
    try:
        value = json.loads(
            text or "{}",
            parse_float=_exact_float,
            parse_constant=_exact_float,
            object_pairs_hook=_unique_keys,
        )
    except (ValueError, ArithmeticError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {INVALID_JSON: text}


def _exact_float(digits: str) -> float:
    number = float(digits)
    if not Decimal(digits).is_finite() or Decimal(digits) != Decimal(repr(number)):
        raise ValueError(f"a float cannot hold {digits}")
    return number


def _unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return value
