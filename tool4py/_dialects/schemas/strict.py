"""Schemas that the provider enforces while the model writes.

Objects are closed, and constraints that the provider lacks are stated in the description. What
would leave the model unable to say something that it needs to is `Inexpressible`.
"""

import re
from typing import Any

from ..._schema.nodes import ASSERTIONS, NEVER, NUMBER_RULES, STRING_RULES, types_of, without
from ..._schema.references import DEFS, resolve_local
from ..._schema.values import Schema, equality_key, has_type, type_name
from .merging import merge_all_of
from .nulls import admits_null, nullable
from .rules import StrictRules
from .unsupported import Inexpressible, with_keywords_described

_MAX_NODES = 20_000
_MAX_DEPTH = 64

_HINTS = frozenset({"default", "examples", "deprecated", "contentEncoding", "contentMediaType"})
_REST = ("additionalProperties", "unevaluatedProperties")
_STRUCTURE = frozenset(
    {"type", "enum", "const", "properties", "required", "items", "prefixItems", *_REST}
)
# These look at which keys are there, and in the required-and-nullable form all of them are.
_COUNTS_KEYS = ("dependentRequired", "dependentSchemas", "maxProperties", "not", "if")
_APPLIES_TO = {
    **dict.fromkeys(NUMBER_RULES, ("number", "integer")),
    **dict.fromkeys(STRING_RULES, ("string",)),
    **dict.fromkeys(["minItems", "maxItems"], ("array",)),
}


def strict_schema(root: Schema, rules: StrictRules) -> Schema:
    """A canonical schema under a provider's strict rules.

    Raises:
        Inexpressible: With a reason for each place that stands in the way.
    """
    return _StrictRewriter(root, rules).run()


class _TooLarge(Exception):
    """Merging references would not end, or not soon."""


