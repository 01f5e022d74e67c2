"""Worker threads for ``def`` tools, under either event loop.

anyio's would not do: under asyncio a stuck one keeps the process alive, and under both loops
it keeps its place in a limiter that every tool shares.
"""

import collections
import contextvars
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

_IDLE_SECONDS = 10
_THREADS_PER_TOOL = 40

_in_worker = contextvars.ContextVar("in_worker", default=False)


def loop_entrance() -> tuple[Callable[..., object], Any]:
    """How any thread has the running loop call a function, and that loop's library."""
    import sniffio

    if sniffio.current_async_library() == "trio":
        import trio

        return trio.lowlevel.current_trio_token().run_sync_soon, trio
    import asyncio

    return asyncio.get_running_loop().call_soon_threadsafe, asyncio


class Signal:
    """An event that one task waits for and any thread may set."""

    def __init__(self) -> None:
        self._call_soon, library = loop_entrance()
        self._event = library.Event()
        self._is_set = False

    def set(self) -> None:
        if self._is_set:
            return
        self._is_set = True
        try:
            self._call_soon(self._event.set)
        except RuntimeError:
            return  # The loop has ended, and the waiter with it.

    async def wait(self) -> None:
        await self._event.wait()


class Job:
    """One function to run, and its outcome."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self._context = contextvars.copy_context()
        self.done = Signal()
        self.value: Any = None
        self.error: BaseException | None = None
        self.holds_place = False
        self.abandoned = False

    def run(self) -> None:
        try:
            self.value = self._context.run(self._call)
        except BaseException as error:
            self.error = error

    def _call(self) -> Any:
        import sniffio

        sniffio.current_async_library_cvar.set(None)
        _in_worker.set(True)
        return self._function()


class Lane:
    """The threads of one tool. There is a bound on those that somebody still waits for."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._places = _THREADS_PER_TOOL
        self._queue: collections.deque[Job] | None = None

    async def run(self, function: Callable[[], Any]) -> Any:
        """Run a function on a thread. If the caller is cancelled, the thread is left to it."""
        job = Job(function)
        try:
            # A tool that calls itself must not queue behind the calls that wait for it.
            if _in_worker.get() or self._admit(job):
                _start(functools.partial(self._work, job))
            await job.done.wait()
        except BaseException:
            job.abandoned = True
            if successor := self._release(job):
                _start(functools.partial(self._work, successor))
            raise
        if job.error is not None:
            raise job.error
        return job.value

    def _admit(self, job: Job) -> bool:
        with self._lock:
            if self._places:
                self._places -= 1
                job.holds_place = True
            else:
                self._queue = self._queue or collections.deque()
                self._queue.append(job)
            return job.holds_place

    def _release(self, job: Job) -> Job | None:
        """Pass a job's place to the next in the queue, and return that one."""
        with self._lock:
            if not job.holds_place:
                return None
            job.holds_place = False
            while self._queue:
                successor = self._queue.popleft()
                if not successor.abandoned:
                    successor.holds_place = True
                    return successor
            self._places += 1
            return None

    def _work(self, job: Job) -> Callable[[], None]:
        while True:
            if not job.abandoned:
                job.run()
            successor = self._release(job)
            if successor is None:
                return job.done.set
            job.done.set()
            job = successor


_Task = Callable[[], Callable[[], None]]
_idle: dict["_Worker", None] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _start(task: _Task) -> None:
    try:
        worker, _ = _idle.popitem()
    except KeyError:
        worker = _Worker()
    worker.give(task)


class _Worker:
    def __init__(self) -> None:
        self._tasks: list[_Task] = []
        self._given = threading.Lock()
        self._given.acquire()
        threading.Thread(target=self._serve, name="tool4py worker", daemon=True).start()

    def give(self, task: _Task) -> None:
        self._tasks.append(task)
        self._given.release()

    def _serve(self) -> None:
        while True:
            if self._given.acquire(timeout=_IDLE_SECONDS):
                self._run_one()
            elif _idle.pop(self, self) is None:
                return

    def _run_one(self) -> None:
        report = self._tasks.pop()()
        # Idle first, so that the call that this one wakes finds a thread ready.
        _idle[self] = None
        report()
