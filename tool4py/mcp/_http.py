"""Streamable HTTP: who may connect, and the web server."""

import hmac
import ipaddress
import re
import socket
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import attrs

from .. import DefinitionError
from ..extend import require

if TYPE_CHECKING:
    from starlette.applications import Starlette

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

    def __attrs_post_init__(self) -> None:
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
                    "pass token=, or allow_anonymous=True if something else keeps them out"
                )

    @property
    def local_only(self) -> bool:
        return self.token is None and not self.allow_anonymous


def application(server: Any, access: AccessPolicy) -> "Starlette":
    from mcp.server.transport_security import TransportSecuritySettings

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
    app: Starlette = server.streamable_http_app(
        transport_security=security, max_request_body_size=_MAX_BODY
    )
    app.add_middleware(_AccessMiddleware, access=access)
    return app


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


async def run(app: "Starlette", listener: socket.socket) -> None:
    """Serve until cancelled, and close the listener."""
    import anyio
    import sniffio

    with listener:
        # The SDK's choice, uvicorn, does not run under trio.
        hypercorn = require(f"hypercorn.{sniffio.current_async_library()}", "mcp")
        config = require("hypercorn.config", "mcp").Config()
        config.bind = [f"fd://{listener.detach()}"]
    config.graceful_timeout = 1
    stop = anyio.Event()

    async def work() -> None:
        # Cancelled outright, hypercorn would not end the application's lifespan.
        with anyio.CancelScope(shield=True):
            await hypercorn.serve(app, config, shutdown_trigger=stop.wait)
        stop.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(work)
        try:
            await stop.wait()
        finally:
            stop.set()