class _StrictRewriter:
    def __init__(self, root: Schema, rules: StrictRules) -> None:
        self._root = root
        self._rules = rules
        self._definitions: dict[str, Schema] = {}
        self._open = {"#"}
        self._nulls: dict[str, bool] = {}
        self._reasons: list[str] = []
        self._nodes = self._depth = 0

    def run(self) -> Schema:
        try:
            root = merge_all_of(self._root, without(self._root, "$defs"))
            if root.keys() & {"anyOf", "oneOf", "enum", "const"}:
                raise Inexpressible("is a union, where strict mode needs one object")
            if not root.get("properties") and root.keys().isdisjoint({*_REST, "propertyNames"}):
                root["additionalProperties"] = False  # A tool without parameters.
            schema = self._node({**root, "type": "object"}, "")
        except Inexpressible as error:
            raise Inexpressible(f"the root {error}") from None
        except _TooLarge:
            raise Inexpressible("the root is too large or too deep, once merged") from None
        if self._reasons:
            raise Inexpressible(*dict.fromkeys(self._reasons))
        return {**schema, "$defs": self._definitions} if self._definitions else schema

    def _node(self, node: Schema, path: str) -> Schema:
        self._nodes += 1
        self._depth += 1
        if self._nodes > _MAX_NODES or self._depth > _MAX_DEPTH:
            raise _TooLarge
        try:
            return self._compile(node, path)
        except Inexpressible as error:
            # Go on, so that the programmer hears of every obstacle at once.
            self._reasons.append(f"{path or 'the root'} {error}")
            return {}
        finally:
            self._depth -= 1

    def _compile(self, node: Schema, path: str) -> Schema:
        while node.keys() & ASSERTIONS == {"allOf"} and len(node["allOf"]) == 1:
            node = node["allOf"][0] | without(node, "allOf")
        if node.keys() & ASSERTIONS == {"$ref"}:
            ref = self._reference(node["$ref"], path)
            # A $ref may have nothing beside it.
            wrapped = self._finish({"anyOf": [ref]}, without(node, "$ref"))
            return wrapped if len(wrapped) > 1 else ref
        node = merge_all_of(self._root, node)
        if "anyOf" in node or "oneOf" in node:
            return self._union(node, path)
        return self._finish(self._typed(node, path), node)

    def _reference(self, ref: str, path: str) -> Schema:
        name = ref.removeprefix(DEFS)
        if ref in self._open:
            if not self._rules.recursion:
                raise Inexpressible("is recursive")
        elif name not in self._definitions:
            self._open.add(ref)
            self._definitions[name] = self._node(resolve_local(self._root, ref), path)
            self._open.remove(ref)
        return {"$ref": ref}

    def _union(self, node: Schema, path: str) -> Schema:
        keyword = "anyOf" if "anyOf" in node else "oneOf"
        # Nothing may stand beside a union, so each branch takes a copy of it.
        shared = {key: node[key] for key in node if key in ASSERTIONS and key != keyword}
        if keyword == "oneOf":
            self._check_omissions(shared, "oneOf")
        branches: list[Schema] = []
        for branch in node[keyword]:
            if branch != NEVER:
                done = self._node({"allOf": [shared, branch]} if shared else branch, path)
                branches += done["anyOf"] if done.keys() == {"anyOf"} else [done]
        if not branches:
            raise Inexpressible("allows no value")
        union = self._finish({"anyOf": branches}, without(node, keyword, *shared))
        if keyword == "oneOf" and not _exclusive(branches):
            return with_keywords_described(union, {"oneOf": "exactly one alternative may match"})
        return union

    def _typed(self, node: Schema, path: str) -> Schema:
        if "const" in node or "enum" in node:
            return self._choices(node)
        types = types_of(node) or [
            name for name, sign in (("object", "properties"), ("array", "items")) if sign in node
        ]
        if not types:
            raise Inexpressible("has no type")
        result: Schema = {"type": types if len(types) > 1 else types[0]}
        if "object" in types:
            result |= self._object(node, path)
        if "array" in types:
            result["items"] = self._node(_item(node), f"{path}[]")
        return result

    def _choices(self, node: Schema) -> Schema:
        choices = [node["const"]] if "const" in node else node["enum"]
        choices = [value for value in choices if "type" not in node or _fits(value, node["type"])]
        if not choices:
            raise Inexpressible("has an enum with no value of its type")
        if any(isinstance(value, dict | list) for value in choices):
            raise Inexpressible("has an enum of objects or arrays")
        by_type: dict[str, list[Any]] = {}
        for value in choices:
            name = type_name(value)
            wider = name == "integer" and "number" in types_of(node)
            by_type.setdefault("number" if wider else name, []).append(value)
        if len(by_type) == 1:
            listed = {"const": choices[0]} if "const" in node else {"enum": choices}
            return {"type": next(iter(by_type)), **listed}
        if not self._rules.splits_enums:
            return {"type": list(by_type), "enum": choices}
        return {
            "anyOf": [
                {"type": name} if name == "null" else {"type": name, "enum": values}
                for name, values in by_type.items()
            ]
        }

    def _object(self, node: Schema, path: str) -> Schema:
        declared, required = node.get("properties", {}), node.get("required", [])
        rest = next((node[keyword] for keyword in _REST if keyword in node), None)
        closed = rest is False or rest == NEVER
        if node.get("patternProperties") or not (closed or (declared and rest is None)):
            raise Inexpressible("is a free-form object, and strict mode allows only named keys")
        for key in required:
            if declared.get(key, NEVER) == NEVER:
                raise Inexpressible(f"requires {key!r}, but gives it no type")
        for keyword in _COUNTS_KEYS:
            if keyword in node:
                self._check_omissions(node, keyword)
        properties = {}
        for key, child in declared.items():
            if child != NEVER:
                properties[key] = self._node(child, f"{path}.{key}" if path else key)
                if self._rules.all_required and key not in required:
                    properties[key] = nullable(properties[key])
        return {
            "properties": properties,
            "required": [key for key in properties if self._rules.all_required or key in required],
            "additionalProperties": False,
        }

    def _check_omissions(self, node: Schema, keyword: str) -> None:
        """Refuse a field whose absence matters, if ``null`` cannot stand for its absence."""
        if self._rules.all_required:
            for key, child in node.get("properties", {}).items():
                optional = key not in node.get("required", ())
                if optional and admits_null(self._root, child, self._nulls):
                    raise Inexpressible(f"has {keyword}, but {key!r} could never be left out")

    def _finish(self, result: Schema, node: Schema) -> Schema:
        """Add a node's description and constraints to its compiled structure."""
        if "description" in node:
            result["description"] = node["description"]
        dropped = {}
        for keyword, setting in node.items():
            if keyword in _STRUCTURE or not (keyword in ASSERTIONS or keyword in _HINTS):
                continue
            if self._keeps(keyword, setting, types_of(result)):
                result[keyword] = setting
            elif setting is not None:
                dropped[keyword] = setting
        return with_keywords_described(result, dropped)

    def _keeps(self, keyword: str, setting: Any, types: list[str]) -> bool:
        rules = self._rules
        if keyword in _APPLIES_TO and set(types).isdisjoint(_APPLIES_TO[keyword]):
            return False
        if keyword == "format" and rules.formats is not None and setting not in rules.formats:
            return False
        if keyword == "pattern" and re.search(rules.bad_patterns, setting.replace("\\\\", "_")):
            return False
        if keyword == "minItems" and rules.max_min_items is not None:
            return bool(setting <= rules.max_min_items)
        return keyword in rules.kept


def _fits(value: object, types: str | list[str]) -> bool:
    whole = isinstance(value, float) and value.is_integer()
    return has_type(value, types) or (whole and has_type(0, types))


def _item(node: Schema) -> Schema:
    """The one node that all of an array's items match."""
    leading = node.get("prefixItems", [])
    ends = leading and node.get("maxItems", len(leading) + 1) <= len(leading)
    items: list[Schema] = leading if ends else [*leading, node.get("items", {})]
    if len(set(map(equality_key, items))) > 1:
        raise Inexpressible("is a tuple of different types")
    return items[0]


def _exclusive(branches: list[Schema]) -> bool:
    """Whether their types or a tag plainly keep any two branches from matching one value."""
    types = [name.replace("integer", "number") for b in branches for name in types_of(b)]
    if all(map(types_of, branches)) and len(set(types)) == len(types):
        return True

    def differ(nodes: list[Schema]) -> bool:
        return len({equality_key(node["const"]) for node in nodes if "const" in node}) == len(nodes)

    return differ(branches) or any(
        differ([branch.get("properties", {}).get(key, {}) for branch in branches])
        for key in branches[0].get("required", ())
    )
