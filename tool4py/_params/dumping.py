"""From Python values to JSON-ready ones.

It goes by each value's own class and not by an annotation, which nothing enforces on a tool's
output.
"""

import enum
import functools
import json
import numbers
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from typing import Any

from .base import ToolParam
from .leaves import LEAVES, REGISTERED, dump_float
from .libraries import is_model, is_pydantic_type, is_secret_type
from .structs import fields_of, is_record

Dump = Callable[[Any], Any]
Rule = tuple[Callable[[type], bool], Callable[[type, Dump], Dump]]
"""Which classes a rule is for, and how to make their writer from the one for their parts."""

_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_cache_clearers: list[Callable[[], None]] = []


def dump_function(rules: Sequence[Rule]) -> Dump:
    """Make a function that writes each value by the first rule that is for its class."""

    def dump(value: object) -> Any:
        cls: Any = type(value)
        return value if cls in _AS_THEY_ARE else dumper(cls)(value)

    @functools.lru_cache(maxsize=4096)
    def dumper(cls: type) -> Dump:
        for base in cls.__mro__:
            if base in REGISTERED:
                return functools.partial(_dump_registered, REGISTERED[base].dump, dump)
        for applies, make in rules:
            if applies(cls):
                return make(cls, dump)
        raise TypeError(
            f"{cls.__qualname__} cannot be written as JSON; say how with register_type()"
        )

    _cache_clearers.append(dumper.cache_clear)
    return dump


def clear_dumper_caches() -> None:
    for clear in _cache_clearers:
        clear()


def register_dumper(cls: type, write: Dump) -> None:
    """Say how one of the library's own classes is written, in a tool's result."""
    RULES.insert(0, (is_subclass(cls), lambda *_: write))


def _dump_registered(convert: Dump, dump: Dump, value: object) -> Any:
    return dump(convert(value))


def _mapping_dumper(cls: type, dump: Dump) -> Dump:
    def dump_key(key: object) -> str:
        dumped = dump(key)
        return dumped if isinstance(dumped, str) else json.dumps(dumped)

    return lambda mapping: {
        key if type(key) is str else dump_key(key): (
            item if type(item) in _AS_THEY_ARE else dump(item)
        )
        for key, item in mapping.items()
    }


def _dump_set(dump: Dump, items: Set[Any]) -> list[Any]:
    # The order of a set changes from run to run, and schemas must not.
    dumped = [dump(item) for item in items]
    try:
        return sorted(dumped)
    except TypeError:
        return sorted(dumped, key=json.dumps)


def _record_dumper(cls: type, dump: Dump) -> Dump:
    names = [
        (field.key, field.name)
        for field in fields_of(cls)
        if not field.spec.hidden and (field.argument or not issubclass(cls, ToolParam))
    ]
    return lambda record: {key: dump(getattr(record, name)) for key, name in names}


def _model_dumper(cls: type, dump: Dump) -> Dump:
    from .libraries.pydantic_fields import dump_model

    return functools.partial(dump_model, dump)


def _pydantic_value_dumper(cls: type, dump: Dump) -> Dump:
    from .libraries.pydantic_fields import dump_value

    return functools.partial(dump_value, dump)


def _refuse_secret(cls: type, dump: Dump) -> Dump:
    raise TypeError(f"a {cls.__qualname__} must not be shown to the model")


def _leaf_dumper(cls: type, dump: Dump) -> Dump:
    return next(LEAVES[base].dump for base in cls.__mro__ if base in LEAVES)


def is_subclass(*classes: type) -> Callable[[type], bool]:
    return lambda cls: issubclass(cls, classes)


RULES: list[Rule] = [
    (is_subclass(enum.Enum), lambda _, dump: lambda member: dump(member.value)),
    (is_subclass(str), lambda *_: str.__str__),
    (is_subclass(numbers.Integral), lambda *_: int),
    (is_subclass(numbers.Real), lambda *_: dump_float),
    (is_subclass(*LEAVES), _leaf_dumper),
    (is_subclass(bytearray, memoryview), lambda *_: LEAVES[bytes].dump),
    (is_model, _model_dumper),
    (is_record, _record_dumper),
    (is_pydantic_type, _pydantic_value_dumper),
    (lambda cls: hasattr(cls, "model_dump"), lambda _, dump: lambda each: dump(each.model_dump())),
    (is_subclass(Mapping), _mapping_dumper),
    (is_subclass(Set), lambda _, dump: functools.partial(_dump_set, dump)),
    (is_subclass(Collection, Iterator), lambda _, dump: lambda items: [dump(i) for i in items]),
]

dump_public = dump_function([(is_secret_type, _refuse_secret), *RULES])
"""As `dump`, for a value that goes into a schema. It raises `TypeError` if that holds a secret."""

dump = dump_function(RULES)
"""A copy of a value that is made of JSON types alone, without its hidden fields.

It raises `TypeError` if the value holds something that cannot be written as JSON.
"""
