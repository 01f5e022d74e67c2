"""What the host does with a ticket: approve, deny or resume."""

import contextlib
from collections.abc import Iterable

import attrs

from .._errors import DefinitionError, TicketError, ToolError
from .._store.ledger import Transition
from .._store.records import Record, RecordState
from .._tool.hidden import Layers
from .._tool.results import Suspension, ToolResult, success
from .hooks import Hook
from .nesting import is_visible, locate, owner_of, places
from .pipeline.accounts import account_of_record
from .pipeline.approvals import ApprovedTicket, EditedTicket, check_same_edit, is_waiting
from .pipeline.completion import finish
from .pipeline.continuations import ContinuedCall, is_ready
from .pipeline.driver import drive
from .pipeline.failures import error_result, log_exception
from .pipeline.inner_calls import active_call, current_result
from .pipeline.run import Run
from .registry import Entry
from .state import State


async def pending(state: State) -> list[Suspension]:
    """What the calls of this scope wait for. One that returned another is not listed twice."""
    listed = {}
    for place in places(state):
        for record in await place.ledger.unsettled(place.record_scope):
            is_open = record.kind and record.state in (RecordState.WAITING, RecordState.LAPSED)
            if is_open and is_visible(place, record):
                waiting = (await _result_of(place, record)).suspension
                if waiting and waiting.ticket == record.ticket:
                    listed[record.ticket] = waiting
    return list(listed.values())


async def result(state: State, ticket: str) -> ToolResult:
    """A ticket's result so far."""
    state, record = await locate(state, ticket)
    return await _result_of(state, await _catch_up(state, record))


async def approve(
    state: State, ticket: str, by: str, edit: object, hooks: Iterable[Hook], context: Layers
) -> ToolResult:
    """Run the call that waits under an approval ticket."""
    state, record = await locate(state, ticket)
    if record.kind != "approval" and record.approved_by is None:
        raise TicketError(_not_an_approval(record))
    if edit is not None:
        feature = "approve(arguments=)"
        await state.ledger.run(lambda _: state.ledger.require_format_2(feature))
    record = await _share_denial(state, record)
    if context and (record.route or record.inner_tickets):
        state, context = state.fork(context=context + state.context), ()
    is_open = is_waiting(record)
    if edit is not None and record.approved_by is not None and (record.may_have_run or not is_open):
        if record.status not in ("denied", "expired"):
            check_same_edit(_run_for(state, record, (), context, edit), record)
        edit = None
    if is_open:
        run = _run_for(state, record, hooks, context, edit)
        await _detach_from_caller(state, record)
        origin = (ApprovedTicket if edit is None else EditedTicket)(record, by)
        result = attrs.evolve(await drive(run, origin), call=record.call)
    else:
        result = await _result_of(state, await _catch_up(state, record))
    await _continue_callers(state, record)
    return result


async def deny(state: State, ticket: str, reason: str, by: str) -> ToolResult:
    """End a waiting call without running it, and with it any inner calls that it waits for."""
    state, record = await locate(state, ticket)
    return (await _deny(state, record, reason, by)).current_result


async def resume(state: State, ticket: str, value: object, by: str) -> ToolResult:
    """Give a waiting call its result."""
    state, record = await locate(state, ticket)
    if record.kind == "approval":
        raise TicketError("this ticket waits for approval; settle it with approve() or deny()")
    return (await _settle(state, record, value, by, None)).current_result


async def _deny(state: State, record: Record, reason: str, by: str) -> Record:
    message = f"The call was denied. {reason}".strip()
    if record.waits_for_inner_tickets:
        message += "\nIt had started, and some of the calls that it made may have run."
    if record.waits_for_inner_tickets or record.status == "outcome_unknown":
        message = f"{message}\n{await account_of_record(state, record)}".strip()
    record = await _settle(state, record, ToolError(message, code="denied"), by, reason)
    for ticket in record.inner_tickets if record.status == "denied" else ():
        with contextlib.suppress(TicketError):
            place, inner = await locate(state, ticket)
            if inner.status != "outcome_unknown":  # Only somebody who has checked can say.
                await _deny(place, inner, reason, by)
    return record


async def _share_denial(state: State, record: Record) -> Record:
    """Deny a call that was made through a denied one, whose denial may not have reached it."""
    caller = record
    while record.status != "outcome_unknown" and (parent := await _parent_of(state, caller)):
        if parent.status == "denied":
            reason = next((e.reason for e in parent.history if e.action == "denied"), None)
            return await _deny(state, record, reason or "", parent.settled_by or "")
        caller = parent
    return record


