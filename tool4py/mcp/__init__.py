"""The Model Context Protocol, in both directions. It needs the ``mcp`` extra."""

from ._connect import connect, refresh
from ._server import asgi_app, serve, server

__all__ = ["asgi_app", "connect", "refresh", "serve", "server"]
