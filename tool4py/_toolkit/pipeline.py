"""The one way that a call takes, wherever it comes from.

name, parse, validate and repair, hidden values, before hooks, approval, claim, execute, render
and redact, after hooks, budget, record.
"""

import contextlib
import os
from typing import Any

import attrs

from .._errors import StoreError, Suspend, TicketError
from .._params.dumping import dump
from .._store.ledger import interrupted, outside_key
from .._store.records import Record, digest
from .._tool.hidden import Layers
from .._tool.results import Failure, ToolCall, ToolResult, failure
from . import execution
from .delegation import Approval, Waiting
from .hooks import resolved
from .run import Ending, Refused, Run
from .state import State

STALE = Failure(
    "stale_approval",
    "The call would now run with other arguments than were approved, so it did not run.",
    "Make the call again.",
)
_CONFLICT = Failure("key_conflict", "This key was already used for a different call.")
_PRUNED = Failure("internal_error", "This call was already made, but its result is no longer kept.")


async def run_call(state: State, call: ToolCall, context: Layers) -> ToolResult:
    """Take a call as far as it can go without the host."""
    entry = state.lookup(call.name)
    if entry is None or not state.is_active(entry):
        return await Ending(state, call).unavailable()
    run = Run(state, call, entry, context)
    return await run.guarded(_start(run))


async def prepare(run: Run) -> tuple[Any, Any, str | None]:
    """The params before the hooks and after them, and what the call must wait for."""
    definition = run.entry.definition
    params = first = run.read(run.call.arguments)
    if run.state.hooks.before_call:
        # A hook may change a dict in place.
        params = await run.before(run.read(run.call.arguments) if type(first) is dict else first)
    # What the host sets on an instance outranks the class's own `needs_approval`.
    tool = definition.tool
    approval = vars(tool).get("requires_approval") or tool.needs_approval(params)
    if approval is not False and await resolved(approval):
        return first, params, "approval"
    return first, params, "external" if definition.external else None


async def _start(run: Run) -> ToolResult:
    first, params, waits_for = await prepare(run)
    if waits_for or run.call.key is not None:
        return await _enter(run, first, params, waits_for)
    outcome = await run.execute(params)
    if not isinstance(outcome, Suspend):
        return await run.finish(outcome)
    record = attrs.evolve(_new_record(run, first, params), **_suspended(run, outcome))
    try:
        return await run.report((await run.state.ledger.insert(record)).outcome)
    except StoreError as error:
        if outcome.kind == "outcome_unknown":
            return await run.report(attrs.evolve(record.outcome, suspension=None))
        return await _store_down(run, error, "the call cannot wait for its result")


async def _store_down(run: Run, error: StoreError, consequence: str) -> ToolResult:
    execution.log_exception("The store failed", error, run.state.registry.redactor)
    down = Failure("internal_error", f"The store is unavailable, so {consequence}.")
    return await run.finish(failure(run.call, down, error))


def _new_record(run: Run, first: Any, params: Any) -> Record:
    redactor = run.state.registry.redactor
    arguments = run.visible(params)
    sent = run.call.arguments
    sent = sent.decode(errors="replace") if isinstance(sent, bytes) else dump(sent)
    return Record(
        ticket=os.urandom(16).hex(),
        scope=run.state.scope,
        state="waiting",
        call=attrs.evolve(run.call, arguments=redactor.data(sent)),
        tool=run.entry.definition.name,
        asked=redactor.data(run.visible(first)),
        digest=digest(arguments),
        data=redactor.data(arguments),
    )


def _suspended(run: Run, signal: Suspend) -> dict[str, Any]:
    data = run.state.registry.redactor.data(dump(signal.data))
    asked = signal.asked if isinstance(signal, Waiting) else None
    return {"state": "waiting", "kind": signal.kind, "data": data, "asked_there": asked}


def claim(run: Run) -> dict[str, Any]:
    """The changes to a record that give it to this run."""
    repeatable = run.entry.definition.repeatable
    return {"state": "running", "owner": os.urandom(8).hex(), "repeatable": repeatable}


