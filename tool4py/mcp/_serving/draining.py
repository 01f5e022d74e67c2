"""Letting the running calls finish before a server stops."""

import contextlib
from collections.abc import Iterator
from typing import Any

import anyio
import attrs
from mcp.types import INVALID_REQUEST

from ...extend import AbandonedThreads
from .protocol import protocol_error, session_id

SHUTTING_DOWN = "The server is shutting down, so nothing was done. Try again later."
SECONDS_TO_DRAIN = 30


@attrs.define
class RunningCalls:
    """A server's calls. One that only waits for its user's answer is not among them.

    Attributes:
        sessions: For each call, the id of its HTTP session, if it has one.
    """

    sessions: list[str | None] = attrs.Factory(list)
    is_draining: bool = False
    _abandoned: AbandonedThreads = attrs.field(factory=AbandonedThreads, init=False)

    @property
    def count(self) -> int:
        return len(self.sessions) + len(self._abandoned)

    @contextlib.contextmanager
    def counted(self, request: Any) -> Iterator[None]:
        """Count a call for as long as the block lasts, and then for as long as its thread does.

        Raises:
            MCPError: The server takes no more calls.
        """
        if self.is_draining:
            raise protocol_error(INVALID_REQUEST, SHUTTING_DOWN)
        self.sessions.append(session := session_id(request))
        try:
            with self._abandoned.watching():
                yield
        finally:
            self.sessions.remove(session)

    async def drain(self) -> None:
        """Take no more calls, and wait until those that are running have ended."""
        self.is_draining = True
        while self.sessions:
            await anyio.sleep(0.05)
        with anyio.move_on_after(SECONDS_TO_DRAIN):  # A thread that timed out may never end.
            while self.count:
                await anyio.sleep(0.05)
