"""polars' frames and series in a result."""

import importlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from ..._schema.values import Schema
from ..dumping import Dump
from ..result_containers import write_items
from ..result_formats import TABLE_SCHEMA, precise_duration, precise_moment, write_table

pl: Any = importlib.import_module("polars")


def writes(cls: type) -> bool:
    """Whether a class is a frame, lazy or not, or a series."""
    return issubclass(cls, (pl.DataFrame, pl.LazyFrame, pl.Series))


def dumper(cls: type, dump: Dump) -> Dump:
    """The writer of such a class."""
    if issubclass(cls, pl.Series):
        return lambda series: write_items(dump, _values(series))
    if issubclass(cls, pl.LazyFrame):
        return lambda query: dump(query.collect())
    return lambda frame: write_table(
        dump, frame.columns, zip(*map(_values, frame.get_columns()), strict=True)
    )


def schema(hint: Any, schema_of: Callable[[Any], Schema]) -> Schema:
    """The schema of such a class."""
    return {"type": "array"} if hint is pl.Series else TABLE_SCHEMA


def _values(series: Any) -> list[Any]:
    values: list[Any] = series.to_list()
    if not _has_nanoseconds(series.dtype):
        return values
    # Python's own classes stop at microseconds, so the rest is read from the stored integers.
    pairs = zip(values, series.to_physical().to_list(), strict=True)
    return [_precise(series.dtype, value, stored) for value, stored in pairs]


def _has_nanoseconds(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_has_nanoseconds(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return _has_nanoseconds(dtype.inner)
    return bool(dtype == pl.Time) or getattr(dtype, "time_unit", None) == "ns"


def _precise(dtype: Any, value: Any, stored: Any) -> Any:
    if value is None or not _has_nanoseconds(dtype):
        return value
    if isinstance(dtype, pl.Struct):
        return {f.name: _precise(f.dtype, value[f.name], stored[f.name]) for f in dtype.fields}
    if isinstance(dtype, pl.List | pl.Array):
        return [_precise(dtype.inner, *pair) for pair in zip(value, stored, strict=True)]
    microseconds, nanoseconds = divmod(stored, 1000)
    if not nanoseconds:
        return value
    if isinstance(value, timedelta):
        return precise_duration(stored)
    if isinstance(value, datetime):
        moment = datetime(1970, 1, 1) + timedelta(microseconds=microseconds)
        value = moment.replace(tzinfo=UTC).astimezone(value.tzinfo) if value.tzinfo else moment
    return precise_moment(value, nanoseconds)
