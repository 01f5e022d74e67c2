"""`on_suspend="continue"`."""

import json
import uuid

import attrs
import pytest

from tests.agent.test_format import MODELS, turn
from tool4py import DefinitionError, Suspend, ToolCall, Toolkit, ToolParam, injected, param, tool
from tool4py.agent import Agent, Completion, Usage
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio

PAY = ToolCall("pay", {"cents": 5})


@tool(requires_approval=True)
def pay(cents: int, currency: str = "EUR", log: list = injected()) -> str:
    log.append(cents)
    return f"Paid {cents}."


@tool
def note(log: list = injected()) -> str:
    log.append("note")
    return "Noted."


def start(*turns, tools=(pay, note)):
    log, model = [], ScriptedModel(*turns)
    agent = Agent(model, Toolkit(tools, context=[log]), on_suspend="continue")
    return agent, agent.session(), log


def carriers(messages, text="Paid 5."):
    return [message["role"] for message in messages if text in json.dumps(message)]


def steps(dialect, messages):
    """Each call, result and piece of talk of a request, in order, with who it is from."""
    for m in messages:
        if dialect == "anthropic":
            for b in m["content"]:
                kind = {"tool_use": "call", "tool_result": "result"}.get(b["type"], m["role"])
                assert m["role"] == {"call": "assistant", "result": "user"}.get(kind, kind)
                yield kind, b.get("id") or b.get("tool_use_id"), json.dumps(b)
        elif "call_id" in m:
            yield "call" if m["type"] == "function_call" else "result", m["call_id"], json.dumps(m)
        else:
            yield m["role"].replace("tool", "result"), m.get("tool_call_id"), json.dumps(m)
            yield from (("call", call["id"], "") for call in m.get("tool_calls", ()))


@pytest.mark.parametrize("by_send", [False, True])
@pytest.mark.parametrize("dialect", MODELS)
async def test_a_saved_session_delivers_the_outcome_once(dialect, by_send, provider, tmp_path):
    log = []

    def process():
        toolkit = Toolkit([pay], context=[log], store=tmp_path / "calls.db")
        model = MODELS[dialect]("m", base_url=provider.url, stream=False)
        return Agent(model, toolkit, on_suspend="continue")

    provider.reply(turn(dialect, "One moment.", ("c1", "pay", {"cents": 5})))
    provider.reply(turn(dialect, "It waits."))
    session = process().session()
    reply = await session.send("Pay.")
    assert (reply.status, reply.text, len(reply.pending)) == ("done", "It waits.", 1)
    await process().toolkit.approve(reply.pending[0].ticket)

    session = process().restore(session.dump())
    provider.reply({"error": {"message": "no"}}, status=400)
    with pytest.raises(Exception, match="400"):
        await (session.send("Well?") if by_send else session.resume())
    session = process().restore(session.dump())
    provider.reply(turn(dialect, "It is paid."))
    provider.reply(turn(dialect, "Bye."))
    assert (await session.resume()).pending == []
    await process().restore(session.dump()).send("Thanks.")

    assert log == [5] and reply.pending[0].ticket not in json.dumps(provider.bodies)
    assert provider.bodies[2] == provider.bodies[3]
    for body in provider.bodies[2:]:
        sent = list(steps(dialect, body.get("input") or body["messages"]))
        assert [kind for kind, _, text in sent if "Paid 5." in text] == ["result"]
        ids = [id for kind, id, _ in sent if kind == "call"]
        assert len(set(ids)) == len(ids) == 2
        for position, (kind, id, _) in enumerate(sent):
            assert kind != "call" or sent[position + 1][:2] == ("result", id)
    talk = ["user", *["assistant", "call", "result"] * 2, *["user"] * by_send, "assistant", "user"]
    assert [kind for kind, _, _ in sent] == talk


async def test_the_talk_goes_on_while_the_ticket_waits():
    agent, session, log = start([PAY, ToolCall("note")], "It waits.", "Not yet.", "Refused.")
    [waiting] = (await session.send("go")).pending
    assert "is waiting (approval)" in session.messages[2]["content"] and log == ["note"]
    assert (await session.resume()).text == "It waits." and len(agent.model.requests) == 2
    assert (await session.send("Well?")).pending == [waiting]
    await session.toolkit.deny(waiting.ticket, "Too much.")
    events = []
    assert (await session.resume(on_event=events.append)).text == "Refused."
    assert (events[0].call, events[0].result.error.code) == (waiting.call, "denied")
    await session.resume(on_event=events.append)
    assert [event.kind for event in events] == ["result", "text"]
    assert carriers(session.messages, "Too much.") == ["tool"]


async def test_an_equal_call_joins_the_ticket_until_its_outcome_is_given():
    same = ToolCall("pay", '{"currency": "EUR", "cents": "5"}')
    other = ToolCall("pay", {"cents": 6})
    agent, session, log = start([PAY, same, PAY], "Wait.", [same, other], "Wait.", PAY, "Again?")
    [first] = (await session.send("go")).pending
    session = agent.restore(session.dump())
    joined, second = (await session.send("Try again.")).pending
    assert joined == first and await session.toolkit.pending() == [first, second]
    await session.toolkit.approve(first.ticket)
    _, third = (await session.resume()).pending
    assert third.ticket != first.ticket and log == [5] and carriers(session.messages) == ["tool"]


