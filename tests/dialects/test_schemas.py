"""Each odd form of schema, for each provider."""

import copy
import json
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

from tests.dialects.provider_rules import check_metaschema, violations
from tool4py import validate
from tool4py._dialects.schemas import adapt

STRICT = ["openai", "openai-responses", "anthropic", "bedrock"]
ALIASES = {"a/b": "a_b", "$ref": "_ref", "$id": "_id"}
DRAFT4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
INT, STR = {"type": "integer"}, {"type": "string"}


def obj(properties, required=None, **more):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, **more}


def field(node, **more):
    return obj({"a": node}, **more)


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def one(schema, dialect, strict=True):
    [adapted] = adapt([schema], dialect, strict)
    return adapted


def values(*each):
    return [{"a": value} for value in each]


CAT = obj({"kind": {"const": "cat"}, "lives": INT}, additionalProperties=False)
DOG = obj({"kind": {"const": "dog"}, "tricks": STR}, additionalProperties=False)
PETS = [{"kind": "cat", "lives": 9}, {"kind": "dog", "tricks": "sit"}]
LOOKALIKE = {"$ref": "#/nowhere", "type": "array", "title": "x"}
KEYWORDS = ["type", "default", "properties", "$ref", "$id", "title", "required", "items"]

# A schema, values that it accepts, and the dialects in which it can be strict.
FORMS = {
    "draft-04 bounds": (
        field(
            {
                **INT,
                "minimum": 0,
                "exclusiveMinimum": True,
                "maximum": 1,
                "exclusiveMaximum": False,
            },
            **DRAFT4,
        ),
        values(1),
        STRICT,
    ),
    "keyword of a later draft": (field({**INT, "const": 1}, **DRAFT4), values(2), STRICT),
    "ignored beside $ref": (
        field({"$ref": "#/definitions/n", **STR}, definitions={"n": INT}, **DRAFT7),
        values(1),
        STRICT,
    ),
    "heeded beside $ref": (
        field({**ref("n"), "minimum": 1}, **{"$defs": {"n": INT}}),
        values(1),
        STRICT,
    ),
    "dependencies": (
        obj({"a": INT, "b": INT}, [], dependencies={"a": ["b"], "b": field(INT)}, **DRAFT7),
        [{"a": 1, "b": 2}],
        STRICT,
    ),
    "$ref into properties": (
        obj({"a/b": INT, "c": {"$ref": "#/properties/a~1b", "description": "C"}}),
        [{"a/b": 1, "c": 2}],
        STRICT,
    ),
    "one name twice": (
        obj(
            {"a": ref("n"), "b": {"$ref": "#/definitions/n"}},
            **{"$defs": {"n": INT}, "definitions": {"n": STR}},
        ),
        [{"a": 1, "b": "x"}],
        STRICT,
    ),
    "anchor": (
        field({"$ref": "#n"}, **{"$defs": {"x": {"$anchor": "n", **INT}}}),
        values(1),
        STRICT,
    ),
    "nested $id": (
        field(
            {"$id": "urn:inner", **field(ref("n")), "$defs": {"n": INT}}, **{"$defs": {"n": STR}}
        ),
        values({"a": 1}),
        STRICT,
    ),
    "recursion": (
        field({"type": "array", "items": {"$ref": "#"}}),
        values([{"a": []}]),
        STRICT[:2],
    ),
    "recursion through a root without a type": (
        {"properties": {"a": {"$ref": "#"}}, "required": ["a"]},
        values(1, {"a": "x"}),
        None,
    ),
    "recursive root $ref": (
        {**ref("t"), "$defs": {"t": field({"type": "array", "items": ref("t")})}},
        values([{"a": []}]),
        STRICT[:2],
    ),
    "oneOf": (field({"oneOf": [CAT, DOG]}), values(*PETS), STRICT),
    "oneOf told apart by constraints": (
        field({"oneOf": [{**STR, "exclusiveMinimum": 0, "maxLength": 1}, {**STR, "minLength": 2}]}),
        values("a", "ab"),
        STRICT,
    ),
    "not": (field({**INT, "not": {"exclusiveMinimum": 5}}), values(5), STRICT),
    "union beside a type": (
        field({**INT, "anyOf": [{"maximum": 0}, {"minimum": 9}]}),
        values(0, 9),
        STRICT,
    ),
    "allOf": (
        {"allOf": [field({"type": "number"}), obj({"a": INT, "b": STR})]},
        [{"a": 1, "b": ""}],
        STRICT,
    ),
    "allOf that will not merge": (
        field({"allOf": [{**STR, "pattern": "a"}, {"pattern": "b"}]}),
        values("ab"),
        [],
    ),
    "type list": (field({"type": ["string", "integer", "null"]}), values("", 1, None), STRICT),
    "mixed enum": (field({"enum": ["a", 1, None]}), values("a", 1, None), STRICT),
    "array without items": (field({"type": "array"}), values([1, "a"]), []),
    "tuple": (
        field({"type": "array", "items": [INT, STR], "additionalItems": False}, **DRAFT7),
        values([1, "a"]),
        [],
    ),
    "tuple of one type": (
        field({"type": "array", "prefixItems": [INT, INT], "items": False}),
        values([1, 2]),
        STRICT,
    ),
    "true": (field(True), values(1, {}), []),
    "false": (obj({"a": INT, "b": False}, ["a"]), values(1), STRICT),
    "root union": ({"oneOf": [ref("cat"), DOG], "$defs": {"cat": CAT}}, PETS, []),
    "root union of open objects": (
        {"anyOf": [field(INT), obj({"b": STR}), STR]},
        [{"a": 1, "b": 2}, {"a": "x", "b": "x"}],
        [],
    ),
    "root union, unevaluated": (
        {"anyOf": [field(INT), {"patternProperties": {"^x": INT}}], "unevaluatedProperties": False},
        [{"a": 1}, {"x1": 1}],
        [],
    ),
    "no root type": ({"properties": {"a": INT}, "required": ["a"]}, values(1), STRICT),
    "no parameters": ({}, [{}], STRICT),
    "required but undeclared": (obj({"a": INT}, ["a", "b"]), [{"a": 1, "b": []}], []),
    "properties named like keywords": (
        obj(dict.fromkeys(KEYWORDS, STR)),
        [dict.fromkeys(KEYWORDS, "x")],
        STRICT,
    ),
    "values like schemas": (
        field({"enum": [LOOKALIKE], "default": LOOKALIKE}),
        values(LOOKALIKE),
        [],
    ),
    "dict": (field({"type": "object"}), values({"x": 1}), []),
    "dict with named keys": (
        field(field(INT, additionalProperties=True)),
        values({"a": 1, "x": 1}),
        [],
    ),
    "dict at the root": ({"type": "object", "additionalProperties": INT}, [{"x": 1}], []),
    "patterns": (
        obj(
            {
                k: {**STR, "pattern": p}
                for k, p in {"a": "(?=a)", "b": r"(a)\1", "c": r"\ba"}.items()
            }
        ),
        [dict.fromkeys("abc", "aa")],
        STRICT,
    ),
}


