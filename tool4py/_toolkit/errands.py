"""The pipeline, for a call that another toolkit has recorded and handed over."""

from typing import Any

from .._errors import Suspend
from .._params.dumping import dump
from .._store.records import digest
from .._tool.hidden import Layers
from .._tool.results import Suspension, ToolCall, ToolResult, waiting
from .delegation import Answer, Approval, Waiting
from .pipeline import STALE, as_approved, prepare
from .run import Ending, Refused, Run
from .state import State


async def run_errand(
    state: State, call: ToolCall, approval: Approval | None, context: Layers
) -> Answer:
    """Run a call, or say what it must wait for. Its result is the sender's to cut."""
    entry = state.registry.entries.get(call.name)
    if entry is None or not state.is_active(entry):
        return Answer(await Ending(state, call).unavailable())
    run = Run(state, call, entry, context)
    run.budget, run.approval = None, approval
    waits: list[Waiting] = []

    async def work() -> ToolResult:
        outcome = await _outcome(run)
        if not isinstance(outcome, Suspend):
            return await run.finish(outcome)
        asked = outcome.asked if isinstance(outcome, Waiting) else None
        data, asked = state.registry.redactor.data(dump([outcome.data, asked]))
        waits.append(Waiting(outcome.kind, data, asked))
        return await run.report(waiting(Suspension("", outcome.kind, call, data)))

    result = await run.guarded(work())
    return Answer(waits[0]) if waits else Answer(result, run.interrupted, run.undelivered)


async def _outcome(run: Run) -> ToolResult | Suspend:
    if run.approval is None:
        first, params, waits_for = await prepare(run)
    else:
        first = params = await _approved_params(run, run.approval)
        waits_for = "external" if run.entry.definition.external else None
    if waits_for:
        asked = None if run.delegated else run.visible(first)
        return Waiting(waits_for, run.visible(params), asked)
    return await run.execute(run.with_key(params, run.call.key) if run.call.key else params)


async def _approved_params(run: Run, approval: Approval) -> Any:
    if run.delegated:
        # It goes on to a third toolkit, which compares.
        return await run.before(run.read(run.call.arguments))
    if approval.asked is not None:
        return await as_approved(run, approval.asked, digest(approval.data))
    if digest(run.call.arguments) != digest(approval.data):
        raise Refused(STALE)
    # The sender had it approved as it was sent, and did not know the defaults.
    filled = run.visible(run.read(approval.data))
    return await as_approved(run, filled, digest(filled))
