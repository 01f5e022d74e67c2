"""Real processes on one store, some of which are killed."""

import subprocess
import sys

import pytest

from tool4py import SchemaTool, Toolkit
from tool4py._store import ledger

pytestmark = pytest.mark.extended

APPROVER = """
import sys
from tool4py import Hook, SchemaTool, Toolkit
from tool4py._store import ledger

store, backend, ticket, effects, stop_at, idempotent = sys.argv[1:]

def reach(point):
    if point == stop_at:
        print(point, flush=True)
        sys.stdin.readline()

def refund(arguments):
    reach("started")
    with open(effects, "a", buffering=1) as file:
        file.write("refund\\n")
        reach("acting")
    return f"refunded by {id(arguments)}"

class Stops(Hook):
    def before_call(self, call, params):
        reach("unclaimed")

    def after_call(self, call, result):
        reach("acted")

it = SchemaTool("refund", "", {}, refund, requires_approval=True, idempotent=bool(idempotent))
toolkit = Toolkit([it], store=store, backend=backend, hooks=[Stops()])
result = toolkit.sync.approve(ticket)
reach("recorded")
print(result.text)
"""


class Desk:
    def __init__(self, store, backend, folder):
        self.effects = folder / "effects"
        self.effects.touch()
        self.processes = []
        it = SchemaTool("refund", "", {}, self._refund, requires_approval=True)
        self.toolkit = Toolkit([it], store=store, backend=backend).sync
        self.ticket = self.toolkit.call("refund").suspension.ticket
        self._command = [sys.executable, "-c", APPROVER, store, backend, self.ticket, self.effects]

    def _refund(self, _):
        with self.effects.open("a") as file:
            file.write("refund\n")

    def count(self):
        return len(self.effects.read_text().split())

    def start(self, stop_at, idempotent=""):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.processes.append(subprocess.Popen([*self._command, stop_at, idempotent], **pipes))
        return self.processes[-1]

    def kill_at(self, point, idempotent=""):
        process = self.start(point, idempotent)
        assert process.stdout.readline() == f"{point}\n"
        process.kill()
        process.wait()


@pytest.fixture
def desk(store, anyio_backend, tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "LEASE_SECONDS", 0.1)
    desk = Desk(store, anyio_backend, tmp_path)
    yield desk
    for process in desk.processes:
        with process:
            process.kill()


def test_eight_approvers_get_the_result_of_one_run(desk):
    # Each has read the ticket as waiting before any is let go.
    processes = [desk.start("unclaimed") for _ in range(8)]
    assert [each.stdout.readline() for each in processes] == ["unclaimed\n"] * 8
    for each in processes:
        print(file=each.stdin, flush=True)
    [text] = {each.stdout.read() for each in processes}
    assert (text.startswith("refunded by"), desk.count()) == (True, 1)
    assert [each.wait() for each in processes] == [0] * 8


@pytest.mark.parametrize(("point", "pending"), [("unclaimed", 1), ("recorded", 0)])
def test_a_kill_outside_the_run_loses_nothing(desk, point, pending):
    desk.kill_at(point)
    assert len(desk.toolkit.pending()) == pending
    assert (desk.toolkit.approve(desk.ticket).ok, desk.count()) == (True, 1)


@pytest.mark.parametrize(("point", "effects"), [("started", 0), ("acting", 1), ("acted", 1)])
def test_a_kill_inside_the_run_is_left_to_the_host(desk, point, effects):
    desk.kill_at(point)
    assert desk.toolkit.approve(desk.ticket).error.code == "outcome_unknown"
    [waiting] = desk.toolkit.pending()
    assert (waiting.ticket, waiting.kind) == (desk.ticket, "outcome_unknown")
    assert desk.toolkit.resume(desk.ticket, "checked").text == "checked"
    assert desk.toolkit.approve(desk.ticket).text == "checked"
    assert (desk.toolkit.pending(), desk.count()) == ([], effects)


def test_an_idempotent_tool_runs_again_after_a_kill(desk):
    desk.kill_at("started", idempotent="yes")
    assert (desk.toolkit.approve(desk.ticket).ok, desk.count()) == (True, 1)
