"""Adding deltas to a block, in time that grows with their length alone."""

from collections.abc import Container, Iterable
from typing import Any

from ..provider import Json


class _Pieces(list[str]):
    """A text that is still arriving."""


def merge(block: Json, delta: Json, appended: Container[str] = ()) -> None:
    """Add a delta to a block. Lists and the `appended` texts grow, and the rest is replaced."""
    for key, value in delta.items():
        old = block.get(key)
        if isinstance(value, str) and key in appended:
            if not isinstance(old, _Pieces):
                old = block[key] = _Pieces([old] if isinstance(old, str) else [])
            old.append(value)
        elif isinstance(value, list) and isinstance(old, list):
            old.extend(value)
        elif isinstance(value, dict) and isinstance(old, dict):
            merge(old, value, appended)
        elif value not in (None, "") or key not in block:
            block[key] = value


def finish(value: Any) -> Any:
    """A block that `merge` has built, as plain values."""
    if isinstance(value, _Pieces):
        return join(value)
    if isinstance(value, dict):
        return {key: finish(item) for key, item in value.items()}
    return list(map(finish, value)) if isinstance(value, list) else value


def join(pieces: Iterable[str]) -> str:
    """Join text. A server that counts in UTF-16 may split a character between two pieces."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
