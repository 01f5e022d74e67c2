"""The last steps before an HTTP request reaches the SDK: whose it is, and whose its session is."""

from typing import Any

import anyio
import attrs
from mcp.types import INVALID_REQUEST
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ... import ToolError, Toolkit
from . import callers
from .draining import SHUTTING_DOWN
from .handlers import Handlers
from .progress import with_backlog
from .protocol import SESSION_HEADER, subject_of, utf8_safe


@attrs.define
class _Session:
    """A session that the SDK has opened.

    Attributes:
        owner: Who began it.
        ending: The ASGI scope of a request that ends it.
        requests: How many of its requests and streams are open.
    """

    owner: str | None
    ending: dict[str, Any]
    requests: int = 0


@attrs.define
class SessionMiddleware:
    """ASGI middleware for the SDK's session manager, which runs after a token is verified.

    Attributes:
        challenge: The ``WWW-Authenticate`` header of a refusal.
    """

    app: Any
    handlers: Handlers
    challenge: str
    _sessions: dict[str, _Session] = attrs.field(factory=dict, init=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        request = Request(scope)
        if self.handlers.running.is_draining:
            return await _refusal(503, SHUTTING_DOWN)(scope, receive, send)
        try:
            owner = await self._owner_of(request)
        except ToolError as error:
            refusal = _refusal(401, error.message, {"WWW-Authenticate": self.challenge})
            return await refusal(scope, receive, send)
        if (name := request.headers.get(SESSION_HEADER)) is None:
            return await self._serve_without_session(request, owner, receive, send)
        session = self._sessions.get(name)
        if session is None or session.owner != owner:
            return await _refusal(404, "Session not found")(scope, receive, send)

        async def note_end(message: Any) -> None:
            if request.method == "DELETE" and message.get("status") == 200:
                self._sessions.pop(name, None)
            await send(message)

        self._sessions[name] = self._sessions.pop(name)
        session.requests += 1
        try:
            await with_backlog(self.app, scope, receive, note_end)
        finally:
            session.requests -= 1

    async def _owner_of(self, request: Request) -> str | None:
        if isinstance(self.handlers.settings.toolkit, Toolkit):
            return None  # The SDK itself holds a session to its token's subject.
        toolkit = await callers.toolkit_of(self.handlers.settings, request)
        return toolkit.scope or subject_of(request) or request.headers.get("authorization")

    async def _serve_without_session(
        self, request: Request, owner: str | None, receive: Any, send: Any
    ) -> None:
        async def note_session(message: Any) -> None:
            is_opening = message["type"] == "http.response.start" and message["status"] < 400
            if is_opening and (name := Headers(raw=message["headers"]).get(SESSION_HEADER)):
                self._sessions[name] = _Session(owner, _ending(request, name))
                await self._make_room(name)
            await send(message)

        await self.app(request.scope, receive, note_session)

    async def _make_room(self, newest: str) -> None:
        """End the idle session that was used longest ago, which may have expired already."""
        while len(self._sessions) > callers.MAX_SESSIONS:
            busy = set(self.handlers.running.sessions)
            idle = (n for n, each in self._sessions.items() if not (each.requests or n in busy))
            if (name := next(idle, newest)) == newest:
                return
            with anyio.CancelScope(shield=True):
                await self.app(self._sessions.pop(name).ending, _no_body, _discard)


def _ending(request: Request, name: str) -> dict[str, Any]:
    headers = Headers({"host": request.headers.get("host", ""), SESSION_HEADER: name})
    return {"type": "http", "method": "DELETE", "headers": headers.raw, "user": request.get("user")}


async def _no_body() -> dict[str, Any]:
    return {"type": "http.request"}


async def _discard(message: object) -> None:
    pass


def _refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    error = {"code": INVALID_REQUEST, "message": utf8_safe(message)}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)
