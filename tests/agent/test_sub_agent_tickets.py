"""A sub-agent's waiting calls, which the host settles on its own toolkit."""

import json

import anyio
import attrs
import pytest

from tool4py import (
    DefinitionError,
    Hook,
    Suspend,
    TicketError,
    TicketQueue,
    ToolCall,
    ToolError,
    Toolkit,
    injected,
    tool,
)
from tool4py.agent import Agent
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio

TASK = {"task": "Pay."}


@pytest.fixture
def anyio_backend():
    return "trio"


@tool(requires_approval=True)
def pay(cents: int, log: list = injected()) -> str:
    log.append(cents)
    return f"Paid {cents}."


@tool
def ask() -> str:
    raise Suspend("question")


def paying(cents):
    return ToolCall("pay", {"cents": cents})


class Office:
    """A boss's toolkit whose `clerk` plays these turns. Each toolkit is as in a new process."""

    def __init__(self, store, *turns):
        self.store, self.log, self.model = store, [], ScriptedModel(*turns)
        self.queue = TicketQueue(store)

    def toolkit(self, scope="ana", inner_store=None, **options):
        clerk = Agent(self.model, Toolkit([pay, ask], store=inner_store))
        tools = [clerk.as_tool("clerk")]
        return Toolkit(tools, store=self.store, scope=scope, context=[self.log], **options)

    async def delegate(self, **options):
        return (await self.toolkit(**options).call("clerk", TASK)).suspension.ticket

    def heard(self):
        return json.dumps(self.model.requests[-1].messages)


async def test_one_approval_in_another_process_carries_the_sub_agent_on(store):
    office = Office(store, paying(900), "Sent.")
    model = ScriptedModel(ToolCall("clerk", TASK), "All done.")
    session = Agent(model, office.toolkit()).session()
    [outer] = (await session.send("Go.")).pending
    [inner] = await office.queue.list()
    assert (inner.scope, inner.tool, inner.route) == ("ana", "pay", ("clerk",))
    assert (outer.data["tickets"], (await office.queue.get(outer.ticket)).state) == (
        [inner.ticket],
        "running",
    )
    with pytest.raises(TicketError, match=inner.ticket):
        await office.toolkit().approve(outer.ticket)
    with pytest.raises(TicketError):
        await office.toolkit("bo").approve(inner.ticket)

    result = await office.toolkit().approve(inner.ticket, by="bo", arguments={"cents": 5})
    assert result.data == "Paid 5." and "cents to 5" in office.heard()
    assert (await office.queue.get(outer.ticket)).result.text == "Sent."
    assert await office.toolkit().approve(inner.ticket) == result
    restored = Agent(model, office.toolkit()).restore(session.dump())
    assert ((await restored.resume()).text, office.log) == ("All done.", [5])
    assert (restored.messages[2]["content"], len(office.model.requests)) == ("Sent.", 2)


async def test_it_goes_on_once_after_the_last_ticket_and_may_wait_again(store):
    office = Office(store, [paying(1), paying(2), paying(3)], ToolCall("ask"), "Sent.")
    outer = await office.delegate()
    first, *rest = await office.queue.list()
    await office.toolkit().deny(first.ticket, "Not this one.")
    assert len(office.model.requests) == 1
    async with anyio.create_task_group() as tasks:
        for each in rest * 2:
            tasks.start_soon(office.toolkit().approve, each.ticket)
    [question] = await office.queue.list()
    assert (len(office.model.requests), len(office.log)) == (2, 2) and "Not this" in office.heard()
    await office.toolkit().resume(question.ticket, "Yes.")
    assert (await office.toolkit().result(outer)).text == "Sent."


async def test_sub_agents_of_sub_agents_are_carried_on_too():
    log = []
    clerk = Agent(ScriptedModel(paying(7), "Sent."), Toolkit([pay]))
    chief = Agent(
        ScriptedModel(ToolCall("clerk", TASK), "Seen to."), Toolkit([clerk.as_tool("clerk")])
    )
    toolkit = Toolkit([chief.as_tool("chief")])
    outer = (await toolkit.call("chief", TASK, context=[log])).suspension
    [inner] = await TicketQueue(toolkit).list()
    assert inner.route == ("chief", "clerk")
    await toolkit.approve(inner.ticket, context=[log])
    assert (log, await toolkit.pending()) == ([7], [])
    assert (await toolkit.result(outer.ticket)).text == "Seen to."


