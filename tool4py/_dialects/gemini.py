"""Gemini's generateContent. Its REST API spells keys in camel case, and its SDK in snake case."""

import re
from collections.abc import Sequence

from .._tool.content import Block, Media
from .._tool.results import ToolCall, ToolResult
from .accessors import as_call, get, get_list, unwrapped
from .limits import MB, PDF, MediaLimits, before_base64
from .media import MediaWriter, as_blocks, caption, encoded, media_type, split, with_attachment_note
from .provider import Json, ProviderTool
from .user_messages import user_pieces, without_blanks

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
EXPECTS = "a response with `candidates`, or a candidate's content"

LIMITS = MediaLimits(
    document_bytes=50 * MB,
    pdf_pages=1000,
    all_bytes=before_base64(98 * MB),  # A request may have 100 MB, and its text needs some.
)

_PARTIAL = [("willContinue", "will_continue"), ("partialArgs", "partial_args")]
_IN_A_RESPONSE = ("image/png", "image/jpeg", "image/webp", PDF)
_FROM_THE_USER = ("audio/", "video/", "image/heic", "image/heif")


def write_tools(tools: Sequence[ProviderTool]) -> list[Json]:
    declarations = [
        {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}
        for tool in tools
    ]
    return [{"functionDeclarations": declarations}] if declarations else []


def read_calls(response: object) -> list[ToolCall] | None:
    if candidates := get_list(response, "candidates"):
        return _read_content(get(candidates[0], "content"))
    if get(response, "role") == "model":
        return _read_content(response)
    # The answer to a blocked prompt has no candidates.
    feedback = get(response, "promptFeedback", "prompt_feedback", "usageMetadata", "usage_metadata")
    return None if candidates is None and (feedback is None or get(response, "content")) else []


def stop_reason(response: object) -> object:
    if candidates := get_list(response, "candidates"):
        return get(candidates[0], "finishReason", "finish_reason")
    return get(get(response, "promptFeedback", "prompt_feedback"), "blockReason", "block_reason")


def _read_content(content: object) -> list[ToolCall]:
    found = (
        get(part, "functionCall", "function_call") for part in get_list(content, "parts") or ()
    )
    return [_read_call(call) for call in found if call is not None]


def _read_call(call: object) -> ToolCall:
    unfinished = any(get(call, *key) for key in _PARTIAL)
    return as_call(get(call, "name"), unwrapped(get(call, "args")), get(call, "id"), unfinished)


def write_results(results: Sequence[ToolResult]) -> list[Json]:
    responses: list[Json] = []
    attached: list[Json] = []
    writer = MediaWriter(_write_media, LIMITS)
    for position, result in enumerate(results):
        text, media = split(result, writer)
        if outside := [part for part in media if not _fits_a_response(part)]:
            text = with_attachment_note(text)
            attached += [{"text": caption(result, position)}, *outside]
        response: Json = {"id": result.call.id} if result.call.id else {}
        response |= {
            "name": result.call.name,
            "response": {"output" if result.ok else "error": text},
        }
        if inside := list(filter(_fits_a_response, media)):
            response["parts"] = inside
        responses.append({"functionResponse": response})
    # The first content must have exactly as many parts as there were calls.
    return [{"role": "user", "parts": parts} for parts in (responses, attached) if parts]


def write_user_message(content: Sequence[Block]) -> Json:
    pieces = without_blanks(user_pieces(content, MediaWriter(_write_media, LIMITS)))
    return {"role": "user", "parts": as_blocks(pieces, lambda text: {"text": text})}


def _write_media(media: Media) -> Json | None:
    kind = media_type(media)
    if kind in _IN_A_RESPONSE or kind.startswith(_FROM_THE_USER):
        return {"inlineData": {"mimeType": kind, "data": encoded(media)}}
    return None


def _fits_a_response(part: Json) -> bool:
    return part["inlineData"]["mimeType"] in _IN_A_RESPONSE
