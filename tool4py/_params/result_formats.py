"""The forms that several libraries' values share in a result, and the schemas that fit them."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from .._schema.values import Schema
from .dumping import Dump
from .leaves import LEAVES
from .result_containers import write_dict, write_items

NOT_FINITE = "^(NaN|-?Infinity)$"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-][0-9:.]+)?"

# JSON Schema's formats refuse a time with no offset, and a negative or fractional duration.
SCALAR_SCHEMAS: dict[type, Schema] = {
    float: {"type": ["number", "string"], "pattern": NOT_FINITE},
    Decimal: {
        "type": "string",
        "pattern": r"^-?([0-9]+(\.[0-9]+)?(E[+-][0-9]+)?|s?NaN[0-9]*|Infinity)$",
    },
    # A datetime is a date too.
    date: {"type": "string", "pattern": f"^{_DAY}(T{_CLOCK})?$"},
    datetime: {"type": "string", "pattern": f"^{_DAY}T{_CLOCK}$"},
    time: {"type": "string", "pattern": f"^{_CLOCK}$"},
    timedelta: {"type": "string", "pattern": "^-?P[0-9.YMWDTHS]+$"},
}
"""The scalars that are written in more ways than an argument may be."""

TABLE_SCHEMA: Schema = {"type": ["array", "object"]}


def write_table(dump: Dump, columns: Sequence[Any], rows: Iterable[Sequence[Any]]) -> Any:
    """Write a table as an object for each row, or as columns and data if it has no rows."""
    records = write_items(dump, (dict(zip(columns, row, strict=True)) for row in rows))
    return records or write_dict(dump, {"columns": list(columns), "data": []})


def precise_moment(moment: datetime | time, nanoseconds: int) -> str:
    """The ISO 8601 text of a moment, with the nanoseconds that follow its last microsecond."""
    if not nanoseconds:
        return moment.isoformat()
    whole, _, rest = moment.isoformat(timespec="microseconds").partition(".")
    return f"{whole}.{rest[:6]}{nanoseconds:03}{rest[6:]}"


def precise_duration(count: int, digits: int = 9) -> str:
    """The ISO 8601 text of a duration that is counted in units of ``10 ** -digits`` seconds."""
    seconds, fraction = divmod(abs(count), 10**digits)
    text: str = LEAVES[timedelta].dump(timedelta(seconds=seconds))
    if fraction:
        if not text.endswith("S"):
            text += "0S" if "T" in text else "T0S"
        text = f"{text[:-1]}.{fraction:0{digits}}".rstrip("0") + "S"
    return f"-{text}" if count < 0 else text
