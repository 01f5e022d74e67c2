"""Eight processes approve, edit, deny and expire the same ticket, for one ticket after another."""

import collections
import json
import os
import random
import subprocess
import sys
import time

import pytest

from tool4py import SchemaTool, TicketQueue, Toolkit

# It forks the racers, which spares each of them the imports.
RACE = """
import json, multiprocessing, os, sys, time
from tool4py import SchemaTool, TicketError, TicketQueue, Toolkit

store, effects, *names = sys.argv[1:]
log, name = os.open(effects, os.O_WRONLY | os.O_APPEND), None

def refund(arguments):
    os.write(log, json.dumps({**arguments, "by": name}).encode() + b"\\n")
    return arguments

toolkit = Toolkit([SchemaTool("refund", "", {}, refund, requires_approval=True)], store=store)
queue, toolkit = TicketQueue(toolkit).sync, toolkit.sync

def warm_up():
    toolkit.approve(toolkit.call("refund", {"n": -1}).suspension.ticket)

def act(role, ticket, n):
    if role == "expire":
        while queue.get(ticket).state == "waiting":
            time.sleep(0.005)
        return toolkit.result(ticket)
    if role == "deny":
        return toolkit.deny(ticket, by=name)
    edit = {"n": n, "to": name} if role == "edit" else None
    return toolkit.approve(ticket, by=name, arguments=edit)

def race(pipe):
    pipe.send(warm_up())
    while True:
        ticket, n, starts = pipe.recv()
        time.sleep(max(0, starts[name] - time.time()))
        try:
            pipe.send(act(name.split()[0], ticket, n).text)
        except TicketError:
            pipe.send(None)

warm_up()
pipes = {}
for name in names:
    pipes[name], theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=race, args=[theirs], daemon=True).start()
    theirs.close()
while True:
    print(json.dumps({name: pipe.recv() for name, pipe in pipes.items()}), flush=True)
    if not (line := sys.stdin.readline()):
        break
    for pipe in pipes.values():
        pipe.send(json.loads(line))
"""
ROLES = ("approve", "edit", "deny", "expire")
NAMES = [f"{role} {n}" for role in ROLES for n in (1, 2)]
TICKETS = 16

pytestmark = [
    pytest.mark.extended,
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
]


@pytest.fixture
def race(store, tmp_path):
    (tmp_path / "effects").touch()
    command = [sys.executable, "-c", RACE, store, tmp_path / "effects", *NAMES]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:

        def run(*message):
            print(json.dumps(message), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        assert list(json.loads(process.stdout.readline())) == NAMES
        yield run


@pytest.mark.parametrize("store", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_one_wins_and_the_record_says_who_and_with_what(store, race, tmp_path):
    toolkit, chance, wins = Toolkit(store=store), random.Random(0), collections.Counter()
    queue, pace = TicketQueue(toolkit).sync, 0.02
    for n in range(10 * TICKETS):
        refund = SchemaTool("refund", "", {}, len, requires_approval=True)
        refund.approval_ttl = chance.uniform(1, 4) * pace
        (fork := toolkit.fork()).add(refund)
        ticket = fork.sync.call("refund", {"n": n}).suspension.ticket
        told = race(ticket, n, {name: time.time() + chance.uniform(0.01, 0.02) for name in NAMES})
        effects = map(json.loads, (tmp_path / "effects").read_text().splitlines())
        role = check(queue.get(ticket), told, [each for each in effects if each["n"] == n])
        wins[role] += 1
        # On a machine of any speed, tickets then expire at about the time that the others act.
        pace *= 1.5 if role == "expire" else 0.8
        if n + 1 >= TICKETS and len(wins) == 4:
            break
    assert set(wins) == set(ROLES)


def check(ticket, told, effects):
    """Check a ticket against what ran and what each process was told. Return the winning role."""
    winner = ticket.decided_by or "expire"
    role = winner.split()[0]
    decisions = [e for e in ticket.history if e.action in ("approved", "denied", "expired")]
    assert [event.by for event in decisions] == [ticket.decided_by]
    assert ticket.state == {"deny": "denied", "expire": "expired"}.get(role, "done")
    if ticket.state == "done":
        arguments = ticket.data | ({"to": winner} if role == "edit" else {})
        assert ticket.approved_arguments == ticket.result.data == arguments
        assert effects == [arguments | {"by": winner}]
    else:
        assert (effects, ticket.approved_arguments) == ([], None)
    assert role == "expire" or ticket.decided_at <= ticket.expires_at
    for name, text in told.items():
        lost_an_edit = ticket.state == "done" and name.startswith("edit") and name != winner
        assert text == (None if lost_an_edit else ticket.result.text), name
    return role
