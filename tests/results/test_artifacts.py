"""What a tool gives the host beside its result."""

import json
from datetime import date

import attrs
import pytest

from tool4py import Hook, Image, Toolkit, ToolResult, WithArtifact, param, tool

ROWS = {"rows": [{"day": "2030-01-02", "key": "[redacted]"}]}


@tool
def report(key: str = param(secret=True)) -> WithArtifact[list[int]]:
    return WithArtifact([1], {"rows": [{"day": date(2030, 1, 2), "key": key}]})


def toolkit_with(**options):
    toolkit = Toolkit(**options)
    toolkit.add(report, presets={"key": "sk-0123456789"})
    return toolkit


def test_it_is_redacted_and_stored_and_the_model_never_reads_it(store):
    first, second = [toolkit_with(store=store).sync.call("report", key="k") for _ in range(2)]
    assert (first.text, first.data, first.artifact, second) == ("[1]", [1], ROWS, first)
    assert ToolResult.from_dict(json.loads(json.dumps(first.to_dict()))) == first
    assert toolkit_with().describe()[0].output_schema["type"] == "array"


def test_it_outlasts_a_hooks_change_to_the_data():
    class Mask(Hook):
        def after_call(self, call, result):
            return attrs.evolve(result, data=[0])

    result = toolkit_with(hooks=[Mask()]).sync.call("report")
    assert (result.text, result.artifact) == ("[0]", ROWS)


@pytest.mark.parametrize(
    ("make", "ok"),
    [
        (lambda inner: {"inner": inner}, True),
        (lambda inner: [WithArtifact(1, "rows")], False),
        (lambda inner: [Image(b"png"), WithArtifact(1, "rows")], False),
        (lambda inner: WithArtifact(1, object()), False),
    ],
)
def test_it_never_gets_into_another_results_text(make, ok):
    inner = toolkit_with().sync.call("report")

    @tool
    def outer() -> object:
        return make(inner)

    result = Toolkit([outer]).sync.call("outer")
    assert (result.ok, "rows" in result.text) == (ok, False)
