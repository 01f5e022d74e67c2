"""The validator agrees with jsonschema, and with the official test suite."""

import json
import random
import subprocess
import sys

import jsonschema
import pytest

from tests.schema import generated
from tool4py import DefinitionError, SchemaTool, Toolkit, validate
from tool4py._schema.compiled import CompiledSchema
from tool4py._schema.drafts import DRAFTS
from tool4py._schema.metaschema import is_plainly_valid
from tool4py._schema.validator import Validator

DRAFT_7 = DRAFTS["draft-07"].uri
INTEGER = {"$ref": "#/definitions/integer"}


@pytest.mark.parametrize("draft", DRAFTS)
def test_the_verdict_and_the_errors_agree_with_jsonschema(draft):
    dice, verdicts = random.Random(draft), []
    for _ in range(400):
        schema = generated.schema(dice, draft)
        oracle = jsonschema.validators.validator_for(schema)(schema)
        compiled = CompiledSchema(schema, trusted=True)
        for value in [generated.value(dice) for _ in range(8)]:
            try:
                verdicts.append(oracle.is_valid(value))
            except TypeError:
                continue  # jsonschema takes the length of a boolean `items`.
            errors = Validator(compiled).errors(compiled.root, value)
            assert (compiled.accepts(value), not errors) == (verdicts[-1],) * 2, (schema, value)
    assert min(verdicts.count(True), verdicts.count(False)) > 500


@pytest.mark.parametrize("draft", ["draft-06", "draft-07", "2019-09", "2020-12"])
def test_a_schema_that_skips_the_metaschema_is_valid_under_it(draft):
    stock = jsonschema.validators.validator_for({"$schema": DRAFTS[draft].uri})
    names = {
        name
        for each in jsonschema.validators.SPECIFICATIONS.values()
        for name in each.contents.get("properties", ())
    }
    settings = [*generated.SCALARS, "string", [], ["a"], ["a", "a"], [{}], [1], {}, {"a": 1}]
    settings += [{"a": {}}, {"a": ["b"]}, {"a": [1]}, {"type": 1}, ["null", "null"]]
    nodes = [{name: setting} for name in sorted(names) for setting in settings]
    plain = [node for node in nodes if is_plainly_valid({"items": node}, DRAFTS[draft])]
    oracle = stock(stock.META_SCHEMA)
    assert len(plain) > 100 and [node for node in plain if not oracle.is_valid(node)] == []


def test_the_official_suite_agrees_but_for_references_that_are_refused(corpus):
    agreed, refused = 0, 0
    for path in (corpus.folder / "json-schema-suite").glob("*.json"):
        for group in json.loads(path.read_bytes()):
            schema = (
                group["schema"]
                if isinstance(group["schema"], dict)
                else {"allOf": [group["schema"]]}
            )
            for case in group["tests"]:
                try:
                    problems = validate(schema, json.dumps(case["data"]))
                except DefinitionError as error:
                    assert "Nothing is fetched" in str(error) or "several anchors" in str(error)
                    refused += 1
                else:
                    assert (not problems) == case["valid"], (group["description"], case)
                    agreed += 1
    assert (agreed, refused) == (1176, 28)


@pytest.mark.parametrize(
    ("pattern", "key", "valid"),
    [(r"^\d+$", "٣", False), (r"^\d+$", "3", True), (r"\p{L}", "é", True)],
)
@pytest.mark.parametrize("draft", ["2019-09", "2020-12"])
def test_unevaluated_properties_reads_patterns_as_json_schema_does(draft, pattern, key, valid):
    inner = {"patternProperties": {pattern: True}}
    schema = {"$schema": DRAFTS[draft].uri, "allOf": [inner], "unevaluatedProperties": False}
    assert (validate(schema, {key: "x"}) == []) is valid


