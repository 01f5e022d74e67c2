"""Anthropic's Messages API."""

import re
from collections.abc import Sequence

from .._tool.content import Block, Media
from .._tool.results import ToolCall, ToolResult, echo_of, with_echo
from .accessors import as_call, get, get_list, not_ours, unwrapped
from .limits import MB, MIB, PDF, MediaLimits, before_base64
from .media import (
    IMAGES,
    MediaWriter,
    as_blocks,
    blocks,
    encoded,
    has_media,
    media_type,
    name_of,
    text_of,
)
from .provider import Json, ProviderTool
from .stop_reasons import apply_stop_reason
from .user_messages import user_pieces, without_blanks

NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
EXPECTS = "an assistant message, with typed blocks as its `content`"

# Where models or hosts differ, these are the lowest limits.
LIMITS = MediaLimits(
    image_bytes=before_base64(5 * MIB),
    image_side=8000,
    many_images=(20, 2000),
    images=100,
    pdf_pages=100,
    encrypted_pdfs=False,
    all_bytes=before_base64(30 * MB),  # A request may have 32 MB, and its text needs some.
)

_OTHER_LIBRARIES_CALLS = ("tool_call", "tool-call", "function_call")


def write_tools(tools: Sequence[ProviderTool]) -> list[Json]:
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool.schema,
            **tool.strict_flag,
        }
        for tool in tools
    ]


def read_calls(response: object) -> list[ToolCall] | None:
    if get(response, "tool_calls"):
        return None
    assistant = get(response, "role") == "assistant"
    content = get_list(response, "content")
    if content is None:
        return [] if assistant and isinstance(get(response, "content"), str) else None
    if any(get(block, "type") in (None, "", *_OTHER_LIBRARIES_CALLS) for block in content):
        return None
    calls: list[ToolCall] = []
    for block in content:
        if get(block, "type") == "tool_use":
            calls.append(_read_call(block))
        elif get(block, "type") == "fallback":
            # What came before is the output of a model that then refused.
            calls = apply_stop_reason(calls, "refusal")
    return calls if calls or assistant or stop_reason(response) else None


def _read_call(block: object) -> ToolCall:
    call = as_call(get(block, "name"), unwrapped(get(block, "input")), get(block, "id"))
    if toolset := get(block, "toolset_name"):
        return not_ours(with_echo(call, {"toolset_name": toolset}), toolset)
    return call


def stop_reason(response: object) -> object:
    return get(response, "stop_reason")


def write_results(results: Sequence[ToolResult]) -> list[Json]:
    writer = MediaWriter(_write_media, LIMITS)
    return [{"role": "user", "content": [_write_result(result, writer) for result in results]}]


def write_user_message(content: Sequence[Block]) -> Json:
    pieces = without_blanks(user_pieces(content, MediaWriter(_write_media, LIMITS)))
    return {"role": "user", "content": as_blocks(pieces, _write_text)}


def _write_result(result: ToolResult, writer: MediaWriter) -> Json:
    only_text = result.text.strip() and not has_media(result)
    return {
        "type": "tool_result",
        "tool_use_id": result.call.id or "",
        "content": result.text if only_text else blocks(result, _write_text, writer),
        **echo_of(result.call),
        **({} if result.ok else {"is_error": True}),
    }


def _write_text(text: str) -> Json:
    return {"type": "text", "text": text}


def _write_media(media: Media) -> Json | None:
    kind = media_type(media)
    if kind in IMAGES or kind == PDF:
        source = {"type": "base64", "media_type": kind, "data": encoded(media)}
    elif text := text_of(media):
        source = {"type": "text", "media_type": "text/plain", "data": text}
    else:
        return None
    if kind in IMAGES:
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": name_of(media)}
