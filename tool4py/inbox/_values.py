"""JSON values as labelled rows, for somebody who does not read JSON."""

import enum
import hashlib
import itertools
import json
from typing import Any

import attrs

from ._schemas import Schema, humanize
from ._text import clip, has_invisible

_LONG = 1000


class _Absent(enum.Enum):
    ABSENT = enum.auto()


ABSENT = _Absent.ABSENT


@attrs.frozen(kw_only=True)
class Row:
    """One value, which has one of `text`, `word` and `children`.

    Attributes:
        text: Text or a number, whole.
        word: The page's own word for a value such as null. It is styled so that text cannot pass
            for it.
        note: What a reader could miss about the text.
        before: The value that this one has replaced.
    """

    label: str = ""
    description: str = ""
    text: str = ""
    word: str = ""
    note: str = ""
    children: list["Row"] = attrs.Factory(list)
    before: "Row | None" = None


def digest(value: object) -> str:
    """A hash of a JSON value. The order of keys does not count, and 1.0 is 1."""
    return hashlib.sha256(json.dumps(_whole(value), sort_keys=True).encode()).hexdigest()


def _whole(value: object) -> object:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def word_for(value: object) -> str:
    """The words for a value that has no text of its own. They are empty for any other."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if value is None or value is ABSENT:
        return "No value" if value is None else "Left out"
    if isinstance(value, str):
        return "" if value else "Empty text"
    return "Empty" if isinstance(value, list | dict) and not value else ""


def row(schema: Schema, value: Any, label: str = "") -> Row:
    head = Row(label=label, description=schema.description)
    if word := word_for(value):
        return attrs.evolve(head, word=word)
    if not isinstance(value, dict | list):
        return attrs.evolve(head, text=str(value), note=_note(str(value)))
    branch = schema.branch_for(value)
    if isinstance(value, dict):
        children = [row(branch.member(k), item, branch.label(k)) for k, item in value.items()]
    else:
        children = [row(branch.item(n), item, f"Item {n + 1}") for n, item in enumerate(value)]
    return attrs.evolve(head, description=branch.description or head.description, children=children)


def changed_row(schema: Schema, value: Any, before: Any, label: str = "") -> Row:
    """Like `row`, and each part that differs from `before` says what it was."""
    if ABSENT not in (value, before) and digest(value) == digest(before):
        return row(schema, value, label)
    if not (isinstance(value, dict) and isinstance(before, dict)):
        return attrs.evolve(row(schema, value, label), before=row(schema, before))
    branch = schema.branch_for(value)
    children = [
        changed_row(branch.member(k), value.get(k, ABSENT), before.get(k, ABSENT), branch.label(k))
        for k in value | before
    ]
    return Row(label=label, description=schema.description, children=children)


def _note(text: str) -> str:
    notes = []
    if (lines := text.count("\n") + 1) > 15 or len(text) > _LONG:
        in_lines = f" in {lines:,} lines" if lines > 1 else ""
        notes.append(f"All {len(text):,} characters{in_lines} are shown.")
    if has_invisible(text):
        notes.append("This text has invisible characters. Each is marked with its code.")
    if text.isspace():
        notes.append("This text is only white space.")
    return " ".join(notes)


def summary(value: object) -> list[tuple[str, str]]:
    """The first few labels and values, for a list, where nothing is decided."""
    if not isinstance(value, dict):
        return [] if value is None else [("", _brief(value))]
    given = [(key, item) for key, item in value.items() if item is not None]
    pairs = [(clip(humanize(key), 30), _brief(item)) for key, item in given[:3]]
    return pairs + [("", f"and {len(given) - 3} more")] * (len(given) > 3)


def _brief(value: object) -> str:
    if value and isinstance(value, dict | list):
        items = (v for v in (value.values() if isinstance(value, dict) else value) if v is not None)
        return clip(", ".join(map(_brief, itertools.islice(items, 21))), 60)
    return word_for(value) or clip(str(value), 60)
