"""Copies of decoded params, which a tool may change without changing the original."""

import copy
from collections.abc import Iterable, Mapping, MutableMapping, MutableSequence, MutableSet
from typing import Any

from .leaves import REGISTERED
from .structs import fields_of, is_record


def copy_params(params: Any, shared: Iterable[object]) -> Any:
    """Copy everything that decoding built, without running validators or converters again.

    `copy.deepcopy` would not do: a registered type may stand for something that exists once,
    such as an account, and the tool would then act on a copy of it.

    Args:
        shared: The host's objects, which the copy holds as they are.
    """
    return _copy(params, {id(each): each for each in shared})


def with_attributes(instance: Any, values: Mapping[str, object]) -> Any:
    """A shallow copy that has other values, even if its class is frozen."""
    changed = copy.copy(instance)
    for name, value in values.items():
        object.__setattr__(changed, name, value)
    return changed


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    cls = type(value)
    if id(value) in copies:
        return copies[id(value)]
    if leaf := REGISTERED.get(cls):
        return leaf.load(leaf.dump(value))
    if cls is dict:
        return {key: _copy(item, copies) for key, item in value.items()}
    if cls in (list, tuple):
        return cls(_copy(item, copies) for item in value)
    if is_record(cls):
        copies[id(value)] = duplicate = copy.copy(value)
        for field in fields_of(cls):
            if hasattr(value, field.name):
                object.__setattr__(duplicate, field.name, _copy(getattr(value, field.name), copies))
        return duplicate
    # What a converter made of a list or a dict, such as a deque.
    is_container = isinstance(value, MutableSequence | MutableSet | MutableMapping)
    return copy.copy(value) if is_container else value
