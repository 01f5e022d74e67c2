"""Calls that stall, hang or are cancelled between the stages."""

import asyncio
import contextlib
import threading

import anyio
import pytest

from tool4py import Hook, TicketQueue, ToolCall, Toolkit, tool
from tool4py._concurrency import threads
from tool4py._store import ledger
from tool4py._store.store import Store

pytestmark = pytest.mark.anyio

FIVE = {"amount": 5}


@contextlib.contextmanager
def leases_lapsed(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "LEASE_SECONDS", 0)
        yield


@pytest.mark.parametrize("blocking", [True, False])
@pytest.mark.parametrize("denied", [True, False])
async def test_a_run_that_stalls_past_its_lease_does_not_start(
    store, monkeypatch, blocking, denied
):
    effects = []

    @tool(requires_approval=True, blocking=blocking)
    def refund() -> None:
        effects.append("refund")

    toolkit, operator = Toolkit([refund], store=store), Toolkit(store=store).sync
    ticket = (await toolkit.call("refund")).suspension.ticket
    update = toolkit._state.ledger.update

    async def claim_and_stall(record):
        claimed = await update(record)
        await anyio.sleep(0.11)
        assert [each.kind for each in operator.pending()] == ["outcome_unknown"]
        if denied:
            operator.deny(ticket)
        return claimed

    with leases_lapsed(monkeypatch), monkeypatch.context() as patch:
        patch.setattr(toolkit._state.ledger, "update", claim_and_stall)
        result = await toolkit.approve(ticket)
    assert (result.error.code, effects) == ("denied" if denied else "internal_error", [])
    assert ((await toolkit.approve(ticket)).ok, len(effects)) == (not denied, not denied)


async def test_a_result_that_comes_after_a_settlement_is_logged_and_kept(bank, monkeypatch, caplog):
    toolkit = bank.toolkit()
    ticket = (await toolkit.call("refund", FIVE)).suspension.ticket
    bank.hold()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(toolkit.approve, ticket)
        await bank.started.wait()
        with leases_lapsed(monkeypatch):
            await bank.toolkit().deny(ticket, by="bo")
        bank.open.set()
    stored = await TicketQueue(toolkit).get(ticket)
    assert (stored.state, stored.decided_by, stored.result.error.code) == ("denied", "bo", "denied")
    assert (stored.history[-1].action, stored.history[-1].data["data"]) == (
        "late_result",
        {"paid": 5},
    )
    assert ticket in caplog.text


class Pause(Hook):
    def __init__(self):
        self.reached, self.open = anyio.Event(), anyio.Event()

    async def after_call(self, call, result):
        self.reached.set()
        await self.open.wait()


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_task_that_is_cancelled_in_an_after_hook_keeps_its_result(bank):
    toolkit, pause = bank.toolkit(), Pause()
    task = asyncio.create_task(toolkit.call("pay", FIVE, key="k", hooks=[pause]))
    await pause.reached.wait()
    for _ in range(3):
        task.cancel()
        await asyncio.sleep(0)
    pause.open.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert ((await toolkit.call("pay", FIVE, key="k")).data, bank.effects) == ({"paid": 5}, [5])


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("name", ["pay", "refund"])
async def test_two_cancels_during_the_first_write_leave_nothing_to_settle(bank, monkeypatch, name):
    toolkit, written, go_on, undone = bank.toolkit(), *(threading.Event() for _ in range(3))
    insert, replace = Store.insert, Store.replace

    def slow_insert(store, row):
        return [insert(store, row), written.set(), go_on.wait()][0]

    with monkeypatch.context() as patch:
        patch.setattr(Store, "insert", slow_insert)
        patch.setattr(Store, "replace", lambda store, row: [replace(store, row), undone.set()][0])
        task = asyncio.create_task(toolkit.call(name, FIVE, key="k" if name == "pay" else None))
        await asyncio.to_thread(written.wait)
        for _ in range(4):
            task.cancel()
            await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await task
        go_on.set()
        await asyncio.to_thread(undone.wait)
    assert (await toolkit.pending(), bank.effects) == ([], [])
    assert (await toolkit.call("pay", FIVE, key="k")).ok


class PauseOnExit(Pause):
    after_call = Hook.after_call

    @contextlib.asynccontextmanager
    async def around_call(self, call):
        yield
        self.reached.set()
        await self.open.wait()


@pytest.mark.parametrize("hook", [Pause, PauseOnExit])
@pytest.mark.parametrize(("name", "key"), [("refund", None), ("ask", None), ("refund", "k")])
async def test_a_ticket_that_nobody_was_given_ends_unless_a_key_leads_to_it(bank, hook, name, key):
    toolkit, pause = bank.toolkit(), hook()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: toolkit.call(name, FIVE, key=key, hooks=[pause]))
        await pause.reached.wait()
        tasks.cancel_scope.cancel()
    assert len(await toolkit.pending()) == (key is not None)


async def test_a_cancelled_batch_leaves_no_ticket(bank):
    toolkit = bank.toolkit()
    bank.hold()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(toolkit.call_many, [ToolCall("refund", FIVE), ToolCall("pay", FIVE)])
        while not await toolkit.pending():
            await anyio.sleep(0.005)
        await anyio.wait_all_tasks_blocked()
        tasks.cancel_scope.cancel()
    [ticket] = await TicketQueue(toolkit).list(None)
    assert (ticket.state, ticket.result.error.code) == ("done", "cancelled")


async def test_the_threads_of_a_tool_that_hangs_are_limited(monkeypatch, caplog):
    monkeypatch.setattr(threads, "MAX_ABANDONED", 3)
    entered, release = threading.Semaphore(0), threading.Event()

    @tool
    def hang() -> str:
        entered.release()
        release.wait()
        return "done"

    @tool
    def other() -> None: ...

    toolkit = Toolkit([hang, other])
    try:
        for _ in range(3):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(toolkit.call, "hang")
                await anyio.to_thread.run_sync(entered.acquire)
                tasks.cancel_scope.cancel()
        refused = await toolkit.call("hang", key="k")
        assert (refused.error.code, "not started" in refused.text) == ("overloaded", True)
        assert "'hang' was not started" in caplog.text and (await toolkit.call("other")).ok
    finally:
        release.set()
    while not (result := await toolkit.call("hang", key="k")).ok:
        assert result.error.code == "overloaded"
        await anyio.sleep(0.005)
