"""Reading the tickets of every scope. These functions block."""

import functools
import itertools
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any, get_args

import attrs

from .._errors import TicketError
from .._tool.results import ToolCall, ToolResult
from .history import TicketEvent
from .ledger import catch_up, current, row_of
from .record_format import from_row
from .records import Record, TicketState, digest

if TYPE_CHECKING:
    from .store import Store

STATES: tuple[TicketState, ...] = get_args(TicketState)
_DECISIONS = ("approved", "denied", "resumed", "expired")
_PAGE = 1000


@attrs.frozen(kw_only=True)
class Ticket:
    """A call that waits for the host, or once did, as a `TicketQueue` gives it.

    Times are aware, and by the store's clock. They are `None` where format 1 did not keep them.

    Attributes:
        ticket: The id that `Toolkit.approve`, `deny` and `resume` take.
        scope: Whose call it is.
        call: The call as the model made it.
        tool: The name under which its tool was added. The call may use an alias.
        kind: What it waits for, or last waited for, as in `Suspension`.
        data: As in `Suspension`. For an approval, these are the arguments that were asked for,
            or while it waits, those that `Toolkit.approve` would run.
        state: ``waiting``, ``running``, ``done``, ``denied``, ``expired`` or ``outcome_unknown``.
            A call that waits for inner calls, as a sub-agent's does, is ``running``.
        requested_at: When it first waited.
        expires_at: When it expires, or would have.
        decided_at: When it was approved, denied or resumed, or expired.
        decided_by: The ``by=`` of that decision.
        reason: Why it was denied, or why it still waits although somebody has approved it.
        approved_arguments: The arguments that were approved, with any edit, after hooks.
        result: What the model is told, once the ticket is settled.
        history: Each step, the oldest first.
        route: For an inner call, the names of the tools that it was made through.
        parent: For an inner call, the call to the last of those, with its validated arguments: a
            script, or a sub-agent's task. It is `None` while the store does not have that call.
    """

    ticket: str
    scope: str
    call: ToolCall
    tool: str
    kind: str
    data: Any
    state: TicketState
    requested_at: datetime | None
    expires_at: datetime | None
    decided_at: datetime | None
    decided_by: str | None
    reason: str | None
    approved_arguments: Any
    result: ToolResult | None
    history: tuple[TicketEvent, ...]
    route: tuple[str, ...]
    parent: ToolCall | None


@attrs.frozen(kw_only=True)
class Query:
    """Which tickets are wanted. The fields are those of `TicketQueue.list`."""

    states: Collection[str] = STATES
    scope_prefix: str | None = None
    tool: str | None = None
    search: str = ""
    newest_first: bool = False


def list_tickets(store: "Store", query: Query, limit: int, after: str | None) -> list[Ticket]:
    catch_up(store)
    position = None if after is None else row_of(store, None, after).position
    return list(itertools.islice(_matching(store, query, position, min(limit, _PAGE)), limit))


def get_ticket(store: "Store", ticket: object, scope_prefix: str | None) -> Ticket:
    found = _as_ticket(current(store, row_of(store, None, ticket)), _parents_in(store))
    if found is None or not _is_under(found.scope, scope_prefix):
        raise TicketError("there is no such ticket")
    return found


def get_ticket_by_key(store: "Store", scope: str, key: str) -> Ticket | None:
    row = store.by_key(json.dumps(scope), digest(key))
    return _as_ticket(current(store, row), _parents_in(store)) if row else None


def count_tickets(store: "Store", scope_prefix: str | None) -> dict[str, int]:
    catch_up(store)
    counts = store.counts(_stored_prefix(scope_prefix))
    if counts is None:
        everything = _matching(store, Query(scope_prefix=scope_prefix), None, _PAGE)
        counts = Counter(ticket.state for ticket in everything)
    return {state: counts.get(state, 0) for state in STATES}


def forget_scope(store: "Store", scope: str) -> int:
    catch_up(store)
    count = store.forget(json.dumps(scope))
    if not count and (unsettled := store.unsettled(json.dumps(scope))):
        raise TicketError(
            f"the scope {scope!r} has calls that wait or run ({len(unsettled)}), so nothing was "
            "deleted; settle them first"
        )
    return count


def _matching(store: "Store", query: Query, after: int | None, size: int) -> Iterator[Ticket]:
    """The store narrows the search as far as its format lets it, and this decides."""
    from .store import Selection

    wanted = Selection(
        statuses=query.states,
        scope=_stored_prefix(query.scope_prefix),
        tool=None if query.tool is None else json.dumps(query.tool),
        text=query.search,
    )
    parents = _parents_in(store)
    while rows := store.tickets(wanted, after, size, query.newest_first):
        for row in rows:
            ticket = _as_ticket(from_row(row), parents)
            if ticket and _matches(ticket, query):
                yield ticket
        if len(rows) < size:
            return
        after, size = rows[-1].position, min(size * 4, _PAGE)


def _matches(ticket: Ticket, query: Query) -> bool:
    if ticket.state not in query.states or query.tool not in (None, ticket.tool):
        return False
    if not query.search:
        return True
    said = [text for event in ticket.history for text in (event.by, event.reason)]
    about = [ticket.ticket, ticket.scope, ticket.tool, ticket.decided_by, *said]
    texts = _texts([*about, ticket.data, ticket.approved_arguments])
    return any(query.search.casefold() in text.casefold() for text in texts)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield value if isinstance(value, str) else json.dumps(value)


def _stored_prefix(scope_prefix: str | None) -> str | None:
    return json.dumps(scope_prefix.removesuffix("/")) if scope_prefix else None


def _is_under(scope: str, scope_prefix: str | None) -> bool:
    return not scope_prefix or f"{scope}/".startswith(f"{scope_prefix.removesuffix('/')}/")


def _parents_in(store: "Store") -> Callable[[str, str], ToolCall | None]:
    """Read each parent once. A batch's calls share one, whose row may hold a saved script."""

    @functools.cache
    def parent_call(scope: str, ticket: str) -> ToolCall | None:
        if (row := store.by_ticket(json.dumps(scope), ticket)) is None:
            return None
        parent = from_row(row)
        return ToolCall(parent.tool, parent.requested, parent.call.id)

    return parent_call


def _as_ticket(record: Record, parents: Callable[[str, str], ToolCall | None]) -> Ticket | None:
    if (state := record.status) is None or record.kind is None:
        return None
    history = tuple(record.history)
    decisions = [event for event in history if event.action in _DECISIONS]
    # An answer to the tool's own question does not take the place of the approval before it.
    named = [e for e in decisions if e.by or e.action != "resumed"] or decisions
    kept_by = record.approved_by if record.settled_by is None else record.settled_by
    decision = named[-1] if named else TicketEvent("resumed")
    was_requested = bool(history) and history[0].action == "requested"
    is_postponed = bool(history) and history[-1].action in ("postponed", "not_started")
    is_replaced = record.kind == "approval" and state != "waiting"
    return Ticket(
        ticket=record.ticket,
        scope=record.scope,
        call=record.call,
        tool=record.tool,
        kind=record.kind,
        data=record.edit.data if record.edit and is_replaced else record.data,
        state=state,
        requested_at=history[0].at if was_requested else None,
        expires_at=record.expires_at,
        decided_at=decision.at,
        decided_by=None if state == "expired" else decision.by or kept_by,
        reason=history[-1].reason if is_postponed else decision.reason,
        approved_arguments=record.approved_arguments,
        result=record.result and record.current_result,
        history=history,
        route=tuple(record.route),
        parent=parents(record.scope, record.parent) if record.parent else None,
    )
