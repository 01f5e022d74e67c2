"""Writing a request's body."""

import base64
import binascii
import mimetypes
import os
import re
from collections.abc import Collection, Iterator
from typing import Any

from .._http import HEADER_VALUE
from ._operations import FORM, JSON, MULTIPART, Body, Style, kind_of
from ._styles import Unsendable, as_json, as_text, escape, write_pairs

_Part = tuple[str, bytes, str | None, str | None]
"""A part of a form: its name, its content, and any media type and file name."""


def write_body(body: Body, value: Any, files: Collection[str]) -> tuple[str, bytes]:
    """A body's media type and its bytes.

    Args:
        value: The whole body.
        files: The names of its fields that are files. An empty name is the body itself.
    """
    if body.kind == "json":
        return body.media_type, as_json(value).encode()
    if body.kind == "raw" and not files:
        is_stated = "charset" in body.media_type.lower() or value.isascii()
        return body.media_type + "; charset=utf-8" * (not is_stated), value.encode()
    if body.kind == "raw":
        if "*" in (media_type := value.get("media_type") or body.media_type):
            raise Unsendable(f"give the media_type, which must be of {media_type}")
        return _checked(media_type), _content(value)
    if not isinstance(value, dict):
        raise Unsendable("the body must be an object")
    if body.kind == "multipart":
        return _multipart(list(_parts(body, value, files)))
    pairs = [pair for name, item in value.items() for pair in _form_pairs(body, name, item)]
    return FORM, "&".join(f"{escape(key)}={text}" for key, text in pairs).encode()


def _form_pairs(body: Body, name: str, value: Any) -> list[tuple[str, str]]:
    if name in body.styles:
        return write_pairs(name, value, body.styles[name], escape)
    if kind_of(body.part_types.get(name, "")) == "json":
        return [(name, escape(as_json(value)))]
    return write_pairs(name, list(map(_as_part, _items(value))), Style("form", True), escape)


def _parts(body: Body, fields: dict[str, Any], files: Collection[str]) -> Iterator[_Part]:
    for name, value in fields.items():
        stated = body.part_types.get(name, "")
        stated = "" if "*" in stated or "," in stated else stated
        if name in files:
            for file in _items(value):
                # Python's own table, and not this machine's, so that every machine sends the same.
                usual = mimetypes.MimeTypes().guess_type(file["filename"], strict=False)
                media_type = file.get("media_type") or stated or (not usual[1] and usual[0])
                yield (
                    name,
                    _content(file),
                    media_type or "application/octet-stream",
                    file["filename"],
                )
        elif name in body.styles:
            for key, text in write_pairs(name, value, body.styles[name], str):
                yield key, text.encode(), stated, None
        elif kind_of(stated) == "json":
            yield name, as_json(value).encode(), stated, None
        else:
            for item in _items(value):
                usual_type = JSON if isinstance(item, dict | list) else None
                yield name, _as_part(item).encode(), stated or usual_type, None


def _items(value: Any) -> list[Any]:
    if value == []:
        raise Unsendable("a form has no way to send an empty list; leave it out")
    return value if isinstance(value, list) else [value]


def _as_part(value: object) -> str:
    """A form's field that has no style is text, or JSON if it is an object."""
    return as_json(value) if isinstance(value, dict | list) else as_text(value)


def _multipart(parts: list[_Part]) -> tuple[str, bytes]:
    boundary, pieces = os.urandom(16).hex(), []
    for name, content, media_type, filename in parts:
        head = f"--{boundary}\r\nContent-Disposition: form-data; name={_quoted(name)}"
        head += f"; filename={_quoted(filename)}" if filename else ""
        head += f"\r\nContent-Type: {_checked(media_type)}" if media_type else ""
        pieces += [f"{head}\r\n\r\n".encode(), content, b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    return f"{MULTIPART}; boundary={boundary}", b"".join(pieces)


def _quoted(name: str) -> str:
    # Servers disagree on how these are escaped, so the name would arrive changed.
    if re.search(r'["\\\x00-\x1f\x7f]', name):
        raise Unsendable(f"the name {name!r} has a quote, a backslash or a control character")
    return f'"{name}"'


def _checked(media_type: str) -> str:
    if "/" not in media_type or not HEADER_VALUE.fullmatch(media_type):
        raise Unsendable(f"{media_type!r} is not a media type, such as image/png")
    return media_type


def _content(file: dict[str, str]) -> bytes:
    if file.get("encoding") != "base64":
        return file["content"].encode()
    try:
        return base64.b64decode("".join(file["content"].split()), validate=True)
    except (binascii.Error, ValueError):
        raise Unsendable("the content is not valid base64") from None
