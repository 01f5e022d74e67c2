"""Bearer tokens that the host verifies, in the terms of the SDK's resource server."""

import inspect
from collections.abc import Callable
from typing import Any

import attrs
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.routes import build_resource_metadata_url
from mcp.server.auth.settings import AuthSettings

from ... import DefinitionError


def sdk_options(verify_token: Any, auth: Any) -> dict[str, Any]:
    """The arguments for the SDK's application."""
    if verify_token is None:
        return {}
    function = getattr(verify_token, "verify_token", verify_token)
    if not callable(function):
        raise DefinitionError(
            "verify_token= takes the SDK's TokenVerifier, or a function of the token that returns "
            "an AccessToken or None"
        )
    if auth is None:
        # The SDK wants an issuer, though it names none unless it also has the resource's URL.
        unpublished = {"issuer_url": "https://issuer.invalid", "resource_server_url": None}
        auth = AuthSettings.model_validate(unpublished)
    elif not isinstance(auth, AuthSettings):
        raise DefinitionError("auth= takes mcp.server.auth.settings.AuthSettings")
    return {"token_verifier": _Verifier(function), "auth": auth}


def challenge(auth: Any) -> str:
    """The ``WWW-Authenticate`` header that tells a refused client where to sign in."""
    if auth is None or auth.resource_server_url is None:
        return "Bearer"
    return f'Bearer resource_metadata="{build_resource_metadata_url(auth.resource_server_url)}"'


@attrs.frozen
class _Verifier:
    function: Callable[[str], object]

    async def verify_token(self, token: str) -> AccessToken | None:
        found = self.function(token)
        found = await found if inspect.isawaitable(found) else found
        if found is not None and not isinstance(found, AccessToken):
            raise DefinitionError(
                f"verify_token returned {type(found).__name__}; return an AccessToken from "
                "mcp.server.auth.provider, or None to refuse"
            )
        return found
