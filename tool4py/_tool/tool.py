"""`Tool`, and `SchemaTool` for one that comes with its own JSON Schema."""

import copy
import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar, Unpack

from .._errors import DefinitionError
from .._params.hints import annotations_of
from .callables import Callee

P = TypeVar("P")

HANDLER_ADVICE = (
    "write it as a @tool function or a Tool subclass, bind the value with functools.partial, or "
    "read it with from_context()"
)


class Settings(TypedDict, total=False):
    """The attributes of `Tool` that `SchemaTool` and `tool` take as keywords."""

    blocking: bool
    read_only: bool
    idempotent: bool
    timeout: float | None
    retries: int
    parallel: bool
    requires_approval: bool
    approval_ttl: timedelta | float | None


class _Derived:
    """A default that is worked out from each class, and that any class or instance may replace."""

    def __init__(self, derive: Callable[[type], str]) -> None:
        self._derive = derive

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> str:
        # A dataclass that declares the field asks the class for a default, and has none.
        if instance is None and self._name in annotations_of(owner):
            raise AttributeError(self._name)
        return self._derive(owner)


def _name_of(cls: type) -> str:
    stem = cls.__name__.strip("_").removesuffix("Tool") or "tool"
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", stem).lower()


def _description_of(cls: type) -> str:
    for base in cls.__mro__[: cls.__mro__.index(Tool)]:
        text = vars(base).get("__doc__")
        # A dataclass makes up a docstring from its signature.
        if issubclass(base, Tool) and text and not text.startswith(f"{base.__name__}("):
            return inspect.cleandoc(text)
    return ""


class Tool(Generic[P]):
    """Something that a model can call. `P` is the class of its arguments.

    That class is a `ToolParam` subclass, another attrs class, a dataclass, a ``TypedDict`` or a
    pydantic model.

    Attributes:
        name: What the model calls it. By default it is the class's name in snake case, without
            ``Tool`` at the end.
        description: What the model reads to choose it. By default it is the class's docstring.
        blocking: Whether a ``def`` needs a worker thread. `False` runs a quick one inline.
        read_only: Whether the tool changes nothing.
        idempotent: Whether running it twice does no more than running it once.
        timeout: The seconds that each try may take. With `None`, the toolkit's timeout applies.
        retries: How many more tries to make after a timeout or a retryable `ToolError`. Only a
            tool that is `read_only` or `idempotent` may have any.
        parallel: Whether it may run beside other calls of a batch. If not, it runs alone, in
            the order that the model gave.
        requires_approval: Whether every call waits for `Toolkit.approve`.
        approval_ttl: How long a call may wait for approval before it expires. A number is in
            seconds. With `None`, the toolkit's setting applies.

    Example:
        >>> from tool4py import Tool, Toolkit, ToolParam, param
        >>> class GreetParam(ToolParam):
        ...     name: str = param("Who to greet")
        >>> class GreetTool(Tool[GreetParam]):
        ...     "Greet somebody."
        ...     def execute(self, params: GreetParam) -> str:
        ...         return f"Hello, {params.name}!"
        >>> Toolkit([GreetTool()]).sync.call("greet", {"name": "Ana"}).text
        'Hello, Ana!'
    """

    if TYPE_CHECKING:
        name: str
        description: str
    else:
        name = _Derived(_name_of)
        description = _Derived(_description_of)

    blocking: bool = True
    read_only: bool = False
    idempotent: bool = False
    timeout: float | None = None
    retries: int = 0
    parallel: bool = True
    requires_approval: bool = False
    approval_ttl: timedelta | float | None = None

    def needs_approval(self, params: P, /) -> bool | Awaitable[bool]:
        """Whether this call must wait for approval. Override it to decide call by call.

        Args:
            params: The call's params, as the hooks left them.

        Returns:
            The answer, or an awaitable of it. It is not asked for if `requires_approval` was set
            to `True` on the instance.
        """
        return self.requires_approval

    def execute(self, params: P, /) -> object:
        """Do the work: as ``def``, ``async def``, or a generator of either kind.

        Args:
            params: The validated arguments, with the hidden fields filled in.

        Returns:
            Text, content blocks, data to send as JSON, or another call's `ToolResult`.

        Raises:
            ToolError: To fail with a message that the model reads.
            Suspend: To wait for a result from the host.
        """
        raise NotImplementedError


