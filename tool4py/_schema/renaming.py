"""Exchanging parameters' names and aliases in a value, only where its schema declares them.

A free-form object's keys are data, so one that happens to be spelled like an alias stays as it is.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .aliases import declared_names
from .display import Path
from .nodes import item_nodes, member_nodes, property_nodes
from .references import Resolver
from .values import Node, Schema, equality_key, has_type


class NameGivenTwice(Exception):
    """An object has a parameter under both its name and its alias."""

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name


class Renamer:
    """Gives the keys of values their real names or, with `outward`, their aliases.

    Attributes:
        met_alias: Whether any value had a parameter under its alias.
        met_name: Whether any value had a parameter that has an alias under its real name.
    """

    def __init__(
        self, resolver: Resolver, aliases: Mapping[str, str], *, outward: bool = False
    ) -> None:
        self.met_alias = self.met_name = False
        self._resolver = resolver
        self._aliases = aliases
        self._names = {alias: name for name, alias in aliases.items()}
        self._outward = outward
        self._done: dict[tuple[int, ...], tuple[Any, object]] = {}

    def rename(self, nodes: Sequence[Node], value: Any, path: Path = ()) -> Any:
        """The value with its keys renamed. A part with nothing to rename is not copied.

        Raises:
            NameGivenTwice: Two keys of an object stand for one parameter.
        """
        if not nodes or not isinstance(value, dict | list):
            return value
        key = (id(value), *map(id, nodes))
        if key not in self._done:
            rename = self._members if isinstance(value, dict) else self._items
            # The value is kept, so that no other takes its id.
            self._done[key] = rename(self._applicable(nodes, value), value, path), value
        return self._done[key][0]

    def _members(self, nodes: list[Schema], members: Any, path: Path) -> Any:
        declared = {name for node in nodes for name in declared_names(node)}
        renamed = {}
        for key, member in members.items():
            name = self._real_name(key, declared)
            new_key = name
            if name in self._aliases and name in declared:
                if key != name and name in members:
                    raise NameGivenTwice(path, name)
                self.met_alias |= key != name
                self.met_name |= key == name
                new_key = self._aliases[name] if self._outward else name
            children = [child for node in nodes for child in member_nodes(node, name)]
            if not any(property_nodes(node, name) for node in nodes):
                children += self._settings(nodes, "unevaluatedProperties")
            renamed[new_key] = self.rename(children, member, (*path, name))
        same = all(key in renamed and renamed[key] is member for key, member in members.items())
        return members if same else renamed

    def _real_name(self, key: str, declared: Iterable[str]) -> str:
        return self._names[key] if key in self._names and self._names[key] in declared else key

    def _items(self, nodes: list[Schema], items: Any, path: Path) -> Any:
        prefixed = "prefixItems" not in self._resolver.draft.unknown_keywords
        renamed = []
        for position, item in enumerate(items):
            children = [child for node in nodes for child in item_nodes(node, position, prefixed)]
            children = children or self._settings(nodes, "unevaluatedItems")
            children += self._settings(nodes, "contains")
            renamed.append(self.rename(children, item, (*path, position)))
        return (
            items if all(new is old for new, old in zip(renamed, items, strict=True)) else renamed
        )

    def _applicable(self, nodes: Sequence[Node], value: object) -> list[Schema]:
        """The nodes that describe the value itself, less the union branches that it is not of."""
        found: dict[int, Schema] = {}
        waiting = list(nodes)
        while waiting:
            node = waiting.pop()
            if not isinstance(node, dict) or id(node) in found:
                continue
            found[id(node)] = node
            waiting += self._parts(node)
            waiting += self._settings([node], "if", "then", "else", "not")
            for dependents in self._settings([node], "dependentSchemas", "dependencies"):
                waiting += dependents.values()
            for keyword in ("anyOf", "oneOf"):
                typed = [each for each in node.get(keyword, ()) if self._has_type(each, value)]
                waiting += [each for each in typed if self._has_form(each, value)] or typed
        return list(found.values())

    def _parts(self, node: Schema) -> list[Node]:
        """The nodes that hold whenever this one does."""
        referred = [self._resolver.target(node)] if "$ref" in node else []
        return [*node.get("allOf", ()), *referred]

    def _with_parts(self, node: Node) -> Iterator[Schema]:
        seen, waiting = set(), [node]
        while waiting:
            if isinstance(part := waiting.pop(), dict) and id(part) not in seen:
                seen.add(id(part))
                yield part
                waiting += self._parts(part)

    def _has_type(self, branch: Node, value: object) -> bool:
        return all(has_type(value, n["type"]) for n in self._with_parts(branch) if "type" in n)

    def _has_form(self, branch: Node, value: object) -> bool:
        """Whether the branch allows each of an object's keys, and each tag has its value."""
        if not isinstance(value, dict):
            return True
        for node in self._with_parts(branch):
            for key, member in value.items():
                name = self._real_name(key, declared_names(node))
                children = member_nodes(node, name)
                if False in children or not all(self._is_choice(c, member) for c in children):
                    return False
        return True

    def _is_choice(self, node: Node, value: object) -> bool:
        """Whether text or a number is among the node's choices, if it has any."""
        return not isinstance(value, str | int | float) or all(
            equality_key(value) in map(equality_key, choices)
            for part in self._with_parts(node)
            if (choices := [part["const"]] if "const" in part else part.get("enum"))
        )

    def _settings(self, nodes: list[Schema], *keywords: str) -> list[Any]:
        """What the nodes have under those of the keywords that the schema's draft knows."""
        known = [word for word in keywords if word not in self._resolver.draft.unknown_keywords]
        return [node[keyword] for node in nodes for keyword in known if keyword in node]
