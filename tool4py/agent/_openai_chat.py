"""OpenAI's Chat Completions, and the servers that copy it."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from .. import Dialect, ToolCall, assemble, read_calls
from ..extend import apply_stop_reason, read_stop_reason
from ._incomplete import holds_a_call, is_incomplete
from ._messages import Json, encodable, safe_arguments, safe_name, unique_id
from ._model import Completion, Emit, Event, Usage
from ._sdk_model import SdkModel, as_json, read_stream

_REPLAYED = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
_DONE = re.compile(rb"[\r\n]data: ?\[DONE\]")


class OpenAIChat(SdkModel):
    """A model on Chat Completions: OpenAI's, or any compatible server's by `base_url`.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.agent import Agent, OpenAIChat
        >>> async def main():
        ...     model = OpenAIChat("my-model", base_url="http://localhost:8000/v1")
        ...     reply = await Agent(model, Toolkit()).session().send("Hello")
    """

    dialect: Dialect | str = "openai"
    _sdk_name = "openai"
    _token_limit_reason = "length"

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
        system = [{"role": "system", "content": instructions}] if instructions else []
        request = self._request(
            tools,
            messages=[*system, *messages],
            stream_options={"include_usage": True} if self._stream else None,
        )
        response = await self._create(request, emit)
        usage = _usage(response.get("usage") or {})
        first, *others = response["choices"]
        message = first.get("message") or {}
        stop = read_stop_reason(response, self.dialect)
        stop = self._stop_reason(stop, request, usage.output_tokens)

        used_ids = {call.get("id") for each in messages for call in each.get("tool_calls") or ()}
        sent = message.get("tool_calls") or ()
        sent = [{**call, "id": unique_id(call.get("id"), used_ids)} for call in sent]
        calls = read_calls({"role": "assistant", "tool_calls": sent}, self.dialect)
        refused = message.get("refusal") and "refusal"
        calls = apply_stop_reason(calls, refused or stop, self._good_stop_reasons)
        text = _text(message)
        # MiMo refuses a null content.
        turn: Json = {"role": "assistant", "content": text}
        turn |= {name: message[name] for name in _REPLAYED if message.get(name) is not None}
        if calls:
            turn["tool_calls"] = list(map(_replay, calls, sent))
        return Completion(
            messages=encodable([turn] if calls or text else []),
            text=encodable(text),
            calls=calls,
            usage=usage,
            stop_reason=stop,
            incomplete=is_incomplete(refused or stop, calls, text, self._good_stop_reasons)
            or (not calls and _has_lost_call(message, others)),
        )

    async def _create(self, request: Json, emit: Emit) -> Json:
        async with self._connect() as client:
            reply = await client.chat.completions.create(**request)
            if self._stream:
                markers = _watch_for_done(reply.response)
                chunks = await read_stream(reply, _chunk_events, emit)
                return assemble([*chunks, *markers], self.dialect)
        response = as_json(reply)
        if not response.get("choices"):
            raise ConnectionError(f"the server sent no reply: {response!r:.300}")
        for event in _events(response["choices"][0].get("message") or {}):
            await emit(event)
        return response


def _watch_for_done(response: Any) -> list[str]:
    """A list that will hold the ``[DONE]`` that the SDK swallows, which may be the only end."""
    markers: list[str] = []
    read = response.aiter_bytes

    async def scanned_chunks() -> AsyncIterator[bytes]:
        tail, chunks = b"\n", read()
        try:
            async for chunk in chunks:
                tail = tail[-16:] + chunk
                if _DONE.search(tail):
                    markers.append("[DONE]")
                yield chunk
        finally:
            await chunks.aclose()

    response.aiter_bytes = scanned_chunks
    return markers


def _chunk_events(chunk: Json) -> Iterator[Event]:
    for choice in filter(None, chunk.get("choices") or ()):
        if not choice.get("index"):
            yield from _events(choice.get("delta") or choice.get("message") or {})


def _events(message: Json) -> Iterator[Event]:
    if thinking := _thinking(message):
        yield Event("thinking", thinking)
    if text := _text(message):
        yield Event("text", text)


def _thinking(message: Json) -> str:
    return str(message.get("reasoning_content") or message.get("reasoning") or "")


def _text(message: Json) -> str:
    text = message.get("content") or message.get("refusal") or ""
    return text if isinstance(text, str) else "".join(part.get("text") or "" for part in text)


def _has_lost_call(message: Json, other_choices: Sequence[Json]) -> bool:
    """Whether a reply has a call in a place from which none is run."""
    return bool(
        (message.get("function_call") or {}).get("name")
        or any((choice.get("message") or {}).get("tool_calls") for choice in other_choices)
        or (not _text(message).strip() and holds_a_call(_thinking(message)))
    )


def _usage(counts: Json) -> Usage:
    cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Usage(
        input_tokens=counts.get("prompt_tokens") or 0,
        output_tokens=counts.get("completion_tokens") or 0,
        cached_tokens=cached or counts.get("prompt_cache_hit_tokens") or 0,
    )


def _replay(call: ToolCall, sent: Json) -> Json:
    function = {"name": safe_name(call.name), "arguments": safe_arguments(call.arguments)}
    extra = {"extra_content": sent["extra_content"]} if sent.get("extra_content") else {}
    return {"id": call.id, "type": "function", "function": function, **extra}
