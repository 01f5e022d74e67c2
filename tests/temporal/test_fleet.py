"""Real worker processes, some of which are stopped."""

import collections
import signal
import subprocess
import sys

import anyio
import pytest

from tests.servers import free_port
from tool4py import ToolCall, Toolkit
from tool4py.temporal import connect

pytestmark = pytest.mark.anyio


async def until(condition):
    while not condition():
        await anyio.sleep(0.005)


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_three_workers_take_1000_calls_while_one_is_killed(temporal, queue, fleet):
    victim, *_ = [fleet.start() for _ in range(3)]
    calls = [ToolCall(("pay", "put")[n % 2], {"n": n}) for n in range(1000)]

    def pids():
        return {pid for pid, *_ in fleet.effects()}

    async def kill():
        await until(lambda: len(fleet.effects()) > 300 and len(pids()) == 3)
        seen = len(fleet.effects())

        def holds_both():
            return len({t for pid, t, _ in fleet.effects()[seen:] if pid == str(victim.pid)}) == 2

        await until(holds_both)
        victim.send_signal(signal.SIGKILL)

    async with connect(temporal.address, task_queue=queue) as skill:
        toolkit = Toolkit([skill])
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(kill)
            results = await toolkit.call_many(calls)
    runs = collections.Counter(int(n) for *_, n in fleet.effects())
    assert [result.data for result in results[1::2]] == list(range(1, 1000, 2))
    lost = [n for n in range(0, 1000, 2) if not results[n].ok]
    assert {results[n].error.code for n in lost} <= {"outcome_unknown"}
    assert all(runs[n] == 1 or (n in lost and runs[n] == 0) for n in range(0, 1000, 2))
    assert sorted(each.data["n"] for each in await toolkit.pending()) == lost
    again = [n for n, count in runs.items() if count > 1]
    print(f"{len(lost)} outcome_unknown, {len(again)} run again")
    assert lost or again


async def test_a_lost_worker_leaves_a_keyed_call_to_the_host(temporal, queue, fleet, monkeypatch):
    monkeypatch.setattr("tool4py.temporal._caller._LOST_SECONDS", 3)
    first = fleet.start("--heartbeat", "1")

    async def replace():
        await until(lambda: len(fleet.effects()) == 2)
        first.kill()
        fleet.start()

    async with connect(temporal.address, task_queue=queue) as skill:
        toolkit = Toolkit([skill])
        calls = [ToolCall(name, {"n": 1, "seconds": 1}) for name in ("pay", "put")]
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(replace)
            paid, put = await toolkit.call_many(calls, key="k")
        assert (paid.error.code, put.data) == ("outcome_unknown", 1)
        await toolkit.resume(paid.suspension.ticket, "checked")
        assert [each.text for each in await toolkit.call_many(calls, key="k")] == ["checked", "1"]
    assert sorted(name for _, name, _ in fleet.effects()) == ["pay", "put", "put"]


async def test_sigterm_lets_a_call_end(temporal, queue, fleet, anyio_backend):
    worker = fleet.start("--backend", anyio_backend)

    async def stop():
        await until(fleet.effects)
        worker.terminate()

    connecting = connect(temporal.address, task_queue=queue)
    async with connecting as skill, anyio.create_task_group() as tasks:
        tasks.start_soon(stop)
        result = await Toolkit([skill]).call("pay", {"n": 7, "seconds": 1})
    assert (result.data, worker.wait(60)) == (7, 0)


def test_a_worker_without_its_server_says_so(root):
    target, address = root / "samples/quickstart.py", f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "tool4py", "worker", target, "--temporal", address]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert f"cannot connect to Temporal at {address}" in done.stderr
