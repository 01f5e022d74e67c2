"""Parameters whose names Anthropic forbids go out under aliases, and come back under their own."""

import json
import re
import subprocess
import sys
from typing import TypedDict

import attrs
import jsonschema
import pytest

from tool4py import Hook, SchemaTool, Tool, ToolCall, Toolkit, read_calls, tool

INTEGER = {"type": "integer"}
IDS = {"type": "array", "items": INTEGER}


def closed(properties, *required, **more):
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
        **more,
    }


PAGE = closed({"$top": INTEGER, "ids[]": IDS, "q": {"type": "string"}}, "$top")
OPEN = {"type": "object", "properties": {"$top": INTEGER}}


def echoing(schema, **options):
    return Toolkit([SchemaTool("find", "Find.", schema, dict)], **options)


def shown(toolkit, dialect="anthropic", strict=False):
    entry = toolkit.schemas(dialect, strict=strict)[0]
    if dialect == "bedrock":
        return entry["toolSpec"]["inputSchema"]["json"]
    return entry["input_schema"]


def response(arguments):
    use = {"type": "tool_use", "id": "t1", "name": "find", "input": arguments}
    return {"role": "assistant", "content": [use], "stop_reason": "tool_use"}


def answer(toolkit, arguments):
    [result] = toolkit.sync.respond(response(arguments), "anthropic").results
    return result


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
@pytest.mark.parametrize("strict", [False, True])
def test_a_forbidden_name_is_replaced(dialect, strict):
    schema = shown(echoing(PAGE), dialect, strict)
    assert (list(schema["properties"]), schema["required"]) == (["_top", "ids_", "q"], ["_top"])


@pytest.mark.parametrize("dialect", ["openai", "openai-responses", "gemini", "mcp"])
def test_other_providers_see_the_real_names(dialect):
    toolkit = echoing(PAGE)
    toolkit.schemas("anthropic")
    text = json.dumps(toolkit.schemas(dialect))
    assert '"$top"' in text and "_top" not in text


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        {"_top": 3, "ids_": [1]},
        {"$top": 3, "ids[]": [1]},
        {"_top": 3, "ids[]": [1]},
        {"_top": 3, "ids_": [1], "q": None},
    ],
)
def test_the_tool_gets_the_real_names(arguments, repair):
    result = answer(echoing(PAGE, repair=repair), arguments)
    assert result.data == {"$top": 3, "ids[]": [1]}
    assert result.call.arguments == arguments
    assert len(result.repairs) == ("q" in arguments)


def test_every_alias_is_allowed_distinct_and_independent_of_order():
    names = ["$top", "_top", "@top", "", " ", "城市", "国家", "é", "a\n", "x" * 70, "x" * 71, "a.b"]
    toolkit = echoing(closed(dict.fromkeys(names, INTEGER)))
    properties = shown(toolkit)["properties"]
    assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", alias) for alias in properties)
    assert {"_top", "a.b"} <= properties.keys()
    sent = {alias: position for position, alias in enumerate(properties)}
    assert answer(toolkit, sent).data == {name: position for position, name in enumerate(names)}
    backwards = shown(echoing(closed(dict.fromkeys(names[::-1], INTEGER))))["properties"]
    assert list(backwards)[::-1] == list(properties)
    assert list(properties.values())[5]["description"] == '(name: "城市")'


def tagged(tag, data):
    return closed({"kind": {"const": tag}, "data": data}, "kind")


UNION = closed({"v": {"oneOf": [tagged("page", PAGE), tagged("any", {"type": "object"})]}})
TREE = closed({"$top": INTEGER, "more[]": {"type": "array", "items": {"$ref": "#"}}})
DRAFT_7 = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "properties": {"v": {"items": [{"$ref": "#/definitions/a%20page"}]}},
    "definitions": {"a page": {**PAGE, "dependencies": {"ids[]": ["q"]}}},
}
ALIASED, REAL = {"_top": 1}, {"$top": 1}


