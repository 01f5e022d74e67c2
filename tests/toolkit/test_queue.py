"""The queue of every scope's tickets, and what it keeps of each decision."""

from datetime import UTC, datetime, timedelta

import anyio
import pytest

from tool4py import DefinitionError, Hook, SchemaTool, TicketError, TicketQueue, Toolkit, tool

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "trio"


async def ask(toolkit, name="refund", amount=5, **options):
    return (await toolkit.call(name, {"amount": amount}, **options)).suspension.ticket


def ids(tickets):
    return [each.ticket for each in tickets]


async def test_a_decision_can_be_read_back(bank):
    toolkit, queue = bank.toolkit(scope="acme/ana"), TicketQueue(bank.store)
    approved, denied, answered = [await ask(toolkit, name) for name in ("refund", "refund", "ask")]
    waiting = await queue.get(approved)
    assert (waiting.state, waiting.scope, waiting.data) == ("waiting", "acme/ana", {"amount": 5})
    assert abs(waiting.requested_at - datetime.now(UTC)) < timedelta(minutes=5)
    assert {waiting.decided_at, waiting.decided_by, waiting.result, waiting.expires_at} == {None}

    result = await toolkit.approve(approved, by="bo")
    await toolkit.approve(approved, by="cy")
    await toolkit.deny(denied, "Too much.", by="di")
    await toolkit.resume(answered, "Yes", by="ed")
    first, second, third = await queue.list(None)
    assert (first.state, first.decided_by, first.result) == ("done", "bo", result)
    assert (first.approved_arguments, first.decided_at >= first.requested_at) == (
        {"amount": 5},
        True,
    )
    assert [each.action for each in first.history] == ["requested", "approved", "finished"]
    assert (second.state, second.decided_by, second.reason) == ("denied", "di", "Too much.")
    assert (third.state, third.decided_by, third.result.text) == ("done", "ed", "Yes")


async def test_a_call_that_never_waited_is_not_in_the_queue(bank):
    await bank.toolkit().call("pay", {"amount": 1}, key="k")
    queue = TicketQueue(bank.store)
    assert (await queue.list(None), set((await queue.counts()).values())) == ([], {0})


async def test_a_run_is_listed_while_it_runs_and_after_it_is_interrupted(bank):
    toolkit, queue = bank.toolkit(), TicketQueue(bank.store)
    ticket = await ask(toolkit)
    bank.hold()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(toolkit.approve, ticket)
        await bank.started.wait()
        assert ids(await queue.list("running")) == [ticket]
        tasks.cancel_scope.cancel()
    await toolkit.result(ticket)
    assert (ids(await queue.list("outcome_unknown")), await queue.list()) == ([ticket], [])


async def test_a_prefix_matches_whole_segments(bank):
    scopes = [
        "acme",
        "acme/ana",
        "acme/ana/x",
        "acme2/x",
        "acm%",
        "ac_e/ana",
        "ACME/ana",
        "安/a",
        "",
    ]
    tickets = {scope: await ask(bank.toolkit(scope=scope)) for scope in scopes}
    queue = TicketQueue(bank.store)
    for prefix, expected in {
        "acme": scopes[:3],
        "acme/": scopes[:3],
        "acme/ana": scopes[1:3],
        "acme/an": [],
        "acm%": ["acm%"],
        "ac_e": ["ac_e/ana"],
        "安": ["安/a"],
        "": scopes,
    }.items():
        assert [each.scope for each in await queue.list(scope_prefix=prefix)] == expected
        assert (await queue.counts(scope_prefix=prefix))["waiting"] == len(expected)
    with pytest.raises(TicketError):
        await queue.get(tickets["acme2/x"], scope_prefix="acme")


async def test_pages_neither_skip_nor_repeat_while_tickets_are_settled(bank):
    toolkit, queue = bank.toolkit(), TicketQueue(bank.store)
    tickets = [await ask(toolkit, amount=n) for n in range(7)]
    seen = page = await queue.list(limit=3)
    while len(page) == 3:
        await toolkit.deny(page[-1].ticket)
        page = await queue.list(limit=3, after=page[-1])
        seen = seen + page
    assert ids(seen) == tickets
    assert ids(await queue.list(None, newest_first=True, after=tickets[3])) == tickets[2::-1]


