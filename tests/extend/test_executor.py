"""An executor that runs each call in a subprocess, written from public names alone."""

import json
import sys

import anyio
import attrs
import pytest

from tests.extend import worker
from tool4py import (
    DefinitionError,
    Emitter,
    Failure,
    Hook,
    Toolkit,
    ToolResult,
    extend,
    injected,
    tool,
)
from tool4py.extend import Dependency, NotStarted, RemoteTool, Suspended, failure, run_remote_call

pytestmark = [pytest.mark.extended, pytest.mark.anyio]


class Subprocesses:
    python = sys.executable

    async def run(self, request):
        approval = request.approval and attrs.asdict(request.approval)
        sent = json.dumps({"call": attrs.asdict(request.call), "approval": approval})
        try:
            done = await anyio.run_process([self.python, worker.__file__], input=sent.encode())
        except FileNotFoundError:
            return NotStarted(failure(request.call, Failure("internal_error", "No worker.")))
        kind, fields = json.loads(done.stdout)
        if kind == "Suspended":
            return Suspended(**fields)
        return getattr(extend, kind)(ToolResult.from_dict(fields))


@pytest.fixture
def executor():
    return Subprocesses()


@pytest.fixture
def toolkit(executor, tmp_path):
    described = worker.toolkit.describe()
    tools = [RemoteTool(i.name, i.description, i.parameters, executor.run) for i in described]
    return Toolkit(tools, store=tmp_path / "calls.db")


@pytest.fixture(autouse=True)
def effects(tmp_path, monkeypatch):
    (path := tmp_path / "effects").touch()
    monkeypatch.setenv("EFFECTS", str(path))
    monkeypatch.setenv("CAP", "500")
    return lambda: [json.loads(line) for line in path.read_text().splitlines()]


async def test_a_key_runs_once_and_reaches_the_tool(toolkit, effects):
    results = [await toolkit.call("pay", {"cents": "5"}, key="order-1") for _ in range(2)]
    assert [(result.data, len(result.repairs)) for result in results] == [(5, 1)] * 2
    assert effects() == [[5, "order-1"]]


async def test_the_worker_asks_for_approval_and_the_caller_keeps_the_ticket(toolkit, effects):
    waiting = (await toolkit.call("refund", {"cents": 900})).suspension
    assert (waiting.kind, waiting.data, effects()) == ("approval", {"cents": 500}, [])
    assert await toolkit.pending() == [waiting]
    assert [(await toolkit.approve(waiting.ticket)).data for _ in range(2)] == [500, 500]
    [[cents, key]] = effects()
    assert cents == -500 and key and key != waiting.ticket


async def test_an_approval_is_stale_once_the_workers_hooks_change_it(toolkit, effects, monkeypatch):
    waiting = (await toolkit.call("refund", {"cents": 900})).suspension
    monkeypatch.setenv("CAP", "800")
    assert (await toolkit.approve(waiting.ticket)).error.code == "stale_approval"
    assert effects() == []


async def test_an_edit_that_the_workers_hooks_would_change_waits_for_another(toolkit, effects):
    ticket = (await toolkit.call("refund", {"cents": 400})).suspension.ticket
    refused = await toolkit.approve(ticket, arguments={"cents": 900})
    assert (refused.error.code, effects()) == ("stale_approval", [])
    assert "cents to 300 from 400" in (await toolkit.approve(ticket, arguments={"cents": 300})).text


async def test_a_worker_that_dies_leaves_the_key_to_the_host(toolkit, effects):
    lost, again = [await toolkit.call("pay", {"cents": 5, "crash": True}, key="k") for _ in "12"]
    assert "may have happened" in lost.text
    assert (again.error.code, len(effects())) == ("outcome_unknown", 1)


async def test_a_call_that_reaches_no_worker_keeps_its_key(toolkit, executor, effects, tmp_path):
    executor.python = tmp_path / "absent"
    assert not (await toolkit.call("pay", {"cents": 5}, key="k")).ok
    del executor.python
    assert (await toolkit.call("pay", {"cents": 5}, key="k")).ok
    assert len(effects()) == 1


async def test_context_and_progress_reach_the_executor():
    async def executor(request):
        request.progress.emit(f"{request.scope} {request.context}")
        return Suspended("external")

    class Listen(Hook):
        def on_progress(self, call, progress):
            heard.append(progress.message)

    heard, dependencies = [], [Dependency("tenant", (int,)), Dependency("progress", (Emitter,))]
    toolkit = Toolkit([RemoteTool("a", "", {}, executor, dependencies=dependencies)], scope="ana")
    await toolkit.call("a", context=[7], hooks=[Listen()])
    assert heard == ["ana {'tenant': 7}"]
    with pytest.raises(DefinitionError, match="needs a int"):
        await toolkit.call("a")


async def test_an_executor_that_returns_something_else_is_not_ok():
    async def executor(request):
        return "done"

    assert (await Toolkit([RemoteTool("a", "", {}, executor)]).call("a")).status == "error"


async def test_an_inner_call_that_waits_on_the_worker_gets_the_caller_a_ticket():
    @tool
    async def forward(toolkit: Toolkit = injected()) -> ToolResult:
        return await toolkit.call("refund", {"cents": 1})

    far = Toolkit([forward, worker.refund])
    remote = RemoteTool("forward", "", {}, lambda request: run_remote_call(far, request.call))
    waiting = (await Toolkit([remote]).call("forward")).suspension
    [inner] = await far.pending()
    assert (waiting.kind, waiting.data) == (
        "inner_call",
        {"ticket": inner.ticket, "tool": "refund"},
    )
