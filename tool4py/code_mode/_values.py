"""A script's values as JSON values."""

import math
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from typing import Any

from ._source import UNAWAITED_AS_TEXT

_MAX_DEPTH = 64
_MAX_BITS = 14_000  # Python does not write a number of more than 4,300 digits.


class TooLarge(ValueError):
    """A value is past its limit."""


def as_json_value(value: object, limit: int) -> Any:
    """Convert a value that has left the sandbox, where one list can be in another many times.

    Args:
        limit: Roughly the most characters that it may have as JSON.

    Raises:
        TooLarge: It is too long or too deep.
        TypeError: JSON cannot hold a part of it.
    """
    left = limit

    def spend(characters: int) -> None:
        nonlocal left
        if (left := left - characters) < 0:
            raise TooLarge(f"it is over the limit of {limit:,} characters")

    return _convert(value, spend, 0)


def _convert(value: Any, spend: Callable[[int], None], depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise TooLarge(f"it is nested more than {_MAX_DEPTH} levels deep")
    spend(2)
    if isinstance(value, date | time):
        value = value.isoformat()
    elif isinstance(value, Decimal | BaseException):
        value = str(value)
    elif type(value).__name__ == "MontyClassProxy":
        value = value.attributes
    if isinstance(value, float) and not math.isfinite(value):
        raise TypeError(f"JSON cannot hold the number {value}")
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        raise TooLarge("it has a number with too many digits")
    if isinstance(value, str) and UNAWAITED_AS_TEXT in value:
        raise TypeError("it has a call that was not awaited; put `await` before that")
    if isinstance(value, str | int):
        spend(len(value) if isinstance(value, str) else value.bit_length() // 3)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple | set | frozenset):
        return [_convert(item, spend, depth + 1) for item in value]
    if not isinstance(value, dict):
        raise TypeError(f"JSON cannot hold a value of the type {type(value).__name__}")
    converted = {}
    for key, item in value.items():
        name = _convert(key, spend, depth + 1)
        if not isinstance(name, str | int | float | None) or str(name) in converted:
            raise TypeError("a dict's keys must be text or numbers, and differ as text")
        converted[str(name)] = _convert(item, spend, depth + 1)
    return converted
