"""Tools and results, held against the official SDKs' own types."""

import base64
import functools
import json
import re
from collections.abc import Iterator

import attrs
import pytest

from tests.dialects.sdks import require_sdks
from tool4py import (
    Audio,
    DefinitionError,
    File,
    Image,
    SchemaTool,
    Text,
    ToolCall,
    Toolkit,
    tool,
    write_results,
)
from tool4py._dialects import DIALECTS
from tool4py._tool.results import Failure, failure, success

CALL = ToolCall("files_read", "{}", "id1")
BYTES = b"\xfb\xff\xfe media"  # Its base64 has both + and /.
FAILED = failure(CALL, Failure("gone", "No such file."))
MEDIA = {
    "image": Image(BYTES),
    "image as a file": File(BYTES, "Image/JPG; q=1"),
    "audio": Audio(BYTES),
    "pdf": File(BYTES, "application/pdf", "Q3  résumé\ud800.pdf"),
    "video": File(BYTES, "video/mp4"),
    "zip": File(BYTES, "application/zip", "all.zip"),
    "bitmap": Image(BYTES, "image/bmp"),
}
NOT_TAKEN = {
    "openai": {"video", "zip", "bitmap"},
    "openai-responses": {"video", "zip", "bitmap"},
    "anthropic": {"audio", "video", "zip", "bitmap"},
    "gemini": {"zip", "bitmap"},
    "bedrock": {"audio", "zip", "bitmap"},
    "mcp": set(),
}
every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def ok(value):
    return success(CALL, value, [])


def consumed(value):
    # pydantic checks an Iterable only as it is read.
    if isinstance(value, dict):
        return {key: consumed(item) for key, item in value.items()}
    return list(map(consumed, value)) if isinstance(value, list | Iterator) else value


@functools.cache
def adapters(dialect):
    from anthropic.types import MessageParam, ToolParam
    from google.genai import types as genai
    from mcp import types as mcp
    from openai.types import chat, responses
    from openai.types.responses.response_input_param import FunctionCallOutput
    from pydantic import TypeAdapter

    pair = {
        "openai": (chat.ChatCompletionFunctionToolParam, chat.ChatCompletionMessageParam),
        "openai-responses": (responses.FunctionToolParam, FunctionCallOutput),
        "anthropic": (ToolParam, MessageParam),
        "gemini": (genai.Tool, genai.Content),
        "mcp": (mcp.Tool, mcp.CallToolResult),
    }[dialect]
    return list(map(TypeAdapter, pair))


@functools.cache
def converse():
    import botocore.session

    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    return service.operation_model("Converse").input_shape


def check(dialect, tools=(), messages=()):
    require_sdks()
    if dialect == "bedrock":
        from botocore.validate import ParamValidator

        request = {"modelId": "m", "messages": list(messages)}
        request |= {"toolConfig": {"tools": tools}} if tools else {}
        report = ParamValidator().validate(request, converse())
        assert not report.has_errors(), report.generate_report()
        return
    for adapter, values in zip(adapters(dialect), (tools, messages), strict=True):
        for value in values:
            json.dumps(value, ensure_ascii=False).encode()
            found = consumed(adapter.validate_python(value))
            # A TypedDict drops the keys that it does not know.
            assert not isinstance(found, dict) or found == value


def written(dialect, *results):
    messages = write_results(iter(results), dialect)
    check(dialect, messages=messages)
    return messages


def declarations(dialect, tools):
    if dialect == "gemini":
        return tools[0]["functionDeclarations"]
    return [each.get("function") or each.get("toolSpec") or each for each in tools]


@tool(read_only=True)
def forecast(city: str, days: int = 1) -> dict[str, int]:
    """Tell the weather."""
    return {city: days}


@every_dialect
@pytest.mark.parametrize("strict", [False, True])
def test_tools_fit_the_sdk_and_are_renamed_only_where_they_must_be(dialect, strict):
    odd = [SchemaTool(name, "", {"type": "object"}, dict) for name in ("a.b", "3d", "x y")]
    tools = Toolkit([forecast, *odd]).schemas(dialect, strict=strict)
    check(dialect, tools=tools)
    found = declarations(dialect, tools)
    assert [each["name"] for each in found] == [
        "forecast",
        "a.b" if dialect in ("gemini", "mcp") else "a_b",
        "_3d" if dialect == "gemini" else "3d",
        "x_y",
    ]
    assert dialect == "mcp" or all(each["description"] for each in found)
    if strict and dialect not in ("gemini", "mcp"):
        assert found[0]["strict"] is True
    else:
        assert found[0].get("strict") is (False if dialect == "openai-responses" else None)


