"""A fast path for records that hold only text, numbers and the like, as most do.

Their values need checking but no decoding, which takes half the time.
"""

from collections.abc import Callable, Mapping, Set
from operator import itemgetter
from typing import Any

import attrs

from .base import ToolParam, has_plain_init
from .fields import factory_of
from .shapes import Loader, Mismatch, Passthrough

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
