"""The three kinds of tool (a class, a function and a raw schema) behind one set of questions.

`kind_of` is the only place that tells them apart.
"""

import collections.abc
import contextlib
import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin

from .._arguments.decoding import Contract, RawContract
from .._errors import DefinitionError
from .._params.contract import TypedContract, callers_level, contract_of, deferred_contract
from .._params.fields import ABSENT
from .._params.hints import (
    Scope,
    annotations_of,
    scope_of,
    signature_of,
    substitute,
    type_arguments,
)
from .._params.libraries.pydantic_serializers import serializer_for
from .._params.output import output_schema
from .._params.structs import fields_of, is_record
from .._schema.values import Schema
from .callables import Callee
from .content import Block
from .decorator import FunctionTool
from .hidden import HiddenFields, typed_hidden_fields
from .results import ToolResult, WithArtifact
from .tool import HANDLER_ADVICE, P, SchemaTool, Tool, refuse_hidden_parameters

_GENERATORS = (
    collections.abc.Iterator,
    collections.abc.Generator,
    collections.abc.AsyncIterator,
    collections.abc.AsyncIterable,
    collections.abc.AsyncGenerator,
)


class ToolKind:
    """What the library asks of a tool. These answers are for a subclass of `Tool`."""

    name: ClassVar[Literal["class", "function", "schema"]] = "class"

    def __init__(self, tool: Tool[Any]) -> None:
        self.tool = tool

    def label(self, name: str) -> str:
        """How an error message refers to the tool, which was added under this name."""
        return type(self.tool).__qualname__

    @property
    def body(self) -> Callable[..., Any]:
        """The function that does the work."""
        return self.tool.execute

    @property
    def wraps_function(self) -> bool:
        """Whether the tool's class is the library's, so that only `source` is the user's."""
        return False

    @property
    def source(self) -> Any:
        """The function or class that holds the user's code, or `None` if there is none."""
        return type(self.tool)

    @property
    def decorated_function(self) -> Callable[..., Any] | None:
        """The function or method that ``@tool`` made this tool from, under any partials."""
        return None

    @property
    def raw_schema(self) -> dict[str, Any] | None:
        """The JSON Schema that the tool was given in place of a parameter class, if it was."""
        return None

    @property
    def params_class(self) -> Any:
        """The class of the object that `Tool.execute` takes."""
        owner = type(self.tool).__qualname__
        cls = type_arguments(self._generic_alias)[Tool].get(P)
        try:
            cls = cls and scope_of(type(self.tool)).evaluate(cls)
        except NameError as error:
            raise DefinitionError(f"{owner}: {error}; define its parameters first") from None
        if any(base.__module__ == "pydantic.v1.main" for base in getattr(cls, "__mro__", ())):
            raise DefinitionError(f"{owner}: pydantic 1's models are not supported; use pydantic 2")
        if isinstance(cls, TypeVar) or not is_record(cls):
            raise DefinitionError(
                f"{owner} does not name its parameter class; derive it from Tool[MyParam], "
                "or from Tool[ToolParam] if it takes no arguments"
            )
        return cls

    def check_body(self, label: str) -> None:
        """Raise `DefinitionError` if the body cannot be called with the params."""
        if getattr(self.tool.execute, "__func__", None) is Tool.execute:
            raise DefinitionError(f"{label} has no execute method; define execute(self, params)")
        what = f"{label}: its execute method"
        _check_takes_params(self.body, what)
        try:
            refuse_hidden_parameters(self.body, what, "make it a field of the parameter class")
        except DefinitionError as error:
            warnings.warn(str(error), stacklevel=callers_level())

    def contract(self, presets: frozenset[str], label: str) -> Contract:
        """Compile the parameters, with the fields in `presets` hidden."""
        return self._typed_contract(presets)

    def _typed_contract(self, presets: frozenset[str]) -> TypedContract:
        return contract_of(self.params_class, presets)

    def hidden_fields(self, presets: Mapping[str, object], name: str) -> HiddenFields:
        """Check the presets, and list what else the host must give."""
        return typed_hidden_fields(self._typed_contract(frozenset(presets)), presets, name)

    def preset_names(self) -> dict[str, str]:
        """The names that a preset may use, and the field that each one means."""
        return {name: f.name for f in fields_of(self.params_class) for name in (f.key, f.name)}

    def given_presets(self, hidden: HiddenFields) -> dict[str, object]:
        """The hidden values that came from the host and not from a default, by field."""
        values = hidden.presets
        return {
            field.name: values[argument]
            for field in fields_of(self.params_class)
            if (argument := field.argument or field.name) in values
            and values[argument] is not ABSENT
            and (field.required or values[argument] != field.default)
        }

    def secret_fields(self) -> dict[str, bool]:
        """The fields that take a secret as a preset, and whether each one is required."""
        fields = fields_of(self.params_class)
        return {f.name: f.required for f in fields if f.spec.secret and not f.spec.injected}

    def accepts_text(self, field: str, text: str) -> bool:
        """Whether this text is, as it stands, a preset of the field's type."""
        contract = contract_of(self.params_class, frozenset([field]))
        with contextlib.suppress(ValueError):
            contract.fit_preset(next(f for f in contract.fields if f.name == field), text)
            return True
        return False

    def output_schema(self) -> Schema | None:
        """The schema of the result's data, unless it is text, content blocks or unknown."""
        hint, scope = self._result_type()
        if hint in (str, None, type(None)) or _mentions_content(hint):
            return None
        return output_schema(hint, scope)

    def result_serializer(self) -> Callable[[Any], Any] | None:
        """What applies the serializers that the return annotation has, if it has any."""
        return serializer_for(*self._result_type()) if "pydantic" in sys.modules else None

    def _result_type(self) -> tuple[Any, Scope]:
        """The type of the result, or `None` if it is not known."""
        owner = next(base for base in type(self.tool).__mro__ if "execute" in vars(base))
        scope = self._annotation_scope(owner)
        try:
            hint = scope.evaluate(annotations_of(Callee.of(self.body).innermost)["return"], owner)
        except Exception:
            return None, scope  # A name that only type checkers import is no reason to refuse.
        hint = substitute(hint, type_arguments(self._generic_alias).get(owner, {}))
        if (get_origin(hint) or hint) is WithArtifact:
            hint = next(iter(get_args(hint)), Any)
        if get_origin(hint) in _GENERATORS:
            hint = list[next(iter(get_args(hint)), Any)]  # type: ignore[misc]
        return hint, scope

    def _annotation_scope(self, owner: type) -> Scope:
        params = self.params_class
        return scope_of(owner, scope_of(get_origin(params) or params))

    @property
    def _generic_alias(self) -> Any:
        # An instance made as `Echo[MyParam]()` is the only one to know its type arguments.
        return getattr(self.tool, "__orig_class__", type(self.tool))


