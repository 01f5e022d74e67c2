import argparse
import asyncio
import collections
import logging
import os
import subprocess
import sys
import threading

import anyio
import attrs
import pytest

from benchmarks.memory import measure
from tool4py import (
    DefinitionError,
    SchemaTool,
    Tool,
    ToolError,
    Toolkit,
    ToolParam,
    injected,
    param,
    tool,
)

pytestmark = pytest.mark.anyio

STUCK = """
import sys, threading, anyio
from tool4py import ToolCall, Toolkit, tool
from tool4py._concurrency import threads

# On a busy machine some calls time out unstarted, and a second batch would meet the limit.
threads.MAX_ABANDONED = 1000
started = []

@tool(timeout=0.05)
def stuck() -> None:
    started.append(1)
    threading.Event().wait()

@tool
def quick() -> str:
    return "answered"

async def main():
    toolkit = Toolkit([stuck, quick])
    while len(started) < 100:
        results = await toolkit.call_many([ToolCall("stuck")] * 100)
        assert {result.error.code for result in results} == {"timeout"}
    print((await toolkit.call("quick")).text)

anyio.run(main, backend=sys.argv[1])
"""


def test_stuck_threads_neither_starve_tools_nor_keep_the_process(anyio_backend):
    command = [sys.executable, "-c", STUCK, anyio_backend]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "answered\n", "")


@pytest.mark.parametrize("read_only", [False, True])
async def test_a_timeout_says_if_the_action_may_have_happened(read_only):
    @tool(read_only=read_only)
    async def hang() -> None:
        await anyio.sleep_forever()

    result = await Toolkit([hang], timeout=0.01).call("hang")
    assert result.error.code == "timeout"
    assert ("may have happened" in result.text) is not read_only


async def test_a_generator_is_closed_after_its_timeout():
    started, closed = threading.Event(), threading.Event()

    @tool(timeout=0.01)
    def endless():
        started.set()
        try:
            while not closed.wait(0.001):
                yield 1
        finally:
            closed.set()

    while not started.is_set():
        assert (await Toolkit([endless]).call("endless")).error.code == "timeout"
    assert closed.wait(30)


@pytest.mark.parametrize(
    ("script", "code"),
    [(["busy", "ok"], None), (["hang", "busy"], "busy"), (["bad"], "bad")],
)
async def test_only_timeouts_and_retryable_errors_are_retried(script, code):
    steps = iter(script)

    @tool(idempotent=True, retries=1, timeout=0.01)
    async def flaky() -> None:
        if (step := next(steps)) == "hang":
            await anyio.sleep_forever()
        if step != "ok":
            raise ToolError("No.", code=step, retryable=step == "busy")

    result = await Toolkit([flaky]).call("flaky")
    assert (result.error and result.error.code, list(steps)) == (code, [])


def test_retries_need_a_tool_that_may_run_twice():
    with pytest.raises(DefinitionError, match="idempotent"):
        Toolkit([tool(lambda: None, name="pay", retries=1)])


@pytest.mark.extended
async def test_memory_does_not_grow_with_the_number_of_calls(monkeypatch):
    monkeypatch.setattr(logging.getLogger("tool4py"), "disabled", True)
    blocks = await measure(10_000)
    # One object kept for each call would be 5,000 blocks.
    assert blocks[-1] - blocks[4] < 750


@attrs.define
class Basket:
    items: list[int]


@pytest.mark.anyio
@pytest.mark.parametrize("key", [None, "k"])
async def test_each_try_gets_the_arguments_as_they_were_sent(key):
    def drain(*lists):
        seen.append([list(each) for each in lists])
        for each in lists:
            del each[:2]
        if len(seen) < 3:
            raise ToolError("Busy.", retryable=True)

    @tool(idempotent=True, retries=2)
    def typed(
        basket: Basket,
        tags: dict[str, list[int]],
        log: list = injected(),
        id: str = param(factory=lambda: os.urandom(4).hex()),
    ) -> None:
        log.append(id)
        drain(basket.items, tags["a"])

    raw = SchemaTool("raw", "", {}, lambda p: drain(p["items"]), idempotent=True, retries=2)
    seen, log = [], []
    arguments = {"basket": {"items": [1, 2, 3]}, "tags": {"a": [1, 2, 3]}}
    assert (await Toolkit([typed], context=[log]).call("typed", arguments, key=key)).ok
    assert seen == [[[1, 2, 3], [1, 2, 3]]] * 3
    assert log == log[:1] * 3
    seen.clear()
    assert (await Toolkit([raw]).call("raw", {"items": [1, 2, 3]}, key=key)).ok
    assert seen == [[[1, 2, 3]]] * 3


def test_system_exit_in_a_subtask_does_not_end_the_shared_loop():
    async def parse():
        argparse.ArgumentParser().parse_args(["--unknown"])

    @tool
    async def command() -> None:
        await asyncio.wait_for(asyncio.ensure_future(parse()), 5)

    @tool
    async def loop() -> int:
        return id(asyncio.get_running_loop())

    blocking = Toolkit([command, loop], backend="asyncio").sync
    before = blocking.call("loop").data
    assert "SystemExit" in blocking.call("command").text
    assert blocking.call("loop").data == before


@pytest.mark.anyio
async def test_a_retry_acts_on_the_hosts_own_object_and_not_on_a_copy():
    account, seen = Basket([]), []

    class FreezeParam(ToolParam):
        account: str = attrs.field(converter=lambda name: account)
        order: dict[str, list[int]] = attrs.field(converter=collections.OrderedDict)

    class Freeze(Tool[FreezeParam]):
        idempotent, retries = True, 1

        def execute(self, params):
            seen.append((params.account is account, params.order["a"].pop()))
            if len(seen) == 1:
                raise ToolError("Busy.", retryable=True)

    assert (await Toolkit([Freeze()]).call("freeze", {"account": "a", "order": {"a": [1, 2]}})).ok
    assert seen == [(True, 2)] * 2
