"""OpenAI's Responses API."""

import re
from collections.abc import Sequence

import attrs

from .._tool.content import Block, Media
from .._tool.results import ToolCall, ToolResult, echo_of, with_echo
from . import openai
from .accessors import as_call, as_json, get, get_list, not_ours
from .limits import MIB, PDF, before_base64
from .media import IMAGES, MediaWriter, as_blocks, blocks, data_url, has_media, media_type, name_of
from .provider import Json, ProviderTool
from .user_messages import user_pieces

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
EXPECTS = "a whole response, with a list as its `output`"

# These limits are on a data URL, whose prefix takes some of the length.
LIMITS = attrs.evolve(
    openai.LIMITS,
    image_bytes=before_base64(20 * MIB - 32),
    audio_bytes=before_base64(50 * MIB - 32),
)

_AUDIO = ("audio/wav", "audio/mpeg", "audio/mp4", "audio/webm", "audio/ogg")


def write_tools(tools: Sequence[ProviderTool]) -> list[Json]:
    return [
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.schema,
            # Without the flag the API tries strict mode, which makes optional fields required.
            "strict": tool.strict,
        }
        for tool in tools
    ]


def read_calls(response: object) -> list[ToolCall] | None:
    output = get_list(response, "output")
    if output is None:
        return None
    return [_read_call(item) for item in output if get(item, "type") == "function_call"]


def _read_call(item: object) -> ToolCall:
    unfinished = get(item, "status") not in (None, "", "completed")
    call = as_call(get(item, "name"), get(item, "arguments"), get(item, "call_id"), unfinished)
    echo = {key: as_json(get(item, key)) for key in ("caller", "namespace") if get(item, key)}
    call = with_echo(call, echo)
    return not_ours(call, echo["namespace"]) if "namespace" in echo else call


def stop_reason(response: object) -> object:
    if get(response, "error"):
        return "failed"
    status = get(response, "status")
    if status in ("failed", "cancelled"):
        return status
    return get(get(response, "incomplete_details"), "reason") or status


def write_results(results: Sequence[ToolResult]) -> list[Json]:
    writer = MediaWriter(_write_media, LIMITS)
    return [_write_result(result, writer) for result in results]


def write_user_message(content: Sequence[Block]) -> Json:
    pieces = user_pieces(content, MediaWriter(_write_user_media, LIMITS))
    return {"role": "user", "content": as_blocks(pieces, _write_text)}


def _write_user_media(media: Media) -> Json | None:
    """Unlike a result, a user's message has no audio, and must give an image's detail."""
    block = None if media_type(media) in _AUDIO else _write_media(media)
    return {**block, "detail": "auto"} if block and block["type"] == "input_image" else block


def _write_result(result: ToolResult, writer: MediaWriter) -> Json:
    output = blocks(result, _write_text, writer) if has_media(result) else result.text
    return {
        "type": "function_call_output",
        "call_id": result.call.id or "",
        "output": output,
        **echo_of(result.call),
    }


def _write_text(text: str) -> Json:
    return {"type": "input_text", "text": text}


def _write_media(media: Media) -> Json | None:
    kind = media_type(media)
    if kind in IMAGES:
        return {"type": "input_image", "image_url": data_url(media)}
    if kind in _AUDIO:
        return {"type": "input_audio", "audio_url": data_url(media)}
    if kind == PDF:
        return {"type": "input_file", "filename": name_of(media), "file_data": data_url(media)}
    return None
