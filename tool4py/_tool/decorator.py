"""`@tool`: a tool from a typed function or method."""

import copy
import functools
import inspect
import types
from collections.abc import Callable
from typing import (
    Annotated,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    TypeVar,
    Unpack,
    overload,
)

import attrs

from .._errors import DefinitionError
from .._params.base import ToolParam
from .._params.fields import NO_SPEC, declarations, default_value, param, spec_of
from .._params.hints import SCOPE, Scope, annotations_of, signature_of
from .tool import Settings, Tool, configure

_Args = ParamSpec("_Args")
_Rest = ParamSpec("_Rest")
_R = TypeVar("_R")


class FunctionTool(Tool[Any], Generic[_Args, _R]):
    """A function as a tool. It can still be called as the function."""

    def __init__(self, function: Callable[_Args, _R], name: str | None, description: str | None):
        if isinstance(function, type) or not (callable(function) and hasattr(function, "__name__")):
            raise DefinitionError(
                f"@tool takes a function or a method, not {function!r}; "
                "give a name as name=, and put @classmethod above @tool"
            )
        names = ("__module__", "__name__", "__qualname__", "__doc__")
        functools.update_wrapper(self, function, names, ())
        summary, described = _read_docstring(inspect.getdoc(function) or "")
        self.function: Callable[..., Any] = function
        self.name = name or function.__name__
        self.description = summary if description is None else description
        self.scope = _scope_of(function)
        parameters = list(signature_of(function).parameters.values())
        in_class = function.__qualname__.split(".")[-2:-1] not in ([], ["<locals>"])
        self.unbound = in_class and bool(parameters) and parameters[0].name in ("self", "cls")
        self._parameters = parameters[self.unbound :]
        self._positional = [p.name for p in self._parameters if p.kind is p.POSITIONAL_ONLY]
        self.params_class = _params_class(function, self._parameters, described, self.scope)

    def execute(self, params: Any, /) -> object:
        if not self._positional:
            return self.function(**params.__dict__)
        values = dict(vars(params))
        leading = [values.pop(name) for name in self._positional]
        return self.function(*leading, **values)

    def __call__(self, *args: _Args.args, **kwargs: _Args.kwargs) -> _R:
        declared = [p for p in self._parameters if spec_of(p.default)]
        if declared:
            kwargs.update(self._declared_defaults(declared, args, kwargs))
        result: _R = self.function(*args, **kwargs)
        return result

    def _declared_defaults(
        self, declared: list[inspect.Parameter], args: Any, kwargs: Any
    ) -> dict[str, object]:
        """The defaults inside ``x: int = param(default=1)``, for the arguments not given."""
        given = signature_of(self.function).bind(*args, **kwargs).arguments
        fields = attrs.fields_dict(self.params_class)
        defaults = {p.name: fields[p.name].default for p in declared if p.name not in given}
        for name, default in defaults.items():
            if default is attrs.NOTHING:
                raise TypeError(f"{self.name}() is missing the argument {name!r}")
        return {name: default_value(default) for name, default in defaults.items()}

    @overload
    def __get__(self, instance: None, owner: type) -> "FunctionTool[_Args, _R]": ...
    @overload
    def __get__(
        self: "FunctionTool[Concatenate[Any, _Rest], _R]", instance: object, owner: type
    ) -> "FunctionTool[_Rest, _R]": ...
    def __get__(self, instance: object, owner: type) -> "FunctionTool[Any, _R]":
        if instance is None or not self.unbound:
            return self
        bound = copy.copy(self)
        bound.function = types.MethodType(self.function, instance)
        bound.unbound = False
        return bound

    def __repr__(self) -> str:
        return f"<tool {self.name!r}>"


