"""Between LangChain's messages and our calls and results."""

import base64
import contextlib
import json
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.tracers.context import register_configure_hook

from ... import Audio, File, Image, Text, ToolCall
from ...extend import apply_stop_reason, is_token_limit
from .._decisions import Reply

_NOTES = "tool4py"  # Our key in a message's response_metadata, which is saved and is not sent.
_RAW_TEXT = "INVALID_JSON"  # LangChain's arguments must be a dict, so other text goes in this key.
_STOP_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")


class StreamedText(BaseCallbackHandler):
    """Keeps the arguments as they were streamed, since LangChain's parser completes cut JSON."""

    run_inline = True

    def __init__(self) -> None:
        self._chunks: dict[uuid.UUID, list[AIMessageChunk]] = {}

    def on_llm_new_token(
        self, token: Any, *, chunk: Any = None, run_id: uuid.UUID, **_: Any
    ) -> None:
        message = getattr(chunk, "message", None)
        if isinstance(message, AIMessageChunk) and message.tool_call_chunks:
            self._chunks.setdefault(run_id, []).append(message)

    def by_call_id(self) -> dict[str | None, str]:
        """Each call's text. A later try of the model replaces an earlier one."""
        wholes = (first + rest for first, *rest in self._chunks.values())
        return {
            each["id"]: each["args"] or "" for whole in wholes for each in whole.tool_call_chunks
        }


_streamed_text: ContextVar[StreamedText | None] = ContextVar("streamed_text", default=None)
register_configure_hook(_streamed_text, inheritable=True)


@contextlib.contextmanager
def watching_stream() -> Iterator[StreamedText]:
    """Listen to the models that are called inside the block."""
    token = _streamed_text.set(streamed := StreamedText())
    try:
        yield streamed
    finally:
        _streamed_text.reset(token)


def notes_of(message: object) -> Mapping[str, Any]:
    """What we have saved in a message."""
    notes = getattr(message, "response_metadata", {}).get(_NOTES)
    return notes if isinstance(notes, dict) else {}


def messages_in(state: object) -> Sequence[object]:
    """The conversation in a graph's state, whichever key the `ToolNode` was told to use."""
    if isinstance(state, list):
        return state
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {})
    for value in (getattr(state, "messages", None), fields.get("messages"), *fields.values()):
        if isinstance(value, list) and any(isinstance(each, AIMessage) for each in value):
            return value
    return ()


def response_with(call_id: str | None, messages: Sequence[object]) -> AIMessage | None:
    """The latest response with calls, if this is one of them. A host may add text after it."""
    is_answered = has_later_text = False
    for each in reversed(messages):
        if isinstance(each, ToolMessage):
            is_answered |= each.tool_call_id == call_id
        elif isinstance(each, AIMessage):
            if each.tool_calls:
                has_call = call_id in {call["id"] for call in each.tool_calls}
                return each if has_call and not (is_answered and has_later_text) else None
            has_later_text = True
    return None


def prepare_response(
    message: AIMessage, streamed: StreamedText, is_ours: Callable[[str], bool], **notes: object
) -> AIMessage:
    """A copy of a response with an id for its keys, and with our malformed calls among the rest."""
    texts = streamed.by_call_id()
    calls: list[dict[str, Any]] = [dict(call) for call in message.tool_calls]
    invalid = [call for call in message.invalid_tool_calls if not is_ours(call["name"] or "")]
    calls += [
        {"type": "tool_call", "name": call["name"], "id": call["id"], "args": _wrap(call["args"])}
        for call in message.invalid_tool_calls
        if call not in invalid
    ]
    if {call["id"] for call in calls} <= texts.keys():
        calls.sort(key=lambda call: list(texts).index(call["id"]))
    seen = {None, ""}
    for call in calls:
        if is_ours(call["name"]):
            if not _is_json_object(text := texts.get(call["id"], "").strip() or "{}"):
                call["args"] = _wrap(text)
            if call["id"] in seen:  # Two calls with one id would have one key.
                call["id"] = f"call_{uuid.uuid4().hex[:24]}"
        seen.add(call["id"])
    metadata = {**message.response_metadata, _NOTES: {**notes, "response": uuid.uuid4().hex}}
    update: dict[str, Any] = {
        "tool_calls": calls,
        "invalid_tool_calls": invalid,
        "response_metadata": metadata,
    }
    if isinstance(message.content, list):
        update["content"] = [block for block in message.content if not _is_unparsed(block, seen)]
    return message.model_copy(update=update)


