"""What every part of the server needs to know of the protocol."""

import json
from typing import Any

from mcp import MCPError

_FIRST_STATELESS = "2026-07-28"


def is_stateless(request: Any) -> bool:
    """Whether a request is of a revision that has neither sessions nor requests to the client."""
    return bool(request.protocol_version >= _FIRST_STATELESS)


def utf8_safe(value: object) -> Any:
    """Replace lone surrogates, on which the SDK's writer fails and ends the connection."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def protocol_error(code: int, message: str, data: object = None) -> MCPError:
    return MCPError(code, utf8_safe(message), data)
