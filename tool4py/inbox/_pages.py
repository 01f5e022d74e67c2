"""The pages, as one approver sees them. Every ticket is read through `Visit`."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import attrs
from starlette.responses import HTMLResponse, RedirectResponse, Response

from .. import Ticket, TicketError, TicketQueue
from ._approver import Approver
from ._controls import Control, build_form
from ._guards import Fingerprint
from ._protection import Refusal
from ._rendering import render
from ._schemas import Schema
from ._text import from_editable
from ._toolkits import Target, ToolkitFor, find_target
from ._values import Row, changed_row, digest, row
from ._wording import STATES

PAGE_SIZE = 25
OPEN = ("waiting", "outcome_unknown")
_ARGUMENTS_AS_DATA = ("approval", "external", "outcome_unknown")


@attrs.frozen
class Visit:
    """One request of one approver.

    Attributes:
        root: The way from the requested page to the first one. Every address is relative, since
            behind a proxy the application does not know its own.
        csrf: The token for forms.
    """

    queue: TicketQueue
    toolkit_for: ToolkitFor
    approver: Approver
    root: str
    csrf: str

    async def ticket(self, ticket: str) -> Ticket:
        """Read a ticket. One outside the approver's scopes is like one that does not exist."""
        try:
            return await self.queue.get(ticket, scope_prefix=self.approver.scope_prefix)
        except TicketError:
            raise no_such_ticket() from None

    async def target(self, ticket: Ticket) -> Target:
        return await find_target(self.toolkit_for, ticket)

    async def page(self, template: str, status: int = 200, **values: object) -> Response:
        counts = await self.queue.counts(scope_prefix=self.approver.scope_prefix)
        waiting = sum(counts[state] for state in OPEN)
        shared = {"approver": self.approver, "root": self.root, "csrf": self.csrf}
        return HTMLResponse(render(template, waiting=waiting, **shared, **values), status)

    def redirect(self, ticket: Ticket) -> Response:
        return RedirectResponse(f"{self.root}tickets/{ticket.ticket}", 303)


def no_such_ticket() -> Refusal:
    return Refusal(404, "There is no such request", "It may have been deleted.")


async def waiting_page(visit: Visit, query: Mapping[str, str]) -> Response:
    return await visit.page("waiting", **await _listing(visit, query, {}, state=OPEN))


async def history_page(visit: Visit, query: Mapping[str, str]) -> Response:
    filters = {name: query.get(name, "").strip() for name in ("q", "state", "tool")}
    if filters["state"] not in ("", *STATES):
        raise Refusal(400, "There is no such status", "Choose one from the list.")
    listing = await _listing(
        visit,
        query,
        filters,
        state=filters["state"] or None,
        tool=filters["tool"] or None,
        search=from_editable(filters["q"]),
        newest_first=True,
    )
    return await visit.page("history", filters=filters, **listing)


async def _listing(
    visit: Visit, query: Mapping[str, str], filters: Mapping[str, str], **wanted: Any
) -> dict[str, Any]:
    # The queue takes any ticket as a cursor, which would tell of tickets in other scopes.
    after = await visit.ticket(query["after"]) if query.get("after") else None
    try:
        tickets = await visit.queue.list(
            scope_prefix=visit.approver.scope_prefix, limit=PAGE_SIZE + 1, after=after, **wanted
        )
    except TicketError:
        raise no_such_ticket() from None
    kept = {name: value for name, value in filters.items() if value}
    last = tickets[PAGE_SIZE - 1].ticket if len(tickets) > PAGE_SIZE else None
    return {
        "tickets": tickets[:PAGE_SIZE],
        "first_page": after and f"?{urlencode(kept)}",
        "next_page": last and f"?{urlencode({**kept, 'after': last})}",
    }


async def ticket_page(
    visit: Visit,
    ticket: Ticket,
    target: Target,
    status: int = 200,
    *,
    alert: str = "",
    typed: Mapping[str, str] | None = None,
    answer_error: str = "",
) -> Response:
    has_question = ticket.kind not in _ARGUMENTS_AS_DATA
    return await visit.page(
        "ticket",
        status,
        **_about(ticket, target),
        is_open=ticket.state in OPEN,
        question=row(Schema(), ticket.data) if has_question else None,
        arguments=_arguments(ticket, target),
        alert=alert,
        typed=typed or {},
        answer_error=answer_error,
    )


def _arguments(ticket: Ticket, target: Target) -> Row:
    approved = ticket.approved_arguments
    if ticket.kind == "approval" and ticket.state != "waiting" and approved is not None:
        return changed_row(target.schema, approved, ticket.data)
    if ticket.kind in _ARGUMENTS_AS_DATA:
        return row(target.schema, ticket.data)
    arguments = ticket.call.arguments if approved is None else approved
    if isinstance(arguments, str):
        with contextlib.suppress(ValueError):
            arguments = json.loads(arguments)
    return row(target.schema, {} if arguments is None else arguments)


def can_edit(ticket: Ticket, target: Target) -> bool:
    return (ticket.kind, ticket.state) == ("approval", "waiting") and not target.obstacle


async def edit_page(
    visit: Visit,
    ticket: Ticket,
    target: Target,
    status: int = 200,
    *,
    form: Control | None = None,
    alert: str = "",
) -> Response:
    return await visit.page(
        "edit",
        status,
        **_about(ticket, target),
        form=form or build_form(target.schema, ticket.data),
        schema=digest(target.schema.root),
        alert=alert,
    )


async def confirm_page(
    visit: Visit,
    ticket: Ticket,
    target: Target,
    fields: Mapping[str, str],
    typed: object,
    final: object,
) -> Response:
    return await visit.page(
        "confirm",
        **_about(ticket, target),
        arguments=changed_row(target.schema, final, typed),
        fields={k: v for k, v in fields.items() if k not in ("csrf", "shown", "confirmed")},
        confirmed=digest(final),
    )


def _about(ticket: Ticket, target: Target) -> dict[str, Any]:
    return {"ticket": ticket, "target": target, "shown": str(Fingerprint.of(ticket))}
