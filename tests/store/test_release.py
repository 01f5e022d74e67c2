"""This code and the real release 0.1, side by side on one store."""

import contextlib
import json
import os
import subprocess
import sys

import pytest

from tool4py import TicketQueue
from tool4py._store import ledger
from tool4py._toolkit.queue import migrate

pytestmark = pytest.mark.extended

# It runs on either release, and evaluates each line that it is sent.
REPLICA = """
import json, logging, sys, threading
import anyio
import tool4py
from tool4py import Image, SchemaTool, Suspend, Text, ToolError, Toolkit, tool

logging.disable()
effects, started, go = [], threading.Event(), threading.Event()

@tool(requires_approval=True)
def refund(cents: int, note: str = "caf\\xe9") -> dict:
    effects.append(cents)
    return {"refunded": cents}

@tool(timeout=0.05)
async def charge(how: str) -> object:
    effects.append(how)
    if how == "ask":
        raise Suspend("question", {"about": 3})
    if how == "decline":
        raise ToolError("No funds.", code="declined")
    if how == "hang":
        await anyio.sleep_forever()
    return [Text("Paid"), Image(b"\\x89PNG")]

@tool(requires_approval=True)
def hold() -> None:
    effects.append("hold")
    started.set()
    go.wait()

tools = [refund, charge, hold, SchemaTool("outside", "", {})]
everybody = Toolkit(tools, store=sys.argv[1])
CALLS = {
    "waits": ("refund", {"cents": "1"}),
    "approved": ("refund", {"cents": 2}),
    "denied": ("refund", {"cents": 3}),
    "external": ("outside", {}),
    "question": ("charge", {"how": "ask"}),
    "answered": ("charge", {"how": "ask"}),
    "unknown": ("charge", {"how": "hang"}),
    "media": ("charge", {"how": "well"}),
    "error": ("charge", {"how": "decline"}),
}

def use(scope):
    global toolkit
    toolkit = everybody.fork(scope=scope).sync
    effects.clear()

def call(key):
    return toolkit.call(*CALLS[key], key=key)

def ticket(key):
    return next(each.ticket for each in toolkit.pending() if each.call.key == key)

def make_every_kind():
    for key in CALLS:
        call(key)
    toolkit.approve(ticket("approved"), by="bo")
    toolkit.deny(ticket("denied"), "No.", by="cy")
    toolkit.resume(ticket("answered"), "Yes")
    effects.clear()

def state():
    results = [(r.status, r.text, len(r.content), r.data) for r in map(call, CALLS)]
    return results, [(s.ticket, s.kind, s.data) for s in toolkit.pending()]

def settle():
    approved = toolkit.approve(ticket("waits"), by="di")
    resumed = [toolkit.resume(ticket(key), key) for key in ("external", "question", "unknown")]
    return [result.text for result in (approved, *resumed)]

def start_holding():
    global holder
    held = toolkit.call("hold").suspension.ticket
    (holder := threading.Thread(target=toolkit.approve, args=[held])).start()
    started.wait()
    return held

use("acme/\\u5b89")
for line in sys.stdin:
    try:
        print(json.dumps(eval(line)), flush=True)
    except OSError:
        print('"OSError"', flush=True)
"""


@pytest.fixture(scope="session")
def release(released_files):
    return released_files("tool4py")


@contextlib.contextmanager
def replica(folder, store):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, env = [sys.executable, "-c", REPLICA, store], os.environ | {"PYTHONPATH": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=env, **pipes) as process:

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        try:
            assert ask("tool4py.__file__").startswith(str(folder))
            yield ask
        finally:
            process.kill()


@pytest.fixture
def replicas(release, root, store):
    with replica(release, store) as old, replica(root, store) as new:
        yield old, new


def test_each_reads_and_settles_what_the_other_wrote(replicas):
    for number, (writer, settler) in enumerate([replicas, replicas[::-1]]):
        writer(f"use('user {number}'), make_every_kind()")
        settler(f"use('user {number}')")
        assert settler("state()") == writer("state()")
        assert settler("settle()")[1:] == ["external", "question", "unknown"]
        results, pending = writer("state()")
        assert (results, pending) == (settler("state()")[0], [])
        assert (writer("effects"), settler("effects")) == ([], [1])


def test_a_migration_loses_nothing_and_the_release_then_runs_nothing(replicas, store, monkeypatch):
    old, new = replicas
    old("make_every_kind()")
    before, waiting, held = old("state()"), old("ticket('waits')"), old("start_holding()")
    queue = TicketQueue(store).sync
    tickets = queue.list(None)
    assert len({each.state for each in tickets}) == 5
    assert migrate(store)
    assert (new("state()"), queue.list(None)) == (before, tickets)

    for method in (f"approve({waiting!r})", f"deny({waiting!r})", "pending()"):
        assert old(f"toolkit.{method}") == "OSError"
    for key in ("media", "new"):
        call = f"toolkit.call('charge', {{'how': 'well'}}, key={key!r})"
        assert old(f"{call}.error.code") == "internal_error"
    # The call that it was running cannot be recorded, so it is left to the host.
    old("setattr(tool4py._toolkit.ledger, 'LEASE_SECONDS', 0), go.set(), holder.join()")
    assert (old("effects"), queue.list(None)) == (["hold"], tickets)
    monkeypatch.setattr(ledger, "LEASE_SECONDS", 0)
    assert queue.get(held).state == "outcome_unknown"
    assert (new("settle()")[1], new("effects")) == ("external", [1])
