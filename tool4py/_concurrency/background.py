"""Running coroutines on another thread's event loop, as the blocking API does.

anyio's blocking portal would not do: it refuses a caller that is itself inside trio.
"""

import contextlib
import contextvars
import math
import os
import queue
import threading
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from .threads import Signal, loop_entrance

_T = TypeVar("_T")

_loops: dict[tuple[str, object], "Portal"] = {}
_lock = threading.Lock()
_depth = contextvars.ContextVar("depth", default=0)
_this_thread = threading.local()


def run_blocking(backend: str, function: Callable[[], Awaitable[_T]]) -> _T:
    """Run a coroutine function on the process's background loop, and wait for it."""
    # A tool that blocks one of these loops with such a call is served by the next loop down.
    depth = _depth.get() + getattr(_this_thread, "is_loop", 0)
    context = contextvars.copy_context()
    context.run(_depth.set, depth)
    return background_loop(backend, depth).run_blocking(function, context)


def background_loop(backend: str, name: object) -> "Portal":
    """The loop of this name, on a thread of its own. It is started when first asked for."""
    with _lock:
        if (backend, name) not in _loops:
            _loops[backend, name] = _start_loop(backend)
        return _loops[backend, name]


def _forget_loops() -> None:
    global _lock
    _lock = threading.Lock()
    _loops.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loops)


def _start_loop(backend: str) -> "Portal":
    import anyio

    started: queue.SimpleQueue[Portal | BaseException] = queue.SimpleQueue()

    async def serve() -> None:
        portal = Portal()
        started.put(portal)
        await portal.serve()

    def run() -> None:
        _this_thread.is_loop = 1
        try:
            contextvars.Context().run(lambda: anyio.run(serve, backend=backend))
        except BaseException as error:
            started.put(error)

    threading.Thread(target=run, name=f"tool4py {backend}", daemon=True).start()
    if isinstance(portal := started.get(), BaseException):
        raise portal
    return portal


class Portal:
    """The way into the loop that made it. A caller that stops waiting cancels its function."""

    def __init__(self) -> None:
        import anyio

        self._call_soon, _ = loop_entrance()
        self._inbox, self._tasks = anyio.create_memory_object_stream[_Task[Any]](math.inf)

    async def serve(self) -> None:
        """Run what other threads ask for, until cancelled."""
        import anyio

        with self._inbox, self._tasks:
            async with anyio.create_task_group() as group:
                async for task in self._tasks:
                    task.context.run(group.start_soon, task.run)

    def run_blocking(
        self, function: Callable[[], Awaitable[_T]], context: contextvars.Context
    ) -> _T:
        ended: queue.SimpleQueue[None] = queue.SimpleQueue()
        task = _Task(function, context, lambda: ended.put(None))
        try:
            self._call_soon(self._inbox.send_nowait, task)
            ended.get()
        except BaseException:
            self._cancel(task)
            raise
        return task.result()

    async def run(self, function: Callable[[], Awaitable[_T]]) -> _T:
        ended = Signal()
        task = _Task(function, contextvars.copy_context(), ended.set)
        self._call_soon(self._inbox.send_nowait, task)
        try:
            await ended.wait()
        except BaseException:
            self._cancel(task)
            raise
        return task.result()

    def _cancel(self, task: "_Task[Any]") -> None:
        task.given_up = True
        with contextlib.suppress(RuntimeError):  # The loop has ended, and the task with it.
            self._call_soon(task.cancel)


class _Task(Generic[_T]):
    _value: _T

    def __init__(
        self,
        function: Callable[[], Awaitable[_T]],
        context: contextvars.Context,
        report: Callable[[], None],
    ) -> None:
        import sniffio

        # The caller may be inside a loop of the other library.
        context.run(sniffio.current_async_library_cvar.set, None)
        self.context = context
        self.given_up = False
        self._function = function
        self._report = report
        self._scope: Any = None
        self._error: BaseException | None = None

    async def run(self) -> None:
        import anyio

        with anyio.CancelScope() as self._scope:
            try:
                if not self.given_up:
                    self._value = await self._function()
            except BaseException as error:
                # Even KeyboardInterrupt: raised here, it would end the loop for everyone.
                self._error = error
        self._report()

    def cancel(self) -> None:
        if self._scope is not None:
            self._scope.cancel()

    def result(self) -> _T:
        if self._error is not None:
            raise self._error
        return self._value
