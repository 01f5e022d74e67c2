import functools
import json
import re
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.strategies import nearly, params
from tool4py import (
    SchemaTool,
    Tool,
    Toolkit,
    ToolParam,
    dump_params,
    json_schema,
    param,
    parse_params,
    validate,
)
from tool4py._schema.formats import BASE64
from tool4py._schema.patterns import compile_pattern


class Place(ToolParam):
    city: str
    floor: int = 0


class Cat(ToolParam):
    kind: Literal["cat"]
    age: int = 0


class Dog(ToolParam):
    kind: Literal["dog"]
    age: str = ""


class Everything(ToolParam):
    user_id: str = "nobody"
    count: int = 1
    ratio: float = 1.0
    flag: bool = False
    maybe: int | None = 5
    mode: Literal["read_only", "none", "a-1", "Up", "UP"] = "none"
    words: list[str] = []
    numbers: list[int] = []
    grid: list[list[int]] = []
    place: Place | None = None
    places: list[Place] = []
    scores: dict[str, int] = {}
    amount: Decimal = Decimal(0)
    day: date | None = None
    pet: Cat | Dog | None = None
    either: int | list[int] = 0
    limit: int | Literal["all"] = 0
    positive: Annotated[int, param(ge=1)] | str = 1


def echo(cls, **settings):
    namespace = {
        "name": "it",
        "blocking": False,
        "execute": lambda self, params: params,
        **settings,
    }
    return type("Echo", (Tool,), {**namespace, "__orig_bases__": (Tool[cls],)})()


@pytest.fixture(scope="module", params=["typed", "raw"])
def make(request):
    @functools.cache
    def make(repair=True, **settings):
        raw = SchemaTool("it", "", json_schema(Everything), dict, **settings)
        return Toolkit(
            [raw if request.param == "raw" else echo(Everything, **settings)], repair=repair
        )

    return make


def whole(arguments):
    """Arguments with the defaults filled in, which a typed tool does and a raw one does not."""
    assert validate(Everything, arguments) == []
    return json.dumps(dump_params(parse_params(Everything, arguments)))


OSLO = {"city": "Oslo"}
MENDED = [
    ('{"count": null, "place": {"city": "Oslo", "floor": null}}', {"place": OSLO}),
    (r'{\n\t"user_id": "a\nb",\r\n"flag":\nTrue\n}\n', {"user_id": "a\nb", "flag": True}),
    ('{"count": "", "flag": "NULL", "maybe": "None", "words": ""}', {"maybe": None}),
    (" \n", {}),
    ("null", {}),
    ('~~~JSON\r\n{"count": 2}\r\n~~~', {"count": 2}),
    ('<tool_call>\n```json\n{"user_id": "}```"}\n```</tool_call>', {"user_id": "}```"}),
    ('``` json\n{"count": 2}\n```', {"count": 2}),
    ('\ufeff{"count": 2}', {"count": 2}),
    ('{"count": 2, "flag": true}\n{"flag": true, "count": 2}', {"count": 2, "flag": True}),
    (json.dumps(json.dumps({"count": 2})), {"count": 2}),
    (
        repr({"user_id": 'it\'s "True", \x07é', "flag": True}),
        {"user_id": 'it\'s "True", \x07é', "flag": True},
    ),
    ("{'numbers': (1, 2,), 'maybe': None, }", {"numbers": [1, 2], "maybe": None}),
    ('{"user_id": "a\r\n\tb"}', {"user_id": "a\r\n\tb"}),
    ('{"arguments": "{\\"count\\": 2}"}', {"count": 2}),
    ('{"name": "it", "parameters": {"count": "2"}}', {"count": 2}),
    ('{"type": "object", "properties": {"count": 2}}', {"count": 2}),
    (
        '{"words": {"words": ["a"]}, "place": {"place": {"city": "Oslo"}}}',
        {"words": ["a"], "place": OSLO},
    ),
    ('{"places": ["{\'city\': \'Oslo\'}"], "grid": "[[1]]"}', {"places": [OSLO], "grid": [[1]]}),
    ('{"places": {"city": "Oslo"}, "numbers": "7"}', {"places": [OSLO], "numbers": [7]}),
    (
        '{"count": "-25", "ratio": "1e-3", "flag": "TRUE"}',
        {"count": -25, "ratio": 0.001, "flag": True},
    ),
    ('{"limit": "25", "scores": {"A b": "1"}}', {"limit": 25, "scores": {"A b": 1}}),
    ('{"amount": 12345678901234567.890}', {"amount": "12345678901234567.890"}),
    ('{"amount": 5, "words": [10]}', {"amount": "5", "words": ["10"]}),
    ('{"User-ID": "u", "mode": "readOnly"}', {"user_id": "u", "mode": "read_only"}),
    ('{"pet": {"kind": "Dog", "age": 3}}', {"pet": {"kind": "dog", "age": "3"}}),
]
REFUSED = [
    r'{"count": 1\n2}',
    '{"count": 1}{"count": true}',
    '{}{"count": 1}',
    '{"count": 1}, "flag": true}',
    '{"count": 1}, "flag": true',
    '"place": {"count": 1}',
    "[{'count': 1}]",
    "{'count': 1, 'count': 2}",
    "{'user_id': 'it''s'}",
    '{"user_id": "C:\\dir"}',
    '{"numbers": [1,,]}',
    '{"numbers": [,]}',
    '{"count": (1)}',
    '{"ratio": -Infinity}',
    '{"name": "other", "arguments": {"count": 1}}',
    '{"arguments": {"count": 1}, "flag": true}',
    '{"data": {"count": 1}}',
    '{"unknown": null}',
    '{"userId": "a", "UserID": "b"}',
    '{"_user_id": "a"}',
    *(
        json.dumps({key: value})
        for key, values in {
            "count": [True, 2.5, "2.5", "007", "1_0", " 1", "١", "1.000", "1+1", [1]],
            "ratio": ["1,000", "inf", "1e999", "0.12345678901234567890123", False],
            "flag": [1, "yes", "1"],
            "user_id": [1.5, True, ["a"]],
            "mode": ["None", "up", "a1", "read"],
            "words": [
                "a,b",
                "a，b",
                '["a"',
                '"a"]',
                "null",
                [None],
                "- a\n- b",
                "`[1]`",
                "is ['a'].",
            ],
            "grid": [1],
            "scores": [{"a": None}],
            "place": [{"city": None}, '{"city": "Oslo"} or Rome'],
            "amount": ["$5", True],
            "day": ["03/05/2026", 20260305],
            "either": ["7"],
            "positive": [0],
        }.items()
        for value in values
    ),
]


