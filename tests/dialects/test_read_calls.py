import json

import pytest

from tests.dialects.sdks import require_sdks
from tool4py import DefinitionError, ToolCall, Toolkit, read_calls, tool, write_results

MODELS = ["openai", "openai-responses", "anthropic", "gemini", "bedrock"]
APIS = {"openai-chat": "openai", "anthropic-messages": "anthropic", "bedrock-converse": "bedrock"}


def reply(dialect, ids=("a", "b"), cut=False):
    """A response that calls `echo` once for each id, with n = 0, 1 and so on."""

    def calls(id_key, arguments_key, form=dict, **more):
        return [
            {"name": "echo", arguments_key: form({"n": n}), **more}
            | ({} if id is None else {id_key: id})
            for n, id in enumerate(ids)
        ]

    if dialect == "openai":
        made = [
            {"id": call.pop("id", None), "function": call}
            for call in calls("id", "arguments", json.dumps)
        ]
        message = {"role": "assistant", "content": None, "tool_calls": made}
        return {"choices": [{"message": message, "finish_reason": "length" if cut else "stop"}]}
    if dialect == "openai-responses":
        made = calls("call_id", "arguments", json.dumps, type="function_call", id="fc")
        output = [{"type": "mcp_call", "name": "remote", "arguments": "{}"}, *made]
        return {"output": output, "status": "incomplete" if cut else "completed"}
    if dialect == "gemini":
        parts = [{"toolCall": {"id": "s"}}, *({"functionCall": c} for c in calls("id", "args"))]
        stop = "MAX_TOKENS" if cut else "STOP"
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": stop}]
        }
    stop = "max_tokens" if cut else "tool_use"
    server = {"type": "server_tool_use", "name": "search", "input": {}}
    if dialect == "anthropic":
        content = [server, *calls("id", "input", type="tool_use")]
        return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop}
    content = [{"toolUse": use} for use in (server, *calls("toolUseId", "input"))]
    return {"output": {"message": {"role": "assistant", "content": content}}, "stopReason": stop}


BARE = {
    "openai": reply("openai")["choices"][0]["message"],
    "anthropic": {"role": "assistant", "content": reply("anthropic")["content"]},
    "gemini": reply("gemini")["candidates"][0]["content"],
    "bedrock": reply("bedrock")["output"]["message"],
}


def forms(dialect, body):
    """The body, the SDK's object as its client builds it, and that object's dump."""
    require_sdks()
    from anthropic.types import Message
    from google.genai.types import GenerateContentResponse
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    if dialect == "bedrock":
        return [body]  # boto3 gives dicts.
    if dialect == "gemini":
        built = GenerateContentResponse.model_validate(body)
    else:
        classes = {"openai": ChatCompletion, "openai-responses": Response, "anthropic": Message}
        built = classes[dialect].construct(**body)
    return [body, built, built.model_dump(warnings=False)]


def parsed(arguments):
    return json.loads(arguments) if isinstance(arguments, str) else arguments


def test_recorded_responses_give_their_recorded_calls(corpus):
    whole = {k: v for k, v in corpus.json("wire/expected.json").items() if not v["streamed"]}
    assert len(whole) >= 14
    for name, expected in whole.items():
        dialect, body = APIS.get(expected["api"], expected["api"]), corpus.json(f"wire/{name}")
        if expected["status"] != 200:
            with pytest.raises(DefinitionError, match="this is an error"):
                read_calls(body, dialect)
            continue
        for form in forms(dialect, body):
            calls = read_calls(form, dialect)
            found = [{"id": c.id, "name": c.name, "arguments": parsed(c.arguments)} for c in calls]
            assert found == expected["tool_calls"], name
            assert not any(call.truncated for call in calls)
            for other in {*MODELS, "mcp"} - {dialect}:
                with pytest.raises(DefinitionError, match=f"looks like '{dialect}'"):
                    read_calls(form, other)


@pytest.mark.parametrize("dialect", MODELS)
@pytest.mark.parametrize("cut", [False, True])
def test_only_the_last_call_of_a_cut_off_response_is_truncated(dialect, cut):
    for form in forms(dialect, reply(dialect, cut=cut)):
        assert [call.truncated for call in read_calls(form, dialect)] == [False, cut]


@pytest.mark.parametrize("dialect", MODELS)
def test_server_tools_are_not_calls(dialect):
    for form in forms(dialect, reply(dialect, ids=(), cut=True)):
        assert read_calls(form, dialect) == []


