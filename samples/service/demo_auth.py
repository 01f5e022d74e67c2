"""DEMO AUTHENTICATION. Replace this file with your identity provider before you deploy.

Each user gets a random token in a file that only its owner can read. The tokens never expire,
and nothing limits the number of attempts to sign in.
"""

import hashlib
import secrets
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.responses import RedirectResponse
from fastapi.security import (
    HTTPAuthorizationCredentials,
    HTTPBasic,
    HTTPBasicCredentials,
    HTTPBearer,
)
from mcp.server.auth.provider import AccessToken

from .users import USERS, User

COOKIE = "service_token"


class DemoAuth:
    def __init__(self, folder: Path) -> None:
        self._ids: dict[bytes, str] = {}
        for user in USERS.values():
            file = folder / f"{user.tenant}-{user.name}.token"
            file.touch(mode=0o600)
            if not file.read_text().strip():
                file.write_text(secrets.token_urlsafe(32))
            self._ids[_digest(file.read_text().strip())] = user.id

    def bearer_user(
        self, credentials: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]
    ) -> User:
        """Identify a caller of the chat API."""
        user = self._find(credentials.credentials)
        if user is None:
            raise HTTPException(401, "The token is not valid.", {"WWW-Authenticate": "Bearer"})
        return user

    async def verify_token(self, token: str) -> AccessToken | None:
        """Identify an MCP client."""
        user = self._find(token)
        if user is None:
            return None
        return AccessToken(token=token, client_id="demo", subject=user.id, scopes=[])

    def cookie_user(self, request: Request) -> User | None:
        """Identify a browser. Only the inbox reads the cookie, and it guards against CSRF."""
        return self._find(request.cookies.get(COOKIE, ""))

    def login(
        self, request: Request, credentials: Annotated[HTTPBasicCredentials, Depends(HTTPBasic())]
    ) -> RedirectResponse:
        """Ask a browser for a name and its token, and send it on to the inbox."""
        user = self._find(credentials.password)
        if user is None or user.name != credentials.username:
            raise HTTPException(401, "The name or token is wrong.", {"WWW-Authenticate": "Basic"})
        response = RedirectResponse("inbox/", 303)
        secure = request.url.scheme == "https"
        response.set_cookie(COOKIE, credentials.password, httponly=True, secure=secure)
        return response

    def _find(self, token: str) -> User | None:
        return USERS.get(self._ids.get(_digest(token), ""))


def _digest(token: str) -> bytes:
    """Tokens are looked up by their hash, so that a look-up's timing says nothing about them."""
    return hashlib.sha256(token.encode()).digest()
