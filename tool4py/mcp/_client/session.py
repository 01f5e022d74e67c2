"""One SDK client, from its handshake to its end. All of this runs on the background loop.

Each session is a task of its own, so a transport that fails cancels neither another connection nor
the user's code, as it would from inside the SDK's task group.
"""

import asyncio
import contextvars
import json
import math
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Literal, TypeVar

import anyio
import attrs
import httpx2
import mcp
from mcp.shared.exceptions import ConnectionClosedError

from ... import __version__
from ...extend import redact
from .exchange import Exchange, current_exchange, keep_reply
from .http import Url
from .stdio import Command, ping_during_discovery

_T = TypeVar("_T")

Endpoint = Command | Url
Mode = Literal["auto", "legacy"]

_PING_SECONDS = 1

# The loop itself keeps only weak references to its tasks.
_running_tasks: set[asyncio.Task[Any]] = set()


@attrs.frozen
class Listing:
    """What a server says of itself.

    Attributes:
        entries: Its tools, as it sent them.
        has_headers: Whether its revision of the protocol lets a schema name HTTP headers.
    """

    name: str
    description: str
    guide: str
    entries: list[Any]
    has_headers: bool


class Session:
    """A client, which starts to open at once.

    Attributes:
        opened: Done when the session has its `listing`, or has ended without one.
        handshake: What became of the last request that was made to open it.
        error: What ended it, unless that was `close`.
        is_retired: Whether it takes no new requests.
    """

    def __init__(self, endpoint: Endpoint, mode: Mode) -> None:
        self.mode = mode
        self.opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.listing: Listing | None = None
        self.handshake = Exchange()
        self.error: BaseException | None = None
        self.is_retired = False
        self._client: Any = None
        self._requests = 0
        self._is_process = isinstance(endpoint, Command)
        self._ping: asyncio.Task[None] | None = None
        self._ping_deadline = 0.0
        self._cancel_scope = anyio.CancelScope()
        self.task = start_task(self._keep_open(endpoint), contextvars.Context())

    async def request(
        self, function: Callable[[Any], Awaitable[_T]], exchange: Exchange, send_by: float
    ) -> _T:
        """Call an async function with the client. Cancelling this cancels the request.

        Raises:
            TimeoutError: The loop's clock reached `send_by` before the request was sent.
            ConnectionClosedError: The session has ended.
        """
        context = contextvars.copy_context()  # It has the caller's span.
        context.run(current_exchange.set, exchange)

        async def call() -> _T:
            if self._is_process:
                await self._check_alive(send_by)
            return await function(self._client)

        request = start_task(call(), context)
        self._requests += 1
        try:
            if not await first_of(request, self.task, deadline=send_by):
                if not exchange.may_have_run:
                    raise TimeoutError
                await first_of(request, self.task)
        finally:
            exchange.is_abandoned = True
            request.cancel()
            self._requests -= 1
            if self.is_retired:
                self.retire()
        if request.done() and not request.cancelled():
            return request.result()
        closed = ConnectionClosedError(mcp.types.CONNECTION_CLOSED, "Connection closed")
        raise closed from self.error

    def retire(self) -> None:
        """End the session after its running requests, whose replies say whether they ran."""
        self.is_retired = True
        if not self._requests:
            self.close()

    def close(self) -> None:
        """End the session, and the server's process if it has one."""
        self.is_retired = True
        self._cancel_scope.cancel()

    async def _check_alive(self, send_by: float) -> None:
        """Raise if the process is dead or dying. After the write, nobody could say if it ran."""
        now = anyio.current_time()
        if self._ping is None or self._ping.done():
            self._ping = start_task(_ping(self._client), contextvars.copy_context())
            self._ping_deadline = now + _PING_SECONDS
        # A server may be busy, or ignore pings, so the request is sent without an answer too.
        if await first_of(
            ping := self._ping, deadline=min(self._ping_deadline, (now + send_by) / 2)
        ):
            ping.result()

    async def _keep_open(self, endpoint: Endpoint) -> None:
        current_exchange.set(self.handshake)
        try:
            with self._cancel_scope:
                await anyio.lowlevel.checkpoint_if_cancelled()
                async with _client_for(endpoint, self.mode) as self._client:
                    self.listing = await read_listing(self._client)
                    # From here `close` cancels only the wait, so the client shuts down cleanly.
                    with anyio.CancelScope() as self._cancel_scope:
                        self.opened.set_result(None)
                        await anyio.sleep(0 if self.is_retired else math.inf)
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            self.error = cause
        finally:
            self.is_retired = True
            if not self.opened.done():
                self.opened.set_result(None)


