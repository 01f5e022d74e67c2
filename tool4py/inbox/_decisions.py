"""What a posted form does: approve, edit, deny or answer."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

import anyio
import attrs
import sniffio
from starlette.responses import Response

from .. import DefinitionError, InvalidArguments, Ticket, TicketError, Toolkit, ToolResult
from ._controls import build_form
from ._form_reading import EditForm, parse_json
from ._guards import Fingerprint, SameArguments, SameTicket
from ._pages import OPEN, Visit, can_edit, confirm_page, edit_page, ticket_page
from ._toolkits import Target
from ._values import digest
from ._wording import too_late

_Settle = Callable[[Toolkit], Coroutine[Any, Any, ToolResult]]

# asyncio keeps only a weak reference to a task.
_running: set[asyncio.Task[ToolResult]] = set()


@attrs.frozen
class Submission:
    """A form that has passed the CSRF check, with the ticket as it stands now."""

    visit: Visit
    ticket: Ticket
    target: Target
    fields: Mapping[str, str]

    @property
    def shown(self) -> Fingerprint:
        return Fingerprint.parse(self.fields.get("shown", ""))

    @property
    def is_current(self) -> bool:
        return self.ticket.state in OPEN and self.shown == Fingerprint.of(self.ticket)

    @property
    def by(self) -> str:
        return self.visit.approver.name

    async def settle(self, settle: _Settle) -> str:
        """Settle the ticket if it is as it was shown. Return why that may not have worked."""
        if not self.is_current:
            return ""
        if self.target.toolkit is None:
            return self.target.obstacle
        try:
            result = await _to_its_end(settle(self.target.toolkit))
        except (DefinitionError, TicketError) as error:
            return f"The application refused: {error}."
        return result.error.message if result.error else ""

    async def outcome(self, action: str, arguments: str | None = None) -> Response | None:
        """Tell from the record what came of the form. It is `None` if the ticket is unchanged.

        Args:
            action: The decision that the form asked for.
            arguments: For an approval, the digest of the arguments.
        """
        now = await self.visit.ticket(self.ticket.ticket)
        if now.state in OPEN and Fingerprint.of(now) == self.shown:
            return None
        decision = self.shown.next_decision(now)
        # A form that is sent twice finds its own decision, and gets the same answer.
        if (
            decision is not None
            and decision.action == action
            and (decision.by == self.by or (decision.by is None and not now.history))
            and (arguments is None or digest(decision.data) == arguments)
        ):
            return self.visit.redirect(now)
        alert = too_late(decision)
        return await ticket_page(self.visit, now, self.target, 409, alert=alert, typed=self.fields)

    async def refusal(self, why: str) -> Response:
        alert = f"Nothing was done. {why}"
        return await ticket_page(
            self.visit, self.ticket, self.target, 409, alert=alert, typed=self.fields
        )


async def _to_its_end(work: Coroutine[Any, Any, ToolResult]) -> ToolResult:
    """Some servers cancel a request whose client has gone, which must not stop a tool midway."""
    pending: Awaitable[ToolResult] = work
    if sniffio.current_async_library() == "asyncio":
        # `Task.cancel` goes through anyio's shield.
        task = asyncio.create_task(work)
        _running.add(task)
        task.add_done_callback(_running.discard)
        pending = asyncio.shield(task)
    with anyio.CancelScope(shield=True):
        result = await pending
    return result


async def approve(sent: Submission) -> Response:
    visit, ticket = sent.visit, sent.ticket
    hooks = [SameTicket(visit.queue, ticket)]
    why = sent.target.obstacle or await sent.settle(
        lambda toolkit: toolkit.approve(ticket.ticket, by=sent.by, hooks=hooks)
    )
    if response := await sent.outcome("approved", sent.shown.data):
        return response
    is_postponed = why == (await visit.ticket(ticket.ticket)).reason
    return visit.redirect(ticket) if is_postponed else await sent.refusal(why)


async def deny(sent: Submission) -> Response:
    reason = sent.fields.get("reason", "").strip()
    if sent.ticket.kind == "outcome_unknown":
        reason = f"Somebody has checked, and the action did not happen. {reason}".strip()
    why = await sent.settle(lambda toolkit: toolkit.deny(sent.ticket.ticket, reason, by=sent.by))
    return await sent.outcome("denied") or await sent.refusal(why)


async def answer(sent: Submission) -> Response:
    """Give a call its result. For an unknown outcome, that is word that the action happened."""
    value: object = sent.fields.get("answer", "")
    try:
        if sent.ticket.kind == "outcome_unknown":
            value = f"Somebody has checked, and the action happened. {value}".strip()
        elif not str(value).strip():
            raise ValueError("Write an answer first.")
        elif sent.fields.get("format") == "json":
            value = parse_json(str(value))
    except ValueError as error:
        return await sent.outcome("resumed") or await ticket_page(
            sent.visit, sent.ticket, sent.target, 422, typed=sent.fields, answer_error=str(error)
        )
    why = await sent.settle(lambda toolkit: toolkit.resume(sent.ticket.ticket, value, by=sent.by))
    return await sent.outcome("resumed") or await sent.refusal(why)


async def edit(sent: Submission) -> Response:
    """Approve with the form's values. If others would run, show those and ask again."""
    visit, ticket, target, fields = sent.visit, sent.ticket, sent.target, sent.fields
    form = EditForm(build_form(target.schema, ticket.data), fields)
    seen = fields.get("confirmed") or digest(form.arguments)
    if not (sent.is_current and can_edit(ticket, target) and target.owner and target.tool):
        why = target.obstacle or "This request does not wait for approval."
        return await sent.outcome("approved", seen) or await sent.refusal(why)
    if fields.get("schema") != digest(target.schema.root):
        alert = "The tool's fields have changed since you opened this form. Check every value."
        return await edit_page(visit, ticket, target, 409, form=form.root, alert=alert)
    if form.has_errors or "revise" in fields:
        status = 422 if form.has_errors else 200
        return await edit_page(visit, ticket, target, status, form=form.root)
    guard = SameArguments(target.owner, target.tool, seen)
    hooks = [SameTicket(visit.queue, ticket), guard]
    try:
        why = await sent.settle(
            lambda toolkit: toolkit.approve(
                ticket.ticket, by=sent.by, arguments=form.arguments, hooks=hooks
            )
        )
    except InvalidArguments as error:
        if guard.unseen is not None:
            return await confirm_page(visit, ticket, target, fields, form.arguments, guard.unseen)
        form.add_problems(error.problems)
        return await edit_page(visit, ticket, target, 422, form=form.root)
    return await sent.outcome("approved", seen) or await edit_page(
        visit, ticket, target, 409, form=form.root, alert=f"Nothing was done. {why}"
    )


ACTIONS = {"approve": approve, "deny": deny, "answer": answer, "edit": edit}
