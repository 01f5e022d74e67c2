"""Amazon Bedrock's Converse API, as boto3 takes it: media are bytes, which it encodes itself."""

import hashlib
import re
from collections.abc import Sequence

from .._tool.content import Media
from .._tool.results import ToolCall, ToolResult
from .accessors import as_call, get, get_list, unwrapped
from .media import IMAGES, PDF, blocks, media_type, name_of
from .provider import Json, ProviderTool

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
EXPECTS = "a Converse response, with `output.message`, or that message"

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
    content = [{"toolResult": _write_result(result, n)} for n, result in enumerate(results, 1)]
    return [{"role": "user", "content": content}]


def _write_result(result: ToolResult, number: int) -> Json:
    # botocore refuses to send an empty id.
    id = result.call.id or f"call_{number}"
    content = blocks(result, lambda text: {"text": text}, _write_media)
    documents = [block["document"] for block in content if "document" in block]
    for position, document in enumerate(documents):
        # Two documents in one conversation may not share a name.
        digest = hashlib.sha256(f"{id!r}:{number}:{position}".encode()).hexdigest()
        document["name"] += f" ({digest[:8]})"
    if documents and not any("text" in block for block in content):
        content.insert(0, {"text": "See the attached."})  # A document needs text beside it.
    # Some models refuse the status, so it is sent only where it says something.
    return {"toolUseId": id, "content": content, **({} if result.ok else {"status": "error"})}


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
