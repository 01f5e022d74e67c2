"""The fields of attrs classes, dataclasses, TypedDicts, named tuples and models, seen alike."""

import dataclasses
import typing
from collections.abc import Iterator
from typing import Annotated, Any, get_args, get_origin

import attrs

from .._errors import DefinitionError
from .base import ToolParam
from .fields import NO_SPEC, Rule, Spec, declarations, declared_spec, foreign_extras, spec_of
from .hints import (
    Scope,
    annotations_of,
    is_named_tuple,
    scope_of,
    signature_of,
    substitute,
    type_arguments,
    without_final,
)
from .libraries import is_field_info, is_model
from .libraries.attrs_fields import own_spec, validator_rules
from .libraries.metadata import read_metadata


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
        in_decoder: The part of `spec` whose validators and converters no constructor runs.
        validator_rules: What its validators enforce that a schema can state.
    """

    name: str
    argument: str | None
    hint: Any
    scope: Scope
    spec: Spec
    required: bool
    default: Any = attrs.Factory(lambda: attrs.NOTHING)
    in_decoder: Spec = NO_SPEC
    validator_rules: tuple[Rule, ...] = ()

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
    return attrs.has(cls) or dataclasses.is_dataclass(cls) or is_typed_dict(cls) or is_model(cls)


def fields_of(annotation: Any, nearby: Scope | None = None) -> list[Field]:
    """The fields of a record class, which may be generic, as in ``Page[int]``."""
    cls = get_origin(annotation) or annotation
    if is_model(cls):
        return list(_from_model(cls))
    variables = type_arguments(annotation)
    if is_typed_dict(cls):
        # A TypedDict holds its bases' annotations as its own.
        variables = {cls: {k: v for each in variables.values() for k, v in each.items()}}

    def hint_of(name: str, written: object) -> tuple[Any, Scope]:
        owner = next((base for base in cls.__mro__ if _declares(base, name)), cls)
        scope = scope_of(owner, nearby)
        try:
            hint = without_final(scope.evaluate(written, owner))
            return substitute(hint, variables.get(owner, {})), scope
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
    if is_named_tuple(cls):
        written = {k: v for base in cls.__mro__ for k, v in annotations_of(base).items()}
        return [
            _from_named_tuple(cls, name, *hint_of(name, written.get(name, Any)))
            for name in cls._fields
        ]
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


def constructor_runs_user_code(cls: type) -> bool:
    """Whether making an instance calls a validator, a converter or a method of the programmer's."""
    if issubclass(cls, dict):
        return False
    if attrs.has(cls) and any(field.validator or field.converter for field in attrs.fields(cls)):
        return True
    hooks = ("__attrs_pre_init__", "__attrs_post_init__", "__post_init__")
    # attrs and dataclasses compile the constructor from text, so it has no file.
    code = getattr(cls.__init__, "__code__", None)
    is_generated = code is not None and code.co_filename.startswith(("<attrs", "<string>"))
    is_made_plainly = type(cls).__call__ is type.__call__ and cls.__new__ is object.__new__
    return not (is_generated and is_made_plainly) or any(hasattr(cls, hook) for hook in hooks)


def _annotated(cls: type, field: Any) -> bool:
    # attrs has `None` for the type both of `x: None` and of a field with no annotation.
    return field.type is not None or any(field.name in annotations_of(b) for b in cls.__mro__)


def _declares(cls: type, name: str) -> bool:
    if "__attrs_attrs__" in vars(cls):
        return any(f.name == name and not f.inherited for f in attrs.fields(cls))
    return name in annotations_of(cls)


def _with_metadata(spec: Spec, hint: Any, has_default: bool) -> Spec:
    """Add what other libraries' metadata says about the field, as opposed to its value."""
    if not (extras := foreign_extras(hint, spec)):
        return spec
    metadata = read_metadata(extras)
    warnings = []
    if metadata.default is not attrs.NOTHING and not has_default:
        warnings.append(
            "the default inside Annotated has no effect, so the field is required; "
            "put it after the `=`"
        )
    return spec.over(
        Spec(description=metadata.description, name=metadata.alias, warnings=tuple(warnings))
    )


def _check_default(cls: type, name: str, default: object) -> None:
    """Refuse a declaration that the class's constructor would take for the default itself."""
    if spec_of(default) or is_field_info(default):
        kind = "a dataclass" if dataclasses.is_dataclass(cls) else "this class"
        declaration = "param" if spec_of(default) else "Field"
        raise DefinitionError(
            f"{cls.__qualname__}.{name}: {kind} would take {declaration}() for the default; "
            f"write `{name}: Annotated[T, {declaration}(...)]`"
        )


def _plain_field(
    name: str, argument: str | None, hint: Any, scope: Scope, own: Spec, default: Any
) -> Field:
    """A field whose constructor knows nothing of what its ``Annotated`` declares."""
    spec = _with_metadata(declared_spec(hint, own), hint, default is not attrs.NOTHING)
    return Field(
        name=name,
        argument=argument,
        hint=hint,
        scope=scope,
        spec=spec,
        required=default is attrs.NOTHING,
        default=default,
        in_decoder=declared_spec(hint),
        validator_rules=() if spec.converters else tuple(validator_rules(spec.validators)),
    )


def _from_attrs(cls: type, field: Any, hint: Any, scope: Scope) -> Field:
    argument, spec = field.alias if field.init else None, own_spec(field)
    if issubclass(cls, ToolParam):
        required = field.default is attrs.NOTHING
        found = Field(
            name=field.name,
            argument=argument,
            hint=hint,
            scope=scope,
            spec=_with_metadata(spec, hint, not required),
            required=required,
            default=field.default,
        )
    else:
        _check_default(cls, field.name, field.default)
        found = _plain_field(field.name, argument, hint, scope, spec, field.default)
    if not field.validator and not field.converter:
        return found
    # A validator sees what the converter returns, which says nothing about what may be sent.
    converts = field.converter or found.spec.converters
    validators = () if converts else (field.validator, *found.spec.validators)
    return attrs.evolve(found, validator_rules=tuple(validator_rules(validators)))


def _from_dataclass(cls: Any, field: Any, hint: Any, scope: Scope) -> Field:
    _check_default(cls, field.name, field.default)
    default = attrs.NOTHING if field.default is dataclasses.MISSING else field.default
    if field.default_factory is not dataclasses.MISSING:
        default = attrs.Factory(field.default_factory)
    argument = field.name if field.init else None
    return _plain_field(field.name, argument, hint, scope, own_spec(field), default)


def _from_named_tuple(cls: Any, name: str, hint: Any, scope: Scope) -> Field:
    default = cls._field_defaults.get(name, attrs.NOTHING)
    _check_default(cls, name, default)
    return _plain_field(name, name, hint, scope, NO_SPEC, default)


def _from_model(cls: Any) -> Iterator[Field]:
    from .libraries.pydantic_fields import field_infos, key_of

    scope = scope_of(cls)
    for name, info in field_infos(cls).items():
        key = key_of(cls, name, info)
        yield Field(
            name=name,
            argument=key,
            hint=info.annotation,
            scope=scope,
            spec=Spec(description=info.description or "", name=key),
            required=info.is_required(),
            default=read_metadata([info]).default,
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
    field = _plain_field(name, name, hint, scope, NO_SPEC, attrs.NOTHING)
    if field.key != name:
        warning = f"an alias cannot rename a TypedDict's key; call the key {field.key!r} itself"
        spec = Spec(warnings=(warning,)).over(attrs.evolve(field.spec, name=None))
        field = attrs.evolve(field, spec=spec)
    return attrs.evolve(field, required=required)
