"""A root that is one object, as every provider demands, and refuses nothing that was valid."""

import contextlib
from typing import Any

import attrs

from ..._schema.nodes import ASSERTIONS, COMPOSITE, rebuilt, types_of, without
from ..._schema.references import resolve_local
from ..._schema.values import Schema, equality_key
from .merging import inline_refs, merge_all_of
from .unsupported import Inexpressible, with_keywords_described


def object_root(root: Schema) -> Schema:
    """A canonical schema whose root has ``properties``, and no union or reference."""
    if not root.keys().isdisjoint(COMPOSITE):
        root = inline_refs(root)
        with contextlib.suppress(Inexpressible):
            root = merge_all_of(root, root)
    if not root.keys().isdisjoint(COMPOSITE):
        root = _flattened(root)
    return {**root, "type": "object", "properties": root.get("properties", {})}


@attrs.frozen
class _Outline:
    """What is true of every object that a node accepts.

    Attributes:
        members: For each key, nodes of which its value matches at least one.
        closed: There are no other keys.
    """

    members: dict[str, list[Schema]]
    required: list[str]
    closed: bool


def _flattened(root: Schema) -> Schema:
    outline = _outline(root, root, {})
    # `unevaluatedProperties` would refuse the keys that only the branches knew.
    moved = [key for key in (*COMPOSITE, "unevaluatedProperties") if key in root]
    flat = without(root, *moved, "discriminator")
    flat["properties"] = {
        key: nodes[0] if len(nodes) == 1 else {"anyOf": nodes}
        for key, nodes in outline.members.items()
    }
    if outline.required:
        flat["required"] = outline.required
    if outline.closed:
        flat["additionalProperties"] = False
    return with_keywords_described(flat, _assertions_only({key: root[key] for key in moved}))


def _assertions_only(node: Schema) -> Schema:
    """A node without the prose, which the flattened properties already carry."""
    return rebuilt({key: node[key] for key in node if key in ASSERTIONS}, _assertions_only)


def _outline(root: Schema, node: Schema, known: dict[str, _Outline]) -> _Outline:
    parts = [
        _Outline(
            {key: [child] for key, child in node.get("properties", {}).items()},
            node.get("required", []),
            node.get("additionalProperties") is False and "patternProperties" not in node,
        ),
        *(_outline(root, part, known) for part in node.get("allOf", ())),
    ]
    if ref := node.get("$ref"):
        if ref not in known:
            known[ref] = _outline(root, resolve_local(root, ref), known)
        parts.append(known[ref])
    for keyword in ("anyOf", "oneOf"):
        branches = [b for b in node.get(keyword, ()) if "object" in (types_of(b) or ["object"])]
        if branches:
            parts.append(_either([_outline(root, branch, known) for branch in branches]))
    members: dict[str, list[Schema]] = {}
    for part in parts:
        # Every part holds, so any one's nodes will do: take the first that say something.
        members |= {
            key: nodes for key, nodes in part.members.items() if {} in members.get(key, [{}])
        }
    required = list(dict.fromkeys(key for part in parts for key in part.required))
    return _Outline(members, required, any(part.closed for part in parts))


def _either(branches: list[_Outline]) -> _Outline:
    members = {}
    for key in dict.fromkeys(key for branch in branches for key in branch.members):
        nodes: dict[Any, Schema] = {}
        for branch in branches:
            # An open branch that does not name the key takes any value for it.
            for node in branch.members.get(key, [] if branch.closed else [{}]):
                nodes.setdefault(equality_key(node), node)
        members[key] = list(nodes.values())
    required = [key for key in branches[0].required if all(key in b.required for b in branches)]
    return _Outline(members, required, all(branch.closed for branch in branches))
