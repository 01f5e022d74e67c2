import contextlib
import getpass
import json
import runpy
import shlex
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from tool4py import TicketQueue, Toolkit
from tool4py._cli import main
from tool4py._cli.ticket_notices import announce_tickets

APP = str(Path(__file__).with_name("ticket_tools.py"))
TOOLKIT = f"{APP}:toolkit"
HOSTILE = "\x1b[2J\x9b\u202e\nstate: done\u2028"
on_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


@pytest.fixture
def tickets(capfd, monkeypatch, tmp_path):
    """Run the command in this process, which is much quicker than starting one."""
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr("logging.lastResort", None)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        try:
            code = main(["tickets", *map(str, arguments)])
        except SystemExit as exit:
            code = exit.code
        return subprocess.CompletedProcess(arguments, code, *capfd.readouterr())

    return run


@pytest.fixture
def toolkit(store, monkeypatch):
    monkeypatch.setenv("STORE", store)
    return runpy.run_path(APP)["toolkit"]


@pytest.fixture
def wait(toolkit):
    def wait(name="refund", scope="acme/ana", **arguments):
        arguments = {"cents": 500, **arguments} if name == "refund" else arguments
        return toolkit.fork(scope=scope).sync.call(name, arguments).suspension.ticket

    return wait


def test_list_filters_and_pages_through_every_scope(tickets, wait, store):
    ana, ask, other = wait(), wait("ask", "acme/bo"), wait(scope="acme2", note="Late")

    def listed(*options):
        return [t["ticket"] for t in json.loads(tickets("list", store, "--json", *options).stdout)]

    assert listed() == [ana, ask, other]
    assert listed("--scope-prefix", "acme") == [ana, ask]
    assert (listed("--tool", "ask"), listed("--search", "late")) == ([ask], [other])
    first = tickets("list", TOOLKIT, "--limit", 1)
    assert first.stdout.splitlines()[1].split()[:3] == [ana, "waiting", "approval"]
    assert listed(*first.stderr.split()[-2:]) == [ask, other]
    tickets("deny", store, ana)
    assert (listed(), listed("--state", "denied")) == ([ask, other], [ana])
    assert listed("--state", "all") == [ana, ask, other]
    assert "admin-password" not in tickets("list", store, "--tool", "absent").stderr


def test_approve_runs_once_in_the_tickets_scope(tickets, wait, toolkit):
    ticket = wait()
    done, again = tickets("approve", TOOLKIT, ticket), tickets("approve", TOOLKIT, ticket)
    assert (done.returncode, done.stdout, done.stderr) == (0, "500 for acme/ana\n", "")
    assert (again.returncode, "already done" in again.stderr) == (0, True)
    assert TicketQueue(toolkit).sync.get(ticket).decided_by == getpass.getuser()
    assert tickets("deny", TOOLKIT, ticket).returncode == 1


@on_sqlite
def test_an_edit_is_checked_and_recorded(tickets, wait, store):
    approve = ["approve", f"{APP}:toolkit_for", ticket := wait(), "--by", "bo", "--arguments"]
    refused = tickets(*approve, '{"cents": "many"}')
    assert (refused.returncode, "cents" in refused.stderr) == (1, True)
    assert tickets(*approve, "").returncode == 2
    done = json.loads(tickets(*approve, '{"cents": 5}', "--json").stdout)
    assert (done["result"]["data"], done["ticket"]["decided_by"]) == ("5 for acme/ana", "bo")
    lost = tickets(*approve, '{"cents": 6}')
    assert (lost.returncode, "other arguments" in lost.stderr) == (1, True)
    shown = tickets("show", store, ticket).stdout
    assert all(part in shown for part in ('"cents": 500', '"cents": 5,', "approved by bo"))


@on_sqlite
def test_an_approval_that_a_hook_postpones_says_that_it_still_waits(tickets, wait, store):
    done = tickets("approve", f"{APP}:toolkit_for", ticket := wait(scope="limited"))
    assert (done.returncode, "waits for approval" in done.stderr) == (1, True)
    assert "reason:     Not today." in tickets("show", store, ticket).stdout


@on_sqlite
@pytest.mark.parametrize("name", ["built_anew", "in_memory", "refund"])
def test_the_store_can_be_named_apart_from_the_tools(tickets, wait, store, name):
    command = ["approve", f"{APP}:{name}", wait()]
    refused = tickets(*command)
    assert (refused.returncode, "--store" in refused.stderr) == (2, True)
    assert tickets(*command, "--store", store).stdout == "500 for acme/ana\n"


@on_sqlite
def test_deny_and_resume_need_only_the_store(tickets, wait, store):
    denied = tickets("deny", store, ticket := wait(), "--reason", "Too much.")
    assert (denied.returncode, "Too much." in denied.stdout) == (0, True)
    assert tickets("approve", TOOLKIT, ticket).returncode == 1
    for option, text in {"--text": "[1, 2]", "--data": "[1,2]", "--error": "Error"}.items():
        done = tickets("resume", store, ticket := wait("ask"), option, "[1, 2]")
        assert (done.returncode, done.stdout.startswith(text)) == (0, True)
    assert tickets("resume", store, ticket, "--text", "late").returncode == 1


@on_sqlite
def test_settling_an_inner_call_continues_its_caller(tickets, wait, toolkit, store):
    queue, outers = TicketQueue(toolkit).sync, [wait("close"), wait("close")]
    first, second = queue.list()
    assert tickets("approve", TOOLKIT, first.ticket).returncode == 0
    assert queue.get(outers[0]).result.text == "closed"
    assert "close goes on when" in tickets("deny", store, second.ticket).stderr
    assert toolkit.fork(scope="acme/ana").sync.result(outers[1]).text == "closed"


