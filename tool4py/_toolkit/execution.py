"""Running a tool's body, and putting into words whatever it raises."""

import contextlib
import functools
import inspect
import itertools
import sys
import types
from collections.abc import Sequence
from typing import Any

from .._concurrency.threads import Lane
from .._errors import InvalidArguments, ToolError
from .._tool.definition import Definition
from .._tool.results import Failure
from .redaction import Redactor

_OTHER_LOOP = {
    "asyncio": (
        "no running event loop",
        "no current event loop",
        "trio.run received unrecognized yield",
    ),
    "trio": ("must be called from async context", "Task got bad yield"),
}


async def execute(definition: Definition, lane: Lane, params: object) -> object:
    """Run a tool of any kind to its end."""
    if definition.threaded:
        given_up: list[bool] = []
        try:
            value = await lane.run(functools.partial(_call, definition, params, given_up))
        finally:
            given_up.append(True)
    else:
        value = _call(definition, params, ())
    if type(value) is types.CoroutineType or inspect.isawaitable(value):
        value = await value
    if type(value) is types.AsyncGeneratorType:
        return [item async for item in value]
    return value


def _call(definition: Definition, params: object, given_up: Sequence[bool]) -> Any:
    value = definition.tool.execute(params)
    if type(value) is not types.GeneratorType:
        return value
    # A thread cannot be stopped, but a generator can: an endless one would fill the memory.
    with contextlib.closing(value):
        return list(itertools.takewhile(lambda _: not given_up, value))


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


def refused(error: InvalidArguments) -> Failure:
    """The failure of a call whose arguments do not fit."""
    suggestion = next((p.suggestion for p in error.problems if p.suggestion), None)
    return Failure(error.code, str(error), suggestion, error.problems)


def timed_out(definition: Definition, seconds: float) -> Failure:
    """The failure of a call that ran out of time."""
    message = f"The tool did not finish within {seconds:g} s."
    if definition.repeatable:
        return Failure("timeout", message)
    return Failure("timeout", f"{message} The action may have happened.", "Check before you retry.")


def deliberate(error: ToolError) -> Failure:
    """The failure that a tool asked for."""
    return Failure(error.code, error.message, error.suggestion)


def unexpected(error: BaseException, name: str, expose: bool) -> Failure:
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
