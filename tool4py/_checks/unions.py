"""Finding the few branches of a large union that a case is worth comparing with."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import attrs

from .._schema.values import Schema, equality_key
from .cases import Case, SchemaVersion


@attrs.define
class _Takers:
    """The positions of the branches that take a key, by the value that they take under it."""

    by_value: defaultdict[Hashable, set[int]] = attrs.Factory(lambda: defaultdict(set))
    many_values: set[int] = attrs.Factory(set)
    some_value: set[int] = attrs.Factory(set)


class UnionIndex:
    """The branches of one union, by the kinds of value and the tags that they take."""

    def __init__(self, version: SchemaVersion, branches: Sequence[Schema]) -> None:
        self._version = version
        self._branches = branches
        self._cases: defaultdict[str, list[tuple[int, Case]]] = defaultdict(list)
        self._declaring: defaultdict[str, set[int]] = defaultdict(set)
        self._takers: dict[str, _Takers] = {}
        self._by_outline: defaultdict[Hashable, list[Schema]] = defaultdict(list)
        for position, branch in enumerate(branches):
            self._by_outline[version.outline(branch)].append(branch)
            for case in version.cases([branch]):
                self._cases[case.kind].append((position, case))
                for key in case.declared:
                    self._declaring[key].add(position)

    def twins(self, node: Schema, owner: SchemaVersion) -> list[Schema]:
        """The branches that may say the same as a node of another version."""
        return self._by_outline[owner.outline(node)]

    def candidates(self, case: Case, owner: SchemaVersion) -> list[Schema]:
        """The branches that may take a value of another version's case, the most alike first."""
        positions = {position for position, _ in self._cases[case.kind]}
        for key in sorted(case.required) if case.kind == "object" else ():
            if len(positions) > 1:
                positions &= self._taking(key, _values(owner, case.member(key)))
        return self._by_likeness(case, positions)

    def all_branches(self, case: Case) -> list[Schema]:
        """Every branch, the most alike first."""
        return self._by_likeness(case, set(range(len(self._branches))))

    def _by_likeness(self, case: Case, positions: set[int]) -> list[Schema]:
        same_kind = {position for position, _ in self._cases[case.kind]}
        scores = {position: int(position in same_kind) for position in sorted(positions)}
        for key in case.declared:
            for position in self._declaring[key] & positions:
                scores[position] += 1
        return [self._branches[n] for n in sorted(scores, key=scores.__getitem__, reverse=True)]

    def _taking(self, key: str, values: set[Hashable] | None) -> set[int]:
        """The branches that may take one of these values under a key. `None` is any value."""
        if key not in self._takers:
            self._takers[key] = self._find_takers(key)
        takers = self._takers[key]
        if values is None:
            return takers.some_value
        return takers.many_values.union(*(takers.by_value[value] for value in values))

    def _find_takers(self, key: str) -> _Takers:
        takers = _Takers()
        for position, case in self._cases["object"]:
            if case.closed and key not in case.declared:
                continue
            takers.some_value.add(position)
            if (values := _values(self._version, case.member(key))) is None:
                takers.many_values.add(position)
            for value in values or ():
                takers.by_value[value].add(position)
        return takers


def _values(version: SchemaVersion, nodes: Sequence[Schema]) -> set[Hashable] | None:
    """The equality keys of the values that satisfy all of some nodes, if those are few."""
    found: set[Hashable] = set()
    for case in version.cases(nodes):
        if (values := version.values(case)) is None:
            return None
        found.update(map(equality_key, values))
    return found
