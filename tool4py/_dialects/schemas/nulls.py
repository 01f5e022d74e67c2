"""``null``, which stands for "left out" where a provider makes every field required."""

from ..._schema.nodes import types_of, without
from ..._schema.references import resolve_local
from ..._schema.values import Schema

_NULL = {"type": "null"}


def nullable(node: Schema) -> Schema:
    """A strict node that allows ``null`` as well."""
    if "type" not in node:
        branches = node.get("anyOf", [node])
        if any("null" in types_of(branch) for branch in branches):
            return node
        return {**without(node, "$ref"), "anyOf": [*branches, dict(_NULL)]}
    if "null" in types_of(node):
        return node
    result = {**without(node, "const"), "type": [*types_of(node), "null"]}
    if "const" in node or "enum" in node:
        result["enum"] = [*node.get("enum", [node.get("const")]), None]
    return result


def admits_null(root: Schema, node: Schema, known: dict[str, bool]) -> bool:
    """Whether a canonical node takes ``null``. `known` remembers the answer for each reference."""

    def admits(child: Schema) -> bool:
        return admits_null(root, child, known)

    ref = node.get("$ref")
    if ref and ref not in known:
        known[ref] = admits(resolve_local(root, ref))
    return (
        (not ref or known[ref])
        and "null" in (types_of(node) or ["null"])
        and None in node.get("enum", [None])
        and node.get("const") is None
        and all(map(admits, node.get("allOf", ())))
        and ("anyOf" not in node or any(map(admits, node["anyOf"])))
        and ("oneOf" not in node or sum(map(admits, node["oneOf"])) == 1)
        and not ("not" in node and admits(node["not"]))
    )
