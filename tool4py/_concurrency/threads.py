"""Worker threads for ``def`` tools, under either event loop.

anyio's would not do: under asyncio a stuck one keeps the process alive, and under both loops
it keeps its slot in a limiter that every tool shares.
"""

import collections
import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

_T = TypeVar("_T")

_IDLE_SECONDS = 10
_THREADS_PER_TOOL = 40
MAX_ABANDONED = 100

_in_worker = contextvars.ContextVar("in_worker", default=False)
_watcher: contextvars.ContextVar["AbandonedThreads | None"]
_watcher = contextvars.ContextVar("watcher", default=None)


def current_loop() -> tuple[Callable[..., object], Any]:
    """A function with which any thread schedules a call on the running loop, and its library."""
    import sniffio

    if sniffio.current_async_library() == "trio":
        import trio

        return trio.lowlevel.current_trio_token().run_sync_soon, trio
    import asyncio

    return asyncio.get_running_loop().call_soon_threadsafe, asyncio


class ThreadSafeEvent:
    """An event that one task waits for and any thread may set."""

    def __init__(self) -> None:
        self._call_soon, library = current_loop()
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


class TooManyThreads(Exception):
    """The function was not run, because too many earlier ones were abandoned and have not ended."""


class Job:
    """One function to run, and its outcome."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self._context = contextvars.copy_context()
        self.done = ThreadSafeEvent()
        self.value: Any = None
        self.error: BaseException | None = None
        self.holds_slot = False
        self.abandoned = False
        self.running_in: int | None = None

    def run(self) -> None:
        try:
            self.value = self._context.run(self._call)
        except BaseException as error:
            self.error = error

    def result(self) -> Any:
        """What the function returned. What it raised is raised here."""
        if self.error is not None:
            raise self.error
        return self.value

    def _call(self) -> Any:
        import sniffio

        sniffio.current_async_library_cvar.set(None)
        _in_worker.set(True)
        return self._function()


class AbandonedThreads:
    """Counts the ``def`` tools that still run although their calls timed out or were cancelled.

    A server waits until ``len()`` is 0 before it exits, since exiting would stop them midway.
    """

    def __init__(self) -> None:
        self._jobs: list[Job] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Count the threads that the calls in this block leave behind, until they end."""
        token = _watcher.set(self)
        try:
            yield
        finally:
            _watcher.reset(token)

    def __len__(self) -> int:
        return sum(job.running_in is not None for job in self._jobs)

    def _add(self, new: Job) -> None:
        self._jobs = [job for job in (*self._jobs, new) if job.running_in is not None]


class ThreadLimiter:
    """Runs functions on threads, and limits those that are waited for and those that are not."""

    def __init__(self, slots: int | None = None) -> None:
        self._lock = threading.Lock()
        self._free_slots = slots or _THREADS_PER_TOOL
        self._queue: collections.deque[Job] | None = None
        self._abandoned: set[Job] = set()

    async def run(self, function: Callable[[], Any]) -> Any:
        """Run a function on a thread. If the caller is cancelled, the thread is abandoned.

        Raises:
            TooManyThreads: The function was not run.
        """
        job = Job(function)
        try:
            self._submit(job)
            await job.done.wait()
        except BaseException:
            with self._lock:
                job.abandoned = True
                if job.running_in is not None:
                    self._abandoned.add(job)
            if (watcher := _watcher.get()) is not None:
                watcher._add(job)  # noqa: SLF001
            if successor := self._release(job):
                _start(functools.partial(self._work, successor))
            raise
        return job.result()

    def start(self, function: Callable[[], Any]) -> Job:
        """Run a function on a thread, whether or not anybody goes on waiting for it."""
        self._submit(job := Job(function))
        return job

    def _submit(self, job: Job) -> None:
        # A tool that calls itself must not queue behind the calls that wait for it.
        if _in_worker.get() or self._admit(job):
            _start(functools.partial(self._work, job))

    def _admit(self, job: Job) -> bool:
        with self._lock:
            if self._free_slots:
                self._free_slots -= 1
                job.holds_slot = True
            else:
                self._queue = self._queue or collections.deque()
                self._queue.append(job)
            return job.holds_slot

    def _release(self, job: Job) -> Job | None:
        """Pass a job's slot to the next in the queue, and return that one."""
        with self._lock:
            if not job.holds_slot:
                return None
            job.holds_slot = False
            while self._queue:
                successor = self._queue.popleft()
                if not successor.abandoned:
                    successor.holds_slot = True
                    return successor
            self._free_slots += 1
            return None

    def _begin(self, job: Job) -> bool:
        with self._lock:
            if len(self._abandoned) >= MAX_ABANDONED:
                # A forked child does not have its parent's threads.
                self._abandoned = {j for j in self._abandoned if j.running_in == os.getpid()}
            if len(self._abandoned) >= MAX_ABANDONED:
                job.error = TooManyThreads()
            elif not job.abandoned:
                job.running_in = os.getpid()
            return job.running_in is not None

    def _work(self, job: Job) -> Callable[[], None]:
        while True:
            if self._begin(job):
                job.run()
                with self._lock:
                    job.running_in = None
                    self._abandoned.discard(job)
            successor = self._release(job)
            if successor is None:
                return job.done.set
            job.done.set()
            job = successor


async def run_in_thread(function: Callable[[], _T]) -> _T:
    """Run a function that may block for ever, such as one that waits for input, on a thread.

    Unlike anyio's threads under asyncio, this one does not keep the process from exiting.

    Args:
        function: A function without arguments. It gets a copy of the caller's context variables.
            If the caller is cancelled, the thread is abandoned.

    Returns:
        What the function returns. What it raises is raised here.
    """
    value: _T = await ThreadLimiter().run(function)
    return value


_Work = Callable[[], Callable[[], None]]
_idle: dict["_Worker", None] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _start(task: _Work) -> None:
    try:
        worker, _ = _idle.popitem()
    except KeyError:
        worker = _Worker()
    worker.give(task)


class _Worker:
    def __init__(self) -> None:
        self._tasks: list[_Work] = []
        self._given = threading.Lock()
        self._given.acquire()
        threading.Thread(target=self._serve, name="tool4py worker", daemon=True).start()

    def give(self, task: _Work) -> None:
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
