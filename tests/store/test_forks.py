"""A process that forks while it uses a store."""

import os
import subprocess
import sys

import pytest

from tool4py import SchemaTool, Toolkit
from tool4py._store import ledger

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

FORKS_IN_A_TOOL = """
import os, sys, time
from tool4py import SchemaTool, Toolkit
from tool4py._store import ledger

ledger.LEASE_SECONDS = 0.2
store, ticket = sys.argv[1:]

def refund(_):
    parent = os.getpid()
    if os.fork():
        os._exit(0)
    while os.getppid() == parent:
        time.sleep(0.01)
    toolkit.call("stay", key="the child's own")
    os._exit(0)

def stay(_):
    print("the child holds a lease", flush=True)
    sys.stdin.readline()

tools = [SchemaTool("refund", "", {}, refund, requires_approval=True)]
toolkit = Toolkit([*tools, SchemaTool("stay", "", {}, stay)], store=store).sync
toolkit.approve(ticket)
"""

FORKS_WHILE_WRITING = """
import itertools, os, signal, sys, threading
from tool4py import SchemaTool, Toolkit

toolkit = Toolkit([SchemaTool("pay", "", {}, len)], store=sys.argv[1]).sync
writing, forked = threading.Event(), threading.Event()

def write():
    for n in itertools.count():
        failures.extend([] if toolkit.call("pay", key=f"parent {n}").ok else [n])
        writing.set()
        if forked.is_set():
            return

failures, children = [], []
(writer := threading.Thread(target=write)).start()
for n in range(8):
    writing.clear()
    writing.wait()
    forked.wait(n / 1000)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(not toolkit.call("pay", key=f"child {n}").ok)
    children.append(child)
forked.set()
writer.join()
print(failures, [os.waitpid(child, 0)[1] for child in children])
"""


def test_a_child_does_not_renew_the_lease_of_its_dead_parent(store, monkeypatch):
    monkeypatch.setattr(ledger, "LEASE_SECONDS", 0.2)
    refund = SchemaTool("refund", "", {}, len, requires_approval=True)
    toolkit = Toolkit([refund], store=store).sync
    ticket = toolkit.call("refund").suspension.ticket
    command = [sys.executable, "-c", FORKS_IN_A_TOOL, store, ticket]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"the child holds a lease\n"
        assert toolkit.result(ticket).suspension.kind == "outcome_unknown"
        assert ticket in [each.ticket for each in toolkit.pending()]
        assert toolkit.deny(ticket).error.code == "denied"
        parent.communicate()


def test_a_child_that_is_forked_during_a_write_can_write(store):
    done = subprocess.run([sys.executable, "-c", FORKS_WHILE_WRITING, store], capture_output=True)
    assert done.stdout.decode() == f"[] {[0] * 8}\n", done.stderr.decode()
