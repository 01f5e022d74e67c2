"""Typed decoding and the emitted schema accept the same values. Stock jsonschema is the oracle."""

import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.strategies import nearly, params
from tool4py import dump_params, json_schema, parse_params, validate
from tool4py._arguments.parsing import parse_exactly
from tool4py._params.contract import contract_of
from tool4py._params.shapes import Mismatch
from tool4py._schema.formats import FORMATS

pytestmark = pytest.mark.extended

CHECKER = jsonschema.FormatChecker([])
for name, format in FORMATS.items():
    CHECKER.checks(name)(lambda v, format=format: not isinstance(v, str) or format.accepts(v))


def decodes(cls, value):
    """The decoder's own verdict: `validate` would ask jsonschema after a refusal."""
    try:
        contract_of(cls).shortcut(parse_exactly(json.dumps(value).encode()), {})
    except Mismatch:
        return False
    return True


@settings(max_examples=300)
@given(params, st.data())
def test_decoder_and_schema_agree(params, data):
    cls, valid = type(params), dump_params(params)
    oracle = jsonschema.Draft202012Validator(json_schema(cls), format_checker=CHECKER)
    oracle.check_schema(oracle.schema)
    assert oracle.is_valid(valid)
    for _ in range(5):
        value = data.draw(nearly(valid))
        verdict = oracle.is_valid(value)
        assert decodes(cls, value) == verdict
        assert (validate(cls, json.dumps(value)) == []) == verdict


@settings(max_examples=300)
@given(params)
def test_dumped_params_parse_back_to_equal_params(params):
    assert parse_params(type(params), dump_params(params)) == params
    assert parse_params(type(params), json.dumps(dump_params(params))) == params
