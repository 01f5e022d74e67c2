"""Joining a streamed response, with one module for each provider."""

import importlib
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, cast

from ..._errors import DefinitionError
from .. import Dialect, provider_of


class Builder(Protocol):
    """What each provider's module supplies: a response, put together from its chunks."""

    def feed(self, chunk: object) -> bool:
        """Take in the next chunk, and say whether it is one that this provider sends."""

    def response(self, saw_done_marker: bool) -> dict[str, Any]:
        """The response, as the provider would have sent it whole."""


def assemble(chunks: Iterable[object], dialect: Dialect | str) -> dict[str, Any]:
    """Join a streamed response into the response that `read_calls` and `Toolkit.respond` take.

    A call that a server repeats, or sends in odd pieces, comes out once and whole. A stream that
    ended early gets the stop reason ``incomplete_stream``, and one whose calls can be read in two
    ways gets ``ambiguous_stream``. No call runs after either, or after an error in the stream.

    Args:
        chunks: The stream's chunks or events in order, as the official SDK's objects or as dicts.
            The text ``"[DONE]"`` stands for that line of a stream. They are not changed.
        dialect: The provider's wire format: ``"openai"``, ``"openai-responses"``,
            ``"anthropic"``, ``"gemini"`` or ``"bedrock"``.

    Returns:
        The response as a dict, in the form that the provider gives when it does not stream.

    Raises:
        DefinitionError: The dialect is unknown or has no streams, or these are not its chunks.

    Example:
        >>> from tool4py import assemble, read_calls
        >>> def chunk(**function):
        ...     return {"choices": [{"delta": {"tool_calls": [{"function": function}]}}]}
        >>> end = {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}
        >>> chunks = [chunk(name="purge", arguments="{}"), chunk(arguments='{"days": 30}'), end]
        >>> read_calls(assemble(chunks, "openai"), "openai")[0].arguments
        '{"days": 30}'
    """
    builder = _builder_for(dialect)
    if isinstance(chunks, str | bytes | Mapping) or not isinstance(chunks, Iterable):
        raise DefinitionError(
            f"assemble takes a list of chunks, not {type(chunks).__name__}; "
            "collect an async stream first, with [chunk async for chunk in stream]"
        )
    saw_done_marker = False
    recognised: set[bool] = set()
    for chunk in chunks:
        if isinstance(chunk, str) and chunk.strip() == "[DONE]":
            saw_done_marker = True
        elif isinstance(chunk, str | bytes):
            raise DefinitionError("a chunk is text, so parse each with json.loads first")
        else:
            recognised.add(builder.feed(chunk))
    # Providers add kinds of events, so an unknown one among known ones is no mistake.
    if recognised == {False}:
        raise DefinitionError(
            f"these are not the chunks of a stream in the dialect {dialect!r}; check the dialect, "
            "and give a response that was not streamed straight to read_calls or respond"
        )
    return builder.response(saw_done_marker)


def _builder_for(dialect: str) -> Builder:
    provider_of(dialect)
    if dialect == "mcp":
        raise DefinitionError("MCP does not stream its calls; give the request to read_calls")
    module = importlib.import_module(f"{__name__}.{dialect.replace('-', '_')}")
    return cast("Builder", module.ResponseBuilder())
