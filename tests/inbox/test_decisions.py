import asyncio
import contextlib
import sqlite3

import anyio
import pytest

from tests.inbox.shop import Client, Shop, inbox, waiting
from tool4py import Hook, SchemaTool, Tool, ToolError, Toolkit, ToolParam, injected, tool
from tool4py.extend import Continuable, SuspendUntil, inner_fork
from tool4py.inbox._guards import SameTicket

pytestmark = pytest.mark.anyio
both_loops = pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])


async def test_an_approval_runs_once_however_often_it_is_sent(shop, client):
    page = await client.ticket(await shop.request())
    for _ in range(2):
        done = await page.submit("approve")
        assert [each.status_code for each in done.response.history] == [303]
        assert "Approved by bo. It is done." in done.text and "Refunded 500." in done.text
    assert len(shop.ran) == 1
    trail = [step.span.text for step in done.soup.select(".trail li")]
    assert trail == ["Requested", "Approved by bo", "Finished"]


async def test_a_denial_has_its_reason(shop, client):
    ticket = await shop.request()
    done = await (await client.ticket(ticket)).submit("deny", {"reason": "Too\r\nmuch"})
    stored = await shop.queue.get(ticket)
    assert (stored.state, stored.decided_by, stored.reason) == ("denied", "bo", "Too\nmuch")
    assert "Denied by bo. Too\nmuch" in done.text and not done.has_form("approve")


@pytest.mark.parametrize("first", ["approve", "deny"])
@pytest.mark.parametrize("second", ["approve", "deny", "edit"])
async def test_the_second_approver_is_told_who_was_first(shop, client, first, second):
    ticket = await shop.request()
    page = await (client.edit if second == "edit" else client.ticket)(ticket)
    await (await Client(inbox(shop.toolkit), "cy").ticket(ticket)).submit(first)
    late = await page.submit(second)
    did = {"approve": "approved", "deny": "denied"}[first]
    assert late.status == 409 and f"cy has already {did} this" in late.text
    assert len(shop.ran) == (first == "approve")


@pytest.mark.parametrize("action", ["approve", "edit"])
async def test_a_race_that_is_lost_at_the_last_moment_is_reported(shop, action):
    ticket = await shop.request()

    class Rival(Hook):
        async def before_call(self, call, params):
            rival = shop.toolkit.fork(scope="acme/ana")
            await rival.approve(ticket, by="cy", arguments={"order": "A-1", "cents": 1})

    client = Client(inbox(shop.toolkit, shop.toolkit.fork(hooks=[Rival()])))
    page = await (client.edit if action == "edit" else client.ticket)(ticket)
    assert "cy has already approved this" in (await page.submit(action)).text
    assert [each["cents"] for each in shop.ran] == [1]


async def test_a_form_is_bound_to_what_it_showed(shop, client):
    page = await client.ticket(await shop.request())
    another = (await client.ticket(await shop.request())).fields("approve")["shown"]
    other_data = page.fields("approve")["shown"][:-4] + "zzzz"
    for shown in (another, other_data, "", "x.y.z"):
        refused = await page.submit("approve", {"shown": shown})
        assert refused.status == 409 and "has changed since you opened it" in refused.text
    assert shop.ran == []


async def test_a_change_just_before_the_toolkit_reads_the_ticket_is_refused(shop):
    ticket = await shop.request()
    shown = await shop.queue.get(ticket)
    shown.data["cents"] = 1
    fork = shop.toolkit.fork(scope="acme/ana")
    result = await fork.approve(ticket, hooks=[SameTicket(shop.queue, shown)])
    assert (result.error.code, shop.ran) == ("unconfirmed", [])
    assert (await shop.queue.get(ticket)).state == "waiting"


async def test_an_expired_ticket_does_not_run(tmp_path):
    shop = Shop(store=tmp_path / "calls.db", approval_ttl=3600)
    page = await Client(inbox(shop.toolkit)).ticket(await shop.request())
    with contextlib.closing(sqlite3.connect(tmp_path / "calls.db")) as database, database:
        database.execute("UPDATE tool4py_calls SET expires = 1")
    late = await page.submit("approve")
    assert "expired before your decision arrived" in late.text and shop.ran == []


