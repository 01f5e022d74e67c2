"""Putting an exception into words for the model, and into the log for the host."""

import sys

import attrs

from ..._arguments.wording import for_model, show
from ..._errors import InvalidArguments, ToolError
from ..._tool.definition import Definition
from ..._tool.results import Failure, ToolResult, failure
from ..redaction import Redactor
from .run import ActiveCall, Run

_OTHER_LOOP = {
    "asyncio": (
        "no running event loop",
        "no current event loop",
        "trio.run received unrecognized yield",
    ),
    "trio": ("must be called from async context", "Task got bad yield"),
}


class Refused(Exception):
    """The call ends with one of the library's own failures."""

    def __init__(self, error: Failure) -> None:
        self.error = error


class Postponed(Refused):
    """An approved call cannot run now, and its ticket waits on."""


class CannotStart(Refused):
    """A claimed call's tool was not started."""

    def __init__(self, error: Failure, *, retryable: bool = False) -> None:
        super().__init__(error)
        self.retryable = retryable


def is_temporary(refusal: Exception) -> bool:
    """Whether a refusal leaves the call's approval as it was."""
    return isinstance(refusal, Postponed) or (isinstance(refusal, ToolError) and refusal.retryable)


def reason_of(result: ToolResult) -> str:
    """Why a call was refused, for its ticket's history."""
    return result.error.message if result.error else result.text


def error_result(active: ActiveCall, raised: BaseException) -> ToolResult:
    """The result of a call that raised. An exception that was not deliberate is logged."""
    call, state = active.call, active.state
    cause = sole_cause(raised)
    if isinstance(cause, Refused):
        return failure(call, cause.error)
    if isinstance(cause, ToolError):
        return failure(call, Failure(cause.code, cause.message, cause.suggestion))
    log_exception(f"The call to {show(call.name)} raised", cause, active.redactor(for_error=True))
    return failure(call, _unexpected(cause, call.name, state.options.expose_errors), cause)


def hosts_mistake(run: Run, what: str, error: Exception) -> Refused:
    """Log a mistake of the programmer's that shows only in a call, before its tool has run."""
    log_exception(
        f"{what}, in the call to {show(run.call.name)}", error, run.redactor(for_error=True)
    )
    return Refused(Failure("internal_error", f"{what}, so the tool did not run."))


def unwritable_result(run: Run, error: Exception) -> ToolResult:
    """The result of a tool that ran and gave what cannot be written as JSON. It is logged."""
    what = f"The result of the call to {show(run.call.name)} cannot be written: {error}"
    log_exception(what, error, run.redactor(for_error=True))
    message = "The tool ran, but its result cannot be written as JSON"
    message += f": {error}" if run.state.options.expose_errors else "."
    advice = "Do not call it again: that would repeat the action."
    problem = Failure(
        "internal_error", message, None if run.entry.definition.repeatable else advice
    )
    return attrs.evolve(failure(run.call, problem, error), repairs=run.repairs)


def is_failure(error: BaseException) -> bool:
    """Whether an exception ends only this call, and not the caller's task as well."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_failure, error.exceptions))
    if (asyncio := sys.modules.get("asyncio")) and isinstance(error, asyncio.CancelledError):
        # Awaiting a task that somebody else cancelled raises this too.
        try:
            return not asyncio.current_task().cancelling()
        except RuntimeError:
            return True
    return isinstance(error, Exception | SystemExit)


def sole_cause(error: BaseException) -> BaseException:
    """Look inside the groups that a nursery wraps an exception in."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def invalid_arguments(error: InvalidArguments) -> Failure:
    """The failure of a call whose arguments do not fit."""
    suggestion = next((p.suggestion for p in error.problems if p.suggestion), None)
    return Failure(error.code, for_model(error), suggestion, error.problems)


def timed_out(definition: Definition, seconds: float) -> Failure:
    """The failure of a call that ran out of time."""
    message = f"The tool did not finish within {seconds:g} s."
    if definition.repeatable:
        return Failure("timeout", message)
    return Failure("timeout", f"{message} The action may have happened.", "Check before you retry.")


def _unexpected(error: BaseException, name: str, expose: bool) -> Failure:
    """The failure of a tool that raised. The model learns no more than the exception's type."""
    if type(error).__name__ == "CancelledError":
        return Failure("cancelled", "The tool's work was cancelled before it finished.")
    try:
        detail = str(error)
    except Exception:
        detail = ""
    message = f"The tool failed with {type(error).__name__}"
    for loop, signs in _OTHER_LOOP.items():
        if isinstance(error, RuntimeError | TypeError) and any(sign in detail for sign in signs):
            return Failure(
                "internal_error",
                f"{message}: {name} seems to be written for {loop}. Call it under {loop}, or "
                f"through toolkit.sync with Toolkit(backend={loop!r}).",
            )
    return Failure("internal_error", f"{message}: {detail}" if expose and detail else f"{message}.")


def log_exception(what: str, error: BaseException, redactor: Redactor) -> None:
    import logging
    import traceback

    logger = logging.getLogger("tool4py")
    if redactor:
        # A handler that is given the exception itself could print a secret from it.
        logger.error("%s", redactor.text(f"{what}\n{''.join(traceback.format_exception(error))}"))
    else:
        logger.error("%s", what, exc_info=error)