@overload
def tool(
    function: Callable[_Args, _R],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **settings: Unpack[Settings],
) -> FunctionTool[_Args, _R]: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, **settings: Unpack[Settings]
) -> Callable[[Callable[_Args, _R]], FunctionTool[_Args, _R]]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **settings: Unpack[Settings],
) -> Any:
    """Make a `Tool` of a typed function or method.

    Each parameter becomes a field. Describe it with `param`, as its default or in ``Annotated``,
    or in the docstring, in Google, NumPy or Sphinx style.

    Args:
        function: The function. It is left out when ``@tool(...)`` is given settings.
        name: What the model calls the tool. By default it is the function's name.
        description: What the model reads to choose it. By default it is the function's
            docstring, up to the first section.
        settings: Any of `Tool`'s settings, such as ``read_only=True``.

    Returns:
        The tool, which can still be called as the function.

    Raises:
        DefinitionError: A parameter has no type or cannot be described, or a setting is not known.

    Example:
        >>> from tool4py import Toolkit, tool
        >>> @tool(read_only=True)
        ... def add(a: int, b: int = 1) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> add(1, 2), Toolkit([add]).sync.call("add", {"a": 5}).data
        (3, 6)
    """
    if function is None:
        return functools.partial(tool, name=name, description=description, **settings)
    made = FunctionTool(function, name, description)
    configure(made, settings)
    return made


def tools_of(instance: object) -> list[Tool[Any]]:
    """The ``@tool`` methods of an object, bound to it, in the order of their definition."""
    members = {name: v for base in type(instance).__mro__[::-1] for name, v in vars(base).items()}
    return [
        _bound(member, instance)
        for member in members.values()
        if isinstance(_unwrapped(member), FunctionTool)
    ]


def _unwrapped(member: Any) -> Any:
    return member.__func__ if isinstance(member, staticmethod | classmethod) else member


def _bound(member: Any, instance: object) -> Any:
    owner = type(instance)
    return _unwrapped(member).__get__(owner if isinstance(member, classmethod) else instance, owner)


def _scope_of(function: Callable[..., Any]) -> Scope:
    inner = inspect.unwrap(function)
    scope = Scope.of_caller(inner.__module__, inner.__qualname__)
    scope.globals = getattr(inner, "__globals__", scope.globals)
    return scope


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and that of each parameter."""
    if "\n" not in text:
        return text, {}
    import docstring_parser

    parsed = docstring_parser.parse(text)
    described = {p.arg_name: " ".join((p.description or "").split()) for p in parsed.params}
    return (parsed.description or "").strip(), described


def _repr(params: Any) -> str:
    shown = (f"{f.name}={getattr(params, f.name)!r}" for f in attrs.fields(type(params)) if f.repr)
    return f"{type(params).__name__}({', '.join(shown)})"


def _eq(params: Any, other: Any) -> Any:
    return vars(params) == vars(other) if type(other) is type(params) else NotImplemented


def _hash(params: Any) -> int:
    return hash(frozenset(vars(params).items()))


# attrs would compile these anew for each function, which is a third of what defining a tool costs.
_SHARED_METHODS = {"__repr__": _repr, "__eq__": _eq, "__hash__": _hash}


def _params_class(
    function: Callable[..., Any],
    parameters: list[inspect.Parameter],
    described: dict[str, str],
    scope: Scope,
) -> type:
    annotations = {}
    defaults = {}
    for parameter in parameters:
        name = parameter.name
        where = f"{function.__qualname__}({name})"
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise DefinitionError(f"{where}: a schema cannot describe * or **; use a list or dict")
        if parameter.annotation is parameter.empty:
            raise DefinitionError(f"{where} has no type; annotate it, as in `{name}: str`")
        annotations[name] = parameter.annotation
        hint, _ = scope.evaluate_partially(parameter.annotation, object)
        specs = [spec_of(each) or NO_SPEC for each in (parameter.default, *declarations(hint))]
        if described.get(name) and not any(spec.description for spec in specs):
            annotations[name] = Annotated[parameter.annotation, param(described[name])]
        if parameter.default is not parameter.empty:
            defaults[name] = parameter.default
    namespace = {
        **defaults,
        **_SHARED_METHODS,
        "__annotations__": annotations,
        "__module__": function.__module__,
        "__qualname__": function.__qualname__,
        SCOPE: copy.copy(scope),
    }
    returned = annotations_of(function).get("return")
    if scope.evaluate_partially(returned, object)[1]:
        scope.release_frames([returned])
    return type(f"{function.__name__}_params", (ToolParam,), namespace)
