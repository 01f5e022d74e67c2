"""The store in a PostgreSQL database, for processes on many machines."""

import contextlib
import hashlib
import logging
import os
import queue
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from .._errors import DefinitionError, StoreError
from .backend import FORMAT, Row, too_new

_T = TypeVar("_T")
_Connection = psycopg.Connection[tuple[Any, ...]]

_CONNECTIONS = 4
_RETRY_SECONDS = 5.0
_STALL_SECONDS = 10.0
_SETUP_LOCK = int.from_bytes(b"tool4py")
_DEFAULTS = {"connect_timeout": 5, "fallback_application_name": "tool4py"}
# A claim that a crash could undo would let its tool run twice.
_SETTINGS = """SELECT set_config('lock_timeout', '5s', false), set_config(
    'synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false
)"""
# A scope may be longer than an index can hold, so its digest is what is indexed.
_TABLES = f"""
CREATE TABLE tool4py_calls (
    ticket text PRIMARY KEY, scope text NOT NULL, scope_digest bytea NOT NULL, key text,
    state text NOT NULL, body text NOT NULL, version bigint NOT NULL,
    changed timestamptz NOT NULL DEFAULT now(), position bigint GENERATED ALWAYS AS IDENTITY,
    UNIQUE (scope_digest, key)
);
CREATE INDEX tool4py_unsettled ON tool4py_calls (scope_digest) WHERE state != 'done';
CREATE TABLE tool4py_format (version integer PRIMARY KEY);
INSERT INTO tool4py_format VALUES ({FORMAT})"""
_AGE = "extract(epoch FROM now() - changed)::float8"


