"""Any draft of JSON Schema, rewritten as 2020-12 with the same meaning.

In the result every ``$ref`` is ``#`` or names an entry of the root's ``$defs``, and nodes are
dicts, never booleans. ``#`` is used only where the root is a simple object, which stays one.
"""

import re
from collections import deque
from collections.abc import Callable
from typing import Any

from ..._schema.values import Schema
from .nodes import ASSERTIONS, DEFS, NEVER, rebuilt, without
from .root import is_simple

_REFS = ("$ref", "$dynamicRef", "$recursiveRef")
_BOOKKEEPING = frozenset(
    {"$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"}
    | {"$comment", "$defs", "definitions"}
)
_DRAFTS = {"draft-04": 4, "draft-06": 6, "draft-07": 7, "2019-09": 2019}
# The first and last draft of a keyword. In others it means nothing, and must not start to.
_LIFETIMES = {
    **dict.fromkeys(["const", "contains", "propertyNames"], (6, 2020)),
    **dict.fromkeys(["if", "then", "else"], (7, 2020)),
    **dict.fromkeys(["dependentRequired", "dependentSchemas"], (2019, 2020)),
    **dict.fromkeys(["minContains", "maxContains"], (2019, 2020)),
    **dict.fromkeys(["unevaluatedProperties", "unevaluatedItems"], (2019, 2020)),
    **dict.fromkeys(["prefixItems", "$dynamicRef"], (2020, 2020)),
    "$recursiveRef": (2019, 2019),
    "additionalItems": (4, 2019),
    "dependencies": (4, 7),
}
_SIMPLE_REF = re.compile(r"#(?:/(\$defs|definitions)/([\w.-]+))?")


class _NeedsResolver(Exception):
    """A reference takes more than a look in the root's definitions."""


def canonical(schema: Schema) -> Schema:
    """The schema in canonical form, less the definitions that nothing refers to."""
    uri = str(schema.get("$schema"))
    draft = next((number for name, number in _DRAFTS.items() if name in uri), 2020)
    try:
        return _Rewriter(schema, draft, None).run()
    except _NeedsResolver:
        from ..._arguments.judge import Judge  # Slow to import, and typed tools never need it.

        judge = Judge(schema, trusted=True)
        assert isinstance(judge.root, dict)
        return _Rewriter(judge.root, draft, judge.target).run()


class _Rewriter:
    def __init__(self, root: Schema, draft: int, resolve: Callable[[Schema], Any] | None) -> None:
        self._root = root
        self._draft = draft
        self._resolve = resolve
        self._ignored = _BOOKKEEPING | {
            keyword for keyword, (first, last) in _LIFETIMES.items() if not first <= draft <= last
        }
        self._refs = {id(root): "#"} if is_simple(root) else {}
        self._names: set[str] = set()
        self._waiting: deque[tuple[str, Any]] = deque()

    def run(self) -> Schema:
        root = self._node(self._root)
        definitions = {}
        while self._waiting:
            name, node = self._waiting.popleft()
            definitions[name] = self._node(node)
        return {**root, "$defs": definitions} if definitions else root

    def _node(self, source: Schema | bool) -> Schema:
        if isinstance(source, bool):
            return {} if source else dict(NEVER)
        if not self._resolve and source is not self._root and source.keys() & {"$id", "id"}:
            raise _NeedsResolver
        node = {key: setting for key, setting in source.items() if key not in self._ignored}
        if "$ref" in node and self._draft <= 7:
            # These drafts ignore whatever stands beside a $ref.
            node = without(node, *ASSERTIONS - {"$ref"}, "dependencies")
        for upgrade in (_upgrade_bounds, _upgrade_items, _upgrade_dependencies):
            upgrade(node)
        node = rebuilt(node, self._node)
        for keyword in _REFS:
            if keyword in node:
                ref = self._ref(source, keyword)
                return {**without(node, *_REFS), "$ref": ref}
        return node

    def _ref(self, source: Schema, keyword: str) -> str:
        found = self._root if keyword == "$recursiveRef" else self._find(source, source[keyword])
        if id(found) not in self._refs:
            last = re.split("[/#]", source[keyword])[-1]
            name = stem = re.sub(r"[^A-Za-z0-9_.-]", "_", last) or "root"
            while name in self._names:
                name = f"{stem}_{len(self._names)}" if name == stem else f"{name}_"
            self._names.add(name)
            self._refs[id(found)] = DEFS + name
            self._waiting.append((name, found))
        return self._refs[id(found)]

    def _find(self, source: Schema, ref: str) -> Any:
        if self._resolve:
            return self._resolve(source)
        match = _SIMPLE_REF.fullmatch(ref)
        if not match or (match[1] and match[2] not in self._root.get(match[1], ())):
            raise _NeedsResolver
        return self._root[match[1]][match[2]] if match[1] else self._root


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
