import asyncio

import anyio
import pytest

from tool4py import DefinitionError, Skill, Suspend, ToolCall, Toolkit, injected, tool

pytestmark = pytest.mark.anyio


async def test_calls_run_together_and_results_keep_their_order():
    second_ran = anyio.Event()

    @tool
    async def step(n: int) -> int:
        if n == 1:
            await second_ran.wait()
        second_ran.set()
        return n

    calls = [ToolCall("step", {"n": n}, "same") for n in (1, 2, "x")]
    results = await Toolkit([step]).call_many([*calls, ToolCall("step", {"n": 4}, truncated=True)])
    assert [result.data for result in results] == [1, 2, None, None]
    assert results[3].error.code == "truncated_arguments"


async def test_one_bad_ending_leaves_the_others_whole():
    @tool(timeout=0.01)
    async def end(how: str) -> str:
        if how == "hang":
            await anyio.sleep_forever()
        errors = {
            "group": ExceptionGroup("two", [OSError(), KeyError()]),
            "exit": SystemExit(1),
            "cancel": asyncio.CancelledError(),
            "ask": Suspend("question"),
        }
        if how in errors:
            raise errors[how]
        return how

    ways = ["fine", "hang", "group", "exit", "cancel", "ask", "fine"]
    results = await Toolkit([end]).call_many([ToolCall("end", {"how": how}) for how in ways])
    endings = " ".join(r.error.code if r.error else r.status for r in results)
    assert endings == "ok timeout internal_error internal_error cancelled suspended ok"


@pytest.fixture
def waiting():
    """An object whose tool never ends, and sets `full` once 64 calls are in it."""

    class Waiting:
        running = ended = 0
        full = anyio.Event()

        @tool
        async def wait(self) -> None:
            self.running += 1
            if self.running == 64:
                self.full.set()
            try:
                await anyio.sleep_forever()
            finally:
                self.ended += 1

    return Waiting()


async def test_concurrency_is_bounded_and_cancelling_the_caller_cancels_tools(waiting):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(Toolkit([waiting]).call_many, [ToolCall("wait")] * 100)
        await waiting.full.wait()
        await anyio.wait_all_tasks_blocked()
        tasks.cancel_scope.cancel()
    assert waiting.running == waiting.ended == 64


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_asyncios_own_cancellation_cancels_the_tools(waiting, anyio_backend):
    task = asyncio.create_task(Toolkit([waiting]).call_many([ToolCall("wait")] * 100))
    await waiting.full.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert waiting.running == waiting.ended == 64


async def test_a_tool_that_is_not_parallel_runs_alone_in_its_place():
    log = []

    async def step(n: int) -> None:
        log.append(n)
        await anyio.lowlevel.checkpoint()
        log.append(n)

    toolkit = Toolkit([tool(step), tool(step, name="alone", parallel=False)])
    plan = [("step", 0), ("step", 0), ("alone", 1), ("alone", 2), ("step", 3)]
    await toolkit.call_many([ToolCall(name, {"n": n}) for name, n in plan])
    assert log == [0, 0, 0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("locked", [False, True])
async def test_missing_context_is_found_first_but_only_for_a_tool_within_reach(locked):
    @tool
    def admin(level: int = injected()) -> None: ...

    toolkit = Toolkit([Skill("other", "Other", [tool(lambda: 1, name="one")])], meta_tools=True)
    toolkit.add(Skill("admin", "Admin", [admin]), active=False, locked=locked)
    calls = [ToolCall("reset_equipped_tools", {"to_activate": ["admin"]}), ToolCall("admin")]
    if locked:
        assert (await toolkit.call_many(calls))[1].error.code == "inactive_tool"
    else:
        with pytest.raises(DefinitionError, match="pass one in context"):
            await toolkit.call_many(calls)
    assert (await toolkit.call("one")).ok
