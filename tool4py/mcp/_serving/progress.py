"""Sending a request's progress to its client, which may be slow to read it."""

import math
from typing import Any

import anyio

from ... import Hook, Progress, ToolCall
from .protocol import utf8_safe

_BACKLOG_KEY = "tool4py.backlog"
_MAX_BACKLOG = 1000


class ProgressNotifier(Hook):
    """Sends one request's progress. While the client is far behind, it leaves reports out."""

    def __init__(self, request: Any) -> None:
        self._session = request.session
        self._backlog = None if request.request is None else request.request.get(_BACKLOG_KEY)
        self._last: float | None = None

    async def on_progress(self, call: ToolCall, progress: Progress, /) -> None:
        if self._backlog and self._backlog.statistics().current_buffer_used > _MAX_BACKLOG:
            return
        done = _finite(progress.done)
        # MCP requires a number, and a greater one each time.
        if done is None:
            done = (self._last or 0) + 1
        elif self._last is not None and done <= self._last:
            done = math.nextafter(self._last, math.inf)
        self._last = done
        message = utf8_safe(progress.message) or None
        await self._session.report_progress(done, _finite(progress.total), message)


def _finite(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


async def with_backlog(app: Any, scope: Any, receive: Any, send: Any) -> None:
    """Run an ASGI application so that it never waits for the client to read.

    The SDK writes all of a session's responses from one task, so one unread stream would stop all.
    """
    writer, backlog = anyio.create_memory_object_stream[Any](math.inf)
    scope[_BACKLOG_KEY] = backlog

    async def forward() -> None:
        async for message in backlog:
            await send(message)

    with backlog:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(forward)
            with writer:
                await app(scope, receive, writer.send)
