"""Running a tool, here or through its executor, with its timeout, retries and progress."""

import contextlib
import functools
import inspect
import itertools
import random
import types
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from typing import Any

import attrs

from ..._concurrency.loop_handle import LoopHandle
from ..._concurrency.threads import MAX_ABANDONED, TooManyThreads
from ..._errors import Suspend, ToolError
from ..._params.result_dumping import dump_result
from ..._params.unwritable import UnwritableResult, located
from ..._tool.results import Failure, ToolCall, ToolResult, WithArtifact, failure, success
from ..hooks import resolved
from ..outcomes import Completed, Interrupted, NotStarted, Outcome, Suspended
from ..progress import Progress, ProgressQueue
from ..remote import Executor
from ..waiting import CannotContinue, HasInnerCalls, SuspendUntil
from .arguments import visible
from .claims import Claim, Lease
from .failures import (
    CannotStart,
    Refused,
    error_result,
    is_failure,
    log_exception,
    sole_cause,
    timed_out,
    unwritable_result,
)
from .preparation import STALE
from .requests import remote_request
from .resources import NotClosed, with_resources, with_resources_on_thread
from .run import Run, running

_Attempt = Callable[[Claim], Awaitable[Outcome]]

_EXECUTOR_FAILED = Failure(
    "internal_error",
    "The call was sent elsewhere, and no answer came back. The action may have happened.",
    "Check before you retry.",
)


class _TimedOut(Refused):
    """The last try ran out of time."""


async def execute(claim: Claim) -> Outcome:
    """Run the claimed call. Only a cancellation, an interrupt or what passes through is raised."""
    run = claim.run
    entry = run.entry
    token = running.set(run) if entry.hidden.dependencies else None
    attempt: _Attempt
    try:
        attempt = _call_tool if entry.executor is None else functools.partial(_send, entry.executor)
        if run.providers:
            attempt = _call_with_resources
        tool = entry.definition.tool
        if (seconds := tool.timeout or run.state.options.timeout) or tool.retries:
            attempt = functools.partial(_try_with_limits, attempt, seconds, tool.retries)
        if run.progress is not None and run.hooks.on_progress:
            attempt = functools.partial(_try_with_progress, attempt, run.progress)
        outcome = await attempt(claim)
    except BaseException as raised:
        cause = sole_cause(raised)
        if not is_failure(raised):
            raise cause from cause.__cause__
        if isinstance(cause, run.hooks.pass_through):
            claim.allow_restart()
            raise cause from cause.__cause__
        outcome = _failed(run, cause)
    finally:
        if token is not None:
            running.reset(token)
    return _redacted(run, outcome)


async def execute_plain(run: Run, params: Any) -> ToolResult | Outcome:
    """Do what `execute` does, for a plain call. A tool that returns gives its bare result."""
    try:
        value = await run.entry.definition.tool.execute(params)  # type: ignore[misc]
        if type(value) is types.AsyncGeneratorType:
            value = await _collect(value)
    except BaseException as raised:
        cause = sole_cause(raised)
        if not is_failure(raised):
            raise cause from cause.__cause__
        return _redacted(run, _failed(run, cause))
    try:
        return success(run.call, value)
    except UnwritableResult as error:
        return unwritable_result(run, error)


def _redacted(run: Run, outcome: Outcome) -> Outcome:
    if type(outcome) is Suspended:
        return attrs.evolve(outcome, data=run.redactor().data(outcome.data))
    return outcome


async def _try_with_limits(
    attempt: _Attempt, seconds: float | None, retries: int, claim: Claim
) -> Outcome:
    import anyio

    run = claim.run
    contract = run.entry.definition.contract
    # A failed try may have changed its params, or may still be changing them on its thread.
    unchanged = contract.copy(claim.prepared.params, run.hidden) if retries else None
    for number in range(retries + 1):
        if number:
            claim.prepared.params = contract.copy(unchanged, run.hidden)
            await anyio.sleep(min(0.1 * 2 ** (number - 1), 5) * random.uniform(0.5, 1))
        try:
            with anyio.move_on_after(seconds):
                return await attempt(claim)
        except Exception as error:
            cause = sole_cause(error)
            if number == retries or not (
                isinstance(cause, ToolError | CannotStart) and cause.retryable
            ):
                raise
    raise _TimedOut(timed_out(run.entry.definition, seconds or 0))