@pytest.mark.parametrize("dialect", [*STRICT, "gemini"])
@pytest.mark.parametrize("form", FORMS)
def test_an_unusual_schema_meets_the_providers_rules_and_keeps_its_valid_values(form, dialect):
    schema, valid, strict_in = FORMS[form]
    aliases = ALIASES if dialect in ("anthropic", "bedrock") else {}
    before = copy.deepcopy(schema)
    assert [validate(schema, json.dumps(value)) for value in valid] == [[]] * len(valid)
    for strict in (False, True) if strict_in is not None else (False,):
        adapted = one(schema, dialect, strict)
        assert adapted.strict == (strict and dialect in strict_in)
        assert bool(adapted.reasons) == (strict and dialect in STRICT and not adapted.strict)
        assert violations(dialect, [(adapted.schema, adapted.strict)]) == []
        check_metaschema(adapted.schema)
        for value in valid:
            sent = {aliases.get(key, key): member for key, member in value.items()}
            Draft202012Validator(adapted.schema).validate(sent)
    assert schema == before


def test_mcp_gets_the_schema_as_it_is():
    schema = FORMS["root union"][0]
    assert one(schema, "mcp").schema == {**schema, "type": "object"}


def test_a_flattened_root_describes_its_branches():
    schema = one(FORMS["root union"][0], "anthropic").schema
    assert (list(schema["properties"]), schema["required"]) == (
        ["kind", "lives", "tricks"],
        ["kind"],
    )
    assert '"required":["kind","lives"]' in schema["description"]


