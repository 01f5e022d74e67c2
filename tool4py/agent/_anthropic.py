"""Anthropic's Messages API."""

import re
from collections.abc import Sequence
from typing import Any

from .. import Dialect, Image, Text, read_calls
from ._messages import Json, as_base64, as_object, encodable, safe_name, unique_id
from ._model import Completion, Emit, Event, Usage
from ._sdk_model import SdkModel, as_json, incomplete_stream_error, reached_token_limit, read_stream

_THINKING = ("thinking", "redacted_thinking")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STALE_THINKING = re.compile(
    r"block_binding|thinking.*(bound|prefix|signature)|signature.*thinking", re.I
)
_BETA = "anthropic-beta"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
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
    _binds_thinking = False

    def user_message(self, content: Sequence[Text | Image], /) -> Any:
        # The API refuses blank text, and a message with nothing in it.
        """Write a user message in the provider's format.

        Args:
            content: The message's text and images, in order.

        Returns:
            The message, made of JSON values.
        """
        blocks = [block for block in content if isinstance(block, Image) or block.text.strip()]
        return encodable({"role": "user", "content": list(map(_part, blocks or [Text("(empty)")]))})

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
        content: list[Json] = []
        usage = Usage()
        async with self._connect() as client:
            # The server pauses a long run of its own tools, and goes on when sent the turn so far.
            for _ in range(_MAX_PAUSES):
                so_far = [{"role": "assistant", "content": _replay(content)}] if content else []
                reply = await self._create(client, {**request, "messages": [*messages, *so_far]})
                message = await self._read(reply, emit)
                content += message.get("content") or ()
                counts = message.get("usage") or {}
                output_tokens = counts.get("output_tokens") or 0
                input_tokens = sum(counts.get(name) or 0 for name in _INPUT)
                usage += Usage(input_tokens=input_tokens, output_tokens=output_tokens)
                stop = (
                    "max_tokens"
                    if reached_token_limit(request, output_tokens)
                    else message.get("stop_reason")
                )
                if stop != "pause_turn":
                    break

        used_ids = {b.get("id", "") for m in messages for b in m["content"] if isinstance(b, dict)}
        for block in content:
            if block["type"] == "tool_use":
                block["id"] = unique_id(block.get("id"), used_ids)
        turn = {"role": "assistant", "content": content, "stop_reason": stop}
        calls = read_calls(turn, self.dialect)
        blocks = _replay(content) if calls else _as_final_turn(_replay(content))
        text = "".join(block.get("text") or "" for block in content if block["type"] == "text")
        replayed = [{"role": "assistant", "content": blocks}] if blocks else []
        return Completion(messages=replayed, text=encodable(text), calls=calls, usage=usage)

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
            builder = _AnthropicMessageBuilder(emit)
            await read_stream(reply, builder.feed)
            return builder.message()
        message = as_json(reply)
        if message.get("content") is None and not message.get("stop_reason"):
            raise ConnectionError(f"the server sent no reply: {message!r:.300}")
        for block in message.get("content") or ():
            await _emit_text(block, emit)
        return message


def _part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    source = {"type": "base64", "media_type": block.media_type, "data": as_base64(block)}
    return {"type": "image", "source": source}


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


async def _emit_text(block: Json, emit: Emit) -> None:
    """Emit the text or thinking of a block or a delta."""
    if block.get("thinking"):
        await emit(Event("thinking", block["thinking"]))
    if block.get("text"):
        await emit(Event("text", block["text"]))


def _replay(content: list[Json]) -> list[Json]:
    blocks = []
    for block in content:
        if block["type"] in ("tool_use", *_SERVER_CALLS):
            block = {**block, "input": as_object(block.get("input")) or {}}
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


class _AnthropicMessageBuilder:
    """A message, put together from its events. A call's input stays the text that was sent."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._content: list[Json] = []
        self._open: dict[object, Json] = {}
        self._usage: Json = {}
        self._stop: str | None = None
        self._ended = False

    async def feed(self, event: Json) -> None:
        counts = (event.get("message") or event).get("usage") or {}
        self._usage |= {name: count for name, count in counts.items() if count}
        match event.get("type"):
            case "content_block_start":
                block = self._open[event.get("index")] = event["content_block"]
                self._content.append(block)
                await _emit_text(block, self._emit)
            case "content_block_delta" if event.get("index") in self._open:
                _apply_delta(self._open[event.get("index")], event["delta"])
                await _emit_text(event["delta"], self._emit)
            case "message_delta":
                self._stop = event["delta"].get("stop_reason") or self._stop
            case "message_stop":
                self._ended = True

    def message(self) -> Json:
        if not (self._stop or self._ended):
            raise incomplete_stream_error()
        return {"content": self._content, "stop_reason": self._stop, "usage": self._usage}


def _apply_delta(block: Json, delta: Json) -> None:
    for name in ("text", "thinking", "signature"):
        if delta.get(name):
            block[name] = (block.get(name) or "") + delta[name]
    if piece := delta.get("partial_json"):
        block["input"] = (block["input"] if isinstance(block.get("input"), str) else "") + piece
    if citation := delta.get("citation"):
        block["citations"] = [*(block.get("citations") or ()), citation]
