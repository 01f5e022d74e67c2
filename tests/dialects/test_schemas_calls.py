"""Real and generated tools: their schemas pass, and calls under them decode to what was meant."""

import json

import pytest
from hypothesis import given, settings
from jsonschema import Draft202012Validator

from tests.dialects.provider_rules import violations
from tests.strategies import params
from tool4py import SchemaTool, Toolkit, ToolParam, dump_params, json_schema, parse_params
from tool4py._dialects.schemas import adapt

DIALECTS = ["openai", "openai-responses", "anthropic", "bedrock", "gemini", "mcp"]


@pytest.fixture(scope="module")
def real(corpus):
    rows = corpus.rows("bfcl-tools.jsonl") + corpus.rows("mcp-tools.jsonl")
    return [row["parameters"] for row in rows]


def broken(dialect, adapted):
    return violations(dialect, [(each.schema, each.strict) for each in adapted])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_real_tool_meets_the_providers_rules(real, dialect, root):
    before = json.dumps(real)
    assert broken(dialect, adapt(real, dialect, False)) == []
    assert broken(dialect, adapt(real, dialect, True)) == []
    alone = [adapt([schema], dialect, True)[0] for schema in real]
    assert [problem for each in alone for problem in broken(dialect, [each])] == []
    assert json.dumps(real) == before
    if strict := sum(each.strict for each in alone):
        row = f"| `{dialect}` | {strict:,} | {strict / len(real):.1%} |"
        assert row in (root / "docs/models/schemas.md").read_text("utf-8")


def filled(value, node, root):
    """The value as OpenAI's strict mode would write it, with null for each key left out."""
    if "$ref" in node:
        name = node["$ref"].split("/")[-1]
        return filled(value, root if name == "#" else root["$defs"][name], root)
    for branch in node.get("anyOf", ()):
        attempt = filled(value, branch, root)
        if Draft202012Validator(root).evolve(schema=branch).is_valid(attempt):
            return attempt
    if isinstance(value, list) and "items" in node:
        return [filled(item, node["items"], root) for item in value]
    if isinstance(value, dict) and "properties" in node:
        known = node["properties"]
        return dict.fromkeys(known) | {
            k: filled(v, known.get(k, {}), root) for k, v in value.items()
        }
    return value


def test_recorded_calls_stay_valid_under_adapted_schemas(corpus):
    tools = {row["key"]: row for row in corpus.rows("bfcl-tools.jsonl")}
    decoded = with_nulls = 0
    shut_out = []
    for row in corpus.rows("bfcl.jsonl"):
        name, meant = row["call"]["name"], row["call"]["arguments"]
        schema = next(
            tools[key]["parameters"] for key in row["tools"] if tools[key]["name"] == name
        )
        if not row["valid"]:
            continue
        for dialect in ("openai", "gemini"):
            Draft202012Validator(adapt([schema], dialect, False)[0].schema).validate(meant)
        [adapted] = adapt([schema], "openai", True)
        if not adapted.strict:
            continue
        toolkit = Toolkit([SchemaTool("t", "T", schema, dict, blocking=False)], repair=False)
        least = {key: meant[key] for key in schema["required"]}
        for value in [meant] if least == meant else [meant, least]:
            sent = filled(value, adapted.schema, adapted.schema)
            if not Draft202012Validator(adapted.schema).is_valid(sent):
                shut_out.append(row["id"])
                continue
            assert toolkit.sync.call("t", json.dumps(sent)).data == value, row["id"]
            decoded += 1
            with_nulls += sent != value
    assert (decoded, with_nulls) == (2981, 1316)
    # These send keys that their tools do not declare, which a closed object refuses.
    assert shut_out == ["live_multiple_189-83-0", "live_multiple_862-181-3"]


@settings(max_examples=150)
@given(params)
def test_typed_values_stay_valid_under_adapted_schemas(params):
    cls, value = type(params), dump_params(params)
    for dialect in DIALECTS:
        for strict in (False, True):
            [adapted] = adapt([json_schema(cls)], dialect, strict)
            assert broken(dialect, [adapted]) == []
            sent = value
            if adapted.strict:
                # Its default is 7.
                sent = {key: item for key, item in value.items() if key != "max-age"}
            if adapted.strict and dialect.startswith("openai"):
                sent = filled(sent, adapted.schema, adapted.schema)
            Draft202012Validator(adapted.schema).validate(sent)
            assert parse_params(cls, json.dumps(sent)) == params


def test_null_means_the_default_unless_the_field_takes_null():
    class Query(ToolParam):
        page: int = 1
        limit: int | None = 10

    assert parse_params(Query, '{"page": null, "limit": null}') == Query(page=1, limit=None)
