import json

import pytest
import yaml

from tests.openapi.documents import (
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
from tool4py import DefinitionError, Toolkit
from tool4py._dialects import DIALECTS
from tool4py.openapi import load_api

SHOP = {
    "openapi": "3.1.0",
    "info": {"title": "Shop"},
    "tags": [{"name": "pets", "description": "Pets for sale."}],
    "paths": {
        "/pets": {
            "get": {"operationId": "list_pets", "tags": ["pets"]},
            "post": {"operationId": "add_pet", "tags": ["pets", "admin"]},
        },
        "/orders/{id}": {"get": {"tags": ["orders"]}},
        "/health": {"get": {"operationId": "list_pets"}},
    },
}


def names(skills):
    return {skill.name: [tool.name for tool in skill.tools] for skill in skills}


def test_there_is_a_skill_for_each_tag():
    skills = skills_of(SHOP)
    assert names(skills) == {
        "pets": ["list_pets", "add_pet"],
        "orders": ["get_orders_id"],
        "Shop": ["get_health"],
    }
    assert skills[0].description == "Pets for sale."


def test_filters():
    assert names(skills_of(SHOP, tags=["admin"])) == {"admin": ["add_pet"]}
    chosen = skills_of(SHOP, operations=["add_pet", "GET /orders/{id}"])
    assert names(chosen) == {"pets": ["add_pet"], "orders": ["get_orders_id"]}
    with pytest.raises(DefinitionError, match="no tag 'pet'; the nearest are: pets"):
        skills_of(SHOP, tags=["pet"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "write"), [("a.json", json.dumps), ("a.yaml", yaml.dump)])
def test_a_file_gives_the_same_as_a_dict(tmp_path, name, write, encoding):
    source = document(parameter("prénom", description="Le prénom"))
    (tmp_path / name).write_text(write(source), encoding, newline="\r\n")
    assert parameters_of(tmp_path / name) == parameters_of(source)


def test_yaml_is_read_as_version_1_2(tmp_path):
    text = yaml.dump(document(parameter("v", schema={"enum": "HERE"})))
    (tmp_path / "a.yaml").write_text(text.replace("HERE", "[on, NO, 12:30, 2020-01-01, 1e3, true]"))
    choices = parameters_of(tmp_path / "a.yaml")["properties"]["v"]["enum"]
    assert choices == ["on", "NO", "12:30", "2020-01-01", 1000.0, True]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (with_body({"$ref": "other.yaml#/Pet"}), "does not point into this document"),
        (with_body(ref("Missing")), "leads to nothing"),
        (with_body(ref("A"), root=schemas(A=ref("B"), B=ref("A"))), "is in a loop"),
        (with_body(fields(a=ref("A")), root=schemas(A={"allOf": [ref("A")]})), "is in a loop"),
        (with_body(fields(a=ref("A")), root=schemas(A={"oneOf": [ref("A")]})), "is in a loop"),
        (document({"$ref": "#/paths/~1x/post/parameters/0"}, method="post"), "is in a loop"),
        (with_body(fields(a=STRING), media_type="application/xml"), "application/xml"),
        (with_body(fields(a={"type": "int"})), "the type 'int'"),
        (document(parameter("v", style="odd"), method="post"), "the style 'odd'"),
    ],
)
def test_an_operation_that_cannot_be_expressed_is_left_out_with_its_cause(broken, cause):
    with pytest.raises(DefinitionError, match=f"no operation to use; POST /x .*{cause}"):
        skills_of(broken)
    [skill] = skills_of(broken | {"paths": broken["paths"] | {"/ok": {"get": {}}}})
    [warning] = skill.warnings
    assert [tool.name for tool in skill.tools] == ["get_ok"]
    assert warning.startswith("POST /x was left out: ") and cause in warning


def test_a_reference_to_a_server_is_not_fetched(site):
    with pytest.raises(DefinitionError, match="does not point into this document"):
        skills_of(with_body({"$ref": site.page("/pet.json", STRING)}))
    assert site.seen == []