async def _try_with_progress(attempt: _Attempt, queue: ProgressQueue, claim: Claim) -> Outcome:
    async with queue.delivering(functools.partial(_deliver, claim.run)):
        try:
            return await attempt(claim)
        except BaseException as error:
            if not is_failure(error):
                raise
            failed = error  # Raised in the block, it would cancel the last reports.
            if isinstance(error, _TimedOut):
                queue.discard()  # A backlog would make the timeout late.
    raise failed


async def _deliver(run: Run, progress: Progress) -> None:
    redactor = run.redactor()
    progress = attrs.evolve(progress, message=redactor.text(progress.message))
    for hook in run.hooks.on_progress:
        try:
            await resolved(hook(run.call, progress))
        except Exception as error:
            log_exception("A progress hook raised", error, redactor)


async def _call_with_resources(claim: Claim) -> Outcome:
    """Make one try at a tool that injects something from `provide`."""
    run, params = claim.run, claim.prepared.params
    is_continued = type(claim) is Lease and claim.record.inner_tickets
    if (executor := run.entry.executor) is not None:
        return await with_resources(run, params, lambda _: _send(executor, claim))
    if run.entry.definition.threaded and not is_continued:
        return await _call_tool(claim)  # They are opened and closed on its thread.
    return await with_resources(run, params, functools.partial(_call_tool, claim))


async def _call_tool(claim: Claim, params: Any = None) -> Outcome:
    """Make one try at a tool of any kind: ``def``, ``async def``, or a generator of either."""
    run = claim.run
    entry = run.entry
    params = claim.prepared.params if params is None else params
    if claim.key:
        params = _with_key(run, params, claim.key)
    if type(claim) is Lease and claim.record.inner_tickets:
        value = await _continue(claim, params)
    elif entry.definition.threaded:
        abandoned: list[bool] = []
        work = functools.partial(_call_on_thread, claim, params, abandoned)
        if run.providers:
            work = functools.partial(
                _on_thread_with_resources, claim, params, abandoned, LoopHandle()
            )
        try:
            value = await entry.threads.run(work)
        except TooManyThreads:
            raise _out_of_threads(run) from None
        finally:
            abandoned.append(True)
        if type(value) is Completed:
            return value
    else:
        if type(claim) is Lease:
            await claim.start()
        value = entry.definition.tool.execute(params)
        if type(value) is types.GeneratorType:
            value = list(value)
    if type(value) is types.CoroutineType or inspect.isawaitable(value):
        value = await value
    if type(value) is types.AsyncGeneratorType:
        value = await _collect(value)
    return _completed(run, value)


async def _continue(lease: Lease, params: Any) -> Any:
    tool: object = lease.run.entry.definition.tool
    if not isinstance(tool, HasInnerCalls):
        message = "This call had started, and the tool that now has its name cannot continue it."
        raise CannotStart(Failure("internal_error", message))
    await lease.start()
    state = lease.record.continuation
    try:
        return await resolved(
            tool.continue_call(params, lease.record.data if state is None else state)
        )
    except CannotContinue as error:
        lease.allow_restart()
        log_exception("A waiting call was not continued", error, lease.run.redactor(for_error=True))
        raise CannotStart(Failure("internal_error", str(error))) from None


def _out_of_threads(run: Run) -> CannotStart:
    import logging

    name = run.entry.definition.name
    logging.getLogger("tool4py").error(
        "%r was not started, because %d of its earlier calls timed out or were cancelled and their "
        "threads still run; give the blocking work inside it a timeout of its own",
        name,
        MAX_ABANDONED,
    )
    message = f"This try was not started, because {MAX_ABANDONED} earlier calls to the tool hang."
    return CannotStart(Failure("overloaded", message, "Try again later."))