class PostgresStore:
    def __init__(self, url: str) -> None:
        settings = _parse(url)
        self._password = str(settings.get("password") or "")
        self._conninfo = make_conninfo(**{**_DEFAULTS, **settings})
        where = ":".join(str(settings[key]) for key in ("host", "port") if key in settings)
        self._name = f"postgresql://{where}/{settings.get('dbname', '')}"
        self._is_ready = False
        self._new_pool()
        ping = psycopg.pq.PGconn.ping(self._conninfo.encode())
        if ping in (psycopg.pq.Ping.NO_RESPONSE, psycopg.pq.Ping.REJECT):
            # A replica must be able to start while its database restarts.
            logging.getLogger("tool4py").warning("The store %s does not answer yet", self._name)
            return
        try:
            self._run(lambda *_: None, retry=False)
        except StoreError as error:
            raise DefinitionError(str(error)) from None

    def insert(self, row: Row) -> bool:
        sql = (
            "INSERT INTO tool4py_calls (ticket, scope, scope_digest, key, state, body, version) "
            "VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING"
        )
        scope = row.scope, _digest(row.scope)
        return self._write(row, sql, row.ticket, *scope, row.key, row.state, row.body, row.version)

    def replace(self, row: Row) -> bool:
        sql = (
            "UPDATE tool4py_calls SET state = %s, body = %s, version = %s, changed = now() "
            "WHERE ticket = %s AND version = %s"
        )
        return self._write(row, sql, row.state, row.body, row.version, row.ticket, row.version - 1)

    def by_ticket(self, scope: str, ticket: str) -> Row | None:
        return next(iter(self._select(scope, "ticket = %s", ticket)), None)

    def by_key(self, scope: str, key: str) -> Row | None:
        return next(iter(self._select(scope, "key = %s", key)), None)

    def unsettled(self, scope: str) -> list[Row]:
        return self._select(scope, "state != 'done' ORDER BY position")

    def prune(self, age: float) -> int:
        sql = f"DELETE FROM tool4py_calls WHERE state = 'done' AND {_AGE} >= %s"
        return self._run(lambda connection, _: connection.execute(sql, [age]).rowcount, slow=True)

    def _select(self, scope: str, condition: str, *values: object) -> list[Row]:
        sql = (
            f"SELECT ticket, key, state, body, version, {_AGE} FROM tool4py_calls "
            f"WHERE scope_digest = %s AND {condition}"
        )
        values = _digest(scope), *values
        found = self._run(lambda connection, _: connection.execute(sql, values).fetchall())
        return [
            Row(ticket=ticket, scope=scope, key=key, state=state, body=body, version=v, age=age)
            for ticket, key, state, body, v, age in found
        ]

    def _write(self, row: Row, sql: str, *values: object) -> bool:
        def write(connection: _Connection, again: bool) -> bool:
            if connection.execute(sql, values).rowcount:
                return True
            # The try before may have been committed, and only its answer lost. A claim's body
            # names its owner, so no other process writes the same one.
            ours = "SELECT FROM tool4py_calls WHERE (ticket, version, state, body) = (%s,%s,%s,%s)"
            written = row.ticket, row.version, row.state, row.body
            return again and connection.execute(ours, written).rowcount == 1

        return self._run(write)

    def _run(
        self, work: Callable[[_Connection, bool], _T], *, retry: bool = True, slow: bool = False
    ) -> _T:
        """Do some work, and again on a new connection for as long as a restart may take."""
        deadline = time.monotonic() + _RETRY_SECONDS * retry
        again, pause = False, 0.01
        while True:
            try:
                return self._try(work, again, _STALL_SECONDS * (60 if slow else 1))
            except queue.Empty:
                cause = "its connections are all busy"
            except psycopg.Error as error:
                cause = " ".join(str(error).split())
                if isinstance(error, psycopg.OperationalError) and time.monotonic() < deadline:
                    time.sleep(pause)
                    again, pause = True, min(pause * 2, 0.25)
                    continue
            if self._password:
                cause = cause.replace(self._password, "[redacted]")
            raise StoreError(f"the store {self._name} cannot be used: {cause}")

    def _try(self, work: Callable[[_Connection, bool], _T], again: bool, limit: float) -> _T:
        if self._process != os.getpid():
            self._new_pool()  # A connection must not be used across a fork.
        pool = self._pool
        connection = pool.get(timeout=_RETRY_SECONDS)
        try:
            is_new = connection is None
            connection = connection or psycopg.connect(self._conninfo, autocommit=True)
            with _disconnect_after(connection, limit):
                if is_new:
                    connection.execute(_SETTINGS)
                if not self._is_ready:
                    self._prepare(connection)
                return work(connection, again)
        except BaseException:
            if connection is not None:
                connection.close()
            connection = None
            raise
        finally:
            pool.put(connection)

    def _new_pool(self) -> None:
        """Each place in it holds an idle connection, or the right to make one."""
        self._pool: queue.LifoQueue[_Connection | None] = queue.LifoQueue()
        for _ in range(_CONNECTIONS):
            self._pool.put(None)
        self._process = os.getpid()
        weakref.finalize(self, _close, self._pool, self._process)

    def _prepare(self, connection: _Connection) -> None:
        # Even CREATE TABLE IF NOT EXISTS fails when two run at once.
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SETUP_LOCK])
        sql = "SELECT to_regclass('tool4py_calls'), to_regclass('tool4py_format')"
        [tables] = connection.execute(sql)
        if not any(tables):
            connection.execute(_TABLES)
        elif not all(tables):
            raise StoreError(f"{self._name} is not a tool4py store, or is damaged")
        [[version]] = connection.execute("SELECT coalesce(max(version), 0) FROM tool4py_format")
        if version > FORMAT:
            raise StoreError(too_new(self._name, version))
        connection.execute("COMMIT")
        self._is_ready = True


@contextlib.contextmanager
def _disconnect_after(connection: _Connection, seconds: float) -> Iterator[None]:
    """Close the socket if the block takes too long, since a stalled server applies no timeout."""

    def disconnect() -> None:
        with contextlib.suppress(OSError):
            duplicate.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=socket.dup(connection.fileno())) as duplicate:
        timer = threading.Timer(seconds, disconnect)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _parse(url: str) -> dict[str, Any]:
    # libpq's own message quotes the URL. And where a password has a bare "@" or "/", it takes
    # the rest of it for the host or the database, which later errors would name.
    with contextlib.suppress(psycopg.Error, ValueError):
        settings = conninfo_to_dict(url)
        if not any("@" in str(settings.get(key)) for key in ("host", "port", "dbname")):
            return settings
    raise DefinitionError(
        "the store's URL is not of the form postgresql://user:password@host:port/database; "
        "in a password, write @ as %40, / as %2F and % as %25"
    )


def _digest(scope: str) -> bytes:
    return hashlib.sha256(scope.encode()).digest()


def _close(pool: queue.LifoQueue[_Connection | None], process: int) -> None:
    # Closed by a forked child, a connection would end for its parent too.
    while process == os.getpid() and not pool.empty():
        if connection := pool.get():
            connection.close()
