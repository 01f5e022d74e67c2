"""What other libraries' metadata in ``Annotated`` says: annotated_types, pydantic and msgspec."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from ..._schema.nodes import ASSERTIONS
from ..._schema.values import Schema
from ..fields import Rule
from . import is_field_info, is_instance

_BOUNDS = ("gt", "ge", "lt", "le", "multiple_of", "min_length", "max_length")
_BOUND_CLASSES = dict(
    zip(("Gt", "Ge", "Lt", "Le", "MultipleOf", "MinLen", "MaxLen"), _BOUNDS, strict=True)
)
_SCHEMA_RULES = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "uniqueItems": "unique",
    "pattern": "pattern",
    "format": "format",
    "enum": "enum",
}
# Decoding is always strict, takes no NaN or infinity, and tries a union's members in turn.
_NO_BEARING_CLASSES = (
    *("Strict", "AllowInfNan", "FailFast", "Tag"),
    *("PlainSerializer", "WrapSerializer", "SerializeAsAny"),
)
_NO_BEARING_SETTINGS = {"strict", "allow_inf_nan", "fail_fast", "coerce_numbers_to_str"}


@attrs.define
class Metadata:
    """All that the metadata of one type says.

    Attributes:
        alias: The field's key in JSON.
        keywords: Those for the schema that refuse nothing.
        rules: In the names of `param`, with ``timezone`` and ``unit``.
        predicates: Each says whether a decoded value is allowed.
        pydantic_only: What only pydantic can honour, such as its validators.
        warnings: Why a part of it cannot be honoured.
    """

    description: str = ""
    examples: Sequence[Any] | None = None
    alias: str | None = None
    default: Any = attrs.Factory(lambda: attrs.NOTHING)
    keywords: Schema = attrs.Factory(dict)
    rules: list[Rule] = attrs.Factory(list)
    predicates: list[Callable[[Any], object]] = attrs.Factory(list)
    pydantic_only: list[Any] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)


def read_metadata(extras: Iterable[Any]) -> Metadata:
    """Read the metadata that is known here. The later of two descriptions wins."""
    return _read(_flatten(extras))


def split_for_pydantic(extras: Iterable[Any]) -> tuple[list[Any], Metadata]:
    """The metadata that pydantic is to apply, in order, and what the rest says."""
    flat = list(_flatten(extras))
    rest = _read(each for each in flat if is_field_info(each) or is_unknown_to_pydantic(each))
    return [each for each in flat if not is_unknown_to_pydantic(each)], rest


def _read(extras: Iterable[Any]) -> Metadata:
    found = Metadata()
    for extra in extras:
        read = next((read for applies, read in _READERS if applies(extra)), None)
        if read is not None:
            read(found, extra)
    return found


def _flatten(extras: Iterable[Any]) -> Iterator[Any]:
    """Take apart the metadata that stands for several, such as ``Interval`` and ``Field``."""
    for extra in extras:
        if hasattr(type(extra), "__is_annotated_types_grouped_metadata__"):
            yield from _flatten(extra)
        else:
            yield extra
            if is_field_info(extra):
                yield from _flatten(extra.metadata)


def is_unknown_to_pydantic(extra: object) -> bool:
    """Whether it has a meaning here, but pydantic would ignore it."""
    return any(applies(extra) for applies, _ in _UNKNOWN_TO_PYDANTIC)


def _read_text(found: Metadata, extra: Any) -> None:
    found.description = extra if isinstance(extra, str) else extra.documentation


def _read_bound(found: Metadata, extra: Any) -> None:
    rule = next(
        _BOUND_CLASSES[c.__name__] for c in type(extra).mro() if c.__name__ in _BOUND_CLASSES
    )
    _add_bound(found, rule, getattr(extra, rule))


def _add_bound(found: Metadata, rule: str, limit: object) -> None:
    is_no_limit = limit == (math.inf if rule in ("lt", "le") else -math.inf)
    if limit is not None and not is_no_limit:
        found.rules.append((rule, limit))


def has_flags(pattern: object) -> bool:
    """Whether it is a compiled pattern with flags, which JSON Schema has no way to write."""
    return isinstance(pattern, re.Pattern) and pattern.flags != re.UNICODE


def _add_pattern(found: Metadata, pattern: str | re.Pattern[str] | None) -> None:
    if isinstance(pattern, re.Pattern) and has_flags(pattern):
        found.predicates.append(pattern.search)
    elif pattern is not None:
        found.rules.append(("pattern", getattr(pattern, "pattern", pattern)))


def _add_keywords(found: Metadata, keywords: Mapping[str, Any] | None) -> None:
    """Add a piece of JSON Schema. Whatever the model is told is also enforced."""
    for keyword, setting in (keywords or {}).items():
        if keyword in _SCHEMA_RULES:
            if setting is not False:
                found.rules.append((_SCHEMA_RULES[keyword], setting))
        elif keyword in ASSERTIONS:
            found.warnings.append(
                f"the extra schema keyword {keyword!r} cannot be enforced, so it is left out; "
                "say it with the type, or with register_type()"
            )
        else:
            found.keywords[keyword] = setting


def _read_meta(found: Metadata, meta: Any) -> None:
    found.description = meta.description or found.description
    found.examples = meta.examples or found.examples
    if meta.tz is not None:
        found.rules.append(("timezone", ... if meta.tz else None))
    for rule in _BOUNDS:
        _add_bound(found, rule, getattr(meta, rule))
    _add_pattern(found, meta.pattern)
    _add_keywords(found, meta.extra_json_schema)


def _read_field(found: Metadata, field: Any) -> None:
    found.description = field.description or found.description
    found.examples = field.examples or found.examples
    if field.deprecated:
        found.keywords["deprecated"] = True
    if field.discriminator is not None or callable(field.json_schema_extra):
        found.pydantic_only.append(field)
    else:
        _add_keywords(found, field.json_schema_extra)
    alias = field.validation_alias or field.alias
    if isinstance(alias, str):
        found.alias = alias
    elif alias is not None:
        found.warnings.append(
            f"{type(alias).__name__} has no effect outside a pydantic model; give one alias as text"
        )
    if getattr(field, "default_factory_takes_validated_data", False):
        found.warnings.append(
            "a default_factory that takes the other fields has no effect outside a pydantic model; "
            "use one that takes no arguments"
        )
    elif field.default_factory is not None:
        found.default = attrs.Factory(field.default_factory)
    elif not field.is_required():
        found.default = field.default
    for name, is_set in [
        ("validate_default", field.validate_default),
        ("init", field.init is False),
        ("init_var", field.init_var),
    ]:
        if is_set:
            found.warnings.append(f"{name}= has no effect outside a pydantic model; remove it")


def _read_settings(found: Metadata, extra: Any) -> None:
    """The keywords of ``Field`` and ``StringConstraints`` that have no class of their own."""
    settings = {name: setting for name, setting in vars(extra).items() if setting is not None}
    _add_pattern(found, settings.pop("pattern", None))
    if settings.keys() - _NO_BEARING_SETTINGS:
        found.pydantic_only.append(extra)


def _has_pydantic_hook(extra: object) -> bool:
    hooks = ("__get_pydantic_core_schema__", "__get_pydantic_json_schema__")
    return any(hasattr(extra, hook) for hook in hooks)


def _read_pydantic_hook(found: Metadata, extra: Any) -> None:
    found.pydantic_only.append(extra)


def _is_from(module: str, *names: str) -> Callable[[Any], bool]:
    return lambda extra: any(is_instance(extra, module, name) for name in names)


def _has_no_bearing(extra: object) -> bool:
    cls = type(extra)
    return cls.__module__.startswith("pydantic.") and cls.__name__ in _NO_BEARING_CLASSES


def _warn_of_skipping(found: Metadata, extra: Any) -> None:
    found.warnings.append(
        "SkipJsonSchema has no effect outside a pydantic model; hide the field with a preset"
    )


def _warn_of_version_1(found: Metadata, extra: Any) -> None:
    found.warnings.append("pydantic 1's Field has no effect; import Field from pydantic 2")


_Reader = tuple[Callable[[Any], bool], Callable[[Metadata, Any], None]]

_UNKNOWN_TO_PYDANTIC: list[_Reader] = [
    (lambda extra: type(extra) is str, _read_text),
    (_is_from("typing_extensions", "Doc"), _read_text),
    (_is_from("annotated_doc", "Doc"), _read_text),
    (_is_from("annotated_types", "DocInfo"), _read_text),
    (_is_from("annotated_types", "Timezone"), lambda m, e: m.rules.append(("timezone", e.tz))),
    (_is_from("annotated_types", "Unit"), lambda m, e: m.rules.append(("unit", e.unit))),
    (_is_from("msgspec", "Meta"), _read_meta),
]
_READERS: list[_Reader] = [
    *_UNKNOWN_TO_PYDANTIC,
    (_is_from("annotated_types", *_BOUND_CLASSES), _read_bound),
    (_is_from("annotated_types", "Predicate"), lambda m, e: m.predicates.append(e.func)),
    (_is_from("annotated_types", "Not"), lambda m, e: m.predicates.append(e)),
    (is_field_info, _read_field),
    (_is_from("pydantic.json_schema", "SkipJsonSchema"), _warn_of_skipping),
    (_has_no_bearing, lambda *_: None),
    (_has_pydantic_hook, _read_pydantic_hook),
    (_is_from("pydantic._internal._fields", "PydanticMetadata"), _read_settings),
    (_is_from("pydantic.v1.fields", "FieldInfo"), _warn_of_version_1),
]
