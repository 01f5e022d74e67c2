"""The short cut for plain records agrees with the ordinary decoder."""

import dataclasses
import enum
import functools
import json
from typing import Annotated, Generic, Literal, NewType, NotRequired, TypedDict, TypeVar
from unittest import mock

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.strategies import nearly, param_class
from tool4py import (
    DefinitionError,
    InvalidArguments,
    Toolkit,
    injected,
    json_schema,
    param,
    parse_params,
    register_type,
    tool,
    validate,
)
from tool4py._arguments.decoding import Leniency, read_arguments
from tool4py._params import composites
from tool4py._params.contract import TypedContract

T = TypeVar("T")
Name = NewType("Name", str)


class Colour(enum.StrEnum):
    RED = "red"


def not_two(instance, attribute, value):
    if value == 2:
        raise ValueError("not two")


# An annotation, and values for it, of which the first may be its default.
KINDS = [
    (str, ["a", ""]),
    (int, [1, 2, 10**30]),
    (float, [0.5, 2, 1.0, 10**400]),
    (bool, [True]),
    (str | None, [None, "a"]),
    (int | str, [1, "a"]),
    (Name | str, ["a", None]),
    (Colour, [Colour.RED]),
    (Literal["a", 1, None], ["a", 1, None, True]),
    (Annotated[int, param(ge=0, lt=3)], [0, 2, 3]),
    (Annotated[int, param(validator=not_two)], [1, 2]),
    (Annotated[float | None, param(gt=0, multiple_of=0.5)], [None, 0.5, 0.0, 0.7]),
    (Annotated[str, param(pattern="^a", max_length=2)], ["a", "b", "aaa"]),
    (Annotated[str | None, param(enum=["a"])], ["a", None, "A"]),
]


@attrs.frozen(kw_only=True)
class Slotted:
    z: int = 1


class Marked:
    def __attrs_post_init__(self):
        object.__setattr__(self, "mark", 1)


def wrap_init(cls):
    original = cls.__init__

    @functools.wraps(original)
    def init(self, **arguments):
        original(self, **arguments)
        object.__setattr__(self, "mark", 1)

    cls.__init__ = init
    return cls


def derive(*mixins, **namespace):
    return lambda cls: type("Made", (cls, *mixins), dict(namespace))


def generic(cls):
    class Made(cls, Generic[T]):
        z: T | None = None

    return Made[int]


VARIANTS = [
    lambda cls: cls,
    attrs.define,
    attrs.frozen,
    wrap_init,
    generic,
    derive(),
    derive(Slotted),
    derive(Marked),
    derive(__annotations__={"z": int}, z=injected(default=1)),
    derive(__annotations__={"z": int}, z=param(factory=lambda: 1)),
    derive(__annotations__={"z": int}, z=param(default=1, name="d")),
    derive(__annotations__={"z": int}, z=attrs.field(default=1, converter=float)),
    derive(__annotations__={"z": int}, z=attrs.field(default=1, init=False)),
]


@st.composite
def classes(draw):
    """A record class, and a value that is likely to fit it."""
    fields = dict(zip("abc", draw(st.lists(st.sampled_from(KINDS), max_size=3)), strict=False))
    hints = {name: hint for name, (hint, _) in fields.items()}
    defaults = {name: values[0] for name, (_, values) in fields.items() if draw(st.booleans())}
    sent = [name for name in fields if name not in defaults or draw(st.booleans())]
    value = {name: draw(st.sampled_from(fields[name][1])) for name in draw(st.permutations(sent))}
    namespace = {"__annotations__": hints, **defaults}
    match draw(st.sampled_from(["param"] * 4 + ["attrs", "dataclass", "typed"])):
        case "attrs":
            return attrs.define(type("Made", (), namespace), kw_only=True), value
        case "dataclass":
            return dataclasses.dataclass(type("Made", (), namespace), kw_only=True), value
        case "typed":
            hints = {n: NotRequired[hint] if n in defaults else hint for n, hint in hints.items()}
            return TypedDict("Made", hints), value
    return draw(st.sampled_from(VARIANTS))(param_class(hints, **defaults)), value


@st.composite
def cases(draw):
    cls, value = draw(classes())
    if draw(st.booleans()):
        return cls, value
    other, _ = draw(classes())
    return param_class({"a": list[cls | other]}), {"a": [value]}


def anatomy(value):
    if isinstance(value, list):
        return list(map(anatomy, value))
    if isinstance(value, dict):
        return {key: anatomy(item) for key, item in value.items()}
    stored = getattr(value, "__dict__", {}) if not isinstance(value, enum.Enum) else {}
    return type(value), repr(value), [(key, anatomy(item)) for key, item in stored.items()]


def outcomes(cls, values):
    try:
        contract = TypedContract(cls, ())
    except DefinitionError as error:
        return str(error)

    def outcome(value):
        try:
            params, repairs = read_arguments(contract, json.dumps(value), {}, Leniency())
        except InvalidArguments as error:
            return error.problems
        return anatomy(params), repairs

    return list(map(outcome, values))


@pytest.mark.extended
@settings(max_examples=150)
@given(cases(), st.data())
def test_the_fast_path_agrees_with_the_ordinary_decoder(case, data):
    cls, value = case
    values = [value, *(data.draw(nearly(json.loads(json.dumps(value)))) for _ in range(3))]
    with mock.patch.object(composites, "fast_loader", lambda *arguments: arguments[-1]):
        expected = outcomes(cls, values)
    assert outcomes(cls, values) == expected


@settings(max_examples=150)
@given(classes(), st.data())
def test_a_long_list_of_records_agrees_too(case, data):
    cls, value = case
    holder, rows = param_class({"a": list[cls]}), [value] * 7
    others = [data.draw(nearly(json.loads(json.dumps(value)))) for _ in range(3)]
    values = [{"a": rows}, *({"a": [*rows, other, value]} for other in others)]
    with mock.patch.object(composites, "fast_list_loader", lambda *arguments: arguments[-1]):
        expected = outcomes(holder, values)
    assert outcomes(holder, values) == expected


def test_a_constructor_that_a_decorator_wrapped_is_called():
    assert parse_params(wrap_init(param_class({"a": int})), {"a": 1}).mark == 1


def test_a_function_gets_its_keywords_in_the_order_of_its_signature():
    @tool
    @functools.cache
    def add(a: int, b: int, c: int = 0) -> int:
        return a + b + c

    toolkit = Toolkit([add])
    toolkit.sync.call("add", {"a": 1, "b": 2})
    toolkit.sync.call("add", {"b": 2, "a": 1})
    add(a=1, b=2, c=0)
    assert add.function.cache_info().misses == 1


def test_an_allowed_value_is_still_decoded():
    class Shout:
        pass

    register_type(Shout, schema={"type": "string"}, load=str.upper, dump=str)
    assert parse_params(param_class({"a": Shout}, a=param(enum=["x"])), {"a": "x"}).a == "X"


def test_a_union_of_two_names_for_one_type_takes_no_null():
    cls = param_class({"a": Name | str})
    assert json_schema(cls)["properties"]["a"] == {"type": "string"}
    assert [problem.path for problem in validate(cls, {"a": None})] == ["a"]


def test_an_unpacked_tuple_is_not_taken_for_a_nested_one():
    with pytest.raises(DefinitionError, match="not supported"):
        json_schema(param_class({"a": tuple[int, *tuple[str, ...]]}))
