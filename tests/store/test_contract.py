"""What the ledger needs of every store."""

import threading
from concurrent.futures import ThreadPoolExecutor

import attrs

from tool4py._store.backend import Row
from tool4py._store.locations import open_store


def row(ticket, scope="s", key=None, state="waiting", version=0):
    return Row(ticket=ticket, scope=scope, key=key, state=state, body="{}", version=version)


def test_a_key_is_unique_in_its_scope(store):
    rows = [row("a", key="k"), row("b", key="k"), row("c", "t", "k"), row("d"), row("e")]
    opened = open_store(store)
    assert [opened.insert(each) for each in rows] == [True, False, True, True, True]
    assert attrs.evolve(opened.by_key("s", "k"), age=0) == rows[0]
    assert opened.by_ticket("t", "a") is None


def test_unsettled_rows_come_oldest_first(store):
    opened = open_store(store)
    ticket = attrs.evolve(row("a", state="lapsed"), status="waiting")
    for each in (row("z"), row("m", state="done"), ticket, row("key", state="lapsed")):
        opened.insert(each)
    opened.replace(row("z", state="running", version=1))
    assert (opened.prune(60), opened.prune(0)) == (0, 2)
    assert [each.ticket for each in opened.unsettled("s")] == ["z", "a"]


def test_of_many_that_open_insert_and_replace_at_once_one_wins(store):
    barrier = threading.Barrier(8, timeout=30)

    def race(_):
        barrier.wait()
        opened = open_store(store)
        return opened.insert(row("a", key="k")), opened.replace(row("a", version=1))

    with ThreadPoolExecutor(8) as pool:
        assert [sum(wins) for wins in zip(*pool.map(race, range(8)), strict=True)] == [1, 1]
