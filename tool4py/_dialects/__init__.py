"""Each provider's wire format: tools out, calls in, results out. Nothing here does I/O."""

import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

from .._arguments.wording import clip
from .._errors import DefinitionError
from .._tool.definition import Definition
from .._tool.results import ToolCall, ToolResult
from .reading import get

if TYPE_CHECKING:
    from .dialect import Provider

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
    from .dialect import Offer
    from .schemas import adapt

    provider = provider_of(dialect)
    adapted = adapt([tool.contract.schema for tool in tools], dialect, strict)
    names = [t.name if provider.NAME.fullmatch(t.name) else aliases[t.name] for t in tools]
    return provider.write_tools(
        [
            Offer(tool, name, each.schema, each.strict)
            for tool, name, each in zip(tools, names, adapted, strict=True)
        ]
    )


def read_calls(response: object, dialect: str) -> list[ToolCall]:
    """The calls in a provider's response, in order, with their ids and arguments as sent.

    Args:
        response: The official SDK's object or the plain dict. The assistant's message alone will
            do, but it does not show whether a token limit cut off its last call.

    Raises:
        DefinitionError: The dialect is unknown, or this is not one of its responses.
    """
    provider = provider_of(dialect)
    calls = provider.read_calls(response)
    if calls is None:
        raise DefinitionError(f"{dialect!r} expects {provider.EXPECTS}; {_instead(response)}")
    return calls


def write_results(results: Iterable[ToolResult], dialect: str) -> list[Any]:
    """The messages to append after the model's own, given the results of all its calls in order.

    Raises:
        DefinitionError: The dialect is unknown, or a result is suspended.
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


def _instead(response: object) -> str:
    """What was given in place of a response, as far as can be told."""
    if isinstance(response, str | bytes):
        return "this is text, so parse it with json.loads first"
    if error := get(response, "error"):
        return f"this is an error: {clip(str(get(error, 'message') or error), 300)}"
    fitting = [name for name in DIALECTS if provider_of(name).read_calls(response) is not None]
    if fitting:
        return f"this looks like {' or '.join(map(repr, fitting))}"
    return f"this {type(response).__name__} is not one"
