import contextlib

import anyio
import pytest

from tool4py import (
    DefinitionError,
    Emitter,
    Hook,
    TicketError,
    ToolCall,
    ToolError,
    Toolkit,
    injected,
    tool,
)

pytestmark = pytest.mark.anyio


class Log(Hook):
    def __init__(self, name, events):
        self.name, self.events = name, events

    @contextlib.contextmanager
    def around_call(self, call):
        self.events.append(f"{self.name} enters")
        try:
            yield
        finally:
            self.events.append(f"{self.name} leaves")

    def before_call(self, call, params):
        self.events.append(f"{self.name} before")

    def after_call(self, call, result):
        self.events.append(f"{self.name} {result.error.code if result.error else result.status}")


class AsyncLog(Log):
    @contextlib.asynccontextmanager
    async def around_call(self, call):
        with super().around_call(call):
            await anyio.lowlevel.checkpoint()
            yield


def around(manager):
    return type("Made", (Hook,), {"around_call": lambda self, call: manager()})()


@tool
async def hang() -> None:
    await anyio.sleep_forever()


async def test_around_hooks_nest_and_wrap_the_other_hooks(bank):
    events = []
    await bank.toolkit(hooks=[Log("a", events)]).call(
        "pay", {"amount": 1}, hooks=[AsyncLog("b", events)]
    )
    assert events == [
        "a enters",
        "b enters",
        "a before",
        "b before",
        "a ok",
        "b ok",
        "b leaves",
        "a leaves",
    ]


async def test_an_unknown_tool_is_wrapped_too():
    events = []
    await Toolkit(hooks=[Log("a", events)]).call("absent")
    assert events == ["a enters", "a unknown_tool", "a leaves"]


async def test_a_cancelled_call_leaves_its_around_hooks():
    events = []
    with anyio.move_on_after(0.01):
        await Toolkit([hang], hooks=[Log("a", events)]).call("hang")
    assert events == ["a enters", "a before", "a cancelled", "a leaves"]


async def test_an_around_hook_can_refuse_without_using_up_an_approval(bank):
    def refuse():
        raise ToolError("Slow down.", code="rate_limited")

    toolkit, events = bank.toolkit(), []
    ticket = (await toolkit.call("refund", {"amount": 1})).suspension.ticket
    refused = await toolkit.approve(ticket, hooks=[Log("a", events), around(refuse)])
    assert (refused.error.code, bank.effects) == ("rate_limited", [])
    assert events == ["a enters", "a rate_limited", "a leaves"]
    assert (await toolkit.approve(ticket)).ok


async def test_a_hook_that_fails_on_exit_says_that_the_tool_ran_and_keeps_a_ticket(bank):
    @contextlib.contextmanager
    def commit():
        yield
        raise OSError("disk full")

    toolkit = bank.toolkit(hooks=[around(commit)])
    result = await toolkit.call("pay", {"amount": 1})
    assert (result.error.code, bank.effects) == ("internal_error", [1])
    assert "may have happened" in result.text
    assert (await toolkit.call("refund", {"amount": 1})).suspension


@pytest.mark.parametrize("timeout", [anyio.move_on_after, anyio.fail_after])
async def test_a_hooks_timeout_gives_a_result(timeout):
    result = await Toolkit([hang]).call("hang", hooks=[around(lambda: timeout(0.01))])
    assert result.error.code == "cancelled"
    assert "may have happened" in result.text


async def test_an_undecorated_generator_is_refused_as_a_hook():
    class Bare(Hook):
        async def around_call(self, call):
            yield

    with pytest.raises(DefinitionError, match="asynccontextmanager"):
        Toolkit(hooks=[Bare()])


async def test_a_calls_own_hooks_see_neither_its_inner_calls_nor_later_ones():
    @tool
    def inner(progress: Emitter = injected()) -> None:
        progress.emit("inner")

    @tool
    async def outer(toolkit: Toolkit = injected(), progress: Emitter = injected()) -> None:
        progress.emit("outer")
        await toolkit.call("inner")

    class Listen(Hook):
        def on_progress(self, call, progress):
            heard.append(progress.message)

    heard, toolkit = [], Toolkit([inner, outer])
    await toolkit.call("outer", hooks=[Listen()])
    await toolkit.call("outer")
    await toolkit.call_many([ToolCall("inner")], hooks=[Listen()])
    block = {"type": "tool_use", "id": "1", "name": "outer", "input": {}}
    await toolkit.respond({"role": "assistant", "content": [block]}, "anthropic", hooks=[Listen()])
    assert heard == ["outer", "inner", "outer"]


@pytest.mark.parametrize("method", ["around_call", "before_call", "after_call"])
async def test_a_hooks_ticket_error_is_a_result(bank, method):
    def fail(*_):
        raise TicketError("another toolkit's")

    broken, toolkit = [type("Broken", (Hook,), {method: fail})()], bank.toolkit()
    ticket = (await toolkit.call("refund", {"amount": 1})).suspension.ticket
    results = [
        await toolkit.call("pay", {"amount": 1}, hooks=broken),
        await toolkit.call("pay", {"amount": 1}, key="k", hooks=broken),
        await toolkit.approve(ticket, hooks=broken),
    ]
    assert [result.error.code for result in results] == ["internal_error"] * 3
