"""Async context managers that a thread uses, and that may outlast the call which started it."""

import contextlib
import contextvars
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from typing import Any

from .threads import ThreadSafeEvent, current_loop

_tasks: set[object] = set()  # asyncio keeps only weak references to its tasks.


class LoopHandle:
    """The running event loop, for a thread to use later."""

    def __init__(self) -> None:
        self._call_soon, self._library = current_loop()
        self._context = contextvars.copy_context()

    @contextlib.contextmanager
    def entering(self, manager: AbstractAsyncContextManager[Any]) -> Iterator[Any]:
        """Hold a context manager open in a task of its own, and block while it enters and exits."""
        opened: Future[tuple[Any, ThreadSafeEvent]] = Future()
        closed: Future[None] = Future()
        raised: list[BaseException] = []

        async def hold() -> None:
            try:
                async with manager as value:
                    opened.set_result((value, finished := ThreadSafeEvent()))
                    await finished.wait()
                    if raised:
                        raise raised[0]
            except BaseException as error:
                (closed if opened.done() else opened).set_exception(error)
                if not isinstance(error, Exception) and error not in raised:
                    raise  # The loop is ending.
            else:
                closed.set_result(None)

        self._call_soon(self._start, hold)
        value, finished = opened.result()
        try:
            yield value
        except BaseException as error:
            raised.append(error)
        finished.set()
        closed.result()

    def wait(self, awaitable: Awaitable[Any]) -> Any:
        """Await something on the loop, and block until it has its value."""

        @contextlib.asynccontextmanager
        async def awaited() -> Any:
            yield await awaitable

        with self.entering(awaited()) as value:
            return value

    def _start(self, function: Callable[[], Any]) -> None:
        if self._library.__name__ == "trio":
            self._library.lowlevel.spawn_system_task(function, context=self._context.copy())
        else:
            _tasks.add(task := self._library.Task(function(), context=self._context.copy()))
            task.add_done_callback(_tasks.discard)
