"""The rules of `param`, such as ``ge`` and ``enum``, applied to a shape."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import attrs

from .._arguments.parsing import MAX_BYTES, parse_exactly, to_bytes
from .._schema.formats import FORMATS
from .._schema.patterns import compile_pattern
from .._schema.values import first_repeat, is_multiple
from .composites import UnionShape, is_null, unwrap
from .dumping import dump
from .shapes import Check, Choice, DictShape, ListShape, Mismatch, Refined, Shape
from .text_bounds import bounds_keyword


class DeclarationError(Exception):
    """A type or a rule cannot be used. The compiler adds which field has it."""


ApplyRule = Callable[[Shape, str, Any], Shape | None]
"""Given a rule's name and setting, it constrains a shape, or returns `None` if it does not suit."""

_COMPARISONS: dict[str, tuple[str, str, Callable[[Any, Any], bool]]] = {
    "ge": ("minimum", "at least", operator.ge),
    "gt": ("exclusiveMinimum", "more than", operator.gt),
    "le": ("maximum", "at most", operator.le),
    "lt": ("exclusiveMaximum", "less than", operator.lt),
    "multiple_of": ("multipleOf", "a multiple of", is_multiple),
}
# With the limit as their first argument, these make checks that run no Python code.
_MIRRORED: dict[object, Callable[[Any, Any], bool]] = {
    operator.ge: operator.le,
    operator.gt: operator.lt,
    operator.le: operator.ge,
    operator.lt: operator.gt,
}
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_LENGTHS = ("min_length", "max_length")
_ORDERED = (Decimal, date, datetime, time, timedelta)


def constrain(shape: Shape, rules: Mapping[str, Any]) -> Shape:
    """Apply each rule to every part of a shape that it can apply to."""
    if not rules:
        return shape
    for low, high in (("ge", "le"), ("ge", "lt"), ("gt", "le"), ("gt", "lt"), _LENGTHS):
        with contextlib.suppress(TypeError):
            if low in rules and high in rules and rules[low] > rules[high]:
                raise DeclarationError(
                    f"{low}= is above {high}=, so nothing could be sent; change one"
                )
    # The allowed values are checked against the other rules, so they come last.
    for rule, setting in sorted(rules.items(), key=lambda item: item[0] == "enum"):
        constrained = apply_rule(shape, _RULES[rule], rule, setting)
        if constrained is None:
            raise DeclarationError(f"{rule}= does not apply to this type; remove it")
        shape = constrained
    return shape


def apply_rule(shape: Shape, apply: ApplyRule, rule: str, setting: Any) -> Shape | None:
    """Apply a rule to a shape or else to its parts, or return `None` if it suits none of them."""
    if (constrained := apply(shape, rule, setting)) is not None:
        return constrained
    if isinstance(shape, UnionShape):
        members = [apply_rule(member, apply, rule, setting) for member in shape.members]
        if any(members):
            return UnionShape([new or old for new, old in zip(members, shape.members, strict=True)])
    if isinstance(shape, Refined) and (inner := apply_rule(shape.inner, apply, rule, setting)):
        return attrs.evolve(shape, inner=inner)
    if isinstance(shape, ListShape) and (item := apply_rule(shape.item, apply, rule, setting)):
        return attrs.evolve(shape, item=item)
    return None


def _refine(shape: Shape, keyword: str, setting: object, check: Check) -> Shape:
    if not isinstance(shape, Refined) or shape.convert or shape.validators:
        shape = Refined(shape)
    earlier = shape.schema.get(keyword, setting)
    if earlier != setting:
        # Both rules hold, as when an alias has one and the field another.
        both = [*shape.schema.get("allOf", ()), {keyword: earlier}]
        shape = attrs.evolve(shape, keywords={**shape.keywords, "allOf": both})
    keywords = {**shape.keywords, keyword: setting}
    return attrs.evolve(shape, keywords=keywords, checks=[*shape.checks, check])


def _kind(shape: Shape) -> object:
    return None if isinstance(unwrap(shape), UnionShape) else shape.schema.get("type")


