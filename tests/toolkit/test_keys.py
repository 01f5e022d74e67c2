import asyncio
import functools
import threading
import time
from datetime import timedelta

import anyio
import pytest

from tool4py import (
    Audio,
    DefinitionError,
    File,
    Image,
    SchemaTool,
    Suspend,
    Text,
    TicketError,
    ToolCall,
    ToolError,
    Toolkit,
)
from tool4py._errors import StoreError
from tool4py._store import ledger

pytestmark = pytest.mark.anyio

FIVE = {"amount": 5}


async def test_a_key_runs_once_however_the_call_is_spelled(bank):
    first = await bank.toolkit().call("pay", FIVE, key="k", call_id="a")
    again = await bank.toolkit().call("pay", b'{"amount": "5"}', key="k", call_id="b")
    assert (again.text, again.call.id, bank.effects, bank.keys) == (first.text, "b", [5], ["k"])


async def test_a_call_id_is_no_key(bank):
    for _ in range(2):
        await bank.toolkit().call("pay", FIVE, call_id="call_0")
    assert bank.effects == [5, 5]


@pytest.mark.parametrize(("name", "amount"), [("pay", 6), ("put", 5), ("refund", 5)])
async def test_a_key_reused_for_another_call_conflicts(bank, name, amount):
    await bank.toolkit().call("pay", FIVE, key="k")
    result = await bank.toolkit().call(name, {"amount": amount}, key="k")
    assert (result.error.code, bank.effects) == ("key_conflict", [5])


async def test_refused_arguments_do_not_use_up_a_key(bank):
    assert not (await bank.toolkit().call("pay", {}, key="k")).ok
    assert (await bank.toolkit().call("pay", FIVE, key="k")).ok


async def test_scopes_share_no_key(bank):
    toolkit, odd = bank.toolkit(), ["", "a", "A", "a\0", "é\ud800"]
    for text in odd * 2:
        assert (await toolkit.fork(scope=text).call("pay", FIVE, key="k")).ok
        assert (await toolkit.call("pay", FIVE, key=text or " ")).ok
    assert len(bank.keys) == len(set(bank.keys)) == 10


async def test_a_batch_keys_each_call_by_its_position(bank):
    calls = [ToolCall("pay", FIVE), ToolCall("pay", FIVE), ToolCall("refund", FIVE)]
    first = await bank.toolkit().call_many(calls, key="turn")
    assert (await bank.toolkit().call_many(calls, key="turn"), bank.effects) == (first, [5, 5])
    approved = await bank.toolkit().approve(first[2].suspension.ticket)
    assert (await bank.toolkit().call_many(calls, key="turn"))[2] == approved


@pytest.mark.parametrize(
    "outcome",
    [
        None,
        {"a": [1.5, "é\0", 10**30]},
        [Text("a"), Image(b"\xff\xfe\xfb"), Audio(b""), File(b"x", "text/plain", "x.txt")],
        ToolError("No.", code="no", suggestion="Wait."),
        KeyError("bug"),
        Suspend("question", [1]),
    ],
    ids=lambda outcome: type(outcome).__name__,
)
async def test_a_repeat_gets_an_equal_result(store, outcome):
    runs = []

    def handler(_):
        runs.append(1)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    toolkit = Toolkit([SchemaTool("it", "", {}, handler)], store=store)
    assert await toolkit.call("it", {}, key="k") == await toolkit.call("it", {}, key="k")
    assert runs == [1]


async def test_a_duplicate_waits_while_the_lease_is_renewed(store, monkeypatch):
    monkeypatch.setattr(ledger, "LEASE_SECONDS", 1.0)
    started, runs = threading.Event(), []

    def handler(_):
        runs.append(1)
        started.set()
        time.sleep(1.3)  # It outlasts the lease, and blocks its event loop meanwhile.
        return "paid"

    tools = [SchemaTool("it", "", {}, handler, blocking=False)]
    first = threading.Thread(target=lambda: Toolkit(tools, store=store).sync.call("it", key="k"))
    first.start()
    await anyio.to_thread.run_sync(started.wait)
    assert ((await Toolkit(tools, store=store).call("it", key="k")).text, runs) == ("paid", [1])
    first.join()


