"""What the host does with a ticket: approve, deny or resume."""

from .._errors import DefinitionError, StoreError, TicketError, ToolError
from .._store.records import Record
from .._tool.hidden import Layers
from .._tool.results import ToolResult, failure, success
from .pipeline import STALE, as_approved, claim, perform
from .run import Ending, Refused, Run
from .state import State


async def approve(state: State, ticket: str, by: str, context: Layers) -> ToolResult:
    """Run the call that waits under an approval ticket."""
    record = await state.ledger.at_rest(state.scope, ticket)
    if record.kind != "approval" and record.approved_by is None:
        raise TicketError(f"this ticket is of the kind {record.kind!r}; settle it with resume()")
    if record.state == "done" or record.kind != "approval":
        return record.outcome
    entry = state.registry.entries.get(record.tool)
    if entry is None:
        raise DefinitionError(f"the ticket is for {record.tool!r}, which this toolkit lacks")
    run = Run(state, record.call, entry, context)
    outages: list[StoreError] = []

    async def replay() -> ToolResult:
        try:
            return await _replay(run, record, by)
        except StoreError as error:
            outages.append(error)  # It is for the host, and `guarded` would blame the tool.
            raise

    result = await run.guarded(replay())
    if outages:
        raise outages[0]
    return result


async def _replay(run: Run, record: Record, by: str) -> ToolResult:
    ledger = run.state.ledger
    refusal: ToolResult | None = None
    try:
        params = await as_approved(run, record.asked, record.digest)
    except Refused:
        refusal = await run.finish(failure(run.call, STALE))
    except ToolError as error:
        refusal = await run.finish(run.failed(error))
    while record.kind == "approval" and record.state != "done":
        approved = {"approved_by": by if record.approved_by is None else record.approved_by}
        if refusal is not None:
            await ledger.change(record, **approved, state="done", result=refusal)
        elif run.entry.definition.external:
            await ledger.change(record, **approved, kind="external")
        elif claimed := await ledger.change(record, **approved, **claim(run)):
            return await perform(run, claimed, params)
        record = await ledger.at_rest(record.scope, record.ticket)
    return await run.report(record.outcome)


async def deny(state: State, ticket: str, reason: str, by: str) -> ToolResult:
    """End a waiting call without a result."""
    error = ToolError(f"The call was denied. {reason}".strip(), code="denied")
    return await _settle(state, await state.ledger.at_rest(state.scope, ticket), error, by)


async def resume(state: State, ticket: str, value: object) -> ToolResult:
    """Give a waiting call its result."""
    record = await state.ledger.at_rest(state.scope, ticket)
    if record.kind == "approval":
        raise TicketError("this ticket waits for approval; settle it with approve() or deny()")
    return await _settle(state, record, value, None)


async def _settle(state: State, record: Record, value: object, by: str | None) -> ToolResult:
    if record.state == "done":
        return record.outcome
    ending = Ending(state, record.call)
    result = (
        ending.failed(value) if isinstance(value, ToolError) else success(record.call, value, [])
    )
    result = await ending.finish(result)
    while record.state != "done":
        changes = {"state": "done", "result": result, "settled_by": by, "owner": None}
        if await state.ledger.change(record, **changes):
            return result
        record = await state.ledger.at_rest(record.scope, record.ticket)
    return record.outcome
