import collections
import contextlib
import email
import io
import sqlite3
import subprocess
import sys
from typing import NamedTuple

import attrs
import cattrs
import pytest

from tool4py import register_type


class Bag:
    def __init__(self, content):
        self.content = content

    def __len__(self):
        return len(self.content)

    def __iter__(self):
        return iter(self.content)

    def __contains__(self, item):
        return item in self.content


class Indexed(Bag):
    def __getitem__(self, key):
        return self.content[key]


class Keyed(Indexed):
    def keys(self):
        return self.content.keys()


class Table(Bag):
    columns = ("a", "b")


class Point(NamedTuple):
    x: int
    y: int


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (Bag([1, 2]), [1, 2]),
        (Indexed([1, 0]), [1, 0]),
        (Indexed(["a"]), ["a"]),
        (Indexed({"a": 1}), {"a": 1}),
        (Keyed({"a": 1, "b": 2}), {"a": 1, "b": 2}),
        (Point(1, 2), [1, 2]),
        (collections.deque([1]), [1]),
        (collections.Counter("aa"), {"a": 2}),
        (collections.UserString("ab"), "ab"),
        ({"a": 1}.items(), [["a", 1]]),
        ({"a": 1}.values(), [1]),
        (range(2), [0, 1]),
        ({(1, 2): 3, None: 4}, {"[1, 2]": 3, "null": 4}),
    ],
)
def test_a_collection_is_written_whole(written, value, data):
    assert written(value) == data


@pytest.mark.parametrize("value", [Table([(1, 2)]), email.message_from_string("To: a\n\nBody")])
def test_a_collection_that_holds_more_than_its_items_is_refused(returning, value):
    assert "would leave out" in str(returning(value).exception)


def test_a_database_row_keeps_its_column_names(written):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        rows = [database.execute(f"select 1 a, 2 {name}").fetchone() for name in "ba"]
    assert written(rows) == [{"a": 1, "b": 2}, {"columns": ["a", "a"], "data": [[1, 2]]}]


def test_a_buffer_is_written_from_its_start(written):
    buffer = io.StringIO()
    buffer.write("a\r\nb")
    assert written(buffer) == ["a\r\n", "b"]


def test_a_repeated_key_keeps_every_value(written):
    httpx = pytest.importorskip("httpx2")
    assert written(httpx.QueryParams("a=1&a=2&b=3")) == {"a": ["1", "2"], "b": "3"}
    assert written(httpx.Headers([("a", "1"), ("a", "2")])) == {"a": "1, 2"}


@pytest.mark.parametrize("base", [object, Bag, dict, list, collections.UserDict])
def test_a_cattrs_hook_works_even_after_the_first_use(returning, written, base):
    cls = type("Mine", (base,), {})
    value = cls() if base is object else cls({})
    assert returning(value).ok is (base is not object)
    cattrs.register_unstructure_hook(cls, lambda _: {"parts": {2, 1}})
    assert written([value]) == [{"parts": [1, 2]}]


def test_register_type_wins_over_a_cattrs_hook(written, registrations):
    cls = type("Mine", (), {})
    cattrs.register_unstructure_hook(cls, lambda _: "cattrs")
    register_type(cls, schema={"type": "string"}, load=cls, dump=lambda _: "ours")
    assert written(cls(), cls) == "ours"


def test_a_class_that_has_a_rule_does_not_go_to_cattrs(written):
    cls = attrs.make_class("Mine", ["a"])
    cattrs.register_unstructure_hook(cls, lambda _: "cattrs")
    assert written(cls(1)) == {"a": 1}


def test_writing_a_result_loads_no_library():
    code = """
import collections, sys
from tool4py import Toolkit, tool

@tool
def give() -> dict[str, list[float]]:
    return collections.OrderedDict(a=collections.deque([1.5]))

toolkit = Toolkit([give])
assert toolkit.sync.call("give").ok and toolkit.describe()[0].output_schema
print(*{"cattrs", "pydantic", "pandas", "polars", "numpy", "msgspec"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == []
