"""Walking and describing the nodes of a JSON Schema 2020-12."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..._schema.values import Schema

_ONE = frozenset(
    {"items", "contains", "not", "if", "then", "else", "propertyNames", "contentSchema"}
)
# Their `true` and `false` are understood everywhere, unlike a boolean in any other place.
_REST = frozenset({"additionalProperties", "unevaluatedProperties", "unevaluatedItems"})
_LISTED = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_NAMED = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs"})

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
DEFS = "#/$defs/"


class Inexpressible(Exception):
    """A schema cannot be written in the form asked for. Each argument is a reason."""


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


def target(root: Schema, ref: str) -> Schema:
    """What a ``$ref`` of a canonical schema points to."""
    return without(root, "$defs") if ref == "#" else root["$defs"][ref.removeprefix(DEFS)]


def without(node: Schema, *keywords: str) -> Schema:
    return {keyword: setting for keyword, setting in node.items() if keyword not in keywords}


def types_of(node: Schema) -> list[str]:
    types = node.get("type", [])
    return [types] if isinstance(types, str) else types


def described(node: Schema, dropped: Mapping[str, Any]) -> Schema:
    """The node, with keywords that it cannot carry told in its description."""
    if not dropped:
        return node
    told = ", ".join(
        f"{keyword}: {json.dumps(setting, ensure_ascii=False, separators=(',', ':'))}"
        for keyword, setting in dropped.items()
    )
    return {**node, "description": f"{node.get('description', '')} ({told})".lstrip()}
