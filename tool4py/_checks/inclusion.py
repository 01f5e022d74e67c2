"""A proof that one schema takes every value that another does, or the places where it fails.

Each rule of the new schema must follow from the rules of the old. What cannot be shown to
follow is a gap, so there may be a gap too many but never one too few.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import attrs

from .._arguments.wording import show
from .._params.text_bounds import BOUNDS
from .._schema.nodes import NEVER, children, item_nodes, member_nodes, rebuilt
from .._schema.references import resolve_local
from .._schema.values import Schema, equality_key, is_multiple
from .cases import Case, SchemaVersion, allows
from .prose_constraints import implies
from .unions import UnionIndex

_OBJECT: Schema = {"type": ["object"]}
_STRING: Schema = {"type": ["string"]}
_NOUNS = {
    "object": "an object",
    "array": "an array",
    "string": "a string",
    "integer": "an integer",
    "number": "a number with a fraction",
    "boolean": "a boolean",
    "null": "null",
}
# Keywords that are not reasoned about: each group follows only from its equal.
_OPAQUE = {
    ("not",): None,
    ("if", "then", "else"): None,
    ("contains", "minContains", "maxContains"): "array",
    ("dependentSchemas",): "object",
}
_UNEVALUATED = {"object": "unevaluatedProperties", "array": "unevaluatedItems"}
_MAX_GAPS = 200
# How many branches of a union are tried for a case, and how many are searched for the best message.
_MAX_TRIED = 16
_MAX_EXPLAINED = 4


@attrs.frozen
class Gap:
    """Values that one schema takes and the other may not.

    Attributes:
        lost: The message, if the schema that takes them is the earlier version.
        gained: The message, if it is the later version.
        path: Where in the arguments, as ``.items[].quantity``.
    """

    lost: str
    gained: str
    path: str = ""


def gaps(old: SchemaVersion, new: SchemaVersion) -> list[Gap]:
    """Nothing, if every call that is valid under `old` is valid under `new`."""
    return _InclusionProof(old, new).within((old.root, _OBJECT), new.root)


def _rule(rule: str) -> Gap:
    return Gap(f"must now {rule}", f"need no longer {rule}")


def _refused(what: str) -> Gap:
    return Gap(f"no longer takes {what}", f"now also takes {what}")


def _unproven(keyword: str) -> Gap:
    return Gap(f"`{keyword}` may refuse what was valid", f"`{keyword}` was removed or loosened")


def _listed(values: Sequence[object]) -> str:
    first = ", ".join(map(show, values[:5]))
    return f"{first} and {len(values) - 5} more" if len(values) > 5 else first


def _prefixed(step: str, found: Sequence[Gap]) -> list[Gap]:
    return [attrs.evolve(gap, path=step + gap.path) for gap in found]


class _InclusionProof:
    def __init__(self, old: SchemaVersion, new: SchemaVersion) -> None:
        self._old = old
        self._new = new
        self._held: dict[Hashable, None] = {}
        self._failed: dict[Hashable, list[Gap]] = {}
        self._unions: dict[int, UnionIndex] = {}

    def _assuming(self, claim: Hashable, prove: Callable[[], list[Gap]]) -> list[Gap]:
        """Prove a claim once. It holds while it is being proved, which ends a recursion."""
        if claim not in self._held and claim not in self._failed:
            mark = len(self._held)
            self._held[claim] = None
            if found := prove():
                self._failed[claim] = list(dict.fromkeys(found))[:_MAX_GAPS]
                while len(self._held) > mark:  # These may have relied on it.
                    self._held.popitem()
        return self._failed.get(claim, [])

    def within(self, olds: Sequence[Schema], new: Schema) -> list[Gap]:
        """The gaps between what satisfies all of `olds` and what satisfies `new`."""
        if not new or any(self._same(old, new) for old in olds):
            return []
        return self._assuming(
            (frozenset(map(id, olds)), id(new)),
            lambda: [gap for case in self._old.cases(olds) for gap in self._case_gaps(case, new)],
        )

    def _same(self, old: Schema, new: Schema, only: tuple[str, ...] = ()) -> bool:
        """Whether two nodes say the same, whatever the order and the definitions' names.

        Args:
            only: The keywords to compare, if not all of them.
        """
        keywords = [key for key in only or old | new if key != "$defs"]
        if any((key in old) != (key in new) for key in keywords):
            return False

        def prove() -> list[Gap]:
            same = all(self._settings_equal(k, old[k], new[k]) for k in keywords if k in old)
            return [] if same else [_unproven("")]

        return not self._assuming((id(old), id(new), only), prove)

    def _settings_equal(self, keyword: str, old: Any, new: Any) -> bool:
        if keyword == "$ref":
            return self._same(
                resolve_local(self._old.root, old), resolve_local(self._new.root, new)
            )
        if keyword in ("enum", "required"):
            return set(map(equality_key, old)) == set(map(equality_key, new))
        if keyword in ("allOf", "anyOf", "oneOf"):
            return self._branches_equal(old, new)
        if rebuilt({keyword: old}, lambda _: {}) != rebuilt({keyword: new}, lambda _: {}):
            return False
        if keyword in ("properties", "patternProperties", "dependentSchemas"):
            return all(self._same(old[key], new[key]) for key in old)
        return all(map(self._same, children({keyword: old}), children({keyword: new})))

    def _branches_equal(self, olds: list[Schema], news: list[Schema]) -> bool:
        if len(olds) != len(news):
            return False
        taken: set[int] = set()
        for old in olds:
            twins = (new for new in self._index(news).twins(old, self._old) if id(new) not in taken)
            if (twin := next((new for new in twins if self._same(old, new)), None)) is None:
                return False
            taken.add(id(twin))
        return True

    def _had_same(self, case: Case, new: Schema, *keywords: str) -> bool:
        """Whether an old node has just the same settings for some keywords."""
        return any(self._same(old, new, keywords) for old in case.nodes)

    def _case_gaps(self, case: Case, new: Schema) -> list[Gap]:
        if any(self._same(old, new) for old in case.nodes):
            return []
        values = self._old.values(case)
        if values is None:
            return list(self._rules(case, new))
        if lost := [value for value in values if not self._new.is_valid(new, value)]:
            return [_refused(_listed(lost))]
        # The validator does not check bounds that are stated in a description.
        bounded = case.kind == "string" and self._new.has_bounds(new)
        return [_rule("keep within its new bounds")] if bounded else []

    def _rules(self, case: Case, new: Schema) -> Iterator[Gap]:
        if "enum" in new:
            yield _rule(f"be one of {_listed(new['enum'])}")
            return
        if not allows(new, case.kind):
            yield _refused(_NOUNS[case.kind])
            return
        if case.kind == "object":
            yield from self._members(case, new)
            yield from self._keys(case, new)
        elif case.kind == "array":
            yield from self._items(case, new)
        elif case.kind == "string":
            yield from _text(case, new)
        else:
            yield from _numbers(case, new)
        if "$ref" in new:
            yield from self._case_gaps(case, resolve_local(self._new.root, new["$ref"]))
        for part in new.get("allOf", ()):
            yield from self._case_gaps(case, part)
        for keyword in ("anyOf", "oneOf"):
            if keyword in new and not self._had_same(case, new, keyword):
                yield from self._union(case, new[keyword], keyword)
        for group, kind in _OPAQUE.items():
            if (
                group[0] in new
                and kind in (None, case.kind)
                and not self._had_same(case, new, *group)
            ):
                yield _unproven(group[0])
        if new.get(_UNEVALUATED.get(case.kind, ""), True) not in (True, {}):
            yield _unproven(_UNEVALUATED[case.kind])

    def _union(self, case: Case, branches: list[Schema], keyword: str) -> list[Gap]:
        index = self._index(branches)
        twins = ((old, new) for old in case.nodes for new in index.twins(old, self._old))
        if keyword == "anyOf" and any(itertools.starmap(self._same, twins)):
            return []
        candidates = index.candidates(case, self._old)
        overlapping = (branch for branch in candidates if not self._is_disjoint(case, branch))
        near = list(itertools.islice(overlapping, _MAX_EXPLAINED))
        if not near:
            return min(
                (self._case_gaps(case, each) for each in index.all_branches(case)[:_MAX_EXPLAINED]),
                key=lambda found: (_refused(_NOUNS[case.kind]) in found, len(found)),
            )
        promising = (
            branch
            for branch in candidates[:_MAX_TRIED]
            if case.kind != "object" or case.required.issuperset(branch.get("required", ()))
        )
        fits = any(not self._case_gaps(case, branch) for branch in promising)
        best = [] if fits else min((self._case_gaps(case, branch) for branch in near), key=len)
        return best or ([_unproven(keyword)] if keyword == "oneOf" and len(near) > 1 else [])

    def _index(self, branches: list[Schema]) -> UnionIndex:
        if id(branches) not in self._unions:
            self._unions[id(branches)] = UnionIndex(self._new, branches)
        return self._unions[id(branches)]

    def _is_disjoint(self, case: Case, new: Schema) -> bool:
        """Whether it is certain that no value of the case satisfies the node."""
        others = [other for other in self._new.cases([new]) if other.kind == case.kind]
        if case.kind != "object":
            return not others
        return all(
            any(self._discriminates(case, other, key) for key in case.required | other.required)
            for other in others
        )

    def _discriminates(self, case: Case, other: Case, key: str) -> bool:
        """Whether no value of a key suits both cases, as with the tag of a union."""
        theirs = other.member(key)
        kinds = {each.kind for each in self._new.cases(theirs)}
        for each in self._old.cases(case.member(key)):
            values = self._old.values(each) if each.kind in kinds else []
            if values is None or any(all(self._new.is_valid(n, v) for n in theirs) for v in values):
                return False
        return True

    def _members(self, case: Case, new: Schema) -> Iterator[Gap]:
        declared = case.declared
        for key in dict.fromkeys([*declared, *new.get("properties", ())]):
            olds = case.member(key)
            for child in member_nodes(new, key):
                found = self.within(olds, child)
                if found and child == NEVER:
                    found = [Gap("field removed", "new field")]
                elif found and key not in declared and not any(olds):
                    lost = "now declared, on an open object that took any value under this name"
                    found = [Gap(lost, "no longer declared, but the open object still takes it")]
                yield from _prefixed(f".{key}", found)
        patterns = new.get("patternProperties", {})
        for pattern, child in patterns.items():
            yield from _prefixed(f"[/{pattern}/]", self.within(_matching(case, pattern), child))
        rest = [
            old["additionalProperties"]
            for old in case.nodes
            if "additionalProperties" in old
            and set(old.get("patternProperties", ())) <= {*patterns}
        ]
        found = self.within(rest, new.get("additionalProperties", {}))
        if found and new["additionalProperties"] == NEVER:
            yield _refused("undeclared fields")
        else:
            yield from _prefixed(".*", found)

    def _keys(self, case: Case, new: Schema) -> Iterator[Gap]:
        required = case.required
        for key in new.get("required", ()):
            if key not in required:
                yield Gap("now required", "no longer required", f".{key}")
        for key, needs in new.get("dependentRequired", {}).items():
            had = required.union(*(old.get(key, ()) for old in case.settings("dependentRequired")))
            more = [need for need in needs if need not in had]
            if more and NEVER not in case.member(key):
                yield from _prefixed(f".{key}", [_rule(f"come with {_listed(more)}")])
        most = len(case.declared) if case.closed else math.inf
        yield from _sizes(case, new, "Properties", "fields", len(required), most)
        names = new.get("propertyNames", {})
        if not case.closed:
            yield from _prefixed(
                "[key]", self.within([_STRING, *case.settings("propertyNames")], names)
            )
        elif names and not self._had_same(case, new, "propertyNames"):
            lost = [key for key in case.declared if not self._new.is_valid(names, key)]
            if lost:
                yield _refused(f"the keys {_listed(lost)}")

    def _items(self, case: Case, new: Schema) -> Iterator[Gap]:
        yield from _sizes(case, new, "Items", "items")
        longest = min(case.settings("maxItems"), default=math.inf)
        if new.get("uniqueItems") and longest > 1 and not any(case.settings("uniqueItems")):
            yield _rule("have unique items")
        leading = max(len(node.get("prefixItems", ())) for node in (new, *case.nodes))
        for position in range(int(min(leading + 1, longest))):
            for child in item_nodes(new, position):
                step = f"[{position}]" if position < leading else "[]"
                yield from _prefixed(step, self.within(case.item(position), child))


def _matching(case: Case, pattern: str) -> list[Schema]:
    """The nodes that are sure to apply to any undeclared key that matches a pattern."""
    found = []
    for old in case.nodes:
        patterns = old.get("patternProperties", {})
        if pattern in patterns:
            found.append(patterns[pattern])
        elif not patterns and "additionalProperties" in old:
            found.append(old["additionalProperties"])
    return found


def _sizes(
    case: Case, new: Schema, suffix: str, unit: str, least: int = 0, most: float = math.inf
) -> Iterator[Gap]:
    if (limit := new.get(f"min{suffix}", 0)) > max([least, *case.settings(f"min{suffix}")]):
        yield _rule(f"have {limit} or more {unit}")
    if (limit := new.get(f"max{suffix}", most)) < min([most, *case.settings(f"max{suffix}")]):
        yield _rule(f"have {limit} or fewer {unit}")


def _text(case: Case, new: Schema) -> Iterator[Gap]:
    yield from _sizes(case, new, "Length", "characters")
    if "pattern" in new and new["pattern"] not in case.settings("pattern"):
        yield _rule(f"match {show(new['pattern'])}")
    formats = case.settings("format")
    if "uri" in formats:
        formats.append("uri-reference")
    if "format" in new and new["format"] not in formats:
        yield _rule(f"have the format {new['format']}")
    had = [bound for bounds in case.settings(BOUNDS) for bound in bounds]
    for bound in new.get(BOUNDS, ()):
        if not any(implies(old, bound) for old in had):
            yield _rule(f"be {' '.join(bound)}")


def _numbers(case: Case, new: Schema) -> Iterator[Gap]:
    for keyword, sign, excluded, wording in (
        ("minimum", 1, False, "at least"),
        ("exclusiveMinimum", 1, True, "more than"),
        ("maximum", -1, False, "at most"),
        ("exclusiveMaximum", -1, True, "less than"),
    ):
        if keyword in new and case.bound(sign) < (sign * new[keyword], excluded):
            yield _rule(f"be {wording} {new[keyword]}")
    steps = case.settings("multipleOf")
    if case.kind == "integer":
        steps.append(1)
    if "multipleOf" in new and not any(is_multiple(step, new["multipleOf"]) for step in steps):
        yield _rule(f"be a multiple of {new['multipleOf']}")
