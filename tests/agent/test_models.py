import json

import anthropic
import anyio
import httpx2
import openai
import pytest

from tool4py import DefinitionError, Image, Text
from tool4py.agent import Anthropic, Event, OpenAIChat, OpenAIResponses, Usage
from tool4py.agent._sdk_model import _stop_if_out_of_quota

pytestmark = pytest.mark.anyio

APIS = {"openai-chat": OpenAIChat, "openai-responses": OpenAIResponses}
APIS["anthropic-messages"] = Anthropic
each_model = pytest.mark.parametrize("cls", APIS.values())
CUT = '{"a": 1, "b": "hal'


async def ask(model, history=(), tools=(), events=None):
    async def emit(event):
        if events is not None:
            events.append(event)

    messages = [model.user_message([Text("Hi")]), *history]
    return await model.complete("Be brief.", messages, list(tools), emit)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def piece(arguments, name=None, **rest):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **rest}])


def block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
    ]


def calling(cls, arguments="{}", cut_off=False, name="f"):
    """A stream with some text and one call. Its last event is the only sign of its end."""
    usage = {"input_tokens": 3, "output_tokens": 7}
    if cls is OpenAIChat:
        end = chunk("length" if cut_off else "tool_calls")
        end["usage"] = {"prompt_tokens": 3, "completion_tokens": 7}
        return [chunk(content="Hm"), piece(arguments, name, id="c", index=0), end]
    if cls is Anthropic:
        stop = {"stop_reason": "max_tokens" if cut_off else "tool_use"}
        call = {"type": "tool_use", "id": "c", "name": name, "input": {}}
        return [
            *block(0, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Hm"}),
            *block(1, call, {"type": "input_json_delta", "partial_json": arguments}),
            {"type": "message_delta", "delta": stop, "usage": usage},
        ]
    said = {"type": "message", "content": [{"type": "output_text", "text": "Hm"}]}
    call = {"type": "function_call", "call_id": "c", "name": name, "arguments": arguments}
    done = {"type": "response.output_item.done", "output_index": 1, "item": call}
    end = "response.incomplete" if cut_off else "response.completed"
    return [
        {"type": "response.output_text.delta", "delta": "Hm"},
        {"type": "response.output_item.done", "output_index": 0, "item": said},
        {"type": "response.output_item.added", "output_index": 1, "item": call},
        {"type": "response.function_call_arguments.delta", "output_index": 1, "delta": arguments},
        *([] if cut_off else [done]),
        {"type": end, "response": {"usage": usage}},
    ]


def parsed(arguments):
    return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments


def replayed(completion):
    """The id, name and arguments of each call in the history."""
    found = []
    for message in completion.messages:
        for call in message.get("tool_calls", ()):
            function = call["function"]
            found.append((call["id"], function["name"], json.loads(function["arguments"])))
        if message.get("type") == "function_call":
            found.append((message["call_id"], message["name"], json.loads(message["arguments"])))
        if isinstance(message.get("content"), list):
            uses = [part for part in message["content"] if part["type"] == "tool_use"]
            found += [(use["id"], use["name"], use["input"]) for use in uses]
    return found


def values(data, key):
    if isinstance(data, dict):
        yield from [data[key]] if data.get(key) else []
        data = list(data.values())
    for inner in data if isinstance(data, list) else ():
        yield from values(inner, key)


async def test_every_recording_is_read_and_can_be_replayed(provider, corpus):
    rows = {n: row for n, row in corpus.json("wire/expected.json").items() if row["api"] in APIS}
    assert len(rows) == 17
    for name, row in rows.items():
        body = (corpus.folder / "wire" / name).read_bytes()
        model = APIS[row["api"]]("m", base_url=provider.url, stream=row["streamed"])
        provider.reply(body, row["status"])
        if "error" in name:
            with pytest.raises(openai.APIError, match=r"validation failed|reasoning"):
                await ask(model)
            continue
        events = []
        done = await ask(model, events=events)
        got = [(call.id, call.name, parsed(call.arguments)) for call in done.calls]
        wanted = zip(row["tool_calls"], done.calls, strict=True)
        assert got == [(w["id"] or c.id, w["name"], w["arguments"]) for w, c in wanted], name
        assert replayed(done) == got
        assert all(call.id and not call.truncated for call in done.calls)
        # This one recording counts no tokens.
        assert done.usage.output_tokens or name == "openai-responses/parallel.json"
        assert "".join(event.text for event in events if event.kind == "text") == done.text

        provider.reply(body)
        await ask(model, done.messages)
        sent = provider.bodies[-1]
        assert (sent.get("input") or sent["messages"])[-len(done.messages) :] == done.messages
        if row["streamed"]:
            lines = [line[6:] for line in body.splitlines() if line.startswith(b"data: {")]
            source = [e for e in map(json.loads, lines) if e.get("type", "").endswith("item.done")]
        else:
            source = json.loads(body)
        for key in ("signature", "encrypted_content", "reasoning_content", "extra_content"):
            assert list(values(sent, key)) == list(values(source, key)), name


A, B = '{"x": 1}', '{"x": 2}'
QUIRKS = {
    "no index": [piece(A, "f", id="a"), piece(B[:3], "f", id="b"), piece(B[3:])],
    "index 0": [piece(A, "f", id="a", index=0), piece(B, "f", id="b", index=0)],
    "index 0 and no ids": [piece(A, "f", id="", index=0), piece(B, "f", id="", index=0)],
    "one id": [piece(A, "f", id="a", index=0), piece(B, "f", id="a", index=1)],
    "objects": [piece({"x": 1}, "f", id="a", index=0), piece({"x": 2}, "f", id="b", index=1)],
    "empty ids and nulls, interleaved": [
        piece(None, "f", id="a", index=0),
        piece("", "f", id="b", index=1),
        piece(A, id="", index=0),
        piece(B, "", id="", index=1),
        piece(None, id="", index=1),
    ],
    "names repeated": [
        piece(A[:3], "f", id="a", index=0),
        piece(A[3:], "f", id="a", index=0),
        piece("", "f", id="", index=0),
        piece(B, "f", id="b", index=1),
    ],
}


@pytest.mark.parametrize("end", [[chunk("stop")], ["[DONE]"]], ids=["stop", "no finish reason"])
@pytest.mark.parametrize("quirk", QUIRKS)
async def test_calls_are_told_apart(provider, quirk, end):
    provider.reply(QUIRKS[quirk] + end)
    done = await ask(OpenAIChat("m", base_url=provider.url))
    assert [(c.name, c.arguments, c.truncated) for c in done.calls] == [
        ("f", A, False),
        ("f", B, False),
    ]
    ids = [call.id for call in done.calls]
    assert all(ids) and len(set(ids)) == 2
    assert [id for id, _, _ in replayed(done)] == ids
    assert [call["type"] for call in done.messages[0]["tool_calls"]] == ["function"] * 2
    assert done.messages[0]["content"] == ""


@each_model
@pytest.mark.parametrize("arguments", ["{'a': 1}", "[1]", '{"a": NaN}', '{"a": 1e999}', ""])
async def test_bad_arguments_reach_the_tool_but_not_the_history(provider, cls, arguments):
    provider.reply(calling(cls, arguments, name="no such"))
    done = await ask(cls("m", base_url=provider.url))
    assert (done.calls[0].name, done.calls[0].arguments or "") == ("no such", arguments)
    assert replayed(done) == [("c", "no_such", {})]


@each_model
async def test_a_lone_surrogate_can_be_sent_back(provider, cls):
    model = cls("m", base_url=provider.url)
    provider.reply(calling(cls, '{"a": "\\ud83d"}'))
    provider.reply(calling(cls))
    await ask(model, (await ask(model)).messages)


@each_model
async def test_a_cut_off_call_is_truncated(provider, cls):
    provider.reply(calling(cls, CUT, cut_off=True))
    done = await ask(cls("m", base_url=provider.url))
    assert [(call.arguments, call.truncated) for call in done.calls] == [(CUT, True)]
    assert replayed(done) == [("c", "f", {})]


@each_model
@pytest.mark.parametrize("limit", [7, 8])
async def test_a_used_up_limit_is_a_cut_too(provider, cls, limit):
    provider.reply(calling(cls))
    option = "max_output_tokens" if cls is OpenAIResponses else "max_tokens"
    done = await ask(cls("m", base_url=provider.url, **{option: limit}))
    assert done.calls[0].truncated == (limit == 7)


@each_model
async def test_an_id_from_an_earlier_turn_is_replaced(provider, cls):
    model = cls("m", base_url=provider.url)
    provider.reply(calling(cls))
    provider.reply(calling(cls))
    done = await ask(model, (await ask(model)).messages)
    assert replayed(done)[0][0] == done.calls[0].id != "c"


@each_model
async def test_a_429_is_retried(provider, cls):
    provider.reply({"error": {"message": "slow down"}}, 429)
    provider.reply(calling(cls))
    events = []
    done = await ask(cls("m", base_url=provider.url), events=events)
    assert (done.text, done.usage, events) == (
        "Hm",
        Usage(input_tokens=3, output_tokens=7),
        [Event("text", "Hm")],
    )


@pytest.mark.parametrize("cls", [OpenAIChat, OpenAIResponses])
@pytest.mark.parametrize(
    "error", [{"type": "insufficient_quota"}, {"code": "project_spend_limit_exceeded"}]
)
async def test_an_exhausted_quota_is_not_retried(provider, cls, error):
    provider.reply(b"<html>Slow down", 429)
    provider.reply({"error": {"message": "Check your billing", **error}}, 429)
    provider.reply(calling(cls))
    with pytest.raises(openai.RateLimitError, match="billing"):
        await ask(cls("m", base_url=provider.url))
    assert len(provider.bodies) == 2


@pytest.mark.parametrize("host", ["api.openai.com", "dashscope-intl.aliyuncs.com"])
async def test_dashscopes_insufficient_quota_is_a_rate_limit(host):
    body, request = (
        {"error": {"code": "insufficient_quota"}},
        httpx2.Request("POST", f"https://{host}"),
    )
    await _stop_if_out_of_quota(response := httpx2.Response(429, json=body, request=request))
    assert ("x-should-retry" in response.headers) == (host == "api.openai.com")


@each_model
async def test_a_stalled_stream_times_out(provider, cls):
    provider.reply(calling(cls, CUT)[:-1], then="stall")
    with pytest.raises((openai.APITimeoutError, anthropic.APITimeoutError)):
        await ask(cls("m", base_url=provider.url, timeout=0.5))


@each_model
async def test_a_stalled_stream_can_be_cancelled(provider, cls):
    provider.reply(calling(cls, CUT)[:-1], then="stall")

    async def emit(event):
        scope.cancel()

    with anyio.CancelScope() as scope:
        await cls("m", base_url=provider.url).complete("", [], [], emit)
    assert scope.cancelled_caught


@each_model
@pytest.mark.parametrize("then", [None, "drop"])
async def test_a_stream_cut_mid_call_raises(provider, cls, then):
    provider.reply(calling(cls, CUT)[:-1], then=then)
    dropped = (openai.APIConnectionError, anthropic.APIConnectionError)
    with pytest.raises(dropped if then else ConnectionError):
        await ask(cls("m", base_url=provider.url))


@each_model
def test_one_model_works_on_several_loops(provider, cls):
    model = cls("m", base_url=provider.url)
    for backend in ("asyncio", "trio", "asyncio", "asyncio"):
        provider.reply(calling(cls))
        assert anyio.run(ask, model, backend=backend).text == "Hm"


@each_model
@pytest.mark.parametrize("key", [None, "", "given-key"])
async def test_the_environments_key_is_not_sent_to_another_server(provider, cls, key, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "made-up-secret")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "made-up-secret")
    provider.reply(calling(cls))
    model = cls("m", base_url=provider.url, api_key=key)
    await ask(model)
    assert "made-up-secret" not in str(provider.headers[0])
    assert ("given-key" in str(provider.headers[0])) == bool(key)
    assert repr(model) == f"{cls.__name__}('m')"


