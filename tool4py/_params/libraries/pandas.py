"""pandas' frames, series and scalars in a result."""

import functools
import importlib
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from ..._schema.values import Schema
from ..dumping import Dump
from ..result_containers import write_dict, write_items
from ..result_formats import SCALAR_SCHEMAS, TABLE_SCHEMA, precise_duration, write_table

pd: Any = importlib.import_module("pandas")


def writes(cls: type) -> bool:
    """Whether a class is one of pandas' containers or scalars."""
    return issubclass(cls, tuple(_WRITERS))


def dumper(cls: type, dump: Dump) -> Dump:
    """The writer of such a class."""
    write = next(_WRITERS[base] for base in cls.__mro__ if base in _WRITERS)
    return functools.partial(write, dump)


def schema(hint: Any, schema_of: Callable[[Any], Schema]) -> Schema:
    """The schema of such a class."""
    if hint is pd.Timestamp or hint is pd.Timedelta:
        # pandas gives NaT in the place of either.
        scalar = SCALAR_SCHEMAS[datetime if hint is pd.Timestamp else timedelta]
        return {**scalar, "type": ["string", "null"]}
    return TABLE_SCHEMA if hint is pd.DataFrame or hint is pd.Series else {}


def _write_frame(dump: Dump, frame: Any) -> Any:
    index, names = frame.index, list(frame.columns)
    columns = [_values(frame.iloc[:, position]) for position in range(len(names))]
    levels = [] if _is_row_numbers(index) else range(index.nlevels)
    keys = [_level_name(index, level) for level in levels] + names
    can_be_keys = all(isinstance(key, str) for key in keys) and len(set(keys)) == len(keys)
    has_column_names = any(name is not None for name in frame.columns.names)
    if can_be_keys and names and not has_column_names:
        labels = [_values(index.get_level_values(level)) for level in levels]
        return write_table(dump, keys, zip(*labels, *columns, strict=True))
    table = {"columns": _values(frame.columns), "index": _values(index)}
    if has_column_names:
        table["column_names"] = list(frame.columns.names)
    if any(name is not None for name in index.names):
        table["index_names"] = list(index.names)
    table["data"] = [[column[row] for column in columns] for row in range(len(index))]
    return write_dict(dump, table)


def _write_series(dump: Dump, series: Any) -> Any:
    index = series.index
    if _is_row_numbers(index):
        return write_items(dump, _values(series))
    is_unnamed = series.name is None and index.name is None
    if is_unnamed and index.is_unique and all(isinstance(label, str) for label in index):
        return write_dict(dump, dict(zip(index, _values(series), strict=True)))
    return _write_frame(
        dump, series.to_frame("value") if series.name is None else series.to_frame()
    )


def _is_row_numbers(index: Any) -> bool:
    """Whether an index says nothing but the position of each row."""
    if index.nlevels > 1 or index.name is not None:
        return False
    return not len(index) or (index.dtype.kind in "iu" and index.equals(pd.RangeIndex(len(index))))


def _level_name(index: Any, level: int) -> Any:
    """The name of an index's level, or the one that ``reset_index`` would give it."""
    if index.names[level] is not None:
        return index.names[level]
    return "index" if index.nlevels == 1 else f"level_{level}"


def _values(column: Any) -> list[Any]:
    """The values of a series, an index or an array, with `None` for each missing one."""
    if isinstance(column, pd.MultiIndex):
        levels = (_values(column.get_level_values(level)) for level in range(column.nlevels))
        return list(zip(*levels, strict=True))
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if is_missing else value for value, is_missing in pairs]


def _write_duration(dump: Dump, span: Any) -> Any:
    return precise_duration(span.value) if span.nanoseconds else dump(span.to_pytimedelta())


_WRITERS: dict[type, Callable[[Dump, Any], Any]] = {
    pd.DataFrame: _write_frame,
    pd.Series: _write_series,
    pd.Index: lambda dump, index: write_items(dump, _values(index)),
    pd.api.extensions.ExtensionArray: lambda dump, array: write_items(dump, _values(array)),
    type(pd.NaT): lambda *_: None,
    type(pd.NA): lambda *_: None,
    pd.Timestamp: lambda _, moment: moment.isoformat(),
    pd.Timedelta: _write_duration,
    pd.Period: lambda _, period: str(period),
    pd.Interval: lambda _, interval: str(interval),
}
