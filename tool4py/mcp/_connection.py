"""An MCP client that lives on a background asyncio loop.

There, its tools can be called from any loop and through ``toolkit.sync``. Each connection is a
task of its own, so a transport that fails cancels neither another connection nor the user's code,
as it would from inside the SDK's task group.
"""

import asyncio
import contextvars
import functools
import math
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

import anyio

from ..extend import run_on_asyncio

_T = TypeVar("_T")

_LOOP_NAME = "mcp"
_CLOSE_SECONDS = 10

# The loop itself keeps only weak references to its tasks.
_running_tasks: set[asyncio.Task[Any]] = set()


class Connection:
    """One client, opened at its first request. The private methods run on the background loop."""

    def __init__(self, open_client: Callable[[], AbstractAsyncContextManager[Any]]) -> None:
        self._open_client = open_client
        self._client: Any = None
        self._client_task: asyncio.Task[None] | None = None
        self._cancel_scope: anyio.CancelScope | None = None
        self._ready = asyncio.Event()
        self._closing = False
        self._error: BaseException | None = None

    async def request(self, function: Callable[[Any], Awaitable[_T]]) -> _T:
        """Call an async function with the client. Cancelling this cancels the request.

        Raises:
            ConnectionError: The connection cannot be opened, or has ended.
        """
        return await run_on_asyncio(_LOOP_NAME, functools.partial(self._request, function))

    async def close(self) -> None:
        """End the connection, and the server's process if it has one."""
        self._closing = True
        if (task := self._client_task) is None:
            return
        # This is scheduled before the first await, so that no cancellation can prevent it.
        task.get_loop().call_soon_threadsafe(self._cancel)
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
            await run_on_asyncio(_LOOP_NAME, lambda: asyncio.wait([task]))

    async def _request(self, function: Callable[[Any], Awaitable[_T]]) -> _T:
        if self._client_task is None:
            self._client_task = _start_task(self._keep_open())
        if self._client_task.done():
            raise self._closed_error()
        request = _start_task(self._call_when_ready(function))
        try:
            await asyncio.wait([request, self._client_task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            request.cancel()
        if not request.done() or request.cancelled():
            raise self._closed_error()
        return request.result()

    async def _call_when_ready(self, function: Callable[[Any], Awaitable[_T]]) -> _T:
        await self._ready.wait()
        return await function(self._client)

    async def _keep_open(self) -> None:
        try:
            with anyio.CancelScope() as self._cancel_scope:
                if self._closing:
                    return
                async with self._open_client() as self._client:
                    # From here `close` cancels only the wait, so the client shuts down cleanly.
                    with anyio.CancelScope() as self._cancel_scope:
                        self._ready.set()
                        await anyio.sleep(0 if self._closing else math.inf)
        except Exception as error:
            self._error = error

    def _cancel(self) -> None:
        if self._cancel_scope is not None:
            self._cancel_scope.cancel()

    def _closed_error(self) -> ConnectionError:
        cause = self._error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        return ConnectionError(str(cause or "the connection is closed"))


def _start_task(coroutine: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
    """Start a task that has neither the cancel scopes nor the context variables of its caller."""
    task = asyncio.create_task(coroutine, context=contextvars.Context())
    _running_tasks.add(task)
    task.add_done_callback(_forget_task)
    return task


def _forget_task(task: asyncio.Task[Any]) -> None:
    _running_tasks.discard(task)
    if not task.cancelled():
        task.exception()  # Otherwise asyncio logs the error of a request that was abandoned.
