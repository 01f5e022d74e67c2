"""Following a batch of calls, to report on it and to know what a cancellation has left."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from .. import Failure, Hook, Progress, ToolCall, Toolkit, ToolResult
from ..extend import CALLER_CANCELLED, failure, truncate
from ._model import Emit, Event

OnEvent = Callable[[Event], object]

_NOT_STARTED = Failure("cancelled", "This call was cancelled before it started, and did not run.")
_INTERRUPTED = Failure(
    "cancelled",
    "This call was started and then cancelled, so the action may have happened.",
    "Check before you repeat it.",
)


def emitter(on_event: OnEvent | None) -> Emit:
    """One async form for a ``def``, an ``async def`` or no callback."""

    async def emit(event: Event) -> None:
        if on_event is not None and inspect.isawaitable(answer := on_event(event)):
            await answer

    return emit


@attrs.define
class _Batch:
    emit: Emit
    # By `id`: calls may be equal, and a tool's own calls pass the hooks too.
    known: dict[int, ToolResult]
    error: Exception | None = None

    async def tell(self, event: Event) -> None:
        try:
            if self.error is None:
                await self.emit(event)
        except Exception as error:
            self.error = error  # Raised in a hook, it would cost the call its result.


class Watcher(Hook):
    """The last hook of a session's toolkit."""

    def __init__(self) -> None:
        self._batch: _Batch | None = None

    async def run(
        self, toolkit: Toolkit, calls: Sequence[ToolCall], emit: Emit, results: list[ToolResult]
    ) -> None:
        """Run calls. However that ends, `results` gets one for each."""
        calls = [attrs.evolve(call) for call in calls]
        self._batch = batch = _Batch(emit, {id(c): failure(c, _NOT_STARTED) for c in calls})
        try:
            for call in calls:
                await emit(Event("tool_start", call=call))
            results[:] = await toolkit.call_many(calls)
        except BaseException:
            known = [attrs.evolve(batch.known[id(call)], call=call) for call in calls]
            results[:] = [truncate(toolkit, result) for result in known]
            raise
        finally:
            self._batch = None
        if batch.error is not None:
            raise batch.error

    def before_call(self, call: ToolCall, params: Any, /) -> None:
        if (batch := self._batch) and id(call) in batch.known:
            batch.known[id(call)] = failure(call, _INTERRUPTED)

    async def after_call(self, call: ToolCall, result: ToolResult, /) -> None:
        if (batch := self._batch) is None or id(call) not in batch.known:
            return
        if result.error is CALLER_CANCELLED:
            return  # What is known already says more: whether it had started.
        batch.known[id(call)] = result
        await batch.tell(Event("result", call=call, result=result))

    async def on_progress(self, call: ToolCall, progress: Progress, /) -> None:
        if batch := self._batch:
            await batch.tell(Event("progress", call=call, progress=progress))