@pytest.mark.parametrize("how", ["timeout", "cancel"])
@pytest.mark.parametrize("name", ["pay", "put"])
async def test_an_interrupted_call_runs_again_only_if_it_is_repeatable(bank, name, how):
    toolkit = bank.toolkit()
    call = functools.partial(toolkit.call, name, FIVE, key="k")
    if how == "cancel":
        await bank.cancel(call)
    else:
        bank.hold()
        assert (await bank.toolkit(timeout=0.01).call(name, FIVE, key="k")).error.code == "timeout"
        bank.open.set()
    pending, again = await toolkit.pending(), await call()
    if name == "put":
        assert (pending, again.ok, bank.keys) == ([], True, ["k", "k"])
    else:
        assert (again.error.code, pending) == ("outcome_unknown", [again.suspension])
        await toolkit.resume(again.suspension.ticket, "paid")
        assert ((await call()).text, bank.effects) == ("paid", [5])


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("moment", ["insert", "by_ticket"])
async def test_cancelling_while_the_store_works_loses_nothing(
    bank, monkeypatch, anyio_backend, moment, native
):
    """The start is inserted before the tool runs, and the record is read again after."""
    toolkit = bank.toolkit()
    store, reached, go = toolkit._state.ledger._store, threading.Event(), threading.Event()
    real = getattr(store, moment)

    def slow(*arguments):
        answer = real(*arguments)
        reached.set()
        go.wait()
        return answer

    monkeypatch.setattr(store, moment, slow)
    call = functools.partial(toolkit.call, "pay", FIVE, key="k")
    if native and anyio_backend == "asyncio":
        task = asyncio.create_task(call())  # anyio's shields do not stop its cancel().
        await anyio.to_thread.run_sync(reached.wait)
        task.cancel()
        go.set()
        await asyncio.wait([task])
        assert task.cancelled()
    else:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call)
            await anyio.to_thread.run_sync(reached.wait)
            tasks.cancel_scope.cancel()
            go.set()
    with anyio.fail_after(2):
        assert ((await call()).data, bank.effects) == ({"paid": 5}, [5])


async def test_an_outcome_that_cannot_be_stored_ends_the_lease(store):
    def handler(_):
        raise Suspend("question", object())

    toolkit = Toolkit([SchemaTool("it", "", {}, handler)], store=store)
    assert (await toolkit.call("it", key="k")).error.code == "internal_error"
    assert [each.kind for each in await toolkit.pending()] == ["outcome_unknown"]


async def test_nothing_runs_without_the_store(bank, monkeypatch):
    def down(_):
        raise StoreError("down")

    toolkit = bank.toolkit()
    monkeypatch.setattr(toolkit._state.ledger._store, "insert", down)
    result = await toolkit.call("pay", FIVE, key="k")
    assert (result.error.code, bank.effects) == ("internal_error", [])


async def test_prune_forgets_only_what_is_settled_and_old(bank):
    toolkit = bank.toolkit()
    await toolkit.call("pay", FIVE, key="k")
    await toolkit.fork(scope="ana").call("pay", FIVE, key="k")
    kept, denied = [(await toolkit.call("refund", FIVE)).suspension for _ in range(2)]
    await toolkit.deny(denied.ticket)
    assert (await toolkit.prune(timedelta(hours=1)), await toolkit.prune(0)) == (0, 3)
    assert await toolkit.pending() == [kept]
    with pytest.raises(TicketError):
        await toolkit.approve(denied.ticket)
    await toolkit.call("pay", FIVE, key="k")
    assert bank.effects == [5, 5, 5]


async def test_a_duplicate_whose_record_is_pruned_still_gets_a_result(bank, monkeypatch):
    toolkit = bank.toolkit()
    await toolkit.call("pay", FIVE, key="k")
    monkeypatch.setattr(toolkit._state.ledger._store, "by_ticket", lambda *_: None)
    result = await toolkit.call("pay", FIVE, key="k")
    assert (result.error.code, bank.effects) == ("internal_error", [5])


def test_an_empty_key_is_refused():
    with pytest.raises(DefinitionError, match="key= is empty"):
        Toolkit().sync.call("pay", key="")
    with pytest.raises(DefinitionError, match="key= is empty"):
        Toolkit().sync.call_many([], key="")


async def test_an_empty_key_in_a_batch_is_refused_before_anything_runs(bank):
    calls = [ToolCall("pay", {"amount": 1}), ToolCall("pay", {"amount": 2}, key="")]
    with pytest.raises(DefinitionError, match="empty"):
        await bank.toolkit().call_many(calls)
    assert bank.effects == []
