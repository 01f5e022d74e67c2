"""The values that a schema takes, split into cases that are simple enough to reason about."""

import functools
import json
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from .._params.text_bounds import BOUNDS
from .._schema.branches import Branch, expand
from .._schema.canonical import canonical
from .._schema.formats import FORMATS
from .._schema.nodes import (
    ASSERTIONS,
    NEVER,
    children,
    item_nodes,
    member_nodes,
    rebuilt,
    types_of,
    without,
)
from .._schema.references import Resolver, resolve_local
from .._schema.values import Numeral, Schema, equality_key, has_type, type_name

if TYPE_CHECKING:
    from .._schema.compiled import CompiledSchema

# No value is of two kinds: "number" is a number that is not an integer.
KINDS = ("object", "array", "string", "integer", "number", "boolean", "null")
_KEPT = (ASSERTIONS - {"contentSchema"}) | {"$defs", BOUNDS}
_IN_PLACE = {"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"}
_MAX_VALUES = 256
_OUTLINE_DEPTH = 3


Options = frozenset[Hashable]
"""The equality keys of some values."""


@attrs.frozen(eq=False)
class Case:
    """The values of one kind that satisfy all of some nodes."""

    kind: str
    nodes: Branch

    def settings(self, keyword: str) -> list[Any]:
        return [node[keyword] for node in self.nodes if keyword in node]

    @functools.cached_property
    def required(self) -> set[str]:
        return set().union(*self.settings("required"))

    @functools.cached_property
    def declared(self) -> list[str]:
        return list(dict.fromkeys(key for each in self.settings("properties") for key in each))

    @functools.cached_property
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
        # Each entry that is found by `id` keeps its nodes, so that no other node gets their id.
        self._cases: dict[tuple[int, ...], tuple[Sequence[Schema], list[Case]]] = {}
        self._options: dict[int, tuple[Schema, Options | None]] = {}
        self._outlines: dict[tuple[int, int], tuple[Schema, int]] = {}
        self._bounded: dict[int, tuple[Schema, bool]] = {}
        self._values: dict[Case, list[Any] | None] = {}

    @functools.cached_property
    def _compiled(self) -> "CompiledSchema":
        from .._schema.compiled import CompiledSchema  # Slow to import.

        return CompiledSchema(self.root, trusted=True)

    @functools.cached_property
    def _compiled_nodes(self) -> dict[int, Any]:
        """For each node, the compiled schema's copy of it."""
        return dict(_paired(self.root, self._compiled.root))

    def is_valid(self, node: Schema, value: object) -> bool:
        if (options := self._options_of(node)) is not None:
            return equality_key(value) in options
        if node.keys() == {"anyOf"}:
            return any(self.is_valid(branch, value) for branch in node["anyOf"])
        from .._schema.validator import Validator

        return Validator(self._compiled).is_valid(self._compiled_nodes.get(id(node), node), value)

    def _options_of(self, node: Schema) -> Options | None:
        """All that a node takes, if it is an enum or is made of enums."""
        if id(node) not in self._options:
            self._options[id(node)] = node, self._find_options(node)
        return self._options[id(node)][1]

    def _find_options(self, node: Schema) -> Options | None:
        if "enum" in node and node.keys() <= {"enum", "type"}:
            types = node.get("type", KINDS)
            return frozenset(equality_key(v) for v in node["enum"] if has_type(v, types))
        if node == {"type": ["null"]}:
            return frozenset([None])
        if node.keys() == {"$ref"}:
            return self._options_of(resolve_local(self.root, node["$ref"]))
        if node.keys() not in ({"anyOf"}, {"oneOf"}):
            return None
        counts: Counter[Hashable] = Counter()
        for branch in node.get("anyOf") or node["oneOf"]:
            if (options := self._options_of(branch)) is None:
                return None
            counts.update(options)
        return frozenset(key for key, count in counts.items() if count == 1 or "anyOf" in node)

    def outline(self, node: Schema, depth: int = _OUTLINE_DEPTH) -> int:
        """A hash that is equal for nodes that say the same, and seldom for others."""
        if (id(node), depth) not in self._outlines:
            own = without(node, "$ref", "$defs")
            parts: set[Hashable] = {*own.get("type", ()), *own.get("properties", ())}
            parts.update(map(equality_key, own.get("enum", ())))
            parts.update(item for item in own.items() if not isinstance(item[1], dict | list))
            target = [resolve_local(self.root, node["$ref"])] if "$ref" in node else []
            if depth:
                parts.update(self.outline(each, depth - 1) for each in (*children(own), *target))
            self._outlines[id(node), depth] = node, hash(frozenset(parts))
        return self._outlines[id(node), depth][1]

    def has_bounds(self, node: Schema) -> bool:
        """Whether a bound in a description may apply to a value of this node."""
        if id(node) not in self._bounded:
            beside = [part for word in ("allOf", "anyOf", "oneOf") for part in node.get(word, ())]
            beside += [resolve_local(self.root, node["$ref"])] if "$ref" in node else []
            self._bounded[id(node)] = node, BOUNDS in node or any(map(self.has_bounds, beside))
        return self._bounded[id(node)][1]

    def cases(self, nodes: Sequence[Schema]) -> list[Case]:
        """Cases that hold every value which satisfies all the nodes, and perhaps others."""
        key = tuple(map(id, nodes))
        if key not in self._cases:
            # Extra values can only add to the breaking changes that are reported, which is safe.
            found = [
                Case(kind, branch)
                for branch in expand(self._resolver, nodes, widen=True)
                for kind in KINDS
                if all(allows(node, kind) for node in branch)
            ]
            self._cases[key] = nodes, found
        return self._cases[key][1]

    def values(self, case: Case) -> list[Any] | None:
        """All the values of a case, if they are few."""
        if case not in self._values:
            self._values[case] = self._find_values(case)
        return self._values[case]

    def _find_values(self, case: Case) -> list[Any] | None:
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
    if BOUNDS in node:
        node[BOUNDS] = sorted(node[BOUNDS])
    return node


def _paired(ours: Any, theirs: Any) -> Iterator[tuple[int, Any]]:
    if isinstance(ours, dict):
        yield id(ours), theirs
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(ours, list):
        for one, other in zip(ours, theirs, strict=True):
            yield from _paired(one, other)
