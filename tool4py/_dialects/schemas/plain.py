"""Schemas that the provider does not enforce. No change here refuses a value that was valid."""

from ..._schema.nodes import rebuilt, types_of, without
from ..._schema.values import Schema
from .merging import inline_refs
from .rules import PlainRules
from .unsupported import with_keywords_described


def plain_schema(root: Schema, rules: PlainRules) -> Schema:
    """A canonical schema with an object for its root, under a provider's rules."""

    def adapt(source: Schema) -> Schema:
        dropped = {key: setting for key, setting in source.items() if key in rules.described}
        node = without(source, *dropped, *rules.removed)
        if rules.respells:
            _respell(node)
        if rules.needs_items and ("array" in types_of(node) or "prefixItems" in node):
            node.setdefault("items", {})
        if rules.declares_required and "object" in types_of(node):
            _declare_required(node)
        return with_keywords_described(rebuilt(node, adapt), dropped)

    return adapt(inline_refs(root) if rules.inline else root)


def _respell(node: Schema) -> None:
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "oneOf" in node and "anyOf" in node:
        node["allOf"] = [*node.get("allOf", ()), {"anyOf": node.pop("oneOf")}]
    elif "oneOf" in node:
        node["anyOf"] = node.pop("oneOf")


def _declare_required(node: Schema) -> None:
    declared = node.get("properties", {})
    if missing := [key for key in node.get("required", ()) if key not in declared]:
        rest = node.get("additionalProperties")
        applies = isinstance(rest, dict) and "patternProperties" not in node
        node["properties"] = declared | dict.fromkeys(missing, rest if applies else {})