async def test_the_callers_own_tool_of_that_name_is_never_run():
    @tool(name="pay", requires_approval=True)
    def other(cents: int) -> None:
        raise AssertionError

    log, clerk = [], Agent(ScriptedModel(paying(7), "Sent."), Toolkit([pay]))
    scoped = clerk.as_tool(toolkit_for=lambda _: clerk.toolkit.fork([log], scope="clerks"))
    toolkit = Toolkit([other, scoped], scope="ana")
    await toolkit.call("agent", TASK)
    [inner] = await TicketQueue(toolkit).list(scope_prefix="ana")
    (without := toolkit.fork()).remove("agent")
    with pytest.raises(DefinitionError, match="agent"):
        await without.approve(inner.ticket)
    assert ((await toolkit.approve(inner.ticket, context=[[]])).text, log) == ("Paid 7.", [7])


async def test_an_inner_ticket_expires_and_the_sub_agent_is_told(store):
    office = Office(store, paying(1), "It expired.")
    result = await office.toolkit(approval_ttl=0.05).call("clerk", TASK)
    while result.suspension:  # On a slow machine, it has expired before the call returns.
        await anyio.sleep(0.01)
        result = await office.toolkit().result(result.suspension.ticket)
    assert (result.text, office.log) == ("It expired.", []) and "(expired)" in office.heard()


async def test_denying_the_outer_call_denies_the_inner_ones(store):
    office = Office(store, [paying(1), paying(2)])
    await office.toolkit().deny(await office.delegate(), "Stop.", by="bo")
    tickets = await office.queue.list(None)
    assert [(each.state, each.decided_by) for each in tickets] == [("denied", "bo")] * 3
    assert len(office.model.requests) == 1


async def test_a_denial_by_a_toolkit_without_the_tools_is_picked_up_later(store):
    office = Office(store, paying(1), "Denied.")
    outer = await office.delegate()
    [inner] = await office.queue.list()
    bare = Toolkit(store=store, scope="ana")
    with pytest.raises(DefinitionError, match="clerk"):
        await bare.approve(inner.ticket)
    await bare.deny(inner.ticket)
    assert (await office.toolkit().result(outer)).text == "Denied."


async def test_a_repeat_of_the_outer_key_continues_a_call_that_is_due(store):
    office = Office(store, paying(1), "Denied.")
    await office.toolkit().call("clerk", TASK, key="k")
    await Toolkit(store=store, scope="ana").deny((await office.queue.list())[0].ticket)
    results = [await office.toolkit().call("clerk", TASK, key="k") for _ in range(2)]
    assert [each.text for each in results] == ["Denied."] * 2


async def test_a_ticket_that_is_settled_before_the_outer_call_waits_is_not_missed(store):
    class ApproveAtOnce(Hook):
        async def after_call(self, call, result):
            if result.status == "suspended":
                await toolkit.approve(result.suspension.ticket)

    clerk = Agent(ScriptedModel(paying(1), "Sent."), Toolkit([pay], hooks=[ApproveAtOnce()]))
    toolkit = Toolkit([clerk.as_tool()], store=store, context=[[]])
    assert (await toolkit.call("agent", TASK)).text == "Sent."


@pytest.mark.parametrize("shared", [True, False])
async def test_a_host_that_goes_on_by_hand_is_not_overtaken(store, shared):
    office = Office(store, paying(1), "Sent.")
    toolkit = office.toolkit(inner_store=store if shared else None)
    session = Agent(ScriptedModel(ToolCall("clerk", TASK), "Done."), toolkit).session()
    [outer] = (await session.send("Go.")).pending
    inner = session.sub_session(outer)
    assert await inner.toolkit.pending() == inner.pending + [outer] * shared
    await inner.toolkit.approve(inner.pending[0].ticket)
    assert (await session.resume()).status == "suspended"
    assert [each.ticket for each in await office.queue.list()] == [outer.ticket]
    await session.toolkit.resume(outer.ticket, (await inner.resume()).text)
    assert ((await session.resume()).text, len(office.model.requests)) == ("Done.", 2)


async def test_a_sub_agent_that_names_the_same_store_can_settle_its_tickets_alone(store):
    office = Office(store, paying(1))
    outer = await office.delegate(inner_store=store)
    [inner] = await office.queue.list()
    assert (await Toolkit([pay], store=store, scope="ana", context=[[]]).approve(inner.ticket)).ok
    assert [each.ticket for each in await office.queue.list()] == [outer]


async def test_a_sub_agent_with_a_store_of_its_own_keeps_its_tickets_there(tmp_path):
    office = Office(tmp_path / "boss.db", paying(1))
    outer = await office.delegate(inner_store=tmp_path / "clerk.db")
    assert [each.ticket for each in await office.queue.list()] == [outer]
    assert [each.tool for each in await TicketQueue(tmp_path / "clerk.db").list()] == ["pay"]


