"""The values that a schema takes, split into cases that are simple enough to reason about."""

import functools
import json
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from .._schema.branches import Branch, expand
from .._schema.canonical import canonical
from .._schema.formats import FORMATS
from .._schema.nodes import ASSERTIONS, NEVER, item_nodes, member_nodes, rebuilt, types_of
from .._schema.references import Resolver, resolve_local
from .._schema.values import Numeral, Schema, type_name
from .prose_constraints import bounds_of

if TYPE_CHECKING:
    from .._schema.compiled import CompiledSchema

# No value is of two kinds: "number" is a number that is not an integer.
KINDS = ("object", "array", "string", "integer", "number", "boolean", "null")
BOUNDS = "x-bounds"
_KEPT = (ASSERTIONS - {"contentSchema"}) | {"$defs"}
_IN_PLACE = {"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"}
_MAX_VALUES = 256


@attrs.frozen(eq=False)
class Case:
    """The values of one kind that satisfy all of some nodes."""

    kind: str
    nodes: Branch

    def settings(self, keyword: str) -> list[Any]:
        return [node[keyword] for node in self.nodes if keyword in node]

    @property
    def required(self) -> set[str]:
        return set().union(*self.settings("required"))

    @property
    def declared(self) -> list[str]:
        return list(dict.fromkeys(key for each in self.settings("properties") for key in each))

    @property
    def closed(self) -> bool:
        return any(
            node.get("additionalProperties") == NEVER and not node.get("patternProperties")
            for node in self.nodes
        )

    def member(self, key: str) -> Branch:
        return tuple(child for node in self.nodes for child in member_nodes(node, key))

    def item(self, position: int) -> Branch:
        return tuple(child for node in self.nodes for child in item_nodes(node, position))

    def bound(self, sign: int) -> tuple[float, bool]:
        """The lower bound of the numbers times `sign`, and whether that bound is exclusive."""
        name = "Minimum" if sign > 0 else "Maximum"
        bounds = [(sign * limit, False) for limit in self.settings(name.lower())]
        bounds += [(sign * limit, True) for limit in self.settings(f"exclusive{name}")]
        limit, excluded = max(bounds, default=(-math.inf, False))
        if bounds and self.kind == "integer":
            return math.floor(limit) + 1 if excluded else math.ceil(limit), False
        return limit, excluded


class SchemaVersion:
    """One version of a tool's schema, without the keywords that do not affect validation."""

    def __init__(self, schema: Schema) -> None:
        self.root = _normalized(canonical(json.loads(json.dumps(schema), parse_float=_number)))
        self._resolver = Resolver(self.root)

    @functools.cached_property
    def _compiled(self) -> "CompiledSchema":
        from .._schema.compiled import CompiledSchema  # Slow to import.

        return CompiledSchema(self.root, trusted=True)

    @functools.cached_property
    def _compiled_nodes(self) -> dict[int, Any]:
        """For each node, the compiled schema's copy of it."""
        return dict(_paired(self.root, self._compiled.root))

    def is_valid(self, node: Schema, value: object) -> bool:
        from .._schema.validator import Validator

        return Validator(self._compiled).is_valid(self._compiled_nodes.get(id(node), node), value)

    def has_bounds(self, node: Schema) -> bool:
        """Whether a bound in a description may apply to a value of this node."""
        beside = [part for word in ("allOf", "anyOf", "oneOf") for part in node.get(word, ())]
        beside += [resolve_local(self.root, node["$ref"])] if "$ref" in node else []
        return BOUNDS in node or any(map(self.has_bounds, beside))

    def cases(self, nodes: Sequence[Schema]) -> list[Case]:
        """Cases that hold every value which satisfies all the nodes, and perhaps others."""
        # Extra values can only add to the breaking changes that are reported, which is safe.
        return [
            Case(kind, branch)
            for branch in expand(self._resolver, nodes, widen=True)
            for kind in KINDS
            if all(allows(node, kind) for node in branch)
        ]

    def values(self, case: Case) -> list[Any] | None:
        """All the values of a case, if they are few."""
        candidates: Sequence[Any]
        if enums := case.settings("enum"):
            candidates = [value for value in enums[0] if type_name(value) == case.kind]
        elif case.kind in ("null", "boolean"):
            candidates = [None] if case.kind == "null" else [False, True]
        elif case.kind == "integer":
            lowest, highest = case.bound(1)[0], -case.bound(-1)[0]
            if highest >= lowest + _MAX_VALUES:
                return None
            candidates = range(int(lowest), int(highest) + 1)
        else:
            return None
        return [value for value in candidates if all(self.is_valid(n, value) for n in case.nodes)]


def allows(node: Schema, kind: str) -> bool:
    """Whether a node's own keywords leave room for a kind of value."""
    if node.get("not") == {} or (kind == "number" and type(node.get("multipleOf")) is int):
        return False
    if "enum" in node and kind not in map(type_name, node["enum"]):
        return False
    types = node.get("type", KINDS)
    return kind in types or (kind == "integer" and "number" in types)


def _number(digits: str) -> float:
    whole = Numeral(digits).whole
    return float(digits) if whole is None else whole


def _normalized(source: Schema) -> Schema:
    node = rebuilt({key: setting for key, setting in source.items() if key in _KEPT}, _normalized)
    if "unevaluatedProperties" in node and not node.keys() & _IN_PLACE:
        node.setdefault("additionalProperties", node.pop("unevaluatedProperties"))
    if isinstance(node.get("additionalProperties"), bool):
        node["additionalProperties"] = {} if node["additionalProperties"] else dict(NEVER)
    if "const" in node:
        only = {"enum": [node.pop("const")]}
        node |= {"allOf": [*node.get("allOf", ()), only]} if "enum" in node else only
    if "type" in node:
        node["type"] = sorted(types_of(node))
    if node.get("format") not in FORMATS:
        node.pop("format", None)
    if bounds := bounds_of(source):
        node[BOUNDS] = [list(bound) for bound in bounds]
    return node


def _paired(ours: Any, theirs: Any) -> Iterator[tuple[int, Any]]:
    if isinstance(ours, dict):
        yield id(ours), theirs
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(ours, list):
        for one, other in zip(ours, theirs, strict=True):
            yield from _paired(one, other)
