"""References by base URI, anchor or JSON pointer. This module is slow to import.

A dynamic reference is resolved here, once, if it leads to the same node however it is reached.
"""

from collections.abc import Iterator
from typing import Any

import referencing.jsonschema
from referencing.exceptions import Unresolvable

from .._errors import DefinitionError
from .drafts import Draft
from .nodes import subschemas
from .values import Node, Schema

_DYNAMIC = ("$dynamicRef", "$recursiveRef")
_RECURSIVE = ""  # The name that a `$recursiveAnchor` is kept under.


class Resources:
    """The resources in one schema: its root, and each node that has an ``$id``.

    Attributes:
        targets: By the ``id`` of a node, what its ``$ref`` points to.
    """

    def __init__(self, root: Node, draft: Draft) -> None:
        self.targets: dict[int, Node] = {}
        self._root = root
        self._dynamic = [keyword for keyword in _DYNAMIC if keyword not in draft.unknown_keywords]
        self._specification = referencing.jsonschema.specification_with(draft.uri)
        # By name, and then by the id of the resource, the nodes that have a dynamic anchor.
        self._anchors: dict[str, dict[int, Schema]] = {}

    def walk(self) -> Iterator[tuple[Any, bool]]:
        """As `Resolver.walk`. Each dynamic reference is rewritten as a ``$ref``."""
        registry: referencing.Registry[Any] = referencing.Registry()
        create = self._specification.create_resource
        referred = [(self._root, registry.resolver_with_root(create(self._root)))]
        seen: set[int] = set()
        while referred:
            start, scope = referred.pop()
            nested, found = [(start, scope, start)], []
            while nested:
                node, scope, resource = nested.pop()
                if id(node) in seen:
                    continue
                seen.add(id(node))
                yield node, node is start and node is not self._root
                if not isinstance(node, dict):
                    continue
                node.pop("$schema", None)  # `referencing` would read the node by another draft.
                self._note_anchors(node, resource)
                found.append((node, scope))
                for child in self._children(node):
                    has_id = (inner := create(child)).id() is not None
                    nested.append(
                        (child, scope.in_subresource(inner), child if has_id else resource)
                    )
            for node, scope in found:
                referred += self._resolve(node, scope)

    def _children(self, node: Schema) -> list[Schema]:
        children = list(self._specification.subresources_of(node))
        if isinstance(needs := node.get("dependencies"), dict) and not self._dynamic:
            children += subschemas({"dependencies": needs})  # It misses those beside a list.
        return [child for child in children if isinstance(child, dict)]

    def _note_anchors(self, node: Schema, resource: Node) -> None:
        if "$dynamicRef" in self._dynamic and "$dynamicAnchor" in node:
            self._anchors.setdefault(node["$dynamicAnchor"], {})[id(resource)] = node
        if "$recursiveRef" in self._dynamic and node is resource and node.get("$recursiveAnchor"):
            self._anchors.setdefault(_RECURSIVE, {})[id(resource)] = node

    def _resolve(self, node: Schema, scope: Any) -> list[tuple[Any, Any]]:
        """Note the targets of a node's references, and return each with its own scope."""
        found = []
        for keyword in ("$ref", *self._dynamic):
            if keyword not in node:
                continue
            target, target_scope = self._look_up(scope, node[keyword])
            holder = node
            if keyword != "$ref":
                target = self._outermost(keyword, node[keyword], target)
                if "$ref" in node:
                    node.setdefault("allOf", []).append(holder := {})
                holder["$ref"] = node.pop(keyword)
            self.targets[id(holder)] = target
            found.append((target, target_scope))
        return found

    def _look_up(self, scope: Any, ref: Any) -> tuple[Any, Any]:
        try:
            uri, _, name = ref.partition("#")
            if name and name in self._anchors:
                # `referencing` would follow a dynamic anchor outwards, even for a plain `$ref`.
                resource = scope.lookup(f"{uri}#")
                if node := self._anchors[name].get(id(resource.contents)):
                    return node, resource.resolver
            found = scope.lookup(ref)
        except (Unresolvable, AttributeError, TypeError, ValueError):
            raise DefinitionError(
                f"the schema's $ref {ref!r} points to nothing in the schema. Nothing is fetched: "
                "put the definition under $defs"
            ) from None
        return found.contents, found.resolver

    def _outermost(self, keyword: str, ref: str, target: Node) -> Node:
        name = _RECURSIVE if keyword == "$recursiveRef" else ref.partition("#")[2]
        anchors = self._anchors.get(name, {})
        if len(anchors) == 1 or not any(node is target for node in anchors.values()):
            return target
        if id(self._root) in anchors:
            return anchors[id(self._root)]
        raise DefinitionError(
            f"the schema's {keyword} {ref!r} could lead to several anchors, depending on how it is "
            "reached, which is not supported; use a $ref, or put the anchor in the root schema"
        )
