"""Doing a store's blocking work for an event loop: with one wait for all, and prompt to cancel."""

import contextlib
import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from .._concurrency.threads import ThreadLimiter, TooManyThreads
from .._errors import StoreError

_T = TypeVar("_T")

WAIT_SECONDS = 10.0
_GRACE_SECONDS = 0.5

_current: contextvars.ContextVar["_Operation[Any] | None"] = contextvars.ContextVar(
    "operation", default=None
)


class Patience:
    """How long some work may go on being tried.

    Args:
        seconds: The whole wait. What the running operation has already waited is part of it.
        stuck_for: The most that counts as already waited.
    """

    def __init__(self, seconds: float, stuck_for: float = math.inf) -> None:
        self._operation = _current.get()
        waited = min(self._operation.waited, stuck_for) if self._operation else 0
        self._deadline = time.monotonic() + seconds - waited

    @property
    def seconds_left(self) -> float:
        """None are left once the caller has been cancelled."""
        if self._operation and self._operation.abandoned:
            return 0
        return max(0, self._deadline - time.monotonic())


class Progress:
    """When a database last took a write. A long queue for one that does is not an outage."""

    def __init__(self) -> None:
        self._written = -math.inf

    def note_write(self) -> None:
        self._written = time.monotonic()

    @contextlib.contextmanager
    def patience(self) -> Iterator[Patience]:
        """Give a block what is left of the one wait. If it raises, its time is used up."""
        started = time.monotonic()
        try:
            yield Patience(WAIT_SECONDS, stuck_for=started - self._written)
        except BaseException:
            if operation := _current.get():
                operation.waited += time.monotonic() - started
            raise


class _Operation(Generic[_T]):
    def __init__(self, work: Callable[[], _T]) -> None:
        self._work = work
        self._asked = time.monotonic()
        self._running = threading.Lock()
        self._value: _T | None = None
        self.abandoned = False
        self.waited = 0.0

    def run(self) -> _T | None:
        with self._running:
            if not self.abandoned:
                self.waited = time.monotonic() - self._asked
                _current.set(self)
                self._value = self._work()
            return self._value

    def value(self) -> _T | None:
        """What the work of an abandoned operation returned, once it has stopped."""
        with self._running:
            return self._value


class Operations:
    """Runs work on threads, or for a store in memory, which never waits, at once."""

    def __init__(self, inline: bool) -> None:
        self._threads = None if inline else ThreadLimiter()
        # An outcome is tried for longer than the one wait, so nothing else may queue behind it.
        self._finishing = ThreadLimiter()

    async def run(self, work: Callable[[], _T], undo: Callable[[], object] | None = None) -> _T:
        """Do some work. If the caller is cancelled, the work stops waiting for the store.

        Args:
            undo: What to do if the caller is cancelled, and the work has returned a true value.
        """
        import anyio.lowlevel

        if undo is not None:
            await anyio.lowlevel.checkpoint_if_cancelled()
        if self._threads is None:
            return work()
        operation = _Operation(work)
        try:
            value: _T = await self._threads.run(operation.run)
        except TooManyThreads:
            raise StoreError("the store cannot be used: it does not answer") from None
        except BaseException as raised:
            operation.abandoned = True
            if undo is not None and not isinstance(raised, Exception | GeneratorExit):
                await self.in_background(lambda: operation.value() and undo())
            raise
        return value

    async def to_the_end(self, work: Callable[[], _T]) -> _T:
        """Do work that goes on if the caller is cancelled, who then waits for it only briefly."""
        if self._threads is None:
            return work()
        job = self._finishing.start(_Operation(work).run)
        if not await _wait_briefly(job.done.wait):
            await job.done.wait()
        try:
            value: _T = job.result()
        except TooManyThreads:
            raise StoreError("the store cannot be used: it does not answer") from None
        return value

    async def in_background(self, work: Callable[[], object]) -> None:
        """Do work for a caller that has been cancelled, and wait for it only briefly."""
        if self._threads is None:
            work()
        else:
            await _wait_briefly(self._finishing.start(_Operation(work).run).done.wait)


async def _wait_briefly(wait: Callable[[], Any]) -> bool:
    """Give work the time that it usually takes, in case the program is about to exit."""
    import anyio

    deadline = anyio.current_time() + _GRACE_SECONDS
    try:
        with anyio.CancelScope(deadline=deadline, shield=True) as scope:
            await wait()
    except anyio.get_cancelled_exc_class():
        # asyncio's Task.cancel() goes through a shield.
        with anyio.CancelScope(deadline=deadline, shield=True):
            await wait()
        raise
    return not scope.cancelled_caught
