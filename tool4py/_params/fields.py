"""`param` and `injected`: how a field is declared."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, TypedDict, TypeVar, Unpack, get_args, get_origin, overload

import attrs

from .._errors import DefinitionError
from .hints import is_union, signature_of

_T = TypeVar("_T")
_Bound = float | Decimal | date | time | timedelta
_Validator = Callable[[Any, Any, Any], object]
_Converter = Callable[[Any], Any]

Rule = tuple[str, Any]
"""The name of a rule, such as ``ge``, and its setting."""

SPEC = "tool4py"
_Declaration = type(attrs.field())


class _ParamOptions(TypedDict, total=False):
    required: bool
    enum: Iterable[Any]
    name: str
    examples: Sequence[Any]
    ge: _Bound
    gt: _Bound
    le: _Bound
    lt: _Bound
    multiple_of: float | Decimal
    min_length: int
    max_length: int
    pattern: str
    format: str
    unique: bool
    secret: bool
    validator: _Validator | Sequence[_Validator]
    converter: _Converter | Sequence[_Converter]


@attrs.frozen(kw_only=True)
class Spec:
    """What a declaration says about a field, apart from its type and default.

    Attributes:
        rules: The rules of `param`, which must suit the field's type.
        foreign_required: What attrs' metadata says. If the field contradicts it, that is a warning.
        foreign_rules: Rules in another library's spelling. One that does not suit is a warning.
        extras: Other libraries' metadata that stood after the ``=``, such as ``pydantic.Field``.
        warnings: Why a part of the declaration cannot be honoured.
    """

    description: str = ""
    name: str | None = None
    required: bool | None = None
    examples: Sequence[Any] | None = None
    rules: Mapping[str, Any] = attrs.field(factory=dict)
    secret: bool = False
    injected: bool = False
    validators: tuple[_Validator, ...] = ()
    converters: tuple[_Converter, ...] = ()
    foreign_required: bool | None = None
    foreign_rules: tuple[Rule, ...] = ()
    extras: tuple[object, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def hidden(self) -> bool:
        return self.secret or self.injected

    def over(self, other: "Spec") -> "Spec":
        """This declaration, with what it leaves unset taken from another."""
        if self is NO_SPEC or other is NO_SPEC:
            return other if self is NO_SPEC else self
        given = {
            name: value
            for name, value in attrs.asdict(self, recurse=False).items()
            if value != getattr(NO_SPEC, name)
        }
        given["rules"] = {**other.rules, **self.rules}
        for name in ("validators", "converters", "foreign_rules", "extras", "warnings"):
            given[name] = getattr(other, name) + getattr(self, name)
        return attrs.evolve(other, **given)

    def metadata(self, required: bool) -> dict[str, Any]:
        enum = self.rules.get("enum", dict(self.foreign_rules).get("enum"))
        return {"description": self.description, "required": required, "enum": enum, SPEC: self}


NO_SPEC = Spec()


class _Absent:
    def __repr__(self) -> str:
        return "<absent>"


ABSENT = _Absent()
"""What `parse_params` puts in a hidden field, which only a toolkit can fill."""


@overload
def param(description: str = "", *, default: _T, **options: Unpack[_ParamOptions]) -> _T: ...
@overload
def param(
    description: str = "", *, factory: Callable[[], _T], **options: Unpack[_ParamOptions]
) -> _T: ...
@overload
def param(description: str = "", **options: Unpack[_ParamOptions]) -> Any: ...
def param(
    description: str = "",
    *,
    required: bool | None = None,
    default: Any = attrs.NOTHING,
    factory: Callable[[], Any] | None = None,
    enum: Iterable[Any] | None = None,
    name: str | None = None,
    examples: Sequence[Any] | None = None,
    ge: _Bound | None = None,
    gt: _Bound | None = None,
    le: _Bound | None = None,
    lt: _Bound | None = None,
    multiple_of: float | Decimal | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    pattern: str | None = None,
    format: str | None = None,
    unique: bool = False,
    secret: bool = False,
    validator: _Validator | Sequence[_Validator] = (),
    converter: _Converter | Sequence[_Converter] = (),
) -> Any:
    """Declare a field, as its default or inside ``Annotated[T, ...]``.

    Args:
        description: The text that the model reads about the field.
        required: Whether the model must give the field. By default it must, unless the field
            has a default. ``False`` without a default means ``default=None``, so the field's type
            must allow `None`.
        default: The value to use when the model gives none. A list, dict or set is copied for
            each call.
        factory: A function of no arguments that makes the default, in place of `default`.
        enum: The allowed values. For a list, they are the allowed values of its items.
        name: The field's key in JSON, if it is not the attribute's name, such as ``max-age``.
        examples: Example values to show the model.
        ge: The inclusive lower bound of a number, ``Decimal``, date, time or duration.
        gt: The exclusive lower bound, for the same types.
        le: The inclusive upper bound, for the same types.
        lt: The exclusive upper bound, for the same types.
        multiple_of: A number or ``Decimal`` must be a multiple of this.
        min_length: The fewest characters in a string, or items in a collection.
        max_length: The most characters in a string, or items in a collection.
        pattern: A regular expression that a string must match. As in JSON Schema, it has
            ECMAScript's syntax and may match anywhere in the string.
        format: A JSON Schema format for a string, such as ``email``.
        unique: Whether the items of a list must all differ.
        secret: Whether the field is a secret. If so, the model does not see it, the host gives
            its value as a preset, and the value is kept out of all output.
        validator: An attrs validator, which takes ``(instance, attribute, value)``, or a list of
            them. The model reads the message of the ``ValueError`` that it raises.
        converter: A function that takes the decoded value and returns the one to keep, or a list
            of them. It runs before the validators, also on the default, and never on `None`.
            The model reads the message of the ``ValueError`` that it raises.

    Returns:
        The field's declaration. A type checker sees it as a value of the field's type.

    Raises:
        DefinitionError: An argument is of the wrong kind, or both `default` and `factory` are
            given. A rule that does not suit the field's type raises when the class is first used.

    Example:
        >>> from tool4py import ToolParam, json_schema, param
        >>> class Search(ToolParam):
        ...     limit: int = param("How many results.", default=10, le=50)
        >>> json_schema(Search)["properties"]["limit"]
        {'type': 'integer', 'maximum': 50, 'description': 'How many results.', 'default': 10}
    """
    if not isinstance(description, str):
        raise DefinitionError(
            f"param() takes the description first; for a default write default={description!r}"
        )
    if factory is not None and default is not attrs.NOTHING:
        raise DefinitionError(f"param({description!r}) has both default= and factory=; keep one")
    if any(
        isinstance(each, str) or not isinstance(each or (), Iterable) for each in (enum, examples)
    ):
        raise DefinitionError(f"param({description!r}): enum= and examples= take a list of values")
    if required is False and default is attrs.NOTHING:
        default = None
    if enum is not None:
        enum = in_fixed_order(enum)
    converters = tuple(converter) if isinstance(converter, list | tuple) else (converter,)
    if not all(callable(each) and not isinstance(each, attrs.Converter) for each in converters):
        raise DefinitionError(
            f"param({description!r}): a converter is a function of one value; "
            "for an attrs.Converter, use attrs.field"
        )
    rules = {
        "enum": enum,
        "ge": ge,
        "gt": gt,
        "le": le,
        "lt": lt,
        "multiple_of": multiple_of,
        "min_length": min_length,
        "max_length": max_length,
        "pattern": pattern,
        "format": format,
        "unique": unique or None,
    }
    spec = Spec(
        description=description,
        name=name,
        required=required,
        examples=examples,
        rules={rule: value for rule, value in rules.items() if value is not None},
        secret=secret,
        validators=(validator,) if callable(validator) else tuple(validator),
        converters=converters,
    )
    for each in spec.validators:
        try:
            signature_of(each).bind(None, None, None)
        except TypeError:
            raise DefinitionError(
                f"param({description!r}): a validator takes (instance, attribute, value), "
                "as in attrs, and raises ValueError"
            ) from None
    return _field(spec, attrs.Factory(factory) if factory else default)


@overload
def injected() -> Any: ...
@overload
def injected(*, default: _T) -> _T: ...
def injected(*, default: Any = attrs.NOTHING) -> Any:
    """Declare a field that the toolkit fills from the call's context, by the field's type.

    The model never sees the field, and cannot set it.

    Args:
        default: The value to use if the context has no object of that type. Without a default,
            the context must have one.

    Returns:
        The field's declaration. A type checker sees it as a value of the field's type.

    Example:
        >>> from tool4py import Toolkit, injected, tool
        >>> class User:
        ...     name = "Ada"
        >>> @tool
        ... def whoami(user: User = injected()) -> str:
        ...     return user.name
        >>> Toolkit([whoami], context=[User()]).sync.call("whoami", {}).text
        'Ada'
    """
    return _field(Spec(injected=True), default)


def _field(spec: Spec, default: object) -> Any:
    return attrs.field(
        default=unshared(default),
        validator=combined_validator(spec),
        converter=combined_converter(spec),
        repr=not spec.hidden,
        metadata=spec.metadata(default is attrs.NOTHING),
    )


def in_fixed_order(values: Iterable[Any]) -> list[Any]:
    """The order of a set changes from run to run, and schemas must not."""
    return sorted(values, key=repr) if isinstance(values, set | frozenset) else list(values)


def unshared(default: Any) -> Any:
    """A default that no two instances share, if it is a mutable collection."""
    return (
        attrs.Factory(CopyFactory(default)) if isinstance(default, list | dict | set) else default
    )


@attrs.frozen
class CopyFactory:
    """The factory of a mutable default."""

    original: object

    def __call__(self) -> object:
        return copy.deepcopy(self.original)


def combined_validator(spec: Spec) -> _Validator | None:
    """The spec's validators as one, which skips a value that is absent or left out."""

    def validate(instance: object, attribute: Any, value: object) -> None:
        if value is not ABSENT and value is not None:
            for validator in spec.validators:
                validator(instance, attribute, value)

    return validate if spec.validators else None


