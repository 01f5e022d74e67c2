"""Large arguments are read on a thread, so that other calls go on."""

import json
import threading
from typing import Annotated

import anyio
import pytest

from tool4py import Toolkit, param, tool
from tool4py._arguments import checking

pytestmark = pytest.mark.anyio

LARGE = {"numbers": [str(n) for n in range(8000)]}


@pytest.mark.parametrize("arguments", [LARGE, json.dumps(LARGE)], ids=["parsed", "text"])
async def test_another_call_ends_while_large_arguments_are_repaired(monkeypatch, arguments):
    started, go_on, repair, results = threading.Event(), threading.Event(), checking.repair, []

    def held(*arguments):
        started.set()
        assert go_on.wait(10)
        return repair(*arguments)

    @tool
    async def total(numbers: list[int]) -> int:
        return sum(numbers)

    async def call():
        results.append(await toolkit.call("total", arguments))

    monkeypatch.setattr(checking, "repair", held)
    toolkit = Toolkit([total])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(call)
        await anyio.to_thread.run_sync(started.wait)
        assert (await toolkit.call("total", {"numbers": [1]})).data == 1
        go_on.set()
    assert (results[0].data, len(results[0].repairs)) == (sum(range(8000)), 8000)


async def test_the_programmers_validators_stay_on_the_event_loop():
    threads = set()

    def note(instance, attribute, value):
        threads.add(threading.current_thread())

    @tool(requires_approval=True)
    async def total(numbers: Annotated[list[int], param(validator=note)]) -> int:
        return sum(numbers)

    toolkit = Toolkit([total])
    ticket = (await toolkit.call("functions.total", LARGE)).suspension.ticket
    result = await toolkit.approve(ticket)
    assert (result.data, len(result.repairs)) == (sum(range(8000)), 8001)
    assert threads == {threading.current_thread()}
    refused = await toolkit.call("total", {"numbers": [*LARGE["numbers"], "x"]})
    assert [problem.path for problem in refused.error.problems] == ["numbers[8000]"]
