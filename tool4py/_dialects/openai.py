"""OpenAI's Chat Completions, and the servers that copy it."""

import re
from collections.abc import Sequence

from .._tool.content import Media
from .._tool.results import ToolCall, ToolResult
from .accessors import as_call, get, get_list, mark_last_truncated
from .media import (
    IMAGES,
    PDF,
    caption,
    data_url,
    encoded,
    media_type,
    name_of,
    split,
    with_attachment_note,
)
from .provider import Json, ProviderTool

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
EXPECTS = "a whole chat completion, with `choices`, or its assistant message"

_TRUNCATING_REASONS = ("length", "model_length", "content_filter")  # The second is Mistral's.
_AUDIO = {"audio/wav": "wav", "audio/mpeg": "mp3"}


def write_tools(tools: Sequence[ProviderTool]) -> list[Json]:
    return [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                **tool.strict_flag,
            },
        }
        for tool in tools
    ]


def read_calls(response: object) -> list[ToolCall] | None:
    choices = get_list(response, "choices")
    if choices is None:
        return _read_message(response) if _is_message(response) else None
    if not choices:
        return None if get(response, "object") == "chat.completion.chunk" else []
    message = get(choices[0], "message")
    if message is None or (calls := _read_message(message)) is None:
        return None
    return mark_last_truncated(calls, get(choices[0], "finish_reason") in _TRUNCATING_REASONS)


def _is_message(message: object) -> bool:
    if get_list(message, "tool_calls"):
        return True
    # Anthropic's and Bedrock's messages have the same role, and their calls among the content.
    return (
        get(message, "role") == "assistant"
        and get(message, "type", "stop_reason") is None
        and all(
            get(part, "type") in ("text", "refusal") for part in get_list(message, "content") or ()
        )
    )


def _read_message(message: object) -> list[ToolCall] | None:
    calls = get(message, "tool_calls") or []
    return list(map(_read_call, calls)) if isinstance(calls, list | tuple) else None


def _read_call(call: object) -> ToolCall:
    # A call to a free-text tool is answered in the same way, and must be answered too.
    body = get(call, "function", "custom")
    return as_call(get(body, "name"), get(body, "arguments", "input"), get(call, "id"))


def write_results(results: Sequence[ToolResult]) -> list[Json]:
    messages: list[Json] = []
    attached: list[Json] = []
    for position, result in enumerate(results):
        text, media = split(result, _write_media)
        if media:
            text = with_attachment_note(text)
            attached += [{"type": "text", "text": caption(result, position)}, *media]
        messages.append({"role": "tool", "tool_call_id": result.call.id or "", "content": text})
    # A tool message holds only text, and nothing may come between two of them.
    return [*messages, {"role": "user", "content": attached}] if attached else messages


def _write_media(media: Media) -> Json | None:
    kind = media_type(media)
    if kind in IMAGES:
        return {"type": "image_url", "image_url": {"url": data_url(media)}}
    if kind in _AUDIO:
        audio = {"data": encoded(media), "format": _AUDIO[kind]}
        return {"type": "input_audio", "input_audio": audio}
    if kind == PDF:
        return {"type": "file", "file": {"filename": name_of(media), "file_data": data_url(media)}}
    return None
