"""Repair of values, guided by the schema.

Every repair that applies to an invalid value proposes a candidate, and the validator tests each.
If exactly one is valid, it is used. To choose between two would be a guess, so neither is used.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import attrs

from .._errors import MAX_PROBLEMS
from .._schema.branches import TooManyBranches
from .._schema.nodes import NUMBER_RULES
from .._schema.rules import Error
from .._schema.validator import Validator
from .._schema.values import equality_key
from .aliases import AliasedCall
from .alternatives import Alternative, Expected, expected
from .coercions import COERCIONS, is_one_item, means_null, wrapped_items
from .text_repair import read_embedded
from .wording import Path, format_path, show

_ENVELOPES = ("arguments", "parameters", "properties")
_LEFT_OUT = object()

_Faults = Mapping[Any, "_Faults"]
"""The keys or positions at which a container has errors, each with its own. Empty if not known."""

_UNKNOWN: _Faults = {}


@attrs.define(on_setattr=attrs.setters.NO_OP)
class Candidate:
    """A value after some repairs. Once it has been chosen, it may be shared and must not change.

    Attributes:
        value: The repaired value.
        repairs: A note on each repair that was made.
        valid: Whether the value is valid. If not, the remaining problems are looked for in it.
        ambiguous: Whether another candidate is valid too.
        fallback: For an ambiguous container, a copy with its ambiguous parts as they were sent.
    """

    value: Any
    repairs: list[str] = attrs.Factory(list)
    valid: bool = False
    ambiguous: bool = False
    fallback: Any = None

    def with_note(self, path: Path, note: str) -> "Candidate":
        repairs = [_located(path, note), *self.repairs]
        return Candidate(self.value, repairs, self.valid, self.ambiguous, self.fallback)


def repair(
    validator: Validator,
    value: object,
    errors: Sequence[Error] | None,
    names: Collection[str],
    nulls_only: bool,
    aliased: AliasedCall | None = None,
) -> Candidate:
    """The one valid repair of invalid arguments, or else an invalid one that is partly repaired.

    Args:
        validator: The validator for this call.
        value: The parsed arguments.
        errors: All of their errors, if those are known. Only the paths to them are then visited.
        names: The names of the tool, which an envelope may repeat.
        nulls_only: Do no more than leave out the ``null``s that strict modes send.
        aliased: Restores the real names in the parts that a repair uncovers.
    """
    if errors and all(error.keyword in NUMBER_RULES for error in errors):
        return Candidate(value)  # No repair changes a number that is of the right type.
    root = expected(validator.schema, [validator.schema.root])
    repairer = _Repairer(validator, names, nulls_only, aliased)
    errors = None if aliased else errors  # A restored name changes the paths.
    try:
        with validator:
            candidate = repairer.repair_invalid(root, value, (), True, _faults_of(errors or ()))
    except TooManyBranches:
        # Not every branch can be tried, so no candidate is known to be the only one.
        return Candidate(value)
    return Candidate(candidate.fallback or value) if candidate.ambiguous else candidate


def _faults_of(errors: Iterable[Error]) -> _Faults:
    root: dict[Any, Any] = {}
    opaque = []
    for error in errors:
        faults = root
        for step in error.path:
            faults = faults.setdefault(step, {})
        if error.keyword in ("anyOf", "oneOf"):
            opaque.append(faults)
    for faults in opaque:
        faults.clear()  # A union's error does not say which of the parts are at fault.
    return root


def _located(path: Path, note: str) -> str:
    return f"{format_path(path)}: {note}" if path else note


def _read_as(sent: object, meant: object, path: Path) -> Candidate:
    return Candidate(meant, [_located(path, f"{show(sent)} was read as {show(meant)}")])


class _Repairer:
    def __init__(
        self,
        validator: Validator,
        names: Collection[str],
        nulls_only: bool,
        aliased: AliasedCall | None,
    ) -> None:
        self._aliased = aliased
        self._validator = validator
        self._names = names
        self._nulls_only = nulls_only
        self._unions = 0
        self._repaired: dict[tuple[object, ...], tuple[Candidate, object]] = {}
        self._embedded: dict[int, tuple[object, str]] = {}

    def _repair(self, wanted: Expected, value: Any, path: Path, may_wrap: bool = True) -> Candidate:
        """Repair a value that another repair has uncovered, and that may be valid."""
        if self._aliased:
            value = self._aliased.restore(wanted.nodes, value, path)
        self._unions += 1  # The repair that uncovered it is one of several.
        try:
            if wanted.accepts(value):
                return Candidate(value, valid=True)
            return self.repair_invalid(wanted, value, path, may_wrap, _UNKNOWN)
        finally:
            self._unions -= 1

    def repair_invalid(
        self, wanted: Expected, value: Any, path: Path, may_wrap: bool, faults: _Faults
    ) -> Candidate:
        # Under unions, the same part is reached in many ways. Elsewhere a cache only costs.
        is_container = type(value) is dict or type(value) is list
        key = (id(value), may_wrap, wanted) if is_container and self._unions else None
        if key in self._repaired:
            return self._repaired[key][0]
        fitting, is_expected = wanted.fit(value)
        found = self._by_parts(wanted, fitting, value, path, faults) if is_container else []
        if not self._nulls_only:
            if type(value) is dict and (not path or path[-1] in value):
                found += self._unwrapped(wanted, fitting, value, path)
            for alternative in fitting if type(value) is str else ():
                found += [_read_as(value, c, path) for c in alternative.choice_spellings.of(value)]
            # A value of the right type that breaks a rule must not get round it by changing type.
            if not is_expected:
                found += self._as_other_types(wanted, value, path, may_wrap)
        chosen = self._choose(wanted, value, found)
        if key is not None:
            self._repaired[key] = chosen, value
        return chosen

    def _choose(self, wanted: Expected, value: object, proposed: list[Candidate]) -> Candidate:
        chosen: Candidate | None = None
        for each in proposed:
            each.valid = wanted.accepts(each.value)
            if each.valid and chosen is None:
                chosen = each
            elif each.valid and chosen is not None:
                differs = equality_key(each.value) != equality_key(chosen.value)
                chosen.ambiguous |= differs or each.ambiguous
                chosen.fallback = None
        return chosen or self._nearest(wanted, value, proposed)

    def _nearest(self, wanted: Expected, value: object, proposed: list[Candidate]) -> Candidate:
        """Of candidates that are all invalid, the one in which to look for the problems."""

        def count_errors(candidate: Candidate) -> int:
            errors = self._validator.errors
            counts = (
                sum(len(errors(node, candidate.value, 20)) for node in alternative.nodes)
                for alternative in wanted.alternatives
            )
            return min(counts, default=0)

        # An error should quote the scalar that the model sent, but look inside a container.
        partial = [
            Candidate((each.fallback or value) if each.ambiguous else each.value, each.repairs)
            for each in proposed
            if isinstance(each.value, dict | list)
        ]
        if len(partial) > 1:
            return min(partial, key=count_errors)
        return partial[0] if partial else Candidate(value)

    def _by_parts(
        self, wanted: Expected, fitting: list[Alternative], value: Any, path: Path, faults: _Faults
    ) -> list[Candidate]:
        repair_parts = self._members if type(value) is dict else self._items
        if len(fitting) == 1:
            candidate = repair_parts(fitting[0], value, path, faults)
            return [candidate] if candidate.repairs else []
        self._unions += 1
        candidates = [repair_parts(alternative, value, path, _UNKNOWN) for alternative in fitting]
        self._unions -= 1
        # One branch's rules must not repair a value into another branch.
        return [
            each
            for each, alternative in zip(candidates, fitting, strict=True)
            if each.repairs and (not wanted.accepts(each.value) or alternative.accepts(each.value))
        ]

    def _as_other_types(
        self, wanted: Expected, value: Any, path: Path, may_wrap: bool
    ) -> list[Candidate]:
        found = []
        for alternative in wanted.alternatives:
            for coerce in COERCIONS.get(type(value), ()):
                for other in coerce(value, alternative):
                    if alternative.declares(other):
                        found.append(_read_as(value, other, path))
        if wanted.takes_containers:
            if type(value) is str and (inner := self._read_embedded(value)) is not None:
                decoded = self._repair(wanted, inner, path, may_wrap)
                found.append(decoded.with_note(path, "JSON text was decoded"))
            if may_wrap and path and is_one_item(value):
                found += self._wrapped(wanted, value, path)
        return found

    def _read_embedded(self, text: str) -> Any:
        """The same object for each branch that asks, so that it is repaired only once."""
        if len(text) < 100:  # The parser shares short strings between places.
            return read_embedded(text)
        if id(text) not in self._embedded:
            self._embedded[id(text)] = read_embedded(text), text
        return self._embedded[id(text)][0]

    def _wrapped(self, wanted: Expected, value: object, path: Path) -> Iterator[Candidate]:
        for alternative in wanted.lists:
            item = self._repair(alternative.item(0), value, (*path, 0), may_wrap=False)
            if item.valid:
                # ["null"] is never used, but it makes leaving the field out ambiguous.
                doubtful = means_null(value) or self._may_be_a_wrapper(alternative, value, path)
                candidate = Candidate([item.value], item.repairs, False, item.ambiguous or doubtful)
                yield candidate.with_note(path, "one value was read as a list of one")

    def _may_be_a_wrapper(self, alternative: Alternative, value: object, path: Path) -> bool:
        """Whether an object that would do as a list's one item may as well hold the items."""
        if type(value) is not dict or (items := wrapped_items(value, path[-1])) is None:
            return False
        return not items or any(
            self._repair(alternative.item(position), item, (*path, position), False).valid
            for position, item in enumerate(items)
        )

    def _unwrapped(
        self, wanted: Expected, fitting: list[Alternative], value: dict[str, Any], path: Path
    ) -> Iterator[Candidate]:
        """Take off an envelope: a known one at the root, elsewhere the value's own key again."""
        keys, is_named = set(value), False
        if not path and len(keys) > 1:
            if is_named := isinstance(value.get("name"), str) and value["name"] in self._names:
                keys.remove("name")
            if value.get("type") in ("object", "function") and not _is_own_type(fitting, value):
                keys.remove("type")
        if len(keys) != 1:
            return
        [key] = keys
        is_field = any(value.keys() & each.keys - {"name", "type"} for each in fitting)
        inner = read_embedded(value[key]) if not path and type(value[key]) is str else value[key]
        if (is_field and not is_named) or not (path or (key in _ENVELOPES and type(inner) is dict)):
            return
        # The name may be all that is wrong with a call that gives the field.
        if not is_field or key in inner or not self._repair(wanted, {key: value[key]}, ()).valid:
            yield self._repair(wanted, inner, path).with_note(path, f"{show(key)} was unwrapped")

    def _items(
        self, alternative: Alternative, items: list[Any], path: Path, faults: _Faults
    ) -> Candidate:
        if aliased := self._aliased:
            items = [
                aliased.restore(alternative.item(n).nodes, v, (*path, n))
                for n, v in enumerate(items)
            ]
        whole, failures = Candidate(items.copy(), []), 0
        for position in sorted(faults) if faults else range(len(items)):
            wanted, item = alternative.item(position), items[position]
            if (inner := faults.get(position, _UNKNOWN)) or not wanted.accepts(item):
                part = self._part(wanted, item, (*path, position), inner, False)
                _replace(whole, position, part)
                if not part.valid and (failures := failures + 1) == MAX_PROBLEMS:
                    break
        return whole

    def _members(
        self, alternative: Alternative, members: dict[str, Any], path: Path, faults: _Faults
    ) -> Candidate:
        renamed = {}
        if not (self._nulls_only or members.keys() <= alternative.keys):
            renamed = _renames(alternative, members)
        if renamed:
            members = {renamed.get(key, key): member for key, member in members.items()}
            faults = _UNKNOWN
        if aliased := self._aliased:
            members = {
                k: aliased.restore(alternative.member(k).nodes, v, (*path, k))
                for k, v in members.items()
            }
        whole, failures = Candidate(members.copy(), []), 0
        for key, member in members.items():
            if faults and key not in faults:
                continue
            wanted = alternative.member(key)
            if (inner := faults.get(key, _UNKNOWN)) or not wanted.accepts(member):
                part = self._part(wanted, member, (*path, key), inner, key in alternative.optional)
                _replace(whole, key, part)
                if not part.valid and (failures := failures + 1) == MAX_PROBLEMS:
                    break
        for old, new in renamed.items():
            whole = whole.with_note((*path, new), f"was sent as {show(old)}")
        return whole

    def _part(
        self, wanted: Expected, value: Any, path: Path, faults: _Faults, optional: bool
    ) -> Candidate:
        """Repair a member or an item that is not valid."""
        if value is None:  # It has no other repair, however many branches the field has.
            candidate = Candidate(None)
        else:
            candidate = self.repair_invalid(wanted, value, path, True, faults)
            if type(value) is not str or self._nulls_only or not means_null(value):
                return candidate
        is_declared = value and any(each.declares(None) for each in wanted.alternatives)
        if (optional or is_declared) and wanted.accepts(None):
            as_null = _read_as(value, None, path)
        elif optional:
            as_null = Candidate(_LEFT_OUT).with_note(path, f"{show(value)} was left out")
        else:
            return candidate
        return attrs.evolve(as_null, valid=True, ambiguous=candidate.valid)


