"""The store's database on a PostgreSQL server, for processes on many machines."""

import contextlib
import functools
import hashlib
import logging
import os
import queue
import re
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from .._errors import DefinitionError, StoreError
from .backend import FORMAT, NEW_COLUMNS, Connection, Spelling, new_indexes, too_new
from .operations import Patience

_T = TypeVar("_T")
_Opened = psycopg.Connection[tuple[Any, ...]]

_CONNECTIONS = 4
_RETRY_SECONDS = 5.0
_STALL_SECONDS = 10.0
_SETUP_LOCK = int.from_bytes(b"tool4py")
_DEFAULTS = {"connect_timeout": 5, "fallback_application_name": "tool4py"}
# A claim that a crash could undo would let its tool run twice.
_SETTINGS = """SELECT set_config('lock_timeout', '5s', false), set_config(
    'synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false
)"""
_NOW = "CAST(extract(epoch FROM statement_timestamp()) AS float8)"
_SPELLING = Spelling(
    changed="CAST(extract(epoch FROM changed) AS float8)",
    changed_now="to_timestamp(:now)",
    position="position",
    ordered=", position",
    walk="ticket",
    # A scope may be longer than an index can hold, so its digest is what is indexed.
    scope="scope_digest",
    scope_value=lambda scope: hashlib.sha256(scope.encode()).digest(),
)
_TABLES = f"""
CREATE TABLE tool4py_calls (
    ticket text PRIMARY KEY, scope text NOT NULL, scope_digest bytea NOT NULL, key text,
    state text NOT NULL, record text NOT NULL, version bigint NOT NULL,
    changed timestamptz NOT NULL DEFAULT now(), position bigint GENERATED ALWAYS AS IDENTITY,
    {", ".join(NEW_COLUMNS)}, UNIQUE (scope_digest, key)
);
CREATE INDEX tool4py_unsettled ON tool4py_calls (scope_digest) WHERE state != 'done';
{";".join(new_indexes(_SPELLING))};
CREATE TABLE tool4py_format (version integer PRIMARY KEY);
INSERT INTO tool4py_format VALUES ({FORMAT})"""


