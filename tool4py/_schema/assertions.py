"""The keywords that test a value itself, and have no subschema."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .display import Path
from .formats import FORMATS
from .patterns import compile_pattern
from .rules import CLASSES, NUMBERS, REFUSED, Error, Keyword, current, only_for
from .values import Numeral, Schema, as_written, equality_key, first_repeat, is_multiple

_CLASSES_OF_TYPE: dict[str, tuple[type, ...]] = {
    "null": (type(None),),
    "boolean": (bool,),
    "integer": (int,),
    "number": NUMBERS,
    "string": (str,),
    "array": (list,),
    "object": (dict,),
}


def _type(setting: str | list[str], node: Schema) -> Keyword:
    names = [setting] if isinstance(setting, str) else setting
    allowed = {cls for name in names for cls in _CLASSES_OF_TYPE[name]}
    tests: dict[type, Any] = {cls: REFUSED for cls in CLASSES if cls not in allowed}
    if "integer" in names and "number" not in names:
        tests[Numeral] = (_take_as_integer,)
    return Keyword(tests)


def _take_as_integer(value: Numeral) -> bool:
    if value.whole is not None:
        current.notes.integers[id(value)] = value
    return value.whole is not None


def _enum(choices: list[Any], node: Schema) -> Keyword:
    keys = frozenset(map(equality_key, choices))
    classes = set(map(type, choices))
    classes |= set(NUMBERS) if classes & set(NUMBERS) else set()

    def is_choice(value: object) -> bool:
        return equality_key(value) in keys

    tests: dict[type, Any] = dict.fromkeys(CLASSES, REFUSED)
    for cls in classes:
        tests[cls] = (keys.__contains__ if cls in (str, int) else is_choice,)
    return Keyword(tests)


def _bound(compare: Any, flag: str = "", if_flagged: Any = None) -> Callable[..., Keyword | None]:
    """In draft 4, ``exclusiveMinimum`` is no bound, but a flag on ``minimum``."""

    def make(limit: float, node: Schema) -> Keyword | None:
        if isinstance(limit, bool):
            return None
        holds = if_flagged if node.get(flag) is True else compare

        def test_numeral(value: Numeral) -> object:
            if value.whole is None or value.whole == int(value):
                return holds(limit, value)
            return holds(as_written(limit), value.whole)  # The float has lost some digits.

        test = partial(holds, limit)
        return Keyword({int: (test,), float: (test,), Numeral: (test_numeral,)})

    return make


def _at_least(cls: type) -> Callable[..., Keyword]:
    return lambda least, node: only_for([cls], lambda value: len(value) >= least)


def _at_most(cls: type) -> Callable[..., Keyword]:
    return lambda most, node: only_for([cls], lambda value: len(value) <= most)


def _format(name: str, node: Schema) -> Keyword | None:
    return only_for([str], FORMATS[name].accepts) if name in FORMATS else None


def _unique_items(unique: bool, node: Schema) -> Keyword | None:
    def has_no_repeat(items: list[Any]) -> bool:
        notes = current.notes
        return (notes.first_repeat(items) if notes else first_repeat(items)) is None

    return only_for([list], has_no_repeat) if unique else None


def _required(keys: list[str], node: Schema) -> Keyword:
    required = frozenset(keys)

    def find_errors(value: dict[str, Any], path: Path) -> Iterator[Error]:
        return (Error("required", node, value, (*path, key)) for key in keys if key not in value)

    return only_for([dict], lambda value: value.keys() >= required, find_errors)


ASSERTIONS: dict[str, Callable[[Any, Schema], Keyword | None]] = {
    "type": _type,
    "enum": _enum,
    "const": lambda only, node: _enum([only], node),
    "minimum": _bound(operator.le, "exclusiveMinimum", operator.lt),
    "maximum": _bound(operator.ge, "exclusiveMaximum", operator.gt),
    "exclusiveMinimum": _bound(operator.lt, if_flagged=operator.lt),
    "exclusiveMaximum": _bound(operator.gt, if_flagged=operator.gt),
    "multipleOf": lambda step, node: only_for(NUMBERS, lambda value: is_multiple(value, step)),
    "minLength": _at_least(str),
    "maxLength": _at_most(str),
    "pattern": lambda pattern, node: only_for([str], compile_pattern(pattern)),
    "format": _format,
    "minItems": _at_least(list),
    "maxItems": _at_most(list),
    "uniqueItems": _unique_items,
    "minProperties": _at_least(dict),
    "maxProperties": _at_most(dict),
    "required": _required,
}
