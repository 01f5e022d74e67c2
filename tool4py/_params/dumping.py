"""From Python values to JSON-ready ones.

It goes by each value's own class and not by an annotation, which nothing enforces on a tool's
output.
"""

import enum
import functools
import json
import numbers
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from typing import Any

from .base import ToolParam
from .leaves import LEAVES, REGISTERED, dump_float
from .structs import fields_of, is_record

_Dumper = Callable[[Any], Any]
_AS_THEY_ARE = frozenset({str, int, bool, type(None)})


def dump(value: object) -> Any:
    """A copy of the value that is made of JSON types alone, without its hidden fields.

    Raises:
        TypeError: It holds something that cannot be written as JSON.
    """
    cls: Any = type(value)
    return value if cls in _AS_THEY_ARE else dumper(cls)(value)


@functools.lru_cache(maxsize=4096)
def dumper(cls: type) -> _Dumper:
    for base in cls.__mro__:
        if base in REGISTERED:
            return functools.partial(_dump_registered, REGISTERED[base].dump)
    for applies, make in _DUMPERS:
        if applies(cls):
            return make(cls)
    raise TypeError(f"{cls.__qualname__} cannot be written as JSON; say how with register_type()")


def register_dumper(cls: type, write: _Dumper) -> None:
    """Say how one of the library's own classes is written, in a tool's result."""
    _DUMPERS.insert(0, (_kind(cls), lambda _: write))


def _dump_registered(convert: _Dumper, value: object) -> Any:
    return dump(convert(value))


def _dump_mapping(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    return {
        key if type(key) is str else _dump_key(key): (
            item if type(item) in _AS_THEY_ARE else dump(item)
        )
        for key, item in mapping.items()
    }


def _dump_key(key: object) -> str:
    dumped = dump(key)
    return dumped if isinstance(dumped, str) else json.dumps(dumped)


def _dump_set(items: Set[Any]) -> list[Any]:
    # The order of a set changes from run to run, and schemas must not.
    dumped = [dump(item) for item in items]
    try:
        return sorted(dumped)
    except TypeError:
        return sorted(dumped, key=json.dumps)


def _record_dumper(cls: type) -> _Dumper:
    names = [
        (field.key, field.name)
        for field in fields_of(cls)
        if not field.spec.hidden and (field.argument or not issubclass(cls, ToolParam))
    ]
    return lambda record: {key: dump(getattr(record, name)) for key, name in names}


def _leaf_dumper(cls: type) -> _Dumper:
    return next(LEAVES[base].dump for base in cls.__mro__ if base in LEAVES)


def _kind(*classes: type) -> Callable[[type], bool]:
    return lambda cls: issubclass(cls, classes)


_DUMPERS: list[tuple[Callable[[type], bool], Callable[[type], _Dumper]]] = [
    (_kind(enum.Enum), lambda _: lambda member: dump(member.value)),
    (_kind(str), lambda _: str.__str__),
    (_kind(numbers.Integral), lambda _: int),
    (_kind(numbers.Real), lambda _: dump_float),
    (_kind(*LEAVES), _leaf_dumper),
    (_kind(bytearray, memoryview), lambda _: LEAVES[bytes].dump),
    (is_record, _record_dumper),
    (lambda cls: hasattr(cls, "model_dump"), lambda _: lambda model: dump(model.model_dump())),
    (_kind(Mapping), lambda _: _dump_mapping),
    (_kind(Set), lambda _: _dump_set),
    (_kind(Collection, Iterator), lambda _: lambda items: [dump(item) for item in items]),
]
