"""A server's current session, which is replaced when it is lost.

The sessions live on a background asyncio loop, so that the tools can be called from any loop and
through ``toolkit.sync``.
"""

import asyncio
import contextvars
import functools
import logging
import math
import traceback
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import anyio
import attrs
from mcp.shared.exceptions import ConnectionClosedError

from ...extend import redact, run_on_asyncio
from .exchange import Exchange
from .secrets import SHORTEST
from .session import (
    Endpoint,
    Listing,
    Mode,
    Session,
    describe_failure,
    first_of,
    read_listing,
    start_task,
)
from .stdio import Command

_T = TypeVar("_T")

_logger = logging.getLogger("tool4py")

_LOOP_NAME = "mcp"
_CLOSE_SECONDS = 10


@attrs.frozen
class Answer(Generic[_T]):
    """A request that the server answered."""

    value: _T
    exchange: Exchange


@attrs.frozen
class NoAnswer:
    """A request that has no result.

    Attributes:
        reason: Why, in words that a model may read.
    """

    reason: str
    error: BaseException | None
    exchange: Exchange = attrs.Factory(Exchange)


class Connection:
    """A server, connected at the first request. The private methods run on the background loop.

    Attributes:
        secrets: The parts of the endpoint that no error may show.
    """

    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self.secrets = endpoint.secrets()
        self._endpoint = endpoint
        self._timeout = math.inf if timeout is None else timeout
        self._mode: Mode = "auto"
        self._opening: asyncio.Task[Session | NoAnswer] | None = None
        self._sessions: set[Session] = set()
        self._is_closed = False

    async def read_listing(self) -> Listing:
        """Ask the server for its tools, and connect first if that is needed.

        Raises:
            ConnectionError: The server cannot be reached, or does not answer in time.
        """
        found = await run_on_asyncio(_LOOP_NAME, self._read_listing)
        if isinstance(found, NoAnswer):
            reason = redact(self.secrets, found.reason)
            cause = _unless_secret(found.error, [*self.secrets, *found.exchange.secrets])
            raise ConnectionError(f"cannot connect to the MCP server: {reason}") from cause
        return found

    async def request(
        self, method: str, function: Callable[[Any], Awaitable[_T]], seconds_to_send: float
    ) -> Answer[_T] | NoAnswer:
        """Make one request with the SDK's client. Cancelling this cancels the request.

        A request is sent again, in a new session, only if the old session never took it.
        """
        work = functools.partial(self._request, method, function, seconds_to_send)
        return await run_on_asyncio(_LOOP_NAME, work)

    async def close(self) -> None:
        """End the connection, and the server's process if it has one."""
        self._is_closed = True
        if (opening := self._opening) is not None:
            # This is scheduled before the first await, so that no cancellation can prevent it.
            opening.get_loop().call_soon_threadsafe(self._close_sessions)
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
            await run_on_asyncio(_LOOP_NAME, self._close)

    async def _close(self) -> None:
        self._close_sessions()
        while self._sessions:
            await first_of(*(session.task for session in self._sessions))

    def _close_sessions(self) -> None:
        for session in self._sessions:
            session.close()

    async def _read_listing(self) -> Listing | NoAnswer:
        if self._opening is None:
            first = await self._session(math.inf)
            return first if isinstance(first, NoAnswer) else first.listing or self._closed()
        with anyio.move_on_after(self._timeout):
            answer = await self._request("tools/list", read_listing, math.inf)
            return answer if isinstance(answer, NoAnswer) else answer.value
        return self._timed_out()

    async def _request(
        self, method: str, function: Callable[[Any], Awaitable[_T]], seconds_to_send: float
    ) -> Answer[_T] | NoAnswer:
        send_by = anyio.current_time() + seconds_to_send
        for _ in range(2):
            if isinstance(session := await self._session(send_by), NoAnswer):
                return session
            exchange = Exchange(method)
            try:
                return Answer(await session.request(function, exchange, send_by), exchange)
            except Exception as error:
                failed = NoAnswer(describe_failure(error, exchange), error, exchange)
            has_exited = isinstance(self._endpoint, Command) and isinstance(
                failed.error, ConnectionClosedError
            )
            if not (has_exited or exchange.is_session_lost):
                break
            session.retire()
            if exchange.may_have_run:
                break
        return failed

    async def _session(self, deadline: float) -> Session | NoAnswer:
        """The open session, or else a new one. All who need it share one attempt to open it."""
        if self._is_closed:
            return self._closed()
        opening = self._opening
        if opening is None or (opening.done() and not _is_usable(opening)):
            if opening is not None:
                _logger.warning("The connection to an MCP server was lost; connecting again")
            opening = self._opening = start_task(self._open(), contextvars.Context())
        if opening.done() or await first_of(opening, deadline=deadline):
            return opening.result()
        return NoAnswer("no answer in time", TimeoutError())

    async def _open(self) -> Session | NoAnswer:
        """Open a session. A server that ``server/discover`` breaks gets ``initialize`` alone."""
        now = anyio.current_time()
        deadline = now + self._timeout
        tries = [first := self._start(self._mode)]
        try:
            # A silent process may be stuck or only slow to start, so it stays in the race.
            is_command = isinstance(self._endpoint, Command)
            patience = now + min(max(self._timeout / 2, 2), 15) if is_command else deadline
            await first_of(first.opened, deadline=min(patience, deadline))
            if anyio.current_time() < deadline and self._may_need_handshake(first):
                tries.append(self._start("legacy"))
            while not (winner := next((each for each in tries if each.listing), None)):
                waiting = [each.opened for each in tries if not each.opened.done()]
                if not waiting:
                    return _not_opened(tries[-1])
                if not await first_of(*waiting, deadline=deadline):
                    return self._timed_out()
            tries.remove(winner)
            if is_command:  # A URL may lead to another server next time.
                self._mode = winner.mode
            return winner
        finally:
            for session in tries:
                session.close()

    def _may_need_handshake(self, session: Session) -> bool:
        if session.listing or session.mode == "legacy" or self._is_closed:
            return False
        if isinstance(self._endpoint, Command):
            return not isinstance(session.error, OSError)
        # The SDK itself falls back after any reply, but not when the server hangs up.
        return isinstance(session.error, ConnectionClosedError) and session.handshake.is_outstanding

    def _start(self, mode: Mode) -> Session:
        session = Session(self._endpoint, mode)
        self._sessions.add(session)
        session.task.add_done_callback(lambda _: self._sessions.discard(session))
        if self._is_closed:
            session.close()
        return session

    def _timed_out(self) -> NoAnswer:
        return NoAnswer(f"no answer in {self._timeout:g} s", None)

    def _closed(self) -> NoAnswer:
        return NoAnswer("the connection is closed", None)


def _is_usable(opening: asyncio.Task[Session | NoAnswer]) -> bool:
    session = opening.result()
    return isinstance(session, Session) and not session.is_retired


def _not_opened(session: Session) -> NoAnswer:
    error = session.error
    if type(error) is RuntimeError:  # The SDK's error for a revision that it does not speak.
        return NoAnswer(str(error), error)
    return NoAnswer(describe_failure(error, session.handshake), error, session.handshake)


def _unless_secret(error: BaseException | None, secrets: list[str]) -> BaseException | None:
    """An error to give as a cause, unless a logged traceback would show a secret with it."""
    shown = "".join(traceback.format_exception(error))
    distinct = [secret for secret in secrets if len(secret) >= SHORTEST]
    return error if redact(distinct, shown) == shown else None
