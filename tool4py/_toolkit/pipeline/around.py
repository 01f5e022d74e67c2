"""The ``around_call`` hooks, which wrap all the other stages."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from ..._tool.results import Failure, ToolResult, failure
from ..context import current_call, leave_call
from .completion import finish, report, report_cancellation
from .failures import error_result, is_failure, log_exception
from .run import ActiveCall

_STOPPED = Failure(
    "cancelled",
    "A hook stopped the call before it had a result. The action may have happened.",
    "Check before you retry.",
)
_FAILED_ON_EXIT = Failure(
    "internal_error",
    "The tool ran, but a hook failed afterwards. The action may have happened.",
    "Check before you retry.",
)


async def apply_around_hooks(
    active: ActiveCall,
    hooks: Sequence[Callable[..., Any]],
    stages: Callable[[], Awaitable[ToolResult]],
) -> ToolResult:
    """Run the stages inside each hook's context manager, the first hook's outermost."""
    if not hooks:
        return await stages()
    entered, outer_call = False, current_call.set(active)
    result: ToolResult | None = None
    for_caller: BaseException | None = None
    try:
        async with contextlib.AsyncExitStack() as stack:
            await _enter(stack, hooks[0](active.call))
            entered = True
            try:
                result = await apply_around_hooks(active, hooks[1:], stages)
            except Exception as error:
                for_caller = error  # The stages raise only what is meant for the host.
                raise
    except BaseException as raised:
        if not is_failure(raised):
            await report_cancellation(active, raised)
            raise
        if not entered:
            return await finish(active, error_result(active, raised))
        if raised is not for_caller:
            log_exception("An around_call hook raised", raised, active.redactor(for_error=True))
        if result is not None and result.ok:
            return failure(active.call, _FAILED_ON_EXIT, raised)
    finally:
        leave_call(outer_call)
    if for_caller is not None:
        raise for_caller
    # There is no result if the hook cancelled the call, as a timeout does.
    return result or await report(active, failure(active.call, _STOPPED))


async def _enter(stack: contextlib.AsyncExitStack, manager: Any) -> None:
    if isinstance(manager, contextlib.AbstractAsyncContextManager):
        await stack.enter_async_context(manager)
    elif manager is not None:
        stack.enter_context(manager)