@pytest.mark.parametrize(("sent", "meant"), MENDED, ids=ascii)
def test_an_unambiguous_mistake_is_repaired(make, sent, meant):
    result = make().sync.call("it", sent)
    assert result.ok, result.text
    assert whole(result.data) == whole(meant)
    assert result.repairs


@pytest.mark.parametrize("sent", REFUSED, ids=ascii)
def test_arguments_without_one_clear_repair_are_refused(make, sent):
    result = make(read_only=True).sync.call("it", sent)
    assert result.error and result.error.code == "invalid_arguments", result.text


@pytest.mark.parametrize(
    "sent",
    ["{'count': 12", '```json\n{"count": 12', json.dumps('{"count": 12'), '{"user_id": "a\nb'],
)
def test_truncated_arguments_are_refused_in_any_spelling(make, sent):
    assert make(read_only=True).sync.call("it", sent).error.code == "truncated_arguments"


def test_prose_is_ignored_only_by_a_read_only_tool(make):
    sent = 'Here\'s the call: {"count": 5}. No wait, make it 50.'
    assert make(read_only=True).sync.call("it", sent).data["count"] == 5
    assert "text outside the object" in make().sync.call("it", sent).text


def test_the_name_is_repaired_but_never_guessed(make):
    [repair] = make().sync.call("functions.it<|channel|>commentary").repairs
    assert repair.endswith('was read as "it"')
    assert make().sync.call("It").error.code == "unknown_tool"


def test_without_repair_only_null_is_left_out(make):
    toolkit = make(repair=False)
    assert toolkit.sync.call("it", {"count": None}).repairs == ["count: null was left out"]
    assert not any(toolkit.sync.call("it", sent).ok for sent, _ in MENDED[1:])
    assert not toolkit.sync.call("functions.it").ok


def test_only_what_cannot_be_repaired_is_reported(make):
    sent = {
        "count": "2",
        "mode": "None",
        "place": {"city": 5, "floor": "top"},
        "numbers": '[1, "x"]',
    }
    paths = {problem.path for problem in make().sync.call("it", sent).error.problems}
    assert paths == {"mode", "place.floor", "numbers[1]"}
    paths = {p.path for p in make().sync.call("it", {"count": None, "mode": "None"}).error.problems}
    assert paths == {"mode"}


