"""pydantic's serializers in ``Annotated`` outside a model: on a return type, or a plain field.

Such a serializer is often a mask, so it is applied although no model is there to apply it.
"""

import collections.abc
import functools
import sys
import typing
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

from ..hints import Scope, is_alias, is_named_tuple, is_union
from ..structs import fields_of, is_typed_dict
from . import declared_parts, is_instance

Serialize = Callable[[Any], Any]


def is_serializer(extra: object) -> bool:
    names = ("PlainSerializer", "WrapSerializer")
    return any(is_instance(extra, "pydantic.functional_serializers", name) for name in names)


def serializer_for(hint: Any, scope: Scope) -> Serialize | None:
    """A function that applies a type's serializers to a value, or `None` if it has none.

    It leaves the instances of classes alone, since their own writers look at their fields.
    """
    if "pydantic.functional_serializers" in sys.modules and _has_serializer(hint):
        return functools.partial(_serialize, hint, scope)
    return None


def _has_serializer(hint: Any) -> bool:
    return any(map(is_serializer, declared_parts(hint)))


def _serialize(hint: Any, scope: Scope, value: Any) -> Any:
    cls, arguments = get_origin(hint) or hint, get_args(hint)
    if cls is Annotated:
        if serializers := tuple(filter(is_serializer, arguments[1:])):
            return _adapter(serializers).dump_python(value, mode="json")
        return _serialize(arguments[0], scope, value)
    if value is None:
        return None
    if is_alias(cls):
        return _serialize(scope.evaluate(cls.__value__), scope, value)
    if isinstance(hint, typing.NewType):
        return _serialize(hint.__supertype__, scope, value)
    if is_union(hint):
        member = next((m for m in arguments if _has_serializer(m) and _may_be(value, m)), Any)
        return _serialize(member, scope, value)
    if is_typed_dict(cls) and isinstance(value, dict):
        hints = {field.name: field.hint for field in fields_of(hint, scope)}
        return {key: _serialize(hints.get(key), scope, item) for key, item in value.items()}
    if is_named_tuple(cls):
        cls, arguments = tuple, tuple(field.hint for field in fields_of(hint, scope))
    if not arguments or not isinstance(cls, type) or not _may_be(value, cls):
        return value
    if isinstance(value, collections.abc.Mapping) and len(arguments) == 2:
        return {key: _serialize(arguments[1], scope, item) for key, item in value.items()}
    if cls is tuple and arguments[-1] is not ... and len(arguments) == len(value):
        return [_serialize(part, scope, item) for part, item in zip(arguments, value, strict=True)]
    if cls.__module__ in ("builtins", "collections", "collections.abc"):
        return [_serialize(arguments[0], scope, item) for item in value]
    return value


def _may_be(value: object, hint: Any) -> bool:
    """Whether a value is of a type's class. A tool may return any sequence for a list."""
    if get_origin(hint) is Annotated:
        return _may_be(value, get_args(hint)[0])
    cls = get_origin(hint) or hint
    if is_typed_dict(cls):
        return isinstance(value, dict)
    if cls in (list, tuple, set, frozenset):
        return isinstance(value, list | tuple | set | frozenset | collections.abc.Iterator)
    return not isinstance(cls, type) or isinstance(value, (int, float) if cls is float else cls)


@functools.lru_cache(maxsize=256)
def _adapter(serializers: tuple[object, ...]) -> Any:
    return sys.modules["pydantic"].TypeAdapter(Annotated[(Any, *serializers)])
