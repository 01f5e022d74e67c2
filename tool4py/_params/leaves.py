"""The types that are one JSON value: the schema, decoder and encoder of each."""

import base64
import ipaddress
import math
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any
from uuid import UUID

import attrs

from .._schema import formats
from .._schema.values import Schema


@attrs.frozen
class Leaf:
    """How a class goes to and from JSON. `load` is given only what `schema` accepts."""

    schema: Schema
    load: Callable[[Any], Any]
    dump: Callable[[Any], Any]


def _text(load: Callable[[str], Any], dump: Callable[[Any], str], **keywords: object) -> Leaf:
    return Leaf({"type": "string", **keywords}, load, dump)


def _load_duration(text: str) -> timedelta:
    match = re.fullmatch(formats.DURATION, text)
    assert match is not None
    parts = match.groupdict("0")
    sign = -1 if parts.pop("sign") == "-" else 1
    microseconds = int(parts.pop("fraction")[:6].ljust(6, "0"))
    try:
        return timedelta(
            microseconds=sign * microseconds, **{unit: sign * int(n) for unit, n in parts.items()}
        )
    except (OverflowError, ValueError):
        raise ValueError("this duration is too long") from None


def _dump_duration(span: timedelta) -> str:
    size = abs(span)
    minutes, whole_seconds = divmod(size.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    seconds = f"{whole_seconds}.{size.microseconds:06}".rstrip("0").rstrip(".")
    parts = {"H": str(hours), "M": str(minutes), "S": seconds}
    clock = "".join(count + unit for unit, count in parts.items() if count != "0")
    text = (f"{size.days}D" if size.days else "") + (f"T{clock}" if clock else "")
    return f"{'-' if span.days < 0 else ''}P{text or 'T0S'}"


def dump_float(number: float) -> float | str:
    """JSON has no NaN or infinity, so these become text."""
    if math.isfinite(number):
        return float(number)
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


LEAVES: dict[type, Leaf] = {
    Decimal: _text(Decimal, lambda number: format(number, "f"), pattern=formats.DECIMAL),
    UUID: _text(UUID, str, format="uuid"),
    bytes: _text(
        base64.b64decode,
        lambda data: base64.b64encode(data).decode(),
        contentEncoding="base64",
        pattern=formats.BASE64,
    ),
    date: _text(date.fromisoformat, date.isoformat, format="date"),
    time: _text(time.fromisoformat, time.isoformat, pattern=formats.TIME_OF_DAY),
    datetime: _text(
        lambda text: datetime.fromisoformat(text.upper()), datetime.isoformat, format="date-time"
    ),
    timedelta: _text(
        _load_duration, _dump_duration, format="duration", pattern=formats.FIXED_DURATION
    ),
    ipaddress.IPv4Address: _text(ipaddress.IPv4Address, str, format="ipv4"),
    ipaddress.IPv6Address: _text(ipaddress.IPv6Address, str, format="ipv6"),
    ipaddress.IPv4Interface: _text(ipaddress.IPv4Interface, str, pattern=formats.IPV4_PREFIX),
    ipaddress.IPv6Interface: _text(ipaddress.IPv6Interface, str, pattern=formats.IPV6_PREFIX),
    ipaddress.IPv4Network: _text(ipaddress.IPv4Network, str, pattern=formats.IPV4_PREFIX),
    ipaddress.IPv6Network: _text(ipaddress.IPv6Network, str, pattern=formats.IPV6_PREFIX),
    **{
        cls: _text(cls, str, minLength=1)
        for cls in (Path, PurePath, PurePosixPath, PureWindowsPath)
    },
}

REGISTERED: dict[type, Leaf] = {}
"""The types given to `register_type`. They take precedence over the built-in ones."""
