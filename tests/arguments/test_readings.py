"""Values that look as if they had one reading or two."""

from typing import Any, Literal

import pytest

from tool4py import SchemaTool, Toolkit, tool

A, B = {"id": 1}, {"id": 2}


@pytest.fixture(params=["typed", "raw"])
def read(request):
    def read(function, arguments):
        made = tool(name="it")(function)
        if request.param == "raw":
            made = SchemaTool("it", "", Toolkit([made]).describe()[0].parameters, dict)
        return Toolkit([made]).sync.call("it", arguments).data

    return read


def save(rows: list[dict[str, Any]]) -> dict:
    return {"rows": rows}


@pytest.mark.parametrize(
    "wrapper",
    [
        {"item": [A, B]},
        {"records": [A]},
        {"items": []},
        {"Item": A},
        {"row": A},
        {"0": A, "1": B},
        {"1": A},
        {"item1": A, "item2": B},
        {"user_1": A, "user_2": B},
        {"rows[0]": A, "rows[1]": B},
        {"0": A, "1": None},
        {"item": [A, None]},
        {"item": '[{"id": 1}]'},
        {"items": [A, B], "total": 2},
        {"0": A, "length": 1},
        {"data": {"item": [A, B]}},
        {"$id": "1", "$values": [A, B]},
        {"type": "array", "items": [A, B]},
        '{"item": [{"id": 1}]}',
    ],
    ids=str,
)
def test_an_object_that_may_be_a_wrapper_for_the_items_is_refused(read, wrapper):
    assert read(save, {"rows": wrapper}) is None


@pytest.mark.parametrize(
    "row",
    [
        A,
        {"tags": ["a"]},
        {"0": "zero"},
        {"owner": A},
        {"item": 1},
        {"line1": "a", "line2": "b"},
        {"from": A, "to": B},
    ],
    ids=str,
)
def test_an_object_that_can_only_be_one_item_is_one(read, row):
    assert read(save, {"rows": row}) == {"rows": [row]}


def test_a_boolean_is_the_one_choice_that_spells_it(read):
    def search(smoking: Literal["True", "False", "dontcare"]) -> dict:
        return {"smoking": smoking}

    def unclear(smoking: Literal["True", "true", "no"]) -> str:
        return "ran"

    assert read(search, {"smoking": False}) == {"smoking": "False"}
    assert [read(unclear, {"smoking": value}) for value in (True, False)] == [None, None]
    assert read(search, {"smoking": 1}) is None


def test_null_as_text_is_null_where_only_null_is_allowed(read):
    def find(limit: int | None, ids: list[int | None], name: str | None) -> dict:
        return {"limit": limit, "ids": ids, "name": name}

    def unclear(tags: list[str] | None, mode: Literal["none"] | None) -> str:
        return "ran"

    sent = {"limit": "null", "ids": [1, "None"], "name": "null"}
    assert read(find, sent) == {"limit": None, "ids": [1, None], "name": "null"}
    assert read(find, sent | {"limit": ""}) is None
    assert read(unclear, {"tags": "null", "mode": None}) is None
    assert read(unclear, {"tags": None, "mode": "None"}) is None


def test_an_envelope_that_names_the_tool_is_not_its_field_of_that_name(read):
    def run(command: str, arguments: list[str]) -> dict:
        return {"command": command, "arguments": arguments}

    meant = {"command": "ls", "arguments": ["-l"]}
    assert read(run, {"name": "it", "arguments": meant}) == meant
    assert read(run, {"name": "other", "arguments": meant}) is None
    assert read(run, {"arguments": meant}) is None


def test_unless_the_name_may_be_all_that_is_wrong(read):
    def relay(arguments: dict[str, Any] | None = None, limit: int = 1) -> str:
        return "ran"

    assert read(relay, {"name": "it", "arguments": {"limit": 5}}) is None
    assert read(relay, {"name": "it", "arguments": {"arguments": {}, "limit": 5}}) is not None
