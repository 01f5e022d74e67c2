"""Running coroutines on another thread's event loop, as the blocking API does.

anyio's blocking portal would not do: it refuses a caller that is itself inside trio.
"""

import contextlib
import contextvars
import functools
import math
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import Any, Generic, ParamSpec, TypeVar

from .threads import ThreadSafeEvent, current_loop

_Args = ParamSpec("_Args")
_T = TypeVar("_T")

_loops: dict[tuple[str, object], "Portal"] = {}
_lock = threading.Lock()
_depth = contextvars.ContextVar("depth", default=0)
_this_thread = threading.local()


def blocking(backend: str, function: Callable[_Args, Awaitable[_T]]) -> Callable[_Args, _T]:
    """A function with the same signature, which runs on the background loop and waits."""

    @functools.wraps(function)
    def wait(*args: _Args.args, **kwargs: _Args.kwargs) -> _T:
        # A tool that blocks one of these loops with such a call is served by the next loop down.
        depth = _depth.get() + getattr(_this_thread, "is_loop", 0)
        context = contextvars.copy_context()
        context.run(_depth.set, depth)
        work = functools.partial(function, *args, **kwargs)
        return _wait(background_loop(backend, depth), work, context)

    return wait


def background_loop(backend: str, name: object) -> "Portal":
    """The loop of this name, on a thread of its own. It is started when first asked for."""
    with _lock:
        if (backend, name) not in _loops:
            _loops[backend, name] = _start_loop(backend, name)
        return _loops[backend, name]


async def run_on_asyncio(name: str, function: Callable[[], Awaitable[_T]]) -> _T:
    """Run a function on a background asyncio loop, for a library that needs asyncio.

    Its objects can then be used from trio, from any other loop, and through `Toolkit.sync`.

    Args:
        name: The loop's name, such as the library's. The loop is started at its first use, and
            lasts as long as the process.
        function: An async function without arguments, as in `Portal.run`.

    Returns:
        What the function returns. What it raises is raised here.
    """
    return await background_loop("asyncio", name).run(function)


def _forget_loops() -> None:
    global _lock
    _lock = threading.Lock()
    _loops.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loops)


def _start_loop(backend: str, name: object) -> "Portal":
    started: queue.SimpleQueue[Portal | BaseException] = queue.SimpleQueue()

    async def serve() -> None:
        portal = Portal()
        started.put(portal)
        await portal.serve()

    def run() -> None:
        _this_thread.is_loop = 1
        try:
            contextvars.Context().run(_run_trio if backend == "trio" else _run_asyncio, serve)
        except BaseException as error:
            started.put(error)
        # Whatever ended this loop, the next caller gets a new one.
        with _lock:
            _loops.pop((backend, name), None)

    threading.Thread(target=run, name=f"tool4py {backend}", daemon=True).start()
    if isinstance(portal := started.get(), BaseException):
        raise portal
    return portal


def _run_trio(main: Callable[[], Coroutine[Any, Any, None]]) -> None:
    import trio

    trio.run(main)


def _run_asyncio(main: Callable[[], Coroutine[Any, Any, None]]) -> None:
    import asyncio

    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(main())
        task.add_done_callback(lambda _: loop.stop())
        while not task.done():
            # asyncio stops the loop when any task raises one of these. That task has kept the
            # exception for whoever awaits it, so the loop can simply go on.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
        task.result()


class Portal:
    """Lets other threads and event loops run async functions on the loop that made it.

    Make it inside that loop, and keep `serve` running there.
    """

    def __init__(self) -> None:
        import anyio

        self._call_soon, _ = current_loop()
        self._inbox, self._tasks = anyio.create_memory_object_stream[_Task[Any]](math.inf)

    async def serve(self) -> None:
        """Run the functions that `run` is given, until cancelled."""
        import anyio

        with self._inbox, self._tasks:
            async with anyio.create_task_group() as group:
                async for task in self._tasks:
                    task.context.run(group.start_soon, task.run)

    async def run(self, function: Callable[[], Awaitable[_T]]) -> _T:
        """Run a function on the portal's loop, from any other loop under trio or asyncio.

        Args:
            function: An async function without arguments. It gets a copy of the caller's context
                variables. Cancelling the caller cancels it, without waiting for it to end.

        Returns:
            What the function returns. What it raises is raised here.
        """
        ended = ThreadSafeEvent()
        task = _Task(function, contextvars.copy_context(), ended.set)
        with self._running(task):
            await ended.wait()
        return task.result()

    @contextlib.contextmanager
    def _running(self, task: "_Task[Any]") -> Iterator[None]:
        """Start a task, and cancel it if the block that waits for it raises."""
        try:
            self._call_soon(self._inbox.send_nowait, task)
            yield
        except BaseException:
            task.abandoned = True
            with contextlib.suppress(RuntimeError):  # The loop has ended, and the task with it.
                self._call_soon(task.cancel)
            raise


def _wait(
    portal: Portal, function: Callable[[], Awaitable[_T]], context: contextvars.Context
) -> _T:
    """`Portal.run` for a caller that blocks."""
    ended: queue.SimpleQueue[None] = queue.SimpleQueue()
    task = _Task(function, context, lambda: ended.put(None))
    with portal._running(task):  # noqa: SLF001
        ended.get()
    return task.result()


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
        self.abandoned = False
        self._function = function
        self._report = report
        self._scope: Any = None
        self._error: BaseException | None = None

    async def run(self) -> None:
        import anyio

        with anyio.CancelScope() as self._scope:
            try:
                if not self.abandoned:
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