@each_model
async def test_a_given_client_is_sent_the_options_and_images(provider, cls):
    make = anthropic.AsyncAnthropic if cls is Anthropic else openai.AsyncOpenAI
    async with make(base_url=provider.url, api_key="k") as client:
        with pytest.raises(DefinitionError):
            cls("m", client=client, api_key="k")
        model = cls("m", client=client, tool_choice="auto", extra_body={"seed": 1})
        provider.reply(calling(cls))
        await ask(model, [model.user_message([Text("See"), Image(b"png")])])
        assert not client.is_closed()
    [sent] = provider.bodies
    assert sent["seed"] == 1 and not {"tools", "tool_choice"} & set(sent)
    assert "cG5n" in str(sent) and "Be brief." in str(sent)


async def test_streamed_reasoning_and_signatures_are_echoed(provider):
    extra = {"google": {"thought_signature": "s"}}
    thoughts = [chunk(reasoning_content="a"), chunk(reasoning_content="b")]
    provider.reply([*thoughts, piece("{}", "f", extra_content=extra), "[DONE]"])
    events = []
    [message] = (await ask(OpenAIChat("m", base_url=provider.url), events=events)).messages
    assert message["reasoning_content"] == "ab"
    assert message["tool_calls"][0]["extra_content"] == extra
    assert events == [Event("thinking", "a"), Event("thinking", "b")]