@pytest.mark.parametrize(
    ("draft", "anchor", "reference"),
    [
        ("2019-09", {"$recursiveAnchor": True}, {"$recursiveRef": "#"}),
        ("2020-12", {"$dynamicAnchor": "node"}, {"$dynamicRef": "#node"}),
    ],
)
def test_a_dynamic_reference_leads_to_the_roots_anchor(draft, anchor, reference):
    tree = {"$id": "tree", **anchor, "properties": {"size": {"type": "integer"}, "next": reference}}
    schema = {
        "$schema": DRAFTS[draft].uri,
        "$id": "https://example.com/strict",
        "type": "object",
        "$ref": "tree",
        "unevaluatedProperties": False,
        "$defs": {"tree": tree},
    }
    misspelt = {"next": {"sise": 1}}
    assert validate(schema, misspelt) == []
    assert [problem.path for problem in validate(schema | anchor, misspelt)] == ["next"]
    toolkit = Toolkit([SchemaTool("t", "", schema | anchor, dict)])
    assert toolkit.sync.call("t", {"next": {"size": "1"}}).data == {"next": {"size": 1}}
    assert "Ref" not in json.dumps(toolkit.schemas("openai"))


def test_no_text_of_a_schema_is_run():
    text = "'\"); raise SystemExit  # {x} \\\n"
    schema = {"properties": {text: {"enum": [text], "description": text}}, "required": [text]}
    assert (validate(schema, {text: text}), len(validate(schema, {text: "a"}))) == ([], 1)


@pytest.mark.parametrize(
    ("node", "text", "outcome"),
    [
        ({"type": "integer"}, "3.0", "3"),
        ({"type": "number"}, "3.0", "3.0"),
        ({"type": "number"}, "2.5", "2.5"),
        ({"type": "integer"}, "9007199254740993.0", "9007199254740993"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "3.0", None),
        ({"not": {"type": "integer"}}, "1e2", None),
        ({}, "[[1e999]]", None),
        ({}, "[-Infinity]", None),
    ],
)
def test_a_raw_tool_reads_a_number_by_its_digits(node, text, outcome):
    toolkit = Toolkit([SchemaTool("t", "", {"properties": {"x": node}}, lambda p: repr(p["x"]))])
    assert toolkit.sync.call("t", f'{{"x": {text}}}').data == outcome


def test_an_ordinary_schema_is_defined_and_refuses_a_call_without_jsonschema():
    program = """
import sys, tool4py
schema = {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"type": "integer"}}}
result = tool4py.Toolkit([tool4py.SchemaTool("t", "", schema, dict)]).sync.call("t", {"a": []})
print(result.error.code, {"jsonschema", "referencing"} & sys.modules.keys())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "invalid_arguments set()\n"


def test_repair_ignores_prefix_items_in_a_draft_that_lacks_them():
    schema = {
        "$schema": DRAFT_7,
        "definitions": {"integer": {"type": "string"}},
        "properties": {"a": {"prefixItems": [INTEGER], "items": {"type": "integer"}}},
    }
    result = Toolkit([SchemaTool("t", "", schema, dict)]).sync.call("t", {"a": ["1"]})
    assert result.data == {"a": [1]}


@pytest.mark.parametrize(
    ("rule", "digits", "valid"),
    [
        ({"maximum": 2**53}, "9007199254740993.0", False),
        ({"minimum": -(2**53)}, "-9007199254740993e0", False),
        ({"exclusiveMinimum": 2**53}, "9007199254740993.0", True),
        ({"multipleOf": 2}, "9007199254740993.0", False),
        ({"maximum": 1e23}, "1e23", True),
    ],
    ids=str,
)
def test_an_integer_with_a_point_is_checked_with_all_of_its_digits(rule, digits, valid):
    schema = {"type": "object", "properties": {"n": {"type": "integer", **rule}}}
    toolkit = Toolkit([SchemaTool("it", "", schema, lambda params: "ran")])
    assert toolkit.sync.call("it", f'{{"n": {digits}}}').ok is valid


def test_an_error_that_references_reach_in_many_ways_is_listed_once():
    parts = [{"properties": {"next": {"$ref": "#"}}} for _ in range(2)]
    schema = CompiledSchema({"type": "object", "allOf": parts})
    value = 1
    for _ in range(8):
        value = {"next": value}
    validator = Validator(schema)
    for _ in range(2):
        assert [error.path for error in validator.errors(schema.root, value)] == [("next",) * 8]
