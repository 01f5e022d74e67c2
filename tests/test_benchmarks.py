"""Our own column of the comparison. The peers are not installed for the tests."""

import json

import pytest

from benchmarks import files, queue_pages, retries
from benchmarks.peers import bad_input
from benchmarks.peers.libraries import ON_TRIO, RAW
from benchmarks.peers.workloads import FLAT, NESTED, OURS
from tool4py import TicketQueue, Toolkit
from tool4py.tools import SearchFiles


@pytest.mark.parametrize("kind", ["def", "async"])
def test_the_workloads_are_valid_calls(kind):
    assert ON_TRIO.run(ON_TRIO.caller(OURS.flat(kind)), FLAT) == "ok"
    assert ON_TRIO.run(ON_TRIO.caller(OURS.nested(kind)), NESTED) == "ok"


def test_the_manual_gives_our_outcomes_on_bad_input(root):
    page = (root / "docs/inside/performance.md").read_text("utf-8")
    for name, case in bad_input._CASES.items():
        assert f"| {name} | {bad_input._outcome(ON_TRIO, *case)} |" in page


def test_the_queue_can_read_and_select_the_copied_tickets(store):
    tickets = queue_pages.fill(store, 50)
    listed = TicketQueue(store).sync.list(None)
    assert [each.ticket for each in listed] == tickets
    assert TicketQueue(store).sync.list(None, scope_prefix=listed[0].scope)[0] == listed[0]


def test_the_raw_workloads_are_checked_calls():
    nested = RAW.caller(OURS.nested("async"))
    assert RAW.run(nested, NESTED) == "ok"
    assert "quantity" in RAW.run(nested, NESTED.replace(": 20", ": 0"))


def test_a_retry_is_judged_valid_and_right_apart():
    fields = {"city": {"type": "string"}, "days": {"type": "integer", "default": 1}}
    tool = {"name": "f", "parameters": {"properties": fields}}
    case = retries.Case({"reference": {"city": "Oslo", "days": 1}}, tool, "", {})
    sent = [{"city": "Oslo"}, {"city": "Bergen"}, {"city": "Oslo", "days": "1"}]
    assert [retries.judge(case, json.dumps(each)) for each in sent] == ["right", "valid", "invalid"]
    assert retries.judge(case, None) == "no call"


def test_the_searched_copy_has_an_environment_that_gitignore_excludes(tmp_path, monkeypatch):
    for name in "checkout", "environment":
        (tmp_path / name).mkdir()
        (tmp_path / name / "code.py").write_text("class Toolkit:\n")
    monkeypatch.setattr(files, "REPOSITORY", tmp_path / "checkout")
    monkeypatch.setattr("sys.prefix", str(tmp_path / "environment"))
    files.copy_with_environment(copy := tmp_path / "copy")
    for arguments in files.QUERIES.values():
        for gitignore, paths in (True, ["code.py"]), (False, ["code.py", "venv/code.py"]):
            toolkit = Toolkit([SearchFiles(copy, gitignore=gitignore)])
            found = toolkit.sync.call("search_files", arguments).data["matches"]
            assert [match["path"] for match in found] == paths
