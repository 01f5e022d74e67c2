"""Turning a run that emits events into an iterator, for `Session.stream`."""

import contextlib
import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, Self

from .. import DefinitionError
from ._model import Emit, Event
from ._reply import Output, Reply

# It is given where to emit events, and what to await once it has accepted its message.
Run = Callable[[Emit, Callable[[], Awaitable[None]]], Awaitable[Reply[Output]]]

_tasks: set[object] = set()  # asyncio holds its tasks only weakly.


class _Handover(Generic[Output]):
    """Passes events from a run's task to the reader's. Each waits until the next is asked for."""

    def __init__(self) -> None:
        import anyio

        self._sender, self._receiver = anyio.create_memory_object_stream[
            tuple[Event | None, anyio.Event]
        ]()
        self._unhandled: set[anyio.Event] = set()
        self._taken = anyio.Event()
        self.reply: Reply[Output] | None = None
        self._error: BaseException | None = None

    async def produce(self, run: Run[Output], also: Emit) -> None:
        import anyio

        async def emit(event: Event) -> None:
            await also(event)
            await self._put(event)

        with self._sender:
            try:
                self.reply = await run(emit, lambda: self._put(None))
            except anyio.get_cancelled_exc_class():
                raise
            except BaseException as error:
                self._error = error  # It is raised in the reader's task.

    async def _put(self, event: Event | None) -> None:
        import anyio

        self._unhandled.add(handled := anyio.Event())
        with contextlib.suppress(anyio.BrokenResourceError):
            await self._sender.send((event, handled))
            await handled.wait()
        self._unhandled.discard(handled)
        await anyio.lowlevel.checkpoint_if_cancelled()

    async def take(self) -> Event | None:
        """The next event. `None` marks the start of the run, and its end."""
        import anyio

        self._taken.set()
        try:
            event, self._taken = await self._receiver.receive()
        except (anyio.EndOfStream, anyio.ClosedResourceError):
            event = None
        if event is None:
            self.raise_error()
        return event

    def raise_error(self) -> None:
        """Raise the run's error, if it has one that has not been raised yet."""
        error, self._error = self._error, None
        if error is not None:
            raise error

    def close(self) -> None:
        """Release whoever waits, since a recorded call emits its result under a shield."""
        self._receiver.close()
        for handled in self._unhandled:
            handled.set()


class EventStream(Generic[Output]):
    """The events of one `Session.stream`, to iterate over with ``async for``."""

    def __init__(self, handover: _Handover[Output]) -> None:
        self._handover = handover

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if (event := await self._handover.take()) is None:
            raise StopAsyncIteration
        return event

    @property
    def reply(self) -> Reply[Output]:
        """The reply, once the events have ended.

        Raises:
            DefinitionError: They have not, or the run failed or was left early.
        """
        if self._handover.reply is None:
            raise DefinitionError(
                "the stream has no reply, because it has not run to its end; iterate over all of "
                "its events, or continue with session.resume()"
            )
        return self._handover.reply


class OpenStream(Generic[Output]):
    """Keeps a run going in a task of its own for as long as the block lasts.

    Web frameworks stream from async generators, and drop one when its client leaves. A task group
    that is open across such a ``yield`` would corrupt the request's cancel scopes. This holds
    none, and so can be closed from any task.
    """

    def __init__(self, run: Run[Output], also: Emit) -> None:
        self._run = run
        self._also = also

    async def __aenter__(self) -> EventStream[Output]:
        import anyio

        self._handover: _Handover[Output] = _Handover()
        self._scope, self._ended = anyio.CancelScope(), anyio.Event()
        _start_task(self._produce)
        try:
            while await self._handover.take() is not None:
                pass  # An event comes before the start only if the message is then refused.
        except BaseException:
            await self._stop()
            raise
        return EventStream(self._handover)

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._stop()
        if kind is None:
            self._handover.raise_error()

    async def _produce(self) -> None:
        try:
            with self._scope:
                await self._handover.produce(self._run, self._also)
        finally:
            self._ended.set()

    async def _stop(self) -> None:
        import anyio

        self._scope.cancel()
        self._handover.close()
        with anyio.CancelScope(shield=True):
            await self._ended.wait()


def _start_task(function: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Start a task that belongs to no task group, with a copy of this task's context."""
    import sniffio

    if sniffio.current_async_library() == "trio":
        import trio

        trio.lowlevel.spawn_system_task(function, context=contextvars.copy_context())
    else:
        import asyncio

        _tasks.add(task := asyncio.create_task(function()))
        task.add_done_callback(_tasks.discard)
