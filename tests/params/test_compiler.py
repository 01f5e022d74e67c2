import dataclasses
import enum
import sys
import types
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NewType, NotRequired, TypedDict, TypeVar
from uuid import UUID

import attrs
import pytest

from tool4py import (
    DefinitionError,
    InvalidArguments,
    ToolParam,
    dump_params,
    injected,
    json_schema,
    param,
    parse_params,
    register_type,
    validate,
)

T = TypeVar("T")
Nest = int | list["Nest"]


def holding(annotation, *default):
    namespace = {"__annotations__": {"x": annotation}, "__module__": __name__}
    return type("Holder", (ToolParam,), namespace | ({"x": default[0]} if default else {}))


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: Annotated[int, param("Height", name="Y", ge=0)] = 0


@attrs.define
class Box(Generic[T]):
    _item: T
    rest: "list[Box[T]]" = attrs.field(factory=list)


class Names(Box[str]):
    pass


class Row(TypedDict):
    id: int
    tag: "NotRequired[str]"


class Cat(ToolParam):
    kind: Literal["cat"]


class Dog(ToolParam):
    kind: Literal["dog"]
    age: int = 0


@pytest.mark.parametrize(
    ("annotation", "sent", "decoded", "refused"),
    [
        (str, "é", "é", [1, None, {"a": 1}]),
        (int, 3.0, 3, [3.7, True, "1"]),
        (float, 3, 3.0, [True, "1.5"]),
        (bool, False, False, [0, "false"]),
        (None, None, None, [0, "null"]),
        (Decimal, "19.90", Decimal("19.90"), ["1e3", "NaN", "1,000", "١"]),
        (UUID, str(UUID(int=1)), UUID(int=1), [UUID(int=1).hex]),
        (Path, "a/b", Path("a/b"), [""]),
        (bytes, "aGk=", b"hi", ["aGk", "a b="]),
        (date, "2030-01-31", date(2030, 1, 31), ["2030-02-31", "2030-W01-1"]),
        (time, "09:30", time(9, 30), ["9:30", "24:00"]),
        (datetime, "2030-01-31T00:00:00Z", datetime(2030, 1, 31, tzinfo=UTC), ["2030-01-31"]),
        (timedelta, "-P1DT1.5S", -timedelta(1, 1.5), ["P1M", "P1Y", 60, "P9999999999D"]),
        (Colour, "red", Colour.RED, ["RED", "green"]),
        (Literal[1, 2], 1.0, 1, [True, 3]),
        (Any, {"a": [1.5]}, {"a": [1.5]}, []),
        (list[str], ["a"], ["a"], ["abc", '["a"]', {"a": 1}]),
        (Sequence[int], [1], [1], [1]),
        (set[int], [1, 2], {1, 2}, [[1, 1.0]]),
        (frozenset[Point], [{"x": 1}], frozenset({Point(1)}), [[[]]]),
        (tuple[int, str], [1, "a"], (1, "a"), [[1], ["a", 1], [1, "a", 2]]),
        (tuple[int, ...], [1, 2], (1, 2), [["a"]]),
        (Mapping[Colour, int], {"red": 1}, {Colour.RED: 1}, [{"green": 1}, []]),
        (float | int | str, 3, 3, [None, True]),
        (Cat | Dog | None, {"kind": "dog"}, Dog(kind="dog"), [{}, {"kind": "cat", "age": 1}]),
        (Point | Row, {"id": 1}, {"id": 1}, [{"id": 1, "x": 1}]),
        (Point, {"x": 1, "Y": 2}, Point(1, 2), [{"x": 1, "y": 2}, {"x": 1, "Y": -1}]),
        (Box[int], {"_item": 1, "rest": [{"_item": 2}]}, Box(1, [Box(2)]), [{"_item": "a"}]),
        (Names, {"_item": "a"}, Names("a"), [{"_item": "a", "rest": [{"_item": 1}]}]),
        (Row, {"id": 1}, {"id": 1}, [{"tag": "a"}, {"id": 1, "other": 1}]),
        (NewType("Id", int), 1, 1, ["1"]),
        (list[Annotated[str, param(pattern="^a")]], ["ab"], ["ab"], [["b"]]),
        (Annotated[list[str], param(enum=["a"], min_length=1)], ["a"], ["a"], [[], ["b"]]),
        (Annotated[list[str] | None, param(enum=["a"])], ["a"], ["a"], [["b"]]),
        (Nest, [1, [2]], [1, [2]], [[["a"]]]),
        (set[Decimal], ["1.0"], {Decimal(1)}, [["1.0", "1.00"]]),
        (Annotated[str | None, param(enum=["a"])], None, None, ["b"]),
        (
            Annotated[Decimal, param(gt=0, multiple_of=0.01)],
            "0.10",
            Decimal("0.10"),
            ["0", "0.001"],
        ),
        (
            Annotated[date, param(ge=date(2030, 1, 1))],
            "2030-01-01",
            date(2030, 1, 1),
            ["2029-12-31"],
        ),
        (Annotated[int | str, param(ge=1, max_length=1)], "a", "a", [0, "ab"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_type_decodes_valid_values_and_refuses_others(annotation, sent, decoded, refused):
    cls = holding(annotation)
    params = parse_params(cls, {"x": sent})
    assert (params.x, type(params.x)) == (decoded, type(decoded))
    assert parse_params(cls, dump_params(params)) == params
    assert validate(json_schema(cls), {"x": sent}) == []
    assert [value for value in refused if not validate(cls, {"x": value})] == []


def test_the_schema_is_closed_and_has_no_titles_or_defs():
    class Trip(ToolParam):
        city: str = param("City", examples=["Oslo"])
        colour: Colour | None = Colour.RED
        days: int | None = param("Days", default=None, ge=1, le=14)
        at: Point | None = None

    point = {
        "type": "object",
        "properties": {
            "x": {"type": "integer"},
            "Y": {"type": "integer", "minimum": 0, "description": "Height", "default": 0},
        },
        "required": ["x"],
        "additionalProperties": False,
    }
    assert json_schema(Trip) == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "City", "examples": ["Oslo"]},
            "colour": {"type": ["string", "null"], "enum": ["red", "blue", None], "default": "red"},
            "days": {
                "type": ["integer", "null"],
                "minimum": 1,
                "maximum": 14,
                "description": "Days",
            },
            "at": {"anyOf": [point, {"type": "null"}]},
        },
        "required": ["city"],
        "additionalProperties": False,
    }


SOURCE = """
import dataclasses
from typing import Annotated
from tool4py import ToolParam, param

def make(limit):
    @dataclasses.dataclass
    class Leaf:
        size: int

    class Tree(ToolParam):
        leaf: Annotated[Leaf, param("A leaf")]
        name: Annotated[str, param(max_length=limit)] = ""
        grove: QUOTEGrove | NoneQUOTE = None

    class Grove(ToolParam):
        trees: list[Tree]

    return Tree
"""


@pytest.mark.parametrize("style", ["future", "quoted", *["lazy"] * (sys.version_info >= (3, 14))])
def test_local_classes_may_name_each_other(style, monkeypatch):
    module = types.ModuleType("local_classes")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    header = "from __future__ import annotations" if style == "future" else ""
    exec(header + SOURCE.replace("QUOTE", '"' if style == "quoted" else ""), vars(module))
    tree = module.make(2)
    leaf = {"leaf": {"size": 1}}
    assert parse_params(tree, {**leaf, "grove": {"trees": [leaf]}}).grove.trees[0].leaf.size == 1
    assert [p.path for p in validate(tree, {**leaf, "name": "abc"})] == ["name"]
    assert attrs.fields(tree).leaf.metadata["description"] == "A leaf"
    assert len(json_schema(tree)["$defs"]) == 1


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the type statement is new in Python 3.12")
def test_type_aliases_are_resolved():
    namespace = {"__name__": __name__}
    exec("type Nest[T] = T | list[Nest[T]]", namespace)
    cls = holding(namespace["Nest"][int])
    assert parse_params(cls, {"x": [1, [2]]}).x == [1, [2]]
    assert [p.path for p in validate(cls, {"x": [1, ["a"]]})] == ["x[1][0]"]


class Secretive(ToolParam):
    user: str = injected()


@pytest.mark.parametrize(
    ("annotation", "default", "words"),
    [
        (complex, [], "complex is not supported"),
        (dict[int, str], [], "keys"),
        (set[list[int]], [], "not hashable"),
        (frozenset[Box[int]], [], "not hashable"),
        (dict[str], [], "a key type and a value type"),
        (date, ["2030-01-01"], "write datetime.date(2030, 1, 1)"),
        (datetime, [param(ge=datetime(2030, 1, 1))], "time zone"),
        (int, [param(ge=5, le=1)], "nothing could be sent"),
        (type(None), [None], "hides the type"),
        ("Missing", [], "'Missing' is not defined"),
        (int, [None], "add `| None`"),
        (int, [param(required=False)], "add `| None`"),
        (int, [param(required=True, default=1)], "contradicts"),
        (int, [param(default=0, ge=1)], "default 0"),
        (int, [param(default=0, validator=attrs.validators.gt(0))], "refuses the default"),
        (list[int], [param(factory=list, min_length=1)], "default"),
        (str, [param(default="k", enum=["c"])], "default 'k'"),
        (str, [param(enum=[1])], "enum= holds 1"),
        (str, [param(ge=1)], "ge= does not apply"),
        (str, [param(pattern="(")], "not a regular expression"),
        (Annotated[int, param(default=1)], [], "inside Annotated"),
    ],
    ids=str,
)
def test_wrong_definitions_name_class_field_and_fix(annotation, default, words):
    with pytest.raises(DefinitionError, match=r"^Holder\.x: ") as caught:
        json_schema(holding(annotation, *default))
    assert words in str(caught.value)


def test_hidden_fields_are_not_nested():
    with pytest.raises(DefinitionError, match=r"Secretive\.user"):
        json_schema(holding(Secretive))


def test_a_registered_type_is_validated_decoded_and_dumped():
    class Ratio(Fraction):
        pass

    register_type(
        Ratio, schema={"type": "string", "pattern": "^[0-9x]+/[1-9]$"}, load=Ratio, dump=str
    )
    cls = holding(list[Ratio])
    assert dump_params(parse_params(cls, {"x": ["2/4"]})) == {"x": ["1/2"]}
    assert [p.path for p in validate(cls, {"x": ["1/2", 5]})] == ["x[1]"]
    assert "Invalid literal" in validate(cls, {"x": ["x/2"]})[0].message


def test_every_validator_that_refuses_is_located():
    def even(instance, attribute, value):
        if value % 2:
            raise ValueError(f"{attribute.name} must be even")

    class Pair(ToolParam):
        a: int = param(validator=even)
        b: Annotated[int, param(validator=even, name="B")]

    with pytest.raises(InvalidArguments) as caught:
        parse_params(holding(list[Pair | None]), {"x": [{"a": 2, "B": 2}, {"a": 1, "B": 1}]})
    assert list(map(str, caught.value.problems)) == [
        "x[1].a: a must be even",
        "x[1].B: b must be even",
    ]


class Left(ToolParam):
    next: "Left | Right | None"
    v: int


class Right(ToolParam):
    next: "Left | Right | None"
    v: str


def test_untagged_unions_do_not_take_exponential_time():
    value = None
    for _ in range(60):
        value = {"next": value, "v": "s"}
    assert dump_params(parse_params(Right, value)) == value


def test_no_digit_of_a_large_integer_is_lost():
    assert parse_params(holding(int), '{"x": 12345678901234567891.0}').x == 12345678901234567891
    assert validate(holding(int), '{"x": 1.0000000000000000001}') != []


def test_declarations_hold_on_output_whose_types_cannot_be_evaluated():
    Key = NewType("Key", str)

    @dataclasses.dataclass
    class Account:
        owner: "Annotated[Key, param(name='from')]"
        key: "Annotated[Key, param(secret=True)]"

    assert dump_params(Account("a", "b")) == {"from": "a"}
