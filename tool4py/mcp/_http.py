"""Streamable HTTP: who may connect, and the web server."""

import contextlib
import hmac
import ipaddress
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Any

import attrs

from .. import DefinitionError
from ..extend import require

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from ._serving.handlers import Handlers

# Above a toolkit's default limit on arguments, whose error a model can act on.
_MAX_BODY = 16 * 2**20


def is_loopback(host: str) -> bool:
    """Whether an address is this machine's alone. No name is resolved: it might change."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@attrs.frozen
class AccessPolicy:
    """Who may connect."""

    token: str | None = attrs.field(repr=False)
    allow_anonymous: bool
    allowed_hosts: Collection[str]
    host: str = "127.0.0.1"
    verify_token: Any = None
    auth: Any = None

    def __attrs_post_init__(self) -> None:
        if self.verify_token is not None and (self.token is not None or self.allow_anonymous):
            raise DefinitionError(
                "verify_token= decides who may connect; leave out token= and allow_anonymous="
            )
        if self.auth is not None and self.verify_token is None:
            raise DefinitionError("auth= checks no token by itself; pass verify_token= too")
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise DefinitionError("the token must be printable ASCII, with no spaces and not empty")
        if isinstance(self.allowed_hosts, str):
            raise DefinitionError(
                "allowed_hosts must be a list of names, not a string; pass allowed_hosts=[name]"
            )
        for host in [self.host, *self.allowed_hosts]:
            if self.local_only and not is_loopback(host):
                raise DefinitionError(
                    f"serving on {host!r} lets other machines run these tools; "
                    "pass token= or verify_token=, or allow_anonymous=True if something else "
                    "keeps them out"
                )

    @property
    def local_only(self) -> bool:
        return self.token is None and self.verify_token is None and not self.allow_anonymous


def application(handlers: "Handlers", access: AccessPolicy) -> "Starlette":
    from mcp.server.transport_security import TransportSecuritySettings

    from ._serving import tokens
    from ._serving.http_sessions import SessionMiddleware

    names = ["localhost", "127.0.0.1", "::1", *access.allowed_hosts]
    names += [access.host] if is_loopback(access.host) else []
    names = [f"[{name.strip('[]')}]" if name.count(":") > 1 else name for name in names]
    hosts = [name + port for name in names for port in ("", ":*")]
    security = TransportSecuritySettings(
        allowed_hosts=hosts,
        allowed_origins=[f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")],
        # A public address has names that we cannot know. A web page is still stopped by its Origin.
        validate_host=is_loopback(access.host) or bool(access.allowed_hosts),
    )
    server = handlers.sdk_server()
    app: Starlette = server.streamable_http_app(
        transport_security=security,
        max_request_body_size=_MAX_BODY,
        max_sessions=None,
        **tokens.sdk_options(access.verify_token, access.auth),
    )
    manager = server.session_manager
    manager.asgi_app = SessionMiddleware(manager.asgi_app, handlers, tokens.challenge(access.auth))
    app.add_middleware(_AccessMiddleware, access=access)
    return app


def drain_at_shutdown(app: "Starlette", handlers: "Handlers") -> None:
    """Make the end of an application's lifespan wait for its calls, which it would cancel."""
    import anyio

    from ._serving.draining import SECONDS_TO_DRAIN

    sdk_lifespan: Any = app.router.lifespan_context

    @contextlib.asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        async with sdk_lifespan(app):
            yield
            with anyio.move_on_after(SECONDS_TO_DRAIN):
                await handlers.running.drain()

    app.router.lifespan_context = lifespan


@attrs.frozen
class _AccessMiddleware:
    """ASGI middleware that refuses the requests that the policy does not allow."""

    app: Any
    access: AccessPolicy

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Any) -> Any:
        from starlette.responses import PlainTextResponse

        if self.access.token is not None:
            scheme, _, sent = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            matches = hmac.compare_digest(sent.strip(), self.access.token.encode())
            if scheme.lower() != b"bearer" or not matches:
                challenge = {"WWW-Authenticate": "Bearer"}
                return PlainTextResponse("The bearer token is missing or wrong.", 401, challenge)
        # Someone else's web server may have bound any address, and a Host header can be forged.
        address, port = scope.get("server") or ("", None)
        if self.access.local_only and port is not None and not is_loopback(address):
            return PlainTextResponse("Without a token, this is served on loopback only.", 403)
        return None


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise DefinitionError(f"the port must be from 0 to 65535, not {port}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host.strip("[]"), port), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def run(
    app: "Starlette", listener: socket.socket, until: Callable[[], Awaitable[None]] | None = None
) -> None:
    """Serve until cancelled, or until a function returns, and close the listener."""
    import anyio
    import sniffio

    with listener:
        # The SDK's choice, uvicorn, does not run under trio.
        hypercorn = require(f"hypercorn.{sniffio.current_async_library()}", "mcp")
        config = require("hypercorn.config", "mcp").Config()
        config.bind = [f"fd://{listener.detach()}"]
    config.graceful_timeout = 1
    stop = anyio.Event()

    async def respond(scope: Any, receive: Any, send: Any) -> None:
        async def send_whole(message: Any) -> None:
            # hypercorn reports a disconnect while it ends a response. The SDK then cancels that
            # very `send`, which under trio would leave an HTTP/1.0 connection open for ever.
            is_last = message["type"] == "http.response.body" and not message.get("more_body")
            with anyio.CancelScope(shield=is_last):
                await send(message)

        await app(scope, receive, send_whole)

    async def stop_in_time() -> None:
        await (until or anyio.sleep_forever)()
        stop.set()

    async def work() -> None:
        # Cancelled outright, hypercorn would not end the application's lifespan.
        with anyio.CancelScope(shield=True):
            await hypercorn.serve(respond, config, shutdown_trigger=stop.wait)
        stop.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(work)
        tasks.start_soon(stop_in_time)
        try:
            await stop.wait()
        finally:
            stop.set()
            tasks.cancel_scope.cancel()
