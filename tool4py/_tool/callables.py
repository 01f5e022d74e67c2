"""A callable, seen through its partials, bound methods and decorators.

`inspect.signature` is not enough. It keeps a keyword that a partial binds, as a mere default, and
after ``update_wrapper`` it keeps the positional arguments too.
"""

import functools
import inspect
import itertools
from inspect import Parameter, Signature
from typing import Any

import attrs

from .._errors import DefinitionError
from .._params.fields import declared_spec, spec_of
from .._params.hints import Scope, signature_of

_PARTIALS = (functools.partial, functools.partialmethod)
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_PLACEHOLDER = getattr(functools, "Placeholder", object())
_MAX_LAYERS = 100


@attrs.frozen(repr=False, eq=False)
class Callee:
    """What a callable is made of.

    Attributes:
        layers: The callable, then what it wraps, and so on to the function that does the work.
    """

    layers: tuple[Any, ...]

    @classmethod
    def of(cls, function: object) -> "Callee":
        layers = [function]
        while (inner := _inside(layers[-1])) is not None and len(layers) < _MAX_LAYERS:
            layers.append(inner)
        return cls(tuple(layers))

    @property
    def innermost(self) -> Any:
        return self.layers[-1]

    @property
    def qualname(self) -> str:
        """The innermost layer's qualified name. A callable object has none."""
        return getattr(self.innermost, "__qualname__", "")

    @property
    def is_partial(self) -> bool:
        """Whether a partial is among its layers."""
        return any(isinstance(layer, _PARTIALS) for layer in self.layers)

    @property
    def named(self) -> Any:
        """The layer whose name it goes by: one that was renamed, or else the innermost."""
        if not self.is_partial:
            return self.layers[0]
        pairs = itertools.pairwise(self.layers)
        return next((outer for outer, inner in pairs if _is_renamed(outer, inner)), self.innermost)

    @property
    def docstring(self) -> str:
        """The outermost docstring that is not the one of the class `functools.partial`."""
        if not self.is_partial:
            return inspect.getdoc(self.layers[0]) or ""
        stock = [type(layer).__doc__ for layer in self.layers if isinstance(layer, _PARTIALS)]
        texts = (inspect.getdoc(layer) for layer in self.layers if layer.__doc__ not in stock)
        return next(filter(None, texts), "")

    def signature(self) -> tuple[Signature, list[tuple[Parameter, object]]]:
        """The parameters that are left to give, and those that partials bind, with their values.

        Raises:
            DefinitionError: A partial binds an argument that the function does not take.
        """
        if not self.is_partial:
            return signature_of(self.layers[0]), []
        signature = signature_of(self.innermost)
        bound: list[tuple[Parameter, object]] = []
        for inner, layer in itertools.pairwise(self.layers[::-1]):
            if isinstance(layer, _PARTIALS):
                signature = self._bind(signature, layer, bound)
            elif inspect.ismethod(layer):
                signature = without_first(signature)
            # A layer may declare a signature, but `update_wrapper` also copies the inner one's.
            declared, copied = (getattr(each, "__signature__", None) for each in (layer, inner))
            if isinstance(declared, Signature) and declared is not copied:
                signature = _without(declared, {parameter.name for parameter, _ in bound})
        return signature, bound

    def scope(self) -> Scope:
        """The names that its annotations may use."""
        inner = self.innermost
        scope = Scope.of_caller(inner.__module__, self.qualname)
        scope.globals = getattr(inner, "__globals__", scope.globals)
        return scope

    def hidden_parameter(self) -> tuple[str, str] | None:
        """The name of a parameter that is declared as injected or secret, and that declaration."""
        try:
            parameters = self.signature()[0].parameters.values()
        except (TypeError, ValueError, DefinitionError):
            return None  # Its signature is not known, as that of a built-in function is not.
        scope = Scope(getattr(self.innermost, "__globals__", {}))
        for position, parameter in enumerate(parameters):
            hint = scope.evaluate_partially(parameter.annotation, object)[0] if position else None
            for spec in (spec_of(parameter.default), declared_spec(hint)):
                if spec and spec.hidden:
                    return parameter.name, "injected()" if spec.injected else "param(secret=True)"
        return None

    def _bind(
        self, signature: Signature, partial: Any, bound: list[tuple[Parameter, object]]
    ) -> Signature:
        """The signature that a partial leaves. What it binds is added to `bound`."""
        # What `partial(run, f)` passes by position is not for the function that it poses as.
        values = () if _poses_as_another(partial) else partial.args
        if isinstance(partial, functools.partialmethod):
            values = (_PLACEHOLDER, *values)
        earlier = {parameter.name: parameter for parameter, _ in bound}
        keywords = {name: v for name, v in partial.keywords.items() if name not in earlier}
        # A decorator may take keywords of its own.
        if _poses_as_another(partial) or any(map(_is_wrapper, Callee.of(partial.func).layers)):
            keywords = {name: v for name, v in keywords.items() if name in signature.parameters}
        try:
            given = signature.bind_partial(*values, **keywords).arguments
        except TypeError as error:
            name = self.qualname or type(self.innermost).__qualname__
            raise DefinitionError(
                f"a partial of {name} does not fit its parameters ({error}); correct its arguments"
            ) from None
        taken = [
            (parameter, given[name])
            for name, parameter in signature.parameters.items()
            if given.get(name, _PLACEHOLDER) is not _PLACEHOLDER and not is_variadic(parameter)
        ]
        bound += taken + [(earlier[n], v) for n, v in partial.keywords.items() if n in earlier]
        by_position = {parameter.name for parameter, _ in taken} - keywords.keys()
        left = [p for p in signature.parameters.values() if p.name not in by_position]
        return _without(signature.replace(parameters=left), set(keywords))


