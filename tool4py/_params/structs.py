"""The fields of attrs classes, dataclasses and TypedDicts, seen alike."""

import dataclasses
import typing
from typing import Annotated, Any, get_args, get_origin

import attrs

from .._errors import DefinitionError
from .base import ToolParam
from .fields import NO_SPEC, Spec, declarations, declared_spec, spec_of
from .hints import Scope, annotations_of, scope_of, signature_of, substitute, type_arguments


class Unresolved:
    """Stands for a type that cannot be evaluated, annotated with the exception."""


@attrs.frozen(kw_only=True)
class Field:
    """One field of a record.

    Attributes:
        name: The attribute's name.
        argument: The constructor's name for it, or `None` if it takes none.
        hint: Its type, evaluated.
        default: A value, an `attrs.Factory` or `attrs.NOTHING`.
        runs_validators: Whether the constructor runs the validators in `spec`.
    """

    name: str
    argument: str | None
    hint: Any
    scope: Scope
    spec: Spec
    required: bool
    default: Any = attrs.Factory(lambda: attrs.NOTHING)
    runs_validators: bool = False

    @property
    def error(self) -> Exception | None:
        """Why the annotation cannot be evaluated, if it cannot."""
        return get_args(self.hint)[1] if get_args(self.hint)[:1] == (Unresolved,) else None

    @property
    def key(self) -> str:
        """The name on the wire."""
        return self.spec.name or self.name


def is_typed_dict(cls: object) -> bool:
    return isinstance(cls, type) and issubclass(cls, dict) and hasattr(cls, "__total__")


def is_record(annotation: object) -> bool:
    cls = get_origin(annotation) or annotation
    if not isinstance(cls, type):
        return False
    return attrs.has(cls) or dataclasses.is_dataclass(cls) or is_typed_dict(cls)


def fields_of(annotation: Any, nearby: Scope | None = None) -> list[Field]:
    """The fields of a record class, which may be generic, as in ``Page[int]``."""
    cls = get_origin(annotation) or annotation
    variables = type_arguments(annotation)
    if is_typed_dict(cls):
        # A TypedDict holds its bases' annotations as its own.
        variables = {cls: {k: v for each in variables.values() for k, v in each.items()}}

    def hint_of(name: str, written: object) -> tuple[Any, Scope]:
        owner = next((base for base in cls.__mro__ if _declares(base, name)), cls)
        scope = scope_of(owner, nearby)
        try:
            return substitute(scope.evaluate(written, owner), variables.get(owner, {})), scope
        except Exception as error:
            # The declarations still hold: one of them may make the field a secret.
            extras = declarations(scope.evaluate_partially(written, owner)[0])[::-1]
            unknown = Annotated[(Unresolved, error, *extras)]
            return unknown, scope

    if attrs.has(cls):
        return [
            _from_attrs(
                cls, field, *hint_of(field.name, field.type if _annotated(cls, field) else Any)
            )
            for field in attrs.fields(cls)
        ]
    if dataclasses.is_dataclass(cls):
        return [_from_dataclass(cls, f, *hint_of(f.name, f.type)) for f in dataclasses.fields(cls)]
    return [
        _from_typed_dict(cls, name, *hint_of(name, written))
        for name, written in annotations_of(cls).items()
    ]


def unfilled_arguments(cls: type) -> list[str]:
    """What a dataclass's constructor requires beyond its fields: its ``InitVar``s."""
    if attrs.has(cls) or not dataclasses.is_dataclass(cls):
        return []
    fields = {field.name for field in dataclasses.fields(cls)}
    parameters = signature_of(cls).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return [p.name for p in named if p.default is p.empty and p.name not in fields]


def _annotated(cls: type, field: Any) -> bool:
    # attrs has `None` for the type both of `x: None` and of a field with no annotation.
    return field.type is not None or any(field.name in annotations_of(b) for b in cls.__mro__)


def _declares(cls: type, name: str) -> bool:
    if "__attrs_attrs__" in vars(cls):
        return any(f.name == name and not f.inherited for f in attrs.fields(cls))
    return name in annotations_of(cls)


def _from_attrs(cls: type, field: Any, hint: Any, scope: Scope) -> Field:
    spec = spec_of(field) or NO_SPEC
    merged = issubclass(cls, ToolParam)
    return Field(
        name=field.name,
        argument=field.alias if field.init else None,
        hint=hint,
        scope=scope,
        spec=spec if merged else declared_spec(hint, spec),
        required=field.default is attrs.NOTHING,
        default=field.default,
        runs_validators=merged,
    )


def _from_dataclass(cls: Any, field: Any, hint: Any, scope: Scope) -> Field:
    if spec_of(field.default):
        raise DefinitionError(
            f"{cls.__qualname__}.{field.name}: a dataclass would take param() for the default; "
            f"write `{field.name}: Annotated[T, param(...)]`"
        )
    default = attrs.NOTHING if field.default is dataclasses.MISSING else field.default
    if field.default_factory is not dataclasses.MISSING:
        default = attrs.Factory(field.default_factory)
    return Field(
        name=field.name,
        argument=field.name if field.init else None,
        hint=hint,
        scope=scope,
        spec=declared_spec(hint),
        required=default is attrs.NOTHING,
        default=default,
    )


def _from_typed_dict(cls: Any, name: str, hint: Any, scope: Scope) -> Field:
    # `__required_keys__` is wrong for annotations that are text.
    required = name in cls.__required_keys__
    extras: tuple[object, ...] = ()
    while True:
        origin = get_origin(hint)
        if origin is Annotated:
            extras = get_args(hint)[1:] + extras
        elif origin in (typing.Required, typing.NotRequired):
            required = origin is typing.Required
        elif getattr(origin, "_name", None) != "ReadOnly":
            break
        hint = get_args(hint)[0]
    hint = Annotated[(hint, *extras)] if extras else hint
    spec = declared_spec(hint)
    if spec.name:
        raise DefinitionError(
            f"{cls.__qualname__}.{name}: name= cannot rename a TypedDict's key; "
            f"write TypedDict({cls.__name__!r}, {{{spec.name!r}: ...}})"
        )
    return Field(name=name, argument=name, hint=hint, scope=scope, spec=spec, required=required)
