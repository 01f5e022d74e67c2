"""What the three models make of replies that are failed, paused, forced or not theirs to answer."""

import pytest

from tests.agent.test_models import ask, block, calling, chunk, each_model, piece
from tool4py import DefinitionError, Image, ToolCall, Toolkit, tool
from tool4py.agent import Agent, Anthropic, Completion, Event, OpenAIChat, OpenAIResponses, Usage

pytestmark = pytest.mark.anyio

CALL = '{"name": "f", "arguments": {}}'


def said(text, **more):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **more}


def whole(cls, text="Done.", stop=None, calls=False):
    """A reply that is not streamed."""
    if cls is OpenAIChat:
        made = [{"id": "c", "function": {"name": "f", "arguments": "{}"}}] * calls
        message = {"content": text, "tool_calls": made}
        return {"choices": [{"message": message, "finish_reason": stop}]}
    if cls is Anthropic:
        made = [{"type": "tool_use", "id": "c", "name": "f", "input": {}}] * calls
        return {"content": [{"type": "text", "text": text}, *made], "stop_reason": stop}
    made = [{"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}] * calls
    details = {"status": "incomplete", "incomplete_details": {"reason": stop}}
    return {"output": [said(text), *made], **(details if stop else {})}


def agent_on(provider, cls, ran, **options):
    @tool
    def f() -> list[Image]:
        ran.append("f")
        return [Image(b"png")]

    return Agent(cls("m", base_url=provider.url, stream=False, **options), Toolkit([f]))


@each_model
@pytest.mark.parametrize("calls", [False, True])
async def test_an_unknown_stop_reason_is_incomplete_unless_it_is_declared(provider, cls, calls):
    ran = []
    provider.reply(whole(cls, stop="fine", calls=calls))
    reply = await agent_on(provider, cls, ran).session().send("Hi")
    assert (reply.status, reply.stop_reason, ran) == ("incomplete", "fine", [])
    provider.reply(whole(cls, stop="fine", calls=calls))
    provider.reply(whole(cls, stop="fine"))
    reply = await agent_on(provider, cls, ran, good_stop_reasons=["fine"]).session().send("Hi")
    assert (reply.status, ran) == ("done", ["f"] * calls)
    with pytest.raises(DefinitionError, match="takes a list"):
        cls("m", base_url=provider.url, good_stop_reasons="fine")


@each_model
@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"Let me see. <tool_call>{CALL}</tool_call>", "incomplete"),
        ("[TOOL_CALLS]f{}", "incomplete"),
        ("<function=f>{}</function>", "incomplete"),
        (CALL, "incomplete"),
        (f"{CALL}\n</tool_call>", "incomplete"),
        (f"<TOOLCALL>[{CALL}]", "incomplete"),
        ('<tool_call name="f">{}', "incomplete"),
        ("<start_function_call>call:f{}", "incomplete"),
        ("<\uff5cDSML\uff5cfunction_calls>", "incomplete"),
        ("<tool_call> f days=3</tool_call>", "incomplete"),
        ("Qwen puts a call between <tool_call> and </tool_call> tags.", "done"),
        ("A call begins with `<tool_call>`.", "done"),
        ('{"name": "Ana", "age": 3}', "done"),
    ],
)
async def test_a_call_that_is_left_in_the_text_is_not_run(provider, cls, text, status):
    ran = []
    provider.reply(whole(cls, text))
    reply = await agent_on(provider, cls, ran).session().send("Hi")
    assert (reply.status, reply.text, ran) == (status, text, [])


