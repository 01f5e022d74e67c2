import collections
import dataclasses
import enum
import json
import math
import random
import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tool4py import ToolCall, register_type
from tool4py._params.plain_data import write_plain
from tool4py._params.result_dumping import dump_result
from tool4py._params.unwritable import UnwritableResult, located
from tool4py._tool.results import success


class Colour(enum.StrEnum):
    RED = "red"


class Level(enum.IntEnum):
    LOW = 1


class Shape(enum.Enum):
    ROUND = 1e-7


@dataclasses.dataclass
class Point:
    x: float
    _y: int = 0


def subclassed(value):
    return type("Derived", (type(value),), {})(value)


def quickly(value):
    try:
        result = success(ToolCall("t"), value)
    except UnwritableResult as error:
        return str(error)
    return result.text, ascii(result.data), classes(result.data)


def generally(value):
    try:
        data = dump_result(value)
    except Exception as error:
        return str(located(error))
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace").decode(), ascii(data), classes(data)


def classes(data):
    parts = [*data, *data.values()] if isinstance(data, dict) else data
    return type(data), list(map(classes, parts)) if isinstance(data, dict | list) else []


AWKWARD = [
    *(1e16, 9999999999999998.0, 1e-4, 9.999999999999999e-05, 1e-7, -0.0, 5e-324, 1e22),
    *(math.nan, math.inf, -math.inf, 2**63, 2**64 - 1, 2**64, -(2**63), -(2**63) - 1),
    *("\ud83d", "\ud83d\ude00", "😀\u2028\ufeff\uffff", "".join(map(chr, range(256)))),
    *(Colour.RED, Level.LOW, Shape.ROUND, Point(math.nan), UUID(int=1), Decimal("1E+3")),
    *(datetime(2030, 1, 1, tzinfo=UTC), date(2030, 1, 1), b"\xff", bytearray(b"a"), {2, 1}),
    *map(subclassed, ["a", 1, 0.5, [1], (1,), {"a": 1}]),
    *(collections.OrderedDict(a=1), collections.namedtuple("Pair", "a b")(1, 2), 1j, object()),
    *({1: "a", "1": "b"}, {None: 1, True: 2, 0.5: 3}, {Colour.RED: 1}, {subclassed("a"): 1}),
    {"\ud83d": 1},
]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
KEYS = st.text(max_size=3) | st.sampled_from(["1", "red", 1, Colour.RED])
VALUES = st.recursive(
    SCALARS | st.sampled_from(AWKWARD),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(VALUES)
def test_the_quick_way_agrees_with_the_general_one(value):
    assert quickly([value]) == generally([value])


@pytest.mark.parametrize("value", AWKWARD, ids=range(len(AWKWARD)))
def test_an_awkward_value_is_written_in_the_general_way(value):
    assert quickly({"rows": [value]}) == generally({"rows": [value]})


def test_floats_of_every_size_keep_their_text():
    chance = random.Random(0)
    anywhere = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(2000)]
    usual = [chance.uniform(-1, 1) * 10 ** chance.randint(-6, 18) for _ in range(10_000)]
    for number in [*anywhere, *usual, *(2.0**n for n in range(-20, 60))]:
        assert quickly([number]) == generally([number])


def test_records_take_the_quick_way():
    assert write_plain([{"a": 0.5, "b": (None, "é")}])[0] == '[{"a":0.5,"b":[null,"é"]}]'


def test_the_data_shares_nothing_with_the_tool_or_with_itself(returning):
    row = {"tags": ["a"]}
    data = returning([row, row]).data
    row["tags"].append("b")
    data[0]["tags"].clear()
    assert data == [{"tags": []}, {"tags": ["a"]}]


def test_depth_and_cycles_fare_as_in_the_general_way():
    deep = []
    for _ in range(260):
        deep = [deep]
    assert success(ToolCall("t"), deep).text == "[" * 261 + "]" * 261
    cycle = {}
    cycle["left"] = cycle["right"] = cycle
    assert "contains itself" in quickly(cycle)


def test_a_generator_is_read_once(returning):
    assert returning({"a": 1, "b": (n for n in range(2))}).text == '{"a":1,"b":[0,1]}'


@pytest.mark.parametrize("value", [(1, 2), Colour.RED, UUID(int=1)])
def test_a_registered_type_wins(registrations, returning, value):
    register_type(type(value), schema={"type": "string"}, load=type(value), dump=lambda _: "own")
    assert returning({"a": value}).text == '{"a":"own"}'
