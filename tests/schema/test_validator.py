"""A validator's `is_valid` and `errors` both agree with stock jsonschema."""

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tool4py import SchemaTool, Toolkit
from tool4py._schema.compiled import CompiledSchema
from tool4py._schema.validator import Validator

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
INTEGER = {"$ref": "#/definitions/integer"}
RULES = [
    {"properties": {"a": INTEGER, "b": False}, "required": ["a"]},
    {"properties": {"a": True}, "additionalProperties": False},
    {"patternProperties": {"^a": INTEGER}, "additionalProperties": {"type": "string"}},
    {"items": INTEGER, "minItems": 1, "uniqueItems": True},
    {"items": False},
    {"prefixItems": [{"type": "string"}], "items": INTEGER},
    {"allOf": [{**INTEGER, "minimum": 1}]},
    {"not": {"properties": {"a": INTEGER}}},
    {"if": {"required": ["a"]}, "then": {"required": ["b"]}, "else": {"contains": INTEGER}},
    {"oneOf": [INTEGER, {"enum": [1, "a"]}]},
    {"allOf": [{"properties": {"a": INTEGER}}], "unevaluatedProperties": False},
]
scalars = st.sampled_from([None, 0, 1, 2.5, "a"])
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.sampled_from("ab"), scalars)


@pytest.mark.parametrize("draft", [DRAFT_7, "https://json-schema.org/draft/2020-12/schema"])
@given(st.sampled_from(RULES), st.lists(values, min_size=5, max_size=5))
def test_is_valid_and_errors_agree_with_jsonschema(draft, rule, values):
    schema = {"$schema": draft, "definitions": {"integer": {"type": "integer"}}, **rule}
    oracle = jsonschema.validators.validator_for(schema)(schema)
    compiled = CompiledSchema(schema, trusted=True)
    for value in values:
        assert Validator(compiled).is_valid(compiled.root, value) == oracle.is_valid(value)
        assert any(Validator(compiled).errors(compiled.root, value)) != oracle.is_valid(value)


def test_repair_ignores_prefix_items_in_a_draft_that_lacks_them():
    schema = {
        "$schema": DRAFT_7,
        "definitions": {"integer": {"type": "string"}},
        "properties": {"a": {"prefixItems": [INTEGER], "items": {"type": "integer"}}},
    }
    result = Toolkit([SchemaTool("t", "", schema, dict)]).sync.call("t", {"a": ["1"]})
    assert result.data == {"a": [1]}
