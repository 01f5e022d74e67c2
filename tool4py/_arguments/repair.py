"""Repair of values, guided by the schema.

Every repair that applies to an invalid value proposes a candidate, and the validator tests each.
If exactly one is valid, it is used. To choose between two would be a guess, so neither is used.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import attrs

from .._errors import MAX_PROBLEMS
from .._schema.branches import TooManyBranches
from .._schema.validator import Validator
from .._schema.values import Node, equality_key
from .aliases import AliasedCall
from .alternatives import Alternative, alternatives_of
from .coercions import COERCIONS, is_one_item, matching_choices, means_null, same_but_for_style
from .text_repair import read_embedded
from .wording import Path, format_path, show

_ENVELOPES = ("arguments", "parameters", "properties")
_LEFT_OUT = object()


# Several are made for each value, and frozen classes are built twice as fast without slots.
@attrs.frozen(slots=False)
class Candidate:
    """A value after some repairs.

    Attributes:
        value: The repaired value.
        repairs: A note on each repair that was made.
        valid: Whether the value is valid. If not, the remaining problems are looked for in it.
        ambiguous: Whether another candidate is valid too.
        fallback: For an ambiguous container, a copy with its ambiguous parts as they were sent.
    """

    value: Any
    repairs: Sequence[str] = ()
    valid: bool = False
    ambiguous: bool = False
    fallback: Any = None

    def with_note(self, path: Path, note: str) -> "Candidate":
        repairs = [f"{format_path(path)}: {note}" if path else note, *self.repairs]
        return Candidate(self.value, repairs, self.valid, self.ambiguous, self.fallback)


def repair(
    validator: Validator,
    value: object,
    names: Collection[str],
    nulls_only: bool,
    aliased: AliasedCall | None = None,
) -> Candidate:
    """The one valid repair of invalid arguments, or else an invalid one that is partly repaired.

    Args:
        validator: The validator for this call.
        value: The parsed arguments.
        names: The names of the tool, which an envelope may repeat.
        nulls_only: Do no more than leave out the ``null``s that strict modes send.
        aliased: Restores the real names in the parts that a repair uncovers.
    """
    try:
        candidate = _Repairer(validator, names, nulls_only, aliased).repair(
            [validator.schema.root], value, ()
        )
    except TooManyBranches:
        # Not every branch can be tried, so no candidate is known to be the only one.
        return Candidate(value)
    return Candidate(candidate.fallback or value) if candidate.ambiguous else candidate


def _read_as(sent: object, meant: object, path: Path) -> Candidate:
    return Candidate(meant).with_note(path, f"{show(sent)} was read as {show(meant)}")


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
        self._repaired: dict[tuple[object, ...], tuple[Candidate, object]] = {}
        self._embedded: dict[int, tuple[object, str]] = {}

    def repair(
        self, nodes: Sequence[Node], value: Any, path: Path, may_wrap: bool = True
    ) -> Candidate:
        if self._aliased:
            value = self._aliased.restore(nodes, value, path)
        if self._is_valid(nodes, value):
            return Candidate(value, valid=True)
        if not isinstance(value, dict | list):
            return self._choose(nodes, value, self._candidates(nodes, value, path, may_wrap))
        # Under unions, the same part is reached in many ways.
        key = (id(value), may_wrap, *map(id, nodes))
        if key not in self._repaired:
            candidates = self._candidates(nodes, value, path, may_wrap)
            self._repaired[key] = self._choose(nodes, value, candidates), value
        return self._repaired[key][0]

    def _is_valid(self, nodes: Sequence[Node], value: object) -> bool:
        if len(nodes) == 1:
            return self._validator.is_valid(nodes[0], value)
        return all(self._validator.is_valid(node, value) for node in nodes)

    def _choose(
        self, nodes: Sequence[Node], value: object, candidates: Iterator[Candidate]
    ) -> Candidate:
        proposed = [candidate for candidate in candidates if candidate.repairs]
        if valid := [candidate for candidate in proposed if self._is_valid(nodes, candidate.value)]:
            differ = (
                len(valid) > 1 and len({equality_key(candidate.value) for candidate in valid}) > 1
            )
            ambiguous = differ or any(candidate.ambiguous for candidate in valid)
            fallback = valid[0].fallback if len(valid) == 1 else None
            return Candidate(valid[0].value, valid[0].repairs, True, ambiguous, fallback)
        # An error should quote the scalar that the model sent, but look inside a container.
        partial = [
            Candidate(candidate.fallback or value, candidate.repairs)
            if candidate.ambiguous
            else candidate
            for candidate in proposed
            if isinstance(candidate.value, dict | list)
        ]
        if len(partial) > 1:
            partial.sort(key=lambda candidate: self._count_errors(nodes, candidate.value))
        return attrs.evolve(partial[0], valid=False) if partial else Candidate(value)

    def _count_errors(self, nodes: Sequence[Node], value: object) -> int:
        def count(node: Node) -> int:
            return len(list(islice(self._validator.errors(node, value), 20)))

        alternatives = alternatives_of(self._validator.schema, nodes)
        return min((sum(map(count, alternative.nodes)) for alternative in alternatives), default=0)

    def _candidates(
        self, nodes: Sequence[Node], value: Any, path: Path, may_wrap: bool
    ) -> Iterator[Candidate]:
        alternatives = alternatives_of(self._validator.schema, nodes)
        fitting = [alternative for alternative in alternatives if alternative.admits(value)]
        for alternative in fitting if isinstance(value, dict | list) else ():
            repair_parts = self._members if isinstance(value, dict) else self._items
            candidate = repair_parts(alternative, value, path)
            # One branch's rules must not repair a value into another branch.
            changed = (
                len(fitting) > 1 and candidate.repairs and self._is_valid(nodes, candidate.value)
            )
            if not changed or self._is_valid(alternative.nodes, candidate.value):
                yield candidate
        if self._nulls_only:
            return
        if isinstance(value, dict):
            yield from self._unwrapped(nodes, fitting, value, path)
        for alternative in fitting:
            for choice in matching_choices(value, alternative):
                yield _read_as(value, choice, path)
        # A value of the right type that breaks a rule must not get round it by changing type.
        if any(alternative.expects(value) for alternative in fitting):
            return
        yield from self._coerced(alternatives, value, path)
        if isinstance(value, str):
            yield from self._decoded(nodes, alternatives, value, path, may_wrap)
        if may_wrap and path and is_one_item(value):
            yield from self._wrapped(alternatives, value, path)

    def _coerced(
        self, alternatives: list[Alternative], value: object, path: Path
    ) -> Iterator[Candidate]:
        for alternative in alternatives:
            for coerce in COERCIONS:
                for other in filter(alternative.declares, coerce(value, alternative)):
                    yield _read_as(value, other, path)

    def _decoded(
        self,
        nodes: Sequence[Node],
        alternatives: list[Alternative],
        text: str,
        path: Path,
        may_wrap: bool,
    ) -> Iterator[Candidate]:
        expected = any((f.admits([]) or f.admits({})) and not f.choices for f in alternatives)
        if expected and (inner := self._read_embedded(text)) is not None:
            yield self.repair(nodes, inner, path, may_wrap).with_note(path, "JSON text was decoded")

    def _read_embedded(self, text: str) -> Any:
        """The same object for each branch that asks, so that it is repaired only once."""
        if len(text) < 100:  # The parser shares short strings between places.
            return read_embedded(text)
        if id(text) not in self._embedded:
            self._embedded[id(text)] = read_embedded(text), text
        return self._embedded[id(text)][0]

    def _wrapped(
        self, alternatives: list[Alternative], value: object, path: Path
    ) -> Iterator[Candidate]:
        for alternative in alternatives:
            if alternative.declares([]) and not alternative.choices:
                item = self.repair(alternative.item(0), value, (*path, 0), may_wrap=False)
                if item.valid:
                    # ["null"] is never used, but it makes leaving the field out ambiguous.
                    ambiguous = item.ambiguous or means_null(value)
                    candidate = Candidate([item.value], item.repairs, ambiguous=ambiguous)
                    yield candidate.with_note(path, "one value was read as a list of one")

    def _unwrapped(
        self,
        nodes: Sequence[Node],
        alternatives: list[Alternative],
        value: dict[str, Any],
        path: Path,
    ) -> Iterator[Candidate]:
        """Take off an envelope: a known one at the root, elsewhere the value's own key again."""
        if path and path[-1] not in value:
            return
        keys = set(value)
        if not path and len(keys) > 1:
            if isinstance(value.get("name"), str) and value["name"] in self._names:
                keys.remove("name")
            if value.get("type") in ("object", "function") and not self._is_own_type(
                alternatives, value
            ):
                keys.remove("type")
        if len(keys) != 1 or any(
            value.keys() & alternative.keys - {"name", "type"} for alternative in alternatives
        ):
            return
        [key] = keys
        inner = value[key]
        if not path and isinstance(inner, str):
            inner = read_embedded(inner)
        if path or (key in _ENVELOPES and isinstance(inner, dict)):
            yield self.repair(nodes, inner, path).with_note(path, f"{show(key)} was unwrapped")

    def _is_own_type(self, alternatives: list[Alternative], envelope: dict[str, Any]) -> bool:
        """Whether an envelope's ``type`` may be the tool's own parameter, given nowhere else."""
        return not any(isinstance(v, dict) and "type" in v for v in envelope.values()) and any(
            "type" in alternative.keys
            and self._is_valid(alternative.member("type"), envelope["type"])
            for alternative in alternatives
        )

    def _items(self, alternative: Alternative, items: list[Any], path: Path) -> Candidate:
        parts = (self.repair(alternative.item(n), item, (*path, n)) for n, item in enumerate(items))
        return _gather(parts, items, list)

    def _members(self, alternative: Alternative, members: dict[str, Any], path: Path) -> Candidate:
        renamed = {} if self._nulls_only else _renames(alternative, members)
        keys = [renamed.get(key, key) for key in members]
        sent = list(members.values())
        parts = (
            self._member(alternative, key, v, (*path, key))
            for key, v in zip(keys, sent, strict=True)
        )

        def build(values: Iterable[Any]) -> dict[str, Any]:
            return {key: v for key, v in zip(keys, values, strict=True) if v is not _LEFT_OUT}

        candidate = _gather(parts, sent, build)
        for old, new in renamed.items():
            candidate = candidate.with_note((*path, new), f"was sent as {show(old)}")
        return candidate

    def _member(self, alternative: Alternative, key: str, value: object, path: Path) -> Candidate:
        nodes = alternative.member(key)
        optional = key in alternative.keys and key not in alternative.required
        if value is None:  # It has no other repair, however many branches the field has.
            candidate = Candidate(None, valid=self._is_valid(nodes, None))
        else:
            candidate = self.repair(nodes, value, path)
        untouched = candidate.valid and not candidate.repairs
        if untouched or not optional or not means_null(value):
            return candidate
        if value is not None and self._nulls_only:
            return candidate
        if self._is_valid(nodes, None):
            as_null = _read_as(value, None, path)
        else:
            as_null = Candidate(_LEFT_OUT).with_note(path, f"{show(value)} was left out")
        return attrs.evolve(as_null, valid=True, ambiguous=candidate.valid)


