import pytest

from tool4py import ToolCall, Toolkit, injected, tool
from tool4py.agent import Agent, Completion, Reply, Usage
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio

PURGE = ToolCall("purge", {"keep_days": 30})
either_process = pytest.mark.parametrize("restored", [False, True])


@tool
def purge(keep_days: int = 0, log: list = injected()) -> str:
    log.append(keep_days)
    return "Purged."


def ending(reason, text="", *calls, **fields):
    return Completion(
        messages=[], text=text, calls=list(calls), usage=Usage(), stop_reason=reason, **fields
    )


async def start(*turns, restored=False):
    log, model = [], ScriptedModel(*turns)
    agent = Agent(model, Toolkit([purge], context=[log]))
    session = agent.session()
    reply = await session.send("go")
    return reply, agent.restore(session.dump()) if restored else session, model, log


@pytest.mark.parametrize("reason", ["length", "content_filter", "refusal", "network_error"])
async def test_an_answer_that_did_not_end_well_is_incomplete(reason):
    reply, *_ = await start(ending(reason, "The fir"))
    assert (reply.status, reply.stop_reason, reply.text) == ("incomplete", reason, "The fir")


async def test_a_whole_answer_has_its_stop_reason_too():
    reply, *_ = await start(ending("end_turn", "Hi."))
    assert (reply.status, reply.stop_reason) == ("done", "end_turn")


@either_process
async def test_resume_asks_again_without_the_broken_turn(restored):
    _, session, model, _ = await start(ending("length", "The fir"), "Whole.", restored=restored)
    reply = await session.resume()
    assert (reply.status, reply.stop_reason, reply.text) == ("done", None, "Whole.")
    assert model.requests[1].messages == model.requests[0].messages


async def test_a_failed_retry_drops_nothing_more():
    _, session, _, _ = await start(ending("length", "The fir"), ConnectionError(), "Whole.")
    with pytest.raises(ConnectionError):
        await session.resume()
    await session.resume()
    assert [m["content"] for m in session.messages] == ["go", "Whole."]


@either_process
async def test_send_keeps_what_the_user_has_seen(restored):
    _, session, _, _ = await start(ending("length", "The fir"), "st.", restored=restored)
    assert (await session.send("go on")).status == "done"
    assert [m["content"] for m in session.messages] == ["go", "The fir", "go on", "st."]


@either_process
@pytest.mark.parametrize(
    "turn", [ending("abort", "", PURGE, PURGE), ending(None, "", PURGE, PURGE, incomplete=True)]
)
async def test_its_calls_get_results_and_do_not_run(turn, restored):
    reply, session, model, log = await start(turn, PURGE, "Done.", restored=restored)
    assert (reply.status, log, len(model.requests)) == ("incomplete", [], 1)
    _, asked, *results = session.messages
    assert [c["id"] for c in asked["tool_calls"]] == [r["tool_call_id"] for r in results]
    assert all("truncated_arguments" in result["content"] for result in results)
    assert ((await session.resume()).status, log) == ("done", [30])
    assert model.requests[1].messages[1:] == [asked, *results]


async def test_a_call_that_is_left_in_the_text_is_not_an_answer():
    reply, _, _, log = await start('<tool_call>{"name": "purge", "arguments": {}}</tool_call>')
    assert (reply.status, log) == ("incomplete", [])


async def test_a_call_that_the_token_limit_cut_is_made_again():
    reply, _, _, log = await start(ending("length", "", PURGE), PURGE, "Done.")
    assert (reply.status, log) == ("done", [30])


def test_a_reply_is_built_without_the_optional_fields():
    reply = Reply(text="", status="done", pending=[], usage=Usage(input_tokens=1))
    assert (reply.stop_reason, reply.output, reply.usage.cached_tokens) == (None, None, 0)
