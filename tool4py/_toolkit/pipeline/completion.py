"""The last stages, which every result goes through: redaction, after hooks and truncation."""

import attrs

from ..._tool.results import Failure, ToolResult, WithArtifact, failure, success
from ..context import current_call, leave_call
from ..hooks import resolved
from .failures import error_result, is_failure
from .handover import withdraw_tickets
from .run import ActiveCall

CALLER_CANCELLED = Failure("cancelled", "It was cancelled.")
"""The error that ``after_call`` hooks see when the caller is cancelled and gets no result."""


async def finish(active: ActiveCall, result: ToolResult) -> ToolResult:
    """Redact a result, pass it through the after hooks, and truncate it."""
    result = active.redact(result)
    while active.unreported:
        result = await _apply_next_hook(active, result)
    return active.within_budget(result)


async def report(active: ActiveCall, result: ToolResult) -> ToolResult:
    """Show the after hooks a result that they cannot change."""
    while active.unreported:
        await _apply_next_hook(active, result)
    return result


async def report_cancellation(active: ActiveCall, raised: BaseException) -> None:
    """End any new ticket, and tell the remaining after hooks that the caller gets no result."""
    if isinstance(raised, GeneratorExit):
        return
    try:
        await withdraw_tickets(active.state.ledger, [active])
    finally:
        if active.unreported:
            import anyio

            with anyio.CancelScope(shield=True):
                await report(active, failure(active.call, CALLER_CANCELLED))


async def _apply_next_hook(active: ActiveCall, result: ToolResult) -> ToolResult:
    hook, active.unreported = active.unreported[0], active.unreported[1:]
    outer_call = current_call.set(active)  # A denial, say, has passed through no other stage.
    try:
        other = await resolved(hook(active.call, result))
        if other is None or other is result:
            return result
        other = _checked_replacement(result, other, active)
    except BaseException as error:
        if not is_failure(error):
            await report_cancellation(active, error)
            raise
        # The hook may be a filter, so the result that it failed on is withheld.
        other = error_result(active, error)
        if result.ok and other.error and other.exception:
            lost = attrs.evolve(other.error, message="The tool ran, but its result was lost.")
            other = failure(active.call, lost, error)
    finally:
        leave_call(outer_call)
    return active.redact(other)


def _checked_replacement(result: ToolResult, other: object, active: ActiveCall) -> ToolResult:
    if not isinstance(other, ToolResult):
        raise TypeError("after_call must return a ToolResult or None")
    if not other.ok or other.data is result.data:
        return other
    # The model must not read, in the old text, what the hook took out of the data.
    rendered = success(active.call, WithArtifact(other.data, other.artifact), other.repairs)
    return rendered if other.text == result.text else attrs.evolve(other, data=rendered.data)
