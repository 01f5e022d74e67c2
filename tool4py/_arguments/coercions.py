"""The coercions of one scalar, a small function for each. The schema chooses among the results."""

import re
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from typing import Any

from .._errors import InvalidArguments
from .._schema.formats import BASE64, DECIMAL
from .._schema.values import Numeral
from .alternatives import Alternative
from .parsing import read_number
from .text_repair import read_embedded

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,400})(\.[0-9]{1,400})?([eE][+-]?[0-9]{1,3})?")
_POSITION = re.compile(r"(?i)(?:item|element|row|value)?[-_ \[]?[0-9]{1,9}\]?")
_WRAPPERS = ("item", "element", "entry", "entrie", "member", "row", "value", "list", "array")
_SIZES = ("length", "count", "total", "size")
_NOT_ONE_ITEM = re.compile(
    r"""[,，、\r\n]|[\[{]\s*+["']|\A[\s`]*+(?:[\[{]|\Z)|[\]}]`*+\s*+\Z"""
    r"""|\A\s*+(".*"|'.*')\s*+\Z"""
)


def means_null(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.lower() in ("", "null", "none"))


def is_one_item(value: object) -> bool:
    """Whether a value that came in place of a list can only be one item of it."""
    if isinstance(value, str):
        return not _NOT_ONE_ITEM.search(value)
    # `{}` may as well stand for an empty list.
    return value not in (None, {}) and not isinstance(value, list)


def wrapped_items(value: dict[str, Any], field: object) -> list[Any] | None:
    """The items that an object may only be a wrapper for, as in ``{"item": [...]}``."""
    members = {key: item for key, item in value.items() if not _describes_a_list(key, item)}
    if members and _are_positions(members):
        return list(members.values())
    if len(members) != 1:
        return None
    [(key, inner)] = members.items()
    if isinstance(inner, list):
        return inner
    if isinstance(inner, dict) and (deeper := wrapped_items(inner, field)) is not None:
        return [inner, *deeper]
    names = (*_WRAPPERS, str(field).lower().removesuffix("s"))
    if key.lower().removesuffix("s") not in names:
        return None
    decoded = read_embedded(inner) if isinstance(inner, str) else None
    return decoded if isinstance(decoded, list) else [inner]


def _are_positions(keys: Collection[str]) -> bool:
    """Whether keys only number their values, as ``"0"`` does, or ``"user1"`` beside ``"user2"``."""
    stems = {key.rstrip("0123456789]") for key in keys}
    return (len(keys) > 1 and len(stems) == 1) or all(map(_POSITION.fullmatch, keys))


def _describes_a_list(key: str, item: object) -> bool:
    is_size = key in _SIZES and type(item) is int
    return is_size or key in ("$id", "$type") or (key, item) == ("type", "array")


def _quoted_number(text: str, alternative: Alternative) -> Sequence[Any]:
    if not (match := _NUMBER.fullmatch(text)):
        return ()
    if match.lastindex is None:
        return [int(text)]
    # As a count, "1.000" is a thousand in much of the world.
    if len(match[1] or "") == 4 and not alternative.admits(0.5):
        return ()
    try:
        number = read_number(text)
    except InvalidArguments:
        return ()
    return [number] if Decimal(float.__repr__(number)) == Decimal(text) else ()


def _quoted_boolean(text: str, alternative: Alternative) -> Sequence[Any]:
    return [text.lower() == "true"] if text.lower() in ("true", "false") else ()


def _boolean_as_choice(value: bool, alternative: Alternative) -> Sequence[Any]:
    spellings = alternative.choice_spellings.of(str(value))
    return [choice for choice in spellings if choice.isalpha()]


def _integer_as_text(value: int, alternative: Alternative) -> Sequence[Any]:
    # 1234 would pass for base64, and become three bytes that nobody sent.
    return () if alternative.has("pattern", BASE64) else [str(value)]


def _bare_decimal(value: float, alternative: Alternative) -> Sequence[Any]:
    digits = getattr(value, "digits", None) or repr(value)
    if alternative.has("pattern", DECIMAL) and _NUMBER.fullmatch(digits):
        return [format(Decimal(digits), "f")]
    return ()


COERCIONS: dict[type, list[Callable[[Any, Alternative], Sequence[Any]]]] = {
    str: [_quoted_number, _quoted_boolean],
    bool: [_boolean_as_choice],
    int: [_integer_as_text],
    float: [_bare_decimal],
    Numeral: [_bare_decimal],
}
