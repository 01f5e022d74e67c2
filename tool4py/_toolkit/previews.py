"""`Toolkit.preview`: what a call would be."""

from .._tool.hidden import Layers
from .._tool.results import ToolCall
from .context import current_call, leave_call
from .hooks import Hooks
from .inspection import Preview
from .pipeline.arguments import visible
from .pipeline.failures import error_result, is_failure
from .pipeline.preparation import prepare
from .pipeline.run import ActiveCall, Run
from .state import State


async def preview(state: State, call: ToolCall, context: Layers) -> Preview:
    """Take a call through its first stage alone, with no hooks."""
    entry = state.lookup(call.name)
    if entry is None or not state.is_active(entry):
        return _refusal(ActiveCall(state, call, Hooks()), state.unavailable(call.name))
    run = Run(state, call, Hooks(), entry, context)
    outer_call = current_call.set(run)
    try:
        prepared = await prepare(run)
        arguments = visible(run, prepared.params)
    except BaseException as raised:
        if not is_failure(raised):
            raise
        return _refusal(run, raised)
    finally:
        leave_call(outer_call)
    redact = run.redactor().data
    return Preview(
        arguments=redact(arguments),
        repairs=redact(run.repairs),
        error=None,
        needs_approval=prepared.waits_for == "approval",
    )


def _refusal(active: ActiveCall, raised: BaseException) -> Preview:
    result = active.redact(error_result(active, raised))
    return Preview(arguments=None, repairs=[], error=result.error, needs_approval=False)
