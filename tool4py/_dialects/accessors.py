"""Reading a response that may be a dict or an SDK's object, without importing the SDK."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from .._tool.results import ToolCall


def get(holder: object, *spellings: str) -> Any:
    """A key or an attribute under the first spelling that has a value, or None."""
    for name in spellings:
        value = holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
        if value is not None:
            return value
    return None


def get_list(holder: object, name: str) -> Sequence[Any] | None:
    value = get(holder, name)
    return value if isinstance(value, list | tuple) else None


def as_call(name: object, arguments: object, id: object, truncated: bool = False) -> ToolCall:
    # A call without a name needs its result too. An id is never made up or made unique: the
    # model's message goes back unchanged, and a result pairs only with the id that is in it.
    return ToolCall(
        name if isinstance(name, str) else "", arguments, None if id is None else str(id), truncated
    )


def mark_last_truncated(calls: list[ToolCall], truncated: bool) -> list[ToolCall]:
    """Mark the last call of a response that was cut off: its arguments may only look whole."""
    return [*calls[:-1], attrs.evolve(calls[-1], truncated=True)] if truncated and calls else calls
