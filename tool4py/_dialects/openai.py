"""OpenAI's Chat Completions, and the servers that copy it."""

import re
from collections.abc import Mapping, Sequence

from .._tool.content import Block, Media
from .._tool.results import ToolCall, ToolResult
from .accessors import as_call, get, get_list
from .limits import MB, PDF, MediaLimits, before_base64
from .media import (
    IMAGES,
    MediaWriter,
    as_blocks,
    caption,
    data_url,
    encoded,
    media_type,
    name_of,
    split,
    with_attachment_note,
)
from .provider import Json, ProviderTool
from .stop_reasons import as_reason, is_good_stop, is_token_limit
from .user_messages import user_pieces

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
EXPECTS = "a whole chat completion, with `choices`, or its assistant message"

LIMITS = MediaLimits(
    image_bytes=20 * MB,
    animated_gifs=False,
    images=1500,
    document_bytes=50 * MB,
    all_document_bytes=50 * MB,
    all_bytes=before_base64(510 * MB),  # A request may have 512 MB, and its text needs some.
)

# OpenRouter may report a good reason beside the failure of the provider behind it.
_NATIVE_FAILURE = re.compile(
    r"malformed|unexpected|error|fail|abort|safety|filter|refusal|prohibited|recitation|blocklist"
    r"|spii|guardrail",
    re.I,
)
_FLAT_CALL_KEYS = ("name", "tool_name", "toolName", "args", "arguments", "input", "tool_kwargs")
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
    return None if message is None else _read_message(message)


def stop_reason(response: object) -> object:
    choice = next(iter(get_list(response, "choices") or ()), None)
    if get(choice, "error") or get(response, "error"):
        return "error"
    native = get(choice, "native_finish_reason")
    if isinstance(native, str) and _NATIVE_FAILURE.search(native):
        return native
    reason = as_reason(get(choice, "finish_reason"))
    return native if is_good_stop(reason) and is_token_limit(as_reason(native)) else reason


def _is_message(message: object) -> bool:
    if get_list(message, "tool_calls"):
        return True
    # Anthropic's and Bedrock's messages have the same role, and their calls among the content.
    return (
        get(message, "role") == "assistant"
        and get(message, "type", "stop_reason", "parts") is None
        and all(
            get(part, "type") in ("text", "refusal") for part in get_list(message, "content") or ()
        )
    )


def _read_message(message: object) -> list[ToolCall] | None:
    calls = get(message, "tool_calls") or []
    # Other libraries' messages have `tool_calls` too, with the name and arguments elsewhere.
    if not isinstance(calls, list | tuple) or any(map(_is_another_librarys, calls)):
        return None
    return list(map(_read_call, calls))


def _is_another_librarys(call: object) -> bool:
    body = get(call, "function", "custom")
    if body is None and isinstance(call, Mapping):
        return any(call[key] is not None for key in call.keys() - {"id", "type", "index"})
    if body is None:
        return isinstance(call, str) or get(call, *_FLAT_CALL_KEYS) is not None
    return isinstance(body, str)


def _read_call(call: object) -> ToolCall:
    # A call to a free-text tool is answered in the same way, and must be answered too.
    body = get(call, "function", "custom")
    return as_call(get(body, "name"), get(body, "arguments", "input"), get(call, "id"))


def write_results(results: Sequence[ToolResult]) -> list[Json]:
    messages: list[Json] = []
    attached: list[Json] = []
    writer = MediaWriter(_write_media, LIMITS)
    for position, result in enumerate(results):
        text, media = split(result, writer)
        if media:
            text = with_attachment_note(text)
            attached += [_write_text(caption(result, position)), *media]
        messages.append({"role": "tool", "tool_call_id": result.call.id or "", "content": text})
    # A tool message holds only text, and nothing may come between two of them.
    return [*messages, {"role": "user", "content": attached}] if attached else messages


def write_user_message(content: Sequence[Block]) -> Json:
    pieces = user_pieces(content, MediaWriter(_write_attachment, LIMITS))
    texts = [piece for piece in pieces if isinstance(piece, str)]
    # Servers for text-only models may accept only a string.
    parts = "\n".join(texts) if len(texts) == len(pieces) else as_blocks(pieces, _write_text)
    return {"role": "user", "content": parts}


def _write_attachment(media: Media) -> Json | None:
    # Compatible servers take more formats than OpenAI does, and the host knows its server.
    if media_type(media).startswith("image/"):
        return {"type": "image_url", "image_url": {"url": data_url(media)}}
    return _write_media(media)


def _write_text(text: str) -> Json:
    return {"type": "text", "text": text}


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
