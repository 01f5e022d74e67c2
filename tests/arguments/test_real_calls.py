from datetime import date
from typing import Literal

from tool4py import SchemaTool, Tool, Toolkit, ToolParam, dump_params, param, parse_params


class Filter(ToolParam):
    min_total: float = 0
    regions: list[str] = []


class Find(ToolParam):
    customer_id: str
    status: Literal["open", "in_progress", "none"] = "open"
    limit: int = param(default=20, ge=1, le=100)
    urgent: bool = False
    tags: list[str] = []
    ids: list[int] = []
    note: str | None = "unset"
    zip: str = param(default="00000", pattern=r"^\d{5}$")
    since: date = date(2000, 1, 1)
    filter: Filter = Filter()


class FindOrdersTool(Tool[Find]):
    read_only = True

    def execute(self, params):
        return params


def test_each_kind_of_fault_is_repaired_or_refused_as_recorded(corpus):
    kinds = corpus.json("arguments.json")
    raw = Toolkit([SchemaTool(kinds["name"], "", kinds["parameters"], dict, read_only=True)])
    typed = Toolkit([FindOrdersTool()])
    for case in kinds["cases"]:
        results = [
            k.sync.call(case.get("name", kinds["name"]), case["arguments"]) for k in (raw, typed)
        ]
        if "expect" in case:
            filled = dump_params(parse_params(Find, case["expect"]))
            assert [result.data for result in results] == [case["expect"], filled], case["kind"]
            assert {bool(r.repairs) for r in results} == {not case["kind"].startswith("valid")}
            continue
        for result in results:
            assert result.error and result.error.code == case["error"], case["kind"]
            assert [word for word in case["mentions"] if word not in result.text] == []


def closed(node):
    if not isinstance(node, dict):
        return node
    node = {key: closed(child) for key, child in node.items()}
    return {**node, "additionalProperties": False} if node.get("type") == "object" else node


def rescue(name, parameters, arguments):
    return Toolkit([SchemaTool(name, "", closed(parameters), dict)]).sync.call(name, arguments).data


def test_a_small_models_faulty_calls_are_repaired_as_recorded(corpus):
    tools = {row["key"]: row["parameters"] for row in corpus.rows("bfcl-tools.jsonl")}
    rows = corpus.rows("small-model-calls.jsonl")
    rescued = [rescue(row["name"], tools[row["tool"]], row["arguments"]) for row in rows]
    assert rescued == [row["rescue"] for row in rows]
    assert (len(rows), len(rows) - rescued.count(None)) == (18, 12)


def scalars(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [scalar for item in items for scalar in scalars(item)]
    return [value]


def squeeze(value):
    return "".join(c for c in str(value).lower() if c not in "_- ")


def test_no_rescued_call_has_a_value_that_the_model_did_not_give(corpus):
    rows = corpus.rows("model-calls.jsonl")
    rescued = [(row, rescue(row["name"], row["parameters"], row["arguments"])) for row in rows]
    rescued = [(row, data) for row, data in rescued if data is not None]
    for row, data in rescued:
        given = squeeze(scalars(row["arguments"]))
        assert [value for value in scalars(data) if squeeze(value) not in given] == [], row["id"]
    assert (len(rows), len(rescued)) == (221, 76)
