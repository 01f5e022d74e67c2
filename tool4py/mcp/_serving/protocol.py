"""What every part of the server needs to know of the protocol."""

import json
from typing import Any

from mcp import MCPError
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser

SESSION_HEADER = "mcp-session-id"
_FIRST_STATELESS = "2026-07-28"


def is_stateless(request: Any) -> bool:
    """Whether a request is of a revision that has neither sessions nor requests to the client."""
    return bool(request.protocol_version >= _FIRST_STATELESS)


def session_id(request: Any) -> str | None:
    """The id of a request's HTTP session, if it has one."""
    if request.request is None or is_stateless(request):
        return None
    name: str | None = request.request.headers.get(SESSION_HEADER)
    return name


def subject_of(http_request: Any) -> str | None:
    """The user whom a request's verified token names, if it has one that does."""
    user = None if http_request is None else http_request.get("user")
    return user.access_token.subject if isinstance(user, AuthenticatedUser) else None


def utf8_safe(value: object) -> Any:
    """Replace lone surrogates, on which the SDK's writer fails and ends the connection."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def protocol_error(code: int, message: str, data: object = None) -> MCPError:
    return MCPError(code, utf8_safe(message), data)
