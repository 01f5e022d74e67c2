"""The store's database on a PostgreSQL server, for processes on many machines."""

import contextlib
import functools
import hashlib
import json
import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from .._errors import DefinitionError, StoreError
from .backend import FORMAT, NEW_COLUMNS, Connection, Spelling, new_indexes, too_new
from .operations import Progress
from .postgres_pool import Busy, Opened, Pool, disconnect_after

_T = TypeVar("_T")

_STALL_SECONDS = 5.0
_SHORTEST_TRY_SECONDS = 0.5
_SLOW_SECONDS = 3600.0
_POLL_SECONDS = 0.25
_SETUP_LOCK = int.from_bytes(b"tool4py")
_DEFAULTS = {"connect_timeout": 5, "fallback_application_name": "tool4py"}
# The settings last for one transaction, since a pooler then gives the session to another client.
# A claim that a crash could undo would let its tool run twice, and a process that stalls must not
# keep its locks.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = {milliseconds};
SET LOCAL idle_in_transaction_session_timeout = '5s';
SELECT set_config('synchronous_commit', 'on', true)
WHERE current_setting('synchronous_commit') = 'off'"""
# libpq gives no error code for a refused login, so these are PostgreSQL's and pgbouncer's words.
_REFUSED_FOR_NOW = re.compile(
    "too many (clients|connections)|connection slots are reserved|no more connections allowed"
    "|the database system is|cannot connect to server|server login has been failing"
    "|(login|wait)_timeout"
)
_REFUSED_BY_POOLER = "08P01"
_TEMPORARY = (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout)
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
        self._pool = Pool(self._conninfo)
        self._progress = Progress()
        try:
            self._try(lambda _: None, _STALL_SECONDS)
        except StoreError as error:
            raise DefinitionError(str(error)) from None
        except psycopg.Error as error:
            if not self._is_outage(error):
                raise DefinitionError(self._explain(error)) from None
            # A replica must be able to start while its database restarts, or is full.
            logging.getLogger("tool4py").warning(
                "The store %s does not answer yet: %s", self.name, self._cause(error)
            )

    def close(self) -> None:
        self._pool.close_idle()

    def run(self, work: Callable[[Connection], _T], *, slow: bool = False) -> _T:
        is_retry, pause = False, 0.01
        failure: Exception | None = None
        with self._progress.patience() as patience:
            while True:
                try:
                    return self._try(work, patience.seconds_left, is_retry=is_retry, slow=slow)
                except Busy as busy:
                    failure = failure or busy
                except psycopg.Error as error:
                    failure, is_retry = error, True
                    if not isinstance(error, _TEMPORARY):
                        break
                    time.sleep(min(pause, patience.seconds_left))
                    pause = min(pause * 2, _POLL_SECONDS)
                if not patience.seconds_left:
                    break
            raise StoreError(self._explain(failure))

    def _try(
        self,
        work: Callable[[Connection], _T],
        seconds_left: float,
        *,
        is_retry: bool = False,
        slow: bool = False,
    ) -> _T:
        """Do some work in one transaction."""
        limit = min(max(seconds_left, _SHORTEST_TRY_SECONDS), _STALL_SECONDS)
        deadline = time.monotonic() + limit
        # The server gives up on a lock just before this process would give up on the server.
        begin = _BEGIN.format(milliseconds=round(limit * 800))
        with self._pool.connection(min(seconds_left, _POLL_SECONDS), limit) as opened:
            connection = _Connection(opened, self.format or 0, is_retry)
            if slow:
                with disconnect_after(opened, deadline - time.monotonic()):
                    opened.execute("SELECT 1")
                deadline += _SLOW_SECONDS
            with disconnect_after(opened, deadline - time.monotonic()):
                opened.execute(begin)
                if self.format is None:
                    self._prepare(connection)
                try:
                    value = work(connection)
                except psycopg.errors.UndefinedColumn:
                    # Another process may have migrated the store.
                    opened.execute(f"ROLLBACK; {begin}")
                    if connection.format != 1 or connection.read_format() == 1:
                        raise
                    value = work(connection)
                opened.execute("COMMIT")
        self.format = max(self.format or 0, connection.format)
        if connection.has_written:
            self._progress.note_write()
        return value

    def _prepare(self, connection: "_Connection") -> None:
        if not self._has_tables(connection):
            # Even CREATE TABLE IF NOT EXISTS fails when two run at once.
            with connection.exclusive():
                if not self._has_tables(connection):
                    connection.change(_TABLES, {})
        if connection.read_format() > FORMAT:
            raise StoreError(too_new(self.name, connection.format))

    def _has_tables(self, connection: "_Connection") -> bool:
        # to_regclass() may answer from a cache that is older than the lock.
        [[count]] = connection.query(
            "SELECT count(DISTINCT tablename) FROM pg_tables "
            "WHERE tablename IN ('tool4py_calls', 'tool4py_format') "
            "AND schemaname = ANY (current_schemas(false))",
            {},
        )
        if count == 1:
            raise StoreError(f"{self.name} is not a tool4py store, or is damaged")
        return bool(count)

    def _is_outage(self, error: psycopg.Error) -> bool:
        """Whether an error may pass by itself, unlike a wrong password or database."""
        if not isinstance(error, _TEMPORARY):
            return False
        is_silent = isinstance(error, psycopg.errors.ConnectionTimeout)
        if is_silent or _REFUSED_FOR_NOW.search(str(error)):
            return True
        if error.sqlstate not in (None, _REFUSED_BY_POOLER):  # The login was accepted.
            return True
        ping = psycopg.pq.PGconn.ping(self._conninfo.encode())
        return ping in (psycopg.pq.Ping.NO_RESPONSE, psycopg.pq.Ping.REJECT)

    def _explain(self, error: Exception | None) -> str:
        return f"the store {self.name} cannot be used: {self._cause(error)}"

    def _cause(self, error: Exception | None) -> str:
        cause = " ".join(str(error).split())
        return cause.replace(self._password, "[redacted]") if self._password else cause


class _Connection:
    def __init__(self, opened: Opened, format: int, is_retry: bool) -> None:
        self._opened = opened
        self.format = format
        self.is_retry = is_retry
        self.has_written = False

    def query(self, sql: str, values: Mapping[str, object]) -> list[Any]:
        return self._opened.execute(_for_psycopg(sql), values or None).fetchall()

    def change(self, sql: str, values: Mapping[str, object]) -> int:
        count = self._opened.execute(_for_psycopg(sql), values or None).rowcount
        self.has_written |= count > 0
        return count

    def update_many(self, key: str, rows: Sequence[Mapping[str, object]]) -> None:
        changes = ", ".join(f"{name} = given.{name}" for name in rows[0] if name != key)
        self.change(
            f"UPDATE tool4py_calls SET {changes} "
            "FROM json_populate_recordset(CAST(NULL AS tool4py_calls), :rows) AS given "
            f"WHERE tool4py_calls.{key} = given.{key}",
            {"rows": json.dumps(rows)},
        )

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        # The lock lasts until the work's transaction ends.
        self._opened.execute("SELECT pg_advisory_xact_lock(%s)", [_SETUP_LOCK])
        yield

    def read_format(self) -> int:
        [[version]] = self.query("SELECT coalesce(max(version), 0) FROM tool4py_format", {})
        self.format = int(version)
        return self.format

    def write_format(self) -> None:
        self.change(f"UPDATE tool4py_format SET version = {FORMAT}", {})
        # Without figures for the new columns, the planner would not choose their indexes.
        self.change("ANALYZE tool4py_calls", {})


@functools.lru_cache(maxsize=256)
def _for_psycopg(sql: str) -> str:
    return re.sub(r":(\w+)", lambda name: _NOW if name[1] == "now" else f"%({name[1]})s", sql)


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
