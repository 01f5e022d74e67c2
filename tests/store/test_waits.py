"""A store that is locked or silent. The waits are counted, and not timed."""

import asyncio
import contextlib
import socket
import sqlite3
import threading

import anyio
import psycopg
import pytest

from tool4py import SchemaTool, StoreError, Toolkit
from tool4py._concurrency import threads
from tool4py._store import operations, postgres

pytestmark = pytest.mark.anyio


@contextlib.contextmanager
def locked(store):
    if store.startswith("postgresql://"):
        with psycopg.connect(store) as connection:
            connection.execute("LOCK tool4py_calls")
            yield
    else:
        with contextlib.closing(sqlite3.connect(store)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield


def bank(store, effects):
    return Toolkit([SchemaTool("pay", "", {}, effects.append)], store=store)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that each piece of work was given. Only two threads do such work."""
    monkeypatch.setattr(operations, "WAIT_SECONDS", 0.2)
    monkeypatch.setattr(postgres, "_SHORTEST_TRY_SECONDS", 0.05)
    monkeypatch.setattr(threads, "_THREADS_PER_TOOL", 2)
    given = []

    class Noted(operations.Patience):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            given.append(self.seconds_left)

    monkeypatch.setattr(operations, "Patience", Noted)
    return given


async def pay_six_times(toolkit):
    texts = []

    async def pay(key):
        texts.append((await toolkit.call("pay", key=key)).text)

    async with anyio.create_task_group() as tasks:
        for key in "abcdef":
            tasks.start_soon(pay, key)
    return ["The store is unavailable" in text for text in texts]


async def test_calls_that_queue_for_a_locked_store_share_one_wait(store, waits):
    effects = []
    toolkit = bank(store, effects)
    waits.clear()
    with locked(store):
        assert await pay_six_times(toolkit) == [True] * 6
    assert [seconds > 0.19 for seconds in waits[2:]] == [False] * 4
    assert effects == []


async def test_calls_that_queue_for_a_silent_server_share_one_wait(waits, monkeypatch, caplog):
    monkeypatch.setattr(postgres, "_STALL_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        toolkit = bank(f"postgresql://ana@127.0.0.1:{port}/calls?connect_timeout=1000", [])
        assert "does not answer yet" in caplog.text
        assert await pay_six_times(toolkit) == [True] * 6
    assert [seconds > 0.19 for seconds in waits[2:]] == [False] * 4


async def test_a_cancelled_call_does_not_wait_for_the_store(store, monkeypatch):
    monkeypatch.setattr(operations, "WAIT_SECONDS", 1000)
    monkeypatch.setattr(operations, "_GRACE_SECONDS", 0.05)
    effects = []
    toolkit = bank(store, effects)
    with locked(store), anyio.move_on_after(0.1) as scope:
        await toolkit.call("pay", key="k")
    assert (scope.cancelled_caught, effects) == (True, [])
    assert ((await toolkit.call("pay", key="k")).ok, effects) == (True, [{}])


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_wait_for_does_not_wait_for_the_store(store, monkeypatch):
    monkeypatch.setattr(operations, "WAIT_SECONDS", 1000)
    monkeypatch.setattr(operations, "_GRACE_SECONDS", 0.05)
    effects = []
    toolkit = bank(store, effects)
    with locked(store), pytest.raises(TimeoutError):
        await asyncio.wait_for(toolkit.call("pay", key="k"), 0.1)
    assert ((await toolkit.call("pay", key="k")).ok, effects) == (True, [{}])


def test_a_queue_for_a_store_that_takes_writes_is_no_outage():
    progress, operation = operations.Progress(), operations._Operation(int)
    operation.waited = 60
    token = operations._current.set(operation)
    with progress.patience() as before:
        progress.note_write()
    with progress.patience() as after:
        operations._current.reset(token)
    assert (before.seconds_left, after.seconds_left > 0) == (0, True)


async def test_outcomes_that_wait_to_be_recorded_hold_up_no_other_work(waits):
    runner, recorded = operations.Operations(inline=False), threading.Event()

    def fail():
        raise StoreError("it is locked")

    async with anyio.create_task_group() as tasks:
        for _ in range(2):
            tasks.start_soon(runner.to_the_end, recorded.wait)
        await anyio.wait_all_tasks_blocked()
        with pytest.raises(StoreError):
            await runner.run(fail)
        recorded.set()
