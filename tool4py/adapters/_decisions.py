"""Carrying a decision that was made in a framework's resume over to the call's ticket."""

from collections.abc import Sequence
from typing import Any

import attrs

from .. import Hook, InvalidArguments, TicketError, ToolCall, Toolkit, ToolResult
from ..extend import ticket_for_key

KINDS_WITH_INNER_TICKETS = ("agent", "inner_call", "script")


@attrs.frozen(kw_only=True)
class Approve:
    """Run the call. `arguments` is an edit, as `Toolkit.approve` takes it."""

    by: str = ""
    arguments: object = None


@attrs.frozen(kw_only=True)
class Deny:
    """End a waiting call of any kind."""

    by: str = ""
    reason: str = ""


@attrs.frozen(kw_only=True)
class Answer:
    """Give a call that raised `Suspend` its result."""

    value: object
    by: str = ""


Decision = Approve | Deny | Answer


@attrs.frozen
class Reply:
    """What an adapter passes on to its framework.

    Attributes:
        result: The call's result. While it is suspended, the model must not be given it.
        problem: Why the call still waits, although a decision was given.
        switches: The groups and tools that the call switched, for the framework to save.
    """

    result: ToolResult
    problem: str | None = None
    switches: dict[str, bool] = attrs.Factory(dict)

    @property
    def pause(self) -> dict[str, Any] | None:
        """What the host is shown, as JSON values, if the framework must pause for this call."""
        waiting = self.result.suspension
        if waiting is None or self.result.status != "suspended":
            return None
        shown = {
            "ticket": waiting.ticket,
            "kind": waiting.kind,
            "tool": waiting.call.name,
            "call_id": self.result.call.id,
            "data": waiting.data,
        }
        return shown if self.problem is None else {**shown, "problem": self.problem}


async def settle(
    toolkit: Toolkit, call: ToolCall, decision: Decision | None, hooks: Sequence[Hook]
) -> Reply:
    """Apply a decision to the ticket of a keyed call. With none, only read how the ticket stands.

    A ticket that was settled before, as in the inbox, keeps its result. A decision that cannot be
    carried out leaves the call suspended, and the reply says why.

    Raises:
        TicketError: The store has no ticket for the call.
    """
    ticket = await ticket_for_key(toolkit, call.key or "")
    if ticket is None:
        # To make the call anew would run it once more for each time that the resume is delivered.
        raise TicketError(
            f"the run was resumed, but the scope {toolkit.scope!r} of this toolkit's store has no "
            f"ticket for its call to {call.name!r}, so the call did not run; to resume on another "
            "Toolkit or in another process, give both the same store= and scope="
        )
    result, problem = await toolkit.result(ticket.ticket), None
    # Only somebody who has checked may settle an `outcome_unknown`, which is not "suspended".
    if decision and result.suspension and result.status == "suspended":
        try:
            outcome = await _apply(toolkit, result.suspension.ticket, decision, hooks)
            problem = outcome.error.message if outcome.error else None
        except (InvalidArguments, TicketError) as error:
            outcome, problem = None, str(error)
        result = await toolkit.result(ticket.ticket)
        if outcome and result.status != "suspended" and outcome.call.key == call.key:
            result = outcome  # Unlike the stored one, it has what the tool raised.
    is_waiting = result.status == "suspended"
    return Reply(attrs.evolve(result, call=call), problem if is_waiting else None)


async def _apply(
    toolkit: Toolkit, ticket: str, decision: Decision, hooks: Sequence[Hook]
) -> ToolResult:
    match decision:
        case Approve(by=by, arguments=arguments):
            return await toolkit.approve(ticket, by=by, arguments=arguments, hooks=hooks)
        case Deny(by=by, reason=reason):
            return await toolkit.deny(ticket, reason, by=by)
        case Answer(by=by, value=value):
            return await toolkit.resume(ticket, value, by=by)