async def _ping(client: Any) -> None:
    """Raise `ConnectionClosedError` if the server ends before it answers."""
    current_exchange.set(None)
    session = client.session
    try:
        if session.discover_result is None:
            await session.send_ping()
        else:
            await session.send_discover(session.protocol_version)  # This revision has no ping.
    except ConnectionClosedError:
        raise
    except (mcp.MCPError, ValueError):
        pass  # An error is an answer too.


def _client_for(endpoint: Endpoint, mode: Mode) -> mcp.Client:
    layers = [keep_reply, ping_during_discovery] if isinstance(endpoint, Command) else [keep_reply]
    return mcp.Client(
        endpoint.open(),
        mode=mode,
        client_info=mcp.types.Implementation(name="tool4py", version=__version__),
        middleware=layers,
        validate_tool_results=False,
        cache=None,
    )


async def read_listing(client: Any) -> Listing:
    """Ask for every page of tools. The current exchange must follow ``tools/list``."""
    exchange = current_exchange.get()
    assert exchange is not None
    entries: list[Any] = []
    cursors: list[str | None] = [None]
    while client.server_capabilities.tools is not None:
        await client.list_tools(cursor=cursors[-1])
        page = exchange.reply
        tools, cursor = page.get("tools", ""), page.get("nextCursor")
        if not (isinstance(tools, list | None) and isinstance(cursor, str | None)):
            raise ConnectionError("its reply to tools/list is not a page of tools")
        entries += tools or ()
        if cursor in cursors:
            break
        cursors.append(cursor)
    return Listing(
        getattr(client.server_info, "name", "").strip(),
        getattr(client.server_info, "description", None) or "",
        client.instructions or "",
        entries,
        client.session.discover_result is not None,
    )


def describe_failure(error: BaseException | None, exchange: Exchange) -> str:
    """Why a request failed, in words that have no part of the URL or of a header."""
    status = exchange.status or 200
    if isinstance(error, ConnectionClosedError) and error.__cause__ is not None:
        error = error.__cause__
    if error is None:
        return "the connection is closed"
    if type(error) is TimeoutError:
        return "no answer in time"
    has_safe_words = isinstance(error, mcp.MCPError | OSError | httpx2.ConnectError)
    said = str(error) if has_safe_words else type(error).__name__
    if isinstance(error, mcp.MCPError) and error.data:
        said += f" {json.dumps(error.data, ensure_ascii=False)}"
    said = str(redact(exchange.secrets, said))
    if status < 300:
        return said
    line = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".strip()
    # The SDK's words for a redirect have its URL, and for a body that it cannot read say nothing.
    return (
        line
        if status < 400 or said.startswith(("Server returned", "Not Found"))
        else f"{line}: {said}"
    )


async def first_of(*futures: asyncio.Future[Any], deadline: float = math.inf) -> bool:
    """Wait until one of them is done, and cancel none. Return `False` at the deadline."""
    seconds = None if deadline == math.inf else max(deadline - anyio.current_time(), 0)
    done, _ = await asyncio.wait(futures, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    return bool(done)


def start_task(
    coroutine: Coroutine[Any, Any, _T], context: contextvars.Context
) -> asyncio.Task[_T]:
    """Start a task that is in none of its caller's cancel scopes."""
    task = asyncio.create_task(coroutine, context=context)
    _running_tasks.add(task)
    task.add_done_callback(_forget_task)
    return task


def _forget_task(task: asyncio.Task[Any]) -> None:
    _running_tasks.discard(task)
    if not task.cancelled():
        task.exception()  # Otherwise asyncio logs the error of a request that was abandoned.
