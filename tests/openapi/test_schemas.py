import pytest

from tests.openapi.documents import (
    INTEGER,
    STRING,
    document,
    fields,
    parameter,
    parameters_of,
    ref,
    schemas,
    skills_of,
    with_body,
)
from tool4py import Toolkit
from tool4py.extend import OutputHint

NULLABLE = {"type": "string", "nullable": True}


def test_every_location_is_in_one_closed_object_and_collisions_are_told_apart(send):
    places = ("path", "query", "header", "cookie")
    source = with_body(
        fields(id=STRING, name=STRING), *(parameter("id", each) for each in places), path="/x/{id}"
    )
    schema = parameters_of(source)
    assert [*schema["properties"]] == [*(f"{each}_id" for each in places), "body_id", "name"]
    assert schema["additionalProperties"] is False
    request = send(source, {f"{each}_id": each for each in (*places, "body")})
    assert (request.path, request.json) == ("/x/path?id=query", {"id": "body"})
    assert (request.headers["id"], request.headers["cookie"]) == ("header", "id=cookie")


@pytest.mark.parametrize("arguments", [{"stat": "open"}, {"owner": {"nmae": "a"}}])
def test_a_misspelt_field_sends_nothing(refusal, arguments):
    source = with_body(fields(owner=fields(name=STRING)), parameter("state"))
    assert "Did you mean" in refusal(source, arguments)


def test_read_only_fields_are_left_out_at_every_depth():
    pet = fields("id", "name", id={**INTEGER, "readOnly": True}, name=STRING, mother=ref("Pet"))
    schema = parameters_of(with_body(ref("Pet"), root=schemas(Pet=pet)))
    for each in (schema, schema["$defs"]["Pet"]):
        assert ([*each["properties"]], each["required"]) == (["name", "mother"], ["name"])


def test_recursion_is_kept_and_enforced(send, refusal):
    node = fields(n=INTEGER, children={"type": "array", "items": ref("Node")})
    source = with_body(ref("Node"), root=schemas(Node=node))
    tree = {"children": [{"children": [{"n": 1}]}]}
    assert send(source, tree).json == tree
    assert "children[0].children[0].n" in refusal(source, {"children": [{"children": [{"n": []}]}]})


@pytest.mark.parametrize(
    ("written", "converted"),
    [
        (NULLABLE, {"type": ["string", "null"]}),
        ({**STRING, "x-nullable": True}, {"type": ["string", "null"]}),
        ({**NULLABLE, "enum": ["a"]}, {"type": ["string", "null"], "enum": ["a", None]}),
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"maximum": 9, "exclusiveMaximum": False}, {"maximum": 9}),
        ({"exclusiveMinimum": 0}, {"exclusiveMinimum": 0}),
        ({**INTEGER, "format": "int64", "example": 1, "x-go-name": "V"}, INTEGER),
    ],
)
def test_older_keywords_are_converted(written, converted):
    assert parameters_of(with_body(fields(v=written)))["properties"]["v"] == converted


def test_the_parts_of_an_all_of_are_one_object(send, refusal):
    named = schemas(Base=fields("a", a=STRING), Dog={"allOf": [ref("Base"), fields(b=INTEGER)]})
    source = with_body(fields(dog=ref("Dog")), root=named)
    assert send(source, {"dog": {"a": "x", "b": 1}}).json == {"dog": {"a": "x", "b": 1}}
    assert "dog.c" in refusal(source, {"dog": {"a": "x", "c": 1}})


@pytest.mark.parametrize(
    "due", [NULLABLE, {"type": ["string", "null"]}, {"anyOf": [STRING, {"type": "null"}]}]
)
def test_an_explicit_null_clears_a_field_so_its_tool_is_not_strict(api, send, due):
    source = with_body(fields(due=due, title=STRING), method="patch")
    assert send(source, {"due": None}).json == {"due": None}
    assert send(source, {"title": "a"}).json == {"title": "a"}
    [sent] = api(source).schemas("openai", strict=True)
    assert not sent["function"].get("strict")
    assert "x-strict" not in sent["function"]["parameters"]