async def test_a_hook_that_asks_for_a_retry_leaves_the_ticket_waiting(shop):
    class Limit(Hook):
        def before_call(self, call, params):
            raise ToolError("Try again in a minute.", retryable=True)

    client = Client(inbox(shop.toolkit, shop.toolkit.fork(hooks=[Limit()])))
    page = await (await client.ticket(await shop.request())).submit("approve")
    assert "still waits. Try again in a minute." in page.text and page.has_form("approve")
    form = await (await page.follow("Edit")).submit("edit", {"arg.cents": "7"})
    assert "Try again in a minute." in form.text and form.fields("edit")["arg.cents"] == "7"


class User:
    pass


@tool(name="refund", requires_approval=True)
def refund_for_user(order: str, user: User = injected()) -> None: ...


@pytest.mark.parametrize(
    "tools, why", [([], "no longer has the tool"), ([refund_for_user], "needs “user”")]
)
async def test_a_call_that_cannot_run_can_still_be_read_and_denied(shop, client, tools, why):
    ticket = await shop.request()
    earlier = await client.ticket(ticket)
    shop.toolkit.remove("refund")
    for each in tools:
        shop.toolkit.add(each)
    assert (await earlier.submit("approve")).status == 409
    page = await client.edit(ticket)
    assert why in page.text and "A-1" in page.text and not page.has_form("approve")
    assert "Denied by bo" in (await page.submit("deny")).text


@pytest.mark.parametrize(
    "toolkit_for, why",
    [
        (lambda scope: {}["a password"], "KeyError"),
        (lambda scope: None, "must return a Toolkit"),
        (lambda scope: Toolkit(), "another scope"),
    ],
)
async def test_a_toolkit_for_that_fails_is_explained(shop, toolkit_for, why):
    page = await Client(inbox(shop.toolkit, toolkit_for)).ticket(await shop.request())
    assert why in page.text and "A-1" in page.text and "password" not in page.text


async def test_a_toolkit_with_another_store_is_explained(shop):
    page = await Client(inbox(shop.toolkit, Shop().toolkit)).ticket(await shop.request())
    assert "Nothing was done" in (await page.submit("approve")).text


class Slow:
    def __init__(self):
        self.started, self.may_end = anyio.Event(), anyio.Event()
        self.toolkit = Toolkit([self])

    @tool(requires_approval=True)
    async def ship(self, order: str) -> str:
        self.started.set()
        await self.may_end.wait()
        return "Shipped."


@both_loops
async def test_a_request_that_is_cancelled_does_not_cancel_the_tool():
    slow = Slow()
    ticket, client = (
        await waiting(slow.toolkit, "ship", {"order": "A"}),
        Client(inbox(slow.toolkit)),
    )
    page = await client.ticket(ticket)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(page.submit, "approve")
        await slow.started.wait()
        assert "It is running" in (await page.submit("approve")).text
        tasks.cancel_scope.cancel()
        with anyio.CancelScope(shield=True):
            await anyio.wait_all_tasks_blocked()
        slow.may_end.set()
    assert (await slow.toolkit.fork(scope="acme/ana").result(ticket)).text == "Shipped."


async def test_nor_does_a_server_that_cancels_its_asyncio_task():
    slow = Slow()
    ticket = await waiting(slow.toolkit, "ship", {"order": "A"})
    task = asyncio.create_task((await Client(inbox(slow.toolkit)).ticket(ticket)).submit("approve"))
    await slow.started.wait()
    task.cancel()
    await asyncio.wait([task])
    slow.may_end.set()
    assert (await slow.toolkit.fork(scope="acme/ana").result(ticket)).text == "Shipped."