async def test_tickets_are_found_by_tool_and_by_text(bank):
    toolkit, queue = bank.toolkit(), TicketQueue(bank.store)
    refund, reset = await ask(toolkit, amount=4711), await ask(toolkit, "reset")
    await toolkit.deny(reset, "Zoë says 100% no.", by="bo")
    assert ids(await queue.list(None, tool="reset")) == [reset]
    for text, expected in {"4711": [refund], "ZOË": [reset], "0% n": [reset], "amount": []}.items():
        found = await queue.list(None, search=text)
        assert [each for each in ids(found) if text not in each] == expected


async def test_a_scope_is_forgotten_only_once_it_is_settled(bank):
    ana, queue = bank.toolkit(scope="ana"), TicketQueue(bank.store)
    ticket, other = await ask(ana), await ask(ana.fork(scope="ana/x"))
    await ana.call("pay", {"amount": 1}, key="k")
    with pytest.raises(TicketError, match="settle them first"):
        await queue.forget("ana")
    assert (await ana.call("pay", {"amount": 1}, key="k")).ok and bank.effects == [1]
    await ana.deny(ticket)
    assert (await queue.forget("ana"), await queue.forget("ana")) == (2, 0)
    assert ids(await queue.list(None)) == [other]


def test_a_toolkits_own_store_can_be_read_from_blocking_code():
    @tool(requires_approval=True)
    def refund() -> None: ...

    toolkit = Toolkit([refund])
    ticket = toolkit.fork(scope="ana").sync.call("refund").suspension.ticket
    assert ids(TicketQueue(toolkit).sync.list()) == [ticket]


def test_the_queue_is_refused_as_context():
    queue = TicketQueue(Toolkit())
    for give in (lambda: Toolkit(context=[queue]), lambda: Toolkit().fork([queue])):
        with pytest.raises(DefinitionError, match="every user"):
            give()


@pytest.mark.parametrize(
    "wrong", [{"state": "pending"}, {"limit": 0}, {"scope_prefix": 0}], ids=str
)
async def test_a_wrong_filter_is_refused(wrong):
    with pytest.raises(DefinitionError):
        await TicketQueue(Toolkit()).list(**wrong)


async def wait_until_expired(queue, ticket):
    while (await queue.get(ticket)).state == "waiting":
        await anyio.sleep(0.01)


async def test_an_expired_ticket_never_runs(bank):
    toolkit, queue = bank.toolkit(approval_ttl=0.05), TicketQueue(bank.store)
    question, ticket = await ask(toolkit, "ask", 1), await ask(toolkit, key="k")
    await wait_until_expired(queue, ticket)
    results = [
        await bank.toolkit().approve(ticket),
        await toolkit.approve(ticket, arguments={"amount": 1}),
        await toolkit.deny(ticket),
        await toolkit.call("refund", {"amount": 5}, key="k"),
    ]
    assert ({each.error.code for each in results}, bank.effects) == ({"expired"}, [1])
    expired = await queue.get(ticket)
    assert (
        expired.decided_at == expired.expires_at == expired.requested_at + timedelta(seconds=0.05)
    )
    assert ids(await toolkit.pending()) == [question]
    assert (await queue.counts())["expired"] == await toolkit.prune(0) == 1


async def test_a_ticket_that_expires_during_the_hooks_does_not_run(bank):
    class Slow(Hook):
        async def before_call(self, call, params):
            await wait_until_expired(TicketQueue(bank.store), ticket)

    ticket = await ask(bank.toolkit(approval_ttl=0.2))
    result = await bank.toolkit().approve(ticket, hooks=[Slow()])
    assert (result.error.code, bank.effects) == ("expired", [])


async def test_a_tools_own_ttl_wins():
    @tool(requires_approval=True, approval_ttl=timedelta(days=2))
    def refund(amount: int) -> None: ...

    toolkit = Toolkit([refund], approval_ttl=60)
    ticket = await TicketQueue(toolkit).get(await ask(toolkit))
    assert ticket.expires_at - ticket.requested_at == timedelta(days=2)


@pytest.mark.parametrize(
    "ttl", [0, -1, "1h", True, float("nan"), float("inf"), timedelta()], ids=str
)
def test_a_wrong_ttl_is_refused(ttl):
    with pytest.raises(DefinitionError, match="approval_ttl"):
        Toolkit(approval_ttl=ttl)
    with pytest.raises(DefinitionError, match="approval_ttl"):
        Toolkit([SchemaTool("it", "", {}, approval_ttl=ttl)])
