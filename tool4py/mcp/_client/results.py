"""Reading a server's reply to a call. A part that is not understood costs none of the others."""

import base64
import contextlib
import json
import logging
import re
from collections.abc import Collection, Sequence
from typing import Any

import attrs

from ... import Audio, Failure, File, Image, Text, ToolCall, ToolResult, WithArtifact, validate
from ...extend import failure, success

_Block = Text | Image | Audio | File

_logger = logging.getLogger("tool4py")

WRAPPER_KEYS = ("result", "content")
"""The keys under which the SDKs and the reference servers put a value that is no object."""

_ARTIFACT_KEY = "tool4py/artifact"
_BINARY = "application/octet-stream"
_DATA_URL = re.compile(r"(?i)\s*data:([^;,]*)[^,]*;base64,")
_OUR_ERROR = re.compile(r"Error \((\w+)\): (.*)", re.DOTALL)
_IMAGE_PREFIXES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}
_SHOWN = 2_000


def read_result(
    call: ToolCall, reply: dict[str, Any], output_schema: dict[str, Any] | None
) -> ToolResult:
    """The result that a reply stands for."""
    data = reply.get("structuredContent")
    is_error = reply.get("isError") not in (None, False, "false")
    is_result = "content" in reply or data is not None or is_error
    if not is_result or reply.get("resultType") not in (None, "complete"):
        message = f"The MCP server's reply is not a tool's result: {_shortened(reply)}"
        return failure(call, Failure("server_error", f"{message}\nThe action may have happened."))

    content = reply.get("content")
    items = content if isinstance(content, list) else [] if content is None else [content]
    private = [item for item in items if _is_for_user(item)]
    public = [item for item in items if not _is_for_user(item)]
    blocks, unread = _read_blocks(public)
    if output_schema is None and data in [{key: _text_of(blocks)} for key in WRAPPER_KEYS]:
        data = None  # The tool returns text, which is its data as it is that of any such tool.
    note = None if is_error else _check_output(call.name, data, output_schema)
    if data is not None and not _repeats(data, public):
        if private and (_repeats(data, private) or _repeats(data, items)):
            data = None
        else:
            blocks.append(Text(_as_json(_without(data, _payloads(items)))))
    if note:
        blocks.append(Text(note))
    if private and not blocks and not is_error:
        blocks.append(Text("The tool ran. Its result is for the user alone."))

    result = _failed(call, blocks) if is_error else _succeeded(call, blocks, data)
    artifact = _artifact(reply.get("_meta"), private + unread)
    # The SDK reads NaN and Infinity, which this writes as it would for any other tool.
    written = success(call, WithArtifact(result.data if data is None else data, artifact))
    return attrs.evolve(result, data=written.data, artifact=written.artifact)


def is_refusal(result: ToolResult, name: str) -> bool:
    """Whether a result is an SDK's way to write -32602, which it does before the tool runs."""
    name = re.escape(name)
    typescript = f"Tool {name} (not found|disabled)|Input validation error: [^:]* tool {name}: .*"
    pattern = f"(?s)MCP error -32602: ({typescript})|Unknown tool: '?{name}'?"
    return result.error is not None and bool(re.fullmatch(pattern, result.error.message))


def _succeeded(call: ToolCall, blocks: Sequence[_Block], data: object) -> ToolResult:
    if not all(isinstance(block, Text) for block in blocks):
        return success(call, blocks)
    text = _text_of(blocks)
    # Data that is its own text is written compactly, and is redacted as data.
    return success(call, data if isinstance(data, dict | list) and _parsed(text) == data else text)


def _failed(call: ToolCall, blocks: Sequence[_Block]) -> ToolResult:
    text = _text_of(blocks) or "The tool failed, and gave no reason."
    ours = _OUR_ERROR.fullmatch(text)
    failed = failure(call, Failure(ours[1], ours[2]) if ours else Failure("tool_error", text))
    if media := [block for block in blocks if not isinstance(block, Text)]:
        with_media = success(call, [Text(failed.text), *media])
        return attrs.evolve(with_media, status="error", error=failed.error, data=None)
    return failed


def _artifact(meta: object, withheld: list[Any]) -> object:
    given = meta.get(_ARTIFACT_KEY) if isinstance(meta, dict) else None
    if given is not None and withheld:
        return {"artifact": given, "content": withheld}
    return withheld or given


def _is_for_user(item: object) -> bool:
    match item:
        case {"annotations": {"audience": who}} | {
            "resource": {"annotations": {"audience": who}}
        } if isinstance(who, list | str):
            return "user" in who and "assistant" not in who
    return False


