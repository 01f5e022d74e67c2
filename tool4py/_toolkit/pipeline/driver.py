"""The order of the stages. Calls, repeats of a key, approvals and workers all enter here."""

import functools
from collections.abc import Awaitable

import attrs

from ..._concurrency.shielding import shielded
from ..._errors import StoreError, TicketError, ToolError
from ..._tool.hidden import Layers
from ..._tool.results import ToolCall, ToolResult
from ..._tool.tool import Tool
from ..context import current_call, leave_call
from ..hooks import Hooks
from ..outcomes import Completed, Interrupted, NotStarted, Suspended
from ..state import State
from .accounts import account_of, with_account
from .arguments import read_if_valid
from .around import apply_around_hooks
from .claims import Claim, Lease
from .completion import finish, report, report_cancellation
from .continuations import ContinuedCall, is_ready
from .execution import execute, execute_plain
from .failures import Refused, error_result, is_failure
from .new_calls import NewCall, refuse_unless_repeated
from .origins import Origin
from .preparation import Prepared
from .run import ActiveCall, Run

_NEW_CALL = NewCall()


def begin_call(state: State, call: ToolCall, hooks: Hooks, context: Layers) -> ActiveCall:
    """Find a new call's tool, and the objects that the tool needs.

    Raises:
        DefinitionError: The context lacks something that the tool needs.
    """
    entry = state.lookup(call.name)
    if entry is None or not state.is_active(entry):
        active = ActiveCall(state, call, hooks)
        active.context = context
        return active
    return Run(state, call, hooks, entry, context)


def run_call(active: ActiveCall) -> Awaitable[ToolResult]:
    """Take a new call as far as it can go without the host."""
    if type(active) is not Run:
        return refuse_unavailable(active, may_be_recorded=True)
    if active.hooks.is_empty and _is_plain(active):
        return _run_plain(active)
    return drive(active, _NEW_CALL)


def run_new_call(
    state: State, call: ToolCall, hooks: Hooks, context: Layers
) -> Awaitable[ToolResult]:
    """`begin_call` and `run_call` in one."""
    return run_call(begin_call(state, call, hooks, context))


def _is_plain(run: Run) -> bool:
    """Whether a call has no key, approval, limit or context, so that most stages would be idle."""
    call, entry = run.call, run.entry
    tool = entry.definition.tool
    return (
        entry.definition.is_plain
        and call.key is None
        and call.name == entry.definition.name
        and not (call.truncated or entry.hidden.dependencies or entry.executor)
        and not (
            tool.requires_approval or tool.timeout or tool.retries or run.state.options.timeout
        )
        and getattr(tool.needs_approval, "__func__", None) is Tool.needs_approval
    )


async def _run_plain(run: Run) -> ToolResult:
    """`_run_stages` without the stages that have nothing to do. A test holds the two together."""
    outer_call = current_call.set(run)
    try:
        if (params := read_if_valid(run)) is not None:
            outcome = await execute_plain(run, params)
            if isinstance(outcome, ToolResult):
                return run.within_budget(run.redact(outcome))
            if isinstance(outcome, Completed):
                return await finish(run, outcome.result)
            return await _record_unfinished(Claim(run, Prepared(params, params, None)), outcome)
    except Exception as raised:
        return await finish(run, error_result(run, raised))
    finally:
        leave_call(outer_call)
    return await _run_stages(run, _NEW_CALL)


def refuse_unavailable(active: ActiveCall, may_be_recorded: bool = False) -> Awaitable[ToolResult]:
    """End a call whose name means no tool, or an inactive one."""

    async def refuse() -> ToolResult:
        error = active.state.unavailable(active.call.name)
        if not may_be_recorded:
            return await finish(active, error_result(active, error))
        try:
            return await refuse_unless_repeated(active, error)
        except BaseException as raised:
            await report_cancellation(active, raised)
            raise

    return apply_around_hooks(active, active.hooks.around_call, refuse)


def drive(run: Run, origin: Origin) -> Awaitable[ToolResult]:
    """Take a call through every stage."""
    if hooks := run.hooks.around_call:
        return apply_around_hooks(run, hooks, functools.partial(_run_stages, run, origin))
    return _run_stages(run, origin)


async def _run_stages(run: Run, origin: Origin) -> ToolResult:
    """Whatever a stage raises becomes a result, unless it is a cancellation or for the caller.

    That is `Origin.raises`, and what a `PassThrough` hook names.
    """
    for_caller: tuple[type[Exception], ...] = ()
    outer_call = current_call.set(run)
    try:
        try:
            prepared = await origin.prepare(run)
        except (Refused, ToolError) as refusal:
            for_caller = origin.raises
            return await origin.refuse(run, refusal)
        # Only from here on do such errors come from the store, and not from a hook.
        for_caller = origin.raises
        if origin is _NEW_CALL and run.call.key is None and not prepared.waits_for:
            claim = Claim(run, prepared)  # Nothing is recorded, so there is nobody to ask.
        elif isinstance(claimed := await origin.claim(run, prepared), ToolResult):
            return claimed
        elif type(claim := claimed) is Lease:
            return await _execute_under_lease(claim)
        if isinstance(outcome := await execute(claim), Completed):
            return await finish(run, outcome.result)
        return await _record_unfinished(claim, outcome)
    except BaseException as raised:
        if not is_failure(raised) or isinstance(raised, run.hooks.pass_through):
            await report_cancellation(run, raised)
            raise
        if not isinstance(raised, for_caller):
            return await finish(run, error_result(run, raised))
        if run.unreported:
            await finish(run, error_result(run, raised))
        raise
    finally:
        leave_call(outer_call)


async def _execute_under_lease(lease: Lease) -> ToolResult:
    run, cancelled = lease.run, None
    async with lease.held():
        outcome = await execute(lease)
        if not isinstance(outcome, Completed):
            return await _record_unfinished(lease, outcome)
        # The tool has acted: from here on, a cancellation would only lose its result.
        if run.unreported:
            result, cancelled = await shielded(finish(run, outcome.result))
        else:
            result = await finish(run, outcome.result)
        result = await lease.complete(result)
    if cancelled is not None:
        raise cancelled
    return result


async def _record_unfinished(
    claim: Claim, outcome: Suspended | Interrupted | NotStarted
) -> ToolResult:
    run = claim.run
    if isinstance(outcome, Suspended):
        result = await claim.suspend(outcome)
        return await _continue_if_ready(run, result) if run.inner_tickets else result
    if isinstance(outcome, Interrupted) and run.has_inner_calls:
        state = claim.record.continuation if type(claim) is Lease else None
        account = await account_of(
            run.state, run.entry.definition.name, run.reserve_ticket(), state
        )
        outcome = attrs.evolve(outcome, result=with_account(outcome.result, account))
    # First, so that an after hook that repeats the key does not wait for this very call.
    if settled := await claim.release(outcome):
        return await report(run, settled)
    result = await finish(run, outcome.result)
    return claim.record.with_notice(result) if type(claim) is Lease else result


async def _continue_if_ready(run: Run, result: ToolResult) -> ToolResult:
    """Whoever settled the inner tickets before this call was suspended could not continue it."""
    state = run.state
    try:
        record = await state.ledger.read(state.record_scope, run.ticket)
        if not await is_ready(state.ledger, record):
            return result
        again = Run(state, run.call, run.hooks, run.entry, run.context)
        return attrs.evolve(await drive(again, ContinuedCall(record)), call=run.call)
    except (StoreError, TicketError):
        return result  # Whoever next reads its result tries again.
