"""Reading stored text that is not in the encoding it should be in."""

import json
from typing import Any


def decode(data: bytes, encoding: str = "UTF-8") -> str:
    """The text, or else a mark and the text with its bad bytes escaped."""
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        # The mark comes first, so that it outlasts the truncation of a long value.
        return f"[not {encoding}] {data.decode(encoding, 'backslashreplace')}"


def decode_postgres_text(psycopg: Any, raw: Any) -> None:
    """Make a connection read its text with `decode`.

    A SQL_ASCII database stores any bytes, and psycopg would give all its text as bytes. One in a
    code page, such as WIN1252, stores bytes that the page does not define.
    """
    if raw.info.encoding == "utf-8":
        return
    encoding = "UTF-8" if raw.info.encoding == "ascii" else raw.info.encoding

    class TextLoader(psycopg.adapt.Loader):  # type: ignore[misc]
        def load(self, data: Any) -> str:
            return decode(bytes(data), encoding)

    class JsonLoader(psycopg.adapt.Loader):  # type: ignore[misc]
        def load(self, data: Any) -> Any:
            try:
                return json.loads(bytes(data).decode(encoding))
            except UnicodeDecodeError:
                return decode(bytes(data), encoding)

    # Type 0 stands for every type that has no loader of its own, such as an enum.
    for kind in (0, "text", "varchar", "bpchar", "name", '"char"'):
        raw.adapters.register_loader(kind, TextLoader)
    for kind in ("json", "jsonb"):
        raw.adapters.register_loader(kind, JsonLoader)
