"""Serving a toolkit to MCP clients."""

from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Any

from .. import DefinitionError, Toolkit
from ..extend import private_output, require
from . import _http, _stdio
from ._serving.settings import Annotations, ContextFactory, ScopeFactory, Settings, ToolkitFactory

if TYPE_CHECKING:
    from mcp.server.auth.provider import AccessToken, TokenVerifier
    from mcp.server.auth.settings import AuthSettings
    from mcp.server.lowlevel import Server
    from starlette.applications import Starlette

    from ._serving.handlers import Handlers

    TokenFunction = Callable[[str], AccessToken | Awaitable[AccessToken | None] | None]


async def serve(
    toolkit: Toolkit | ToolkitFactory,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    token: str | None = None,
    verify_token: "TokenVerifier | TokenFunction | None" = None,
    auth: "AuthSettings | None" = None,
    allow_anonymous: bool = False,
    allowed_hosts: Collection[str] = (),
    name: str = "tool4py",
    version: str | None = None,
    ask: Collection[str] = (),
    annotations: Annotations | None = None,
    artifacts: bool = False,
    context: ContextFactory | None = None,
    scope: ScopeFactory | None = None,
) -> None:
    """Serve over stdio until the input ends, or over HTTP at ``/mcp`` until cancelled.

    Args:
        toolkit: The tools to serve, or a ``def`` or ``async def`` that takes each request and
            returns the caller's fork. The request is Starlette's, or `None` over stdio. To refuse
            the caller, the function returns `None` or raises `ToolError`.
        port: The port for streamable HTTP. With 0 the system picks one, which is logged.
            Without a port, the server uses stdio.
        host: The address to bind. Any but loopback needs `token`, `verify_token` or
            `allow_anonymous`.
        token: If given, every HTTP request must have it in ``Authorization: Bearer``.
        verify_token: The SDK's ``TokenVerifier``, or a function that takes a bearer token and
            returns the SDK's ``AccessToken``, or `None` to refuse with 401. The function of the
            request finds the result in ``request.user.access_token``.
        auth: The SDK's ``AuthSettings``, for `verify_token`. They give the scopes that a token
            needs, and the metadata that tells a client where to sign in.
        allow_anonymous: Serve beyond loopback without a token, as when a proxy authenticates.
        allowed_hosts: The host names that clients may use, besides those of loopback.
        name: The name that the server gives its clients.
        version: The version that it gives them. By default it is tool4py's.
        ask: The names of the tools whose approval the client's user may give. Every other
            approval waits for the host.
        annotations: By a tool's name, MCP's annotations in place of those that are worked out,
            as in ``{"refund": {"title": "Refund an order", "destructiveHint": False}}``.
        artifacts: Whether to send each result's artifact, in ``_meta["tool4py/artifact"]``.
        context: With a plain toolkit, a function that takes a request's headers and returns
            objects for `injected` fields. It raises `ToolError` to refuse.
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
    settings = Settings(toolkit, name, version, ask, annotations, artifacts, context, scope)
    handlers = handlers_for(settings)
    if port is not None:
        access = _http.AccessPolicy(token, allow_anonymous, allowed_hosts, host, verify_token, auth)
        await _http.run(_http.application(handlers, access), _http.listen(host, port))
    elif token is not None or allow_anonymous or allowed_hosts or host != "127.0.0.1":
        raise DefinitionError(
            "host, token, allow_anonymous and allowed_hosts apply only to HTTP; "
            "pass port= too, or leave them out to serve over stdio"
        )
    elif verify_token is not None or auth is not None:
        raise DefinitionError("verify_token and auth apply only to HTTP; pass port= too")
    else:
        with _stdio.private_input() as source, private_output() as sink:
            await _stdio.run(handlers.sdk_server(), source, sink)


def asgi_app(
    toolkit: Toolkit | ToolkitFactory,
    *,
    token: str | None = None,
    verify_token: "TokenVerifier | TokenFunction | None" = None,
    auth: "AuthSettings | None" = None,
    allow_anonymous: bool = False,
    allowed_hosts: Collection[str] = (),
    name: str = "tool4py",
    version: str | None = None,
    ask: Collection[str] = (),
    annotations: Annotations | None = None,
    artifacts: bool = False,
    context: ContextFactory | None = None,
    scope: ScopeFactory | None = None,
) -> "Starlette":
    """Make an ASGI application that serves streamable HTTP at ``/mcp``.

    Args:
        toolkit: The tools to serve, or a ``def`` or ``async def`` that takes each request and
            returns the caller's fork. The request is Starlette's. To refuse the caller with 401,
            the function returns `None` or raises `ToolError`.
        token: If given, every HTTP request must have it in ``Authorization: Bearer``.
        verify_token: The SDK's ``TokenVerifier``, or a function that takes a bearer token and
            returns the SDK's ``AccessToken``, or `None` to refuse with 401. The function of the
            request finds the result in ``request.user.access_token``.
        auth: The SDK's ``AuthSettings``, for `verify_token`. They give the scopes that a token
            needs, and the metadata that tells a client where to sign in.
        allow_anonymous: Serve beyond loopback without a token, as when a proxy authenticates.
        allowed_hosts: The host names that clients may use, besides those of loopback.
        name: The name that the server gives its clients.
        version: The version that it gives them. By default it is tool4py's.
        ask: The names of the tools whose approval the client's user may give. Every other
            approval waits for the host.
        annotations: By a tool's name, MCP's annotations in place of those that are worked out,
            as in ``{"refund": {"title": "Refund an order", "destructiveHint": False}}``.
        artifacts: Whether to send each result's artifact, in ``_meta["tool4py/artifact"]``.
        context: With a plain toolkit, a function that takes a request's headers and returns
            objects for `injected` fields. It raises `ToolError` to refuse.
        scope: A function like `context` that returns the scope of the request's tickets.

    Returns:
        A Starlette application. Whatever serves or mounts it must run its lifespan, whose end
        waits up to 30 seconds for the calls that are running.

    Raises:
        DefinitionError: A setting is wrong, or would let in other machines without a token.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.mcp import asgi_app
        >>> from tool4py.tools import Calculate
        >>> app = asgi_app(Toolkit([Calculate()]), token="a-long-random-token")
    """
    access = _http.AccessPolicy(
        token, allow_anonymous, allowed_hosts, verify_token=verify_token, auth=auth
    )
    settings = Settings(toolkit, name, version, ask, annotations, artifacts, context, scope)
    handlers = handlers_for(settings)
    app = _http.application(handlers, access)
    _http.drain_at_shutdown(app, handlers)
    return app


def server(
    toolkit: Toolkit | ToolkitFactory,
    *,
    name: str = "tool4py",
    version: str | None = None,
    ask: Collection[str] = (),
    annotations: Annotations | None = None,
    artifacts: bool = False,
) -> "Server[Any]":
    """Make the MCP SDK's own server object, for a host that runs one in its process.

    Args:
        toolkit: The tools to serve, or a ``def`` or ``async def`` that takes each request and
            returns the caller's fork. The request is `None` unless the host serves HTTP.
        name: The name that the server gives its clients.
        version: The version that it gives them. By default it is tool4py's.
        ask: The names of the tools whose approval the client's user may give. Every other
            approval waits for the host.
        annotations: By a tool's name, MCP's annotations in place of those that are worked out,
            as in ``{"refund": {"title": "Refund an order", "destructiveHint": False}}``.
        artifacts: Whether to send each result's artifact, in ``_meta["tool4py/artifact"]``.

    Returns:
        The SDK's low-level ``Server``. It checks no caller's identity by itself.

    Raises:
        DefinitionError: A setting is wrong.

    Example:
        >>> import mcp
        >>> from tool4py import Toolkit
        >>> from tool4py.mcp import server
        >>> from tool4py.tools import Calculate
        >>> async def main():
        ...     async with mcp.Client(server(Toolkit([Calculate()]))) as client:
        ...         result = await client.call_tool("calculate", {"expression": "6 * 7"})
    """
    settings = Settings(toolkit, name, version, ask, annotations, artifacts)
    sdk_server: Server[Any] = handlers_for(settings).sdk_server()
    return sdk_server


def handlers_for(settings: Settings) -> "Handlers":
    require("mcp.server.lowlevel", "mcp")
    from ._serving.handlers import Handlers  # This and the modules behind it import the SDK.

    return Handlers(settings)
