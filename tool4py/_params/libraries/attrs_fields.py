"""attrs' own ways to say what `param` says: a field's metadata, and the stock validators."""

import enum
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import attrs

from ..fields import NO_SPEC, Rule, Spec, in_fixed_order, spec_of

_MAX_ENUM = 100
_COMPARISONS = {">=": "ge", ">": "gt", "<=": "le", "<": "lt"}
_In, _Comparison, _MinLength, _MaxLength, _All, _Optional = map(
    type,
    [
        attrs.validators.in_(()),
        attrs.validators.ge(0),
        attrs.validators.min_len(0),
        attrs.validators.max_len(0),
        attrs.validators.and_(),
        attrs.validators.optional([]),
    ],
)


def own_spec(field: Any) -> Spec:
    """What the field of an attrs class or a dataclass declares, with `param` or in its metadata."""
    if spec := spec_of(field):
        return spec
    if not field.metadata:
        return NO_SPEC
    usable: dict[str, Any] = {}
    warnings = []
    for key, kind, wording in [
        ("description", str, "text"),
        ("required", bool, "True or False"),
        ("enum", Iterable, "a list of values"),
    ]:
        value = field.metadata.get(key)
        if isinstance(value, kind) and (kind is str or not isinstance(value, str)):
            usable[key] = value
        elif value is not None:
            warnings.append(f"the metadata {key!r} must be {wording}, so {value!r} has no effect")
    return Spec(
        description=usable.get("description", ""),
        foreign_required=usable.get("required"),
        foreign_rules=(("enum", in_fixed_order(usable["enum"])),) if "enum" in usable else (),
        warnings=tuple(warnings),
    )


def validator_rules(validators: Iterable[Any]) -> Iterator[Rule]:
    """The rules that attrs' stock validators enforce, as far as a schema can state them."""
    for validator in validators:
        each: Any = validator
        if isinstance(validator, _All):
            yield from validator_rules(each._validators)  # noqa: SLF001
        elif isinstance(validator, _Optional):
            yield from validator_rules([each.validator])
        elif isinstance(validator, _Comparison):
            yield _COMPARISONS[each.compare_op], each.bound
        elif isinstance(validator, _MinLength):
            yield "min_length", each.min_length
        elif isinstance(validator, _MaxLength):
            yield "max_length", each.max_length
        elif isinstance(validator, _In):
            # attrs turns a set into a tuple, in the order that it has in this run.
            yield from _membership_rules(getattr(each, "_original_options", each.options))


def _membership_rules(options: Any) -> list[Rule]:
    if isinstance(options, range) and options[_MAX_ENUM:]:
        ends = options[0], options[-1]
        return [("ge", min(ends)), ("le", max(ends))]
    # In text, `in` finds any substring.
    is_list = isinstance(options, Collection | enum.EnumType) and not isinstance(
        options, str | bytes
    )
    return [("enum", in_fixed_order(options))] if is_list else []