class SchemaTool(Tool[dict[str, Any]]):
    """A tool whose arguments are described by a raw JSON Schema.

    Args:
        name: What the model calls the tool.
        description: What the model reads to choose it.
        parameters: The schema. Its draft is the one that it names, and by default 2020-12.
        handler: A function that takes the validated dict. It may be ``def``, ``async def`` or a
            generator. Without a handler, each call suspends for the host to carry out.
        output_schema: The JSON Schema of its result's data, for `Toolkit.describe` and MCP
            clients. Results are not checked against it.
        settings: Any of `Tool`'s settings, such as ``read_only=True``.

    Raises:
        DefinitionError: A schema is not a mapping, a setting is not known, or a parameter of
            the handler is declared as injected or secret.

    Example:
        >>> from tool4py import SchemaTool, Toolkit
        >>> schema = {"type": "object", "properties": {"text": {"type": "string"}}}
        >>> shout = SchemaTool("shout", "Shout.", schema, lambda params: params["text"].upper())
        >>> Toolkit([shout]).sync.call("shout", {"text": "hi"}).text
        'HI'
    """

    # A subclass may already have an attribute named `output_schema`.
    _declared_output: dict[str, Any] | None = None

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Mapping[str, Any],
        handler: Callable[[dict[str, Any]], object] | None = None,
        *,
        output_schema: Mapping[str, Any] | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        if not isinstance(parameters, Mapping):
            raise DefinitionError(
                f"tool {name!r}: parameters must be a JSON Schema as a dict; for none, pass {{}}"
            )
        if output_schema is not None:
            if not isinstance(output_schema, Mapping):
                raise DefinitionError(f"tool {name!r}: output_schema must be a dict, or None")
            self._declared_output = copy.deepcopy(dict(output_schema))
        if handler is not None:
            refuse_hidden_parameters(handler, f"tool {name!r}: its handler", HANDLER_ADVICE)
        self.name = name
        self.description = description or ""
        try:
            self.parameters: dict[str, Any] = _copied(dict(parameters))
        except RecursionError:
            self.parameters = copy.deepcopy(dict(parameters))  # `add` will say what is wrong.
        self.handler = handler
        configure(self, settings)

    def execute(self, params: dict[str, Any], /) -> object:
        if self.handler is None:
            raise NotImplementedError
        return self.handler(params)

    def __repr__(self) -> str:
        return f"<SchemaTool {self.name!r}>"


def _copied(value: Any) -> Any:
    """`copy.deepcopy`, which would take most of the time that adding a raw tool does."""
    if type(value) is dict:
        return {key: item if type(item) is str else _copied(item) for key, item in value.items()}
    return list(map(_copied, value)) if type(value) is list else copy.deepcopy(value)


def configure(tool: Tool[Any], settings: Mapping[str, object]) -> None:
    """Apply settings that were given as keywords."""
    for setting, value in settings.items():
        if setting not in Settings.__annotations__:
            known = ", ".join(Settings.__annotations__)
            raise DefinitionError(
                f"tool {tool.name!r}: there is no setting {setting!r}; the settings are {known}"
            )
        setattr(tool, setting, value)


def refuse_hidden_parameters(body: Callable[..., object], what: str, advice: str) -> None:
    """Raise `DefinitionError` if a function that is given only the params asks for more."""
    if found := Callee.of(body).hidden_parameter():
        name, declaration = found
        raise DefinitionError(
            f"{what} is given only the params, so {declaration} cannot fill {name!r}; {advice}"
        )