@pytest.mark.parametrize(
    "node, expected",
    [
        (INT, {"type": ["integer", "null"]}),
        ({"enum": ["x"]}, {"type": ["string", "null"], "enum": ["x", None]}),
        ({"const": 1}, {"type": ["integer", "null"], "enum": [1, None]}),
        ({"anyOf": [INT, STR]}, {"anyOf": [INT, STR, {"type": "null"}]}),
        ({"$ref": "#"}, {"anyOf": [{"$ref": "#"}, {"type": "null"}]}),
        (
            {"type": ["integer", "null"], "default": 3},
            {"type": ["integer", "null"], "description": "(default: 3)"},
        ),
    ],
)
def test_openai_makes_optional_fields_nullable(node, expected):
    assert one(field(node, required=[]), "openai").schema == field(
        expected, additionalProperties=False
    )


def test_openai_stays_plain_where_null_cannot_mean_left_out():
    either = [{"required": ["a"]}, {"required": ["b"]}]
    schema = field(obj({"a": {"type": ["integer", "null"]}, "b": INT}, [], oneOf=either))
    assert one(schema, "openai").reasons == ("a has oneOf, but 'a' could never be left out",)


def test_a_dropped_constraint_is_described():
    schema = field({**INT, "description": "Días", "minimum": 1, "maximum": 14})
    assert one(schema, "anthropic").schema["properties"]["a"] == {
        **INT,
        "description": "Días (minimum: 1, maximum: 14)",
    }


def test_every_reason_is_given_with_its_path():
    schema = obj({"rows": {"type": "array", "items": obj({"tags": {"type": "object"}})}, "x": {}})
    assert one(schema, "openai").reasons == (
        "rows[].tags is a free-form object, and strict mode allows only named keys",
        "x has no type",
    )


def many(count, node, required=None):
    return obj({f"p{n}": node for n in range(count)}, required)


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
@pytest.mark.parametrize(
    "schemas, expected",
    [
        ([field({}), *[field(INT)] * 21], [False, *[True] * 20, False]),
        ([many(n, INT, []) for n in (20, 5, 4, 1)], [True, False, True, False]),
        ([many(n, {"anyOf": [INT, STR]}) for n in (17, 16, 1, 0)], [False, True, False, True]),
    ],
)
def test_the_budget_covers_the_request(dialect, schemas, expected):
    assert [each.strict for each in adapt(schemas, dialect, True)] == expected


def nested(levels):
    return field(nested(levels - 1)) if levels else INT


@pytest.mark.parametrize(
    "build, most",
    [
        (nested, 10),
        (lambda n: many(n, INT), 5000),
        (lambda n: field({"enum": list(range(n))}), 1000),
        (lambda n: field({"enum": [f"{i:050}" for i in range(n)]}), 300),
        (lambda n: obj({"x" * n: INT}), 120_000),
    ],
)
def test_openai_limits_each_schema(build, most):
    adapted = adapt([build(most), build(most + 1), build(most)], "openai", True)
    assert [each.strict for each in adapted] == [True, False, True]


@pytest.mark.parametrize("dialect", [*STRICT, "gemini"])
@pytest.mark.parametrize(
    "double",
    [
        lambda inner: obj({"a": inner, "b": inner}),
        lambda inner: obj({key: {**inner, "minProperties": 1} for key in "ab"}),
        lambda inner: {"anyOf": [inner, inner]},
        lambda inner: {"allOf": [inner, inner]},
    ],
)
def test_shared_references_do_not_multiply(double, dialect):
    definitions = {f"d{n}": double(ref(f"d{n + 1}")) for n in range(40)} | {"d40": field(INT)}
    for root in (ref("d0"), field(ref("d0"))):
        for strict in (False, True):
            adapted = one({**root, "$defs": definitions}, dialect, strict)
            assert len(json.dumps(adapted.schema)) < 20_000


def test_output_is_stable_and_needs_no_jsonschema():
    schemas = [FORMS[form][0] for form in FORMS if form.startswith(("root", "rec", "allOf"))]
    program = (
        "import sys; from tool4py._dialects.schemas import adapt\n"
        f"print([adapt({schemas!r}, d, s) for d in {[*STRICT, 'gemini']} for s in (0, 1)])\n"
        "assert 'jsonschema' not in sys.modules"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env={"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
