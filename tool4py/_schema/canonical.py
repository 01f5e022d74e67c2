"""Any draft of JSON Schema, rewritten as 2020-12 with the same meaning.

In the result every ``$ref`` is ``#`` or names an entry of the root's ``$defs``, and nodes are
dicts, never booleans. ``#`` is used only where the root is a simple object, which stays one.
"""

import re
from collections import deque
from typing import Any

from .nodes import ASSERTIONS, NEVER, is_simple_object, rebuilt, without
from .references import DEFS, NonLocalReference, Resolver
from .values import Node, Schema

_DYNAMIC_REFS = frozenset({"$dynamicRef", "$recursiveRef"})
_BOOKKEEPING = frozenset(
    {"$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"}
    | {"$comment", "$defs", "definitions"}
)


def canonical(schema: Schema) -> Schema:
    """The schema in canonical form, without the definitions that nothing refers to."""
    try:
        return _Canonicalizer(Resolver(schema)).run()
    except NonLocalReference:
        from .compiled import CompiledSchema

        return _Canonicalizer(CompiledSchema(schema, trusted=True).resolver).run()


class _Canonicalizer:
    def __init__(self, resolver: Resolver) -> None:
        self._root: Schema = resolver.root
        self._resolver = resolver
        # A keyword that meant nothing in the schema's own draft must not start to.
        self._ignored = _BOOKKEEPING | resolver.draft.unknown_keywords
        self._refs = {id(self._root): "#"} if is_simple_object(self._root) else {}
        self._names: set[str] = set()
        self._waiting: deque[tuple[str, Any]] = deque()

    def run(self) -> Schema:
        root = self._node(self._root)
        definitions = {}
        while self._waiting:
            name, node = self._waiting.popleft()
            definitions[name] = self._node(node)
        return {**root, "$defs": definitions} if definitions else root

    def _node(self, source: Node) -> Schema:
        if isinstance(source, bool):
            return {} if source else dict(NEVER)
        has_own_base = source is not self._root and source.keys() & {"$id", "id"}
        if has_own_base and not self._resolver.is_complete:
            raise NonLocalReference  # Beneath this node, `#` no longer means the root.
        node = {key: setting for key, setting in source.items() if key not in self._ignored}
        if not _DYNAMIC_REFS.isdisjoint(node):
            raise NonLocalReference
        if "$ref" in node and self._resolver.draft.ignores_ref_siblings:
            node = without(node, *ASSERTIONS - {"$ref"}, "dependencies")
        for upgrade in (_upgrade_bounds, _upgrade_items, _upgrade_dependencies):
            upgrade(node)
        node = rebuilt(node, self._node)
        return {**without(node, "$ref"), "$ref": self._ref(source)} if "$ref" in node else node

    def _ref(self, source: Schema) -> str:
        found = self._resolver.target(source)
        if id(found) not in self._refs:
            last = re.split("[/#]", source["$ref"])[-1]
            name = stem = re.sub(r"[^A-Za-z0-9_.-]", "_", last) or "root"
            while name in self._names:
                name = f"{stem}_{len(self._names)}" if name == stem else f"{name}_"
            self._names.add(name)
            self._refs[id(found)] = DEFS + name
            self._waiting.append((name, found))
        return self._refs[id(found)]


def _upgrade_bounds(node: Schema) -> None:
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)


def _upgrade_items(node: Schema) -> None:
    rest = node.pop("additionalItems", None)
    if isinstance(node.get("items"), list):
        if leading := node.pop("items"):
            node["prefixItems"] = leading
        if rest is not None:
            node["items"] = rest
    if node.get("items") is False:
        del node["items"]
        length = len(node.get("prefixItems", ()))
        node["maxItems"] = min(length, node.get("maxItems", length))


def _upgrade_dependencies(node: Schema) -> None:
    for key, needs in node.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        node.setdefault(keyword, {})[key] = needs
