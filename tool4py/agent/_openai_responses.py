"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

from .. import Dialect, Image, Text, read_calls
from ._messages import Json, data_url, encodable, safe_arguments, safe_name, unique_id
from ._model import Completion, Emit, Event, Usage
from ._sdk_model import SdkModel, as_json, incomplete_stream_error, reached_token_limit, read_stream

_TEXT = ("response.output_text.delta", "response.refusal.delta")
_THINKING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_ENCRYPTED = "encrypted_content"


class OpenAIResponses(SdkModel):
    """A model on the Responses API. The history is sent whole, and the server keeps none of it.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.agent import Agent, OpenAIResponses
        >>> async def main():
        ...     model = OpenAIResponses("my-model", base_url="http://localhost:8000/v1")
        ...     reply = await Agent(model, Toolkit()).session().send("Hello")
    """

    dialect: Dialect | str = "openai-responses"
    _sdk_name = "openai"

    def user_message(self, content: Sequence[Text | Image], /) -> Any:
        """Write a user message in the provider's format.

        Args:
            content: The message's text and images, in order.

        Returns:
            The message, made of JSON values.
        """
        return encodable({"role": "user", "content": list(map(_part, content))})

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
        request = self._request(
            tools,
            input=list(messages),
            instructions=instructions or None,
            store=False,
            include=["reasoning.encrypted_content"],
        )
        async with self._connect() as client:
            raw = await client.responses.with_raw_response.create(**request)
            if self._stream:
                builder = _ResponseBuilder(emit)
                await read_stream(raw.parse(), builder.feed)
                response = builder.response()
            else:
                response = as_json(raw.parse())
        if response.get("error") or response.get("status") == "failed":
            error = response.get("error") or {}
            message = error.get("message") or "the response failed"
            raise self._sdk.APIError(message, raw.http_request, body=error)
        output = response.get("output") or []
        if not self._stream:
            for event in _events(output):
                await emit(event)

        counts = response.get("usage") or {}
        usage = Usage(
            input_tokens=counts.get("input_tokens") or 0,
            output_tokens=counts.get("output_tokens") or 0,
        )
        status = (
            "incomplete"
            if reached_token_limit(request, usage.output_tokens)
            else response.get("status")
        )
        used_ids = {item.get("call_id") for item in messages}
        items = [item for item in output if item.get("type") == "function_call"]
        for item in items:
            item["call_id"] = unique_id(item.get("call_id"), used_ids)
        calls = read_calls({"output": items, "status": status}, self.dialect)
        for item, call in zip(items, calls, strict=True):
            item.update(name=safe_name(call.name), arguments=safe_arguments(call.arguments))
            if call.truncated:
                item["status"] = "completed"
        text = "".join(event.text for event in _events(output) if event.kind == "text")
        return Completion(
            messages=encodable(_replay(output)), text=encodable(text), calls=calls, usage=usage
        )


def _part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text}
    return {"type": "input_image", "image_url": data_url(block), "detail": "auto"}


def _events(output: list[Json]) -> list[Event]:
    return [
        Event("text" if item["type"] == "message" else "thinking", text)
        for item in output
        if item.get("type") in ("message", "reasoning")
        for part in [*(item.get("summary") or ()), *(item.get("content") or ())]
        if (text := part.get("text") or part.get("refusal"))
    ]


def _replay(output: list[Json]) -> list[Json]:
    items: list[Json] = []
    for item in output:
        at = len(items)
        if item.get("type") == "message":
            # DeepSeek refuses a message between a call and its result. Reasoning stays with
            # the item that followed it.
            while at and items[at - 1].get("type") == "function_call":
                at -= 1
            if at and items[at - 1].get("type") == "reasoning" and items[at - 1].get(_ENCRYPTED):
                at = len(items)
        items.insert(at, item)
    # Reasoning that nothing follows is refused.
    while items and items[-1].get("type") == "reasoning":
        items.pop()
    return items


class _ResponseBuilder:
    """A response, put together from its events."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._done: list[Json] = []
        self._open: dict[object, Json] = {}
        self._end: Json | None = None

    async def feed(self, event: Json) -> None:
        kind, index = event.get("type"), event.get("output_index")
        if kind in _TEXT + _THINKING and event.get("delta"):
            await self._emit(Event("text" if kind in _TEXT else "thinking", event["delta"]))
        elif kind == "response.output_item.added" and event["item"].get("type") == "function_call":
            self._open[index] = {**event["item"], "arguments": "", "status": "incomplete"}
        elif kind == "response.function_call_arguments.delta" and index in self._open:
            self._open[index]["arguments"] += event.get("delta") or ""
        elif kind == "response.output_item.done":
            self._open.pop(index, None)
            self._done.append(event["item"])
        elif kind in _ENDS:
            self._end = {"status": kind.removeprefix("response."), **event["response"]}
        elif kind == "error":
            self._end = {"error": event}

    def response(self) -> Json:
        if self._end is None:
            raise incomplete_stream_error()
        # Some servers leave the items out of the last event, and some send them only there.
        streamed = [*self._done, *self._open.values()]
        listed = self._end.get("output") or []
        whole = len(listed) > len(self._done) and len(listed) >= len(streamed)
        return {**self._end, "output": listed if whole else streamed}
