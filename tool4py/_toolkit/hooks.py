"""Watching and steering calls: hooks, and the progress that tools report to them."""

import collections
import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any

import attrs

from .._concurrency.threads import Signal
from .._errors import DefinitionError
from .._tool.results import ToolCall, ToolResult

_BACKLOG = 10_000


@attrs.frozen
class Progress:
    """One report from a running tool."""

    message: str = ""
    done: float | None = None
    total: float | None = None


class Emitter:
    """What a tool reports its progress on. Declare ``progress: Emitter = injected()``.

    Args:
        listener: Given each `Progress`. Pass one in a tool's unit test.
    """

    def __init__(self, listener: Callable[[Progress], object] | None = None) -> None:
        self._listener = listener

    def emit(
        self, message: str = "", done: float | None = None, total: float | None = None
    ) -> None:
        """Report progress, from any thread or task. It never blocks."""
        if self._listener is not None:
            self._listener(Progress(str(message), done, total))


class Hook:
    """Sees every call. Override any of the methods, as ``def`` or ``async def``.

    They run on the event loop, so a ``def`` must be quick.
    """

    def before_call(self, call: ToolCall, params: Any, /) -> Any:
        """Return other params, which are validated, or raise `ToolError` to refuse the call."""

    def after_call(
        self, call: ToolCall, result: ToolResult, /
    ) -> ToolResult | Awaitable[ToolResult | None] | None:
        """Return another result, or `None`. It is called once for each call.

        It also sees a call that was refused, suspended or cancelled, or that was answered from
        the store, at times with no `before_call`. What it returns for the last three is ignored.
        """
        return None

    def on_progress(self, call: ToolCall, progress: Progress, /) -> Awaitable[None] | None:
        """Take a report, as the tool makes it."""
        return None


@attrs.frozen
class Hooks:
    """The methods that some hooks override, in their order."""

    before_call: tuple[Callable[..., Any], ...] = ()
    after_call: tuple[Callable[..., Any], ...] = ()
    on_progress: tuple[Callable[..., Any], ...] = ()

    def plus(self, hooks: Iterable[Hook]) -> "Hooks":
        methods = attrs.asdict(self, recurse=False)
        for hook in hooks:
            if not isinstance(hook, Hook):
                raise DefinitionError(
                    f"{hook!r} is not a hook; pass an instance of a Hook subclass"
                )
            for name in methods:
                method = getattr(hook, name)
                if getattr(method, "__func__", None) is not getattr(Hook, name):
                    methods[name] += (method,)
        return Hooks(**methods)


async def resolved(value: object) -> Any:
    """What a ``def`` or an ``async def`` gave."""
    return await value if inspect.isawaitable(value) else value


class Relay:
    """Carries progress from a tool's thread or task to the event loop."""

    def __init__(self) -> None:
        self._reports: collections.deque[Progress] = collections.deque(maxlen=_BACKLOG)
        self._signal: Signal | None = None

    def put(self, progress: Progress) -> None:
        if self._signal is not None:
            self._reports.append(progress)
            if signal := self._signal:
                signal.set()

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
                elif self._signal is None:
                    return
                else:
                    await self._signal.wait()
                    self._signal = self._signal and Signal()

        self._signal = Signal()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(pump)
            try:
                yield
            finally:
                signal, self._signal = self._signal, None
                signal.set()
