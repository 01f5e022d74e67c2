"""Serving a toolkit to MCP clients."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from .. import DefinitionError, Toolkit
from ..extend import private_output
from . import _http, _stdio
from ._handlers import ContextFactory, ScopeFactory, sdk_server

if TYPE_CHECKING:
    from starlette.applications import Starlette


async def serve(
    toolkit: Toolkit,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    token: str | None = None,
    allow_anonymous: bool = False,
    allowed_hosts: Collection[str] = (),
    name: str = "tool4py",
    context: ContextFactory | None = None,
    scope: ScopeFactory | None = None,
) -> None:
    """Serve over stdio until the input ends, or over HTTP at ``/mcp`` until cancelled.

    Args:
        toolkit: The tools to serve. Each request gets a fork of it.
        port: The port for streamable HTTP. With 0 the system picks one, which is logged.
            Without a port, the server uses stdio.
        host: The address to bind. Any but loopback needs `token` or `allow_anonymous`.
        token: If given, every HTTP request must have it in ``Authorization: Bearer``.
        allow_anonymous: Serve beyond loopback without a token, as when a proxy authenticates.
        allowed_hosts: The host names that clients may use, besides those of loopback.
        name: The name that the server gives its clients.
        context: A ``def`` or ``async def`` that takes a request's headers, which are empty over
            stdio, and returns objects for `injected` fields. It raises `ToolError` to refuse.
        scope: A function like `context` that returns the scope of the request's tickets.

    Raises:
        DefinitionError: A setting is wrong, or would let in other machines without a token.
        OSError: The address cannot be bound.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.mcp import serve
        >>> from tool4py.tools import Calculate
        >>> async def main():
        ...     await serve(Toolkit([Calculate()]), port=8000)
    """
    server = sdk_server(toolkit, name, context, scope)
    if port is not None:
        access = _http.AccessPolicy(token, allow_anonymous, allowed_hosts, host)
        await _http.run(_http.application(server, access), _http.listen(host, port))
    elif token is not None or allow_anonymous or allowed_hosts or host != "127.0.0.1":
        raise DefinitionError(
            "host, token, allow_anonymous and allowed_hosts apply only to HTTP; "
            "pass port= too, or leave them out to serve over stdio"
        )
    else:
        with _stdio.private_input() as source, private_output() as sink:
            await _stdio.run(server, source, sink)


def asgi_app(
    toolkit: Toolkit,
    *,
    token: str | None = None,
    allow_anonymous: bool = False,
    allowed_hosts: Collection[str] = (),
    name: str = "tool4py",
    context: ContextFactory | None = None,
    scope: ScopeFactory | None = None,
) -> "Starlette":
    """Make an ASGI application that serves streamable HTTP at ``/mcp``.

    Args:
        toolkit: The tools to serve. Each request gets a fork of it.
        token: If given, every HTTP request must have it in ``Authorization: Bearer``.
        allow_anonymous: Serve beyond loopback without a token, as when a proxy authenticates.
        allowed_hosts: The host names that clients may use, besides those of loopback.
        name: The name that the server gives its clients.
        context: A ``def`` or ``async def`` that takes a request's headers, which are empty over
            stdio, and returns objects for `injected` fields. It raises `ToolError` to refuse.
        scope: A function like `context` that returns the scope of the request's tickets.

    Returns:
        A Starlette application. Whatever serves or mounts it must run its lifespan.

    Raises:
        DefinitionError: A setting is wrong, or would let in other machines without a token.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.mcp import asgi_app
        >>> from tool4py.tools import Calculate
        >>> app = asgi_app(Toolkit([Calculate()]), token="a-long-random-token")
    """
    access = _http.AccessPolicy(token, allow_anonymous, allowed_hosts)
    return _http.application(sdk_server(toolkit, name, context, scope), access)
