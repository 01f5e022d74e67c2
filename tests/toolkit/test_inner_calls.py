"""A tool that returns the result of another call."""

import json

import attrs
import pytest

from tool4py import Hook, Image, ToolCall, ToolError, Toolkit, ToolResult, injected, tool

pytestmark = pytest.mark.anyio


@tool
async def forward(name: str, toolkit: Toolkit = injected()) -> ToolResult:
    return await toolkit.call(name, {"amount": 1})


@tool
def chart(amount: int) -> list:
    return ["A chart", Image(b"png")]


@tool
def fail(amount: int) -> None:
    raise ToolError("No funds.", code="declined")


@pytest.fixture
def toolkit(bank):
    return Toolkit([bank, forward, chart, fail], store=bank.store)


@pytest.mark.parametrize("name", ["pay", "chart", "fail"])
async def test_the_inner_status_text_and_media_carry_over(toolkit, name):
    inner = await toolkit.call(name, {"amount": 1})
    for _ in range(2):
        outer = await toolkit.call("forward", {"name": name}, call_id="c1", key="k")
        assert (outer.status, outer.content, outer.data, outer.error) == (
            inner.status,
            inner.content,
            inner.data,
            inner.error,
        )
        assert (outer.call.name, outer.call.id) == ("forward", "c1")


async def test_the_host_gets_the_inner_ticket_and_the_model_does_not(toolkit, bank):
    result = await toolkit.call("forward", {"name": "refund"})
    [waiting] = await toolkit.pending()
    assert (result.status, result.suspension) == ("suspended", waiting)
    assert waiting.ticket not in json.dumps([result.text, result.data])
    assert (await toolkit.approve(waiting.ticket)).ok
    assert bank.effects == [1]


async def test_a_repeat_of_the_outer_key_follows_the_inner_ticket(toolkit, bank):
    first, second = [await toolkit.call("forward", {"name": "refund"}, key="k") for _ in range(2)]
    assert first.suspension.ticket == second.suspension.ticket
    await toolkit.approve(first.suspension.ticket)
    last = await toolkit.call("forward", {"name": "refund"}, key="k")
    assert (last.data, last.call.name, bank.effects) == ({"paid": 1}, "forward", [1])


async def test_results_inside_other_data_show_no_ticket(toolkit):
    @tool
    async def batch(toolkit: Toolkit = injected()) -> dict:
        return {"all": await toolkit.call_many([ToolCall("refund", {"amount": 1})])}

    toolkit.add(batch)
    result = await toolkit.call("batch")
    [waiting] = await toolkit.pending()
    assert result.data["all"][0]["status"] == "suspended"
    assert waiting.ticket not in result.text


@pytest.mark.parametrize("name", ["pay", "chart", "fail", "refund", "absent"])
async def test_a_result_survives_a_trip_through_json(toolkit, name):
    result = await toolkit.call(name, '{"amount": "1"}', call_id="c1")
    assert ToolResult.from_dict(json.loads(json.dumps(result.to_dict()))) == result


@pytest.mark.parametrize(
    "data", [{}, "text", {"call": {"name": "a"}, "status": "fine", "text": ""}]
)
def test_another_dict_is_not_read_as_a_result(data):
    with pytest.raises(ValueError, match="to_dict"):
        ToolResult.from_dict(data)


async def test_pruning_keeps_the_key_of_a_call_whose_inner_call_waits(toolkit):
    await toolkit.call("forward", {"name": "refund"}, key="k")
    await toolkit.prune(0)
    await toolkit.call("forward", {"name": "refund"}, key="k")
    [waiting] = await toolkit.pending()
    await toolkit.approve(waiting.ticket)
    assert await toolkit.pending() == []


async def test_the_inner_result_passes_the_outer_calls_after_hooks(toolkit):
    class Mask(Hook):
        def after_call(self, call, result):
            return attrs.evolve(result, data="masked") if call.name == "forward" else None

    masked = toolkit.fork(hooks=[Mask()])
    waiting = (await masked.call("forward", {"name": "refund"}, key="k")).suspension
    await masked.approve(waiting.ticket)
    repeats = [await masked.call("forward", {"name": "refund"}, key="k") for _ in range(2)]
    assert [result.text for result in repeats] == ["masked"] * 2


async def test_an_inner_call_in_another_store_leaves_the_outer_one_to_the_host(bank):
    @tool
    async def ask_elsewhere() -> ToolResult:
        return await other.call("refund", {"amount": 1})

    other, toolkit = Toolkit([bank]), Toolkit([ask_elsewhere], store=bank.store)
    inner = (await toolkit.call("ask_elsewhere", key="k")).suspension
    [outer] = await toolkit.pending()
    assert (outer.kind, outer.data["ticket"]) == ("inner_call", inner.ticket)
    assert (await toolkit.resume(outer.ticket, await other.approve(inner.ticket))).data == {
        "paid": 1
    }


def test_an_id_that_is_a_number_is_read_back_as_one():
    result = ToolResult(ToolCall("a", id=7), "ok", "")
    assert ToolResult.from_dict(result.to_dict()).call.id == 7
