"""Repair of values, guided by the schema.

Every repair that applies to an invalid value proposes a reading, and the judge tests each. One
valid reading is taken. Two different ones are a guess, so neither is.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import attrs

from .._errors import MAX_PROBLEMS
from .._schema.values import identity
from .forms import Form, TooManyForms, forms_of
from .hearing import Hearing, Node
from .lenient import read_embedded
from .rereadings import CONVERSIONS, is_one_item, means_null, restyled_choice, same_but_for_style
from .wording import Path, format_path, show

_ENVELOPES = ("arguments", "parameters", "properties")
_LEFT_OUT = object()


# Several are made for each value, and frozen classes are built twice as fast without slots.
@attrs.frozen(slots=False)
class Reading:
    """A value after some repairs.

    Attributes:
        valid: If not, it is still the best one to find the remaining problems in.
        doubtful: Another reading is valid too.
        certain: For a doubtful container, the same with its doubtful parts as they were sent.
    """

    value: Any
    repairs: Sequence[str] = ()
    valid: bool = False
    doubtful: bool = False
    certain: Any = None

    def after(self, path: Path, repair: str) -> "Reading":
        repairs = [f"{format_path(path)}: {repair}" if path else repair, *self.repairs]
        return Reading(self.value, repairs, self.valid, self.doubtful, self.certain)


def mend(hearing: Hearing, value: object, names: Collection[str], nulls_only: bool) -> Reading:
    """The one valid reading of invalid arguments; or else an invalid one, mended where it can be.

    Args:
        names: What the tool is called, which an envelope may repeat.
        nulls_only: Do no more than leave out the ``null``s that strict modes send.
    """
    try:
        reading = _Mender(hearing, names, nulls_only).mend([hearing.judge.root], value, ())
    except TooManyForms:
        return Reading(value)
    return Reading(reading.certain or value) if reading.doubtful else reading


def _read_as(sent: object, meant: object, path: Path) -> Reading:
    return Reading(meant).after(path, f"{show(sent)} was read as {show(meant)}")


class _Mender:
    def __init__(self, hearing: Hearing, names: Collection[str], nulls_only: bool) -> None:
        self._hearing = hearing
        self._names = names
        self._nulls_only = nulls_only
        self._mended: dict[tuple[object, ...], tuple[Reading, object]] = {}
        self._embedded: dict[int, tuple[object, str]] = {}

    def mend(self, nodes: Sequence[Node], value: Any, path: Path, may_wrap: bool = True) -> Reading:
        if self._accepts(nodes, value):
            return Reading(value, valid=True)
        if not isinstance(value, dict | list):
            return self._choose(nodes, value, self._readings(nodes, value, path, may_wrap))
        # Under unions, the same part is reached in many ways.
        key = (id(value), may_wrap, *map(id, nodes))
        if key not in self._mended:
            readings = self._readings(nodes, value, path, may_wrap)
            self._mended[key] = self._choose(nodes, value, readings), value
        return self._mended[key][0]

    def _accepts(self, nodes: Sequence[Node], value: object) -> bool:
        if len(nodes) == 1:
            return self._hearing.accepts(nodes[0], value)
        return all(self._hearing.accepts(node, value) for node in nodes)

    def _choose(self, nodes: Sequence[Node], value: object, readings: Iterator[Reading]) -> Reading:
        proposed = [reading for reading in readings if reading.repairs]
        if valid := [reading for reading in proposed if self._accepts(nodes, reading.value)]:
            differ = len(valid) > 1 and len({identity(reading.value) for reading in valid}) > 1
            doubtful = differ or any(reading.doubtful for reading in valid)
            certain = valid[0].certain if len(valid) == 1 else None
            return Reading(valid[0].value, valid[0].repairs, True, doubtful, certain)
        # An error should quote the scalar that the model sent, but look inside a container.
        partial = [
            Reading(reading.certain or value, reading.repairs) if reading.doubtful else reading
            for reading in proposed
            if isinstance(reading.value, dict | list)
        ]
        if len(partial) > 1:
            partial.sort(key=lambda reading: self._count_errors(nodes, reading.value))
        return attrs.evolve(partial[0], valid=False) if partial else Reading(value)

    def _count_errors(self, nodes: Sequence[Node], value: object) -> int:
        def count(node: Node) -> int:
            return len(list(islice(self._hearing.errors(node, value), 20)))

        forms = forms_of(self._hearing.judge, nodes)
        return min((sum(map(count, form.nodes)) for form in forms), default=0)

    def _readings(
        self, nodes: Sequence[Node], value: Any, path: Path, may_wrap: bool
    ) -> Iterator[Reading]:
        forms = forms_of(self._hearing.judge, nodes)
        fitting = [form for form in forms if form.admits(value)]
        for form in fitting if isinstance(value, dict | list) else ():
            mend_parts = self._members if isinstance(value, dict) else self._items
            reading = mend_parts(form, value, path)
            # One branch's rules must not mend a value into another branch.
            strays = len(fitting) > 1 and reading.repairs and self._accepts(nodes, reading.value)
            if not strays or self._accepts(form.nodes, reading.value):
                yield reading
        if self._nulls_only:
            return
        if isinstance(value, dict):
            yield from self._unwrapped(nodes, fitting, value, path)
        for form in fitting:
            for choice in restyled_choice(value, form):
                yield _read_as(value, choice, path)
        # A value of the right type that breaks a rule must not get round it by changing type.
        if any(form.claims(value) for form in fitting):
            return
        yield from self._converted(forms, value, path)
        if isinstance(value, str):
            yield from self._decoded(nodes, forms, value, path, may_wrap)
        if may_wrap and path and is_one_item(value):
            yield from self._wrapped(forms, value, path)

    def _converted(self, forms: list[Form], value: object, path: Path) -> Iterator[Reading]:
        for form in forms:
            for convert in CONVERSIONS:
                for other in filter(form.declares, convert(value, form)):
                    yield _read_as(value, other, path)

    def _decoded(
        self, nodes: Sequence[Node], forms: list[Form], text: str, path: Path, may_wrap: bool
    ) -> Iterator[Reading]:
        expected = any((f.admits([]) or f.admits({})) and not f.choices for f in forms)
        if expected and (inner := self._read_embedded(text)) is not None:
            yield self.mend(nodes, inner, path, may_wrap).after(path, "JSON text was decoded")

    def _read_embedded(self, text: str) -> Any:
        """The same object for each branch that asks, so that it is mended only once."""
        if len(text) < 100:  # The parser shares short strings between places.
            return read_embedded(text)
        if id(text) not in self._embedded:
            self._embedded[id(text)] = read_embedded(text), text
        return self._embedded[id(text)][0]

    def _wrapped(self, forms: list[Form], value: object, path: Path) -> Iterator[Reading]:
        for form in forms:
            if form.declares([]) and not form.choices:
                item = self.mend(form.item(0), value, (*path, 0), may_wrap=False)
                if item.valid:
                    # ["null"] is enough to put a doubt on leaving the field out, and no more.
                    doubtful = item.doubtful or means_null(value)
                    reading = Reading([item.value], item.repairs, doubtful=doubtful)
                    yield reading.after(path, "one value was read as a list of one")

    def _unwrapped(
        self, nodes: Sequence[Node], forms: list[Form], value: dict[str, Any], path: Path
    ) -> Iterator[Reading]:
        """Take off an envelope: a known one at the root, elsewhere the value's own key again."""
        if path and path[-1] not in value:
            return
        keys = set(value)
        if not path and len(keys) > 1:
            if isinstance(value.get("name"), str) and value["name"] in self._names:
                keys.remove("name")
            if value.get("type") in ("object", "function") and not self._is_type(forms, value):
                keys.remove("type")
        if len(keys) != 1 or any(value.keys() & form.keys - {"name", "type"} for form in forms):
            return
        [key] = keys
        inner = value[key]
        if not path and isinstance(inner, str):
            inner = read_embedded(inner)
        if path or (key in _ENVELOPES and isinstance(inner, dict)):
            yield self.mend(nodes, inner, path).after(path, f"{show(key)} was unwrapped")

    def _is_type(self, forms: list[Form], envelope: dict[str, Any]) -> bool:
        """Whether an envelope's ``type`` may be the tool's own parameter, given nowhere else."""
        return not any(isinstance(v, dict) and "type" in v for v in envelope.values()) and any(
            "type" in form.keys and self._accepts(form.member("type"), envelope["type"])
            for form in forms
        )

    def _items(self, form: Form, items: list[Any], path: Path) -> Reading:
        parts = (self.mend(form.item(n), item, (*path, n)) for n, item in enumerate(items))
        return _gather(parts, items, list)

    def _members(self, form: Form, members: dict[str, Any], path: Path) -> Reading:
        renamed = {} if self._nulls_only else _renames(form, members)
        keys = [renamed.get(key, key) for key in members]
        sent = list(members.values())
        parts = (
            self._member(form, key, v, (*path, key)) for key, v in zip(keys, sent, strict=True)
        )

        def build(values: Iterable[Any]) -> dict[str, Any]:
            return {key: v for key, v in zip(keys, values, strict=True) if v is not _LEFT_OUT}

        reading = _gather(parts, sent, build)
        for old, new in renamed.items():
            reading = reading.after((*path, new), f"was sent as {show(old)}")
        return reading

    def _member(self, form: Form, key: str, value: object, path: Path) -> Reading:
        nodes = form.member(key)
        optional = key in form.keys and key not in form.required
        if value is None:  # It has no other reading, however many forms the field has.
            reading = Reading(None, valid=self._accepts(nodes, None))
        else:
            reading = self.mend(nodes, value, path)
        untouched = reading.valid and not reading.repairs
        if untouched or not optional or not means_null(value):
            return reading
        if value is not None and self._nulls_only:
            return reading
        if self._accepts(nodes, None):
            as_null = _read_as(value, None, path)
        else:
            as_null = Reading(_LEFT_OUT).after(path, f"{show(value)} was left out")
        return attrs.evolve(as_null, valid=True, doubtful=reading.valid)