class PostgresDatabase:
    spelling = _SPELLING

    def __init__(self, url: str) -> None:
        settings = _parse(url)
        self._password = str(settings.get("password") or "")
        self._conninfo = make_conninfo(**{**_DEFAULTS, **settings})
        self.location: object = self._conninfo
        where = ":".join(str(settings[key]) for key in ("host", "port") if key in settings)
        self.name = f"postgresql://{where}/{settings.get('dbname', '')}"
        self.format: int | None = None
        self._new_pool()
        ping = psycopg.pq.PGconn.ping(self._conninfo.encode())
        if ping in (psycopg.pq.Ping.NO_RESPONSE, psycopg.pq.Ping.REJECT):
            # A replica must be able to start while its database restarts.
            logging.getLogger("tool4py").warning("The store %s does not answer yet", self.name)
            return
        try:
            self._keep_trying(lambda _: None, Patience(0), _STALL_SECONDS)
        except StoreError as error:
            raise DefinitionError(str(error)) from None

    def run(self, work: Callable[[Connection], _T], *, slow: bool = False) -> _T:
        limit = _STALL_SECONDS * (360 if slow else 1)
        return self._keep_trying(work, Patience(_RETRY_SECONDS), limit)

    def _keep_trying(
        self, work: Callable[[Connection], _T], patience: Patience, limit: float
    ) -> _T:
        """Do some work, and again on a new connection for as long as a restart may take."""
        again, pause = False, 0.01
        while True:
            try:
                return self._try(work, again, limit)
            except queue.Empty:
                cause = "its connections are all busy"
            except psycopg.Error as error:
                cause = " ".join(str(error).split())
                if isinstance(error, psycopg.OperationalError) and patience.seconds_left:
                    time.sleep(pause)
                    again, pause = True, min(pause * 2, 0.25)
                    continue
            if self._password:
                cause = cause.replace(self._password, "[redacted]")
            raise StoreError(f"the store {self.name} cannot be used: {cause}")

    def _try(self, work: Callable[[Connection], _T], again: bool, limit: float) -> _T:
        if self._process != os.getpid():
            self._new_pool()  # A connection must not be used across a fork.
        pool = self._pool
        opened = pool.get(timeout=_RETRY_SECONDS)
        try:
            is_new = opened is None
            opened = opened or psycopg.connect(self._conninfo, autocommit=True)
            with _disconnect_after(opened, limit):
                if is_new:
                    opened.execute(_SETTINGS)
                return self._work_on(_Connection(opened, self.format or 0, again), work)
        except BaseException:
            if opened is not None:
                opened.close()
            opened = None
            raise
        finally:
            pool.put(opened)

    def _work_on(self, connection: "_Connection", work: Callable[[Connection], _T]) -> _T:
        if self.format is None:
            self._prepare(connection)
        try:
            value = work(connection)
        except psycopg.errors.UndefinedColumn:
            # Another process may have migrated the store.
            if connection.format != 1 or connection.read_format() == 1:
                raise
            value = work(connection)
        self.format = max(self.format or 0, connection.format)
        return value

    def _new_pool(self) -> None:
        """Each place in it holds an idle connection, or the right to make one."""
        self._pool: queue.LifoQueue[_Opened | None] = queue.LifoQueue()
        for _ in range(_CONNECTIONS):
            self._pool.put(None)
        self._process = os.getpid()
        weakref.finalize(self, _close, self._pool, self._process)

    def _prepare(self, connection: "_Connection") -> None:
        # Even CREATE TABLE IF NOT EXISTS fails when two run at once.
        with connection.exclusive():
            sql = "SELECT to_regclass('tool4py_calls'), to_regclass('tool4py_format')"
            [tables] = connection.query(sql, {})
            if not any(tables):
                connection.change(_TABLES, {})
            elif not all(tables):
                raise StoreError(f"{self.name} is not a tool4py store, or is damaged")
            if connection.read_format() > FORMAT:
                raise StoreError(too_new(self.name, connection.format))


class _Connection:
    def __init__(self, opened: _Opened, format: int, is_retry: bool) -> None:
        self._opened = opened
        self.format = format
        self.is_retry = is_retry

    def query(self, sql: str, values: Mapping[str, object]) -> list[Any]:
        return self._opened.execute(_for_psycopg(sql), values or None).fetchall()

    def change(self, sql: str, values: Mapping[str, object]) -> int:
        return self._opened.execute(_for_psycopg(sql), values or None).rowcount

    def change_many(self, sql: str, values: Sequence[Mapping[str, object]]) -> None:
        self._opened.cursor().executemany(_for_psycopg(sql), values)

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        # After an error the connection is closed, which rolls this back.
        self._opened.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        self._opened.execute("SELECT pg_advisory_xact_lock(%s)", [_SETUP_LOCK])
        yield
        self._opened.execute("COMMIT")

    def read_format(self) -> int:
        [[version]] = self.query("SELECT coalesce(max(version), 0) FROM tool4py_format", {})
        self.format = int(version)
        return self.format

    def write_format(self) -> None:
        self.change(f"UPDATE tool4py_format SET version = {FORMAT}", {})


@functools.lru_cache(maxsize=256)
def _for_psycopg(sql: str) -> str:
    return re.sub(r":(\w+)", lambda name: _NOW if name[1] == "now" else f"%({name[1]})s", sql)


@contextlib.contextmanager
def _disconnect_after(connection: _Opened, seconds: float) -> Iterator[None]:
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


def _close(pool: queue.LifoQueue[_Opened | None], process: int) -> None:
    # Closed by a forked child, a connection would end for its parent too.
    while process == os.getpid() and not pool.empty():
        if connection := pool.get():
            connection.close()
