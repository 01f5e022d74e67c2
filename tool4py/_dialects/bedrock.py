"""Amazon Bedrock's Converse API, as boto3 takes it: media are bytes, which it encodes itself."""

import hashlib
import re
from collections.abc import Sequence

from .._tool.content import Block, Media
from .._tool.results import ToolCall, ToolResult
from .accessors import as_call, get, get_list, unwrapped
from .limits import MB, PDF, MediaLimits, before_base64
from .media import IMAGES, MediaWriter, as_blocks, blocks, media_type, name_of
from .provider import Json, ProviderTool
from .user_messages import user_pieces, without_blanks

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
EXPECTS = "a Converse response, with `output.message`, or that message"

# The model is not known here, so Claude's rules for PDFs apply to all.
LIMITS = MediaLimits(
    image_bytes=3_750_000,
    image_side=8000,
    images=20,
    document_bytes=4_500_000,
    documents=5,
    pdf_pages=100,
    encrypted_pdfs=False,
    all_bytes=before_base64(24 * MB),  # A request may have 25 MB, and its text needs some.
)

_DOCUMENTS = {
    PDF: "pdf",
    "text/csv": "csv",
    "text/html": "html",
    "text/markdown": "md",
    "text/plain": "txt",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
_VIDEOS = {
    "video/mp4": "mp4",
    "video/mpeg": "mpeg",
    "video/quicktime": "mov",
    "video/webm": "webm",
    "video/x-matroska": "mkv",
}


def write_tools(tools: Sequence[ProviderTool]) -> list[Json]:
    return [
        {
            "toolSpec": {
                "name": tool.name,
                "description": tool.description,
                "inputSchema": {"json": tool.schema},
                **tool.strict_flag,
            }
        }
        for tool in tools
    ]


def read_calls(response: object) -> list[ToolCall] | None:
    message = get(get(response, "output"), "message")
    content = get_list(response if message is None else message, "content")
    if content is None or (message is None and not _is_message(response, content)):
        return None
    return [
        as_call(get(use, "name"), unwrapped(get(use, "input")), get(use, "toolUseId"))
        for use in (get(block, "toolUse") for block in content)
        if use is not None and get(use, "type") != "server_tool_use"
    ]


def stop_reason(response: object) -> object:
    return get(response, "stopReason")


def _is_message(message: object, content: Sequence[object]) -> bool:
    # Other providers' messages have the same role, but their blocks have a type.
    return (
        get(message, "role") == "assistant"
        and not get(message, "type", "tool_calls")
        and not any(get(block, "type") for block in content)
    )


def write_results(results: Sequence[ToolResult]) -> list[Json]:
    writer = MediaWriter(_write_media, LIMITS)
    content = [{"toolResult": _write_result(r, n, writer)} for n, r in enumerate(results, 1)]
    return [{"role": "user", "content": content}]


def write_user_message(content: Sequence[Block]) -> Json:
    pieces = without_blanks(user_pieces(content, MediaWriter(_write_media, LIMITS)))
    return {"role": "user", "content": _with_documents_named(as_blocks(pieces, _write_text), "")}


def _write_result(result: ToolResult, number: int, writer: MediaWriter) -> Json:
    # botocore refuses to send an empty id.
    id = result.call.id or f"call_{number}"
    content = _with_documents_named(blocks(result, _write_text, writer), f"{id!r}:{number}")
    # Some models refuse the status, so it is sent only where it says something.
    return {"toolUseId": id, "content": content, **({} if result.ok else {"status": "error"})}


def _with_documents_named(content: list[Json], place: str) -> list[Json]:
    """The content, with a distinct name for each document, and the text that one needs."""
    documents = [block["document"] for block in content if "document" in block]
    if not documents:
        return content
    texts = [block["text"] for block in content if "text" in block]
    for position, document in enumerate(documents):
        # Two documents in one conversation may not share a name, and ids may be repeated.
        digest = hashlib.sha256(f"{place}:{position}:{texts!r}".encode())
        digest.update(document["source"]["bytes"])
        document["name"] += f" ({digest.hexdigest()[:8]})"
    return content if texts else [_write_text("See the attached."), *content]


def _write_text(text: str) -> Json:
    return {"text": text}


def _write_media(media: Media) -> Json | None:
    kind, source = media_type(media), {"bytes": media.data}
    if kind in IMAGES:
        return {"image": {"format": kind.removeprefix("image/"), "source": source}}
    if kind in _VIDEOS:
        return {"video": {"format": _VIDEOS[kind], "source": source}}
    if kind in _DOCUMENTS:
        name = re.sub(r"[^A-Za-z0-9()\[\]-]+", " ", name_of(media))[:180].strip() or "file"
        return {"document": {"format": _DOCUMENTS[kind], "name": name, "source": source}}
    return None
