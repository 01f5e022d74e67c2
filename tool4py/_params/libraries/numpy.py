"""numpy's arrays and scalars in a result."""

import functools
import importlib
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from ..._schema.values import Schema
from ..dumping import Dump
from ..result_containers import refuse_if_more_than_items, write_dict, write_items
from ..result_formats import precise_duration

np: Any = importlib.import_module("numpy")

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9, "ps": 12, "fs": 15, "as": 18}
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60}


def writes(cls: type) -> bool:
    """Whether a class is an array, or a scalar that is not one of Python's numbers or strings."""
    return issubclass(cls, (np.ndarray, np.bool_, np.datetime64, np.timedelta64, np.void))


def dumper(cls: type, dump: Dump) -> Dump:
    """The writer of such a class."""
    if issubclass(cls, np.ndarray):
        return functools.partial(_write_array, dump)
    if issubclass(cls, np.void):
        return functools.partial(_write_record, dump)
    return {np.datetime64: _write_moment, np.timedelta64: _write_duration}.get(cls, bool)


def schema(hint: Any, schema_of: Callable[[Any], Schema]) -> Schema:
    """The schema of such a class. An array that has no dimensions is written as its one value."""
    if hint is np.bool_:
        return {"type": "boolean"}
    return {"type": ["string", "null"]} if hint is np.datetime64 else {}


def _write_array(dump: Dump, array: Any) -> Any:
    if type(array) is not np.ndarray:
        if not isinstance(array, np.recarray):
            refuse_if_more_than_items(array)
        if isinstance(array, np.matrix):
            array = np.asarray(array)  # Each row of a matrix is a matrix again.
    # `tolist` would turn nanoseconds into bare integers, and drop the names of a record's fields.
    if array.dtype.kind not in "mMV":
        return dump(array.tolist())
    if array.ndim:
        return write_items(dump, array)
    if not hasattr(array, "mask"):
        return dump(array[()])
    if array.dtype.names:
        return _write_record(dump, array)
    return None if array.mask else dump(array.data[()])


def _write_record(dump: Dump, record: Any) -> Any:
    if record.dtype.names is None:
        return dump(record.tobytes())
    return write_dict(dump, {name: record[name] for name in record.dtype.names})


def _write_moment(moment: Any) -> str | None:
    if np.isnat(moment):
        return None
    unit, _ = np.datetime_data(moment.dtype)
    if unit in ("ns", "ps", "fs", "as") and (rounded := moment.astype("M8[us]")) == moment:
        moment = rounded
    plain = moment.item()
    is_exact = isinstance(plain, date | datetime) and unit not in ("Y", "M")
    return str(plain.isoformat() if is_exact else moment)


def _write_duration(span: Any) -> str | int | None:
    if np.isnat(span):
        return None
    unit, step = np.datetime_data(span.dtype)
    count: int = int(span.astype("int64")) * step
    if unit in ("Y", "M"):
        return f"{'-' * (count < 0)}P{abs(count)}{unit}"
    if unit in _SECONDS:
        return precise_duration(count * _SECONDS[unit], 0)
    return precise_duration(count, _DIGITS[unit]) if unit in _DIGITS else count
