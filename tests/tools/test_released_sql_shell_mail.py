"""The database, shell, calculator, email and image tools keep what commit 0b525bc released."""

import inspect
import sqlite3
import sys
from contextlib import closing

import attrs
import pytest

from tool4py import Toolkit, tools
from tool4py.tools import _calculator, _database, _email, _images, _shell

SQL = "url, *, allow_writes=False, max_rows=100, statement_timeout=10"
PROCESS = "root, *, sandbox=False, time_limit=60, max_output=8000, env=None, requires_approval=True"
CONSTRUCTORS = {
    "QueryDatabase": SQL,
    "database_skill": SQL,
    "DescribeDatabase": "url, *, statement_timeout=10",
    "RunShell": PROCESS,
    "RunPython": PROCESS,
    "shell_skill": PROCESS,
    "SendEmail": "host, sender, *, port=None, username=None, password=None, security='starttls', "
    "ssl_context=None, timeout=30",
    "AnalyzeImage": "model, *, root=None, base_url=None, api_key=None, max_bytes=7000000, "
    "timeout=120",
    "GenerateImage": "model, *, base_url=None, api_key=None, timeout=300",
}
REQUIRED = attrs.NOTHING
ARGUMENTS = {
    _database.QueryDatabaseParam: {"sql": REQUIRED, "parameters": (), "offset": 0},
    _database.DescribeDatabaseParam: {"table": None, "schema": None, "offset": 0},
    _shell.RunShellParam: {"command": REQUIRED},
    _shell.RunPythonParam: {"code": REQUIRED},
    _calculator.CalculateParam: {"expression": REQUIRED},
    _email.SendEmailParam: dict.fromkeys(["to", "subject", "body"], REQUIRED)
    | {"cc": attrs.Factory(list), "html": None},
    _images.AnalyzeImageParam: {"image": REQUIRED, "question": "Describe this image."},
    _images.GenerateImageParam: {"prompt": REQUIRED, "size": None},
}


@pytest.mark.parametrize("name", CONSTRUCTORS)
def test_constructors_keep_their_arguments(name):
    parameters = inspect.signature(getattr(tools, name)).parameters.values()
    now = str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))
    assert f"{now[1:-1]},".startswith(f"{CONSTRUCTORS[name]},")


@pytest.mark.parametrize("params", ARGUMENTS)
def test_calls_keep_their_arguments(params):
    released = list(ARGUMENTS[params].items())
    now = [(field.name, field.default) for field in attrs.fields(params)]
    assert now[: len(released)] == released
    # Any other default would make stale the calls that wait for approval.
    assert all(default is None for _, default in now[len(released) :])


def holds(toolkit, name, arguments, **released):
    assert toolkit.sync.call(name, arguments).data.items() >= released.items()


def test_database_results_keep_their_keys(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.execute("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY REFERENCES t (id))")
    toolkit = Toolkit([tools.database_skill(f"sqlite:///{tmp_path}/a.db")])
    listing = {"schemas": ["main"], "tables": ["t"], "total_tables": 1, "next_offset": None}
    holds(toolkit, "describe_database", {}, **listing)
    table = toolkit.sync.call("describe_database", {"table": "t", "schema": "main"}).data
    assert (table["name"], table["primary_key"]) == ("t", ["id"])
    assert table["columns"] == [{"name": "id", "type": "INTEGER", "nullable": False}]
    assert table["foreign_keys"] == ["(id) REFERENCES main.t (id)"]
    page = {"rows": [[7]], "total_rows": 1, "next_offset": None, "rows_changed": None}
    arguments = {"sql": "SELECT $1 AS a", "parameters": [7], "offset": 0}
    holds(toolkit, "query_database", arguments, columns=["a"], **page)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
def test_process_results_keep_their_keys_and_the_defaults_stay(tmp_path):
    toolkit = Toolkit([tools.shell_skill(tmp_path, requires_approval=False)])
    released = {"exit_code": 0, "stdout": "1\n", "stderr": "", "stdout_bytes": 2, "stderr_bytes": 0}
    holds(toolkit, "run_shell", {"command": "echo 1"}, **released)
    holds(toolkit, "run_python", {"code": "print(1)"}, **released)
    holds(toolkit, "run_shell", {"command": "echo $0 ~"}, stdout=f"/bin/sh {tmp_path.resolve()}\n")


def test_other_results_keep_their_keys(site):
    site.page("/chat/completions", {"choices": [{"message": {"content": "A cat."}}]})
    toolkit = Toolkit([tools.Calculate(), tools.AnalyzeImage("eyes", base_url=site.url)])
    holds(toolkit, "calculate", {"expression": "max(1,2, 3)"}, value=3)
    holds(toolkit, "analyze_image", {"image": site.url}, answer="A cat.", truncated=False)
    assert attrs.fields_dict(_email.SentEmail).keys() >= {"message_id", "accepted", "refused"}
