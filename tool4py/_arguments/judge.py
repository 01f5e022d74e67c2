"""A JSON Schema, checked and linked, and ready to judge values.

It imports jsonschema, which is slow to load and which a typed tool needs only for a bad call.
"""

import functools
import json
from typing import Any

import jsonschema
import referencing
import referencing.exceptions
import referencing.jsonschema

from .._errors import DefinitionError
from .._schema.values import Schema
from .hearing import Hearing, Node
from .patterns import compile_pattern
from .wording import clip, format_path

_DRAFTS: dict[str, Any] = {
    "draft-04": jsonschema.Draft4Validator,
    "draft-06": jsonschema.Draft6Validator,
    "draft-07": jsonschema.Draft7Validator,
    "2019-09": jsonschema.Draft201909Validator,
    "2020-12": jsonschema.Draft202012Validator,
}


class Judge:
    """A schema that is ready to judge values.

    Args:
        schema: It is copied.
        trusted: Skip the check against the metaschema, for a schema that we compiled.

    Attributes:
        root: The copy. Methods that take a node take a part of this.
        ref_stands_alone: Whether the draft ignores whatever is beside a ``$ref``.
        has_prefix_items: Whether the draft knows ``prefixItems``.

    Raises:
        DefinitionError: The schema is not valid, or has a ``$ref`` that leads nowhere.
    """

    def __init__(self, schema: Node, *, trusted: bool = False) -> None:
        try:
            self.root: Node = json.loads(json.dumps(schema, allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise DefinitionError(f"the schema is not JSON: {error}") from None
        self._draft = _draft_of(self.root)
        self.ref_stands_alone = self._draft not in (_DRAFTS["2019-09"], _DRAFTS["2020-12"])
        self.has_prefix_items = "prefixItems" in self._draft.VALIDATORS
        self._trusted = trusted
        self._targets: dict[int, Node] = {}
        self._specification = referencing.jsonschema.specification_with(
            self._draft.ID_OF(self._draft.META_SCHEMA)
        )
        try:
            self._link()
        except RecursionError:
            raise DefinitionError("the schema is nested too deeply") from None

    def target(self, node: Schema) -> Node:
        """The node that this one's ``$ref`` points to."""
        return self._targets[id(node)]

    def hearing(self) -> Hearing:
        """Start on one call's arguments."""
        return Hearing(self, self._draft)

    def _link(self) -> None:
        """Check every reachable node, and resolve each ``$ref`` once."""
        self._check(self.root)
        resource = self._specification.create_resource(self.root)
        registry: referencing.Registry[Any] = referencing.Registry()
        queue: list[tuple[Any, Any]] = [(self.root, registry.resolver_with_root(resource))]
        referred: list[tuple[Any, Any]] = []
        nodes: dict[int, Schema] = {}
        while queue or referred:
            node, resolver = (queue or referred)[-1]
            if not queue and id(node) not in nodes:
                self._check(node)  # The metaschema never saw it: it is under an unknown keyword.
            (queue or referred).pop()
            if not isinstance(node, dict) or id(node) in nodes:
                continue
            nodes[id(node)] = node
            # With its own `$schema`, a node would go to a stock validator.
            node.pop("$schema", None)
            _check_patterns(node)
            for keyword in ("$dynamicRef", "$ref"):
                if keyword in node:
                    found = _look_up(resolver, node[keyword])
                    self._targets[id(node)] = found.contents
                    referred.append((found.contents, found.resolver))
            for child in self._specification.subresources_of(node):
                if isinstance(child, dict):
                    child_resource = self._specification.create_resource(child)
                    queue.append((child, resolver.in_subresource(child_resource)))
        cleared: set[int] = set()
        for key in self._targets:
            self._refuse_loops(nodes[key], set(), cleared)

    def _check(self, node: object) -> None:
        if self._trusted:
            return
        error = jsonschema.exceptions.best_match(_metavalidator(self._draft).iter_errors(node))
        if error is not None:
            where = format_path(error.absolute_path) or "its root"
            raise DefinitionError(f"the schema is invalid at {where}: {clip(error.message, 200)}")

    def _refuse_loops(self, node: object, trail: set[int], cleared: set[int]) -> None:
        """Refuse a ``$ref`` that comes back to itself without going into the value."""
        if not isinstance(node, dict) or id(node) in cleared:
            return
        if id(node) in trail:
            raise DefinitionError("the schema has a $ref that leads only back to itself")
        beside = [self._targets.get(id(node)), *map(node.get, ("not", "if", "then", "else"))]
        for keyword in ("allOf", "anyOf", "oneOf"):
            beside += node.get(keyword, ())
        for child in beside:
            self._refuse_loops(child, trail | {id(node)}, cleared)
        cleared.add(id(node))


def _draft_of(schema: object) -> Any:
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    if uri is None or str(uri).rstrip("#").endswith("json-schema.org/schema"):
        return _DRAFTS["2020-12"]
    for name, draft in _DRAFTS.items():
        if name in str(uri):
            return draft
    raise DefinitionError(f"the schema names the draft {uri!r}; use one of {', '.join(_DRAFTS)}")


def _look_up(resolver: Any, ref: object) -> Any:
    try:
        return resolver.lookup(ref)
    except (referencing.exceptions.Unresolvable, AttributeError, TypeError, ValueError):
        raise DefinitionError(
            f"the schema's $ref {ref!r} leads nowhere in it. Nothing is fetched: "
            "put the definition under $defs"
        ) from None


def _check_patterns(node: Schema) -> None:
    try:
        for pattern in [node.get("pattern"), *node.get("patternProperties", ())]:
            if pattern is not None:
                compile_pattern(pattern)
    except ValueError as error:
        raise DefinitionError(f"the schema's pattern {error}") from None


@functools.cache
def _metavalidator(draft: Any) -> Any:
    return draft(draft.META_SCHEMA)