def _bound(shape: Shape, rule: str, limit: Any) -> Shape | None:
    keyword, wording, holds = _COMPARISONS[rule]
    cls = shape.cls if isinstance(shape, Refined) else None
    if _kind(shape) not in ("integer", "number") and cls not in _ORDERED:
        return None
    if cls in _ORDERED and cls is not Decimal:
        if type(limit) is not cls or rule == "multiple_of":
            return None
        if isinstance(limit, datetime) and limit.tzinfo and "format" not in shape.schema:
            raise DeclarationError(f"{rule}= has a time zone, but no value that is sent has one")
        if isinstance(limit, datetime) and limit.tzinfo is None and "format" in shape.schema:
            raise DeclarationError(
                f"{rule}= needs a time zone, as every value that is sent has one"
            )
    elif type(limit) not in (int, float, Decimal) or not math.isfinite(limit):
        raise DeclarationError(f"{rule}={limit!r} is not a finite number")
    elif rule == "multiple_of" and limit <= 0:
        raise DeclarationError("multiple_of= must be above zero")
    if cls not in _ORDERED:
        number = float(limit) if isinstance(limit, Decimal) else limit
        if holds is is_multiple:
            return _refine(shape, keyword, number, lambda value: is_multiple(value, number))
        return _refine(shape, keyword, number, functools.partial(_MIRRORED[holds], number))

    # JSON Schema has no bounds on text, so these are stated in words.
    limit = Decimal(str(limit)) if cls is Decimal else limit
    requirement = f"{wording} {dump(limit)}"

    def validate(value: Any) -> None:
        if cls is time and (value.tzinfo is None) != (limit.tzinfo is None):
            raise ValueError(
                f"expected a time {'with' if limit.tzinfo else 'without'} a UTC offset"
            )
        if not holds(value, limit):
            raise ValueError(f"expected {requirement}, got {dump(value)}")

    assert isinstance(shape, Refined)
    bounds = [*shape.bounds, f"Must be {requirement}."]
    keywords = {**shape.keywords, **bounds_keyword(shape.schema, [(wording, dump(limit))])}
    return attrs.evolve(
        shape, keywords=keywords, bounds=bounds, validators=[*shape.validators, validate]
    )


def _size(shape: Shape, rule: str, limit: Any) -> Shape | None:
    kind = _kind(shape)
    if kind not in ("string", "array") and not isinstance(unwrap(shape), DictShape):
        return None
    if type(limit) is not int or limit < 0:
        raise DeclarationError(f"{rule}={limit!r} must be an integer of zero or more")
    holds = operator.ge if rule == "min_length" else operator.le
    keyword = rule[:3] + _SIZES[str(kind)]
    return _refine(shape, keyword, limit, lambda value: holds(len(value), limit))


def _pattern(shape: Shape, rule: str, pattern: Any) -> Shape | None:
    if _kind(shape) != "string":
        return None
    if not isinstance(pattern, str):
        raise DeclarationError(
            "pattern= takes a string; for a compiled expression, pass its .pattern"
        )
    try:
        return _refine(shape, "pattern", pattern, compile_pattern(pattern))
    except ValueError as error:
        raise DeclarationError(f"pattern={error}") from None


def _format(shape: Shape, rule: str, name: str) -> Shape | None:
    if _kind(shape) != "string":
        return None
    return _refine(shape, "format", name, FORMATS[name].accepts if name in FORMATS else _anything)


def _anything(value: object) -> bool:
    return True


def _unique(shape: Shape, rule: str, setting: bool) -> Shape | None:
    if _kind(shape) != "array":
        return None
    return _refine(shape, "uniqueItems", True, lambda value: first_repeat(value) is None)


def _enum(shape: Shape, rule: str, allowed: list[Any]) -> Shape | None:
    inner = unwrap(shape)
    members = inner.members if isinstance(inner, UnionShape) else [inner]
    lists = [member for member in members if isinstance(unwrap(member), ListShape)]
    if lists and isinstance(shape, UnionShape):
        return UnionShape([constrain(m, {rule: allowed}) if m in lists else m for m in members])
    if lists:
        return None
    if not allowed:
        raise DeclarationError("enum= is empty, so nothing could be sent; list the allowed values")
    if None not in allowed and any(map(is_null, members)):
        allowed = [*allowed, None]
    options = []
    for value in allowed:
        try:
            options.append((dump(value), shape.check_and_load(reparsed(dump(value)))))
        except (Mismatch, ValueError, TypeError):
            raise DeclarationError(
                f"enum= holds {value!r}, which the field's type or rules refuse"
            ) from None
    description = shape.schema.get("description")
    return (
        Refined(Choice(options), {"description": description}) if description else Choice(options)
    )


def reparsed(value: Any) -> Any:
    """A dumped value as the exact parser would give it."""
    return value if isinstance(value, str | int) else parse_exactly(to_bytes(value, MAX_BYTES))


_RULES: dict[str, ApplyRule] = {
    **dict.fromkeys(_COMPARISONS, _bound),
    "min_length": _size,
    "max_length": _size,
    "pattern": _pattern,
    "format": _format,
    "unique": _unique,
    "enum": _enum,
}
