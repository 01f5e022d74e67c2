"""The keywords of JSON Schema 2020-12, and walking from a node to its subschemas."""

from collections.abc import Callable, Iterator
from typing import Any

from .patterns import compile_pattern
from .values import Schema

_ONE = frozenset(
    {"items", "contains", "not", "if", "then", "else", "propertyNames", "contentSchema"}
)
# Their `true` and `false` are understood everywhere, unlike a boolean in any other place.
_REST = frozenset({"additionalProperties", "unevaluatedProperties", "unevaluatedItems"})
_LISTED = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_NAMED = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs"})
_NAMED_IN_ANY_DRAFT = _NAMED | {"definitions", "dependencies"}
_APPLIED_IN_ANY_DRAFT = _ONE | _REST | _LISTED | {"additionalItems"}

NUMBER_RULES = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
STRING_RULES = frozenset({"minLength", "maxLength", "pattern", "format"})
ARRAY_RULES = frozenset({"minItems", "maxItems", "uniqueItems", "minContains", "maxContains"})
OBJECT_RULES = frozenset({"required", "dependentRequired", "minProperties", "maxProperties"})
ASSERTIONS = frozenset({"$ref", "type", "enum", "const"}).union(
    _ONE, _REST, _LISTED, _NAMED - {"$defs"}, NUMBER_RULES, STRING_RULES, ARRAY_RULES, OBJECT_RULES
)
NEVER: Schema = {"not": {}}
COMPOSITE = ("$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const")


def rebuilt(node: Schema, change: Callable[[Any], Schema]) -> Schema:
    """A copy of a node, with a change made to each node directly beneath it."""
    copy = dict(node)
    for keyword, setting in node.items():
        if keyword in _NAMED:
            copy[keyword] = {name: change(child) for name, child in setting.items()}
        elif keyword in _LISTED:
            copy[keyword] = [change(child) for child in setting]
        elif keyword in _ONE or (keyword in _REST and isinstance(setting, dict)):
            copy[keyword] = change(setting)
    return copy


def children(node: Schema) -> Iterator[Schema]:
    """The nodes directly beneath one, definitions included."""
    for keyword, setting in node.items():
        if keyword in _NAMED:
            yield from setting.values()
        elif keyword in _LISTED:
            yield from setting
        elif keyword in _ONE | _REST and isinstance(setting, dict):
            yield setting


def subschemas(node: Schema) -> Iterator[Any]:
    """The nodes directly beneath one that may be of any draft, definitions included."""
    for keyword, setting in node.items():
        if keyword in _NAMED_IN_ANY_DRAFT and isinstance(setting, dict):
            yield from (child for child in setting.values() if not isinstance(child, list))
        elif keyword in _APPLIED_IN_ANY_DRAFT:
            yield from setting if isinstance(setting, list) else [setting]


def without(node: Schema, *keywords: str) -> Schema:
    return {keyword: setting for keyword, setting in node.items() if keyword not in keywords}


def types_of(node: Schema) -> list[str]:
    types = node.get("type", [])
    return [types] if isinstance(types, str) else types


def is_simple_object(node: Schema) -> bool:
    """Whether a node is one object, with no union, reference or fixed value."""
    return node.get("type") == "object" and node.keys().isdisjoint(COMPOSITE)


# The next three give booleans only if the schema has them, which a canonical one does not.


def property_nodes(node: Schema, key: str) -> list[Any]:
    """The nodes that ``properties`` and ``patternProperties`` apply to a key's value."""
    named = [node["properties"][key]] if key in node.get("properties", ()) else []
    if not (patterns := node.get("patternProperties")):
        return named
    return named + [child for pattern, child in patterns.items() if compile_pattern(pattern)(key)]


def member_nodes(node: Schema, key: str) -> list[Any]:
    """The nodes, other than ``true``, that a node applies to a key's value."""
    found = property_nodes(node, key) or [node.get("additionalProperties", True)]
    return [child for child in found if child is not True]


def item_nodes(node: Schema, position: int, has_prefix_items: bool = True) -> list[Any]:
    """The nodes, other than ``true``, that a node applies to an array's item."""
    leading = node.get("prefixItems", ()) if has_prefix_items else ()
    rest = node.get("items", True)
    if isinstance(rest, list):  # A tuple, as the drafts before 2020-12 write it.
        leading, rest = rest, node.get("additionalItems", True)
    child = leading[position] if position < len(leading) else rest
    return [] if child is True else [child]
