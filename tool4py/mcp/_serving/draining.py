"""Letting the running calls finish before a server stops."""

import contextlib
from collections.abc import Iterator

import anyio
import attrs
from mcp.types import INVALID_REQUEST

from .protocol import protocol_error

SHUTTING_DOWN = "The server is shutting down, so nothing was done. Try again later."


@attrs.define
class RunningCalls:
    """Counts a server's calls. One that only waits for its user's answer is not among them."""

    count: int = 0
    is_draining: bool = False

    @contextlib.contextmanager
    def counted(self) -> Iterator[None]:
        """Count a call for as long as the block lasts.

        Raises:
            MCPError: The server takes no more calls.
        """
        if self.is_draining:
            raise protocol_error(INVALID_REQUEST, SHUTTING_DOWN)
        self.count += 1
        try:
            yield
        finally:
            self.count -= 1

    async def drain(self) -> None:
        """Take no more calls, and wait until those that are running have ended."""
        self.is_draining = True
        while self.count:
            await anyio.sleep(0.05)
