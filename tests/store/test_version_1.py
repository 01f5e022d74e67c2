"""Stores of format 1, as the first release wrote them. The fixtures are never regenerated."""

import pytest

from tests.store.old_stores import load
from tool4py import Image, SchemaTool, Text, TicketQueue, ToolCall, Toolkit, injected, tool
from tool4py._toolkit.queue import migrate

SCOPE = "安娜"


class Shop:
    def __init__(self):
        self.effects = []

    @tool(requires_approval=True)
    def refund(self, cents: int, note: str = "café", call: ToolCall = injected()) -> dict:
        self.effects.append(("refund", call.key))
        return {"refunded": cents}

    @tool
    def charge(self, cents: int) -> None:
        self.effects.append(("charge", cents))

    @tool(idempotent=True)
    def put(self, cents: int, call: ToolCall = injected()) -> int:
        self.effects.append(("put", call.key))
        return cents


@pytest.fixture(params=["as it is", "migrated", "migrated while open"])
def old(request, store):
    load(store, 1)
    if request.param == "migrated":
        assert migrate(store)
    shop = Shop()
    toolkit = Toolkit([shop, SchemaTool("outside", "", {})], store=store, scope=SCOPE)
    if request.param == "migrated while open":
        assert migrate(store)
    return toolkit.sync, shop


def test_the_queue_has_its_tickets_without_times(old, store):
    tickets = TicketQueue(store).sync.list(None, scope_prefix=SCOPE)
    assert [(each.tool, each.state, each.decided_by) for each in tickets] == [
        ("refund", "waiting", None),
        ("outside", "waiting", None),
        ("charge", "waiting", None),
        ("refund", "done", "bo"),
        ("refund", "denied", "bo"),
        ("charge", "outcome_unknown", None),
    ]
    assert {each.decided_at for each in tickets} == {tickets[0].requested_at} == {None}


def test_what_waited_still_waits_and_can_be_settled(old):
    toolkit, shop = old
    approval, external, question, crashed = waiting = toolkit.pending()
    assert [(each.kind, each.call.name, each.data) for each in waiting] == [
        ("approval", "refund", {"cents": 500, "note": "café"}),
        ("external", "outside", {"x": 1.5}),
        ("question", "charge", {"about": 3}),
        ("outcome_unknown", "charge", {"cents": 4}),
    ]
    assert (approval.call.id, approval.call.arguments) == ("call-1", '{"cents": "500"}')
    assert toolkit.approve(approval.ticket).data == {"refunded": 500}
    assert [toolkit.resume(each.ticket, "Yes").ok for each in (external, question)] == [True] * 2
    assert toolkit.deny(crashed.ticket).error.code == "denied"
    assert (toolkit.pending(), shop.effects) == (
        [],
        [("refund", "f742d3c0a6c622e9ffd02123a9fb9cfa")],
    )


def test_a_key_gives_its_stored_result_and_runs_nothing(old):
    toolkit, shop = old
    media = toolkit.call("charge", {"cents": 1}, key="media")
    assert (media.content, len(media.repairs)) == ([Text("Paid"), Image(b"\x89PNG")], 1)
    error = toolkit.call("charge", {"cents": 2}, key="error").error
    assert (error.code, error.message, error.suggestion) == ("declined", "No funds.", "Pay less.")
    assert toolkit.call("refund", {"cents": 7}, key="approved").data == {"refunded": 7}
    assert toolkit.call("refund", {"cents": 8}, key="denied").error.code == "denied"
    assert toolkit.call("charge", {"cents": 4}, key="crashed").error.code == "outcome_unknown"
    assert toolkit.call("charge", {"cents": 9}, key="media").error.code == "key_conflict"
    assert (shop.effects, toolkit.prune(0)) == ([], 5)


def test_an_interrupted_idempotent_call_runs_again_with_the_key_that_it_had(old):
    toolkit, shop = old
    assert toolkit.call("put", {"cents": 5}, key="lapsed").data == 5
    assert shop.effects == [("put", "ff09dad68ed97ad3237937db6a8f5c97")]
