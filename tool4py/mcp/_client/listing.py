"""Reading a server's list of tools, in which one bad entry must not cost the others."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs
from mcp.shared.inbound import find_invalid_x_mcp_header

from ... import DefinitionError, SchemaTool, Toolkit, validate
from .results import WRAPPER_KEYS

# Some languages write an empty list or map as null.
_OPTIONAL_KEYWORDS = ("type", "properties", "required", "additionalProperties", "$schema")


@attrs.frozen
class ListedTool:
    """A tool that can be used, as its server describes it."""

    name: str
    description: str
    parameters: dict[str, Any]
    output_schema: dict[str, Any] | None
    read_only: bool
    idempotent: bool


def read_tools(
    entries: Iterable[object], has_headers: bool, warn: Callable[[str], None]
) -> list[ListedTool]:
    """The tools that are for a model. Each fault is passed to `warn`."""
    tools: dict[str, ListedTool] = {}
    for entry in entries:
        try:
            if not (isinstance(entry, dict) and isinstance(entry.get("name"), str)):
                raise DefinitionError(f"it has no name: {entry!r:.100}")
            if not _is_for_model(entry):
                continue
            tool = _read_tool(entry, has_headers, warn)
        except DefinitionError as error:
            warn(f"an MCP tool was left out: {error}")
            continue
        if tools.get(tool.name, tool) != tool:
            warn(f"an MCP tool was left out: a later one is also named {tool.name!r}")
        tools[tool.name] = tool
    return list(tools.values())


def _is_for_model(entry: dict[str, Any]) -> bool:
    match entry.get("_meta"):
        case {"ui": {"visibility": list(who)}} | {"ui/visibility": list(who)}:
            return "model" in who
        case {"ui": {"visibility": "app"}} | {"openai/visibility": "private"}:
            return False
    return True


def _read_tool(entry: dict[str, Any], has_headers: bool, warn: Callable[[str], None]) -> ListedTool:
    name, schema = entry["name"], entry.get("inputSchema")
    if schema is None:
        warn(f"the MCP tool {name!r} has no inputSchema, so its arguments are not checked here")
    if schema is None or schema is True:
        schema = {}
    if not isinstance(schema, dict):
        raise DefinitionError(f"tool {name!r}: its inputSchema is not an object: {schema!r:.100}")
    schema = {k: v for k, v in schema.items() if v is not None or k not in _OPTIONAL_KEYWORDS}
    Toolkit([SchemaTool(name, "", schema)])
    if has_headers and (fault := find_invalid_x_mcp_header(schema)):
        raise DefinitionError(f"tool {name!r}: {fault}")
    hints = entry.get("annotations")
    hints = hints if isinstance(hints, dict) else {}
    texts = entry.get("description"), entry.get("title"), hints.get("title")
    return ListedTool(
        name,
        next((text for text in texts if text and isinstance(text, str)), ""),
        schema,
        _output_schema(name, entry.get("outputSchema"), warn),
        hints.get("readOnlyHint") is True,
        hints.get("idempotentHint") is True,
    )


def _output_schema(name: str, schema: object, warn: Callable[[str], None]) -> dict[str, Any] | None:
    if schema is None or schema is True:
        return None
    try:
        if not isinstance(schema, dict):
            raise DefinitionError("it is not an object")
        validate(schema, {})
    except DefinitionError as error:
        warn(f"the outputSchema of the MCP tool {name!r} was left out: {error}")
        return None
    return None if _only_wraps_text(schema) else schema


def _only_wraps_text(schema: dict[str, Any]) -> bool:
    properties = schema.get("properties", {})
    return len(properties) == 1 and any(
        key in WRAPPER_KEYS and isinstance(node, dict) and node.get("type") == "string"
        for key, node in properties.items()
    )
