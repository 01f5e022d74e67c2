"""The order of the stages. Calls, repeats of a key, approvals and workers all enter here."""

import functools
from collections.abc import Awaitable

from ..._errors import ToolError
from ..._tool.hidden import Layers
from ..._tool.results import ToolCall, ToolResult
from ..hooks import Hooks
from ..outcomes import Completed, Outcome, Suspended
from ..state import State
from .around import apply_around_hooks
from .claims import Claim, Lease
from .completion import finish, report_cancellation
from .execution import execute
from .failures import Refused, error_result, is_failure
from .origins import NewCall, Origin
from .preparation import prepare, prepare_approved
from .run import ActiveCall, Run

_NEW_CALL = NewCall()


def run_call(state: State, call: ToolCall, hooks: Hooks, context: Layers) -> Awaitable[ToolResult]:
    """Take a new call as far as it can go without the host.

    Raises:
        DefinitionError: The context lacks something that the tool needs.
    """
    entry = state.lookup(call.name)
    if entry is None or not state.is_active(entry):
        return refuse_unavailable(ActiveCall(state, call, hooks))
    return drive(Run(state, call, hooks, entry, context), _NEW_CALL)


def refuse_unavailable(active: ActiveCall) -> Awaitable[ToolResult]:
    """End a call whose name means no tool, or an inactive one."""
    result = error_result(active, active.state.unavailable(active.call.name))
    return apply_around_hooks(active, active.hooks.around_call, lambda: finish(active, result))


def drive(run: Run, origin: Origin) -> Awaitable[ToolResult]:
    """Take a call through every stage."""
    if hooks := run.hooks.around_call:
        return apply_around_hooks(run, hooks, functools.partial(_run_stages, run, origin))
    return _run_stages(run, origin)


async def _run_stages(run: Run, origin: Origin) -> ToolResult:
    """Whatever a stage raises becomes a result, but for a cancellation and `Origin.raises`."""
    for_caller: tuple[type[Exception], ...] = ()
    try:
        try:
            approved = origin.approved(run)
            prepared = await (prepare(run) if approved is None else prepare_approved(run, approved))
        except (Refused, ToolError) as refusal:
            for_caller = origin.raises
            return await origin.refuse(run, await finish(run, error_result(run, refusal)))
        # Only from here on do such errors come from the store, and not from a hook.
        for_caller = origin.raises
        claim = await origin.claim(run, prepared)
        if not isinstance(claim, Claim):
            return claim
        if type(claim) is Lease:
            return await _execute_under_lease(claim)
        return await _record(claim, await execute(claim))
    except BaseException as raised:
        if not is_failure(raised):
            await report_cancellation(run, raised)
            raise
        result = await finish(run, error_result(run, raised))
        if isinstance(raised, for_caller):
            raise
        return result


async def _execute_under_lease(lease: Lease) -> ToolResult:
    import anyio

    async with lease.held():
        outcome = await execute(lease)
        # The tool has acted: from here on, a cancellation would only lose its result.
        with anyio.CancelScope(shield=True):
            result = await _record(lease, outcome)
    return result


async def _record(claim: Claim, outcome: Outcome) -> ToolResult:
    if isinstance(outcome, Completed):
        result = await finish(claim.run, outcome.result)
        return await claim.complete(result) if type(claim) is Lease else result
    if isinstance(outcome, Suspended):
        return await claim.suspend(outcome)
    # First, so that an after hook that repeats the key does not wait for this very call.
    await claim.release(outcome)
    return await finish(claim.run, outcome.result)
