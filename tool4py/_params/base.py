"""`ToolParam`, whose subclasses become attrs classes without a decorator."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, dataclass_transform, get_args

import attrs

from .._errors import DefinitionError
from .fields import (
    NO_SPEC,
    combined_converter,
    combined_validator,
    declarations,
    foreign_extras,
    injected,
    is_own_declaration,
    param,
    spec_of,
    unshared,
)
from .hints import SCOPE, Scope, allows_none, annotations_of, without_final
from .libraries import is_field_info
from .libraries.attrs_fields import own_spec
from .libraries.metadata import read_metadata

_FIELDS = "__tool4py_fields__"
_INIT = "__tool4py_init__"
DESCRIPTIONS = "__tool4py_descriptions__"
"""The class attribute that describes, by name, the fields that nothing else describes."""
VALIDATED_LATER = "__tool4py_validated_later__"
"""The class attribute that says that pydantic's ``validate_call`` will validate the fields."""
_GENERATED = ("__init__", "__attrs_init__", "__repr__", "__eq__", "__ne__", "__hash__")


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(param, injected))
class ToolParam:
    """The base class for a tool's parameters.

    Each subclass is a frozen, keyword-only attrs class, and needs no decorator. Declare its
    fields with annotations, `param` and `injected`. `ToolParam` has no public methods, so a field
    may have any name but ``self``: use `json_schema`, `parse_params` and `dump_params` instead.

    Raises:
        DefinitionError: A subclass declares a field wrongly, for example without a type.

    Example:
        >>> from tool4py import ToolParam, param
        >>> class Forecast(ToolParam):
        ...     city: str = param("The name of the city.")
        ...     days: int = 1
        >>> Forecast(city="Oslo")
        Forecast(city='Oslo', days=1)
    """

    __attrs_attrs__: ClassVar[Any]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A decorator that wants slots makes the class a second time, from the first one's parts.
        if _FIELDS not in vars(cls):
            _define(cls)

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        # attrs calls this after `_define`, and again after an `@attrs.define` on top. By then
        # the declarations are gone from the class, so the second set of fields is a poor copy.
        if _FIELDS not in vars(cls):
            setattr(cls, _FIELDS, cls.__attrs_attrs__)
            setattr(cls, _INIT, cls.__init__)
            # They are inherited, and a second decorator would take them for the user's.
            del cls.__setattr__, cls.__delattr__
        known = [field.name for field in getattr(cls, _FIELDS) if not field.inherited]
        # `attrs.make_class` makes an empty class, and only then gives it its fields.
        added = [f for f in cls.__attrs_attrs__ if not f.inherited and not known]
        cls.__attrs_attrs__ = getattr(cls, _FIELDS)
        for field in (*cls.__attrs_attrs__, *added):
            if field.name in vars(cls):
                delattr(cls, field.name)
        if "__slots__" in vars(cls):
            slots = vars(cls)["__slots__"]
            setattr(cls, "__slots__", tuple(name for name in slots if name in vars(cls)))  # noqa: B010
        if added:
            for name in {_FIELDS, SCOPE, "__setattr__", "__delattr__", *_GENERATED} & set(
                vars(cls)
            ):
                delattr(cls, name)
            _define(cls, added)


attrs.frozen(ToolParam, slots=False)


def has_plain_init(cls: Any) -> bool:
    """Whether its constructor is the one that attrs wrote, and calls no hook of the user's."""
    # attrs adds the last when the class has a constructor of its own, or a second decorator.
    hooks = ("__attrs_pre_init__", "__attrs_post_init__", "__attrs_init__")
    return cls.__init__ is vars(cls).get(_INIT) and not any(hasattr(cls, hook) for hook in hooks)


def _define(cls: type, added: Sequence[Any] = ()) -> None:
    scope = vars(cls).get(SCOPE) or Scope.of_caller(cls.__module__, cls.__qualname__)
    setattr(cls, SCOPE, scope)
    _check_no_field_is_lost(cls)
    # In `date: date = param()` the name is bound first, so the annotation is the declaration.
    shadows = {id(v): name for name, v in vars(cls).items() if is_own_declaration(v)}

    def transform(cls: type, fields: list[Any]) -> list[Any]:
        completed, all_defined = [], True
        if added:
            names = {field.name for field in added}
            typed = [field.evolve(type=field.type or Any) for field in added]
            fields = [*(field for field in fields if field.name not in names), *typed]
        for field in fields:
            if not field.inherited:
                written = shadows.get(id(field.type), field.type)
                hint, defined = scope.evaluate_partially(written, cls)
                field = field if written is field.type else field.evolve(type=written)
                _check_name(cls, field)
                field = _complete(cls, field, without_final(hint))
                all_defined &= defined
            completed.append(field)
        if all_defined and scope.frames:
            scope.release_frames(field.type for field in completed)
        return completed

    try:
        attrs.frozen(cls, slots=False, kw_only=True, auto_attribs=True, field_transformer=transform)
    except attrs.exceptions.UnannotatedAttributeError as error:
        names = str(error).rpartition(": ")[2].rstrip(".")
        raise DefinitionError(
            f"{cls.__qualname__}.{names} has no type; annotate it, as in `x: str = param(...)`"
        ) from None
    if aliases := {f.name: f.alias for f in attrs.fields(cls) if f.alias != f.name}:
        _accept_field_names(cls, aliases)


