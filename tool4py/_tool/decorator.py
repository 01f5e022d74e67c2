"""`@tool`: a tool from a typed function, method or partial."""

import copy
import functools
import importlib
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack, overload

import attrs

from .._errors import DefinitionError
from .._params.fields import NO_SPEC, declared_spec, spec_of
from .._params.hints import signature_of
from .callables import Callee, without_first
from .parameters import declared_default, is_declaration, params_class
from .tool import Settings, Tool, configure

_Args = ParamSpec("_Args")
_Rest = ParamSpec("_Rest")
_R = TypeVar("_R")

# A copy shares these with its original, and unpickling derives them from the function again.
_DERIVED = ("__wrapped__", "__signature__", "__annotations__")


class FunctionTool(Tool[Any], Generic[_Args, _R]):
    """A function as a tool. It can still be called, inspected and pickled as the function.

    Attributes:
        unbound: Whether it is a method that has no object yet.
        bound_secrets: The values that a partial gave to parameters that are declared secret.
    """

    # Slots keep these out of the `__dict__` that `functools.wraps` copies to a wrapper.
    __slots__ = (
        "_declared",
        "_original",
        "_positional",
        "bound_secrets",
        "deferred_class",
        "function",
        "scope",
        "unbound",
    )

    def __init__(self, function: Callable[_Args, _R], name: str | None, description: str | None):
        self.function: Callable[..., Any] = _as_callable(function)
        self._original: FunctionTool[..., Any] | None = None
        callee = Callee.of(self.function)
        named = callee.named
        if isinstance(named, type) or not (callable(self.function) and hasattr(named, "__name__")):
            raise DefinitionError(
                f"@tool takes a function or a method, not {named!r}; "
                "give a name as name=, and put @classmethod above @tool"
            )
        self._imitate(callee)
        signature, bound = callee.signature()
        self._set_signature(signature)
        self.unbound = _is_unbound(callee, signature)
        parameters = list(signature.parameters.values())[self.unbound :]
        self._positional = [p.name for p in parameters if p.kind is p.POSITIONAL_ONLY]
        self._declared = [p for p in parameters if is_declaration(p.default)]

        names = [*signature.parameters, *(parameter.name for parameter, _ in bound)]
        self.description, described = _read_docstring(callee.docstring, names)
        self.name = named.__name__
        self.scope = callee.scope()
        if callee.is_partial:
            self._inherit(callee)
        self.name = name or self.name
        self.description = self.description if description is None else description

        self.bound_secrets = [value for parameter, value in bound if self._is_secret(parameter)]
        self.deferred_class = params_class(self, parameters, described, self.scope)
        if self.scope.evaluate_partially(signature.return_annotation, object)[1]:
            self.scope.release_frames([signature.return_annotation])

    def _imitate(self, callee: Callee) -> None:
        """Take the function's names and docstring, as a decorator's wrapper does."""
        functools.update_wrapper(self, callee.named, ("__name__", "__qualname__"), ())
        # `get_type_hints` finds the globals through `__wrapped__`, and a partial has none.
        source = callee.innermost if callee.is_partial else self.function
        functools.update_wrapper(self, source, ("__module__", "__type_params__"), ())
        vars(self).setdefault("__qualname__", callee.qualname or callee.named.__name__)
        self.__doc__ = (callee.docstring or None) if callee.is_partial else source.__doc__

    def _set_signature(self, signature: inspect.Signature) -> None:
        hints = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        hints["return"] = signature.return_annotation
        self.__signature__ = signature
        self.__annotations__ = {k: v for k, v in hints.items() if v is not signature.empty}

    def _inherit(self, callee: Callee) -> None:
        """Make a partial of a tool like that tool, so that it needs the same approval."""
        inner = next((each for each in callee.layers if isinstance(each, FunctionTool)), None)
        if inner is None:
            return
        configure(self, {key: getattr(inner, key) for key in Settings.__annotations__})
        self.scope = copy.copy(self.scope if self.scope.frames else inner.scope)
        if self.name == vars(inner)["__name__"]:
            self.name = inner.name
        if callee.docstring == inspect.cleandoc(inner.__doc__ or ""):
            self.description = inner.description

    def _is_secret(self, parameter: inspect.Parameter) -> bool:
        hint, _ = self.scope.evaluate_partially(parameter.annotation, object)
        return declared_spec(hint, spec_of(parameter.default) or NO_SPEC).secret

    @property
    def params_class(self) -> type:
        """The class of the object that `execute` takes, with a field for each parameter."""
        return self.deferred_class.get()

    @property
    def __tool4py_function__(self) -> Callable[..., Any]:
        return self.function

    def execute(self, params: Any, /) -> object:
        if not self._positional:
            return self.function(**params.__dict__)
        values = dict(vars(params))
        leading = [values.pop(name) for name in self._positional]
        return self.function(*leading, **values)

    def __call__(self, *args: _Args.args, **kwargs: _Args.kwargs) -> _R:
        call = self._call_with_defaults if self._declared else self.function
        result: _R = call(*args, **kwargs)
        return result

    def _call_with_defaults(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call it with the default inside ``x: int = param(default=1)``, if `x` is not given."""
        signature = self.__signature__
        # A caller in Python may override what a partial binds.
        others = {key: kwargs.pop(key) for key in kwargs.keys() - signature.parameters.keys()}
        call = signature.bind(*args, **kwargs)
        missing = [p for p in self._declared if p.name not in call.arguments]
        call.apply_defaults()
        for parameter in missing:
            del call.arguments[parameter.name]
        for parameter in missing:
            value = declared_default(parameter.default, call.arguments)
            if value is attrs.NOTHING:
                raise TypeError(f"{self.name}() is missing the argument {parameter.name!r}")
            call.arguments[parameter.name] = value
        # The rest go by keyword, as they do from a toolkit.
        count = max(len(args), self.unbound + len(self._positional))
        leading = [call.arguments.pop(name) for name in list(signature.parameters)[:count]]
        return self.function(*leading, **call.arguments, **others)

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
        bound.__signature__ = without_first(self.__signature__)
        return bound

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        for slot in FunctionTool.__slots__:
            setattr(duplicate, slot, getattr(self, slot))
        duplicate._original = self._original or self
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = memo[id(self)] = copy.copy(self)
        duplicate.function = copy.deepcopy(self.function, memo)
        vars(duplicate).update(copy.deepcopy(self._state(), memo))
        if not (self._instance() or duplicate.function is self.function):
            duplicate._original = None  # noqa: SLF001
        return duplicate

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it by name where the name leads to it, as then the function's own does not."""
        place = self.__module__, vars(self)["__qualname__"]
        if place[0] in sys.modules and _find(*place) is self:
            return _load, place
        if self._original is None:
            return type(self), (self.function, None, None), self._state()
        return _copy_of, (self._original, *self._instance()), self._state()

    def _state(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key not in _DERIVED}

    def _instance(self) -> tuple[object, ...]:
        """The object that `__get__` bound it to, if there is one."""
        was_bound = self._original is not None and self._original.unbound and not self.unbound
        return (self.function.__self__,) if was_bound else ()  # type: ignore[attr-defined]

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
    """Make a `Tool` of a typed function, a method or a `functools.partial`.

    Each parameter becomes a field. Describe it with `param`, as its default or in ``Annotated``,
    or in the docstring, in Google, NumPy or Sphinx style. The model neither sees nor sets an
    argument that a partial binds. A partial of a tool starts with that tool's settings.

    Args:
        function: The function. It is left out when ``@tool(...)`` is given settings.
        name: What the model calls the tool. By default it is the function's name.
        description: What the model reads to choose it. By default it is the function's
            docstring, without the entries of its parameters.
        settings: Any of `Tool`'s settings, such as ``read_only=True``.

    Returns:
        The tool, which can still be called as the function.

    Raises:
        DefinitionError: A parameter has no type or cannot be described, a partial's arguments do
            not fit the function, or a setting is not known.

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


def _as_callable(function: Any) -> Any:
    """The function itself, or for a ``partialmethod`` one that takes the object first."""
    if not isinstance(function, functools.partialmethod):
        return function
    if isinstance(function.func, classmethod):
        raise DefinitionError(
            "@tool cannot bind a partialmethod of a classmethod; "
            "use tool(functools.partial(MyClass.method, ...)) after the class"
        )
    return function.__get__(None, object)


def _read_docstring(text: str, names: list[str]) -> tuple[str, dict[str, str]]:
    if "\n" not in text:
        return text, {}
    from .docstrings import read_docstring  # Its patterns take time to compile.

    return read_docstring(text, names)


def _is_unbound(callee: Callee, signature: inspect.Signature) -> bool:
    """Whether its first parameter is for the object that it is a method of."""
    first = next(iter(signature.parameters), None)
    if any(isinstance(layer, functools.partialmethod) for layer in callee.layers):
        return first == next(iter(signature_of(callee.innermost).parameters), "")
    qualname = callee.qualname if callee.is_partial else getattr(callee.named, "__qualname__", "")
    in_class = qualname.split(".")[-2:-1] not in ([], ["<locals>"])
    return in_class and first in ("self", "cls")


def _find(module: str, qualname: str) -> Any:
    """What a module has under a dotted name, without binding it, or `None`."""
    found: Any = importlib.import_module(module)
    for name in qualname.split("."):
        found = _unwrapped(getattr(found, "__dict__", {}).get(name))
    return found


def _load(module: str, qualname: str) -> Any:
    if (found := _find(module, qualname)) is None:
        raise AttributeError(f"the module {module} has no tool {qualname}")
    return found


def _copy_of(original: FunctionTool[..., Any], *instance: object) -> Any:
    return _bound(original, *instance) if instance else copy.copy(original)
