"""A function's parameters: the `ToolParam` class that they make, and their declared defaults."""

import functools
import sys
from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any

import attrs

from .._errors import DefinitionError
from .._params.base import DESCRIPTIONS, VALIDATED_LATER, ToolParam
from .._params.deferred import DeferredClass
from .._params.fields import (
    NO_SPEC,
    declared_spec,
    default_of,
    default_value,
    foreign_extras,
    is_own_declaration,
    spec_of,
    unshared,
)
from .._params.hints import SCOPE, Scope, without_final
from .._params.structs import Field
from .callables import Callee, is_variadic


def _repr(params: Any) -> str:
    shown = (f"{f.name}={getattr(params, f.name)!r}" for f in attrs.fields(type(params)) if f.repr)
    return f"{type(params).__name__}({', '.join(shown)})"


def _eq(params: Any, other: Any) -> Any:
    return vars(params) == vars(other) if type(other) is type(params) else NotImplemented


def _hash(params: Any) -> int:
    return hash(frozenset(vars(params).items()))


# attrs would compile these anew for each function, which is a third of what defining a tool costs.
_SHARED_METHODS = {"__repr__": _repr, "__eq__": _eq, "__hash__": _hash}


def params_class(
    function: Any, parameters: Sequence[Parameter], described: Mapping[str, str], scope: Scope
) -> DeferredClass:
    """Prepare a class with a field for each parameter.

    Args:
        function: What the class is named after.
        described: The descriptions from the docstring, for fields that have no other.
    """
    for parameter in parameters:
        name = parameter.name
        where = f"{function.__qualname__}({name})"
        if is_variadic(parameter):
            raise DefinitionError(f"{where}: a schema cannot describe * or **; use a list or dict")
        if parameter.annotation is parameter.empty:
            raise DefinitionError(f"{where} has no type; annotate it, as in `{name}: str`")
    scope = Scope(scope.globals, scope.locals, scope.frames)
    namespace = {
        **{p.name: p.default for p in parameters if p.default is not p.empty},
        **_SHARED_METHODS,
        "__annotations__": {p.name: p.annotation for p in parameters},
        "__module__": function.__module__,
        "__qualname__": function.__qualname__,
        DESCRIPTIONS: dict(described),
        SCOPE: scope,
    }
    make = functools.partial(type, f"{function.__name__}_params", (ToolParam,), namespace)
    # pydantic's `validate_call` leaves this attribute on the function that it wraps.
    if any(hasattr(layer, "raw_function") for layer in Callee.of(function).layers):
        namespace[VALIDATED_LATER] = True
        return DeferredClass(make, None)
    fields = []
    for parameter in parameters:
        if (field := _simple_field(parameter, described.get(parameter.name), scope)) is None:
            return DeferredClass(make, None)
        fields.append(field)
    if scope.frames:
        scope.release_frames(parameter.annotation for parameter in parameters)
    return DeferredClass(make, fields)


def _simple_field(parameter: Parameter, description: str | None, scope: Scope) -> Field | None:
    """The field of a visible parameter whose value the class will only store, or else `None`."""
    name, default = parameter.name, parameter.default
    hint, is_defined = scope.evaluate_partially(parameter.annotation, object)
    # `ToolParam` may refuse these, which must happen when the tool is made.
    if not is_defined or hint is type(None) or name == "self" or name.startswith("_"):
        return None
    if own := spec_of(default):
        default = default_of(default)
    elif is_own_declaration(default) or _is_pydantic_field(default):
        return None
    hint = without_final(hint)
    spec = declared_spec(hint, own or NO_SPEC)
    if spec.hidden or spec.validators or spec.converters or foreign_extras(hint, spec):
        return None
    if description and not spec.description:
        spec = attrs.evolve(spec, description=description)
    default = attrs.NOTHING if default is parameter.empty else unshared(default)
    required = default is attrs.NOTHING
    return Field(
        name=name,
        argument=name,
        hint=hint,
        scope=scope,
        spec=spec,
        required=required,
        default=default,
    )


def is_declaration(default: object) -> bool:
    """Whether a parameter's default came from `param`, `injected` or ``pydantic.Field``."""
    return spec_of(default) is not None or _is_pydantic_field(default)


def declared_default(declaration: Any, arguments: Mapping[str, object]) -> object:
    """The default inside a declaration, or `attrs.NOTHING`.

    Args:
        arguments: The call's other arguments, which a factory of pydantic's may take.
    """
    if not _is_pydantic_field(declaration):
        return default_value(default_of(declaration))
    if declaration.is_required():
        return attrs.NOTHING
    if getattr(declaration, "default_factory_takes_validated_data", False):
        return declaration.default_factory(dict(arguments))
    return declaration.get_default(call_default_factory=True)


def _is_pydantic_field(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pydantic.fields"), "FieldInfo", ()))
