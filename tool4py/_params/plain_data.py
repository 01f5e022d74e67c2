"""A quick way to write a result that is made of JSON's own types, as most results are.

orjson writes the text. It is given only a copy that was checked here, since it has its own ways
with enums, UUIDs, NaN and more. Anything else is left to `result_dumping` and the `json` module.
"""

from collections.abc import Iterable
from typing import Any

from .leaves import REGISTERED

_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
# Outside this range Python writes a float with an exponent, which orjson spells differently.
_SMALLEST, _TOO_LARGE = 1e-4, 1e16


class _NotPlain(Exception):
    """A value has a part that orjson might not write as the `json` module does."""


def write_plain(value: object) -> tuple[str, Any] | None:
    """The compact JSON text of a value and a copy of it, or `None` if it is not plain data.

    It runs none of the user's code, so a value that it declines can still be written another way.
    """
    if type(value) not in (dict, list, tuple) or object in REGISTERED or tuple in REGISTERED:
        return None
    import orjson  # Many programs return only text.

    try:
        data = _copy(value)
        # orjson refuses keys that are not exactly `str`, lone surrogates, and very large integers.
        return orjson.dumps(data).decode(), data
    except (_NotPlain, RecursionError, orjson.JSONEncodeError):
        return None


def _copy(value: Any) -> Any:
    copied: Any
    if type(value) is dict:
        copied = value.copy()
        members = copied.items()
    elif type(value) is list or type(value) is tuple:
        if _is_table(value):
            return list(map(dict.copy, value))
        copied = list(value)
        members = enumerate(copied)
    else:
        raise _NotPlain
    for key, item in members:
        if type(item) in _AS_THEY_ARE:
            continue
        if type(item) is not float:
            copied[key] = _copy(item)
        elif not (_SMALLEST <= abs(item) < _TOO_LARGE or item == 0.0):
            raise _NotPlain
    return copied


def _is_table(rows: Iterable[Any]) -> bool:
    """Whether these are dicts of plain scalars, which can be copied without a call for each."""
    for row in rows:
        if type(row) is not dict:
            return False
        for cell in row.values():
            if type(cell) is float:
                if not (_SMALLEST <= abs(cell) < _TOO_LARGE or cell == 0.0):
                    return False
            elif type(cell) not in _AS_THEY_ARE:
                return False
    return True
