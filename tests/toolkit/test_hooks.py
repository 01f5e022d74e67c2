import itertools
import threading

import anyio
import attrs
import pytest

from tool4py import Emitter, Hook, Progress, ToolError, Toolkit, injected, param, tool

pytestmark = pytest.mark.anyio


def hook(**methods):
    return type("Made", (Hook,), {name: staticmethod(f) for name, f in methods.items()})()


@tool
def echo(n: int = param(le=10)) -> int:
    return n


async def call(*hooks, n=1):
    return await Toolkit([echo], hooks=hooks).call("echo", {"n": n})


async def test_before_hooks_run_in_order_and_their_params_are_validated():
    async def double(call, params):
        return attrs.evolve(params, n=params.n * 2)

    hooks = hook(before_call=lambda _, p: attrs.evolve(p, n=p.n + 1)), hook(before_call=double)
    assert (await call(*hooks)).data == 4
    assert (await call(*hooks, n=9)).error.code == "invalid_arguments"


async def test_a_before_hook_can_refuse_a_call():
    def refuse(call, params):
        raise ToolError("No.", code="policy")

    assert (await call(hook(before_call=refuse))).error.code == "policy"


async def test_new_data_from_an_after_hook_is_rendered():
    assert (await call(hook(after_call=lambda _, r: attrs.evolve(r, data=[7])))).text == "[7]"


@pytest.mark.parametrize("broken", [lambda *_: 1 / 0, lambda *_: "not a result"])
async def test_a_broken_after_hook_withholds_the_result(broken):
    result = await call(hook(after_call=broken))
    assert (result.error.code, result.data) == ("internal_error", None)
    assert "The tool ran" in result.text


@pytest.mark.parametrize("name", ["echo", "missing"])
async def test_each_after_hook_is_called_once_if_another_is_cancelled(name):
    seen = []

    async def slow(call, result):
        seen.append("slow")
        scope.cancel()
        await anyio.sleep_forever()

    hooks = [hook(after_call=slow), hook(after_call=lambda _, r: seen.append(r.error.code))]
    with anyio.CancelScope() as scope:
        await Toolkit([echo], hooks=hooks).call(name, {"n": 1})
    assert seen == ["slow", "cancelled"]


async def test_progress_arrives_as_it_happens_and_whole():
    seen, arrived = [], threading.Event()

    @tool
    def export(progress: Emitter = injected()) -> bool:
        progress.emit("first", done=0, total=100)
        live = arrived.wait(60)
        for n in range(100):
            progress.emit(done=n)
        return live

    hooks = [
        hook(on_progress=lambda _, p: 1 / p.done),
        hook(on_progress=lambda _, p: (seen.append(p), arrived.set())),
    ]
    assert (await Toolkit([export], hooks=hooks).call("export")).text == "true"
    assert seen == [Progress("first", 0, 100), *(Progress(done=n) for n in range(100))]


async def test_a_backlog_of_progress_does_not_hold_up_a_timeout():
    count = itertools.count()

    @tool(timeout=0.01)
    async def flood(progress: Emitter = injected()) -> None:
        for _ in range(500):
            progress.emit()
        await anyio.sleep_forever()

    async def slow(call, progress):
        next(count)
        await anyio.sleep(0.01)

    result = await Toolkit([flood], hooks=[hook(on_progress=slow)]).call("flood")
    assert result.error.code == "timeout"
    assert next(count) < 500
