"""What happened to a ticket, and what the model is told of an approver's edit."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

import attrs

from .._schema.display import show
from .._schema.values import equality_key

_CHANGES_SHOWN = 10

Action = Literal[
    "requested",
    "postponed",
    "approved",
    "denied",
    "resumed",
    "expired",
    "cancelled",
    "not_started",
    "interrupted",
    "suspended",
    "continued",
    "finished",
    "late_result",
]


@attrs.frozen
class TicketEvent:
    """One step in a ticket's history.

    Attributes:
        action: What happened. ``postponed`` and ``not_started`` are approvals that could not be
            carried out yet. ``late_result`` is a result that came after the ticket was settled.
        at: When, by the store's clock.
        by: Who did it, if that was given as ``by=``.
        reason: Why, for ``denied``, ``postponed`` and ``not_started``.
        data: The arguments, for ``approved``; the kind, for ``requested`` and ``suspended``; and
            the result as `ToolResult.to_dict` writes it, for ``late_result``.
    """

    action: Action
    at: datetime | None = None
    by: str | None = None
    reason: str | None = None
    data: Any = None


@attrs.frozen
class Edit:
    """An approver's change to a call. The record's own fields then hold the changed arguments.

    Attributes:
        sent: The arguments that the approver gave.
        requested: `Record.requested` before the change.
        data: `Record.data` before the change.
        notice: What the model is told. It is empty if the arguments came out the same.
    """

    sent: Any
    requested: Any
    data: Any
    notice: str


def describe_changes(before: Any, after: dict[str, Any]) -> str:
    """Say how two sets of arguments differ, as in ``cents to 5 from 9``. It may be empty."""
    before = before if isinstance(before, dict) else {}
    changes: list[str] = []
    for key, value in after.items():
        if key in before:
            changes += _changes(key, before[key], value)
        elif value is not None:
            changes.append(f"{key} to {show(value)}")
    changes += [f"{key} was left out" for key in before if key not in after]
    if len(changes) > _CHANGES_SHOWN:
        changes[_CHANGES_SHOWN:] = [f"and {len(changes) - _CHANGES_SHOWN} more"]
    return "; ".join(changes)


def _changes(path: str, old: Any, new: Any) -> Iterator[str]:
    """Name the innermost parts that differ, since `show` may truncate a whole value before them."""
    if equality_key(old) == equality_key(new):
        return
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in new:
            step = f".{key}" if key.isidentifier() else f"[{show(key)}]"
            yield from _changes(path + step, old[key], new[key])
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes(f"{path}[{index}]", *pair)
    else:
        yield f"{path} to {show(new)} from {show(old)}"