def _check_output(name: str, data: object, schema: dict[str, Any] | None) -> str | None:
    """A note for the model if the data does not fit the schema. The host is told in the log."""
    if schema is None:
        return None
    if data is None:
        _logger.warning("The MCP tool %r has an output schema, and gave no structured data", name)
    elif problems := validate(schema, _as_json(data)):
        _logger.warning("The result of the MCP tool %r does not fit its output schema", name)
        # The problem's message has a part of the value, in which redaction could miss a secret.
        where = f", at {problems[0].path}" if problems[0].path else ""
        return f"[The tool ran, but its data does not fit its output schema{where}.]"
    return None


def _read_blocks(items: Sequence[object]) -> tuple[list[_Block], list[object]]:
    """The blocks, with a note in place of each item that cannot be read, and those items."""
    blocks: list[_Block] = []
    unread = []
    for item in items:
        try:
            blocks.append(_read_block(item))
        except ValueError as error:
            shown = _shortened(_without(item, [each for each in _payloads([item]) if each[200:]]))
            blocks.append(Text(f"[A part of the result cannot be read ({error}): {shown}]"))
            unread.append(item)
    return blocks, unread


def _text_in(item: object) -> str | None:
    match item:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"text": str(text)}}:
            return text
    return None


def _read_block(item: object) -> _Block:
    if (text := _text_in(item)) is not None:
        return Text(text)
    match item:
        case {"type": "image" | "audio" as kind, "data": str(encoded), **rest}:
            return (Image if kind == "image" else Audio)(*_decode(encoded, rest.get("mimeType")))
        case {"type": "resource", "resource": {"blob": str(encoded), **rest}}:
            name = str(rest.get("uri") or "").rpartition("/")[2] or "file"
            return File(*_decode(encoded, rest.get("mimeType")), name)
        case {"type": "resource_link", "uri": str(uri), **rest}:
            return Text(f"{rest['name']}: {uri}" if rest.get("name") else uri)
        case {"type": "text" | "image" | "audio" | "resource" | "resource_link"}:
            raise ValueError("it is malformed")
    raise ValueError("its type is unknown")


def _decode(text: str, label: object) -> tuple[bytes, str]:
    """Bytes and their media type, from base64 in either alphabet, padded or not."""
    if prefix := _DATA_URL.match(text):
        text, label = text[prefix.end() :], label or prefix[1]
    text = "".join(text.split()).rstrip("=")
    is_url_safe = "+" not in text and "/" not in text
    try:
        padded = text + "=" * (-len(text) % 4)
        data = base64.b64decode(padded, b"-_" if is_url_safe else None, validate=True)
    except ValueError:
        raise ValueError("its base64 is invalid") from None
    if label and isinstance(label, str):
        return data, label
    known = (f"image/{kind}" for start, kind in _IMAGE_PREFIXES.items() if data.startswith(start))
    return data, next(known, _BINARY)


def _repeats(data: object, items: Sequence[Any]) -> bool:
    """Whether structured data says no more than these blocks do.

    The SDKs wrap a value that is no object under one key, and write a list one item to a block.
    """
    if not items:
        return False
    texts = [text for item in items if (text := _text_in(item)) is not None]
    joined = "\n".join(texts)
    parsed = list(map(_parsed, texts))
    forms = [items, joined, _parsed(joined), texts, parsed, *texts, *parsed]
    is_wrapped = isinstance(data, dict) and set(data) in [{key} for key in WRAPPER_KEYS]
    values = [data, *data.values()] if isinstance(data, dict) and is_wrapped else [data]
    return any(value in forms for value in values)


def _parsed(text: str) -> object:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _payloads(items: Sequence[object]) -> list[str]:
    """The base64 in some blocks."""
    found = []
    for item in items:
        match item:
            case {"data": str(payload)} | {"resource": {"blob": str(payload)}} if payload:
                found.append(payload)
    return found


def _without(value: object, payloads: Collection[str]) -> object:
    """A value without copies of some media, which would fill the model's context."""
    if payloads and isinstance(value, dict):
        return {key: _without(item, payloads) for key, item in value.items()}
    if payloads and isinstance(value, list):
        return [_without(item, payloads) for item in value]
    is_copy = isinstance(value, str) and value in payloads
    return f"<{len(str(value))} characters of data>" if is_copy else value


def _text_of(blocks: Sequence[_Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text))


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _shortened(value: object) -> str:
    text = _as_json(value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}… ({len(text)} characters in all)"
