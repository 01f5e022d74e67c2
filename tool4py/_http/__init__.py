"""The guarded HTTP client that `tool4py.tools` and `tool4py.openapi` share.

Like them, it imports only `tool4py` and `tool4py.extend`.
"""

from .client import (
    HEADER_NAME,
    HEADER_VALUE,
    READ_METHODS,
    RESERVED_HEADERS,
    SHORTEST_SECRET,
    WebClient,
    WebResponse,
)

__all__ = [
    "HEADER_NAME",
    "HEADER_VALUE",
    "READ_METHODS",
    "RESERVED_HEADERS",
    "SHORTEST_SECRET",
    "WebClient",
    "WebResponse",
]
