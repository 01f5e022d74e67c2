"""What is particular to pydantic-ai. The rest is in the shared suite."""

import asyncio
import json
import runpy

import pytest

pytest.importorskip("pydantic_ai")

from pydantic_ai import (
    Agent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelResponse,
    RunContext,
    TextPart,
    ToolCallPart,
    ToolFailed,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls
from pydantic_ai.conversation_store import InMemoryConversationStore
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

from tests.adapters.drivers.pydantic_ai import returns, scripted_model
from tests.adapters.scenario import User, paid, refund_toolkit, refunds
from tool4py import Image, Suspend, TicketError, TicketQueue, Toolkit, injected, tool
from tool4py.adapters.pydantic_ai import Toolset

DECISIONS = DeferredToolResults(approvals={"call_500": True, "call_900": False})


def agent_for(toolset, script, **options):
    options.setdefault("output_type", [str, DeferredToolRequests])
    return Agent(scripted_model(script, []), toolsets=[toolset], **options)


def run(agent, *prompt, **options):
    return asyncio.run(agent.run(*prompt, **options))


def resume(agent, paused, results):
    return run(agent, message_history=paused.all_messages(), deferred_tool_results=results)


def told(run):
    return {part.tool_call_id: (part.outcome, part.content) for part in returns(run.all_messages())}


def states(toolkit):
    return {t.data["cents"]: t.state for t in TicketQueue(toolkit).sync.list(state=None)}


def test_the_sample(root, capsys):
    runpy.run_path(str(root / "samples/frameworks/with_pydantic_ai.py"))
    assert capsys.readouterr().out.splitlines() == [
        "Waiting for approval: refund {'cents': 500}",
        '{"refund":"Refunded 500 cents."}',
    ]


def test_the_run_context_and_its_deps_are_injected():
    @tool
    def whoami(user: User = injected(), ctx: RunContext = injected()) -> str:
        """Say who asks."""
        return f"{user.name} in {ctx.tool_call_id}"

    async def toolkit_for(ctx):
        return Toolkit([whoami])

    agent = agent_for(Toolset(toolkit_for), [[("a", "whoami", "")]])
    assert told(run(agent, "Hi.", deps=User("bo"))) == {"a": ("success", "bo in a")}


def test_who_decided_is_recorded(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    agent = agent_for(Toolset(toolkit), [refunds(500, 900)])
    results = DeferredToolResults(
        approvals=DECISIONS.approvals,
        metadata={"call_500": {"by": "bo"}},
        answered_by={"call_900": "eve"},
    )
    resume(agent, run(agent, "Hi."), results)
    tickets = TicketQueue(toolkit).sync.list(state=None)
    assert {t.data["cents"]: t.decided_by for t in tickets} == {500: "bo", 900: "eve"}


def test_a_history_that_has_been_through_a_browser_finds_its_own_tickets(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    agent = agent_for(Toolset(toolkit), [refunds(500, 900)])
    run(agent, "Hi.", conversation_id="another")
    paused = run(agent, "Hi.", conversation_id="mine")
    run(agent, "Hi.", conversation_id="a third")
    history = VercelAIAdapter.load_messages(VercelAIAdapter.dump_messages(paused.all_messages()))
    options = {"message_history": history, "conversation_id": "mine"}

    run(agent, deferred_tool_results=DECISIONS, **options)
    with pytest.raises(TicketError):
        run(agent, deferred_tool_results=DECISIONS, **options)
    assert paid(tmp_path) == [500]
    mine = {pause["ticket"] for pause in paused.output.metadata.values()}
    waiting = {each.ticket for each in toolkit.sync.pending()}
    assert len(waiting) == 4 and not waiting & mine


def test_a_run_is_resumed_from_a_conversation_store(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    agent = agent_for(Toolset(toolkit), [refunds(50, 500, 900)])
    store = InMemoryConversationStore()

    async def main():
        paused = await agent.run("Hi.")
        await store.save(paused.conversation)
        conversation = await store.load(paused.conversation_id)
        await agent.run(conversation=conversation, deferred_tool_results=DECISIONS)

    asyncio.run(main())
    assert paid(tmp_path) == [50, 500] and states(toolkit) == {500: "done", 900: "denied"}


def test_a_handler_decides_without_ending_the_run(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    handler = HandleDeferredToolCalls(handler=lambda ctx, requests: DECISIONS)
    agent = agent_for(Toolset(toolkit), [refunds(500, 900)], capabilities=[handler])
    assert run(agent, "Hi.").output == "Done."
    assert paid(tmp_path) == [500] and states(toolkit) == {500: "done", 900: "denied"}


def test_it_works_inside_other_toolsets(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    script = [[(id, "shop_refund", text) for id, _, text in refunds(50, 500)]]
    agent = agent_for(Toolset(toolkit).prefixed("shop").approval_required(), script)
    paused = run(agent, "Hi.")
    paused = resume(agent, paused, paused.output.build_results(approve_all=True))
    assert paid(tmp_path) == [50] and states(toolkit) == {500: "waiting"}
    resume(agent, paused, paused.output.build_results(approve_all=True))
    assert paid(tmp_path) == [50, 500]


def test_a_run_that_ends_with_its_output_leaves_no_ticket_waiting(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    script = [[*refunds(500), ("out", "final_result", '{"response": 1}')]]
    agent = agent_for(Toolset(toolkit), script, output_type=[int, DeferredToolRequests])
    assert run(agent, "Hi.").output == 1
    assert paid(tmp_path) == [] and states(toolkit) == {500: "denied"}


def test_a_run_that_cannot_pause_leaves_no_ticket_waiting(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    with pytest.raises(Exception, match="DeferredToolRequests"):
        run(agent_for(Toolset(toolkit), [refunds(500)], output_type=str), "Hi.")
    assert states(toolkit) == {500: "denied"}


def test_a_run_that_is_made_while_an_exception_is_handled_keeps_its_tickets(tmp_path):
    toolkit = refund_toolkit(tmp_path)

    async def main():
        try:
            raise TimeoutError
        except TimeoutError:
            await agent_for(Toolset(toolkit), [refunds(500)]).run("Hi.")

    asyncio.run(main())
    assert states(toolkit) == {500: "waiting"}


@pytest.mark.parametrize("style", ["run_sync", "run_stream", "run_stream_events", "iter"])
def test_a_pause_keeps_its_ticket_however_the_run_is_made(tmp_path, style):
    toolkit = refund_toolkit(tmp_path)
    agent = agent_for(Toolset(toolkit), [refunds(500)])

    async def main():
        async with getattr(agent, style)("Hi.") as running:
            if style == "run_stream":
                await running.get_output()
            else:
                async for _ in running:
                    pass

    agent.run_sync("Hi.") if style == "run_sync" else asyncio.run(main())
    assert states(toolkit) == {500: "waiting"}


def test_a_result_that_is_given_for_an_approval_does_not_pass_for_the_tools(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    agent = agent_for(Toolset(toolkit), [refunds(500)])
    done = resume(agent, run(agent, "Hi."), DeferredToolResults(calls={"call_500": "Paid."}))
    assert told(done)["call_500"][0] == "failed" and states(toolkit) == {500: "denied"}


def test_a_deferred_call_may_be_answered_with_an_error_data_or_an_image():
    @tool
    def ask() -> str:
        """Ask."""
        raise Suspend("question")

    toolkit = Toolkit([ask])
    agent = agent_for(Toolset(toolkit), [[(id, "ask", "{}") for id in "abc"]])
    paused = run(agent, "Hi.")
    picture = BinaryContent(b"picture", media_type="image/png")
    answers = {"a": ToolFailed("Nobody is in."), "b": {"size": 9}, "c": ["This one.", picture]}
    resume(agent, paused, DeferredToolResults(calls=answers))
    a, b, c = (toolkit.sync.result(paused.output.metadata[id]["ticket"]) for id in "abc")
    assert (a.error.message, b.data) == ("Nobody is in.", {"size": 9})
    assert c.text == "This one." and c.content[1] == Image(b"picture")


def test_a_response_that_a_cache_gives_twice_is_run_twice(tmp_path):
    cached = ModelResponse([ToolCallPart("refund", json.dumps({"cents": 5}), "a")])

    def respond(messages, info):
        return cached if len(messages) < 5 else ModelResponse([TextPart("Done.")])

    run(Agent(FunctionModel(respond), toolsets=[Toolset(refund_toolkit(tmp_path))]), "Hi.")
    assert paid(tmp_path) == [5, 5]


def through_a_browser(run):
    history = VercelAIAdapter.load_messages(VercelAIAdapter.dump_messages(run.all_messages()))
    return {"message_history": history, "conversation_id": run.conversation_id}


def start_refund(toolkit, text):
    agent = agent_for(Toolset(toolkit), [[("a", "refund", text)]])
    return agent, run(agent, "Hi.", conversation_id="mine")


@pytest.mark.parametrize("text", ['{"cents": 500}', '{"cents": 500.0}', "{'cents': 500}"])
def test_a_browsers_approval_does_not_pay_another_call_with_the_same_id(tmp_path, text):
    toolkit = refund_toolkit(tmp_path)
    agent, paused = start_refund(toolkit, text)
    start_refund(toolkit, '{"cents": 900}')
    results = DeferredToolResults(approvals={"a": True})
    done = run(agent, deferred_tool_results=results, **through_a_browser(paused))
    outcome, content = told(done)["a"]
    assert outcome == "success" and "Refunded 500." in content
    assert paid(tmp_path) == [500] and states(toolkit) == {500: "done", 900: "waiting"}


def test_an_old_result_in_a_browsers_history_does_not_settle_a_newer_ticket(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    agent, paused = start_refund(toolkit, '{"cents": 500}')
    done = resume(agent, paused, DeferredToolResults(approvals={"a": True}))
    start_refund(toolkit, '{"cents": 500}')
    later = run(agent, "Thanks.", **through_a_browser(done))
    assert told(later) == {"a": ("success", "Refunded 500.")} and len(toolkit.sync.pending()) == 1


@pytest.mark.parametrize("verb", ["redact", "refuse"])
def test_what_a_capability_makes_of_an_approved_result_is_kept(tmp_path, verb):
    class Guard(AbstractCapability):
        async def after_tool_execute(self, ctx, **_):
            if verb == "refuse":
                raise ToolFailed("Hidden.")
            return "Hidden."

    toolset = Toolset(refund_toolkit(tmp_path))
    agent = agent_for(toolset, [refunds(500, 900)], capabilities=[Guard()])
    done = resume(agent, run(agent, "Hi."), DECISIONS)
    later = run(agent, "Thanks.", message_history=done.all_messages())
    assert told(done)["call_500"][1] == told(later)["call_500"][1] == "Hidden."


def test_an_edit_that_is_made_in_the_history_is_carried_out(tmp_path):
    agent, paused = start_refund(refund_toolkit(tmp_path), '{"cents": 500}')
    paused.all_messages()[1].parts[0].args = {"cents": 200}
    for _ in range(2):
        resume(agent, paused, DeferredToolResults(approvals={"a": True}))
    assert paid(tmp_path) == [200]


def test_a_resume_may_start_a_new_conversation(tmp_path):
    toolkit = refund_toolkit(tmp_path)
    agent = agent_for(Toolset(toolkit), [refunds(500, 900)])
    history = run(agent, "Hi.").all_messages()
    for _ in range(2):
        run(agent, message_history=history, deferred_tool_results=DECISIONS, conversation_id="new")
    assert paid(tmp_path) == [500] and states(toolkit) == {500: "done", 900: "denied"}


def test_another_tools_exception_leaves_no_ticket_waiting(tmp_path, monkeypatch):
    call_many = Toolkit.call_many

    async def hold_until_cancelled(*arguments, **options):
        await call_many(*arguments, **options)
        await asyncio.Event().wait()

    monkeypatch.setattr(Toolkit, "call_many", hold_until_cancelled)

    async def crash():
        while not await toolkit.pending():
            await asyncio.sleep(0)
        raise LookupError

    toolkit = refund_toolkit(tmp_path)
    agent = agent_for(Toolset(toolkit), [[*refunds(500), ("b", "crash", "{}")]], tools=[crash])
    with pytest.raises(LookupError):
        run(agent, "Hi.")
    assert states(toolkit) == {500: "denied"} and paid(tmp_path) == []
