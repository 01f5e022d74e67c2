"""The tools that the official conformance suite calls, by the names that it expects."""

import anyio

from tool4py import Audio, Emitter, File, Image, SchemaTool, ToolError, Toolkit, injected, tool

PICTURE = Image(b"\x89PNG\r\n\x1a\n")


@tool
def test_simple_text() -> str:
    """Give text."""
    return "This is a simple text response for testing."


@tool
def test_image_content() -> Image:
    """Give a picture."""
    return PICTURE


@tool
def test_audio_content() -> Audio:
    """Give a sound."""
    return Audio(b"RIFF\x04\0\0\0WAVE")


@tool
def test_embedded_resource() -> File:
    """Give a file."""
    return File(b"This is an embedded resource content.", "text/plain")


@tool
def test_multiple_content_types() -> object:
    """Give text, a picture and a file."""
    return ["Multiple content types test:", PICTURE, File(b'{"a":1}', "application/json")]


@tool
def test_error_handling() -> str:
    """Fail."""
    raise ToolError("This tool intentionally returns an error for testing")


@tool
async def test_tool_with_progress(progress: Emitter = injected()) -> str:
    """Report progress."""
    for done in (0, 50, 100):
        progress.emit(done=done, total=100)
        await anyio.sleep(0.05)
    return "Done."


@tool(requires_approval=True)
def test_elicitation(message: str) -> str:
    """Run once the user has approved."""
    return f"The user approved: {message}"


@tool(requires_approval=True)
def confirmed() -> str:
    """Run once the user has approved."""
    return "state-ok"


@tool
def greet(name: str) -> str:
    """Answer at once."""
    return f"Hello, {name}!"


@tool(requires_approval=True)
def slow_compute(seconds: float, label: str = "") -> str:
    """Become a task, which waits for the host."""
    return label


SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {
        "address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": {"street": {"type": "string"}, "city": {"type": "string"}},
        }
    },
    "properties": {
        "name": {"type": "string"},
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": {"type": "string", "enum": ["phone", "email"]},
        "phone": {"type": "string"},
        "email": {"type": "string"},
    },
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}
toolkit = Toolkit([value for name, value in dict(globals()).items() if name.startswith("test_")])
for kind in ("elicitation", "request_state", "tampered_state"):
    toolkit.add(confirmed, name=f"test_input_required_result_{kind}")
ASK = [info.name for info in toolkit.describe() if info.tool.requires_approval]
toolkit.add(greet)
toolkit.add(slow_compute)
toolkit.add(SchemaTool("json_schema_2020_12_tool", "Use JSON Schema 2020-12.", SCHEMA, str))
