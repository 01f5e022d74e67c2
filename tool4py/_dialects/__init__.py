"""Each provider's wire format: tools out, calls in, results out. Nothing here does I/O."""

import importlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

from .._arguments.wording import clip
from .._errors import DefinitionError
from .._tool.content import Audio, File, Image, Text
from .._tool.definition import Definition
from .._tool.results import ToolCall, ToolResult
from .accessors import get
from .stop_reasons import apply_stop_reason, as_reason

if TYPE_CHECKING:
    from .provider import Provider

Dialect = Literal["openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp"]
"""The name of a provider's wire format."""

DIALECTS: tuple[Dialect, ...] = get_args(Dialect)


def provider_of(dialect: str) -> "Provider":
    """The dialect's module. Most programs use one, so each is imported only when asked for."""
    if dialect not in DIALECTS:
        known = ", ".join(map(repr, DIALECTS))
        raise DefinitionError(f"there is no dialect {dialect!r}; the dialects are {known}")
    return cast("Provider", importlib.import_module(f"{__name__}.{dialect.replace('-', '_')}"))


def write_tools(
    tools: Sequence[Definition], aliases: Mapping[str, str], dialect: str, strict: bool
) -> list[Any]:
    """The value of a request's ``tools`` field. It may share parts with the definitions."""
    from .provider import ProviderTool
    from .schemas import adapt

    provider = provider_of(dialect)
    adapted = adapt([tool.contract.schema for tool in tools], dialect, strict)
    names = [t.name if provider.NAME.fullmatch(t.name) else aliases[t.name] for t in tools]
    return provider.write_tools(
        [
            ProviderTool(tool, name, each.schema, each.strict)
            for tool, name, each in zip(tools, names, adapted, strict=True)
        ]
    )


def read_calls(
    response: object, dialect: Dialect | str, *, good_stop_reasons: Collection[str] = ()
) -> list[ToolCall]:
    """Read the tool calls in a provider's response.

    Args:
        response: The response, as the official SDK's object or as a plain dict. The assistant's
            message alone is accepted too, but it does not show whether the response ended well.
        dialect: The provider's wire format: ``"openai"``, ``"openai-responses"``,
            ``"anthropic"``, ``"gemini"``, ``"bedrock"`` or ``"mcp"``.
        good_stop_reasons: This server's own words for a response that ended well, if they are
            not the usual ones.

    Returns:
        The calls in order, with their ids and arguments as they were sent. The list is empty if
        the model called no tool. After a stop reason that is not known to be good, they are
        `ToolCall.truncated`, and never run.

    Raises:
        DefinitionError: The dialect is unknown, or `response` is not one of its responses.

    Example:
        >>> from tool4py import read_calls
        >>> use = {"type": "tool_use", "id": "t1", "name": "add", "input": {"a": 1, "b": 2}}
        >>> [call] = read_calls({"role": "assistant", "content": [use]}, "anthropic")
        >>> call.name, call.arguments
        ('add', {'a': 1, 'b': 2})
    """
    provider = provider_of(dialect)
    calls = None if _is_a_frameworks(response) else provider.read_calls(response)
    if calls is None:
        raise DefinitionError(
            f"{dialect!r} expects {provider.EXPECTS}; {_describe_response(response)}"
        )
    return apply_stop_reason(calls, read_stop_reason(response, dialect), good_stop_reasons)


def read_stop_reason(response: object, dialect: Dialect | str) -> str | None:
    """Read why a provider's response ended.

    Args:
        response: The response, as the official SDK's object or as a plain dict.
        dialect: The provider's wire format, as for `read_calls`.

    Returns:
        The provider's own word, or `None` if the response has none.

    Raises:
        DefinitionError: The dialect is unknown.

    Example:
        >>> from tool4py.extend import read_stop_reason
        >>> read_stop_reason({"content": [], "stop_reason": "refusal"}, "anthropic")
        'refusal'
    """
    return as_reason(provider_of(dialect).stop_reason(response))


def write_results(results: Iterable[ToolResult], dialect: Dialect | str) -> list[Any]:
    """Write the results of tool calls as a provider's messages.

    Args:
        results: The results of all the calls in one response, in the order of the calls.
        dialect: The provider's wire format: ``"openai"``, ``"openai-responses"``,
            ``"anthropic"``, ``"gemini"``, ``"bedrock"`` or ``"mcp"``.

    Returns:
        The messages to append to the conversation, after the model's own message. The list is
        empty if there are no results.

    Raises:
        DefinitionError: The dialect is unknown, or a result is suspended or not a `ToolResult`.

    Example:
        >>> from tool4py import ToolCall, Toolkit, tool, write_results
        >>> @tool
        ... def add(a: int, b: int) -> int:
        ...     return a + b
        >>> results = Toolkit([add]).sync.call_many([ToolCall("add", {"a": 1, "b": 2}, "t1")])
        >>> write_results(results, "openai")
        [{'role': 'tool', 'tool_call_id': 't1', 'content': '3'}]
    """
    provider = provider_of(dialect)
    settled = list(results)
    for result in settled:
        if not isinstance(result, ToolResult):
            raise DefinitionError(f"write_results takes ToolResults, not {type(result).__name__}")
        if result.status not in ("ok", "error"):
            raise DefinitionError(
                f"the call to {result.call.name!r} is {result.status}, so there is nothing to tell "
                "the model yet; settle it first"
            )
    return provider.write_results(settled) if settled else []


def write_user_message(
    content: Sequence[Text | Image | Audio | File], dialect: Dialect | str
) -> dict[str, Any]:
    """Write a user's text and attachments as a provider's message.

    Args:
        content: The blocks, in order. A text file for which the provider has no block is sent as
            text, under its name.
        dialect: The provider's wire format: ``"openai"``, ``"openai-responses"``,
            ``"anthropic"``, ``"gemini"`` or ``"bedrock"``.

    Returns:
        The message to append to the conversation. It is made of JSON values, except that
        Bedrock's media are bytes.

    Raises:
        DefinitionError: The dialect is not one of those, or an attachment is empty, of a type
            that the provider does not take, or past its limits.

    Example:
        >>> from tool4py import File, Text
        >>> from tool4py.extend import write_user_message
        >>> table = File(b"1,2", "text/csv", "sales.csv")
        >>> print(write_user_message([Text("Add these."), table], "openai")["content"])
        Add these.
        [The file sales.csv (text/csv):]
        1,2
    """
    return provider_of(dialect).write_user_message(content)


def _is_a_frameworks(message: object) -> bool:
    """Whether this is LangChain's or LlamaIndex's message, which can resemble any provider's."""
    return get(message, "additional_kwargs") is not None


def _describe_response(response: object) -> str:
    """Say what was given in place of a response, for an error message."""
    if isinstance(response, str | bytes):
        return "this is text, so parse it with json.loads first"
    if _is_a_frameworks(response):
        return "this is another library's message, so pass the provider's own response"
    if error := get(response, "error"):
        return f"this is an error: {clip(str(get(error, 'message') or error), 300)}"
    fitting = [name for name in DIALECTS if provider_of(name).read_calls(response) is not None]
    if fitting:
        return f"this looks like {' or '.join(map(repr, fitting))}"
    return f"this {type(response).__name__} is not one"
