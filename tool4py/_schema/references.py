"""Resolving ``$ref``. Nothing is ever fetched."""

import re
from collections.abc import Iterator
from typing import Any

from .._errors import DefinitionError
from .drafts import draft_of
from .nodes import subschemas
from .values import Node, Schema

DEFS = "#/$defs/"

_LOCAL_REF = re.compile(r"#/(\$defs|definitions)/([\w.-]+)")


class NonLocalReference(Exception):
    """A reference cannot be resolved by a look in the root's definitions."""


def resolve_local(root: Schema, ref: str) -> Schema:
    """The root, or the definition in it, that a ``$ref`` names. A canonical schema has no others.

    Raises:
        NonLocalReference: The reference is of another form, or there is no such definition.
    """
    if ref == "#":
        return root
    match = _LOCAL_REF.fullmatch(ref)
    if not match or match[2] not in root.get(match[1], ()):
        raise NonLocalReference(ref)
    definition: Schema = root[match[1]][match[2]]
    return definition


class Resolver:
    """Finds what each ``$ref`` in one schema points to.

    A new resolver knows only local references, which are all that a typed tool has. `walk`
    resolves the rest (anchors, base URIs and JSON pointers) with the ``referencing`` library,
    which is slow to import. The resolver of a `CompiledSchema` has done so.

    Attributes:
        root: The schema.
        draft: The draft that it is written in.
        is_complete: Whether every reference has been resolved by `walk`.

    Raises:
        DefinitionError: The schema names a draft that is not supported.
    """

    def __init__(self, root: Node) -> None:
        self.root: Any = root
        self.draft = draft_of(root)
        self.is_complete = False
        self._targets: dict[int, Node] = {}

    @property
    def has_references(self) -> bool:
        """After a walk, whether the schema has any."""
        return bool(self._targets)

    def target(self, node: Schema) -> Node:
        """The node that this one's ``$ref`` points to.

        Raises:
            NonLocalReference: The reference is not local, and `walk` has not resolved it.
        """
        if self.is_complete:
            return self._targets[id(node)]
        return resolve_local(self.root, node["$ref"])

    def walk_locally(self) -> Iterator[Schema]:
        """Do what `walk` does, for a valid schema that has no identifier or anchor.

        Raises:
            NonLocalReference: A reference is not local, so it takes `walk` after all.
        """
        pending = [self.root]
        while pending:
            if isinstance(node := pending.pop(), dict):
                yield node
                if "$ref" in node:
                    self._targets[id(node)] = resolve_local(self.root, node["$ref"])
                pending += subschemas(node)
        self.is_complete = True

    def walk(self) -> Iterator[tuple[Any, bool]]:
        """Visit every reachable node, and resolve its references once the caller has seen it.

        Yields:
            Each node, and whether only a ``$ref`` leads to it, as under an unknown keyword.

        Raises:
            DefinitionError: A reference cannot be resolved, or not to one place.
        """
        from .resources import Resources

        resources = Resources(self.root, self.draft)
        yield from resources.walk()
        self._targets = resources.targets
        self.is_complete = True

    def check_loops(self) -> None:
        """After a `walk`, refuse a ``$ref`` that comes back to itself for the same value.

        Raises:
            DefinitionError: There is one, so validation would never end.
        """
        cleared: set[int] = set()

        def visit(node: object, trail: set[int]) -> None:
            if not isinstance(node, dict) or id(node) in cleared:
                return
            if id(node) in trail:
                raise DefinitionError(
                    "the schema has a $ref that leads only back to itself; a schema may refer to "
                    "itself only inside a property or an item"
                )
            parts = [self._targets.get(id(node)), *map(node.get, ("not", "if", "then", "else"))]
            for keyword in ("allOf", "anyOf", "oneOf"):
                parts += node.get(keyword, ())
            for keyword in {"dependentSchemas", "dependencies"} - self.draft.unknown_keywords:
                parts += node.get(keyword, {}).values()
            for part in parts:
                visit(part, trail | {id(node)})
            cleared.add(id(node))

        # Every loop passes through the target of some reference.
        for target in self._targets.values():
            visit(target, set())
