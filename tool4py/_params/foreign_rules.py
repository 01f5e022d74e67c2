"""Rules in other libraries' spelling, applied to a shape.

One that does not suit its type becomes a warning and not an error, because the same annotation
may be there for the other library's sake.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sized
from datetime import datetime, time, tzinfo
from typing import Any

import attrs

from .._schema.display import show
from .._schema.formats import LOCAL_DATE_TIME
from .._schema.patterns import compile_pattern
from .composites import UnionShape, unwrap
from .constraints import ApplyRule, DeclarationError, apply_rule, constrain
from .dumping import dump
from .fields import Rule
from .libraries import is_instance
from .libraries.metadata import Metadata
from .shapes import ListShape, Refined, Shape

Warn = Callable[[str], None]


def apply_metadata(shape: Shape, metadata: Metadata, warn: Warn) -> Shape:
    """Apply the rules, predicates and validators that stand in ``Annotated``."""
    shape = apply_foreign_rules(shape, metadata.rules, warn)
    for extra in metadata.pydantic_only:
        if (validate := _after_validator(extra)) is not None:
            shape = Refined(shape, convert=validate, user_code=True, foreign=True)
        elif getattr(extra, "discriminator", None) is None or callable(extra.discriminator):
            warn(
                f"{type(extra).__name__.strip('_')} has no effect, since pydantic cannot validate "
                "this type; use a pydantic model, or param(validator=...)"
            )
    if checks := [functools.partial(_check_predicate, each) for each in metadata.predicates]:
        shape = Refined(shape, validators=checks, user_code=True, foreign=True)
    return Refined(shape, metadata.keywords) if metadata.keywords else shape


def apply_foreign_rules(shape: Shape, rules: Iterable[Rule], warn: Warn) -> Shape:
    """Apply each rule that suits the shape, and warn of the others."""
    original = shape
    # The time zone decides which bounds make sense, and the enum is checked against the rest.
    for rule, setting in sorted(rules, key=lambda r: (r[0] != "timezone", r[0] == "enum")):
        try:
            shape = _constrain(shape, rule, setting)
        except DeclarationError as error:
            warn(f"{error}. As it stands, it is not enforced")
    return shape if shape is original else Refined(shape, foreign=True)


def state_validators(shape: Shape, rules: Iterable[Rule]) -> Shape:
    """Put in the schema what attrs' validators enforce. They still run, so it may omit some."""
    inner = unwrap(shape)
    members = inner.members if isinstance(inner, UnionShape) else [inner]
    # On a list, our own rules would apply to the items, but a validator looks at the whole.
    is_list = any(isinstance(unwrap(member), ListShape) for member in members)
    for rule, setting in sorted(rules, key=lambda each: each[0] == "enum"):
        if not is_list or rule.endswith("_length"):
            with contextlib.suppress(DeclarationError):
                shape = _constrain(shape, rule, setting)
    return shape


def _constrain(shape: Shape, rule: str, setting: Any) -> Shape:
    if rule not in _RULES:
        return constrain(shape, {rule: setting})
    if (constrained := apply_rule(shape, _RULES[rule], rule, setting)) is None:
        raise DeclarationError(f"{rule}= does not apply to this type; remove it")
    return constrained


def _with_validator(shape: Shape, requirement: str, holds: Callable[[Any], bool]) -> Shape:
    """Add a rule that JSON Schema cannot state, and say it in the description."""

    def validate(value: Any) -> None:
        if not holds(value):
            raise ValueError(f"expected a value that has {requirement}, got {show(dump(value))}")

    assert isinstance(shape, Refined)
    bounds = [*shape.bounds, f"Must have {requirement}."]
    return attrs.evolve(shape, bounds=bounds, validators=[*shape.validators, validate])


def _decoded_class(shape: Shape) -> type | None:
    while isinstance(shape, Refined) and shape.cls is None:
        shape = shape.inner
    return shape.cls if isinstance(shape, Refined) else None


def _length(shape: Shape, rule: str, limit: Any) -> Shape | None:
    """These libraries measure the decoded value, where `param` measures its JSON."""
    if isinstance(unwrap(shape), UnionShape):
        return None
    if (cls := _decoded_class(shape)) is None:
        try:
            return constrain(shape, {rule: limit})
        except DeclarationError:
            return None
    if not issubclass(cls, Sized) or type(limit) is not int:
        return None
    size = f"a length of {'at least' if rule == 'min_length' else 'at most'} {limit}"
    return _with_validator(
        shape,
        f"{size} when decoded" if cls is bytes else size,
        lambda value: len(value) >= limit if rule == "min_length" else len(value) <= limit,
    )


def _timezone(shape: Shape, rule: str, zone: Any) -> Shape | None:
    """`None` means no time zone, ``...`` means any, and anything else names one."""
    if not isinstance(shape, Refined) or shape.cls not in (datetime, time):
        return None
    if shape.cls is time:
        if zone is not None and zone is not ...:
            raise DeclarationError("a time of day cannot be checked against one time zone")
        requirement = "a UTC offset" if zone else "no UTC offset"
        return _with_validator(shape, requirement, lambda value: bool(value.tzinfo) == bool(zone))
    if zone is None:
        local = Refined(unwrap(shape), checks=[compile_pattern(LOCAL_DATE_TIME)])
        keywords = {**shape.keywords, "pattern": LOCAL_DATE_TIME}
        keywords.pop("format", None)
        return attrs.evolve(shape, inner=local, keywords=keywords, checks=())
    if zone is ...:
        return shape
    import zoneinfo  # It is slow to import, and few fields name a zone.

    try:
        known = zone if isinstance(zone, tzinfo) else zoneinfo.ZoneInfo(zone)
    except (KeyError, ValueError, TypeError):
        raise DeclarationError(f"the time zone {zone!r} is not known") from None

    def is_in_zone(value: datetime) -> bool:
        return value.astimezone(known).utcoffset() == value.utcoffset()

    checked = _with_validator(shape, f"the UTC offset of the time zone {zone}", is_in_zone)
    return Refined(checked, convert=lambda value: value.astimezone(known), cls=datetime)


def _unit(shape: Shape, rule: str, unit: str) -> Shape:
    return Refined(shape, bounds=[f"The unit is {unit}."])


def _check_predicate(predicate: Callable[[Any], object], value: Any) -> None:
    if value is not None and not predicate(value):
        raise ValueError(f"this value fails the check {_name(predicate)}")


def _name(predicate: Any) -> str:
    if is_instance(predicate, "annotated_types", "Not"):
        return f"not {_name(predicate.func)}"
    if pattern := getattr(getattr(predicate, "__self__", None), "pattern", None):
        return f"against the pattern {pattern}"
    name = getattr(predicate, "__name__", "<lambda>")
    return "that the tool makes on it" if name == "<lambda>" else name


def _after_validator(extra: object) -> Callable[[Any], Any] | None:
    """An ``AfterValidator`` as a function of a decoded value, which may be of any type."""
    if not is_instance(extra, "pydantic.functional_validators", "AfterValidator"):
        return None
    from .libraries.pydantic_input import python_validator

    return python_validator(extra)


_RULES: dict[str, ApplyRule] = {
    "min_length": _length,
    "max_length": _length,
    "timezone": _timezone,
    "unit": _unit,
}
