"""`ToolParam`, whose subclasses become attrs classes without a decorator."""

from typing import Any, ClassVar, dataclass_transform, get_args

import attrs

from .._errors import DefinitionError
from .fields import NO_SPEC, combined_validator, declarations, injected, param, spec_of, unshared
from .hints import SCOPE, Scope, annotations_of

_FIELDS = "__tool4py_fields__"
_INIT = "__tool4py_init__"
DESCRIPTIONS = "__tool4py_descriptions__"
"""The class attribute that describes, by name, the fields that nothing else describes."""
_Declaration = type(attrs.field())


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
        cls.__attrs_attrs__ = getattr(cls, _FIELDS)
        for field in cls.__attrs_attrs__:
            if field.name in vars(cls):
                delattr(cls, field.name)
        if "__slots__" in vars(cls):
            slots = vars(cls)["__slots__"]
            setattr(cls, "__slots__", tuple(name for name in slots if name in vars(cls)))  # noqa: B010


attrs.frozen(ToolParam, slots=False)


def has_plain_init(cls: Any) -> bool:
    """Whether its constructor is the one that attrs wrote, and calls no hook of the user's."""
    # attrs adds the last when the class has a constructor of its own, or a second decorator.
    hooks = ("__attrs_pre_init__", "__attrs_post_init__", "__attrs_init__")
    return cls.__init__ is vars(cls).get(_INIT) and not any(hasattr(cls, hook) for hook in hooks)


def _define(cls: type) -> None:
    scope = vars(cls).get(SCOPE) or Scope.of_caller(cls.__module__, cls.__qualname__)
    setattr(cls, SCOPE, scope)
    _check_no_field_is_lost(cls)
    # In `date: date = param()` the name is bound first, so the annotation is the declaration.
    shadows = {id(v): name for name, v in vars(cls).items() if isinstance(v, _Declaration)}

    def transform(cls: type, fields: list[Any]) -> list[Any]:
        completed, all_defined = [], True
        for field in fields:
            if not field.inherited:
                written = shadows.get(id(field.type), field.type)
                hint, defined = scope.evaluate_partially(written, cls)
                field = field if written is field.type else field.evolve(type=written)
                field = _complete(cls, field, hint)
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


def _check_no_field_is_lost(cls: type) -> None:
    """Refuse what looks like a field but would silently not be one."""
    for field in getattr(cls, "__attrs_attrs__", ()):
        if field.name in vars(cls) and field.name not in annotations_of(cls):
            raise DefinitionError(
                f"{cls.__qualname__}.{field.name} replaces an inherited field; annotate it again"
            )
    for base in cls.__mro__[1:]:
        declares = any(isinstance(value, _Declaration) for value in vars(base).values())
        if "__attrs_attrs__" not in vars(base) and (
            declares or "__dataclass_fields__" in vars(base)
        ):
            raise DefinitionError(
                f"{cls.__qualname__} cannot inherit the fields of {base.__qualname__}; "
                f"make {base.__qualname__} a subclass of ToolParam too"
            )


def _is_shadowed(field: Any) -> bool:
    """Whether a field's own name hid its type, as in ``date: Optional[date] = None``."""
    if field.type is type(None) and field.default is None:
        return True
    return any(isinstance(part, _Declaration) for part in get_args(field.type)[:1])


def _complete(cls: type, field: Any, hint: Any) -> Any:
    """Give a field the same metadata however it was declared."""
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
    spec = spec_of(field) or NO_SPEC
    validators = [field.validator] if field.validator else []
    for declaration in declarations(hint):
        inner = spec_of(declaration) or NO_SPEC
        spec = spec.over(inner)
        validators += filter(None, [combined_validator(inner)])
    if not spec.description and (fallback := vars(cls).get(DESCRIPTIONS, {}).get(field.name)):
        spec = attrs.evolve(spec, description=fallback)
    return field.evolve(
        alias=field.name,
        kw_only=True,
        default=unshared(field.default),
        repr=False if spec.hidden else field.repr,
        validator=attrs.validators.and_(*validators) if validators else None,
        metadata={**field.metadata, **spec.metadata(field.default is attrs.NOTHING)},
    )