@pytest.mark.parametrize(
    "action, field, verdict, told",
    [
        ("answer", "answer", "as having happened", "the action happened. I looked."),
        ("deny", "reason", "as not having happened", "the action did not happen. I looked."),
    ],
)
async def test_an_unknown_outcome_is_settled_either_way(action, field, verdict, told):
    slow = Slow()
    ticket = await waiting(slow.toolkit, "ship", {"order": "A"})
    fork = slow.toolkit.fork(scope="acme/ana")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(fork.approve, ticket)
        await slow.started.wait()
        tasks.cancel_scope.cancel()
    await fork.result(ticket)
    page = await (await Client(inbox(slow.toolkit)).open()).follow("Ship")
    assert "may or may not have happened" in page.text and not page.has_form("approve")
    assert f"Recorded by bo {verdict}" in (await page.submit(action, {field: "I looked."})).text
    assert (await fork.result(ticket)).text.endswith(told)


@pytest.mark.parametrize(
    "answer, data", [({"answer": "[1]"}, "[1]"), ({"answer": "[1]", "format": "json"}, [1])]
)
async def test_a_tools_own_question_is_answered(shop, client, answer, data):
    ticket = await waiting(shop.toolkit, "ask", '{"kind": "pick_size", "question": "Which?"}')
    page = await client.ticket(ticket)
    assert "Pick size question Which?" in page.text
    for wrong in ("", "[1,", "NaN", '{"a": 1, "a": 2}', "[" * 99 + "]" * 99, "[" * 9999):
        refused = await page.submit("answer", {"answer": wrong, "format": "json"})
        assert refused.errors("answer") and refused.fields("answer")["answer"] == wrong
    assert "Answered by bo" in (await page.submit("answer", answer)).text
    assert (await shop.queue.get(ticket)).result.data == data


async def test_an_external_call_is_approved_and_then_given_its_result():
    toolkit = Toolkit([SchemaTool("sign", "Sign.", {"type": "object"}, requires_approval=True)])
    first = await Client(inbox(toolkit)).ticket(await waiting(toolkit, "sign", {"contract": "C"}))
    page = await first.submit("approve")
    assert "Needs a result" in page.text
    assert (await first.submit("deny")).status == 409
    assert "Result Signed" in (await page.submit("answer", {"answer": "Signed"})).text


class DelegateParam(ToolParam):
    caller: Toolkit = injected()


class DelegateTool(Tool[DelegateParam], Continuable):
    def __init__(self, inner):
        self.inner = inner

    def inner_toolkit(self, caller):
        return self.inner

    async def execute(self, params):
        result = await inner_fork(params.caller).call("refund", {"order": "A-1", "cents": 500})
        raise SuspendUntil([result.suspension.ticket], "delegated", result.suspension.ticket)

    async def continue_call(self, params, data):
        return (await inner_fork(params.caller).result(data)).data


async def test_an_inner_call_is_edited_with_its_own_schema(shop):
    toolkit = Toolkit([DelegateTool(shop.toolkit)])
    outer = await waiting(toolkit, "delegate", {})
    client = Client(inbox(toolkit))
    page = await (await client.open()).follow("Refund")
    assert "Through Delegate" in page.text and "How much to pay back." in page.text
    await (await page.follow("Edit")).submit("edit", {"arg.cents": "7"})
    assert "Refunded 7." in (await client.ticket(outer)).text


async def test_a_store_of_format_1_takes_all_but_edits(root, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "calls.db")) as database:
        database.executescript((root / "tests/store/fixtures/version-1.sqlite.sql").read_text())
    shop = Shop(store=tmp_path / "calls.db")
    client = Client(inbox(shop.toolkit))
    page = await client.ticket(await shop.request())
    refused = await (await page.follow("Edit")).submit("edit", {"arg.cents": "7"})
    assert refused.status == 409 and "migrate" in refused.text
    assert (await page.submit("approve")).status == 200
    assert "bo has already approved" in (await page.submit("deny")).text
    assert (await (await client.ticket(await shop.request())).submit("deny")).status == 200
    ticket = await waiting(shop.toolkit, "ask", {"kind": "question", "question": "Which?"})
    assert (await (await client.ticket(ticket)).submit("answer", {"answer": "A"})).status == 200
