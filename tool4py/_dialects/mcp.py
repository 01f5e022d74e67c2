"""The Model Context Protocol."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from .._errors import DefinitionError
from .._tool.content import Audio, Block, Image, Text
from .._tool.image_headers import image_type, is_wrong_label
from .._tool.results import ToolCall, ToolResult
from .accessors import as_call, get
from .provider import Json, ProviderTool

NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
EXPECTS = "a `tools/call` request, or its params"


def write_tools(tools: Sequence[ProviderTool]) -> list[Json]:
    return list(map(_write_tool, tools))


def _write_tool(tool: ProviderTool) -> Json:
    definition = tool.definition
    entry: Json = {
        "name": tool.name,
        "description": definition.description,
        "inputSchema": tool.schema,
    }
    # The 2025 revisions take only objects as structured results.
    if (output := definition.output_schema) and output.get("type") == "object":
        entry["outputSchema"] = output
    hints = {
        "readOnlyHint": definition.tool.read_only,
        "idempotentHint": definition.tool.idempotent,
    }
    if any(hints.values()):
        entry["annotations"] = {hint: True for hint, holds in hints.items() if holds}
    return entry


def read_calls(response: object) -> list[ToolCall] | None:
    if get(response, "method") == "tools/call":
        params = get(response, "params")
        return [as_call(get(params, "name"), get(params, "arguments"), get(response, "id"))]
    if _is_params(response):
        return [as_call(get(response, "name"), get(response, "arguments"), None)]
    return None


def stop_reason(response: object) -> None:
    return None


def _is_params(params: object) -> bool:
    # Much else has a name: taking another provider's call for these would lose its arguments.
    return (
        isinstance(get(params, "name"), str)
        and get(params, "type", "role", "input", "args", "description", "inputSchema") is None
        and (isinstance(params, Mapping) or hasattr(params, "arguments"))
    )


def write_results(results: Sequence[ToolResult]) -> list[Json]:
    return list(map(_write_result, results))


def write_user_message(content: Sequence[Block]) -> Json:
    raise DefinitionError("MCP has no user messages; name the dialect of the model's provider")


def _write_result(result: ToolResult) -> Json:
    content = [_write_block(block) for block in result.content if block != Text("")]
    # Revision 2026-07-28 requires the result's type, and the earlier ones ignore it.
    entry: Json = {"resultType": "complete", "content": content, "isError": not result.ok}
    if result.ok and isinstance(result.data, dict):
        entry["structuredContent"] = result.data
    return entry


def _write_block(block: Block) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    from .media import encoded, name_of, text_of  # Slow to import, and most results are text.

    if isinstance(block, Image | Audio):
        kind = "image" if isinstance(block, Image) else "audio"
        return {"type": kind, "data": encoded(block), "mimeType": block.media_type}
    label, actual = block.media_type, image_type(block.data)
    label = actual if actual and is_wrong_label(label, actual) else label
    body = {"text": text} if (text := text_of(block)) else {"blob": encoded(block)}
    # Not a file: URI, which a client might look for on its own disk.
    uri = f"attachment:///{quote(name_of(block), safe='')}"
    return {"type": "resource", "resource": {"uri": uri, "mimeType": label, **body}}