async def test_streamed_thinking_blocks_are_echoed(provider):
    hidden = {"type": "redacted_thinking", "data": "x"}
    thought = {"type": "thinking_delta", "thinking": "So"}
    signed = {"type": "signature_delta", "signature": "s"}
    thinking = block(0, {"type": "thinking", "thinking": ""}, thought, signed) + block(1, hidden)
    provider.reply(thinking + calling(Anthropic))
    done = await ask(Anthropic("m", base_url=provider.url))
    whole = {"type": "thinking", "thinking": "So", "signature": "s"}
    assert done.messages[0]["content"][:2] == [whole, hidden]


@each_model
async def test_a_turn_of_only_thinking_is_left_out(provider, cls):
    bodies = {
        OpenAIChat: {"choices": [{"message": {"content": None, "reasoning": "So"}}]},
        OpenAIResponses: {"output": [{"type": "reasoning", "summary": [{"text": "So"}]}]},
        Anthropic: {"content": [{"type": "thinking", "thinking": "So"}]},
    }
    provider.reply(bodies[cls])
    events = []
    done = await ask(cls("m", base_url=provider.url, stream=False), events=events)
    assert (done.messages, events) == ([], [Event("thinking", "So")])


async def test_thinking_bound_to_old_tools_is_dropped(provider):
    model = Anthropic("m", base_url=provider.url, extra_headers={"Anthropic-Beta": "mine"})
    provider.reply({"error": {"message": "Invalid `signature` in `thinking` block"}}, 400)
    for _ in range(2):
        provider.reply(calling(Anthropic))
        await ask(model)
    drop = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert [body.get("thinking") for body in provider.bodies] == [None, drop, drop]
    assert provider.headers[-1]["anthropic-beta"] == "mine,thinking-binding-controls-2026-08-01"


