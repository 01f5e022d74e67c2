"""The alternatives that a schema allows for a value, with what repair needs to know of each."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._schema.branches import Branch, expand
from .._schema.compiled import CompiledSchema
from .._schema.nodes import item_nodes, member_nodes
from .._schema.rules import all_of
from .._schema.values import Node, Numeral, has_type, type_name

_OF_EACH_TYPE: list[object] = [None, True, 1, 0.5, "", [], {}]
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[-_ ](?=[^\W\d_])")


class Spellings:
    """Some names, to look up whatever the case, or any ``_``, ``-`` or space between letters."""

    def __init__(self, names: Iterable[object]) -> None:
        self._names: dict[str, list[str]] = {}
        for name in names:
            if isinstance(name, str):
                self._names.setdefault(_fold(name), []).append(name)

    def of(self, sent: object) -> Sequence[str]:
        """The names that differ from what was sent only in style."""
        if not self._names or not isinstance(sent, str) or len(sent) > 1000:
            return ()
        return self._names.get(_fold(sent), ())


def _fold(name: str) -> str:
    return (name if name.isalnum() else _BETWEEN_LETTERS.sub("", name)).lower()


class Fit(NamedTuple):
    """How some alternatives stand to one type of value.

    Attributes:
        alternatives: Those that allow the type.
        is_expected: Whether one of them asks for it, so that such a value only breaks a rule.
    """

    alternatives: list["Alternative"]
    is_expected: bool


class Expected:
    """All the nodes that a value must satisfy. Get it from `expected`, which keeps one for each."""

    def __init__(self, schema: CompiledSchema, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self._schema = schema
        self._tests = all_of(schema.rule(node).tests for node in nodes)
        self._fits: dict[object, Fit] = {}

    def accepts(self, value: object) -> bool:
        for test in self._tests[type(value)]:  # noqa: SIM110 - A generator is much slower.
            if not test(value):
                return False
        return True

    @functools.cached_property
    def alternatives(self) -> list["Alternative"]:
        """The ways to satisfy the nodes. If there are too many, this raises `TooManyBranches`."""
        branches = expand(self._schema.resolver, self.nodes)
        return [Alternative(self._schema, branch) for branch in branches]

    def fit(self, value: object) -> "Fit":
        """How the alternatives stand to a value's type."""
        key = type_name(value) if type(value) is Numeral else type(value)
        fit = self._fits.get(key)
        if fit is None:
            fitting = [each for each in self.alternatives if each.admits(value)]
            fit = self._fits[key] = Fit(fitting, any(each.expects(value) for each in fitting))
        return fit

    @functools.cached_property
    def takes_containers(self) -> bool:
        return any((a.admits([]) or a.admits({})) and not a.choices for a in self.alternatives)

    @functools.cached_property
    def lists(self) -> list["Alternative"]:
        """The alternatives that ask for an array, and not for one of a few."""
        return [each for each in self.alternatives if each.declares([]) and not each.choices]


def expected(schema: CompiledSchema, nodes: Sequence[Node]) -> Expected:
    key = (Expected, *map(id, nodes))
    found: Expected | None = schema.derived.get(key)
    return found or schema.derived.setdefault(key, Expected(schema, nodes))


class Alternative:
    """One way to satisfy a schema: a branch, whose nodes all apply to the same value."""

    def __init__(self, schema: CompiledSchema, nodes: Branch) -> None:
        self.nodes = nodes
        self._schema = schema
        self._members: dict[str, Expected] = {}
        settings = [node["type"] for node in nodes if "type" in node]
        self._types = {type_name(v) for v in _OF_EACH_TYPE if all(has_type(v, s) for s in settings)}
        self._names_a_type = any(node.keys() & {"type", "enum", "const"} for node in nodes)
        self._is_spelled = any(n.keys() & {"enum", "const", "pattern", "format"} for n in nodes)

    def accepts(self, value: object) -> bool:
        return expected(self._schema, self.nodes).accepts(value)

    def admits(self, value: object) -> bool:
        """Whether nothing here rules out the value's type."""
        return type_name(value) in self._types

    def declares(self, value: object) -> bool:
        """Whether the value's type is asked for, and not merely tolerated."""
        return self._names_a_type and type_name(value) in self._types

    def has(self, keyword: str, setting: object) -> bool:
        return any(node.get(keyword) == setting for node in self.nodes)

    def expects(self, value: object) -> bool:
        """Whether the value is of the kind that is asked for, even if it breaks a rule."""
        if not self.declares(value):
            return False
        if isinstance(value, str):
            # Text that is not spelled as it must be may be a value of another type, in quotes.
            return not self._is_spelled
        return not self.choices or type_name(value) in self._types_of_choices

    @functools.cached_property
    def choices(self) -> list[Any]:
        constants = [node["const"] for node in self.nodes if "const" in node]
        return constants + [value for node in self.nodes for value in node.get("enum", ())]

    @functools.cached_property
    def _types_of_choices(self) -> set[str]:
        return set(map(type_name, self.choices))

    @functools.cached_property
    def choice_spellings(self) -> Spellings:
        return Spellings(self.choices)

    @functools.cached_property
    def required(self) -> set[str]:
        return {key for node in self.nodes for key in node.get("required", ())}

    @functools.cached_property
    def keys(self) -> set[str]:
        return self.required | {key for node in self.nodes for key in node.get("properties", ())}

    @functools.cached_property
    def optional(self) -> set[str]:
        return self.keys - self.required

    @functools.cached_property
    def key_spellings(self) -> Spellings:
        return Spellings(self.keys)

    def member(self, key: str) -> Expected:
        """What an object's member must satisfy."""
        found = self._members.get(key)
        if found is None:
            found = expected(self._schema, [c for n in self.nodes for c in member_nodes(n, key)])
            if key in self.keys:  # Any other is the model's choice, so there is no end to them.
                self._members[key] = found
        return found

    def refuses(self, key: str) -> bool:
        nodes = self.member(key).nodes
        return False in nodes if nodes else self.has("unevaluatedProperties", False)

    def item(self, position: int) -> Expected:
        """What an array's item must satisfy."""
        items = self._items
        return items[position] if position < len(items) else items[-1]

    @functools.cached_property
    def _items(self) -> list[Expected]:
        """What each item of a tuple must satisfy, and then all that follow those."""
        prefixed = "prefixItems" not in self._schema.draft.unknown_keywords
        settings = (node.get(name) for node in self.nodes for name in ("prefixItems", "items"))
        length = max((len(each) for each in settings if isinstance(each, list)), default=0)
        return [
            expected(self._schema, [c for n in self.nodes for c in item_nodes(n, at, prefixed)])
            for at in range(length + 1)
        ]
