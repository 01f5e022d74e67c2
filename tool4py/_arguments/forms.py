"""The forms that a schema allows a value to take, with its ``$ref``s and unions multiplied out."""

import functools
from collections.abc import Sequence
from itertools import islice, product
from typing import Any
from weakref import WeakKeyDictionary

import attrs

from .._schema.values import Schema, has_type, type_name
from .hearing import Node, member_nodes
from .judge import Judge

_MAX_FORMS = 256
_OF_EACH_TYPE: list[object] = [None, True, 1, 0.5, "", [], {}]


class TooManyForms(Exception):
    """Not every form can be tried, so no reading can be known to be the only one."""


@attrs.frozen(slots=False, eq=False)
class Form:
    """One way to satisfy a schema: nodes that all apply to the same value."""

    nodes: Sequence[Schema]
    has_prefix_items: bool

    def admits(self, value: object) -> bool:
        """Whether nothing here rules out the value's type."""
        return type_name(value) in self._types

    def declares(self, value: object) -> bool:
        """Whether the value's type is asked for, and not merely tolerated."""
        return self._names_a_type and self.admits(value)

    def has(self, keyword: str, setting: object) -> bool:
        return any(node.get(keyword) == setting for node in self.nodes)

    def claims(self, value: object) -> bool:
        """Whether the value is of the very kind that is asked for, even if it breaks a rule."""
        if not self.declares(value):
            return False
        if isinstance(value, str):
            # Text that is not spelled as it must be may be a value of another type, in quotes.
            return not any(n.keys() & {"enum", "const", "pattern", "format"} for n in self.nodes)
        return not self.choices or type_name(value) in map(type_name, self.choices)

    @functools.cached_property
    def _types(self) -> set[str]:
        settings = [node["type"] for node in self.nodes if "type" in node]
        return {type_name(v) for v in _OF_EACH_TYPE if all(has_type(v, s) for s in settings)}

    @functools.cached_property
    def _names_a_type(self) -> bool:
        return any(node.keys() & {"type", "enum", "const"} for node in self.nodes)

    @functools.cached_property
    def choices(self) -> list[Any]:
        constants = [node["const"] for node in self.nodes if "const" in node]
        return constants + [value for node in self.nodes for value in node.get("enum", ())]

    @functools.cached_property
    def required(self) -> set[str]:
        return {key for node in self.nodes for key in node.get("required", ())}

    @functools.cached_property
    def keys(self) -> set[str]:
        return self.required | {key for node in self.nodes for key in node.get("properties", ())}

    def member(self, key: str) -> list[Node]:
        """The nodes that apply to an object's member."""
        found: list[Node] = []
        for node in self.nodes:
            found += member_nodes(node, key) or [node.get("additionalProperties", True)]
        return [node for node in found if node is not True]

    def refuses(self, key: str) -> bool:
        nodes = self.member(key)
        return False in nodes if nodes else self.has("unevaluatedProperties", False)

    def item(self, position: int) -> list[Node]:
        """The nodes that apply to an array's item."""
        found: list[Node] = []
        for node in self.nodes:
            leading = node.get("prefixItems", ()) if self.has_prefix_items else ()
            rest = node.get("items", True)
            if isinstance(rest, list):
                leading, rest = rest, node.get("additionalItems", True)
            found.append(leading[position] if position < len(leading) else rest)
        return [node for node in found if node is not True]


_known: WeakKeyDictionary[Judge, dict[tuple[int, ...], list[Form]]] = WeakKeyDictionary()


def forms_of(judge: Judge, nodes: Sequence[Node]) -> list[Form]:
    """Every form that satisfies all of the nodes, worked out once for each judge."""
    known, key = _known.setdefault(judge, {}), tuple(map(id, nodes))
    if key not in known:
        known[key] = [Form(each, judge.has_prefix_items) for each in _all_of(judge, nodes)]
    return known[key]


def _all_of(judge: Judge, nodes: Sequence[Node]) -> list[list[Schema]]:
    return _multiply([_expand(judge, node) for node in nodes])


def _multiply(factors: list[list[list[Schema]]]) -> list[list[Schema]]:
    combinations = list(islice(product(*factors), _MAX_FORMS + 1))
    if len(combinations) > _MAX_FORMS:
        raise TooManyForms
    return [[node for part in parts for node in part] for parts in combinations]


def _expand(judge: Judge, node: Node) -> list[list[Schema]]:
    if isinstance(node, bool):
        return [[]] if node else []
    if "$ref" in node and judge.ref_stands_alone:
        return _expand(judge, judge.target(node))
    also = [*node.get("allOf", ()), *([judge.target(node)] if "$ref" in node else ())]
    factors = [[[node]], _all_of(judge, also)]
    for keyword in ("anyOf", "oneOf"):
        if keyword in node:
            factors.append([form for branch in node[keyword] for form in _expand(judge, branch)])
    return _multiply(factors)
