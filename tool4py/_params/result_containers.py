"""How the containers in a result are written: whole, or not at all."""

import contextlib
import io
import json
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, Set
from typing import Any

from .dumping import Dump
from .unwritable import UnwritableResult, located, no_rule

_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
# Tables, labelled arrays, quantities, graphs, markup and mail hold more than iteration yields.
_MORE_THAN_ITEMS = ("columns", "coords", "unit", "units", "edges", "attrib", "attrs", "get_payload")


def write_items(dump: Dump, items: Iterable[Any]) -> list[Any]:
    """Write a JSON array."""
    written: list[Any] = []
    try:
        for item in items:
            written.append(item if type(item) in _AS_THEY_ARE else dump(item))
    except Exception as error:
        raise located(error, len(written))  # noqa: B904
    return written


def write_dict(dump: Dump, mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Write a JSON object. Keys that are not text become their JSON text."""
    written: dict[str, Any] = {}
    for key, item in mapping.items():
        try:
            if type(key) is not str:
                key = key if isinstance(key := dump(key), str) else json.dumps(key)
            if key in written:
                raise UnwritableResult("two keys are written as this same text; make them differ")
            written[key] = item if type(item) in _AS_THEY_ARE else dump(item)
        except Exception as error:
            raise located(error, key)  # noqa: B904
    return written


def write_set(dump: Dump, items: Set[Any]) -> list[Any]:
    """Write a sorted array, since the order of a set changes from run to run."""
    written = write_items(dump, items)
    try:
        return sorted(written)
    except TypeError:
        return sorted(written, key=json.dumps)


def write_container(dump: Dump, value: Any) -> Any:
    """Write a collection or an iterator of any class, by the way in which it behaves."""
    if isinstance(value, Mapping):
        return write_dict(dump, _with_repeats(value))
    if isinstance(value, Set):
        return write_set(dump, value)
    if isinstance(value, io.StringIO):
        # A buffer that was just filled is at its end, where iteration yields nothing.
        return write_items(dump, io.StringIO(value.getvalue(), newline=""))
    if isinstance(value, io.BytesIO):
        return write_items(dump, io.BytesIO(value.getvalue()))
    if isinstance(value, Iterator | MappingView):
        return write_items(dump, value)  # type: ignore[arg-type]
    if not isinstance(value, Sequence):
        refuse_if_more_than_items(value)
    items = list(value)
    if callable(getattr(type(value), "keys", None)):
        return _write_keyed(dump, value, items)
    if not isinstance(value, Sequence) and (table := _looked_up(value, items)):
        return write_dict(dump, table)
    return write_items(dump, items)


def refuse_if_more_than_items(value: object) -> None:
    """Raise for a collection that would lose its labels, unit or body if it became a list."""
    for name in _MORE_THAN_ITEMS:
        if getattr(value, name, None) is not None:
            raise no_rule(type(value), f", since a list of its items would leave out its .{name}")


def _with_repeats(mapping: Any) -> Mapping[Any, Any]:
    """A mapping with a list for each key that has several values, as a query string's may."""
    if hasattr(type(mapping), "multi_items"):
        pairs = mapping.multi_items()
    elif hasattr(type(mapping), "lists"):
        pairs = [(key, item) for key, items in mapping.lists() for item in items]
    else:
        pairs = mapping.items()
    grouped: dict[Any, list[Any]] = {}
    for key, item in pairs:
        grouped.setdefault(key, []).append(item)
    # HTTP headers join their repeats themselves.
    return {
        key: items[0] if len(items) == 1 else items if mapping[key] in items else mapping[key]
        for key, items in grouped.items()
    }


def _write_keyed(dump: Dump, value: Any, items: list[Any]) -> Any:
    """Write an object that has ``keys()`` and is not a `Mapping`, such as a database's row."""
    keys = list(value.keys())
    if not isinstance(value, Sequence) and items == keys:
        items = [value[key] for key in keys]
    if len(keys) != len(items):
        raise no_rule(type(value), ", since its keys do not match its items")
    if len(set(keys)) < len(keys):
        return write_dict(dump, {"columns": keys, "data": [items]})
    return write_dict(dump, dict(zip(keys, items, strict=True)))


def _looked_up(value: Any, items: list[Any]) -> dict[Any, Any]:
    """The value of each item, if the items are keys as a dict's are. Otherwise it is empty."""
    with contextlib.suppress(Exception):
        if all(value[n] is item or value[n] == item for n, item in enumerate(items)):
            return {}
    with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
        return {key: value[key] for key in items}
    return {}
