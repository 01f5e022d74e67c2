import collections
import logging
import os
import signal
import subprocess
import sys
import time
import traceback

import psycopg
import pytest

from tests.servers import Postgres, free_port
from tool4py import DefinitionError, SchemaTool, Toolkit
from tool4py._store import operations
from tool4py._store import postgres as module
from tool4py._store.locations import open_store


@pytest.fixture
def server(postgres):
    """One that a test may crash."""
    with Postgres() as server:
        yield server


def sql(url, statement):
    with psycopg.connect(url) as connection:
        connection.execute(statement)


def bank(url, effects, **options):
    pay = SchemaTool("pay", "", {}, effects.append)
    refund = SchemaTool("refund", "", {}, effects.append, requires_approval=True)
    return Toolkit([pay, refund], store=url, **options).sync


def test_a_newer_store_is_refused(empty_schema):
    Toolkit(store=empty_schema)
    sql(empty_schema, "UPDATE tool4py_format SET version = 3")
    with pytest.raises(DefinitionError, match="format 3, from a newer tool4py"):
        Toolkit(store=empty_schema)


def test_another_table_of_that_name_is_refused(empty_schema):
    sql(empty_schema, "CREATE TABLE tool4py_calls (name text)")
    with pytest.raises(DefinitionError, match="not a tool4py store"):
        Toolkit(store=empty_schema)


@pytest.mark.parametrize(
    "password", ["hunter-two", "hunter%2Ftwo", "hunter@two", "hunter/two", "hunter%two", "a/b?two"]
)
def test_a_wrong_or_unescaped_password_is_in_no_error(postgres, password):
    url = postgres.replace("admin-password", password)
    with pytest.raises(DefinitionError, match="password") as raised:
        Toolkit(store=url)
    told = "".join(traceback.format_exception(raised.value))
    assert "hunter" not in told
    assert "two" not in told


def test_a_scope_may_be_longer_than_an_index_holds(empty_schema):
    effects = []
    toolkit = bank(empty_schema, effects, scope=os.urandom(5000).hex())
    assert [toolkit.call("pay", key="k").ok for _ in range(2)] == [True, True]
    assert effects == [{}]


def test_a_claim_whose_answer_is_lost_runs_its_tool_once(empty_schema, monkeypatch):
    effects, lost, written = [], set(), []
    toolkit = bank(empty_schema, effects)
    execute = psycopg.Connection.execute

    def unreliable(connection, query, values=None):
        cursor = execute(connection, query, values)
        if query.startswith(("INSERT", "UPDATE")):
            written.append((values["ticket"], values["version"]))
        if query == "COMMIT" and written and (write := written.pop()) not in lost:
            lost.add(write)
            raise psycopg.OperationalError("the connection was lost")
        return cursor

    monkeypatch.setattr(psycopg.Connection, "execute", unreliable)
    assert toolkit.call("pay", key="k").ok
    assert toolkit.approve(toolkit.call("refund").suspension.ticket).ok
    assert (len(effects), len(lost), toolkit.pending()) == (2, 5, [])


def test_a_forked_child_leaves_its_parents_connection_alone(empty_schema):
    program = (
        "import os, sys; from tool4py._store.locations import open_store\n"
        "store = open_store(sys.argv[1]); first = store.database._pool._places.queue[-1]\n"
        "if not os.fork(): store.prune(0); sys.exit()\n"
        "assert os.wait()[1] == 0 and first.execute('SELECT 1').fetchone() == (1,)"
    )
    assert subprocess.run([sys.executable, "-c", program, empty_schema]).returncode == 0


def test_while_it_is_down_nothing_runs_that_needs_it(server, monkeypatch, caplog):
    monkeypatch.setattr(operations, "WAIT_SECONDS", 0.2)
    effects = []
    early = bank(server.url, effects)
    ticket = early.call("refund").suspension.ticket
    server.crash()
    late = bank(server.url, effects)
    for toolkit in (early, late):
        assert "unavailable, so the tool did not run" in toolkit.call("pay", key="k").text
        with pytest.raises(OSError, match="cannot be used") as raised:
            toolkit.approve(ticket)
        assert "admin-password" not in f"{raised.value} {caplog.text}"
    assert effects == []
    assert late.call("pay").ok
    server.start()
    assert early.approve(ticket) == late.approve(ticket)
    assert len(effects) == 2


def test_a_server_that_stalls_is_left_for_a_new_connection(empty_schema, monkeypatch):
    monkeypatch.setattr(module, "_STALL_SECONDS", 0.5)
    store = open_store(empty_schema)
    backend = store.database._pool._places.queue[-1].info.backend_pid
    os.kill(backend, signal.SIGSTOP)
    try:
        assert store.unsettled("s") == []
    finally:
        os.kill(backend, signal.SIGCONT)


def test_a_replica_starts_without_its_server(caplog):
    with caplog.at_level(logging.WARNING):
        Toolkit(store=f"postgres://ana:hunter2@127.0.0.1:{free_port()}/calls")
    assert "does not answer yet" in caplog.text
    assert "hunter2" not in caplog.text


RACER = """
import os, random, sys
from tool4py import SchemaTool, Toolkit

url, effects, seed = sys.argv[1:]
log = os.open(effects, os.O_WRONLY | os.O_APPEND)

def refund(arguments):
    os.write(log, b"%d\\n" % arguments["n"])
    return arguments["n"]

toolkit = Toolkit([SchemaTool("refund", "", {}, refund, requires_approval=True)], store=url).sync
waiting = toolkit.pending()
print(len(waiting), flush=True)
sys.stdin.readline()
if seed != "0":  # Two of the four keep in step, to meet at every ticket.
    random.Random(seed).shuffle(waiting)
for each in waiting:
    while True:
        try:
            result = toolkit.approve(each.ticket)
            break
        except OSError:
            pass
    assert result.data == each.data["n"], result
"""


@pytest.mark.parametrize("crash", [False, True])
def test_each_of_500_tickets_runs_once_when_four_processes_race(server, tmp_path, crash):
    effects = tmp_path / "effects"
    effects.touch()
    toolkit = bank(server.url, [])
    for n in range(500):
        toolkit.call("refund", {"n": n})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", RACER, server.url, effects]
    racers = [subprocess.Popen([*command, seed], **pipes) for seed in "0012"]
    try:
        assert [racer.stdout.readline() for racer in racers] == ["500\n"] * 4
        for racer in racers:
            print(file=racer.stdin, flush=True)
        if crash:
            while len(effects.read_text().split()) < 100:
                time.sleep(0.002)
            server.crash()
            assert len(effects.read_text().split()) < 500
            server.start()
        assert [racer.wait() for racer in racers] == [0] * 4
    finally:
        for racer in racers:
            with racer:
                racer.kill()
    assert collections.Counter(effects.read_text().split()) == {str(n): 1 for n in range(500)}
    assert toolkit.pending() == []