@pytest.mark.parametrize(
    "choices",
    [
        [{"message": {"content": "Hm"}}, *whole(OpenAIChat, calls=True)["choices"]],
        [{"message": {"function_call": {"name": "f", "arguments": "{}"}}}],
        [{"message": {"reasoning_content": f"<tool_call>{CALL}"}, "finish_reason": "stop"}],
        [{"message": {"content": "Hm"}, "finish_reason": "tool_calls"}],
        [{"message": {"refusal": "No."}, "finish_reason": "stop"}],
    ],
)
async def test_a_lost_call_or_a_refusal_in_chat_is_incomplete(provider, choices):
    provider.reply({"choices": choices})
    done = await ask(OpenAIChat("m", base_url=provider.url, stream=False))
    assert (done.incomplete, done.calls) == (True, [])


async def test_a_call_in_a_second_streamed_choice_is_lost(provider):
    second = piece("{}", "f", id="a", index=0)
    second["choices"][0]["index"] = 1
    provider.reply([chunk(content="Hm"), second, chunk("stop")])
    done = await ask(OpenAIChat("m", base_url=provider.url))
    assert (done.incomplete, done.calls, done.text) == (True, [], "Hm")


@pytest.mark.parametrize(
    "item",
    [
        {"type": "custom_tool_call", "call_id": "x", "name": "f", "input": "1"},
        {"type": "mcp_approval_request", "id": "x"},
        {"type": "shell_call", "call_id": "x"},
        {"type": "tool_search_call", "call_id": "x", "execution": "client"},
    ],
)
async def test_an_item_that_needs_another_answer_is_incomplete_and_not_replayed(provider, item):
    provider.reply({"output": [said("Hm"), {"type": "reasoning", "summary": []}, item]})
    done = await ask(OpenAIResponses("m", base_url=provider.url, stream=False))
    assert (done.incomplete, done.messages) == (True, [said("Hm")])


async def test_an_item_that_the_server_has_answered_is_kept(provider):
    output = [{"type": kind, "call_id": "x"} for kind in ("shell_call", "shell_call_output")]
    provider.reply({"output": [*output, said("Done.")]})
    done = await ask(OpenAIResponses("m", base_url=provider.url, stream=False))
    assert (done.incomplete, done.messages) == (False, [*output, said("Done.")])


@pytest.mark.parametrize("stream", [False, True])
async def test_commentary_is_replayed_but_is_not_part_of_the_answer(provider, stream):
    output = [said("Looking.", phase="commentary"), said("42", phase="final_answer")]
    chunks = [
        {"type": f"response.{kind}", "output_index": index, **fields}
        for index, item in enumerate(output)
        for kind, fields in [
            ("output_item.added", {"item": {**item, "content": []}}),
            ("output_text.delta", {"delta": item["content"][0]["text"]}),
            ("output_item.done", {"item": item}),
        ]
    ]
    ended = [*chunks, {"type": "response.completed", "response": {}}]
    provider.reply(ended if stream else {"output": output})
    events = []
    done = await ask(OpenAIResponses("m", base_url=provider.url, stream=stream), events=events)
    assert (done.text, done.messages) == ("42", output)
    assert events == [Event("thinking", "Looking."), Event("text", "42")]


ALLOWED = {"type": "allowed_tools", "tools": []}


@pytest.mark.parametrize(
    ("cls", "forced", "free"),
    [
        (OpenAIChat, "required", "auto"),
        (OpenAIChat, {"type": "function", "function": {"name": "f"}}, "auto"),
        (OpenAIResponses, {"type": "function", "name": "f"}, "auto"),
        (OpenAIResponses, {**ALLOWED, "mode": "required"}, {**ALLOWED, "mode": "auto"}),
        (Anthropic, {"type": "tool", "name": "f"}, {"type": "auto"}),
        (
            Anthropic,
            {"type": "any", "disable_parallel_tool_use": True},
            {"type": "auto", "disable_parallel_tool_use": True},
        ),
    ],
)
@pytest.mark.parametrize("in_body", [False, True])
async def test_a_forced_choice_holds_for_each_messages_first_step(
    provider, cls, forced, free, in_body
):
    option = {"tool_choice": forced}
    session = agent_on(
        provider, cls, [], **({"extra_body": option} if in_body else option)
    ).session()
    for _ in range(2):
        provider.reply(whole(cls, calls=True))
        provider.reply(whole(cls))
        await session.send("Hi")
    assert [body["tool_choice"] for body in provider.bodies] == [forced, free] * 2


