"""An MCP client that lives on a thread of its own.

There, its tools can be called from any loop and through ``toolkit.sync``, and a transport that
fails cannot cancel the user's code, as it would from inside the SDK's task group.
"""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import threading
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

from .._concurrency.threads import ThreadSafeEvent

_T = TypeVar("_T")


class Connection:
    def __init__(self, open_client: Callable[[], AbstractAsyncContextManager[Any]]) -> None:
        self._loop = asyncio.new_event_loop()
        self._lock = threading.Lock()
        self._ready = asyncio.Event()
        self._client: Any = None
        self._cause: BaseException | None = None
        self._ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._is_over = False
        self._stopping = False
        self._scope: Any = None
        threading.Thread(
            target=self._run, args=[open_client], name="tool4py mcp", daemon=True
        ).start()

    async def ask(self, question: Callable[[Any], Awaitable[_T]]) -> _T:
        """Await something of the client. Cancelling this cancels the request."""
        with self._lock:
            if self._is_over:
                raise self._closed()
            # The caller's context may say that the running library is trio.
            future: concurrent.futures.Future[_T] = contextvars.Context().run(
                asyncio.run_coroutine_threadsafe, self._answer(question), self._loop
            )
        try:
            await _finished(future)
        finally:
            with contextlib.suppress(RuntimeError):
                future.cancel()
        if future.cancelled():
            raise self._closed()
        return future.result()

    async def close(self) -> None:
        """End the connection, and the server's process if it has one."""
        import anyio

        with self._lock:
            if not self._is_over:
                self._loop.call_soon_threadsafe(self._stop)
        with anyio.move_on_after(10, shield=True):
            await _finished(self._ended)

    def _closed(self) -> ConnectionError:
        cause = self._cause
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        return ConnectionError(str(cause or "the connection is closed"))

    async def _answer(self, question: Callable[[Any], Awaitable[_T]]) -> _T:
        await self._ready.wait()
        return await question(self._client)

    def _stop(self) -> None:
        self._stopping = True
        if self._scope is not None:
            self._scope.cancel()

    def _run(self, open_client: Callable[[], AbstractAsyncContextManager[Any]]) -> None:
        # On its way out the runner cancels every request that is still waiting.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                runner.run(self._hold(open_client))
            except Exception as error:
                self._cause = error
            with self._lock:
                self._is_over = True
            runner.run(asyncio.sleep(0))
        self._ended.set_result(None)

    async def _hold(self, open_client: Callable[[], AbstractAsyncContextManager[Any]]) -> None:
        import anyio

        with anyio.CancelScope() as self._scope:
            if self._stopping:
                return
            async with open_client() as self._client:
                # From here a stop leaves the client uncancelled, to say goodbye to the server.
                with anyio.CancelScope() as self._scope:
                    self._ready.set()
                    await anyio.sleep(0 if self._stopping else float("inf"))


async def _finished(future: concurrent.futures.Future[Any]) -> None:
    signal = ThreadSafeEvent()
    future.add_done_callback(lambda _: signal.set())
    await signal.wait()
