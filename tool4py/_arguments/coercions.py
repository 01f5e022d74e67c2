"""The coercions of one scalar, a small function for each. The schema chooses among the results."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from .._errors import InvalidArguments
from .._schema.formats import BASE64, DECIMAL
from .alternatives import Alternative
from .parsing import read_number

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,400})(\.[0-9]{1,400})?([eE][+-]?[0-9]{1,3})?")
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[-_ ](?=[^\W\d_])")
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


def same_but_for_style(sent: str, names: Iterable[object]) -> list[str]:
    """The names that differ only in case, or in ``_``, ``-`` or a space between letters."""
    if len(sent) > 1000:
        return []
    return [name for name in names if isinstance(name, str) and _fold(name) == _fold(sent)]


@functools.lru_cache(maxsize=4096)
def _fold(name: str) -> str:
    return _BETWEEN_LETTERS.sub("", name).lower()


def matching_choices(value: object, alternative: Alternative) -> Iterator[Any]:
    if isinstance(value, str):
        yield from same_but_for_style(value, alternative.choices)


def _quoted_number(value: object, alternative: Alternative) -> Iterator[Any]:
    if not isinstance(value, str) or not (match := _NUMBER.fullmatch(value)):
        return
    if not any(match.groups()):
        yield int(value)
        return
    # As a count, "1.000" is a thousand in much of the world.
    if len(match[1] or "") == 4 and not alternative.admits(0.5):
        return
    try:
        number = read_number(value)
    except InvalidArguments:
        return
    if Decimal(float.__repr__(number)) == Decimal(value):
        yield number


def _quoted_boolean(value: object, alternative: Alternative) -> Iterator[Any]:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        yield value.lower() == "true"


def _integer_as_text(value: object, alternative: Alternative) -> Iterator[Any]:
    # 1234 would pass for base64, and become three bytes that nobody sent.
    if type(value) is int and not alternative.has("pattern", BASE64):
        yield str(value)


def _bare_decimal(value: object, alternative: Alternative) -> Iterator[Any]:
    if isinstance(value, float) and alternative.has("pattern", DECIMAL):
        digits = getattr(value, "digits", None) or repr(value)
        if _NUMBER.fullmatch(digits):
            yield format(Decimal(digits), "f")


COERCIONS: list[Callable[[object, Alternative], Iterator[Any]]] = [
    _quoted_number,
    _quoted_boolean,
    _integer_as_text,
    _bare_decimal,
]
