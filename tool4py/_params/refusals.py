"""What the programmer's own code refused while a value was decoded, and where.

A validator may be slow, or count its calls, so nothing is run a second time to find that out.
"""

import traceback
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from .._arguments.wording import clip, format_path
from .._errors import MAX_PROBLEMS, InvalidArguments, Problem

REFUSALS = (ValueError, TypeError)
"""The exceptions with which a validator, a converter or a constructor refuses a value."""

Fault = tuple[tuple[str | int, ...], str]
"""The path of a refused value, and the reason."""


class Refusal(ValueError):
    """Some parts of a value were refused, though they fit the schema."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        super().__init__(self.faults[0][1])


def faults_of(error: Exception) -> list[Fault]:
    """Where an error says that the faults are. A plain one is about the value as a whole."""
    if isinstance(error, InvalidArguments):
        raise error  # It is about the whole call, as when a pattern takes too long.
    if isinstance(error, Refusal):
        return error.faults
    # attrs' own validators add the attribute and the value to their message.
    return [((), error.args[0] if error.args and isinstance(error.args[0], str) else str(error))]


def add_faults(faults: list[Fault], key: str | int, error: Exception) -> None:
    """Add the faults of one part of a value to those of its other parts.

    Raises:
        Refusal: There are as many as will be reported, so the rest need not be decoded.
    """
    faults += (((key, *path), message) for path, message in faults_of(error))
    if len(faults) >= MAX_PROBLEMS:
        raise Refusal(faults) from error


def problems_of(error: Exception) -> list[Problem]:
    """What to tell the model about a refusal."""
    return [
        Problem(format_path(path), clip(message, 300) or "this value is not allowed")
        for path, message in faults_of(error)[:MAX_PROBLEMS]
    ]


def constructor_faults(cls: type, keys: Mapping[str, str], error: Exception) -> Iterator[Fault]:
    """Find the field that an attrs constructor stopped at, and validate the fields after it.

    attrs does not say whose converter or validator raised, but the traceback does.

    Args:
        keys: The JSON key of each constructor argument that the model gave.
    """
    instance, field, unchecked = _stopping_point(cls, error)
    errors = [(field, error)]
    for later in unchecked:
        if later.validator and later.alias in keys:
            try:
                later.validator(instance, later, getattr(instance, later.name))
            except REFUSALS as refusal:
                errors.append((later, refusal))
            except Exception:
                continue  # It may count on the field that was refused.
    for field, each in errors:
        prefix = (keys[field.alias],) if field and field.alias in keys else ()
        yield from (((*prefix, *path), message) for path, message in faults_of(each))


def _stopping_point(cls: type, error: Exception) -> tuple[object, Any, Iterable[Any]]:
    """The half-made instance, the field that was refused, and those not yet validated."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    fields = attrs.fields(cls) if attrs.has(cls) else ()
    for depth, frame in enumerate(frames):
        instance = frame.f_locals.get("self")
        if type(instance) is not cls or not frame.f_code.co_filename.startswith("<attrs generated"):
            continue
        # attrs converts and stores each field in turn, and only then runs the validators.
        if unset := [field for field in fields if field.init and not hasattr(instance, field.name)]:
            return instance, unset[0] if unset[0].converter else None, ()
        passed = {id(value) for f in frames[depth + 1 : depth + 2] for value in f.f_locals.values()}
        for position, field in enumerate(fields):
            if id(field) in passed:
                return instance, field, fields[position + 1 :]
        break
    return None, None, ()