class _FunctionKind(ToolKind):
    name = "function"

    tool: FunctionTool[..., Any]

    def label(self, name: str) -> str:
        return f"tool {name!r}"

    @property
    def body(self) -> Callable[..., Any]:
        return self.tool.function

    @property
    def wraps_function(self) -> bool:
        return type(self.tool) is FunctionTool

    @property
    def source(self) -> Any:
        return self.tool.function

    @property
    def decorated_function(self) -> Callable[..., Any]:
        callee = Callee.of(self.tool.function)
        if not callee.is_partial:
            return self.tool.function
        return next(filter(inspect.ismethod, callee.layers), callee.innermost)

    @property
    def params_class(self) -> Any:
        return self.tool.params_class

    def check_body(self, label: str) -> None:
        if self.tool.unbound:
            raise DefinitionError(f"{label} is a method; add the object that it belongs to")

    def _typed_contract(self, presets: frozenset[str]) -> TypedContract:
        if presets:
            return contract_of(self.params_class, presets)
        return deferred_contract(self.tool.deferred_class)

    def hidden_fields(self, presets: Mapping[str, object], name: str) -> HiddenFields:
        hidden = ToolKind.hidden_fields(self, presets, name)
        secrets = [*hidden.secrets, *self.tool.bound_secrets]
        return HiddenFields(hidden.presets, hidden.dependencies, secrets)

    def _annotation_scope(self, owner: type) -> Scope:
        return self.tool.scope


