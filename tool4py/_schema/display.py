"""JSON values and paths, written for a message. The text stays short however large the value."""

import functools
import json
import re
from collections.abc import Iterable
from itertools import islice

Path = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[\w$@-]{1,60}")
_PREVIEW = 60
_quote = json.encoder.encode_basestring


def format_path(path: Iterable[str | int]) -> str:
    """Write a path as ``items[3].quantity``."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        else:
            text += _format_key(step) if len(step) <= _PREVIEW else f"[{show(step)}]"
    return text.removeprefix(".")


@functools.lru_cache(maxsize=1024)
def _format_key(key: str) -> str:
    return f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{show(key)}]"


def show(value: object, depth: int = 2) -> str:
    """Write the start of a value as JSON."""
    if isinstance(value, str):
        return _quote(value if len(value) <= _PREVIEW and value.isascii() else clip(value))
    if type(value) is int:
        return clip(str(value))
    if isinstance(value, list):
        items = [show(item, depth - 1) for item in value[: 3 if depth else 0]]
        return clip("[" + ", ".join(items + ["…"] * (len(value) > len(items))) + "]")
    if isinstance(value, dict):
        pairs = islice(value.items(), 3 if depth else 0)
        items = [f"{show(key)}: {show(item, depth - 1)}" for key, item in pairs]
        return clip("{" + ", ".join(items + ["…"] * (len(value) > len(items))) + "}")
    return clip(getattr(value, "digits", None) or json.dumps(value, default=repr))


def clip(text: str, length: int = _PREVIEW) -> str:
    """Truncate text to a length, and make it safe to encode."""
    text = text if len(text) <= length else text[: length - 1] + "…"
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