async def test_a_rate_limit_on_the_outer_call_only_delays_it(store):
    class Limit(Hook):
        def before_call(self, call, params):
            raise ToolError("Slow down.", retryable=True)

    office = Office(store, paying(1), "Sent.")
    outer = await office.delegate()
    [inner] = await office.queue.list()
    assert (await office.toolkit(hooks=[Limit()]).approve(inner.ticket)).ok
    assert (await office.queue.get(outer)).reason == "Slow down."
    assert (await office.toolkit().result(outer)).text == "Sent."


async def test_a_model_that_fails_afterwards_does_not_hide_what_ran(store, caplog):
    office = Office(store, paying(1), ConnectionError("down"))
    outer = await office.delegate()
    assert (await office.toolkit().approve((await office.queue.list())[0].ticket)).ok
    assert "may have run" in (await office.toolkit().result(outer)).text and "down" in caplog.text


async def test_a_cancelled_sub_agent_leaves_no_ticket():
    @tool
    async def hang() -> None:
        await anyio.sleep_forever()

    clerk = Agent(ScriptedModel([paying(1), ToolCall("hang")]), Toolkit([pay, hang]))
    toolkit = Toolkit([clerk.as_tool()], context=[[]])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(toolkit.call, "agent", TASK)
        await anyio.wait_all_tasks_blocked()
        assert len(await toolkit.pending()) == 1
        tasks.cancel_scope.cancel()
    assert await toolkit.pending() == []


async def test_nothing_starts_after_the_outer_denial_and_an_unknown_outcome_stays(store):
    started = anyio.Event()

    @tool(requires_approval=True)
    async def hang() -> None:
        started.set()
        await anyio.sleep_forever()

    clerk = Agent(ScriptedModel([ToolCall("hang"), paying(2)]), Toolkit([hang, pay]))
    toolkit = Toolkit([clerk.as_tool()], store=store, context=[log := []])
    queue, outer = TicketQueue(toolkit), (await toolkit.call("agent", TASK)).suspension
    first, second = outer.data["tickets"]
    async with anyio.create_task_group() as denying, anyio.create_task_group() as approving:
        approving.start_soon(toolkit.approve, first)
        await started.wait()
        denying.start_soon(lambda: toolkit.deny(outer.ticket, "Stop.", by="bo"))
        while (await queue.get(outer.ticket)).state != "denied":
            await anyio.sleep(0.01)
        await toolkit.approve(second, by="cy")
        approving.cancel_scope.cancel()
    denied = await queue.get(second)
    assert (denied.state, denied.decided_by, denied.reason, log) == ("denied", "bo", "Stop.", [])
    assert (await queue.get(first)).state == "outcome_unknown"
    assert "may have run" in (await toolkit.result(outer.ticket)).text


async def test_the_inner_tickets_end_with_an_outer_one_that_nobody_was_given():
    class Cancel(Hook):
        async def after_call(self, call, result):
            scope.cancel()
            await anyio.lowlevel.checkpoint()

    clerk = Agent(ScriptedModel(paying(1)), Toolkit([pay]))
    chief = Agent(ScriptedModel(ToolCall("clerk", TASK)), Toolkit([clerk.as_tool("clerk")]))
    toolkit = Toolkit([chief.as_tool()], context=[[]], hooks=[Cancel()])
    with anyio.CancelScope() as scope:
        await toolkit.call("agent", TASK)
    tickets = await TicketQueue(toolkit).list(None)
    assert [each.result and each.result.error.code for each in tickets] == ["cancelled"] * 3


@pytest.mark.parametrize("keeps_hook", [True, False])
async def test_an_approved_call_is_continued_only_with_the_approved_arguments(keeps_hook):
    class Narrow(Hook):
        def before_call(self, call, params):
            return attrs.evolve(params, task="Pay a little.")

    clerk = Agent(ScriptedModel(paying(1), "Sent."), Toolkit([pay])).as_tool()
    clerk.requires_approval = True
    plain = Toolkit([clerk], context=[[]])
    hooked = plain.fork(hooks=[Narrow()])
    outer = (await hooked.call("agent", TASK)).suspension.ticket
    [inner] = (await hooked.approve(outer)).suspension.data["tickets"]
    await (hooked if keeps_hook else plain).approve(inner)
    result = await plain.result(outer)
    assert result.ok if keeps_hook else result.error.code == "stale_approval"