@pytest.mark.parametrize(
    ("schema", "sent", "received"),
    [
        (OPEN, ALIASED, REAL),
        (closed({"v": {"anyOf": [PAGE, {"type": "null"}]}}), {"v": ALIASED}, {"v": REAL}),
        (
            closed({"v": {"additionalProperties": PAGE}}),
            {"v": {"_top": ALIASED}},
            {"v": {"_top": REAL}},
        ),
        (closed({"v": {"prefixItems": [{}, PAGE]}}), {"v": [ALIASED] * 2}, {"v": [ALIASED, REAL]}),
        (closed({"$top": {"type": "object"}}), {"_top": ALIASED}, {"$top": ALIASED}),
        (TREE, {"more_": [{"more_": [ALIASED]}]}, {"more[]": [{"more[]": [REAL]}]}),
        (DRAFT_7, {"v": [ALIASED]}, {"v": [REAL]}),
        ({"allOf": [OPEN, {"required": ["$top"]}]}, ALIASED, REAL),
        ({"anyOf": [PAGE, closed({"x": INTEGER})]}, ALIASED, REAL),
        ({"if": {"required": ["x"]}, "else": OPEN}, ALIASED, REAL),
        ({**OPEN, "propertyNames": {"pattern": "^\\$"}}, ALIASED, REAL),
        (closed({"v": {**OPEN, "enum": [REAL]}}), {"v": ALIASED}, {"v": REAL}),
        (UNION, {"v": {"kind": "page", "data": ALIASED}}, {"v": {"kind": "page", "data": REAL}}),
        (UNION, {"v": {"kind": "any", "data": ALIASED}}, {"v": {"kind": "any", "data": ALIASED}}),
    ],
)
def test_a_key_is_restored_only_where_the_schema_declares_it(schema, sent, received):
    toolkit = echoing(schema, repair=False)
    jsonschema.validate(sent, shown(toolkit))
    assert answer(toolkit, sent).data == received


def test_every_mention_of_a_name_is_replaced():
    schema = {
        **PAGE,
        "dependentRequired": {"ids[]": ["$top"]},
        "dependentSchemas": {"$top": {"not": {"required": ["ids[]", "q"]}}},
        "discriminator": {"propertyName": "$top"},
        "examples": [REAL],
        "default": REAL,
    }
    written = shown(echoing(closed({"v": {"$ref": "#/$defs/Page"}}, **{"$defs": {"Page": schema}})))
    assert not re.search(r"\$top|ids\[", json.dumps(written))
    assert written["$defs"]["Page"]["dependentRequired"] == {"ids_": ["_top"]}


@pytest.mark.parametrize(
    "sent",
    [
        {"page_list": [{"_top": "1"}]},
        {"page_list": ALIASED},
        {"page_list": json.dumps([ALIASED])},
        {"pageList": [ALIASED]},
        {"arguments": {"page_list": [ALIASED]}},
        '{"page_list": [{"\\u005ftop": 1}]}',
        "{'page_list': [{'_top': 1}]}",
    ],
)
@pytest.mark.parametrize("page", [PAGE, OPEN])
def test_an_alias_is_restored_in_whatever_a_repair_uncovers(sent, page):
    toolkit = echoing(closed({"page_list": {"type": "array", "items": page}}))
    assert toolkit.sync.call("find", sent).data == {"page_list": [REAL]}


@pytest.mark.parametrize("other", [1, 2, None])
@pytest.mark.parametrize("wrap", [dict, json.dumps])
def test_both_names_of_one_parameter_are_refused(other, wrap):
    result = answer(echoing(closed({"v[]": OPEN})), {"v_": wrap({"_top": 1, "$top": other})})
    assert result.error.code == "invalid_arguments"
    assert 'v_: "_top" and "$top" are two names of one parameter' in result.text


