"""Writing as one node what a canonical schema says with ``allOf`` or ``$ref``."""

from collections.abc import Callable
from itertools import count
from typing import Any

from ..._schema.nodes import ASSERTIONS, rebuilt, types_of, without
from ..._schema.references import resolve_local
from ..._schema.values import Schema, equality_key
from .unsupported import Inexpressible

# Shared references can double a schema at each level, so following them is limited.
_MAX_NODES = 2000
_MAX_DEPTH = 32

# Keywords that are read together, and so change their meaning when two nodes each give some.
_GROUPS = [
    ("if", "then", "else"),
    ("contains", "minContains", "maxContains"),
    ("prefixItems", "items"),
]


def inline_refs(root: Schema) -> Schema:
    """The schema without references; or as it is, if it is recursive or would grow too large."""
    if "$defs" not in root:
        return root
    nodes = count()

    def expand(node: Schema, trail: tuple[str, ...]) -> Schema:
        if next(nodes) > _MAX_NODES or len(trail) > _MAX_DEPTH or node.get("$ref") in trail:
            raise Inexpressible
        own = rebuilt(without(node, "$ref", "$defs"), lambda child: expand(child, trail))
        if "$ref" not in node:
            return own
        found = expand(resolve_local(root, node["$ref"]), (*trail, node["$ref"]))
        if own.keys() & ASSERTIONS:
            return {**own, "allOf": [*own.get("allOf", ()), found]}
        return found | own

    try:
        return expand(root, ("#",))
    except Inexpressible:
        return root


def merge_all_of(root: Schema, node: Schema) -> Schema:
    """The node with its ``$ref`` and ``allOf`` merged in.

    Raises:
        Inexpressible: The parts disagree in a way that one node cannot say.
    """
    result: Schema = {}
    parts, seen = [node], set()
    for part in parts:
        result = _merged(result, without(part, "allOf", "$ref"))
        parts += part.get("allOf", ())
        if "$ref" in part and part["$ref"] not in seen:
            seen.add(part["$ref"])
            parts.append(resolve_local(root, part["$ref"]))
    return result


def _merged(first: Schema, second: Schema) -> Schema:
    for group in _GROUPS:
        ours, theirs = (
            {key: node[key] for key in group if key in node} for node in (first, second)
        )
        if ours and theirs and ours.keys() != theirs.keys():
            raise Inexpressible(f"has parts that disagree on {group[0]}")
    for one, other in ((first, second), (second, first)):
        unknown = other.get("properties", {}).keys() - one.get("properties", {}).keys()
        if unknown and one.get("additionalProperties", True) is not True:
            raise Inexpressible("has parts that disagree on additionalProperties")
    result = dict(first)
    for keyword, setting in second.items():
        if keyword not in first:
            result[keyword] = setting
        elif keyword in ASSERTIONS and equality_key(setting) != equality_key(first[keyword]):
            if keyword not in _BOTH:
                raise Inexpressible(f"has parts that disagree on {keyword}")
            result[keyword] = _BOTH[keyword](first[keyword], setting)
    return result


def _common_types(first: Any, second: Any) -> str | list[str]:
    ours, theirs = types_of({"type": first}), types_of({"type": second})
    common = [name for name in ours if name in theirs]
    numeric = {"integer", "number"}
    if numeric & set(ours) and numeric & set(theirs) and not numeric & set(common):
        common.append("integer")
    if not common:
        raise Inexpressible("has parts that disagree on type")
    return common if len(common) > 1 else common[0]


def _common_choices(first: list[Any], second: list[Any]) -> list[Any]:
    theirs = set(map(equality_key, second))
    return [choice for choice in first if equality_key(choice) in theirs]


def _all_properties(first: Schema, second: Schema) -> Schema:
    shared = {key: {"allOf": [first[key], second[key]]} for key in first if key in second}
    return first | second | shared


_BOTH: dict[str, Callable[[Any, Any], Any]] = {
    "type": _common_types,
    "enum": _common_choices,
    "properties": _all_properties,
    "items": lambda first, second: {"allOf": [first, second]},
    "required": lambda first, second: list(dict.fromkeys(first + second)),
    **dict.fromkeys(["minimum", "exclusiveMinimum", "minLength", "minItems"], max),
    **dict.fromkeys(["maximum", "exclusiveMaximum", "maxLength", "maxItems"], min),
}
