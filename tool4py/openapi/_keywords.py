"""The keywords of a document's schema that hold no other schema, and the ways to say null."""

import functools
import math
from collections.abc import Callable
from typing import Any

from tool4py import DefinitionError, validate

from ._document import Json, Unsupported, as_list, as_object

_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "integer": (int, float),
    "number": (int, float),
    "string": (str,),
}
_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = {
    f"{end}{what}"
    for end in ("min", "max")
    for what in ("Length", "Items", "Properties", "Contains")
}
_TEXTS = ("description", "format", "contentEncoding", "contentMediaType")
FOR_MEMBERS = ("items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems")
CONDITIONS = ("not", "if", "then", "else", "contains", "propertyNames")
COMBINATORS = {"allOf", "anyOf", "oneOf", "if", "dependentSchemas"}
ON_OTHER_KEYS = {"additionalProperties", "unevaluatedProperties", "patternProperties"}
_OF_OBJECTS = {"type", "properties", "required"}
ASSERTIONS = {"enum", "const", "pattern", "format", "prefixItems", "uniqueItems", "$ref"}.union(
    _NUMBERS, _COUNTS, FOR_MEMBERS, CONDITIONS, COMBINATORS, ON_OTHER_KEYS, _OF_OBJECTS
) | {"dependentRequired"}


def plain_keywords(node: Json, warnings: dict[str, None]) -> Json:
    """The keywords that hold no schema. Examples and extensions would only cost tokens."""
    converted: Json = {}
    for key, value in node.items():
        if key in _TEXTS:
            if isinstance(value, str) and value.strip():
                converted[key] = value.strip()
        elif key == "type":
            converted |= _type(value)
        elif key in _NUMBERS or key in _COUNTS:
            if not isinstance(value, bool | None):
                converted[key] = _number(key, value)
        elif key in ("uniqueItems", "deprecated", "writeOnly"):
            if value is True:
                converted[key] = True
        elif key in ("const", "default"):
            converted[key] = value
        elif key == "enum" and value is not None:
            if as_list(value, "'enum'"):
                converted[key] = value
            else:
                warnings["an enum is empty, so it is not enforced"] = None
        elif key == "pattern":
            if is_pattern(str(value)):
                converted[key] = str(value)
            else:
                warnings[f"the pattern {value!r} is invalid, so it is not enforced"] = None
        elif key == "dependentRequired":
            needs = as_object(value, repr(key)).items()
            converted[key] = {k: sorted({*map(str, as_list(v, repr(key)))}) for k, v in needs}
        elif key in ("$dynamicRef", "$recursiveRef", "dependencies"):
            raise Unsupported(f"a schema uses {key}, which is not supported")
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if node.get(flag) is True and bound in converted:
            converted[flag] = converted.pop(bound)
    if converted.get("format") in ("int32", "int64", "float", "double"):
        del converted["format"]
    if "const" in node and "description" not in converted and node.get("title"):
        converted["description"] = str(node["title"])  # It is the name of a choice.
    return converted


def with_usable_enum(node: Json) -> Json:
    """Many documents have an enum that contradicts its type, so that no value would pass both."""
    choices, kind = node.get("enum"), node.get("type")
    if not (isinstance(choices, list) and isinstance(kind, str) and kind in _PYTHON_TYPES):
        return node
    if all(each is None or type(each) in _PYTHON_TYPES[kind] for each in choices):
        return node
    if kind == "array" and isinstance(items := node.get("items") or {}, dict):
        rest = {key: value for key, value in node.items() if key != "enum"}
        return {**rest, "items": {"enum": choices, **items}}
    return {key: value for key, value in node.items() if key != "type"}


def _type(value: object) -> Json:
    names = value if isinstance(value, list) else [value]
    # YAML reads the word null as the value.
    types = list(dict.fromkeys("null" if name is None else str(name) for name in names))
    if types == ["file"]:
        return {"type": "string", "format": "binary"}
    if unknown := [name for name in types if name not in _TYPES]:
        raise Unsupported(f"a schema has the type {unknown[0]!r}, which JSON does not have")
    return {"type": types[0] if len(types) == 1 else types} if types else {}


def _number(key: str, value: object) -> int | float:
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        if key in _COUNTS and value >= 0 and value == int(value):
            return int(value)
        if key in _NUMBERS and (key != "multipleOf" or value > 0):
            return value
    raise Unsupported(f"a schema has {value!r} as its {key}")


@functools.lru_cache(maxsize=1024)
def is_pattern(pattern: str) -> bool:
    try:
        validate({"pattern": pattern}, {})
    except DefinitionError:
        return False
    return True


def _types_of(node: Json) -> list[Any]:
    types = node.get("type", [])
    return types if isinstance(types, list) else [types]


def names_null(node: Json) -> bool:
    if node.get("nullable") is True or node.get("x-nullable") is True:
        return True
    choices = node["enum"] if isinstance(node.get("enum"), list) else []
    return None in choices or any(name in ("null", None) for name in _types_of(node))


def with_null(node: Json) -> Json:
    if node.keys() & {"$ref", "const", "not", *COMBINATORS}:
        notes: Json = {key: node[key] for key in ("description", "default") if key in node}
        rest = {key: value for key, value in node.items() if key not in notes}
        branches = rest["anyOf"] if rest.keys() == {"anyOf"} else [rest]
        return {
            **notes,
            "anyOf": [*branches, *[{"type": "null"}] * ({"type": "null"} not in branches)],
        }
    if "type" in node and "null" not in _types_of(node):
        node = {**node, "type": [*_types_of(node), "null"]}
    return {**node, "enum": [*node["enum"], None]} if None not in node.get("enum", [None]) else node


def without_null(node: Json) -> Json:
    node = {key: value for key, value in node.items() if key != "default" or value is not None}
    is_not_null: dict[str, Callable[[Any], bool]] = {
        "type": lambda name: name != "null",
        "enum": lambda value: value is not None,
        "anyOf": lambda branch: branch.get("type") != "null",
    }
    for key, keeps in is_not_null.items():
        if isinstance(node.get(key), list):
            node[key] = list(filter(keeps, node[key])) or node[key]
    if len(_types_of(node)) == 1:
        [node["type"]] = _types_of(node)
    if len(node.get("anyOf", ())) == 1 and node.keys() & ASSERTIONS == {"anyOf"}:
        return {**node.pop("anyOf")[0], **node}
    return node