def _accept_field_names(cls: type, aliases: Mapping[str, str]) -> None:
    """Let the constructor take a field that has an alias by its own name too."""
    method = "__attrs_init__" if "__attrs_init__" in vars(cls) else "__init__"
    generated = getattr(cls, method)
    names = aliases.keys() - {field.alias for field in attrs.fields(cls)}

    @functools.wraps(generated)
    def init(self: object, /, **arguments: object) -> None:
        # `attrs.evolve` passes the old value under the alias, so the name must win.
        renamed = {aliases[name]: arguments.pop(name) for name in names & arguments.keys()}
        generated(self, **(arguments | renamed))

    setattr(cls, method, init)


def _check_no_field_is_lost(cls: type) -> None:
    """Refuse what looks like a field but would silently not be one."""
    for field in getattr(cls, "__attrs_attrs__", ()):
        if field.name in vars(cls) and field.name not in annotations_of(cls):
            raise DefinitionError(
                f"{cls.__qualname__}.{field.name} replaces an inherited field; annotate it again"
            )
    for base in cls.__mro__[1:-1]:
        if "__attrs_attrs__" in vars(base):
            continue
        declares = any(map(is_own_declaration, vars(base).values()))
        if declares or "__dataclass_fields__" in vars(base):
            raise DefinitionError(
                f"{cls.__qualname__} cannot inherit the fields of {base.__qualname__}; "
                f"make {base.__qualname__} a subclass of ToolParam too"
            )


def _is_shadowed(field: Any) -> bool:
    """Whether a field's own name hid its type, as in ``date: Optional[date] = None``."""
    if field.type is type(None) and field.default is None:
        return True
    return any(map(is_own_declaration, get_args(field.type)[:1]))


def _check_name(cls: type, field: Any) -> None:
    """Refuse a name that would hide something, or be hidden."""
    if field.name == "self":
        raise DefinitionError(
            f"{cls.__qualname__}.self: a field cannot be called self; "
            "call it something else, with param(name='self')"
        )
    for base in cls.__mro__[1:]:
        # attrs knows how to fill the slots of its own classes, and no other descriptor.
        found = vars(base).get(field.name)
        if isinstance(found, property) or (hasattr(found, "__set__") and not attrs.has(base)):
            raise DefinitionError(
                f"{cls.__qualname__}.{field.name} would be hidden by the property or slot of that "
                f"name in {base.__qualname__}; rename one"
            )
    if _is_shadowed(field):
        raise DefinitionError(
            f"{cls.__qualname__}.{field.name}: a field's name hides the type in its annotation; "
            "put the annotation in quotes"
        )


def _complete(cls: type, field: Any, hint: Any) -> Any:
    """Give a field the same metadata however it was declared."""
    spec, default = own_spec(field), field.default
    if is_field_info(default):
        spec, default = attrs.evolve(spec, extras=(default,)), attrs.NOTHING
    validators = [field.validator] if field.validator else []
    converters = [field.converter] if field.converter else []
    for declaration in declarations(hint):
        inner = spec_of(declaration) or NO_SPEC
        spec = spec.over(inner)
        validators += filter(None, [combined_validator(inner)])
        converters[:0] = filter(None, [combined_converter(inner)])
    description = vars(cls).get(DESCRIPTIONS, {}).get(field.name)
    if extras := foreign_extras(hint, spec):
        metadata = read_metadata(extras)
        description = metadata.description or description
        default = metadata.default if default is attrs.NOTHING else default
    if description and not spec.description:
        spec = attrs.evolve(spec, description=description)
    if spec.foreign_required is False and default is attrs.NOTHING and allows_none(hint):
        default = None
    # attrs would drop the underscores that a name begins with.
    has_alias = not getattr(field, "alias_is_default", field.alias is None)
    return field.evolve(
        alias=field.alias if has_alias else field.name,
        kw_only=True,
        default=unshared(default),
        repr=False if spec.hidden else field.repr,
        validator=attrs.validators.and_(*validators) if validators else None,
        converter=attrs.converters.pipe(*converters)
        if converters[1:]
        else next(iter(converters), None),
        metadata={**field.metadata, **spec.metadata(default is attrs.NOTHING)},
    )
