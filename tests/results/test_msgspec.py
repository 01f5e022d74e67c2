import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Generic, TypeVar

import pytest

from tool4py import ToolParam, param

msgspec = pytest.importorskip("msgspec")
T = TypeVar("T")


class Event(msgspec.Struct, rename="camel", tag=True, omit_defaults=True):
    seen_at: list[datetime]
    size: Annotated[int, msgspec.Meta(gt=0)] = 0
    note: str | msgspec.UnsetType = msgspec.UNSET
    causes: list["Event"] = []
    more: Any = None


class Pair(msgspec.Struct, array_like=True, tag=1):
    left: timedelta
    right: Decimal


class Page(msgspec.Struct, Generic[T]):
    items: list[T]


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (Event([datetime(2030, 1, 1, tzinfo=UTC), datetime(2030, 1, 1)]), Event),
        (Event([], -1, "a", [Event([])], msgspec.Raw(b'{"a":1}')), Event),
        (Page([Pair(timedelta(hours=-1), Decimal("1e5"))]), Page[Pair]),
        (Page([Decimal("1e-9"), timedelta(1, 1), b"\xff"]), Page[Decimal | timedelta | bytes]),
    ],
)
def test_a_struct_is_written_as_msgspec_writes_it(written, value, hint):
    assert written(value, hint) == json.loads(msgspec.json.encode(value))


def test_a_hidden_field_inside_a_struct_stays_hidden(written):
    class Login(ToolParam):
        user: str
        password: str = param(secret=True)

    assert written(Page([Login(user="a", password="b")])) == {"items": [{"user": "a"}]}


def test_the_path_leads_into_a_struct(returning):
    assert "result.items[0]: object" in str(returning(Page([object()])).exception)