def test_problems_use_the_names_that_the_call_used():
    toolkit = echoing({**PAGE, "dependentRequired": {"ids[]": ["q"]}})
    result = answer(toolkit, {"ids_": ["x"], "top": 1})
    assert {problem.path for problem in result.error.problems} == {"ids_[0]", "_top", "top", ""}
    assert 'Did you mean "_top"?' in result.text and not re.search(r"\$top|ids\[", result.text)
    text = answer(toolkit, {"ids[]": ["x"]}).text
    assert "$top: missing" in text and not re.search("_top|ids_", text)


def test_a_call_with_neither_name_is_told_both():
    [problem] = answer(echoing(PAGE), {}).error.problems
    assert problem.path == "$top" and '"$top" as "_top"' in problem.suggestion


@pytest.fixture
def find():
    pydantic = pytest.importorskip("pydantic")

    class Query(pydantic.BaseModel, extra="allow"):
        top: int = pydantic.Field(10, alias="$top")

        @pydantic.field_validator("top")
        @classmethod
        def even(cls, top):
            if top % 2:
                raise ValueError("must be even")
            return top

    class Find(Tool[Query]):
        """Find."""

        def execute(self, params):
            return params.top

    return Find()


def test_a_typed_tool_gets_its_field_and_its_validator_names_the_alias(find):
    toolkit = Toolkit([find])
    assert list(shown(toolkit)["properties"]) == ["_top"]
    assert answer(toolkit, {"_top": 4}).data == 4
    assert [problem.path for problem in answer(toolkit, {"_top": 3}).error.problems] == ["_top"]


def test_a_hook_edits_a_call_that_used_an_alias(find):
    class Double(Hook):
        def before_call(self, call, params):
            return params.model_copy(update={"top": params.top * 2})

    assert answer(Toolkit([find], hooks=[Double()]), {"_top": 4}).data == 8


Filter = TypedDict("Filter", {"ids[]": list[int]})


def test_a_function_gets_its_arguments():
    @tool
    def find(größe: int, where: Filter) -> list:
        return [größe, where]

    toolkit = Toolkit([find])
    size, _ = shown(toolkit, strict=True)["properties"]
    assert answer(toolkit, {size: 1, "where": {"ids_": [2]}}).data == [1, {"ids[]": [2]}]


def test_an_alias_cannot_override_a_preset():
    toolkit = Toolkit()
    toolkit.add(SchemaTool("find", "Find.", PAGE, dict), presets={"$top": 5})
    assert answer(toolkit, {"ids_": [1]}).data == {"ids[]": [1], "$top": 5}
    assert answer(toolkit, {"_top": 1}).error.code == "invalid_arguments"


def test_an_approver_sees_the_real_names():
    toolkit = Toolkit([SchemaTool("find", "Find.", PAGE, dict, requires_approval=True)])
    waiting = answer(toolkit, ALIASED).suspension
    assert waiting.data == REAL
    assert toolkit.sync.approve(waiting.ticket).data == REAL


def test_either_name_is_the_same_call_to_a_key():
    runs = []
    toolkit = Toolkit([SchemaTool("find", "Find.", PAGE, runs.append)])
    [call] = read_calls(response(ALIASED), "anthropic")
    for each in (attrs.evolve(call, key="k"), ToolCall("find", REAL, key="k")):
        assert toolkit.sync.call_many([each])[0].ok
    assert runs == [REAL]


def test_a_process_that_never_wrote_the_schema_reads_the_aliases():
    schema = closed({"$top": INTEGER, "@top": INTEGER})
    first, second = shown(echoing(schema))["properties"]
    script = f"""
from tool4py import *
toolkit = Toolkit([SchemaTool("find", "", {schema!r}, dict)])
calls = read_calls({response({first: 1, second: 2})!r}, "anthropic")
print(toolkit.sync.call_many(calls)[0].text)
"""
    output = subprocess.check_output([sys.executable, "-c", script])
    assert json.loads(output) == {"$top": 1, "@top": 2}