@on_sqlite
def test_what_the_model_wrote_cannot_steer_the_terminal(tickets, cli, wait, store):
    ticket = wait(note=HOSTILE, scope=HOSTILE)
    commands = [("list", store), ("approve", TOOLKIT, ticket), ("show", store, ticket)]
    outputs = [tickets(*each, *option).stdout for each in commands for option in ([], ["--json"])]
    assert not any("\nstate: done" in output for output in outputs)
    outputs.append(cli("tickets", "approve", TOOLKIT, wait(cents=-1, note=HOSTILE)).stderr)
    for output in outputs:
        assert output.replace("\n", "").isprintable()
        assert r"\u001b[2J\u009b\u202e" in output


def test_prune_deletes_only_what_is_settled_and_old(tickets, wait, store):
    wait(), tickets("deny", store, wait())
    for age, count in {"30d": 0, "1.5 hours": 0, "0s": 1}.items():
        done = tickets("prune", store, "--older-than", age, "--json")
        assert json.loads(done.stdout)["deleted"] == count


def test_migrate_takes_the_store_when_the_toolkit_cannot_load(tickets, root):
    with contextlib.closing(sqlite3.connect("old.db")) as connection:
        connection.executescript((root / "tests/store/fixtures/version-1.sqlite.sql").read_text())
    Path("expiring.py").write_text(
        "import tool4py\nkit = tool4py.Toolkit(store='old.db', approval_ttl=60)"
    )
    before = tickets("list", "old.db").stdout
    assert len(before.splitlines()) == 6
    assert "give the store itself" in tickets("migrate", "expiring.py").stderr
    assert tickets("migrate", "old.db").stdout.startswith("Upgraded")
    assert "nothing was changed" in tickets("migrate", "expiring.py").stdout
    assert tickets("list", "old.db").stdout == before


@on_sqlite
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("list typo.db", "no store or module"),
        ("migrate ./typo.db", "no store at"),
        ("list {app}:toolkit --store typo.db", "no store at"),
        ("list :memory:", "in memory"),
        ("list {store} --store {store}", "leave out --store"),
        ("list {store} --after 12", "no such ticket"),
        ("list {store} --limit 0", "1 or more"),
        ("show {store} 12", "no such ticket"),
        ("approve {store} {refund}", "give the toolkit"),
        ("approve {app} {refund}", "name one"),
        ("approve {app}:takes_a_user {refund}", "must take a ticket's scope"),
        ("approve {app}:forgets_the_scope {refund}", "fork(scope=scope)"),
        ("approve {app}:toolkit {ask}", "use resume or deny"),
        ("resume {store} {refund} --text yes", "use approve or deny"),
        ("resume {store} {ask} --data NaN", "not JSON"),
        ("prune {store}", "--older-than"),
        ("prune {store} --older-than 30", "a unit"),
        ("prune {store} --older-than 3months", "a unit"),
    ],
)
def test_a_mistake_exits_with_2_and_changes_nothing(tickets, wait, store, command, words):
    names = {"app": APP, "store": store, "refund": wait(), "ask": wait("ask")}
    done = tickets(*(word.format(**names) for word in command.split()))
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert [path.name for path in Path().iterdir()] == ["calls.db"]
    assert len(TicketQueue(store).sync.list()) == 2


def test_a_database_without_a_store_is_left_empty(tickets, empty_schema):
    for _ in range(2):
        assert "has no tool4py store" in tickets("migrate", empty_schema).stderr


def test_a_password_is_never_printed(tickets, postgres):
    url = postgres.replace("admin-password", "hunter2")
    mistakes = [url, url.replace("://", ":/"), url.replace("postgresql", "pg"), "password=hunter2"]
    commands = [[url], ["list", "x.db", url], *(["list", each] for each in mistakes)]
    for command in commands:
        done = tickets(*command)
        assert done.returncode
        assert "hunter2" not in done.stdout + done.stderr


@on_sqlite
def test_each_ticket_that_somebody_must_settle_is_announced_once(toolkit, capsys):
    announce_tickets(toolkit, "app.py")
    for _ in range(2):
        for name, arguments in {"refund": {"cents": 5}, "ask": {}, "close": {}}.items():
            toolkit.sync.call(name, arguments, key=name)
    first, ask, inner = (each.ticket for each in TicketQueue(toolkit).sync.list())
    assert [line.partition(" tickets ")[2] for line in capsys.readouterr().err.splitlines()] == [
        f"approve app.py {first}",
        f"resume app.py {ask} --text RESULT",
        f"approve app.py {inner}",
    ]


@on_sqlite
def test_a_ticket_in_memory_is_announced_with_the_fix(toolkit, capsys):
    announce_tickets(in_memory := Toolkit(toolkit.tools()), "app.py")
    in_memory.sync.call("ask")
    assert "Toolkit(store=" in capsys.readouterr().err


@on_sqlite
def test_serve_prints_a_command_that_settles_the_call(tickets, toolkit):
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    requests = {"initialize": hello, "tools/call": {"name": "refund", "arguments": {"cents": 5}}}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-m", "tool4py", "serve", TOOLKIT]
    with subprocess.Popen(command, text=True, **pipes) as server:
        for method, params in requests.items():
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline())["id"] == method
        rest, log = server.communicate()
    assert (rest, len(log.splitlines())) == ("", 1)
    assert tickets(*shlex.split(log.partition(" tickets ")[2])).stdout == "5 for \n"