def _completed(run: Run, value: object) -> Completed:
    """The outcome of a tool that returned."""
    if serialize := run.entry.definition.result_serializer:
        try:
            if isinstance(value, WithArtifact):
                value = attrs.evolve(value, value=serialize(value.value))
            elif not isinstance(value, ToolResult):
                value = serialize(value)
        except Exception as error:
            return Completed(unwritable_result(run, error))
    try:
        return Completed(success(run.call, value, run.repairs))
    except UnwritableResult as error:
        return Completed(unwritable_result(run, error))


def _with_key(run: Run, params: Any, key: str) -> Any:
    """The params, with the key in any `ToolCall` that was injected into them."""
    fields = [each.name for each in run.entry.hidden.dependencies if each.classes[0] is ToolCall]
    changes = dict.fromkeys(fields, attrs.evolve(run.call, key=key))
    return run.entry.definition.contract.replace_hidden(params, changes) if fields else params


def _call_on_thread(claim: Claim, params: object, abandoned: Sequence[bool]) -> Any:
    """Run a tool, and write its result here too, since a lazy or a large one would block the loop.

    Returns:
        The outcome, or what the tool returned if the loop must go on with that.
    """
    run = claim.run
    if type(claim) is Lease:
        claim.start_on_thread()
    value = run.entry.definition.tool.execute(params)
    if type(value) is types.GeneratorType:
        # A thread cannot be stopped, but a generator can: an endless one would fill the memory.
        with contextlib.closing(value):
            value = list(itertools.takewhile(lambda _: not abandoned, value))
        if abandoned:
            raise TimeoutError("the call has ended, so its generator was stopped")
    if abandoned or type(value) is types.AsyncGeneratorType or inspect.isawaitable(value):
        return value
    return _completed(run, value)


def _on_thread_with_resources(
    claim: Claim, params: object, abandoned: Sequence[bool], loop: LoopHandle
) -> Any:
    def call(params: object) -> Any:
        value = _call_on_thread(claim, params, abandoned)
        if type(value) is types.AsyncGeneratorType:
            value = _collect(value)
        return _completed(claim.run, loop.wait(value)) if inspect.isawaitable(value) else value

    return with_resources_on_thread(claim.run, params, loop, call)


async def _collect(items: AsyncIterable[Any]) -> list[Any]:
    return [item async for item in items]


async def _send(executor: Executor, claim: Claim) -> Outcome:
    """Make one try through an executor."""
    run = claim.run
    request = remote_request(run, claim.prepared.params, claim.key, claim.approval)
    name = request.call.name
    if type(claim) is Lease:
        await claim.start()
    try:
        outcome = await executor(request)
        if not isinstance(outcome, Outcome):
            raise TypeError(f"an executor must return an Outcome, not {type(outcome).__name__}")
    except Exception as error:
        log_exception(f"The executor of {name!r} raised", error, run.redactor(for_error=True))
        return Interrupted(failure(run.call, _EXECUTOR_FAILED, error))
    if isinstance(outcome, Suspended):
        if outcome.kind == "outcome_unknown" and outcome.data is None:
            return attrs.evolve(outcome, data=visible(run, claim.prepared.params))
        return attrs.evolve(outcome, data=dump_result(outcome.data))
    if outcome.result.error == STALE and type(claim) is Lease and claim.record.edit:
        outcome = NotStarted(outcome.result)  # The worker's hooks refuse the edit, not the call.
    repairs = run.repairs + outcome.result.repairs
    return attrs.evolve(
        outcome, result=attrs.evolve(outcome.result, call=run.call, repairs=repairs)
    )


def _failed(run: Run, cause: BaseException) -> Outcome:
    """The outcome of a tool that raised."""
    if isinstance(cause, Suspend):
        try:
            if isinstance(cause, SuspendUntil) and run.has_inner_calls:
                run.inner_tickets, run.continuation = cause.tickets, dump_result(cause.state)
            return Suspended(cause.kind, dump_result(cause.data))
        except Exception as error:
            return Interrupted(unwritable_result(run, located(error)))
    result = error_result(run, cause)
    result = attrs.evolve(result, repairs=run.repairs)
    if isinstance(cause, CannotStart):
        return NotStarted(result)
    was_stopped = (
        isinstance(cause, _TimedOut | NotClosed) or type(cause).__name__ == "CancelledError"
    )
    return Interrupted(result) if was_stopped else Completed(result)
