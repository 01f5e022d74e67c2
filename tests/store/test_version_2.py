"""Stores of format 2, as it was first written. The fixtures are never regenerated."""

import json
from datetime import timedelta

import pytest

from tests.store.old_stores import connect, load
from tool4py import TicketQueue, Toolkit, injected, tool
from tool4py._store.locations import open_store
from tool4py._toolkit.queue import migrate
from tool4py.agent import Agent
from tool4py.testing import ScriptedModel

SCOPE = "acme/安娜"


@tool(requires_approval=True)
def refund(cents: int, effects: list = injected()) -> dict:
    effects.append(cents)
    return {"refunded": cents}


def office(store, model, effects, **options):
    clerk = Agent(model, Toolkit([refund])).as_tool("clerk")
    return Toolkit([refund, clerk], store=store, scope=SCOPE, context=[effects], **options).sync


@pytest.fixture
def tickets(store):
    load(store, 2)
    return TicketQueue(store).sync.list(None, scope_prefix=SCOPE)


def test_the_queue_has_each_ticket_with_its_history(store, tickets):
    assert [(t.tool, t.state, [event.action for event in t.history]) for t in tickets] == [
        ("refund", "done", ["requested", "approved", "finished"]),
        ("refund", "denied", ["requested", "denied"]),
        ("refund", "expired", ["requested", "expired"]),
        ("refund", "waiting", ["requested"]),
        ("refund", "waiting", ["requested"]),
        ("clerk", "running", ["requested"]),
    ]
    edited, denied, expired, waiting, inner, outer = tickets
    assert (edited.data, edited.approved_arguments) == ({"cents": 900}, {"cents": 100})
    assert (edited.decided_by, denied.decided_by, denied.reason) == ("bo", "cy", "No receipt.")
    assert edited.requested_at < edited.decided_at < expired.decided_at == expired.expires_at
    assert waiting.expires_at - waiting.requested_at == timedelta(days=36500)
    assert (inner.route, outer.data["tickets"]) == (("clerk",), [inner.ticket])
    assert TicketQueue(store).sync.list(None, scope_prefix="acme", tool="clerk") == [outer]
    assert not migrate(store)


def test_what_was_settled_stays_so_and_what_waited_can_be_settled(store, tickets):
    _, _, expired, waiting, inner, outer = tickets
    model, effects = ScriptedModel("Sent."), []
    toolkit = office(store, model, effects)
    assert "cents to 100 from 900" in toolkit.call("refund", {"cents": 900}, key="edited").text
    assert toolkit.approve(expired.ticket).error.code == "expired"
    assert [toolkit.approve(each.ticket).ok for each in (waiting, inner)] == [True, True]
    assert (toolkit.result(outer.ticket).text, effects) == ("Sent.", [4, 5])
    assert "refunded" in json.dumps(model.requests[-1].messages)


def layout(store):
    """The names of a store's columns and indexes."""
    indexes = "SELECT name FROM sqlite_master WHERE type = 'index'"
    if store.startswith("postgresql://"):
        indexes = "SELECT indexname FROM pg_indexes WHERE schemaname = current_schema()"
    with connect(store) as connection:
        columns = connection.execute("SELECT * FROM tool4py_calls LIMIT 0").description
        return [column[0] for column in columns], set(connection.execute(indexes))


def erase(store):
    with connect(store) as connection:
        for table in ("tool4py_calls", "tool4py_format"):
            connection.execute(f"DROP TABLE IF EXISTS {table}")


def test_a_new_store_and_a_migrated_one_are_laid_out_like_the_fixture(store):
    open_store(store)
    new = layout(store)
    erase(store)
    load(store, 1)
    migrate(store)
    migrated = layout(store)
    erase(store)
    load(store, 2)
    assert new == migrated == layout(store)
