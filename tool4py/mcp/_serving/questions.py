"""Asking the client's user to approve a call, by elicitation or by ``input_required``."""

import contextlib
import json
from typing import Any

import anyio
from mcp import MCPError, types
from pydantic import ValidationError

from ... import Failure, StoreError, Ticket, TicketError, TicketQueue, Toolkit, ToolResult
from ...extend import failure, find_ticket, find_tool, ticket_handle
from .protocol import is_stateless, protocol_error, subject_of
from .settings import Settings

REQUESTER = "requester"
"""The ``by=`` of a decision that the client made."""

_SERVER = "server"
_KEY = "approval"
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_SECONDS_TO_WITHDRAW = 5
_NO_RECORD = Failure(
    "outcome_unknown",
    "The server cannot read its record of this call, so the action may have happened.",
    "Do not repeat it before somebody has checked.",
)


def may_ask(settings: Settings, request: Any, ticket: Ticket) -> bool:
    """Whether a new ticket is the requester's to approve, and the client can put the question."""
    return (
        ticket.tool in settings.ask
        and is_open(ticket)
        and request.session.check_client_capability(_FORMS)
        and (is_stateless(request) or request.session.can_send_request)
    )


def is_open(ticket: Ticket) -> bool:
    """Whether a ticket waits for approval, and the host has had no part in it."""
    is_untouched = all(event.by in (None, REQUESTER) for event in ticket.history)
    return ticket.kind == "approval" and ticket.state == "waiting" and is_untouched


def input_required(request: Any, params: Any, ticket: Ticket) -> types.InputRequiredResult:
    """The question as a result. The client answers by sending the same call again."""
    form = types.ElicitRequestFormParams(message=_wording(ticket), requested_schema=_NO_FIELDS)
    return types.InputRequiredResult(
        input_requests={_KEY: types.ElicitRequest(params=form)},
        request_state=ticket_handle(ticket.ticket, _purpose(request, params)),
    )


async def read_answer(
    request: Any, params: Any, fork: Toolkit
) -> tuple[Ticket, types.ElicitResult | None]:
    """The ticket that a repeated call is about, and the user's answer if the call has one."""
    try:
        ticket = await find_ticket(fork, params.request_state, _purpose(request, params))
    except TicketError:
        message = "This requestState is not for this caller and this call, or is no longer kept."
        raise protocol_error(types.INVALID_PARAMS, message) from None
    answer = (params.input_responses or {}).get(_KEY)
    return ticket, answer if isinstance(answer, types.ElicitResult) else None


async def elicit(request: Any, fork: Toolkit, ticket: Ticket) -> types.ElicitResult | None:
    """Put the question in a session. The answer is `None` if the client fails to give one."""
    try:
        answer: types.ElicitResult = await request.session.elicit_form(
            _wording(ticket), _NO_FIELDS, related_request_id=request.request_id
        )
    except (MCPError, ValidationError):
        return None
    except anyio.get_cancelled_exc_class():
        # Otherwise the host might approve a call that its user has taken back.
        with anyio.move_on_after(_SECONDS_TO_WITHDRAW, shield=True):
            await _withdraw(fork, ticket, "The request ended before the user answered.")
        raise
    return answer


async def settle(
    settings: Settings, fork: Toolkit, ticket: Ticket, answer: types.ElicitResult | None
) -> ToolResult:
    """Act on an answer. If it is a repeat, or comes after the host's, give the earlier outcome."""
    try:
        if answer is None or not is_open(await TicketQueue(fork).get(ticket.ticket)):
            return await fork.result(ticket.ticket)
        if reason := _why_not(answer):
            return await fork.deny(ticket.ticket, reason, by=REQUESTER)
        info = find_tool(fork, ticket.tool)
        if not (ticket.tool in settings.ask and info and info.active):
            return await fork.deny(ticket.ticket, "The user may no longer approve it.", by=_SERVER)
        result = await fork.approve(ticket.ticket, by=REQUESTER)
    except (StoreError, TicketError) as error:
        return failure(ticket.call, _NO_RECORD, error)
    if result.error is not None:
        # The client may try again with a new call, so the host must not approve this one as well.
        reason = f"It was approved, but failed: {result.error.message}"
        return await _withdraw(fork, ticket, reason) or result
    return result


def _why_not(answer: types.ElicitResult) -> str | None:
    if answer.action == "cancel":
        return "The user gave no answer."
    # The form has no fields, but a client that makes one up may well mean "no" by it.
    says_no = any(value is False for value in (answer.content or {}).values())
    return "The user declined it." if answer.action != "accept" or says_no else None


async def _withdraw(fork: Toolkit, ticket: Ticket, reason: str) -> ToolResult | None:
    """Deny a ticket if it is still open, and give its result."""
    with contextlib.suppress(StoreError, TicketError):
        if is_open(await TicketQueue(fork).get(ticket.ticket)):
            return await fork.deny(ticket.ticket, reason, by=_SERVER)
    return None


def _purpose(request: Any, params: Any) -> object:
    return ["question", subject_of(request.request), params.name, params.arguments or {}]


def _wording(ticket: Ticket) -> str:
    """The question. The model's text is quoted, so it cannot pass for a line of ours."""
    lines = [
        f"Allow {ticket.tool} to run?",
        *(f"{_quoted(key)}: {_quoted(value)}" for key, value in ticket.data.items()),
    ]
    return "\n".join(lines)


def _quoted(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)
