"""OpenAPI's styles: writing a value in a path, a query, a header, a cookie or a form."""

import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from ._operations import Style

Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


class Unsendable(Exception):
    """A value cannot be written so that the server would read it back. The message says why."""


def escape(text: str) -> str:
    """Percent-encode everything that has a meaning in a URL."""
    return quote(text, safe="")


def escape_in_query(style: Style) -> Escape:
    # Even with allowReserved, `&`, `=`, `+`, `#` and `%` would change what the query says.
    return (lambda text: quote(text, safe=":/?@!$'()*,;")) if style.allow_reserved else escape


def escape_in_cookie(text: str) -> str:
    # Many servers do not decode a cookie, so only what it cannot hold or could misread is encoded.
    return quote(text, safe="!#$&'()*/:<=>?@[]^`{|}")


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_text(value: object) -> str:
    """A string, a number or a boolean as text."""
    if value is None:
        raise Unsendable("null cannot be sent here; leave the value out")
    if isinstance(value, dict | list):
        raise Unsendable("the API does not say how to send a list or an object inside another")
    return value if isinstance(value, str) else json.dumps(value)


def write_pairs(name: str, value: Any, style: Style, escape: Escape) -> list[tuple[str, str]]:
    """The keys of a query, a cookie or a form, each with its value. Only the values are escaped."""
    if style.name == "json":
        return [(name, escape(as_json(value)))]
    if style.name == "deepObject":
        return [(key, escape(text)) for key, text in _deep_pairs(name, value)]
    if not (style.explode and isinstance(value, dict | list)):
        return [(name, _joined(value, _DELIMITERS.get(style.name, ","), escape))]
    _refuse_empty(value)
    items = value.items() if isinstance(value, dict) else ((name, item) for item in value)
    return [(key, escape(as_text(item))) for key, item in items]


def write_text(name: str, value: Any, style: Style, escape: Escape) -> str:
    """A value in a path or a header."""
    if style.name == "json":
        return escape(json.dumps(value, separators=(",", ":")))
    if style.name == "matrix":
        pairs = write_pairs(name, value, style, escape)
        return "".join(f";{escape(key)}{'=' * bool(text)}{text}" for key, text in pairs)
    prefix = "." if style.name == "label" else ""
    delimiter = (style.explode and prefix) or _DELIMITERS.get(style.name, ",")
    if style.explode and isinstance(value, dict):
        members = (_joined([key, item], "=", escape) for key, item in value.items())
        return prefix + _joined(list(members), delimiter, str)
    return prefix + _joined(value, delimiter, escape)


def _joined(value: Any, delimiter: str, escape: Escape) -> str:
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    if not isinstance(value, list):
        return escape(as_text(value))
    written = delimiter if delimiter in ",=" else escape(delimiter)
    items = [escape(as_text(item)) for item in value]
    if any(written in item for item in items):
        raise Unsendable(f"an item cannot hold {delimiter!r}, which the API puts between the items")
    if items == [""]:
        raise Unsendable("one empty item cannot be told from no items")
    return written.join(items)


def _deep_pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """The specification stops at one level. Deeper ones are written as Stripe and PHP read them."""
    if not isinstance(value, dict | list):
        yield name, as_text(value)
        return
    _refuse_empty(value)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key == "" or "[" in str(key) or "]" in str(key):
            raise Unsendable(
                f"the key {key!r} is empty or has a bracket, which the API would misread"
            )
        yield from _deep_pairs(f"{name}[{key}]", item)


def _refuse_empty(value: object) -> None:
    # Sending nothing would turn a filter that matches nothing into no filter.
    if not value:
        raise Unsendable("the API has no way to send an empty list or object here; leave it out")