def _not_an_approval(record: Record) -> str:
    if record.waits_for_inner_tickets:
        inner = ", ".join(record.inner_tickets)
        return f"this call waits for calls of its own; settle their tickets: {inner}"
    return f"this ticket is of the kind {record.kind!r}; settle it with resume()"


def _run_for(
    state: State, record: Record, hooks: Iterable[Hook], context: Layers, edit: object = None
) -> Run:
    owner, call = owner_of(state, record), record.call_to_run
    call = call if edit is None else attrs.evolve(call, arguments=edit)
    all_hooks = owner.hooks.plus(hooks) if hooks else owner.hooks
    return Run(owner, call, all_hooks, _entry_for(owner, record), context)


def _entry_for(state: State, record: Record) -> Entry:
    entry = state.registry.entries.get(record.tool)
    if entry is None:
        raise DefinitionError(f"the ticket is for {record.tool!r}, which this toolkit lacks")
    return entry


async def _result_of(state: State, record: Record) -> ToolResult:
    return await current_result(active_call(state, record), record)


async def _settle(
    state: State, record: Record, value: object, by: str, reason_for_denial: str | None
) -> Record:
    """End a call with the host's word, unless it has ended, and return its record."""
    if record.result is None:
        transition = await _settlement(state, record, value, by, reason_for_denial)
        await _detach_from_caller(state, record)
        while record.result is None:
            settled = await state.ledger.update(transition(record))
            record = settled or await state.ledger.wait_for(record.scope, record.ticket)
    await _continue_callers(state, record)
    return record


async def _settlement(
    state: State, record: Record, value: object, by: str, reason_for_denial: str | None
) -> Transition:
    if isinstance(value, ToolResult) and value.status == "suspended":
        raise DefinitionError(
            "resume() was given a result that is still suspended; settle it first"
        )
    with contextlib.suppress(DefinitionError):  # A call can be ended after its tool has gone.
        state = owner_of(state, record)
    active = active_call(state, record)
    if isinstance(value, ToolError):
        result = await finish(active, error_result(active, value))
    else:
        result = await finish(active, success(record.call, value, []))
    if reason_for_denial is None:
        return lambda record: record.resume(result, by)
    return lambda record: record.deny(result, by, reason_for_denial)


async def _catch_up(state: State, record: Record) -> Record:
    """Continue a call that is due, because inner tickets have expired or a process has died."""
    if not record.waits_for_inner_tickets:
        return record
    for ticket in record.inner_tickets:
        with contextlib.suppress(TicketError):
            await _catch_up(state, await state.ledger.read(record.scope, ticket))
    await _continue(state, record)
    return await state.ledger.wait_for(record.scope, record.ticket)


async def _continue(state: State, record: Record) -> bool:
    """Continue a call if all of its inner tickets are settled, and say whether they were."""
    ready = await is_ready(state.ledger, record)
    if ready and (await _share_denial(state, record)).result is None:
        await drive(_run_for(state, record, (), ()), ContinuedCall(record))
    return ready


async def _continue_callers(state: State, record: Record) -> None:
    """Continue the calls through which one was made, from the innermost, as far as they can go."""
    try:
        while (parent := await _parent_of(state, record)) and is_visible(state, parent):
            if parent.state is not RecordState.DONE and not await _continue(state, parent):
                return
            record = parent
    except Exception as error:
        # The caller must get the inner result. Whoever next reads the outer one tries again.
        log_exception("A waiting call was not continued", error, state.registry.redactor)


async def _detach_from_caller(state: State, record: Record) -> None:
    """A host that settles a ticket on the inner toolkit goes on by hand, so nothing else must."""
    names = [*record.route[len(state.route) :], record.tool]
    if not state.route or names[0] not in state.registry.entries:
        return
    caller = await _parent_of(state, record)
    while caller and is_visible(state, caller):
        caller = await _parent_of(state, caller)
    while caller and caller.waits_for_inner_tickets:
        detached = await state.ledger.update(caller.detach())
        caller = detached or await state.ledger.read(caller.scope, caller.ticket)


async def _parent_of(state: State, record: Record) -> Record | None:
    """The call through which one was made. It has no record until it has waited."""
    if record.parent is not None:
        with contextlib.suppress(TicketError):
            return await state.ledger.read(record.scope, record.parent)
    return None
