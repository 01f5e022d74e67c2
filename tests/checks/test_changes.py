import copy
from collections import Counter
from datetime import date, time, timedelta
from decimal import Decimal
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tool4py import param, tool, validate
from tool4py._checks.cases import SchemaVersion
from tool4py._checks.changes import compare_schemas
from tool4py._checks.inclusion import gaps
from tool4py._checks.signatures import signatures
from tool4py._schema.nodes import children
from tool4py._tool.definition import define

INT, TEXT, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}


def closed(*required, **fields):
    return {**unwrapped(*required, **fields), "additionalProperties": False}


def unwrapped(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def tagged(tag, **fields):
    return unwrapped("kind", kind={"const": tag}, **fields)


def breaks(old, new):
    return [(c.path, c.message) for c in compare_schemas("t", old, new) if c.breaking]


WIDENINGS = [
    (INT, {"type": "number"}),
    (INT, {"anyOf": [INT, NULL]}),
    ({"type": ["integer", "string"]}, {"anyOf": [TEXT, NULL, INT]}),
    ({"enum": ["a"]}, {"enum": ["b", "a"]}),
    ({"enum": [1]}, {"enum": [1, True]}),
    ({**INT, "enum": [1.0]}, INT),
    ({**INT, "minimum": 1, "maximum": 2}, {"enum": [1, 2, 3]}),
    ({"exclusiveMinimum": 0}, {"minimum": 0}),
    ({"multipleOf": 0.1}, {"multipleOf": 0.01}),
    ({**TEXT, "maxLength": 3}, {**TEXT, "maxLength": 4}),
    ({**TEXT, "pattern": "^a"}, TEXT),
    ({**TEXT, "format": "date"}, TEXT),
    ({"uniqueItems": True}, {}),
    ({"prefixItems": [INT, INT], "items": False}, {"items": INT}),
    ({"additionalProperties": INT}, {"additionalProperties": {"type": "number"}}),
    ({"propertyNames": {"enum": ["a"]}}, {"propertyNames": {"maxLength": 1}}),
    (closed(a=INT), closed(a=INT, b=INT)),
    (closed("a", a=INT), closed(a=INT)),
    (unwrapped(a=INT, b=INT), unwrapped(a=INT)),
    ({**closed(a=INT), "not": {"required": ["a"]}}, {**closed(a={}), "not": {"required": ["a"]}}),
    (
        {"oneOf": [tagged("a", n=INT), tagged("b")]},
        {"oneOf": [tagged("c"), tagged("b"), tagged("a", n={"type": "number"})]},
    ),
]


@pytest.mark.parametrize(("narrow", "wide"), WIDENINGS)
def test_widening_is_harmless_and_narrowing_breaks(narrow, wide):
    narrow, wide = closed(x={"items": narrow}), closed(x={"items": wide})
    assert breaks(narrow, wide) == []
    assert breaks(wide, narrow)[0][0].startswith("x[]")


def test_a_branch_that_overlaps_breaks_one_of():
    assert breaks(closed(x={"oneOf": [INT]}), closed(x={"oneOf": [INT, {"type": "number"}]}))


def test_recursive_schemas_are_compared_whatever_their_definitions_are_named():
    def tree(name, leaf):
        ref = {"$ref": f"#/$defs/{name}"}
        return {**closed(top=ref), "$defs": {name: closed(n=leaf, kids={"items": ref})}}

    assert breaks(tree("A", INT), tree("B", INT)) == []
    assert breaks(tree("A", INT), tree("B", {"type": "number"})) == []
    assert breaks(tree("A", INT), tree("A", TEXT))[0] == ("top.n", "no longer takes an integer")


@pytest.mark.parametrize("wrap", [lambda t: t, lambda t: t | None, lambda t: list[t]])
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (Decimal("9.5"), Decimal(10)),
        (date(2030, 1, 1), date(2030, 2, 1)),
        (time(9), time(10)),
        (timedelta(hours=9), timedelta(days=1)),
    ],
)
def test_bounds_in_descriptions_are_compared(wrap, low, high):
    def schema(**rules):
        def f(x=param("When", **rules)):
            """Do it."""

        f.__annotations__["x"] = wrap(type(low))
        return signatures([define(tool(f), "f")])["f"].schema

    for narrow, wide in [
        ({"ge": high}, {"ge": low}),
        ({"gt": low}, {"ge": low}),
        ({"le": low}, {"lt": high}),
        ({"le": low}, {}),
    ]:
        assert not breaks(schema(**narrow), schema(**wide))
        assert breaks(schema(**wide), schema(**narrow))


