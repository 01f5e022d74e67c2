"""What the host does with a ticket: approve, deny or resume."""

from .._errors import DefinitionError, TicketError, ToolError
from .._store.records import Record, RecordState
from .._tool.hidden import Layers
from .._tool.results import Suspension, ToolResult, success
from .hooks import Hooks
from .pipeline.completion import finish
from .pipeline.driver import drive
from .pipeline.failures import error_result
from .pipeline.inner_calls import active_call, current_result
from .pipeline.origins import ApprovedTicket
from .pipeline.run import Run
from .state import State


async def pending(state: State) -> list[Suspension]:
    """What the calls of this scope wait for. A call that waits for another is not listed twice."""
    listed = []
    for record in await state.ledger.unsettled(state.scope):
        if record.kind and record.state in (RecordState.WAITING, RecordState.LAPSED):
            waiting = (await _result_of(state, record)).suspension
            listed += [waiting] if waiting and waiting.ticket == record.ticket else []
    return listed


async def result(state: State, ticket: str) -> ToolResult:
    """A ticket's result so far."""
    return await _result_of(state, await state.ledger.wait_for(state.scope, ticket))


async def approve(state: State, ticket: str, by: str, hooks: Hooks, context: Layers) -> ToolResult:
    """Run the call that waits under an approval ticket."""
    record = await state.ledger.wait_for(state.scope, ticket)
    if record.kind != "approval" and record.approved_by is None:
        raise TicketError(f"this ticket is of the kind {record.kind!r}; settle it with resume()")
    if record.state is RecordState.DONE or record.kind != "approval":
        return await _result_of(state, record)
    entry = state.registry.entries.get(record.tool)
    if entry is None:
        raise DefinitionError(f"the ticket is for {record.tool!r}, which this toolkit lacks")
    return await drive(Run(state, record.call, hooks, entry, context), ApprovedTicket(record, by))


async def deny(state: State, ticket: str, reason: str, by: str) -> ToolResult:
    """End a waiting call without running it."""
    error = ToolError(f"The call was denied. {reason}".strip(), code="denied")
    return await _settle(state, await state.ledger.wait_for(state.scope, ticket), error, by)


async def resume(state: State, ticket: str, value: object) -> ToolResult:
    """Give a waiting call its result."""
    record = await state.ledger.wait_for(state.scope, ticket)
    if record.kind == "approval":
        raise TicketError("this ticket waits for approval; settle it with approve() or deny()")
    return await _settle(state, record, value, None)


async def _result_of(state: State, record: Record) -> ToolResult:
    return await current_result(active_call(state, record), record)


async def _settle(state: State, record: Record, value: object, by: str | None) -> ToolResult:
    if record.state is RecordState.DONE:
        return await _result_of(state, record)
    if isinstance(value, ToolResult) and value.status == "suspended":
        raise DefinitionError(
            "resume() was given a result that is still suspended; settle it first"
        )
    active = active_call(state, record)
    if isinstance(value, ToolError):
        result = await finish(active, error_result(active, value))
    else:
        result = await finish(active, success(record.call, value, []))
    while not await state.ledger.update(record.settle(result, by)):
        record = await state.ledger.wait_for(record.scope, record.ticket)
        if record.state is RecordState.DONE:
            return await _result_of(state, record)
    return result