def combined_converter(spec: Spec) -> _Converter | None:
    """The spec's converters as one, which skips a value that is absent or left out."""

    def convert(value: object) -> object:
        if value is not ABSENT and value is not None:
            for converter in spec.converters:
                value = converter(value)
        return value

    return convert if spec.converters else None


def is_own_declaration(value: object) -> bool:
    """Whether `param`, `injected` or ``attrs.field`` made it."""
    return isinstance(value, _Declaration)


def spec_of(declaration: object) -> Spec | None:
    """The spec in what `param` or `injected` returned, or in an attrs attribute."""
    metadata = getattr(declaration, "metadata", None)
    return metadata.get(SPEC) if isinstance(metadata, Mapping) else None


def extras_of(hint: Any) -> list[Any]:
    """The metadata that ``Annotated`` puts on the whole of a field, the innermost first."""
    extras: list[Any] = []
    if type(hint) is type:
        return extras
    if get_origin(hint) is Annotated:
        hint, *extras = get_args(hint)
    if is_union(hint):
        members = [member for member in get_args(hint) if member is not type(None)]
        return extras_of(members[0]) + extras if len(members) == 1 else extras
    return extras


def foreign_extras(hint: Any, spec: Spec) -> list[Any]:
    """Other libraries' metadata about the whole of a field, in its type or after its ``=``."""
    return [extra for extra in (*extras_of(hint), *spec.extras) if not is_own_declaration(extra)]


def declarations(hint: Any) -> list[Any]:
    """What `param` declares in ``Annotated`` about the whole of a field, the outermost first."""
    return [extra for extra in extras_of(hint)[::-1] if spec_of(extra)]


def declared_spec(hint: Any, own: Spec = NO_SPEC) -> Spec:
    """A field's own spec, with what it leaves unset taken from its ``Annotated``."""
    for declaration in declarations(hint):
        own = own.over(spec_of(declaration) or NO_SPEC)
    return own


def default_of(declaration: Any) -> Any:
    """The default in what `param` or `injected` returned."""
    return declaration._default  # noqa: SLF001


def factory_of(default: object) -> Callable[[], Any] | None:
    """The function in an `attrs.Factory`."""
    return default.factory if isinstance(default, attrs.Factory) else None  # type: ignore[arg-type,attr-defined]


def default_value(default: object) -> Any:
    """The value that a default gives, be it a factory or not."""
    return factory() if (factory := factory_of(default)) else default