def _gather(readings: Iterator[Reading], sent: list[Any], build: Callable[[Any], Any]) -> Reading:
    """A container, from the readings of its parts. Past too many failures, they stay as sent."""
    values: list[Any] = []
    repairs: list[str] = []
    certain: dict[int, Any] = {}
    failures = 0
    for position, part in enumerate(readings):
        values.append(part.value)
        repairs += part.repairs
        if part.doubtful:
            certain[position] = part.certain or sent[position]
        failures += not part.valid
        if failures >= MAX_PROBLEMS:
            return Reading(build([*values, *sent[len(values) :]]), repairs)
    if not certain:
        return Reading(build(values), repairs)
    undoubted = build(certain.get(position, value) for position, value in enumerate(values))
    return Reading(build(values), repairs, doubtful=True, certain=undoubted)


def _renames(form: Form, members: dict[str, Any]) -> dict[str, str]:
    """The keys that are another style of exactly one that the form lacks."""
    if members.keys() <= form.keys:
        return {}
    found = {}
    for key in islice((key for key in members if key not in form.keys), 1000):
        matches = same_but_for_style(key, form.keys)
        # In an open object the key is valid as it is, unless it is missed under its right name.
        if len(matches) == 1 and (form.refuses(key) or matches[0] in form.required):
            found[key] = matches[0]
    claims = Counter([*found.values(), *members])
    return {old: new for old, new in found.items() if claims[new] == 1}
