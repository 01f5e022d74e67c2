"""A server that is started by a command, and spoken to on its standard streams."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Self

import anyio
import attrs
import mcp
from mcp import MCPError, types
from mcp.shared.message import SessionMessage

from .exchange import exchange_for
from .secrets import secrets_of_command

_PING_SECONDS = 0.5


@attrs.frozen(repr=False)
class Command:
    """How to start a server."""

    words: Sequence[str]
    env: Mapping[str, str]

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        """Start the server, and give the SDK's pair of streams."""
        program, *arguments = self.words
        server = mcp.StdioServerParameters(command=program, args=arguments, env=dict(self.env))
        async with mcp.stdio_client(server) as (read, write):
            yield _Reader(read), _Writer(write)

    def secrets(self) -> list[str]:
        return secrets_of_command(self.words, self.env)


@attrs.frozen
class _Stream:
    _inner: Any

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class _Writer(_Stream):
    """Notes which requests were handed to the server's process."""

    async def send(self, item: SessionMessage) -> None:
        message = item.message
        is_request = isinstance(message, types.JSONRPCRequest)
        exchange = exchange_for(getattr(message, "method", None)) if is_request else None
        if exchange:
            exchange.note_sending()
        try:
            await self._inner.send(item)
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            if exchange:
                exchange.is_outstanding = False
            raise


class _Reader(_Stream):
    """Fails a request whose reply is malformed. The SDK would drop the reply, and wait on."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> object:
        item = await anext(self._inner)
        for problem in item.errors() if hasattr(item, "errors") else ():
            match problem:
                # Only a message that has no method is a reply.
                case {
                    "type": "missing",
                    "loc": (_, "method"),
                    "input": {"id": int() | str() as id},
                }:
                    error = types.ErrorData(code=types.PARSE_ERROR, message="Malformed reply")
                    return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=id, error=error))
        return item


async def ping_during_discovery(message: Any, call_next: Any) -> Any:
    """SDK middleware that finds out early that a server will never answer ``server/discover``.

    A server may ignore the request, and answer a ping. One on the Python SDK's 1.6 crashes, but
    exits only when it reads another line. Either would hold the SDK up for ten seconds.
    """
    if message.method != "server/discover" or message.context.protocol_version:
        return await call_next(message)

    async def give_up_if_ignored() -> None:
        await anyio.sleep(_PING_SECONDS)
        with contextlib.suppress(MCPError, ValueError):
            await message.context.send_ping()
            await anyio.sleep(2 * _PING_SECONDS)
            tasks.cancel_scope.cancel()

    failed = MCPError(types.METHOD_NOT_FOUND, "The server ignored server/discover")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(give_up_if_ignored)
        try:
            return await call_next(message)
        except MCPError as error:
            failed = error  # Raised here, it would be wrapped in a group.
        finally:
            tasks.cancel_scope.cancel()
    raise failed
