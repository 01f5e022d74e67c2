import asyncio
import contextvars
import sys

import anyio
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from tests.strategies import json_values
from tool4py import Hook, SchemaTool, Skill, ToolError, Toolkit, ToolParam, tool

pytestmark = pytest.mark.anyio


class Item(ToolParam):
    quantity: int


@tool
def order(items: list[Item]) -> int:
    return sum(item.quantity for item in items)


def running(handler, **options):
    return Toolkit([SchemaTool("it", "", {}, handler)], **options)


def raising(error, **options):
    def handler(_):
        raise error

    return running(handler, **options)


async def test_an_unknown_key_is_refused_at_any_depth():
    result = await Toolkit([order]).call(
        "order", {"items": [{"quantity": 1, "quantiti": 2}]}, call_id="c"
    )
    [problem] = result.error.problems
    assert (result.ok, result.error.code, result.call.id) == (False, "invalid_arguments", "c")
    assert (problem.path, problem.suggestion) == ("items[0].quantiti", 'Did you mean "quantity"?')
    assert str(problem) in result.text


async def test_an_unknown_tool_gives_an_error_that_names_the_known_ones():
    result = await Toolkit([order]).call("orders")
    assert (result.error.code, result.error.suggestion) == ("unknown_tool", 'Did you mean "order"?')


@given(st.just("order") | json_values, st.text() | st.binary() | json_values | st.just({"a": {1}}))
def test_whatever_is_sent_gives_a_result(name, arguments):
    result = Toolkit([order]).sync.call(name, arguments)
    assert result.error.code in ("unknown_tool", "invalid_arguments", "truncated_arguments")
    assert len(result.text.encode().decode()) <= 2000


async def test_a_tool_error_is_read_by_the_model():
    error = ToolError("No such order.", code="not_found", suggestion="Search first.")
    for raised in (error, ExceptionGroup("nursery", [error])):
        result = await raising(raised).call("it")
        assert result.text == "Error (not_found): No such order.\nSearch first."
        assert result.exception is None


@pytest.mark.parametrize("error", [KeyError("private"), SystemExit("private")])
async def test_other_exceptions_are_logged_and_only_named(error, caplog):
    result = await raising(error).call("it")
    assert result.text == f"Error (internal_error): The tool failed with {type(error).__name__}."
    assert result.exception is error
    assert "Traceback" in caplog.text
    assert "private" in (await raising(error, expose_errors=True).call("it")).text


async def test_output_that_cannot_be_written_as_json_is_an_error():
    result = await running(lambda _: sys).call("it")
    assert result.error.code == "internal_error"
    assert "register_type" in str(result.exception)


async def test_sync_works_inside_a_running_loop_and_keeps_context():
    variable = contextvars.ContextVar("variable")
    variable.set("mine")
    assert running(lambda _: variable.get()).sync.call("it").text == "mine"


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_sync_calls_share_one_loop(backend):
    async def loop(_):
        return id(
            asyncio.get_running_loop() if backend == "asyncio" else trio.lowlevel.current_clock()
        )

    assert len({running(loop, backend=backend).sync.call("it").text for _ in range(3)}) == 1


@pytest.mark.parametrize(("backend", "other"), [("trio", asyncio), ("asyncio", trio)])
def test_a_tool_for_the_other_loop_names_the_setting(backend, other):
    result = running(lambda _: other.sleep(0.001), backend=backend).sync.call("it")
    assert f"backend={other.__name__!r}" in result.text


def test_a_tool_may_make_a_blocking_call_of_its_own():
    async def outer(_):
        return (
            running(lambda _: Toolkit([order]).sync.call("order", {"items": []}).data)
            .sync.call("it")
            .data
        )

    assert running(outer).sync.call("it").data == 0


async def test_cancelling_the_caller_is_not_a_result():
    with anyio.CancelScope() as scope:

        async def handler(_):
            scope.cancel()
            await anyio.sleep_forever()

        await running(handler).call("it")
    assert scope.cancelled_caught


def test_instructions_hold_each_guide():
    toolkit = Toolkit([Skill("Shop", "Buy things", [order], guide="Count first.")])
    assert all(part in toolkit.instructions() for part in ("Shop", "Buy things", "Count first."))


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
async def test_sync_runs_its_own_backend_inside_either_loop(backend):
    assert running(lambda _: anyio.sleep(0), backend=backend).sync.call("it").ok


async def test_a_ticket_that_nobody_was_given_is_not_left_pending():
    class Interrupt(Hook):
        async def after_call(self, call, result):
            scope.cancel()
            await anyio.sleep(0)

    toolkit = Toolkit([SchemaTool("it", "", {}, dict, requires_approval=True)], hooks=[Interrupt()])
    with anyio.CancelScope() as scope:
        await toolkit.call("it")
    assert scope.cancelled_caught
    assert await toolkit.pending() == []