def read_call(sent: Mapping[str, Any], response: AIMessage | None) -> ToolCall:
    """One of LangChain's calls as ours. It is truncated if its response was cut off in it."""
    arguments = sent["args"]
    if list(arguments) == [_RAW_TEXT]:
        arguments = arguments[_RAW_TEXT]
    call = ToolCall(sent["name"], arguments, sent["id"])
    if response is None or not (reason := _token_limit(response.response_metadata)):
        return call
    is_last = response.tool_calls[-1]["id"] == call.id
    return apply_stop_reason([call] if is_last else [call, call], reason)[0]


def write_result(reply: Reply) -> ToolMessage:
    """A finished call as LangChain's message."""
    result = reply.result
    has_media = not all(isinstance(block, Text) for block in result.content)
    return ToolMessage(
        [_write_block(block) for block in result.content] if has_media else result.text,
        name=result.call.name,
        tool_call_id=result.call.id,
        status="success" if result.ok else "error",
        artifact=result.artifact,
        response_metadata={_NOTES: {"switches": reply.switches}},
    )


def with_guides(system: SystemMessage | None, guides: str) -> SystemMessage | None:
    """The system message, with the toolkit's guides after its own text."""
    if not guides or system is None:
        return SystemMessage(guides) if guides else system
    own = system.content
    both = f"{own}\n\n{guides}" if isinstance(own, str) else [*own, _text(guides)]
    return system.model_copy(update={"content": both})


def with_media_from_user(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Move our results' media to a user's message, since some providers take only text in one."""
    sent: list[AnyMessage] = []
    moved: list[Any] = []
    for message in messages:
        if moved and not isinstance(message, ToolMessage):
            sent.append(HumanMessage(moved))
            moved = []
        if isinstance(message, ToolMessage) and notes_of(message) and (media := _media(message)):
            moved += [_text(f"The call {message.tool_call_id} returned this:"), *media]
            texts = [b if isinstance(b, str) else b.get("text") for b in message.content]
            text = "\n".join(filter(None, texts)) or "The result is in the next message."
            message = message.model_copy(update={"content": text})
        sent.append(message)
    return [*sent, HumanMessage(moved)] if moved else sent


def _media(message: BaseMessage) -> list[dict[str, Any]]:
    return [block for block in message.content if isinstance(block, dict) and "base64" in block]


def _write_block(block: Text | Image | Audio | File) -> dict[str, Any]:
    if isinstance(block, Text):
        return _text(block.text)
    media = {"base64": base64.b64encode(block.data).decode(), "mime_type": block.media_type}
    if not isinstance(block, File):
        return {"type": "image" if isinstance(block, Image) else "audio", **media}
    if block.media_type == "application/pdf":
        return {"type": "file", **media, "extras": {"filename": block.name}}
    # Providers refuse most other files, and would then refuse the conversation from here on.
    title = f"The file {block.name} ({block.media_type})"
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in block.data:
            return _text(f"[{title}:]\n{block.data.decode()}")
    return _text(f"[{title} cannot be shown.]")


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _wrap(text: str | None) -> dict[str, str]:
    return {_RAW_TEXT: text or ""}


def _is_unparsed(block: object, call_ids: set[str | None]) -> bool:
    """Whether a block is what LangChain left of a malformed call. A provider would refuse it."""
    match block:
        case {"type": "tool_call_chunk" | "invalid_tool_call", "id": str(id)}:
            return id in call_ids
    return False


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _token_limit(metadata: Mapping[str, Any]) -> str | None:
    # The status is where OpenAI's Responses API says so.
    reasons = (metadata.get(key) for key in (*_STOP_REASON_KEYS, "status"))
    return next((each for each in reasons if isinstance(each, str) and is_token_limit(each)), None)
