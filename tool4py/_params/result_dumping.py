"""From a tool's result to JSON-ready values.

A result may hold more kinds of value than an argument does: other libraries' types, and whatever
has a cattrs hook.
"""

import collections
import enum
import functools
import importlib
import numbers
import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol

from .._schema.values import Schema
from .base import ToolParam
from .dumping import RULES, Dump, Rule, dump_function, is_subclass
from .fields import extras_of
from .leaves import LEAVES
from .libraries import is_field_info
from .libraries.pydantic_serializers import serializer_for
from .result_containers import write_container, write_dict, write_items, write_set
from .structs import Field, fields_of, is_record
from .unwritable import located, no_rule

_PLAIN: dict[type, Callable[[Dump, Any], Any]] = {
    dict: write_dict,
    list: write_items,
    tuple: write_items,
    set: write_set,
    frozenset: write_set,
}
_PYDANTIC_PROTOCOL = ("__pydantic_serializer__", "__get_pydantic_core_schema__")
_LIBRARIES = {
    "pydantic": "pydantic_output",
    "msgspec": "msgspec_output",
    "pandas": "pandas",
    "polars": "polars",
    "numpy": "numpy",
}


class Library(Protocol):
    """A module of `libraries` that writes results."""

    def writes(self, cls: type) -> bool:
        """Whether it has a rule for a class that comes from its library."""

    def dumper(self, cls: type, dump: Dump) -> Dump:
        """The writer of such a class, given the writer of its parts."""

    def schema(self, hint: Any, schema_of: Callable[[Any], Schema]) -> Schema:
        """The schema of what is written for an annotation, given that of any other."""


def register_result_dumper(cls: type, write: Dump) -> None:
    """Say how one of the library's own classes is written, in a tool's result."""
    _RULES.insert(0, (is_subclass(cls), lambda *_: write))


def is_written(cls: type, field: Field) -> bool:
    """Whether a field of a record is a part of its JSON."""
    extras: list[Any] = [*extras_of(field.hint), *field.spec.extras]
    if any(is_field_info(each) and each.exclude for each in extras):
        return False
    return not field.spec.hidden and bool(field.argument or not issubclass(cls, ToolParam))


def _is_scalar(cls: type) -> bool:
    return issubclass(cls, (enum.Enum, str, numbers.Real, bytearray, memoryview, *LEAVES))


def _as_in_arguments(cls: type, dump: Dump) -> Dump:
    return next(make for applies, make in RULES if applies(cls))(cls, dump)


def library_for(cls: type) -> Library | None:
    """The module that writes a class of another library, which is loaded at the first of them."""
    packages = {str(base.__module__).partition(".")[0] for base in cls.__mro__}
    if "pydantic_core" in packages or any(hasattr(cls, name) for name in _PYDANTIC_PROTOCOL):
        packages.add("pydantic")
    for package, name in _LIBRARIES.items():
        if package in packages and package in sys.modules:
            library: Library = importlib.import_module(f"{__package__}.libraries.{name}")
            if library.writes(cls):
                return library
    return None


def _library_dumper(cls: type, dump: Dump) -> Dump:
    library = library_for(cls)
    assert library is not None
    return library.dumper(cls, dump)


def _record_dumper(cls: type, dump: Dump) -> Dump:
    fields = [
        (field.key, field.name, serializer_for(field.hint, field.scope))
        for field in fields_of(cls)
        if is_written(cls, field)
    ]

    def write(record: object) -> dict[str, Any]:
        written = {}
        for key, name, serialize in fields:
            try:
                value = getattr(record, name)
                written[key] = dump(serialize(value) if serialize else value)
            except Exception as error:
                raise located(error, key)  # noqa: B904
        return written

    return write


def _other_dumper(cls: type, dump: Dump) -> Dump:
    """The writer of a class that has no rule of its own."""
    is_container = issubclass(cls, Collection | Iterator)

    def write(value: object) -> Any:
        # The hook is looked up each time, since it may be registered after the first result.
        if hook := _cattrs_hook(cls):
            return dump(hook(value))
        if not is_container:
            raise no_rule(cls)
        return write_container(dump, value)

    return write


def _cattrs_hook(cls: type) -> Dump | None:
    """The hook that the program has given to cattrs for a class, if there is one."""
    converter = getattr(sys.modules.get("cattrs"), "global_converter", None)
    if converter is None:
        return None
    try:
        hook: Dump = converter.get_unstructure_hook(cls)
    except (NameError, RecursionError):
        return None  # cattrs was making a hook of its own, from the class's annotations.
    # The hooks that cattrs generates for mappings belong to no module.
    module = getattr(hook, "__module__", "") or ("cattrs" if hasattr(hook, "__code__") else "")
    return None if module.partition(".")[0] == "cattrs" else hook


_RULES: list[Rule] = [
    (_PLAIN.__contains__, lambda cls, dump: functools.partial(_PLAIN[cls], dump)),
    (lambda cls: library_for(cls) is not None, _library_dumper),
    (_is_scalar, _as_in_arguments),
    (is_subclass(collections.UserString), lambda *_: str),
    (is_record, _record_dumper),
    (lambda cls: hasattr(cls, "model_dump"), lambda _, dump: lambda each: dump(each.model_dump())),
    (lambda _: True, _other_dumper),
]

dump_result = dump_function(_RULES)
"""A copy of a tool's result that is made of JSON types alone, without its hidden fields.

What it raises should go through `located`, which gives an `UnwritableResult`.
"""
