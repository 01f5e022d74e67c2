"""Other libraries' types, one module each.

None of these libraries is imported unless the user's program has already loaded it. This module
recognises their types without importing them.
"""

import contextlib
import dataclasses
import sys
import typing
from collections.abc import Iterator
from typing import Any, get_origin

from ..fields import spec_of
from ..hints import is_alias, is_named_tuple, parts_of


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether a value is an instance of a class from a module that is already loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_base_model(cls: object) -> bool:
    """Whether a class derives from pydantic's ``BaseModel``."""
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    return isinstance(cls, type) and base in cls.__mro__[1:]


def is_pydantic_dataclass(cls: object) -> bool:
    return isinstance(cls, type) and {"__pydantic_fields__", "__dataclass_fields__"} <= set(
        vars(cls)
    )


def is_model(annotation: Any) -> bool:
    """Whether a type is a class with fields, which pydantic describes and decodes.

    A pydantic dataclass is read as a plain dataclass instead if pydantic would read it otherwise:
    if it uses `param`, types that pydantic does not know, or bytes, which are base64 here. Its
    constructor still runs pydantic's validators.
    """
    cls = get_origin(annotation) or annotation
    if not is_pydantic_dataclass(cls):
        return is_base_model(cls)
    parts = list(declared_parts(cls))
    defaults = (field.default for field in dataclasses.fields(cls))
    has_bytes = any(part is bytes for part in parts) and not any(map(is_field_info, defaults))
    is_arbitrary = cls.__pydantic_config__.get("arbitrary_types_allowed")
    return not (has_bytes or is_arbitrary or any(map(spec_of, parts)))


def declared_parts(annotation: Any) -> Iterator[Any]:
    """The parts of an annotation, and of the dataclasses, TypedDicts and named tuples in it."""
    pending, seen = [annotation], set()
    while pending:
        for part in parts_of(pending.pop()):
            yield part
            if isinstance(part, type) and part not in seen and _has_annotated_fields(part):
                seen.add(part)
                with contextlib.suppress(NameError):  # pydantic reports it, or finds the name.
                    pending += typing.get_type_hints(part, include_extras=True).values()


def _has_annotated_fields(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or is_named_tuple(cls) or hasattr(cls, "__total__")


def is_field_info(value: object) -> bool:
    """Whether ``pydantic.Field`` made it."""
    return is_instance(value, "pydantic.fields", "FieldInfo")


def is_secret_type(cls: object) -> bool:
    """Whether it is a class such as pydantic's ``SecretStr``."""
    return isinstance(cls, type) and hasattr(cls, "get_secret_value")


def holds_secret_type(annotation: Any) -> bool:
    return any(map(is_secret_type, parts_of(annotation)))


def is_pydantic_type(annotation: Any) -> bool:
    """Whether a type is one of pydantic's own, or tells pydantic how it is validated."""
    cls = get_origin(annotation) or annotation
    if "pydantic" not in sys.modules or not (isinstance(cls, type) or is_alias(cls)):
        return False
    is_own = cls.__module__.partition(".")[0] in ("pydantic", "pydantic_core")
    return is_own or hasattr(cls, "__get_pydantic_core_schema__")
