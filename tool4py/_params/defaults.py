"""Defaults and examples, checked against their field's type and rules."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import attrs

from .._errors import DefinitionError
from .composites import UnionShape, unwrap
from .constraints import reparsed
from .dumping import dump
from .fields import CopyFactory, combined_validator, factory_of
from .shapes import Mismatch, Refined, Shape
from .structs import Field

DeferredChecks = list[Callable[[], None]]
"""What must wait until every type is compiled, as one that contains itself cannot yet decode."""


def with_default(
    cls: type, field: Field, shape: Shape, where: str, checks: DeferredChecks
) -> Shape:
    """The field's shape, with its default if that tells the model anything."""
    default = field.default
    if factory := factory_of(default):
        # Any other factory may be slow, or give something else each time.
        if not isinstance(factory, CopyFactory) and factory not in (
            list,
            dict,
            set,
            frozenset,
            tuple,
        ):
            return shape
        default = factory()
    if default is attrs.NOTHING:
        return shape
    dumped = dump_checked(shape, default, where, "default", checks)
    if isinstance(default, str):
        checks.append(functools.partial(_check_text_default, shape, default, where))
    checks.append(functools.partial(_check_validators, cls, field, default, where))
    return shape if dumped in (None, [], {}) else Refined(shape, {"default": dumped})


def dump_checked(shape: Shape, value: object, where: str, role: str, checks: DeferredChecks) -> Any:
    """Dump a default or an example, and add a deferred check that its field accepts it."""
    hint = "add `| None` to the type" if value is None else "change one of them"
    error = DefinitionError(
        f"{where}: the {role} {value!r} breaks the field's own type or rules; {hint}"
    )
    try:
        dumped = dump(value)
    except (TypeError, ValueError):
        raise error from None

    def check() -> None:
        try:
            shape.load(reparsed(dumped))
        except (Mismatch, ValueError, TypeError):
            raise error from None

    checks.append(check)
    return dumped


def _check_text_default(shape: Shape, default: str, where: str) -> None:
    # The tool would get text where the model leaves the field out, and a date where it does not.
    inner = unwrap(shape)
    members = inner.members if isinstance(inner, UnionShape) else [shape]
    for member in members:
        with contextlib.suppress(Mismatch, ValueError):
            if isinstance(default, type(member.load(dump(default)))):
                return
    meant = shape.load(dump(default))
    raise DefinitionError(
        f"{where}: the default {default!r} is a string, but the field's type is not; "
        f"write {meant!r}"
    )


def _check_validators(cls: type, field: Field, default: object, where: str) -> None:
    if (validate := combined_validator(field.spec)) is None:
        return
    attribute = attrs.fields_dict(cls)[field.name] if attrs.has(cls) else field
    try:
        validate(None, attribute, default)
    except ValueError as error:
        raise DefinitionError(
            f"{where}: its validator refuses the default {default!r} ({error}); change one of them"
        ) from None
    except (AttributeError, TypeError):
        pass  # It looks at the other fields, and there are none yet.
