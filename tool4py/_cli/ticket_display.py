"""Tickets as text for a terminal, and as JSON for a program."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import attrs

from .._schema.display import clip
from .._store.history import TicketEvent
from .._store.queue import Ticket
from .._tool.results import ToolResult
from .terminal import printable

_WIDEST_CELL = 60


def to_json(value: object) -> str:
    """JSON in ASCII, which is safe on a terminal too."""
    return json.dumps(value, indent=2, default=_as_json_value)


def _as_json_value(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return value.to_dict() if isinstance(value, ToolResult) else attrs.asdict(value, recurse=False)


def table(tickets: Sequence[Ticket]) -> str:
    """A line for each ticket. Long cells are cut, and end in an ellipsis."""
    rows = [["TICKET", "STATE", "KIND", "REQUESTED", "SCOPE", "TOOL", "DATA"]]
    for each in tickets:
        about = [each.kind, _time(each.requested_at), each.scope, each.tool, _data(each.data)]
        rows.append([_cell(text) for text in (each.ticket, each.state, *about)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def details(ticket: Ticket) -> str:
    """All of a ticket, with nothing cut."""
    approved = ticket.approved_arguments
    fields = {
        "ticket": ticket.ticket,
        "state": ticket.state,
        "kind": ticket.kind,
        "scope": ticket.scope,
        "tool": " > ".join([*ticket.route, ticket.tool]),
        "arguments" if ticket.kind == "approval" else "data": _data(ticket.data),
        "made by": ticket.parent and f"{ticket.parent.name} {_data(ticket.parent.arguments)}",
        "requested": _time(ticket.requested_at),
        "expires": _time(ticket.expires_at) if ticket.state in ("waiting", "expired") else "",
        "decided": _time(ticket.decided_at),
        "decided by": ticket.decided_by,
        "reason": ticket.reason,
        "approved": "" if approved is None else _data(approved),
        "result": ticket.result and ticket.result.text,
    }
    lines = [f"{name + ':':12}{text}" for name, text in fields.items() if text]
    if ticket.history:
        lines += ["history:", *(f"  {' '.join(_words(event))}" for event in ticket.history)]
    return "\n".join(map(printable, lines))


def _words(event: TicketEvent) -> Iterator[str]:
    if event.at:
        yield _time(event.at)
    yield event.action
    if event.by:
        yield f"by {event.by}"
    if event.reason:
        yield f"({event.reason})"
    if event.action == "late_result":
        yield _data(event.data)


def _cell(text: str) -> str:
    return clip(printable(text[: _WIDEST_CELL + 1]) or "-", _WIDEST_CELL)


def _data(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _time(moment: datetime | None) -> str:
    return moment.astimezone().isoformat(timespec="seconds") if moment else ""
