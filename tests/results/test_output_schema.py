import dataclasses
import enum
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypedDict
from uuid import UUID

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tool4py import ToolParam, param, register_type


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Node(NamedTuple):
    value: float
    rest: "Node | None" = None


zones = st.none() | st.sampled_from([0, 3600, -561]).map(lambda n: timezone(timedelta(seconds=n)))
# A kind is an annotation, and a strategy for every value that a type checker lets it have.
SCALARS = [
    (int, st.integers()),
    (float, st.floats() | st.sampled_from([float("nan"), float("-inf"), 1])),
    (Decimal, st.decimals()),
    (date, st.dates()),
    (datetime, st.datetimes(timezones=zones)),
    (time, st.times(timezones=zones)),
    (timedelta, st.timedeltas()),
    (UUID, st.uuids()),
    (bytes, st.binary(max_size=4)),
    (Path, st.just(Path())),
    (Access, st.integers(0, 3).map(Access)),
    (Literal["a", 1], st.sampled_from(["a", 1])),
    (Node, st.builds(Node, st.floats(), st.none() | st.just(Node(0.5)))),
]


def in_record(make):
    def wrap(hint, values):
        cls = make(hint)
        return cls, values.map(lambda value: cls(it=value))

    return wrap


WRAPPERS = [
    lambda hint, values: (list[hint], st.lists(values, max_size=2)),
    lambda hint, values: (hint | None, values | st.none()),
    lambda hint, values: (tuple[hint, str], st.tuples(values, st.just(""))),
    lambda hint, values: (dict[int, hint], st.dictionaries(st.integers(), values, max_size=2)),
    lambda hint, values: (
        dict[datetime, hint],
        st.dictionaries(st.datetimes(), values, max_size=1),
    ),
    in_record(lambda hint: dataclasses.make_dataclass("Made", [("it", hint)])),
    in_record(lambda hint: attrs.make_class("Made", {"it": attrs.field(type=hint)})),
    in_record(lambda hint: TypedDict("Made", {"it": hint})),
]


@st.composite
def typed_values(draw, last=None):
    hint, values = draw(st.sampled_from(SCALARS))
    for wrap in draw(st.lists(st.sampled_from(WRAPPERS[:5] if last else WRAPPERS), max_size=2)):
        hint, values = wrap(hint, values)
    hint, values = last(hint, values) if last else (hint, values)
    return hint, draw(values)


quickly = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@quickly
@given(typed_values())
def test_every_value_of_a_type_fits_its_schema(written, case):
    written(case[1], case[0])


@quickly
@given(st.data())
def test_every_model_fits_its_schema(written, data):
    pydantic = pytest.importorskip("pydantic")

    def in_model(hint, values):
        model = pydantic.create_model("Made", it=(hint, ...))
        return model, values.map(lambda value: model.model_construct(it=value))

    hint, value = data.draw(typed_values(in_model))
    written(value, hint)


@quickly
@given(st.data())
def test_every_struct_fits_its_schema(written, data):
    msgspec = pytest.importorskip("msgspec")
    in_struct = in_record(lambda hint: msgspec.defstruct("Made", [("it", hint)]))
    hint, value = data.draw(typed_values(in_struct))
    written(value, hint)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (datetime, datetime(2030, 1, 31)),
        (date, datetime(2030, 1, 31)),
        (set[float], {float("nan"), float("-nan")}),
        (Annotated[int, param(ge=1, enum=[1])], 0),
        (Annotated[list[str], param(min_length=3, unique=True, format="email")], ["a", "a"]),
    ],
)
def test_the_schema_promises_nothing_that_goes_unchecked(written, hint, value):
    written(value, hint)


def test_a_parameter_class_is_described_as_it_is_written(written, schema_of):
    class Search(ToolParam):
        limit: int = param("How many.", required=False, examples=[5])
        token: str = param(secret=True)
        cache: int = attrs.field(init=False)

    assert written(Search(token="a"), Search) == {"limit": None}
    assert "How many." in str(schema_of(Search)["properties"]["limit"])


def test_a_subclass_of_a_registered_class_has_its_schema(written, registrations):
    base = attrs.make_class("Base", ["a"])
    register_type(base, schema={"type": "integer"}, load=base, dump=lambda each: each.a)
    child = attrs.make_class("Child", [], bases=(base,))
    assert written(child(1), child) == 1


def test_the_schema_still_refuses_other_types(schema_of):
    assert schema_of(list[int]) == {"type": "array", "items": {"type": "integer"}}
    assert schema_of(float) == {"type": ["number", "string"], "pattern": "^(NaN|-?Infinity)$"}