async def test_equal_calls_that_do_not_wait_all_run():
    _, session, log = start([ToolCall("note")] * 3, "Done.")
    await session.send("go")
    assert log == ["note"] * 3


async def test_equal_text_joins_despite_a_fresh_default():
    class Ref(ToolParam):
        id: str = param(factory=lambda: uuid.uuid4().hex)

    @tool
    def ask(ref: Ref) -> str:
        raise Suspend("question", "Which?")

    call = ToolCall("ask", {"ref": {}})
    _, session, _ = start([call, call], call, "Wait.", tools=[ask])
    assert len((await session.send("go")).pending) == len(await session.toolkit.pending()) == 1


async def test_a_failing_callback_neither_loses_nor_repeats_the_outcome():
    _, session, _ = start(PAY, "Wait.", "Paid it.")
    await session.toolkit.approve((await session.send("go")).pending[0].ticket)
    with pytest.raises(ZeroDivisionError):
        await session.send("Well?", on_event=lambda event: 1 / 0)
    assert (await session.resume()).text == "Paid it."
    assert carriers(session.messages) == ["tool"] and session.messages[-2]["content"] == "Well?"


async def test_an_outcome_outlasts_the_retry_of_an_incomplete_turn():
    cut = Completion(messages=[], text="It i", calls=[], usage=Usage(), stop_reason="length")
    _, session, _ = start(PAY, cut, cut, "Paid it.")
    await session.toolkit.approve((await session.send("go")).pending[0].ticket)
    assert [(await session.resume()).status for _ in range(2)] == ["incomplete", "done"]
    assert carriers(session.messages) == ["tool"] and not carriers(session.messages, "It i")


async def test_a_dump_moves_between_the_two_modes():
    going_on, _, _ = start(PAY, "Wait.", ToolCall("pay", {"cents": 6}), "Both.")
    stopping = attrs.evolve(going_on, on_suspend="stop")
    session = stopping.session()
    assert (await session.send("go")).status == "suspended"
    session = going_on.restore(session.dump())
    assert (await session.resume()).text == "Wait."
    session = stopping.restore(session.dump())
    first, second = (await session.send("And 6.")).pending
    await session.toolkit.approve(first.ticket)
    assert (await session.resume()).status == "suspended"
    await session.toolkit.approve(second.ticket)
    assert (await session.resume()).text == "Both."
    assert carriers(session.messages) == carriers(session.messages, "Paid 6.") == ["tool"]


@pytest.mark.parametrize("dialect", ["gemini", "bedrock"])
async def test_a_model_of_your_own_gets_the_outcome_in_its_dialect(dialect):
    key, role = ("parts", "model") if dialect == "gemini" else ("content", "assistant")
    use = {"name": "pay", "toolUseId": "c1"}
    block = {"functionCall": {"name": "pay"}} if dialect == "gemini" else {"toolUse": use}

    class Own:
        def user_message(self, content):
            return {"role": "user", key: [{"text": content[0].text}]}

        async def complete(self, instructions, messages, tools, emit):
            calls = [attrs.evolve(PAY, id="c1")] if len(messages) == 1 else []
            said = {"role": role, key: [block if calls else {"text": "Ok."}]}
            return Completion(messages=[said], text="", calls=calls, usage=Usage())

    Own.dialect = dialect
    toolkit = Toolkit([pay], context=[[]])
    session = Agent(Own(), toolkit, on_suspend="continue", history=list).session()
    await session.toolkit.approve((await session.send("go")).pending[0].ticket)
    await session.resume()
    assert [m["role"] for m in session.messages] == ["user", role] * 3
    [result] = session.messages[4][key]
    assert "Paid 5." in json.dumps(result.get("functionResponse") or result["toolResult"])


async def test_the_outcomes_call_has_what_the_server_wants_beside_its_own(provider):
    first = turn("openai", "", ("c1", "pay", {"cents": 5}))
    message = first["choices"][0]["message"]
    message["reasoning_content"] = "Hm."
    message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "s"}}
    for body in (first, turn("openai", "Wait."), turn("openai", "Paid it.")):
        provider.reply(body)
    model = MODELS["openai"]("m", base_url=provider.url, stream=False)
    session = Agent(model, Toolkit([pay], context=[[]]), on_suspend="continue").session()
    await session.toolkit.approve((await session.send("go")).pending[0].ticket)
    await session.resume()
    written = provider.bodies[2]["messages"][-2]
    assert written["reasoning_content"] == ""
    assert written["tool_calls"][0]["extra_content"]["google"]["thought_signature"]


def test_an_unknown_mode_is_refused():
    with pytest.raises(DefinitionError, match="on_suspend"):
        Agent(ScriptedModel(), Toolkit(), on_suspend="go")