@every_dialect
def test_empty_input_is_written_as_an_empty_list(dialect):
    assert Toolkit().schemas(dialect) == write_results([], dialect) == []


@pytest.mark.parametrize(
    ("dialect", "flag"),
    [
        ("anthropic", "'is_error': True"),
        ("gemini", "'response': {'error': "),
        ("bedrock", "'status': 'error'"),
        ("mcp", "'isError': True"),
    ],
)
def test_an_error_is_flagged(dialect, flag):
    assert flag in repr(written(dialect, FAILED))
    assert flag not in repr(written(dialect, ok("fine")))


@every_dialect
@pytest.mark.parametrize("value", ["", " \n", [Text(""), Image(BYTES)], Image(b"")])
def test_no_blank_text_block_where_it_is_refused(dialect, value):
    shown = repr(written(dialect, ok(value)))
    if dialect in ("anthropic", "bedrock"):
        assert not re.search(r"'(text|content)': ('( |\\n)*'|\[\])", shown)


@every_dialect
@pytest.mark.parametrize("kind", MEDIA)
def test_media_are_sent_or_noted(dialect, kind):
    shown = repr(written(dialect, ok(["Look:", MEDIA[kind]]), FAILED, ok(MEDIA[kind])))
    sent = shown.count(repr(BYTES) if dialect == "bedrock" else base64.b64encode(BYTES).decode())
    assert (sent, shown.count("cannot be shown")) == (
        (0, 2) if kind in NOT_TAKEN[dialect] else (2, 0)
    )
    assert "Look:" in shown and "No such file." in shown


@every_dialect
@pytest.mark.parametrize("kind", ["text/plain", "text/csv", "application/json"])
def test_a_text_file_reaches_the_model(dialect, kind):
    assert "[1, 2]" in repr(written(dialect, ok(File(b"[1, 2]", kind, "numbers"))))


def test_chat_media_follow_the_last_tool_message():
    messages = written("openai", ok(Image(BYTES)), ok("fine"), ok(Image(BYTES)))
    assert [message["role"] for message in messages] == ["tool", "tool", "tool", "user"]
    assert [part["type"] for part in messages[3]["content"]] == ["text", "image_url"] * 2
    assert "id1 (files_read)" in messages[3]["content"][0]["text"]


def test_gemini_has_one_part_a_call_and_its_sdk_decodes_the_media():
    require_sdks()
    from google.genai.types import Content

    messages = written("gemini", ok([Image(BYTES), Audio(BYTES)]), ok([1]))
    first, second = map(Content.model_validate, messages)
    media, numbers = (part.function_response for part in first.parts)
    assert media.parts[0].inline_data.data == second.parts[1].inline_data.data == BYTES
    assert (numbers.name, numbers.response) == ("files_read", {"output": "[1]"})


def test_bedrock_documents_have_distinct_plain_names_and_text_beside_them():
    [message] = written("bedrock", *[ok([MEDIA["pdf"], MEDIA["pdf"]])] * 2)
    contents = [block["toolResult"]["content"] for block in message["content"]]
    names = {block["document"]["name"] for content in contents for block in content[1:]}
    assert len(names) == 4
    assert all(re.fullmatch(r"[\w()]+( [\w()]+)*", name, re.ASCII) for name in names)


@every_dialect
def test_the_model_reads_the_text_and_not_the_data(dialect):
    [message] = written(dialect, attrs.evolve(ok({"whole": 1}), text="shortened"))
    if dialect == "mcp":
        assert message.pop("structuredContent") == {"whole": 1}
    assert "shortened" in repr(message) and "whole" not in repr(message)


def test_only_an_object_is_structured_content():
    assert not any("structuredContent" in m for m in written("mcp", ok([1]), ok("a"), FAILED))


@every_dialect
def test_a_suspended_result_is_refused(dialect):
    with pytest.raises(DefinitionError, match="settle it first"):
        write_results([ok("fine"), attrs.evolve(ok(""), status="suspended")], dialect)
