"""Asking the client's user to approve a call, by elicitation or by ``input_required``."""

import contextlib
import json
from typing import Any

import anyio
from mcp import MCPError, types
from pydantic import ValidationError

from ... import StoreError, Ticket, TicketError, TicketQueue, Toolkit, ToolResult
from ...extend import find_ticket, find_tool, ticket_handle
from .protocol import is_stateless, protocol_error
from .settings import Settings

REQUESTER = "requester"
"""The ``by=`` of a decision that the client made."""

_KEY = "approval"
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
_SECONDS_TO_WITHDRAW = 5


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


def input_required(ticket: Ticket, params: Any) -> types.InputRequiredResult:
    """The question as a result. The client answers by sending the same call again."""
    form = types.ElicitRequestFormParams(message=_wording(ticket), requested_schema=_NO_FIELDS)
    return types.InputRequiredResult(
        input_requests={_KEY: types.ElicitRequest(params=form)},
        request_state=ticket_handle(ticket.ticket, _purpose(params)),
    )


async def read_answer(
    settings: Settings, fork: Toolkit, params: Any
) -> tuple[Ticket, types.ElicitResult | None]:
    """The ticket that a repeated call is about, and the user's answer if the call has one."""
    with contextlib.suppress(TicketError):
        ticket = await find_ticket(fork, params.request_state, _purpose(params))
        # The user may have lost the tool since the question was put.
        if ticket.tool in settings.ask and (info := find_tool(fork, ticket.tool)) and info.active:
            answer = (params.input_responses or {}).get(_KEY)
            return ticket, answer if isinstance(answer, types.ElicitResult) else None
    raise protocol_error(
        types.INVALID_PARAMS, "This requestState is not for this caller and this call, or is old."
    )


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
        with (
            anyio.move_on_after(_SECONDS_TO_WITHDRAW, shield=True),
            contextlib.suppress(StoreError, TicketError),
        ):
            await settle(fork, ticket, types.ElicitResult(action="cancel"))
        raise
    return answer


async def settle(fork: Toolkit, ticket: Ticket, answer: types.ElicitResult) -> ToolResult:
    """Act on an answer. If it is a repeat, or comes after the host's, give the earlier outcome."""
    if not is_open(await TicketQueue(fork).get(ticket.ticket)):
        return await fork.result(ticket.ticket)
    # The form has no fields, but a client that makes one up may well mean "no" by it.
    says_no = any(value is False for value in (answer.content or {}).values())
    if answer.action == "accept" and not says_no:
        return await fork.approve(ticket.ticket, by=REQUESTER)
    reason = "The user gave no answer." if answer.action == "cancel" else "The user declined it."
    return await fork.deny(ticket.ticket, reason, by=REQUESTER)


def _purpose(params: Any) -> object:
    return ["question", params.name, params.arguments or {}]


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