def test_a_call_marked_incomplete_is_truncated_and_its_text_is_kept():
    response = reply("openai-responses")
    response["output"][1] |= {"status": "incomplete", "arguments": '{"n": 1'}
    assert read_calls(response, "openai-responses") == [
        ToolCall("echo", '{"n": 1', "a", truncated=True),
        ToolCall("echo", '{"n": 1}', "b"),
    ]


def answers(dialect, messages):
    if dialect == "openai":
        return [(m["tool_call_id"], m["content"]) for m in messages]
    if dialect == "openai-responses":
        return [(m["call_id"], m["output"]) for m in messages]
    [message] = messages
    if dialect == "anthropic":
        return [(b["tool_use_id"], b["content"]) for b in message["content"]]
    if dialect == "gemini":
        found = [part["functionResponse"] for part in message["parts"]]
        return [(r.get("id"), r["response"]["output"]) for r in found]
    found = [block["toolResult"] for block in message["content"]]
    return [(r["toolUseId"], r["content"][0]["text"]) for r in found]


@pytest.mark.parametrize("dialect", MODELS)
def test_missing_empty_and_repeated_ids_each_get_a_result_in_order(dialect):
    @tool
    def echo(n: int) -> int:
        return n

    response = reply(dialect, ids=(None, "", "x", "x"))
    turn = Toolkit([echo]).sync.respond(response, dialect)
    blank = {"gemini": [None, None], "bedrock": ["call_1", "call_2"]}.get(dialect, ["", ""])
    assert answers(dialect, turn.messages) == list(zip([*blank, "x", "x"], "0123", strict=True))
    assert response == reply(dialect, ids=(None, "", "x", "x"))


@pytest.mark.parametrize("dialect", BARE)
def test_a_bare_message_is_read_by_its_own_dialect_alone(dialect):
    assert [call.id for call in read_calls(BARE[dialect], dialect)] == ["a", "b"]
    for other in {*MODELS, "mcp"} - {dialect}:
        with pytest.raises(DefinitionError):
            read_calls(BARE[dialect], other)


@pytest.mark.parametrize(
    ("dialect", "response"),
    [
        ("openai", {"role": "assistant", "content": "Hello"}),
        ("openai", {"choices": []}),
        ("anthropic", {"role": "assistant", "content": "Hello"}),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}),
        ("gemini", {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}),
        ("bedrock", {"role": "assistant", "content": [{"text": "Hello"}]}),
    ],
)
def test_a_response_may_have_no_calls(dialect, response):
    assert read_calls(response, dialect) == []


@pytest.mark.parametrize("dialect", [*MODELS, "mcp"])
def test_what_is_not_a_response_is_refused(dialect):
    chunk = {"object": "chat.completion.chunk", "choices": [{"delta": {}}]}
    user = {"role": "user", "content": [{"type": "text", "text": "Hello"}]}
    for wrong in (None, 3, "{}", {}, [], object(), chunk, user, {"method": "tools/list"}):
        with pytest.raises(DefinitionError, match="expects"):
            read_calls(wrong, dialect)


def test_a_call_without_a_function_is_still_a_call():
    made = [{"id": "a"}, {"id": "b", "type": "custom", "custom": {"name": "sql", "input": "x"}}]
    calls = read_calls({"role": "assistant", "tool_calls": made}, "openai")
    assert calls == [ToolCall("", None, "a"), ToolCall("sql", "x", "b")]


def test_a_call_is_read_from_an_mcp_request_or_its_params():
    types = pytest.importorskip("mcp.types")

    params = {"name": "echo", "arguments": {"n": 1}}
    request = {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
    for form in (request, types.JSONRPCRequest(**request)):
        assert read_calls(form, "mcp") == [ToolCall("echo", {"n": 1}, "0")]
    built = types.CallToolRequestParams(**params)
    for form in (params, built, types.CallToolRequest(params=built)):
        assert read_calls(form, "mcp") == [ToolCall("echo", {"n": 1})]


def test_an_unknown_dialect_lists_the_known():
    for use in (lambda: read_calls({}, "claude"), lambda: write_results([], "claude")):
        with pytest.raises(DefinitionError, match=r"'openai-responses', 'anthropic'"):
            use()


def test_a_call_that_the_provider_gave_up_on_is_not_whole():
    use = {"type": "tool_use", "id": "1", "name": "pay", "input": {}}
    message = {"role": "assistant", "content": [use], "stop_reason": "schema_enforcement_failed"}
    assert read_calls(message, "anthropic")[0].truncated
    output = {"message": {"content": [{"toolUse": {"toolUseId": "1", "name": "pay", "input": {}}}]}}
    for stop in ("malformed_tool_use", "malformed_model_output"):
        assert read_calls({"output": output, "stopReason": stop}, "bedrock")[0].truncated
