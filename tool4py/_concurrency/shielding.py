"""Finishing some work although the caller is cancelled, under either event loop."""

import contextvars
from collections.abc import Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")


async def shielded(work: Coroutine[Any, Any, _T]) -> tuple[_T, BaseException | None]:
    """Await some work to its end.

    Returns:
        Its value, and any cancellation by asyncio's ``Task.cancel()``, for the caller to raise.
        That goes through anyio's shields, so under asyncio the work needs a task of its own.
    """
    import anyio
    import sniffio

    with anyio.CancelScope(shield=True):
        if sniffio.current_async_library() != "asyncio":
            return await work, None
        import asyncio

        context, cancelled = await _own_context()
        task = asyncio.Task(work, context=context)  # A loop's own factory may start it eagerly.
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancelled = error
    return task.result(), cancelled


async def _own_context() -> tuple[contextvars.Context, BaseException | None]:
    """The current task's context. In a copy, a hook could not reset a variable that it had set."""
    import asyncio

    if get_context := getattr(asyncio.current_task(), "get_context", None):
        return get_context(), None

    # Before Python 3.12, a task shows its context only to a future that it awaits.
    class Probe(asyncio.Future[None]):
        def add_done_callback(self, fn: Any, /, *, context: Any = None) -> None:
            found.append(context)
            super().add_done_callback(fn, context=context)
            self.set_result(None)

    found: list[contextvars.Context] = []
    try:
        await Probe()
    except asyncio.CancelledError as error:
        return found[0], error
    return found[0], None
