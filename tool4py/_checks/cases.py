"""The values that a schema takes, split into cases that are simple enough to reason about."""

import functools
import json
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from .._arguments.formats import FORMATS
from .._arguments.patterns import compile_pattern
from .._dialects.schemas.canonical import canonical
from .._dialects.schemas.nodes import ASSERTIONS, DEFS, NEVER, rebuilt, types_of
from .._schema.values import Numeral, Schema, type_name
from .stated import bounds_of

if TYPE_CHECKING:
    from .._arguments.judge import Judge

# No value is of two kinds: "number" is a number that is not an integer.
KINDS = ("object", "array", "string", "integer", "number", "boolean", "null")
BOUNDS = "x-bounds"
_KEPT = (ASSERTIONS - {"contentSchema"}) | {"$defs"}
_IN_PLACE = {"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"}
_MOST = 256

Nodes = tuple[Schema, ...]


@attrs.frozen(eq=False)
class Case:
    """The values of one kind that satisfy all of some nodes."""

    kind: str
    nodes: Nodes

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

    def member(self, key: str) -> Nodes:
        return tuple(child for node in self.nodes for child in member(node, key))

    def item(self, position: int) -> Nodes:
        return tuple(child for node in self.nodes for child in item(node, position))

    def edge(self, sign: int) -> tuple[float, bool]:
        """The least of the numbers times `sign`, and whether it is itself left out."""
        name = "Minimum" if sign > 0 else "Maximum"
        edges = [(sign * limit, False) for limit in self.settings(name.lower())]
        edges += [(sign * limit, True) for limit in self.settings(f"exclusive{name}")]
        limit, excluded = max(edges, default=(-math.inf, False))
        if edges and self.kind == "integer":
            return math.floor(limit) + 1 if excluded else math.ceil(limit), False
        return limit, excluded


class Side:
    """One version of a tool's schema, less all that has no bearing on which calls are valid."""

    def __init__(self, schema: Schema) -> None:
        self.root = _bare(canonical(json.loads(json.dumps(schema), parse_float=_number)))

    @functools.cached_property
    def _judge(self) -> "Judge":
        from .._arguments.judge import Judge  # Slow to import.

        return Judge(self.root, trusted=True)

    @functools.cached_property
    def _twins(self) -> dict[int, Any]:
        """For each node, the judge's copy of it."""
        return dict(_paired(self.root, self._judge.root))

    def accepts(self, node: Schema, value: object) -> bool:
        return self._judge.hearing().accepts(self._twins.get(id(node), node), value)

    def has_bounds(self, node: Schema) -> bool:
        """Whether a bound in words may apply to a value of this node."""
        beside = [part for word in ("allOf", "anyOf", "oneOf") for part in node.get(word, ())]
        beside += [self.target(node["$ref"])] if "$ref" in node else []
        return BOUNDS in node or any(map(self.has_bounds, beside))

    def target(self, ref: str) -> Schema:
        return self.root if ref == "#" else self.root["$defs"][ref.removeprefix(DEFS)]

    def cases(self, nodes: Sequence[Schema]) -> list[Case]:
        """Cases that hold every value which satisfies all the nodes, and perhaps others."""
        ways: list[Nodes] = [()]
        for each in nodes:
            ways = _both(ways, self._ways(each))
        return [
            Case(kind, way)
            for way in ways
            for kind in KINDS
            if all(allows(node, kind) for node in way)
        ]

    def _ways(self, node: Schema) -> list[Nodes]:
        parts = [self._ways(part) for part in node.get("allOf", ())]
        if "$ref" in node:
            parts.append(self._ways(self.target(node["$ref"])))
        for union in filter(None, map(node.get, ("anyOf", "oneOf"))):
            parts.append([way for branch in union for way in self._ways(branch)])
        return functools.reduce(_both, parts, [(node,)])

    def values(self, case: Case) -> list[Any] | None:
        """All the values of a case, if they are few."""
        candidates: Sequence[Any]
        if enums := case.settings("enum"):
            candidates = [value for value in enums[0] if type_name(value) == case.kind]
        elif case.kind in ("null", "boolean"):
            candidates = [None] if case.kind == "null" else [False, True]
        elif case.kind == "integer":
            lowest, highest = case.edge(1)[0], -case.edge(-1)[0]
            if highest >= lowest + _MOST:
                return None
            candidates = range(int(lowest), int(highest) + 1)
        else:
            return None
        return [value for value in candidates if all(self.accepts(n, value) for n in case.nodes)]


def allows(node: Schema, kind: str) -> bool:
    """Whether a node's own keywords leave room for a kind of value."""
    if node.get("not") == {} or (kind == "number" and type(node.get("multipleOf")) is int):
        return False
    if "enum" in node and kind not in map(type_name, node["enum"]):
        return False
    types = node.get("type", KINDS)
    return kind in types or (kind == "integer" and "number" in types)


def member(node: Schema, key: str) -> list[Schema]:
    """The nodes that a node applies to a key's value."""
    found = [node["properties"][key]] if key in node.get("properties", ()) else []
    found += [v for p, v in node.get("patternProperties", {}).items() if compile_pattern(p)(key)]
    return found or ([node["additionalProperties"]] if "additionalProperties" in node else [])


def item(node: Schema, position: int) -> list[Schema]:
    """The nodes that a node applies to an array's item."""
    if position < len(node.get("prefixItems", ())):
        return [node["prefixItems"][position]]
    return [node["items"]] if "items" in node else []


def _both(first: list[Nodes], second: list[Nodes]) -> list[Nodes]:
    if min(len(first), len(second)) > 1 and len(first) * len(second) > _MOST:
        return first  # To forget a rule only adds values, which is the safe side.
    return [one + other for one in first for other in second]


def _number(digits: str) -> float:
    whole = Numeral(digits).whole
    return float(digits) if whole is None else whole


def _bare(source: Schema) -> Schema:
    node = rebuilt({key: setting for key, setting in source.items() if key in _KEPT}, _bare)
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
