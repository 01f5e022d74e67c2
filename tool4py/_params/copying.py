"""Copies of decoded params, which a tool may change without changing the original."""

import copy
from collections.abc import Iterable, Mapping, MutableMapping, MutableSequence, MutableSet, Sequence
from typing import Any

Records = Mapping[type, Sequence[str]]
"""The classes that a decoder builds, each with the names of the attributes that it fills."""


def copy_params(params: Any, records: Records, shared: Iterable[object]) -> Any:
    """Copy the containers and records that decoding built, and run none of the user's code.

    `copy.deepcopy` would not do: a registered type, or what a converter returns, may stand for
    something that exists once, such as an account. The tool would then act on a copy of it.

    Args:
        shared: The host's objects, which the copy holds as they are.
    """
    kept = {id(each) for each in shared}

    def duplicate(value: Any) -> Any:
        cls = type(value)
        if id(value) in kept:
            return value
        if cls in records and isinstance(value, tuple):
            return tuple.__new__(cls, map(duplicate, value))
        if cls in records:
            # Reading a deprecated field of a pydantic model by its name would warn.
            stored = getattr(value, "__dict__", {})
            names = [name for name in records[cls] if name in stored or hasattr(value, name)]
            values = {
                name: stored[name] if name in stored else getattr(value, name) for name in names
            }
            return with_attributes(value, {name: duplicate(item) for name, item in values.items()})
        if cls is tuple:
            return tuple(map(duplicate, value))
        if cls.__module__ not in ("builtins", "collections"):
            return value
        if isinstance(value, MutableMapping | MutableSequence):
            copied = copy.copy(value)
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                copied[key] = duplicate(item)
            return copied
        return copy.copy(value) if isinstance(value, MutableSet) else value

    return duplicate(params)


def with_attributes(instance: Any, values: Mapping[str, object]) -> Any:
    """A shallow copy that has other values, even if its class is frozen."""
    changed = copy.copy(instance)
    for name, value in values.items():
        object.__setattr__(changed, name, value)
    return changed
