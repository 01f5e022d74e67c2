"""Anthropic's Messages API."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from .. import Dialect, assemble, read_calls
from ..extend import apply_stop_reason
from ._incomplete import is_incomplete
from ._messages import Json, as_object, encodable, safe_name, unique_id
from ._model import Completion, Emit, Event, Usage
from ._sdk_model import SdkModel, as_json, read_stream, without_forced_choice

_THINKING = ("thinking", "redacted_thinking")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STALE_THINKING = re.compile(
    r"block_binding|thinking.*(bound|prefix|signature)|signature.*thinking", re.I
)
_BETA = "anthropic-beta"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_PAUSES = ("pause_turn", "compaction")
_MAX_PAUSES = 10


class Anthropic(SdkModel):
    """A model on the Messages API: Anthropic's, or any compatible server's by `base_url`.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.agent import Agent, Anthropic
        >>> async def main():
        ...     model = Anthropic("my-model", base_url="http://localhost:8000")
        ...     reply = await Agent(model, Toolkit()).session().send("Hello")
    """

    dialect: Dialect | str = "anthropic"
    _sdk_name = "anthropic"
    _token_limit_reason = "max_tokens"
    _binds_thinking = False

    async def complete(
        self, instructions: str, messages: Sequence[Any], tools: list[Any], emit: Emit, /
    ) -> Completion:
        """Request the next turn.

        Args:
            instructions: The system prompt, which may be empty.
            messages: The conversation so far, in the provider's format.
            tools: The tools' schemas, in the model's dialect.
            emit: An async function that is given each piece of text or thinking as an `Event`.

        Returns:
            The assistant's turn.

        Raises:
            ConnectionError: The reply is missing or ended early. The SDK's errors pass through.
        """
        request = self._request(tools, system=instructions or None, max_tokens=8192)
        # The history keeps the container with the turn that used it, but the API takes it apart.
        container = next((m["container"] for m in reversed(messages) if "container" in m), None)
        earlier_container = container
        history = [{key: m[key] for key in m if key != "container"} for m in messages]
        content: list[Json] = []
        usage = Usage()
        async with self._connect() as client:
            # The server pauses in a long run of its own tools, or after it has compacted the
            # history, and goes on when it is sent the turn so far.
            for _ in range(_MAX_PAUSES):
                so_far = [{"role": "assistant", "content": _replay(content)}] if content else []
                next_request = {**request, "messages": [*history, *so_far]}
                reply, container = await self._send(client, next_request, container)
                message = await self._read(reply, emit)
                content += message.get("content") or ()
                container = (message.get("container") or {}).get("id") or container
                counts = _usage(message.get("usage") or {})
                usage += counts
                stop = self._stop_reason(message.get("stop_reason"), request, counts.output_tokens)
                if stop not in _PAUSES or any(block["type"] == "tool_use" for block in content):
                    break
                if stop == "pause_turn":
                    request = without_forced_choice(request)

        used_ids = {b.get("id", "") for m in messages for b in m["content"] if isinstance(b, dict)}
        for block in content:
            if block["type"] == "tool_use":
                block["id"] = unique_id(block.get("id"), used_ids)
        calls = read_calls({"role": "assistant", "content": content}, self.dialect)
        calls = apply_stop_reason(calls, stop, self._good_stop_reasons)
        blocks = _replay(content) if calls else _as_final_turn(_replay(content))
        text = "".join(block.get("text") or "" for block in content if block["type"] == "text")
        turn: Json = {"role": "assistant", "content": blocks}
        if container != earlier_container:
            turn["container"] = container
        return Completion(
            messages=[turn] if blocks else [],
            text=encodable(text),
            calls=calls,
            usage=usage,
            stop_reason=stop,
            incomplete=is_incomplete(stop, calls, text, self._good_stop_reasons)
            or (stop in _PAUSES and not calls),
        )

    async def _send(self, client: Any, request: Json, container: Any) -> tuple[Any, Any]:
        """Make a request, and give the reply with the container, unless that has expired."""
        given = request.get("container") or {}
        if container and isinstance(given, dict) and not given.get("id"):
            try:
                kept = {**given, "id": container} if given else container
                return await self._create(client, {**request, "container": kept}), container
            except (self._sdk.BadRequestError, self._sdk.NotFoundError) as error:
                if "container" not in str(error).lower():
                    raise
        return await self._create(client, request), None

    async def _create(self, client: Any, request: Json) -> Any:
        # Newer models refuse thinking from before a change of tools or system prompt. Which do
        # depends on the account too, and others refuse the remedy, so wait to be told.
        if not self._binds_thinking:
            try:
                return await client.messages.create(**request)
            except self._sdk.BadRequestError as error:
                if not _STALE_THINKING.search(str(error)):
                    raise
        reply = await client.messages.create(**_dropping_stale_thinking(request, client))
        self._binds_thinking = True
        return reply

    async def _read(self, reply: Any, emit: Emit) -> Json:
        if self._stream:
            return assemble(await read_stream(reply, _chunk_events, emit), self.dialect)
        message = as_json(reply)
        if message.get("content") is None and not message.get("stop_reason"):
            raise ConnectionError(f"the server sent no reply: {message!r:.300}")
        for block in message.get("content") or ():
            for event in _events(block):
                await emit(event)
        return message


def _dropping_stale_thinking(request: Json, client: Any) -> Json:
    thinking = {
        "block_binding": {"prefix_mismatch_behavior": "drop_block"},
        **request.get("thinking", {"type": "adaptive"}),
    }
    given = {**client.default_headers, **request.get("extra_headers", {})}
    betas = [value for name, value in given.items() if name.lower() == _BETA]
    headers = {
        **{k: v for k, v in request.get("extra_headers", {}).items() if k.lower() != _BETA},
        _BETA: ",".join([*betas, _BINDING_BETA]),
    }
    return {**request, "thinking": thinking, "extra_headers": headers}


def _chunk_events(event: Json) -> Iterator[Event]:
    return _events(event.get("content_block") or event.get("delta") or {})


def _events(block: Json) -> Iterator[Event]:
    """The text or thinking of a block or a delta."""
    if block.get("thinking"):
        yield Event("thinking", block["thinking"])
    if block.get("text"):
        yield Event("text", block["text"])


def _usage(counts: Json) -> Usage:
    return Usage(
        input_tokens=sum(counts.get(name) or 0 for name in _INPUT),
        output_tokens=counts.get("output_tokens") or 0,
        cached_tokens=counts.get("cache_read_input_tokens") or 0,
    )


def _replay(content: list[Json]) -> list[Json]:
    blocks = []
    for block in content:
        if block["type"] in ("tool_use", *_SERVER_CALLS):
            given = as_object(block.get("input")) or {}
            block = {**block, "input": as_object(given.get("INVALID_JSON", given)) or {}}
        if block["type"] == "tool_use":
            block["name"] = safe_name(block.get("name") or "")
        if block["type"] != "text" or (block.get("text") or "").strip():
            blocks.append(encodable(block))
    return blocks


def _as_final_turn(blocks: list[Json]) -> list[Json]:
    """A last turn without what is refused there: unanswered server calls, and final thinking."""
    answered = {block.get("tool_use_id") for block in blocks}
    kept = [b for b in blocks if b["type"] not in _SERVER_CALLS or b.get("id") in answered]
    while kept and kept[-1]["type"] in _THINKING:
        kept.pop()
    return kept