def _gather(
    candidates: Iterator[Candidate], sent: list[Any], build: Callable[[Any], Any]
) -> Candidate:
    """A container, from the candidates of its parts. Past too many failures, they stay as sent."""
    values: list[Any] = []
    repairs: list[str] = []
    fallback: dict[int, Any] = {}
    failures = 0
    for position, part in enumerate(candidates):
        values.append(part.value)
        repairs += part.repairs
        if part.ambiguous:
            fallback[position] = part.fallback or sent[position]
        failures += not part.valid
        if failures >= MAX_PROBLEMS:
            return Candidate(build([*values, *sent[len(values) :]]), repairs)
    if not fallback:
        return Candidate(build(values), repairs)
    safe_value = build(fallback.get(position, value) for position, value in enumerate(values))
    return Candidate(build(values), repairs, ambiguous=True, fallback=safe_value)


def _renames(alternative: Alternative, members: dict[str, Any]) -> dict[str, str]:
    """The keys that differ only in style from exactly one key that was not sent."""
    if members.keys() <= alternative.keys:
        return {}
    found = {}
    for key in islice((key for key in members if key not in alternative.keys), 1000):
        matches = same_but_for_style(key, alternative.keys)
        # In an open object the key is valid as it is, unless it is missed under its right name.
        if len(matches) == 1 and (alternative.refuses(key) or matches[0] in alternative.required):
            found[key] = matches[0]
    uses = Counter([*found.values(), *members])
    return {old: new for old, new in found.items() if uses[new] == 1}