async def test_a_forced_choice_holds_when_the_first_step_is_asked_for_again(provider):
    session = agent_on(provider, OpenAIChat, [], tool_choice="required").session()
    for reply in {"stop": "abort"}, {"calls": True}, {}:
        provider.reply(whole(OpenAIChat, **reply))
    await session.send("Hi")
    await session.resume()
    assert [body["tool_choice"] for body in provider.bodies] == ["required", "required", "auto"]


async def test_the_container_and_the_compaction_go_back_also_after_restore(provider):
    summary = {"type": "compaction_delta", "content": "So far.", "encrypted_content": "x"}
    stop = {"stop_reason": "compaction", "container": {"id": "box", "expires_at": "2027-01-01"}}
    compacted = block(0, {"type": "compaction", "content": None}, summary)
    answer = block(0, {"type": "text", "text": "Done."})
    answer.append({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})
    for events in ([*compacted, {"type": "message_delta", "delta": stop}], answer, answer, answer):
        provider.reply(events)
    agent = Agent(Anthropic("m", base_url=provider.url), Toolkit())
    session = agent.session()
    assert (await session.send("Hi")).text == "Done."
    await agent.restore(session.dump()).send("More")
    await agent.session().send("Another conversation")
    assert [body.get("container") for body in provider.bodies] == [None, "box", "box", None]
    kept = {"type": "compaction", "content": "So far.", "encrypted_content": "x"}
    content = [kept, {"type": "text", "text": "Done."}]
    assert provider.bodies[2]["messages"][1] == {"role": "assistant", "content": content}


async def test_a_container_that_has_expired_is_given_up(provider):
    skills = {"skills": [{"type": "anthropic", "skill_id": "pdf"}]}
    session = agent_on(provider, Anthropic, [], container=skills).session()
    provider.reply({**whole(Anthropic), "container": {"id": "box"}})
    provider.reply({"error": {"message": "The container has expired"}}, 400)
    provider.reply(whole(Anthropic))
    provider.reply(whole(Anthropic))
    for _ in range(3):
        assert (await session.send("Hi")).status == "done"
    sent = [body["container"] for body in provider.bodies]
    assert sent == [skills, {**skills, "id": "box"}, skills, skills]


async def test_a_turn_that_never_stops_pausing_is_incomplete(provider):
    for _ in range(10):
        provider.reply(whole(Anthropic, stop="pause_turn"))
    assert (await ask(Anthropic("m", base_url=provider.url, stream=False))).incomplete


@each_model
async def test_cached_tokens_are_a_part_of_the_input(provider, cls):
    usage = {
        OpenAIChat: {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4}},
        OpenAIResponses: {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}},
        Anthropic: {"input_tokens": 5, "cache_read_input_tokens": 4},
    }
    provider.reply({**whole(cls), "usage": usage[cls]})
    done = await ask(cls("m", base_url=provider.url, stream=False))
    assert done.usage == Usage(input_tokens=9, cached_tokens=4)


@each_model
async def test_a_stream_with_two_readings_runs_nothing(provider, cls):
    provider.reply(calling(cls, '{"a": 1}{"a": 2}'))
    done = await ask(cls("m", base_url=provider.url))
    assert (done.incomplete, done.stop_reason) == (True, "ambiguous_stream")
    assert done.calls[0].truncated


@pytest.mark.parametrize(("reason", "incomplete"), [(None, False), ("eos", False), ("abort", True)])
def test_a_users_own_model_needs_only_to_give_the_stop_reason(reason, incomplete):
    done = Completion(
        messages=[], text="", calls=[ToolCall("f")], usage=Usage(), stop_reason=reason
    )
    assert done.incomplete == done.calls[0].truncated == incomplete
