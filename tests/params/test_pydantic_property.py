"""Over generated models: our verdict is the published schema's, and the model is pydantic's."""

import enum
import itertools
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.strategies import nearly
from tool4py import ToolParam, dump_params, json_schema, parse_params, validate
from tool4py._schema.formats import FORMATS

pytestmark = pytest.mark.extended

pydantic = pytest.importorskip("pydantic")
Field = pydantic.Field

CHECKER = jsonschema.FormatChecker([])
for name, format in FORMATS.items():
    CHECKER.checks(name)(lambda v, format=format: not isinstance(v, str) or format.accepts(v))


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Tree(pydantic.BaseModel):
    value: int = 0
    children: list["Tree"] = []


words = st.text("abé 1", max_size=4)
trees = st.recursive(
    st.just({"value": 1}),
    lambda each: st.fixed_dictionaries({"children": st.lists(each, max_size=2)}),
    max_leaves=3,
)
LEAVES = [
    (int, st.integers()),
    (float, st.floats(-1e9, 1e9)),
    (str, words),
    (bool, st.booleans()),
    (Any, st.none() | words | st.lists(st.integers(), max_size=2)),
    (Colour, st.sampled_from(["red", "blue"])),
    (Literal["a", 2], st.sampled_from(["a", 2])),
    (pydantic.PositiveInt, st.integers(1, 9)),
    (Annotated[float, Field(ge=0, lt=1)], st.floats(0, 0.9)),
    (Annotated[str, Field(min_length=1, max_length=3, pattern="^a")], st.just("ab")),
    (Annotated[str, pydantic.AfterValidator(str.upper)], words),
    (Decimal, st.decimals(-99, 99, places=2).map(str)),
    (UUID, st.uuids().map(str)),
    (date, st.dates().map(date.isoformat)),
    (datetime, st.datetimes(timezones=st.just(UTC)).map(datetime.isoformat)),
    (timedelta, st.sampled_from(["P1D", "PT1H30M", "-PT0.5S"])),
    (set[int], st.lists(st.integers(0, 9), unique=True, max_size=3)),
    (Tree, trees),
]
numbers = itertools.count()


@st.composite
def models(draw, parts, tag=None):
    """A model, and a strategy for its valid JSON."""
    fields, required, optional = {}, {}, {}
    for name in draw(st.lists(st.sampled_from(["a", "b_c", "title"]), unique=True, max_size=3)):
        hint, values = draw(parts)
        alias = draw(st.sampled_from([None, name.upper()]))
        if draw(st.booleans()):
            fields[name], required[alias or name] = (hint, Field(alias=alias)), values
        else:
            fields[name], optional[alias or name] = (hint | None, Field(None, alias=alias)), values
    if tag:
        fields["kind"], required["kind"] = (Literal[tag], tag), st.just(tag)
    config = {
        "extra": draw(st.sampled_from(["ignore", "forbid", "allow"])),
        "strict": draw(st.booleans()),
    }
    model = pydantic.create_model(f"Model{next(numbers)}", __config__=config, **fields)
    return model, st.fixed_dictionaries(required, optional=optional)


def composites(parts):
    def tagged(x, y):
        return Annotated[x[0] | y[0], Field(discriminator="kind")], x[1] | y[1]

    return st.one_of(
        models(parts),
        parts.map(lambda p: (list[p[0]], st.lists(p[1], max_size=2))),
        parts.map(lambda p: (dict[str, p[0]], st.dictionaries(words, p[1], max_size=2))),
        st.builds(lambda x, y: (tuple[x[0], y[0]], st.tuples(x[1], y[1]).map(list)), parts, parts),
        st.builds(lambda x, y: (x[0] | y[0], x[1] | y[1]), models(parts), models(parts)),
        st.builds(tagged, models(parts, "x"), models(parts, "y")),
    )


def loses_a_key(sent, decoded):
    """Whether pydantic chose a member of a union that ignores a key."""
    if isinstance(decoded, pydantic.BaseModel):
        fields = type(decoded).model_fields.items()
        kept = {info.alias or name: getattr(decoded, name) for name, info in fields}
        decoded = kept | (decoded.model_extra or {})
    if isinstance(sent, dict) and isinstance(decoded, dict):
        return any(key not in decoded or loses_a_key(sent[key], decoded[key]) for key in sent)
    both_lists = isinstance(sent, list) and isinstance(decoded, list | tuple)
    return both_lists and any(map(loses_a_key, sent, decoded))


def test_a_key_that_pydantics_choice_of_member_would_lose_is_refused():
    empty = pydantic.create_model("Empty")
    anything = pydantic.create_model("Anything", __config__={"extra": "allow"})
    model = pydantic.create_model("Holder", x=(empty | anything, ...))
    assert loses_a_key({"x": {"a": 1}}, model.model_validate({"x": {"a": 1}}))
    assert [problem.path for problem in validate(model, {"x": {"a": 1}})] == ["x.a"]


@settings(max_examples=200)
@given(models(st.recursive(st.sampled_from(LEAVES), composites, max_leaves=4)), st.data())
def test_the_verdict_is_the_schemas_and_the_model_is_pydantics(case, data):
    model, values = case
    holder = type("Holder", (ToolParam,), {"__annotations__": {"x": model}})
    oracle = jsonschema.Draft202012Validator(json_schema(model), format_checker=CHECKER)
    oracle.check_schema(oracle.schema)
    valid = data.draw(values)
    assert oracle.is_valid(valid)
    for value in [valid, *(data.draw(nearly(valid)) for _ in range(4))]:
        text = json.dumps(value)
        accepted = oracle.is_valid(value)
        if accepted and loses_a_key(value, model.model_validate_json(text, strict=False)):
            accepted = False
        assert (validate(model, text) == []) == accepted
        assert (validate(holder, {"x": value}) == []) == accepted
        if accepted and ".0" not in text:  # A strict model refuses 3.0 as an int.
            expected = model.model_validate_json(text)
            assert parse_params(model, text) == parse_params(holder, {"x": value}).x == expected
    if validate(model, valid) == []:
        assert validate(model, dump_params(parse_params(model, valid))) == []
