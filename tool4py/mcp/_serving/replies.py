"""A toolkit's tools and results, as a server sends them."""

import logging
from typing import Any

import attrs

from ... import Suspension, ToolCall, Toolkit, ToolResult, validate, write_results
from ...extend import find_tool
from .protocol import utf8_safe
from .settings import Settings

_ARTIFACT = "tool4py/artifact"

_logger = logging.getLogger("tool4py")


def write_tools(settings: Settings, fork: Toolkit) -> Any:
    """The listed tools, each with a title and with all its hints."""
    tools = fork.schemas("mcp")
    for tool, listed in zip(tools, fork.tools(), strict=True):
        words = listed.name.replace("_", " ").strip()
        hints = {**tool.get("annotations", {}), **(settings.annotations or {}).get(listed.name, {})}
        tool["annotations"] = {
            "title": words[:1].upper() + words[1:],
            "readOnlyHint": False,
            "destructiveHint": not hints.get("readOnlyHint"),
            **hints,
        }
        # Clients of the revision 2025-03-26 look for it among the annotations.
        tool["title"] = tool["annotations"]["title"]
    return utf8_safe(tools)


def write_result(settings: Settings, fork: Toolkit, name: str, result: ToolResult) -> Any:
    """The result of a call to a tool. It never shows a ticket, which is for the host alone."""
    if result.suspension and result.status == "suspended":
        result = ToolResult(result.call, "error", _still_waiting(result.call, result.suspension))
    [reply] = write_results([result], "mcp")
    if result.ok and (misfit := _misfit(fork, name, result.data)):
        # A client would throw the whole result away, and leave the model to think it had failed.
        _logger.warning("The result of %r does not fit its output schema: %s", name, misfit)
        text = (
            "Error (invalid_output): The tool ran, so do not repeat the call. "
            f"Its result does not fit its output schema ({misfit}). It returned:"
        )
        [reply] = write_results([attrs.evolve(result, status="error")], "mcp")
        reply["content"].insert(0, {"type": "text", "text": text})
    if settings.artifacts and result.artifact is not None:
        reply["_meta"] = {_ARTIFACT: result.artifact}
    return utf8_safe(reply)


def _misfit(fork: Toolkit, name: str, data: object) -> str | None:
    """What keeps a result's data from fitting the output schema that was listed, if any was."""
    schema = info.output_schema if (info := find_tool(fork, name)) else None
    if schema is None or schema.get("type") != "object":
        return None
    if not isinstance(data, dict):
        return "it is not an object"
    # A problem without a path is about the limits on a call's size, which a result may exceed.
    return next((str(problem) for problem in validate(schema, data) if problem.path), None)


def _still_waiting(call: ToolCall, suspension: Suspension) -> str:
    if (suspension.call.name, suspension.call.id) != (call.name, call.id):
        state = "The tool has started, and a call that it made waits for the server's operator."
    elif suspension.kind == "script":
        state = (
            "The script has started, and one of its calls waits for the server's operator. "
            "Its other calls may have acted, so do not run them again."
        )
    elif suspension.kind == "approval":
        state = "The tool did not run: it waits for approval by the server's operator."
    else:
        state = f"The call waits for the server's operator ({suspension.kind})."
    return f"Error (suspended): {state} No result will come here, and repeating it will not help."