def _replace(whole: Candidate, step: Any, part: Candidate) -> None:
    """Put a part's candidate into a container's, which holds a copy of the container."""
    if part.ambiguous and not whole.ambiguous:
        whole.ambiguous, whole.fallback = True, whole.value.copy()
    if part.ambiguous:
        whole.fallback[step] = part.fallback or whole.fallback[step]
    elif whole.ambiguous:
        _set(whole.fallback, step, part.value)
    _set(whole.value, step, part.value)
    whole.repairs += part.repairs


def _set(container: Any, step: Any, value: object) -> None:
    if value is _LEFT_OUT:
        del container[step]
    else:
        container[step] = value


def _is_own_type(alternatives: list[Alternative], envelope: dict[str, Any]) -> bool:
    """Whether an envelope's ``type`` may be the tool's own parameter, given nowhere else."""
    return not any(isinstance(v, dict) and "type" in v for v in envelope.values()) and any(
        "type" in alternative.keys and alternative.member("type").accepts(envelope["type"])
        for alternative in alternatives
    )


def _renames(alternative: Alternative, members: dict[str, Any]) -> dict[str, str]:
    """The keys that differ only in style from exactly one key that was not sent."""
    found = {}
    for key in islice((key for key in members if key not in alternative.keys), 1000):
        matches = alternative.key_spellings.of(key)
        # In an open object the key is valid as it is, unless it is missed under its right name.
        if len(matches) == 1 and (alternative.refuses(key) or matches[0] in alternative.required):
            found[key] = matches[0]
    uses = Counter([*found.values(), *members]) if found else {}
    return {old: new for old, new in found.items() if uses[new] == 1}
