"""OpenAI's Responses API."""

from collections.abc import Iterator, Sequence
from typing import Any

from .. import Dialect, assemble, read_calls
from ..extend import apply_stop_reason, read_stop_reason
from ._incomplete import holds_a_call, is_incomplete
from ._messages import Json, encodable, safe_arguments, safe_name, unique_id
from ._model import Completion, Emit, Event, Usage
from ._sdk_model import SdkModel, as_json, read_stream

_TEXT = ("response.output_text.delta", "response.refusal.delta")
_THINKING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_FOR_THE_CLIENT = (
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "mcp_approval_request",
)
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
    _token_limit_reason = "max_output_tokens"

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
        response = await self._create(request, emit)
        usage = _usage(response.get("usage") or {})
        stop = read_stop_reason(response, self.dialect)
        stop = self._stop_reason(stop, request, usage.output_tokens)
        output, unanswerable = _split_off_unanswerable(response.get("output") or [])

        used_ids = {item.get("call_id") for item in messages}
        items = [item for item in output if item.get("type") == "function_call"]
        for item in items:
            item["call_id"] = unique_id(item.get("call_id"), used_ids)
        refused = "refusal" if any(map(_is_refusal, output)) else None
        calls = read_calls({"output": items}, self.dialect)
        calls = apply_stop_reason(calls, refused or stop, self._good_stop_reasons)
        for item, call in zip(items, calls, strict=True):
            item.update(name=safe_name(call.name), arguments=safe_arguments(call.arguments))
            if call.truncated:
                item["status"] = "completed"
        text = _answer(output)
        thinking = "".join(event.text for event in _events(output) if event.kind == "thinking")
        return Completion(
            messages=encodable(_replay(output)),
            text=encodable(text),
            calls=calls,
            usage=usage,
            stop_reason=stop,
            incomplete=is_incomplete(refused or stop, calls, text, self._good_stop_reasons)
            or bool(unanswerable)
            or (not calls and not text.strip() and holds_a_call(thinking)),
        )

    async def _create(self, request: Json, emit: Emit) -> Json:
        async with self._connect() as client:
            raw = await client.responses.with_raw_response.create(**request)
            if self._stream:
                chunks = await read_stream(raw.parse(), _StreamEvents(), emit)
                response = assemble(chunks, self.dialect)
            else:
                response = as_json(raw.parse())
        if response.get("error") or response.get("status") == "failed":
            error = response.get("error") or {}
            message = error.get("message") or "the response failed"
            raise self._sdk.APIError(message, raw.http_request, body=error)
        if not self._stream:
            for event in _events(response.get("output") or []):
                await emit(event)
        return response


class _StreamEvents:
    """The text and thinking in a stream's events. Commentary is thinking, and not the answer."""

    def __init__(self) -> None:
        self._in_commentary = False

    def __call__(self, event: Json) -> Iterator[Event]:
        kind = event.get("type")
        if kind == "response.output_item.added":
            self._in_commentary = _is_commentary(event.get("item") or {})
        elif kind in _TEXT + _THINKING and event.get("delta"):
            is_answer = kind in _TEXT and not self._in_commentary
            yield Event("text" if is_answer else "thinking", event["delta"])


def _events(output: list[Json]) -> Iterator[Event]:
    for item in output:
        if item.get("type") in ("message", "reasoning"):
            is_answer = item["type"] == "message" and not _is_commentary(item)
            yield from (Event("text" if is_answer else "thinking", text) for text in _texts(item))


def _texts(item: Json) -> list[str]:
    parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
    return [text for part in parts if (text := part.get("text") or part.get("refusal"))]


def _answer(output: list[Json]) -> str:
    """What the model said. Its commentary counts only if it said nothing else."""
    messages = [item for item in output if item.get("type") == "message"]
    answers = [item for item in messages if not _is_commentary(item)]
    return "".join(text for item in answers or messages for text in _texts(item))


def _is_commentary(item: Json) -> bool:
    return item.get("phase") == "commentary"


def _is_refusal(item: Json) -> bool:
    parts = item.get("content") if item.get("type") == "message" else None
    return any(part.get("type") == "refusal" for part in parts or ())


def _split_off_unanswerable(output: list[Json]) -> tuple[list[Json], list[Json]]:
    """Set apart the items that wait for an answer which no tool of ours gives.

    They stay out of the history, where a call without its output fails every later request.
    """
    answered = {i.get("call_id") for i in output if str(i.get("type")).endswith("_output")} - {None}
    kept: list[Json] = []
    unanswerable: list[Json] = []
    for item in output:
        waits = item.get("type") in _FOR_THE_CLIENT or item.get("execution") == "client"
        if waits and item.get("call_id") not in answered:
            unanswerable.append(item)
            # Reasoning is refused without the item that followed it.
            while kept and kept[-1].get("type") == "reasoning":
                kept.pop()
        else:
            kept.append(item)
    return kept, unanswerable


def _usage(counts: Json) -> Usage:
    return Usage(
        input_tokens=counts.get("input_tokens") or 0,
        output_tokens=counts.get("output_tokens") or 0,
        cached_tokens=(counts.get("input_tokens_details") or {}).get("cached_tokens") or 0,
    )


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
