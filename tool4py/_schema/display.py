"""JSON values and paths, written for a message. The text stays short however large the value."""

import json
import re
from collections.abc import Iterable
from itertools import islice

Path = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[\w$@-]{1,60}")
_PREVIEW = 60
_quote = json.JSONEncoder(ensure_ascii=False).encode


def format_path(path: Iterable[str | int]) -> str:
    """Write a path as ``items[3].quantity``."""
    return "".join(map(_format_step, path)).removeprefix(".")


def _format_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if _PLAIN_KEY.fullmatch(step) else f"[{show(step)}]"


def show(value: object, depth: int = 2) -> str:
    """Write the start of a value as JSON."""
    if isinstance(value, str):
        return _quote(clip(value))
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
