"""JSON values as JSON Schema sees them, where Python sees them otherwise."""

from collections.abc import Container, Hashable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

Schema = dict[str, Any]
Node = Schema | bool
"""A schema or any subschema of it."""

_OWN_KEYS = frozenset({str, int, float, type(None)})
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    str: "string",
    list: "array",
    dict: "object",
}


class Numeral(float):
    """A number written with a fraction or an exponent, which remembers its digits.

    Attributes:
        digits: The number as it was sent.
        whole: The integer that it is exactly, if it is one.
    """

    __slots__ = ("digits", "whole")
    digits: str
    whole: int | None

    def __new__(cls, digits: str) -> Self:
        self = super().__new__(cls, digits)
        self.digits = digits
        exact = Decimal(digits) if self.is_integer() else None
        self.whole = int(exact) if exact is not None and exact == int(exact) else None
        return self


def type_name(value: object) -> str:
    """The narrowest JSON Schema type of a value."""
    if isinstance(value, Numeral) and value.whole is not None:
        return "integer"
    return _TYPE_NAMES.get(type(value), "number")


def has_type(value: object, types: str | Container[str]) -> bool:
    """Whether a value is of one of the JSON Schema types."""
    types = (types,) if isinstance(types, str) else types
    name = type_name(value)
    return name in types or (name == "integer" and "number" in types)


def equality_key(value: Any) -> Hashable:
    """A key that is equal for equal JSON values: ``1`` and ``1.0``, but not ``true``."""
    if type(value) is str or type(value) is int:
        return value
    if isinstance(value, dict):
        if _OWN_KEYS.issuperset(map(type, value.values())):
            return (dict, *sorted(value.items()))
        return (dict, *sorted([(key, equality_key(item)) for key, item in value.items()]))
    if isinstance(value, list):
        return (list, *map(equality_key, value))
    if isinstance(value, Numeral) and value.whole is not None:
        return value.whole
    return (bool, value) if isinstance(value, bool) else value


def first_repeat(items: Iterable[object]) -> int | None:
    """The position of the first item that equals an earlier one."""
    seen = set()
    for position, key in enumerate(map(equality_key, items)):
        if key in seen:
            return position
        seen.add(key)
    return None


def is_multiple(value: float | Decimal, step: float | Decimal) -> bool:
    """Divide in decimal, as the numbers were written: 19.99 is a multiple of 0.01."""
    if type(value) is int and type(step) is int:
        return value % step == 0
    return as_written(value) % as_written(step) == 0


def as_written(number: float | Decimal) -> Fraction:
    """A number's decimal value. For a large whole `Numeral`, that is not the float's."""
    if isinstance(number, Numeral) and number.whole is not None:
        return Fraction(number.whole)
    return Fraction(float.__repr__(number)) if isinstance(number, float) else Fraction(number)


def without_numerals(value: Any, integers: Container[int] = ()) -> Any:
    """Copy a value without its numerals. Those whose ``id`` is in `integers` become ints."""
    if isinstance(value, Numeral):
        return value.whole if id(value) in integers else float(value)
    if isinstance(value, list):
        return [without_numerals(item, integers) for item in value]
    if isinstance(value, dict):
        return {key: without_numerals(item, integers) for key, item in value.items()}
    return value