async def test_a_paused_turn_goes_on(provider):
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    provider.reply({"content": [search], "stop_reason": "pause_turn"})
    provider.reply({"content": [found, {**search, "id": "cut"}], "stop_reason": "max_tokens"})
    model = Anthropic("m", base_url=provider.url, stream=False, tools=[{"name": "web_search"}])
    done = await ask(model, tools=[{"name": "f"}])
    assert (done.calls, done.messages[0]["content"]) == ([], [search, found])
    assert provider.bodies[1]["messages"][-1]["content"] == [search]
    assert provider.bodies[1]["tools"] == [{"name": "f"}, {"name": "web_search"}]


async def test_no_message_stays_between_calls(provider):
    call = {"type": "function_call", "name": "f", "arguments": "{}"}
    provider.reply({"output": [call, {"type": "message", "content": []}, call]})
    done = await ask(OpenAIResponses("m", base_url=provider.url, stream=False))
    assert [item["type"] for item in done.messages] == ["message", *["function_call"] * 2]


@pytest.mark.parametrize(
    "event",
    [
        {"type": "error", "message": "broke"},
        {"type": "response.failed", "response": {"error": {"message": "broke"}}},
    ],
)
async def test_a_failed_response_raises(provider, event):
    provider.reply([event])
    with pytest.raises(openai.APIError, match="broke"):
        await ask(OpenAIResponses("m", base_url=provider.url))