SCALARS = [None, True, False, -1, 0, 1, 2, 3, 0.5, 2.5, "", "a", "b", "ab", "2030-01-31"]
SMALL = [*SCALARS, [], {}, [1], ["a"], [1, 1], [1, "a"], {"a": 1}, {"b": "a"}, {"a": 0, "b": 2}]
VALUES = SMALL + [wrapped for v in SMALL for wrapped in ([v], {"a": v}, {"a": 1, "c": v})]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_rule(random, depth):
    def node():
        return random_node(random, depth - 1)

    flat = [
        lambda: {"type": random.sample(TYPES, random.randint(1, 4))},
        lambda: {"type": random.choice(TYPES)},
        lambda: {"enum": random.sample(SMALL, 3)},
        lambda: {random.choice(["minimum", "exclusiveMinimum"]): random.choice([0, 0.5, 1])},
        lambda: {random.choice(["maximum", "exclusiveMaximum"]): random.choice([1, 2.5, 3])},
        lambda: {"multipleOf": random.choice([0.5, 1, 2])},
        lambda: {
            random.choice(["min", "max"])
            + random.choice(["Length", "Items", "Properties"]): random.randint(0, 2)
        },
        lambda: random.choice([{"pattern": "^a"}, {"format": "date"}, {"uniqueItems": True}]),
        lambda: {"required": random.sample("abc", 1)},
        lambda: {random.choice(["additionalProperties", "unevaluatedProperties", "items"]): False},
        lambda: {"dependentRequired": {"a": random.sample("bc", 1)}},
        lambda: {"properties": {"a": {"$ref": "#/$defs/x"}}},
    ]
    nested = [
        lambda: {"properties": {key: node() for key in random.sample("abc", 2)}},
        lambda: {"patternProperties": {random.choice(["^a", "[bc]"]): node()}},
        lambda: {random.choice(["items", "additionalProperties", "propertyNames"]): node()},
        lambda: {random.choice(["not", "contains", "if", "then"]): node()},
        lambda: {random.choice(["anyOf", "oneOf", "allOf", "prefixItems"]): [node(), node()]},
    ]
    return random.choice(flat + nested * 3 * (depth > 0))()


def random_node(random, depth):
    return {
        k: v for _ in range(random.randint(1, 3)) for k, v in random_rule(random, depth).items()
    }


def mutated(random, source):
    nodes = [copy.deepcopy(source)]
    for node in nodes:
        nodes += children(node)
    node = random.choice([nodes[0], random.choice(nodes)])
    if random.random() < 0.5:
        del node[random.choice(list(node))]
    if random.random() < 0.7:
        node.update(random_rule(random, 1))
    return nodes[0]


def test_where_no_break_is_reported_valid_calls_stay_valid():
    seen = Counter()

    @settings(max_examples=400, phases=[Phase.generate])
    @given(st.integers())
    def holds(seed):
        random = Random(seed)
        first = random_node(random, 2)
        pair = [
            {**closed(x={"$ref": "#/$defs/x"}), "$defs": {"x": node}}
            for node in (first, mutated(random, first))
        ]
        for old, new in (pair, pair[::-1]):
            if old != new and not breaks(old, new):
                seen["pairs"] += 1
                before, after = SchemaVersion(old), SchemaVersion(new)
                for call in ({"x": value} for value in VALUES):
                    # `validate` compiles its schema, so it checks a sample and any suspect.
                    suspect = not after.is_valid(after.root, call)
                    if before.is_valid(before.root, call):
                        seen["calls"] += 1
                        if suspect or random.random() < 0.02:
                            assert validate(old, call) or not validate(new, call), (old, new, call)

    holds()
    assert seen["pairs"] > 250 and seen["calls"] > 8000


def test_each_real_tool_is_the_same_as_itself(corpus):
    for row in corpus.rows("mcp-tools.jsonl"):
        schema = row["parameters"]
        assert compare_schemas("t", schema, copy.deepcopy(schema)) == []
        assert gaps(SchemaVersion(schema), SchemaVersion({**schema, "description": "Other"})) == []
        if schema.get("additionalProperties") is False:
            wider = {**schema, "properties": {**schema.get("properties", {}), "brand_new": INT}}
            assert breaks(schema, wider) == []
