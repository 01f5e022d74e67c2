"""Taking ``Annotated`` apart: what is about a whole field, and what is about its value."""

import functools
import types
import typing
from typing import Annotated, Any, get_args, get_origin

import attrs

from .constraints import DeclarationError
from .fields import (
    Spec,
    combined_converter,
    combined_validator,
    declarations,
    default_of,
    extras_of,
    spec_of,
)
from .hints import is_named_tuple, is_union, parts_of
from .leaves import REGISTERED
from .libraries import is_model, is_pydantic_type
from .libraries.metadata import Metadata
from .shapes import Refined, Shape
from .structs import Field, is_record

WHOLE_FIELD = object()
"""In ``Annotated``, it marks metadata whose description, alias and default the field has taken."""


def value_type(field: Field) -> Any:
    """A field's type, with the other libraries' metadata that is about its value."""
    if field.hint is typing.Final:
        raise DeclarationError("Final needs a type; write it as in Final[int]")
    hint = without_declarations(checked_declarations(field.hint), WHOLE_FIELD)
    return Annotated[(hint, *field.spec.extras, WHOLE_FIELD)] if field.spec.extras else hint


def checked_declarations(hint: Any) -> Any:
    for declaration in declarations(hint):
        if default_of(declaration) is not attrs.NOTHING:
            raise DeclarationError("a default cannot go inside Annotated; put it after the `=`")
    return hint


def without_declarations(hint: Any, *marks: object) -> Any:
    """An annotation without what `param` declares about the whole of it.

    Args:
        marks: To add to the other metadata that is about the whole of it.
    """
    if is_union(hint) and extras_of(hint):
        members = (without_declarations(member, *marks) for member in get_args(hint))
        return typing.Union[tuple(members)]  # noqa: UP007
    if get_origin(hint) is not Annotated:
        return hint
    inner, *extras = get_args(hint)
    inner = without_declarations(inner, *marks)
    others = [extra for extra in extras if not spec_of(extra)]
    return Annotated[(inner, *others, *marks)] if others else inner


def is_for_pydantic(hint: Any, metadata: Metadata) -> bool:
    """Whether metadata needs pydantic, and pydantic would lose nothing that the type declares."""
    if not (metadata.pydantic_only or metadata.rules):
        return False
    parts = list(parts_of(hint))
    is_needed = metadata.pydantic_only or any(is_pydantic_type(part) for part in parts)
    # Bytes are base64 here, and plain text to pydantic unless it is told of an encoding.
    is_encoded = any(hasattr(each, "encoder") for each in (*parts, *metadata.pydantic_only))
    return bool(is_needed) and not any(
        spec_of(part)
        or (isinstance(part, type) and part in REGISTERED)
        or (is_record(part) and not is_model(part))
        or is_named_tuple(part)
        or part is typing.Self
        or (part is bytes and not is_encoded)
        for part in parts
    )


def with_user_code(shape: Shape, spec: Spec, name: str) -> Shape:
    """Run the converters and validators that no attrs constructor will."""
    if not (spec.converters or spec.validators):
        return shape
    validate, attribute = combined_validator(spec), types.SimpleNamespace(name=name)
    validators = [functools.partial(validate, None, attribute)] if validate else []
    return Refined(shape, convert=combined_converter(spec), validators=validators, user_code=True)