def test_strict_modes_filler_null_is_not_sent(api, send):
    source = with_body(fields(title=STRING, note=STRING), parameter("q", schema=NULLABLE))
    assert api(source).schemas("openai", strict=True)[0]["function"]["strict"] is True
    request = send(source, {"q": None, "title": None, "note": "a"})
    assert (request.path, request.json) == ("/x", {"note": "a"})


def test_a_rule_that_cannot_be_enforced_is_warned_of():
    [skill] = skills_of(document(parameter("v", schema={**STRING, "pattern": "(["})))
    assert skill.warnings == ["GET /x: the pattern '([' is invalid, so it is not enforced"]


def answering(schema, **more):
    content = {"application/json": {"schema": schema}}
    return document(responses={"200": {"description": "", "content": content}}, **more)


def test_a_response_schema_is_a_hint_that_is_neither_served_nor_enforced(api, site):
    pet = fields("id", id={**INTEGER, "readOnly": True}, password={**STRING, "writeOnly": True})
    toolkit = api(answering(ref("Pet"), root=schemas(Pet=pet)))
    [info] = toolkit.describe()
    assert isinstance(info.tool, OutputHint)
    assert info.tool.output_hint()["$defs"] == {"Pet": fields("id", id=INTEGER)}
    assert info.output_schema is None
    assert "outputSchema" not in toolkit.schemas("mcp")[0]
    site.page("/x", {"id": "not a number"})
    assert toolkit.sync.call("op").data == {"id": "not a number"}


def test_a_broken_response_schema_costs_only_the_hint():
    [info] = Toolkit(skills_of(answering(ref("Missing")))).describe()
    assert info.tool.output_hint() is None


@pytest.mark.parametrize(
    ("schema", "valid", "invalid", "query"),
    [
        ({"type": "array", "items": STRING, "enum": ["a", "b"]}, ["a"], ["c"], "v=a"),
        ({"type": "string", "enum": [2, 4]}, 2, 3, "v=2"),
        ({"type": "string", "enum": ["all", True]}, True, "some", "v=true"),
        ({"type": "integer", "enum": ["BASIC"]}, "BASIC", 1, "v=BASIC"),
    ],
)
def test_an_enum_that_contradicts_its_type_holds(send, refusal, schema, valid, invalid, query):
    source = document(parameter("v", schema=schema))
    assert send(source, {"v": valid}).path == f"/x?{query}"
    assert "is not allowed" in refusal(source, {"v": invalid})


PETS = {"oneOf": [ref("Cat"), ref("Dog")], "discriminator": {"propertyName": "kind"}}
CAT, DOG = fields("lives", lives=INTEGER), fields("bark", bark=STRING)
KIND = fields("kind", kind=STRING)


@pytest.mark.parametrize(
    "named",
    [
        {
            "Pet": KIND | PETS,
            "Cat": {"allOf": [ref("Pet"), CAT]},
            "Dog": {"allOf": [ref("Pet"), DOG]},
        },
        {"Pet": PETS, "Cat": CAT, "Dog": DOG},
        {"Pet": {"allOf": [KIND, {"oneOf": [CAT, DOG]}], "anyOf": [{"required": ["kind"]}]}},
        {"Pet": fields(kind=STRING, lives=INTEGER) | {"anyOf": [{"required": ["lives"]}]}},
    ],
    ids=["a base that lists its subclasses", "a tag in no branch", "parts", "required branches"],
)
def test_an_object_of_parts_takes_their_fields_and_no_others(send, refusal, named):
    source = with_body(fields(pet=ref("Pet")), root=schemas(**named))
    cat = {"kind": "Cat", "lives": 9}
    assert send(source, {"pet": cat}).json == {"pet": cat}
    assert "unknown key" in refusal(source, {"pet": cat | {"livs": 1}})
    assert "pet" in refusal(source, {"pet": cat | {"lives": []}})


@pytest.mark.parametrize("branch", [{"type": "object"}, CAT | {"additionalProperties": True}])
def test_an_object_with_a_free_form_part_stays_open(send, branch):
    pet = {"kind": "Cat", "lives": 9, "name": "Tom"}
    source = with_body(KIND | {"anyOf": [DOG, branch]})
    assert send(source, {"body": pet}).json == pet
