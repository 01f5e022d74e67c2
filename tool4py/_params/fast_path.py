"""A fast path for records that hold only text, numbers and the like, as most do.

Their values need checking but no decoding, which takes half the time.
"""

from collections import deque
from collections.abc import Callable, Mapping, Set
from itertools import repeat
from operator import itemgetter, or_
from typing import Any

import attrs

from .base import ToolParam, has_plain_init
from .fields import factory_of
from .shapes import Loader, Mismatch, Passthrough

_MANY = 6
_new: Any = object.__new__
_set_fields = vars(ToolParam)["__dict__"].__set__


def fast_loader(
    cls: type,
    construct: Callable[..., Any],
    members: Mapping[str, Passthrough],
    required: Set[str],
    load: Loader,
) -> Loader:
    """A decoder that agrees with `load`, and leaves to it whatever is not as `members` expect."""
    defaults = _defaults(cls, members)
    look_up_required: Any = itemgetter(*required) if required else None

    def check_and_build(value: Any) -> Any:
        if type(value) is not dict:
            raise Mismatch
        try:
            if required:
                look_up_required(value)
            for key, item in value.items():
                for check in members[key][type(item)]:
                    if not check(item):
                        raise Mismatch
        except KeyError:  # A key is missing or unknown, or its value is of another class.
            return load(value)
        if defaults is None:
            return construct(**value)
        record = _new(cls)
        _set_fields(record, defaults | value)
        return record

    return check_and_build


def fast_list_loader(
    cls: type, members: Mapping[str, Passthrough], required: Set[str], load: Loader
) -> Loader:
    """A decoder for a list of such records, which agrees with `load` in the same way.

    It checks one field of all the records at a time, so that the loops are the interpreter's own.
    """
    defaults = _defaults(cls, members)
    if defaults is None or not all(
        _passes(members[k], defaults[k]) for k in members.keys() - required
    ):
        return load
    defaults |= dict.fromkeys(required, attrs.NOTHING)  # No field takes that.
    fields = [members[key] for key in defaults]

    def check_and_build(values: Any) -> Any:
        if type(values) is not list or len(values) < _MANY:
            return load(values)
        try:
            rows = list(map(or_, repeat(defaults), values))
        except TypeError:  # One is not an object.
            raise Mismatch from None
        if sum(map(len, rows)) > len(rows) * len(defaults):
            raise Mismatch
        # Each row has its keys in the order of the defaults.
        for passthrough, column in zip(fields, zip(*map(dict.values, rows)), strict=True):  # noqa: B905
            classes = set(map(type, column))
            for each in classes:
                if each not in passthrough:
                    return load(values)
                for check in passthrough[each]:
                    alike = column if len(classes) == 1 else [v for v in column if type(v) is each]
                    if not all(map(check, alike)):
                        raise Mismatch
        records = list(map(_new, repeat(cls, len(rows))))
        deque(map(_set_fields, records, rows), maxlen=0)
        return records

    return check_and_build


def _passes(passthrough: Passthrough, value: object) -> bool:
    return type(value) in passthrough and all(check(value) for check in passthrough[type(value)])


def _defaults(cls: Any, members: Mapping[str, Passthrough]) -> dict[str, Any] | None:
    """Every field's default, if the class's constructor does nothing but store its arguments."""
    if type(cls) is not type or cls.__new__ is not _new or not has_plain_init(cls):
        return None
    for field in attrs.fields(cls):
        does_more = field.validator or field.converter or factory_of(field.default)
        # What is still on the class is a slot or a property, from a base.
        if does_more or field.name not in members or hasattr(cls, field.name):
            return None
    # The required ones are here too, to keep the order in which a function gets its keywords.
    return {field.name: field.default for field in attrs.fields(cls)}
