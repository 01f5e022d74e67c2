"""The alternatives that a schema allows for a value, with what repair needs to know of each."""

import functools
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import attrs

from .._schema.branches import Branch, expand
from .._schema.compiled import CompiledSchema
from .._schema.nodes import item_nodes, member_nodes
from .._schema.values import Node, has_type, type_name

_OF_EACH_TYPE: list[object] = [None, True, 1, 0.5, "", [], {}]


@attrs.frozen(slots=False, eq=False)
class Alternative:
    """One way to satisfy a schema: a branch, whose nodes all apply to the same value."""

    nodes: Branch
    has_prefix_items: bool

    def admits(self, value: object) -> bool:
        """Whether nothing here rules out the value's type."""
        return type_name(value) in self._types

    def declares(self, value: object) -> bool:
        """Whether the value's type is asked for, and not merely tolerated."""
        return self._names_a_type and self.admits(value)

    def has(self, keyword: str, setting: object) -> bool:
        return any(node.get(keyword) == setting for node in self.nodes)

    def expects(self, value: object) -> bool:
        """Whether the value is of the kind that is asked for, even if it breaks a rule."""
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
        return [child for node in self.nodes for child in member_nodes(node, key)]

    def refuses(self, key: str) -> bool:
        nodes = self.member(key)
        return False in nodes if nodes else self.has("unevaluatedProperties", False)

    def item(self, position: int) -> list[Node]:
        """The nodes that apply to an array's item."""
        prefixed = self.has_prefix_items
        return [child for node in self.nodes for child in item_nodes(node, position, prefixed)]


_cache: WeakKeyDictionary[CompiledSchema, dict[tuple[int, ...], list[Alternative]]] = (
    WeakKeyDictionary()
)


def alternatives_of(schema: CompiledSchema, nodes: Sequence[Node]) -> list[Alternative]:
    """The alternatives for a value that must satisfy all of the nodes, cached for each schema.

    Raises:
        TooManyBranches: There are too many to try.
    """
    known, key = _cache.setdefault(schema, {}), tuple(map(id, nodes))
    if key not in known:
        has_prefix_items = "prefixItems" not in schema.draft.unknown_keywords
        known[key] = [
            Alternative(branch, has_prefix_items) for branch in expand(schema.resolver, nodes)
        ]
    return known[key]