class _SchemaKind(ToolKind):
    name = "schema"

    tool: SchemaTool

    def label(self, name: str) -> str:
        return f"tool {name!r}"

    @property
    def body(self) -> Callable[..., Any]:
        overridden = type(self.tool).execute is not SchemaTool.execute
        return self.tool.execute if overridden else self.tool.handler or self.tool.execute

    @property
    def wraps_function(self) -> bool:
        return type(self.tool) is SchemaTool

    @property
    def source(self) -> Any:
        return self.tool.handler if self.wraps_function else type(self.tool)

    @property
    def raw_schema(self) -> dict[str, Any]:
        return self.tool.parameters

    @property
    def params_class(self) -> Any:
        return dict

    def check_body(self, label: str) -> None:
        refuse_hidden_parameters(self.body, f"{label}: its handler", HANDLER_ADVICE)
        _check_takes_params(self.body, f"{label}: its handler")

    def contract(self, presets: frozenset[str], label: str) -> Contract:
        types = self.tool.parameters.get("type", "object")
        if "object" not in (types if isinstance(types, list) else [types]):
            raise DefinitionError(f"{label}: its parameters must be of type object, not {types!r}")
        try:
            if (output := self.output_schema()) is not None:
                RawContract(output)
        except DefinitionError as error:
            raise DefinitionError(f"{label}: its output_schema: {error}") from None
        try:
            return RawContract(self.tool.parameters, presets)
        except DefinitionError as error:
            raise DefinitionError(f"{label}: {error}") from None

    def hidden_fields(self, presets: Mapping[str, object], name: str) -> HiddenFields:
        secrets = [presets[field] for field in self.secret_fields() if field in presets]
        return HiddenFields(presets, (), secrets)

    def preset_names(self) -> dict[str, str]:
        return {name: name for name in self._properties}

    def given_presets(self, hidden: HiddenFields) -> dict[str, object]:
        return dict(hidden.presets)

    def secret_fields(self) -> dict[str, bool]:
        return {name: False for name, node in self._properties.items() if _is_secret(node)}

    def accepts_text(self, field: str, text: str) -> bool:
        node = self._properties[field]
        return not isinstance(node, dict) or "string" in node.get("type", "string")

    def output_schema(self) -> Schema | None:
        return self.tool._declared_output  # noqa: SLF001

    @property
    def _properties(self) -> dict[str, Any]:
        properties = self.tool.parameters.get("properties")
        return properties if isinstance(properties, dict) else {}


def kind_of(tool: Tool[Any]) -> ToolKind:
    """The object that answers questions about this tool."""
    if isinstance(tool, FunctionTool):
        return _FunctionKind(tool)
    return _SchemaKind(tool) if isinstance(tool, SchemaTool) else ToolKind(tool)


def _check_takes_params(body: Callable[..., Any], what: str) -> None:
    try:
        signature_of(body).bind(None)
    except TypeError:
        raise DefinitionError(f"{what} must take one argument, the params") from None
    except ValueError:
        pass  # A built-in function has no signature to check.


def _is_secret(node: object) -> bool:
    return isinstance(node, dict) and (node.get("writeOnly") or node.get("format") == "password")


def _mentions_content(hint: object) -> bool:
    opaque = (*get_args(Block), ToolResult, WithArtifact)
    return (get_origin(hint) or hint) in opaque or any(map(_mentions_content, get_args(hint)))
