import ipaddress
from typing import Annotated, Final, LiteralString, NamedTuple, Self

import pytest

from tool4py import (
    DefinitionError,
    ToolParam,
    dump_params,
    json_schema,
    param,
    parse_params,
    register_type,
    validate,
)


def holding(annotation):
    return type("Holder", (ToolParam,), {"__annotations__": {"x": annotation}})


def test_final_and_literal_string_stand_for_their_types():
    class Query(ToolParam):
        text: LiteralString
        limit: Final[Annotated[int, param("Most", ge=1)]] = 5
        page: Annotated[Final[int], param(ge=0)] = 0
        size: "Final[int]" = 0

    assert json_schema(Query)["properties"] == {
        "text": {"type": "string"},
        "limit": {"type": "integer", "minimum": 1, "description": "Most", "default": 5},
        "size": {"type": "integer", "default": 0},
        "page": {"type": "integer", "minimum": 0, "default": 0},
    }
    with pytest.raises(DefinitionError, match=r"Final\[int\]"):
        json_schema(holding(Final))


def test_self_is_the_class_that_is_being_decoded():
    class Node(ToolParam):
        children: list[Self] = []

    class Named(Node):
        name: str = ""

    tree = parse_params(Named, {"children": [{"name": "a", "children": [{}]}]})
    assert tree == Named(children=[Named(name="a", children=[Named()])])


class Point(NamedTuple):
    """A place."""

    lat: Annotated[float, param(ge=-90, le=90)]
    lon: float
    label: str = "here"


def test_a_named_tuple_is_an_array_whose_items_are_named():
    cls = holding(Point)
    schema = json_schema(cls)["properties"]["x"]
    assert schema["description"] == "A place. The items are, in order: lat, lon, label."
    assert (schema["minItems"], schema["maxItems"]) == (2, 3)
    params = parse_params(cls, {"x": [1, "2"]})
    assert type(params.x) is Point
    assert dump_params(params) == {"x": [1.0, 2.0, "here"]}
    assert [problem.path for problem in validate(cls, {"x": [91, 0]})] == ["x[0]"]


@pytest.mark.parametrize(
    ("cls", "good", "bad"),
    [
        (ipaddress.IPv4Address, "192.0.2.1", "192.0.2.256"),
        (ipaddress.IPv6Address, "2001:db8::1", "192.0.2.1"),
        (ipaddress.IPv4Network, "192.0.2.0/24", "192.0.2.1/24"),
        (ipaddress.IPv6Network, "2001:db8::/32", "2001:db8::/200"),
        (ipaddress.IPv4Interface, "192.0.2.1/24", "here"),
        (ipaddress.IPv6Interface, "2001:db8::1/32", 1),
    ],
)
def test_ip_addresses_are_text(cls, good, bad):
    params = parse_params(holding(cls), {"x": good})
    assert params.x == cls(good)
    assert dump_params(params) == {"x": good}
    assert [problem.path for problem in validate(holding(cls), {"x": bad})] == ["x"]


def test_a_registered_schema_may_have_definitions():
    class Filter:
        def __init__(self, tree):
            self.tree = tree

    class Node(ToolParam):
        first: Filter
        second: Filter | None = None
        inner: "Node | None" = None

    node = {
        "anyOf": [{"$ref": "#/$defs/Word"}, {"type": "array", "items": {"$ref": "#/$defs/Node"}}]
    }
    schema = {"$ref": "#/$defs/Node", "$defs": {"Node": node, "Word": {"type": "string"}}}
    register_type(Filter, schema=schema, load=Filter, dump=lambda each: each.tree)
    assert len(json_schema(Node)["$defs"]) == 2
    assert parse_params(Node, {"first": "a", "inner": {"first": [["b"]]}}).inner.first.tree == [
        ["b"]
    ]
    assert [problem.path for problem in validate(Node, {"first": [[{}]]})] == ["first[0][0]"]
    with pytest.raises(DefinitionError, match=r"#/\$defs/Name"):
        schema = {"properties": {"a": {}, "b": {"$ref": "#/properties/a"}}}
        register_type(Filter, schema=schema, load=Filter, dump=str)
