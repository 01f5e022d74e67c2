"""A few connections to PostgreSQL, with a time limit on getting one and on using it.

psycopg_pool would not do: it only logs why it cannot connect, it waits ever longer before it
reconnects, and its threads do not survive a fork.
"""

import contextlib
import os
import queue
import socket
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import psycopg

Opened = psycopg.Connection[tuple[Any, ...]]
# Each place holds an idle connection, or the right to make one.
_Places = queue.LifoQueue[Opened | None]

_CONNECTIONS = 4


class Busy(Exception):
    """Every connection is in use, or is being made."""


class Pool:
    def __init__(self, conninfo: str) -> None:
        self._conninfo = conninfo
        self._by_process: dict[int, _Places] = {}
        weakref.finalize(self, _close, self._by_process)

    @property
    def _places(self) -> _Places:
        """This process's own, since a connection must not be used across a fork."""
        if os.getpid() not in self._by_process:
            places = _Places()
            for _ in range(_CONNECTIONS):
                places.put(None)
            self._by_process.setdefault(os.getpid(), places)
        return self._by_process[os.getpid()]

    @contextlib.contextmanager
    def connection(self, free_within: float, made_within: float) -> Iterator[Opened]:
        """Lend a connection. If the block raises, it is closed, which ends any transaction.

        Raises:
            Busy: None became free in time.
            psycopg.OperationalError: A new one could not be made in time.
        """
        places = self._places
        try:
            opened = places.get(timeout=free_within) or self._connect(places, made_within)
        except queue.Empty:
            raise Busy("its connections are all busy") from None
        try:
            yield opened
        except BaseException:
            opened.close()
            raise
        finally:
            places.put(None if opened.closed else opened)

    def close_idle(self) -> None:
        places, idle = self._places, []
        with contextlib.suppress(queue.Empty):
            while True:
                idle.append(places.get_nowait())
        for opened in idle:
            if opened is not None:
                opened.close()
            places.put(None)

    def _connect(self, places: _Places, seconds: float) -> Opened:
        """Connect on a thread: libpq's timeout is for each host, and leaves out the name lookup."""
        made: Future[Opened] = Future()

        def connect() -> None:
            try:
                # Behind a pooler, a prepared statement stays on a connection that others get next.
                opened = psycopg.connect(self._conninfo, autocommit=True, prepare_threshold=None)
                made.set_result(opened)
            except BaseException as error:
                made.set_exception(error)

        def give_back(ended: Future[Opened]) -> None:
            places.put(None if ended.exception() else ended.result())

        try:
            threading.Thread(target=connect, name="tool4py connect", daemon=True).start()
        except RuntimeError:  # No thread can be started.
            connect()
        try:
            return made.result(seconds)
        except BaseException as error:
            made.add_done_callback(give_back)
            if isinstance(error, TimeoutError):
                raise psycopg.errors.ConnectionTimeout("it does not answer") from None
            raise


@contextlib.contextmanager
def disconnect_after(connection: Opened, seconds: float) -> Iterator[None]:
    """Close the socket if the block takes too long, since a stalled server applies no timeout."""
    is_late = threading.Event()

    def disconnect() -> None:
        is_late.set()
        with contextlib.suppress(OSError):
            duplicate.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=socket.dup(connection.fileno())) as duplicate:
        timer = threading.Timer(seconds, disconnect)
        timer.daemon = True
        timer.start()
        try:
            yield
        except psycopg.OperationalError:
            if is_late.is_set():
                raise psycopg.errors.ConnectionTimeout("it does not answer") from None
            raise
        finally:
            timer.cancel()
            timer.join()


def _close(by_process: dict[int, _Places]) -> None:
    # Closed by a forked child, a connection would end for its parent too.
    places = by_process.get(os.getpid())
    while places and not places.empty():
        if connection := places.get():
            connection.close()