def laughs(item):
    levels = (f"l{n}: &l{n} {item(', '.join([f'*l{n - 1}'] * 9))}" for n in range(1, 40))
    return "\n".join(["openapi: 3.0.0", "l0: &l0 {a: b}", *levels])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (laughs("[{}]".format), "over the limit of 32 MiB once its aliases are expanded"),
        ("openapi: 3.0.0\na: &a [*a]", r"the alias \*a .* inside itself, at line 2"),
        (
            "openapi: 3.0.0\na: " + "[" * 100_000,
            "nested more than 200 levels|maximum nesting depth",
        ),
        ('{"a":' * 100_000, "nested too deeply"),
        ("openapi: !!python/object/apply:os.getcwd []", "is not part of OpenAPI"),
        ("openapi: 3.0.0\n\tpaths: {}", "line 2"),
        ("", "is not an OpenAPI document"),
        ("openapi: 4.0.0", "2.0, 3.0 and 3.1 are supported"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "api").write_text(text)
    with pytest.raises(DefinitionError, match=message):
        load_api(tmp_path / "api")


def test_a_file_over_the_limit_is_refused(tmp_path):
    with open(tmp_path / "a.json", "wb") as file:
        file.truncate(2**32)
    with pytest.raises(DefinitionError, match="over the limit of 32 MiB"):
        load_api(tmp_path / "a.json")


def test_aliases_that_another_loader_has_read_are_refused_too():
    with pytest.raises(DefinitionError, match="once its aliases are expanded"):
        load_api(yaml.safe_load(laughs("[{}]".format)))


def test_references_that_multiply_are_refused():
    levels = {f"L{n}": {"allOf": [ref(f"L{n - 1}")] * 9} for n in range(1, 40)}
    with pytest.raises(DefinitionError, match="more than 50,000 parts"):
        skills_of(with_body(ref("L39"), root=schemas(L0=fields(a=STRING), **levels)))


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("https://a.example/api.json", {}, "not a URL"),
        (SHOP, {}, "pass base_url="),
        (SHOP, {"base_url": "https://ana:secret@a.example"}, "no user name"),
        (SHOP, {"base_url": "https://a.example", "tags": "pets"}, "pass a list"),
    ],
)
def test_a_wrong_argument_names_its_fix(source, settings, message):
    with pytest.raises(DefinitionError, match=message):
        load_api(source, **settings)


def test_every_real_document_loads_whole_and_compiles_for_every_dialect(corpus):
    paths = sorted((corpus.folder / "openapi").iterdir())
    assert paths
    for path in paths:
        skills = skills_of(path)
        assert not [each for skill in skills for each in skill.warnings if "was left out" in each]
        toolkit = Toolkit(skills)
        count = sum(len(skill.tools) for skill in skills)
        for dialect in DIALECTS:
            sent = toolkit.schemas(dialect)
            listed = sent[0].get("functionDeclarations", sent)
            assert len(listed) == count, (path.name, dialect)


def test_slacks_token_is_hidden(corpus):
    toolkit = Toolkit(skills_of(corpus.folder / "openapi/slack.json"))
    assert not [
        info.name for info in toolkit.describe() if "token" in info.parameters["properties"]
    ]


def test_a_long_text_that_references_multiply_is_refused():
    many = fields(**{f"a{n}": ref("Long") for n in range(100)})
    with pytest.raises(DefinitionError, match="more than 50,000 parts"):
        skills_of(with_body(many, root=schemas(Long={**STRING, "description": "x" * 10**6})))


def test_work_that_references_multiply_is_refused():
    source = document(*(parameter(f"a{n}", description="x" * 10**4) for n in range(200)))
    source["paths"] |= {f"/p{n}": {"$ref": "#/paths/~1x"} for n in range(5000)}
    with pytest.raises(DefinitionError, match="more than 5,000,000 steps"):
        skills_of(source)
