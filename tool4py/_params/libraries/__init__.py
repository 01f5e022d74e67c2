"""Other libraries' types, one module each.

None of these libraries is imported unless the user's program has already loaded it. This module
recognises their types without importing them.
"""

import sys
from typing import Any, get_origin

from ..fields import spec_of
from ..hints import is_alias, parts_of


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

    A pydantic dataclass that uses `param`, or types that pydantic does not know, is read as a
    plain dataclass instead. Its constructor still runs pydantic's validators.
    """
    cls = get_origin(annotation) or annotation
    if not is_pydantic_dataclass(cls):
        return is_base_model(cls)
    written = (
        part
        for field in cls.__pydantic_fields__.values()
        for each in (field.annotation, *field.metadata)
        for part in parts_of(each)
    )
    return not cls.__pydantic_config__.get("arbitrary_types_allowed") and not any(
        map(spec_of, written)
    )


def is_pydantic_type(annotation: Any) -> bool:
    """Whether a type is one of pydantic's own, or tells pydantic how it is validated."""
    cls = get_origin(annotation) or annotation
    if "pydantic" not in sys.modules or not (isinstance(cls, type) or is_alias(cls)):
        return False
    is_own = cls.__module__.partition(".")[0] in ("pydantic", "pydantic_core")
    return is_own or hasattr(cls, "__get_pydantic_core_schema__")
