"""Upgrading a store of format 1, while it is in use and when the upgrade is killed."""

import contextlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.store.old_stores import connect, load
from tool4py import DefinitionError, SchemaTool, TicketQueue, Toolkit
from tool4py._store.locations import open_store
from tool4py._toolkit.queue import migrate

MIGRATOR = """
import sys
from tool4py._store import store
from tool4py._store.locations import open_store
from tool4py._store.record_format import index_of

location, stop_at = sys.argv[1:]
store._BATCH, seen = 3, []
opened = open_store(location)
if opened.database.spelling.walk == "rowid":
    # Changed pages then reach the file before the commit, as they do in a large store.
    opened.database.run(lambda db: db.change("PRAGMA cache_size = 1", {}))

def stop(point):
    if point == stop_at:
        print(flush=True)
        sys.stdin.readline()

def index(state, body):
    seen.append(body)
    stop(f"row {len(seen)}")
    return index_of(state, body)

def indexes(spelling, new_indexes=store.new_indexes):
    yield from new_indexes(spelling)
    stop("indexed")

store.new_indexes = indexes
print(opened.migrate(index))
"""


@contextlib.contextmanager
def migrating(store, stop_at):
    command = [sys.executable, "-c", MIGRATOR, store, stop_at]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        yield process


def rows(store, body):
    columns = f"ticket, scope, key, state, {body}, version, changed"
    order = "position" if store.startswith("postgresql://") else "rowid"
    with connect(store) as connection:
        sql = f"SELECT {columns}, {order} FROM tool4py_calls ORDER BY {order}"
        return connection.execute(sql).fetchall()


def test_a_migration_that_is_killed_changes_nothing_and_the_next_loses_nothing(store):
    load(store, 1)
    tickets = TicketQueue(store).sync.list(None)
    before = rows(store, "body")
    for point in ("row 8", "indexed"):
        with migrating(store, point) as process:
            process.kill()
        assert (open_store(store).read_format(), rows(store, "body")) == (1, before)
    assert [migrate(store), migrate(store)] == [True, False]
    assert rows(store, "record") == before
    assert TicketQueue(store).sync.list(None) == tickets


@pytest.mark.parametrize("store", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_a_process_carries_on_through_a_migration(store):
    load(store, 1)
    effects, started, migration_has_begun = [], threading.Event(), threading.Event()

    def refund(arguments):
        effects.append(arguments)
        started.set()
        migration_has_begun.wait()

    def replica():
        it = SchemaTool("refund", "", {}, refund, requires_approval=True)
        return Toolkit([it], store=store).sync

    toolkit = replica()
    running, waiting = (toolkit.call("refund", {"n": n}).suspension.ticket for n in range(2))
    with pytest.raises(DefinitionError, match="tool4py tickets migrate"):
        toolkit.approve(waiting, arguments={"n": 5})
    with ThreadPoolExecutor(3) as pool:
        approval = pool.submit(toolkit.approve, running, by="bo")
        started.wait()
        with migrating(store, "row 8") as process:
            migration_has_begun.set()
            call, late = pool.submit(toolkit.call, "refund"), pool.submit(replica)
            assert process.communicate()[0] == b"True\n"
    assert approval.result().ok
    assert late.result().deny(call.result().suspension.ticket).error.code == "denied"
    assert toolkit.approve(waiting, arguments={"n": 5}).ok
    assert effects == [{"n": 0}, {"n": 5}]
    assert TicketQueue(store).sync.get(running).decided_by == "bo"


def test_a_replica_starts_on_postgres_without_waiting_for_a_migration(empty_schema, caplog):
    load(empty_schema, 1)
    with migrating(empty_schema, "row 8"):
        Toolkit(store=empty_schema)
    assert caplog.text == ""


def test_a_queue_that_was_opened_before_a_migration_sees_an_expiry(store):
    load(store, 1)
    queue = TicketQueue(store).sync
    migrate(store)
    refund = SchemaTool("refund", "", {}, len, requires_approval=True)
    Toolkit([refund], store=store, scope="new", approval_ttl=1e-6).sync.call("refund")
    assert [each.state for each in queue.list(None, scope_prefix="new")] == ["expired"]


def test_of_two_migrations_at_once_one_does_the_work(store):
    load(store, 1)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(migrate, [store] * 2)) == [False, True]