@settings(max_examples=100)
@given(params)
def test_valid_arguments_are_untouched_and_no_prefix_of_them_runs(params):
    valid = dump_params(params)
    text = json.dumps(valid)
    raw = SchemaTool("it", "", json_schema(type(params)), dict, read_only=True, blocking=False)
    for toolkit in (Toolkit([raw]), Toolkit([echo(type(params), read_only=True)])):
        result = toolkit.sync.call("it", text)
        assert (result.data, result.repairs) == (valid, [])
        for end in range(1, len(text), 1 + len(text) // 60):
            assert toolkit.sync.call("it", text[:end]).error.code == "truncated_arguments"


@settings(max_examples=100)
@given(params, st.data())
def test_typed_and_raw_tools_are_repaired_alike(params, data):
    sent = json.dumps(data.draw(nearly(dump_params(params))))
    raw = Toolkit([SchemaTool("it", "", json_schema(type(params)), dict)]).sync.call("it", sent)
    typed = Toolkit([echo(type(params))]).sync.call("it", sent)
    assert (typed.error, typed.repairs) == (raw.error, raw.repairs)


@settings(max_examples=500)
@given(
    st.text() | st.lists(st.sampled_from([*"{}[](),:'\"\\ \n`1", '"count"', "None"])).map("".join)
)
def test_any_text_gives_a_result(make, text):
    result = make(read_only=True).sync.call("it", text)
    assert result.ok or result.error.code in ("invalid_arguments", "truncated_arguments")


INT, STR = {"type": "integer"}, {"type": "string"}


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def call_raw(schema, arguments, **settings):
    return Toolkit([SchemaTool("it", "", schema, dict)], **settings).sync.call("it", arguments)


@pytest.mark.parametrize("repair", [True, False])
def test_a_branch_is_repaired_by_its_own_rules_alone(repair):
    cat = closed(kind={"const": "cat"}, size={"type": ["integer", "null"]}, age=INT)
    dog = closed(kind={"const": "dog"}, size=INT, age=INT, tricks=INT)
    schema = closed(pet={"anyOf": [cat, dog]})
    result = call_raw(schema, {"pet": {"kind": "cat", "size": None, "age": None}}, repair=repair)
    assert result.data == {"pet": {"kind": "cat", "size": None}}
    assert not call_raw(schema, {"pet": {"kind": "cat", "tricks": "none"}}, repair=repair).ok


def test_null_is_left_out_of_a_union_of_any_size():
    schema = closed(zone={"oneOf": [{"const": f"zone {n}"} for n in range(300)]})
    assert call_raw(schema, {"zone": None}).data == {}


def test_what_a_draft_ignores_beside_a_ref_does_not_guide_repair():
    schema = closed(a={"$ref": "#/definitions/a", **STR}) | {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": {"a": INT},
    }
    assert call_raw(schema, {"a": "1"}).data == {"a": 1}


@pytest.mark.parametrize(
    ("node", "sent"),
    [
        ({"type": "array", "items": {"type": "object"}}, {}),
        ({"anyOf": [{**INT, "format": "int32", "minimum": 1}, STR]}, 0),
        ({"anyOf": [{"enum": [1, 2]}, STR]}, 3),
        ({**STR, "pattern": BASE64}, 1234),
    ],
)
def test_no_value_is_made_up(node, sent):
    assert call_raw(closed(a=node), {"a": sent}).error.code == "invalid_arguments"


def test_a_number_may_be_a_choice_that_is_text():
    assert call_raw(closed(a={"enum": ["1", "2"]}), {"a": 1}).data == {"a": "1"}


def test_unwrapping_loses_no_parameter_called_type():
    schema = closed(type=STR, a=INT)
    assert not call_raw(schema, {"type": "function", "arguments": {"a": 1}}).ok
    assert call_raw(schema, {"type": "object", "properties": {"type": "x"}}).data == {"type": "x"}


@given(st.text("Az+=\n", max_size=9))
def test_the_quick_test_of_base64_agrees_with_its_pattern(text):
    assert compile_pattern(BASE64)(text) == bool(re.fullmatch(BASE64, text))


def test_json_text_inside_recursive_unions_is_repaired_once():
    branches = [closed(child={"$ref": "#/$defs/node"}, **{key: INT}) for key in "xyz"]
    schema = closed(child={"$ref": "#/$defs/node"}) | {"$defs": {"node": {"anyOf": branches}}}
    sent, meant = {"x": "1"}, {"x": 1}
    for _ in range(14):
        sent, meant = {"child": json.dumps(sent)}, {"child": meant}
    assert call_raw(schema, sent).data == meant