async def _enter(run: Run, first: Any, params: Any, waits_for: str | None) -> ToolResult:
    """Record a call that waits or has a key; or join the one that has its key."""
    ledger = run.state.ledger
    new = attrs.evolve(_new_record(run, first, params), kind=waits_for)
    new = new if waits_for else attrs.evolve(new, **claim(run))
    try:
        return await _record(run, new, params, waits_for)
    except BaseException as raised:
        if waits_for and new.call.key is None and not isinstance(raised, Exception | GeneratorExit):
            # Nobody was given the ticket, so nobody may settle it.
            gone = failure(run.call, Failure("cancelled", "It was cancelled, and did not run."))
            with contextlib.suppress(StoreError):
                await ledger.to_the_end(ledger.change(new, state="done", result=gone))
        raise


async def _record(run: Run, new: Record, params: Any, waits_for: str | None) -> ToolResult:
    try:
        record = await run.state.ledger.insert(new)
    except StoreError as error:
        return await _store_down(run, error, "the tool did not run")
    if record is new:
        return await (run.report(new.outcome) if waits_for else perform(run, new, params))
    try:
        return await _join(run, record, new, params)
    except TicketError:
        raise Refused(_PRUNED) from None


async def _join(run: Run, record: Record, new: Record, params: Any) -> ToolResult:
    """Wait for the call that has the key, and take it over if it may run again."""
    ledger = run.state.ledger
    # A default such as a fresh UUID makes equal calls validate differently.
    same = record.asked == new.asked or digest(record.call.arguments) == digest(new.call.arguments)
    if record.tool != new.tool or not same:
        raise Refused(_CONFLICT)
    while (record := await ledger.at_rest(record.scope, record.ticket)).state == "lapsed":
        if record.asked != new.asked:
            params = await run.before(run.read(record.asked))
        if record.approved_by is not None and digest(run.visible(params)) != record.digest:
            raise Refused(STALE)
        if claimed := await ledger.change(record, **claim(run)):
            return await perform(run, claimed, params)
    return await run.report(attrs.evolve(record.outcome, call=run.call))


async def perform(run: Run, record: Record, params: Any) -> ToolResult:
    """Run a claimed call under its lease, and record what came of it."""
    import anyio

    if record.approved_by is not None:
        run.approval = Approval(record.data, record.asked_there)
    with run.state.ledger.leasing(record):
        try:
            outcome = await run.execute(run.with_key(params, outside_key(record)))
            # The tool has acted: from here on, a cancellation would only lose its result.
            with anyio.CancelScope(shield=True):
                result = await _conclude(run, record, outcome)
        except BaseException as raised:
            if not isinstance(raised, GeneratorExit | StoreError):
                await _release(run, record, interrupted(record))
            raise
    return result


async def _conclude(run: Run, record: Record, outcome: ToolResult | Suspend) -> ToolResult:
    if isinstance(outcome, Suspend):
        released = await run.state.ledger.release(record, **_suspended(run, outcome))
        return await run.report(released.outcome)
    if run.interrupted or run.undelivered:
        await _release(run, record, {"state": "lapsed"} if run.undelivered else interrupted(record))
        return await run.finish(outcome)
    result = await run.finish(outcome)
    stored = await _release(run, record, {"state": "done", "result": result})
    return attrs.evolve(stored, call=run.call) if stored and stored is not result else result


async def _release(run: Run, record: Record, changes: dict[str, Any]) -> ToolResult | None:
    try:
        return (await run.state.ledger.release(record, **changes)).result
    except (StoreError, TicketError) as error:
        # The lease will lapse, and the call then counts as interrupted.
        execution.log_exception("An outcome was not recorded", error, run.state.registry.redactor)
        return None


async def as_approved(run: Run, asked: object, approved: str) -> Any:
    """Read the call again and pass it through the hooks, which must give the approved digest."""
    params = run.read(run.call.arguments)
    if run.visible(params) != run.visible(run.read(run.call.arguments)):
        params = run.read(asked)  # It has a default that differs each time.
    params = await run.before(params)
    if digest(run.visible(params)) != approved:
        raise Refused(STALE)
    return params
