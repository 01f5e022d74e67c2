"""The progress that a tool reports, and its way from the tool's thread to the event loop."""

import collections
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

import attrs

from .._concurrency.threads import ThreadSafeEvent

_BACKLOG = 10_000


@attrs.frozen
class Progress:
    """One report from a running tool.

    Attributes:
        message: What the tool is doing.
        done: How much is done, in any unit.
        total: How much there is in all, in the same unit.
    """

    message: str = ""
    done: float | None = None
    total: float | None = None


class Emitter:
    """What a tool reports its progress on. Declare ``progress: Emitter = injected()``.

    Args:
        listener: A function that is given each `Progress`. Pass one in a tool's unit test.

    Example:
        >>> from tool4py import Emitter
        >>> Emitter(print).emit("Copying", done=1, total=3)
        Progress(message='Copying', done=1, total=3)
    """

    def __init__(self, listener: Callable[[Progress], object] | None = None) -> None:
        self._listener = listener

    def emit(
        self, message: str = "", done: float | None = None, total: float | None = None
    ) -> None:
        """Report progress, from any thread or task. This never blocks.

        Args:
            message: What the tool is doing.
            done: How much is done, in any unit.
            total: How much there is in all, in the same unit.
        """
        if self._listener is not None:
            self._listener(Progress(str(message), done, total))


class ProgressQueue:
    """Carries progress from a tool's thread or task to the event loop."""

    def __init__(self) -> None:
        self._reports: collections.deque[Progress] = collections.deque(maxlen=_BACKLOG)
        self._wakeup: ThreadSafeEvent | None = None

    def put(self, progress: Progress) -> None:
        if self._wakeup is not None:
            self._reports.append(progress)
            if wakeup := self._wakeup:
                wakeup.set()

    def discard(self) -> None:
        self._reports.clear()

    @contextlib.asynccontextmanager
    async def delivering(
        self, deliver: Callable[[Progress], Awaitable[None]]
    ) -> AsyncIterator[None]:
        """Deliver each report while the block runs, and the last of them before it ends."""
        import anyio

        async def pump() -> None:
            while True:
                if self._reports:
                    await deliver(self._reports.popleft())
                    await anyio.lowlevel.checkpoint()
                elif self._wakeup is None:
                    return
                else:
                    await self._wakeup.wait()
                    self._wakeup = self._wakeup and ThreadSafeEvent()

        self._wakeup = ThreadSafeEvent()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(pump)
            try:
                yield
            finally:
                wakeup, self._wakeup = self._wakeup, None
                wakeup.set()
