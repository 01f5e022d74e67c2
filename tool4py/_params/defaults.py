"""Defaults and examples, checked against their field's type and rules."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import attrs

from .._errors import DefinitionError
from .composites import UnionShape, unwrap
from .constraints import reparsed
from .dumping import dump, dump_public
from .fields import CopyFactory, combined_converter, combined_validator, factory_of
from .foreign_rules import Warn
from .libraries import holds_secret_type
from .shapes import Mismatch, Shape
from .structs import Field

_EMPTY_FACTORIES = (list, dict, set, frozenset, tuple)

DeferredChecks = list[Callable[[], None]]
"""What must wait until every type is compiled, as one that contains itself cannot yet decode."""


def shown_default(
    cls: type, field: Field, shape: Shape, where: str, checks: DeferredChecks, warn: Warn
) -> Any:
    """The field's default as JSON, or `None` if it would tell the model nothing."""
    default = field.default
    if factory := factory_of(default):
        # Any other factory may be slow, or give something else each time.
        if not isinstance(factory, CopyFactory) and factory not in _EMPTY_FACTORIES:
            return None
        default = factory()
    if default is attrs.NOTHING:
        return None
    if field.spec.extras or any(part.has_foreign_rules() for part in shape.walk()):
        dumped = _foreign_default(shape, default, warn)
        dumped = None if holds_secret_type(field.hint) else dumped
    else:
        dumped = dump_checked(shape, default, where, "default", checks)
        if isinstance(default, str):
            checks.append(functools.partial(_check_text_default, shape, default, where))
    checks.append(functools.partial(_check_validators, cls, field, default, where))
    return None if dumped in ([], {}) else dumped


def _foreign_default(shape: Shape, default: object, warn: Warn) -> Any:
    """Other libraries do not validate a default, so one that breaks their rules is still used."""
    try:
        dumped = dump(default)
        shape.structure.load(reparsed(dumped))
    except KeyError:
        return None  # The type contains itself, and is still being compiled.
    except (Mismatch, ValueError, TypeError):
        advice = "add `| None` to the type" if default is None else "change one of them"
        warn(f"the default {default!r} breaks the field's own type or rules; {advice}")
        return None
    try:
        return dump_public(default)
    except TypeError:
        return None


def dump_checked(shape: Shape, value: object, where: str, role: str, checks: DeferredChecks) -> Any:
    """Dump a default or an example, and add a deferred check that its field accepts it."""
    hint = "add `| None` to the type" if value is None else "change one of them"
    error = DefinitionError(
        f"{where}: the {role} {value!r} breaks the field's own type or rules; {hint}"
    )
    try:
        dumped = dump_public(value)
    except (TypeError, ValueError):
        raise error from None

    def check() -> None:
        try:
            shape.check_and_load(reparsed(dumped))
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
        convert = combined_converter(field.spec)
        validate(None, attribute, convert(default) if convert else default)
    except ValueError as error:
        raise DefinitionError(
            f"{where}: its validator refuses the default {default!r} ({error}); change one of them"
        ) from None
    except (AttributeError, TypeError):
        pass  # It looks at the other fields, and there are none yet.
