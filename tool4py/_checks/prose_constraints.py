"""The rules that a saved schema states in a description, for want of a keyword.

Only a saved schema is read in this way. A live tool knows which rules it enforces.
"""

import contextlib
import json
import operator
import re
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

from .._params.text_bounds import BOUNDS, Bound
from .._schema import formats
from .._schema.nodes import ASSERTIONS, children, rebuilt
from .._schema.values import Schema, is_multiple

Enforced = Mapping[str, set[Bound]]
"""For each description, the bounds that really hold where it stands."""

_BOUND = re.compile(
    r"Must be (at least|more than|at most|less than|a multiple of) ([-\dP]\S*)\.(?!\S)"
)
_KEYWORD = re.compile(r"(?:^|, )(\w+): ")
_ORDERED = ("date", "date-time", "time", "duration", formats.DECIMAL, formats.TIME_OF_DAY)
_IMPLICATIONS: dict[tuple[str, str], Any] = {
    ("at least", "at least"): operator.ge,
    ("more than", "at least"): operator.ge,
    ("more than", "more than"): operator.ge,
    ("at least", "more than"): operator.gt,
    ("at most", "at most"): operator.le,
    ("less than", "at most"): operator.le,
    ("less than", "less than"): operator.le,
    ("at most", "less than"): operator.lt,
    ("a multiple of", "a multiple of"): is_multiple,
}


def implies(old: Bound, new: Bound) -> bool:
    """Whether whatever is within the old bound is within the new."""
    with contextlib.suppress(KeyError, TypeError, ValueError, ArithmeticError):
        return old == new or bool(_IMPLICATIONS[old[0], new[0]](_limit(old[1]), _limit(new[1])))
    return False


def _limit(text: str) -> object:
    if span := re.fullmatch(formats.DURATION, text):
        if re.match("[^T]*[YM]", text):
            raise ValueError("years and months have no fixed length")
        units = {unit: int(span[unit] or 0) for unit in ("weeks", "days", "hours", "minutes")}
        seconds = timedelta(**units).total_seconds()
        length = Decimal(seconds) + Decimal(f"{span['seconds'] or 0}.{span['fraction'] or 0}")
        return -length if span["sign"] else length
    if re.fullmatch(formats.DECIMAL, text):
        return Decimal(text)
    return time.fromisoformat(text) if text[2:3] == ":" else datetime.fromisoformat(text)


def bounds_by_description(schema: Schema) -> Enforced:
    """Each description in a live tool's schema, with the bounds that are enforced beside it."""
    found: dict[str, set[Bound]] = {}
    pending = [schema]
    while pending:
        node = pending.pop()
        pending += children(node)
        if text := node.get("description", "").rstrip():
            found.setdefault(text, set()).update(map(tuple, node.get(BOUNDS, ())))
    return found


def restore_rules(node: Schema, enforced: Enforced, has_keywords: bool) -> Schema:
    """A saved schema, with the rules that were written into its descriptions put back.

    Args:
        enforced: The descriptions that need no guess, since a live tool has them too.
        has_keywords: Whether its dialect describes the keywords it lacks, as ``(minimum: 1)``.
    """
    node = rebuilt(node, lambda child: restore_rules(child, enforced, has_keywords))
    node.pop(BOUNDS, None)
    if has_keywords and node.get("description", "").rstrip() not in enforced:
        node = _with_keywords(node)
    if node.get("format") not in _ORDERED and node.get("pattern") not in _ORDERED:
        return node
    text = node.get("description", "")
    stated = set(_BOUND.findall(text))
    bounds = stated & enforced.get(text.rstrip(), stated)
    return {**node, BOUNDS: list(map(list, sorted(bounds)))} if bounds else node


def _with_keywords(node: Schema) -> Schema:
    text = node.get("description", "")
    if not text.endswith(")"):
        return node
    for start in re.finditer(r"\((?=\w+: )", text):
        if found := _keywords(text[start.end() : -1]):
            return {**node, **found, "description": text[: start.start()].rstrip()}
    return node


def _keywords(text: str) -> Schema:
    found, position = {}, 0
    while key := _KEYWORD.match(text, position):
        try:
            found[key[1]], position = json.JSONDecoder().raw_decode(text, key.end())
        except ValueError:
            return {}
    return {k: found[k] for k in found if k in ASSERTIONS} if position == len(text) else {}
