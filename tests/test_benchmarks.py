"""Our own column of the comparison. The peers are not installed for the tests."""

import json

import pytest

from benchmarks import retries
from benchmarks.peers import bad_input
from benchmarks.peers.libraries import ON_TRIO, RAW
from benchmarks.peers.workloads import FLAT, NESTED, OURS


@pytest.mark.parametrize("kind", ["def", "async"])
def test_the_workloads_are_valid_calls(kind):
    assert ON_TRIO.run(ON_TRIO.caller(OURS.flat(kind)), FLAT) == "ok"
    assert ON_TRIO.run(ON_TRIO.caller(OURS.nested(kind)), NESTED) == "ok"


def test_the_manual_gives_our_outcomes_on_bad_input(root):
    page = (root / "docs/performance.md").read_text("utf-8")
    for name, case in bad_input._CASES.items():
        assert f"| {name} | {bad_input._outcome(ON_TRIO, *case)} |" in page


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