def is_variadic(parameter: Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def without_first(signature: Signature) -> Signature:
    """The signature of a method once it is bound."""
    parameters = list(signature.parameters.values())
    if parameters and parameters[0].kind in _POSITIONAL:
        return signature.replace(parameters=parameters[1:])
    return signature


def _without(signature: Signature, keywords: set[str]) -> Signature:
    """A signature less some keywords. No later parameter can then be given by position."""
    left, passed = [], False
    for parameter in signature.parameters.values():
        if parameter.name in keywords and parameter.kind is not parameter.POSITIONAL_ONLY:
            passed = True
        elif passed and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            left.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
        elif not (passed and parameter.kind is parameter.VAR_POSITIONAL):
            left.append(parameter)
    return signature.replace(parameters=left)


def _inside(layer: Any) -> Any:
    """What a callable wraps, or `None`."""
    if inspect.ismethod(layer):
        return layer.__func__
    if isinstance(layer, _PARTIALS):
        return vars(layer)["__wrapped__"] if _poses_as_another(layer) else layer.func
    # A tool's `__wrapped__` passes over its partials.
    for attribute in ("__tool4py_function__", "__wrapped__"):
        if (inner := getattr(layer, attribute, None)) is not None:
            return inner
    # The function that a partialmethod makes has it under a name that changed in Python 3.13.
    own = vars(layer) if inspect.isfunction(layer) else {}
    return own.get("__partialmethod__") or own.get("_partialmethod")


def _is_wrapper(layer: Any) -> bool:
    return inspect.isfunction(layer) and hasattr(layer, "__wrapped__")


def _poses_as_another(partial: Any) -> bool:
    """Whether it is a decorator's work, as in ``wraps(f)(partial(run_with_retries, f))``."""
    wrapped = vars(partial).get("__wrapped__")
    return (
        wrapped is not None
        and Callee.of(wrapped).innermost is not Callee.of(partial.func).innermost
    )


def _is_renamed(outer: Any, inner: Any) -> bool:
    name = getattr(outer, "__name__", None)
    if hasattr(inner, "__name__"):
        return name is not None and name != inner.__name__
    # A partial has no name for `wraps` to copy, which leaves the wrapper with its own.
    return name is not None and name != getattr(getattr(outer, "__code__", None), "co_name", None)
