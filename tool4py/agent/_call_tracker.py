"""Tracking a batch of calls, to emit its events and to keep its results after a cancellation."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from .. import Failure, Hook, Progress, ToolCall, Toolkit, ToolResult
from ..extend import CALLER_CANCELLED, failure, keep_ticket, truncate
from ._model import Emit, Event

OnEvent = Callable[[Event], object]

_NOT_STARTED = Failure("cancelled", "This call was cancelled before it started, and did not run.")
_INTERRUPTED = Failure(
    "cancelled",
    "This call was started and then cancelled, so the action may have happened.",
    "Check before you repeat it.",
)


def as_emit(on_event: OnEvent | None) -> Emit:
    """Wrap a ``def``, an ``async def`` or no callback as one async function."""

    async def emit(event: Event) -> None:
        if on_event is not None and inspect.isawaitable(returned := on_event(event)):
            await returned

    return emit


def not_started(calls: Sequence[ToolCall]) -> list[ToolResult]:
    """The results of calls that are cancelled before any has started."""
    return [failure(call, _NOT_STARTED) for call in calls]


@attrs.define
class _RunningBatch:
    emit: Emit
    # Each call's result so far, by `id`: calls may be equal, and nested calls pass the hooks too.
    results: dict[int, ToolResult]
    error: Exception | None = None

    async def report(self, event: Event) -> None:
        try:
            if self.error is None:
                await self.emit(event)
        except Exception as error:
            self.error = error  # Raised in a hook, it would cost the call its result.


class CallTracker(Hook):
    """Runs a session's calls, and follows them as the last hook of its toolkit."""

    def __init__(self) -> None:
        self._batch: _RunningBatch | None = None

    async def run(
        self,
        toolkit: Toolkit,
        calls: Sequence[ToolCall],
        emit: Emit,
        results: list[ToolResult],
        decided: Mapping[int, ToolResult],
        repeats: Mapping[int, int],
    ) -> None:
        """Run calls. However that ends, `results` gets one for each.

        Args:
            decided: By position, the results of the calls that are not to run.
            repeats: By position, the earlier call whose ticket a call shares if that one suspends.
        """
        calls = [attrs.evolve(call) for call in calls]
        so_far = {id(r.call): decided.get(n, r) for n, r in enumerate(not_started(calls))}
        self._batch = batch = _RunningBatch(emit, so_far)
        queue: list[ToolCall] = []

        async def run_queue() -> None:
            if queue:
                so_far.update(zip(map(id, queue), await toolkit.call_many(queue), strict=True))
                queue.clear()

        try:
            for call in calls:
                await emit(Event("tool_start", call=call))
            for position, call in enumerate(calls):
                result = decided.get(position)
                if result is None and position in repeats:
                    await run_queue()
                    if (first := so_far[id(calls[repeats[position]])]).status == "suspended":
                        so_far[id(call)] = result = attrs.evolve(first, call=call)
                if result is None:
                    queue.append(call)
                else:
                    await batch.report(Event("result", call=call, result=result))
            await run_queue()
            results[:] = [so_far[id(call)] for call in calls]
        except BaseException:
            partial = [attrs.evolve(batch.results[id(call)], call=call) for call in calls]
            results[:] = [truncate(toolkit, result) for result in partial]
            raise
        finally:
            self._batch = None
        if batch.error is not None:
            raise batch.error

    def before_call(self, call: ToolCall, params: Any, /) -> None:
        if (batch := self._batch) and id(call) in batch.results:
            batch.results[id(call)] = failure(call, _INTERRUPTED)

    async def after_call(self, call: ToolCall, result: ToolResult, /) -> None:
        if (batch := self._batch) is None or id(call) not in batch.results:
            return
        if result.error is CALLER_CANCELLED:
            return  # The result so far is more exact: it says whether the call had started.
        batch.results[id(call)] = result
        if result.suspension is not None:
            keep_ticket(result.suspension.ticket)
        await batch.report(Event("result", call=call, result=result))

    async def on_progress(self, call: ToolCall, progress: Progress, /) -> None:
        if batch := self._batch:
            await batch.report(Event("progress", call=call, progress=progress))
