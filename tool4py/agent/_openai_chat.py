"""OpenAI's Chat Completions, and the servers that copy it."""

import json
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any

from .. import Dialect, Image, Text, ToolCall, read_calls
from ._messages import Json, as_object, data_url, encodable, safe_arguments, safe_name, unique_id
from ._model import Completion, Emit, Event, Usage
from ._sdk_model import SdkModel, as_json, incomplete_stream_error, reached_token_limit, read_stream

_THINKING = ("reasoning_content", "reasoning")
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

    def user_message(self, content: Sequence[Text | Image], /) -> Any:
        """Write a user message in the provider's format.

        Args:
            content: The message's text and images, in order.

        Returns:
            The message, made of JSON values.
        """
        texts = [block.text for block in content if isinstance(block, Text)]
        # Servers for text-only models may accept only a string.
        parts = "\n".join(texts) if len(texts) == len(content) else list(map(_part, content))
        return encodable({"role": "user", "content": parts})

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
        builder = _ChatMessageBuilder(emit)
        async with self._connect() as client:
            reply = await client.chat.completions.create(**request)
            if self._stream:
                builder.detect_done_marker(reply.response)
                await read_stream(reply, builder.feed)
                if not (builder.finish or builder.done):
                    raise incomplete_stream_error()
            else:
                body = as_json(reply)
                if not body.get("choices"):
                    raise ConnectionError(f"the server sent no reply: {body!r:.300}")
                await builder.feed(body)
        if reached_token_limit(request, builder.usage.output_tokens):
            builder.finish = "length"
        return builder.completion(
            {c.get("id") for m in messages for c in m.get("tool_calls") or ()}
        )


def _part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    return {"type": "image_url", "image_url": {"url": data_url(block)}}


class _ChatMessageBuilder:
    """The assistant's message, put together from deltas or taken whole."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._text = ""
        self._replayed_fields: Json = {}
        self._calls: list[Json] = []
        self.finish: str | None = None
        self.done = False
        self.usage = Usage()

    def detect_done_marker(self, response: Any) -> None:
        """Note the ``[DONE]`` that the SDK swallows: some servers give no other sign of the end."""
        read = response.aiter_bytes

        async def scanned_chunks() -> AsyncIterator[bytes]:
            tail, chunks = b"\n", read()
            try:
                async for chunk in chunks:
                    tail = tail[-16:] + chunk
                    self.done = self.done or bool(_DONE.search(tail))
                    yield chunk
            finally:
                await chunks.aclose()

        response.aiter_bytes = scanned_chunks

    async def feed(self, chunk: Json) -> None:
        if usage := chunk.get("usage"):
            self.usage = Usage(
                input_tokens=usage.get("prompt_tokens") or 0,
                output_tokens=usage.get("completion_tokens") or 0,
            )
        for choice in chunk.get("choices") or ():
            if choice.get("index"):
                continue
            self.finish = choice.get("finish_reason") or self.finish
            delta = choice.get("delta") or choice.get("message") or {}
            await self._add_text(delta)
            for call in delta.get("tool_calls") or ():
                if "delta" in choice:
                    self._add_call_delta(call)
                else:
                    self._calls.append(call)

    async def _add_text(self, delta: Json) -> None:
        for name in _THINKING:
            if isinstance(delta.get(name), str):
                self._replayed_fields[name] = self._replayed_fields.get(name, "") + delta[name]
        if details := delta.get("reasoning_details"):
            self._replayed_fields.setdefault("reasoning_details", []).extend(details)
        if extra := delta.get("extra_content"):
            self._replayed_fields["extra_content"] = extra
        if thinking := delta.get("reasoning_content") or delta.get("reasoning"):
            await self._emit(Event("thinking", str(thinking)))
        text = delta.get("content") or delta.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part.get("text") or "" for part in text)
        if text:
            self._text += text
            await self._emit(Event("text", text))

    def _add_call_delta(self, delta: Json) -> None:
        function = delta.get("function") or {}
        piece = function.get("arguments")
        if not isinstance(piece, str):
            piece = "" if piece is None else json.dumps(piece, ensure_ascii=False)
        index, id, name = delta.get("index"), delta.get("id"), function.get("name")
        candidates = [call for call in self._calls if index in (None, call["index"])]
        candidates = [call for call in candidates if id and call["id"] == id] or candidates
        if candidates and not _starts_another(candidates[-1], id, name, piece):
            call = candidates[-1]
        elif id or name or piece:
            call = {"index": index, "id": id, "function": {"name": name, "arguments": ""}}
            self._calls.append(call)
        else:
            return
        call["id"] = call["id"] or id
        call["function"]["name"] = call["function"]["name"] or name
        call["function"]["arguments"] += piece
        if extra := delta.get("extra_content"):
            call["extra_content"] = extra

    def completion(self, used_ids: set[str]) -> Completion:
        sent = [{**call, "id": unique_id(call.get("id"), used_ids)} for call in self._calls]
        choice = {"message": {"tool_calls": sent}, "finish_reason": self.finish}
        calls = read_calls({"choices": [choice]}, "openai")
        # MiMo refuses a null content.
        message = {"role": "assistant", "content": self._text, **self._replayed_fields}
        if calls:
            message["tool_calls"] = list(map(_replay, calls, sent))
        messages = [message] if calls or self._text else []
        return Completion(
            messages=encodable(messages), text=encodable(self._text), calls=calls, usage=self.usage
        )


def _starts_another(call: Json, id: str | None, name: str | None, piece: str) -> bool:
    """Whether a delta begins a call. Its index does not tell: some servers give them all 0."""
    known = call["function"]
    if not (name and known["name"]):
        return False
    if name != known["name"] or (id and call["id"] and id != call["id"]):
        return True
    return piece.lstrip().startswith("{") and as_object(known["arguments"]) is not None


def _replay(call: ToolCall, sent: Json) -> Json:
    function = {"name": safe_name(call.name), "arguments": safe_arguments(call.arguments)}
    extra = {"extra_content": sent["extra_content"]} if sent.get("extra_content") else {}
    return {"id": call.id, "type": "function", "function": function, **extra}
