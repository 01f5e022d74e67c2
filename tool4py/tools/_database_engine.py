"""Connections that are read-only and limited in time, by each database's own means."""

import logging
import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import attrs

from tool4py import DefinitionError, ToolError
from tool4py.extend import redact, require

from ._database_sqlite import refuse_unknown_names
from ._database_text import decode, decode_postgres_text

_DRIVERS = {
    "sqlite": "sqlite",
    "sqlite+pysqlite": "sqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "postgresql+psycopg": "postgresql+psycopg",
}
# Their arguments name things, never settings. Full-text tables ask for data_version themselves,
# and ALTER TABLE asks for quick_check when it adds a column with a constraint.
_PRAGMAS = frozenset(
    {
        "table_info",
        "table_xinfo",
        "foreign_key_list",
        "index_list",
        "index_info",
        "data_version",
        "database_list",
        "quick_check",
    }
)
_QUERY = re.compile(r"\s*(select|values|table)\b", re.IGNORECASE)
_WITH = re.compile(r"(\s|--.*\n|/\*([^*]|\*(?!/))*\*/)*with\b", re.IGNORECASE)
_CHANGES = ("INSERT", "UPDATE", "DELETE", "MERGE")
_BATCH = 1000


@attrs.frozen
class FetchedRows:
    """Some of a statement's rows, and how many it changed."""

    columns: list[str]
    rows: list[Sequence[Any]]
    changed: int | None = None


class Database:
    """A SQLite or PostgreSQL database. Each use has a connection of its own."""

    def __init__(self, url: str, *, allow_writes: bool, timeout: float) -> None:
        self.sqlalchemy = require("sqlalchemy", "database")
        if not 0 < timeout < math.inf:
            raise DefinitionError("statement_timeout must be a positive number of seconds")
        try:
            parsed = self.sqlalchemy.make_url(url)
        except (self.sqlalchemy.exc.ArgumentError, ValueError):
            # Raised below, so that the parser's message, which may quote the URL, is not chained.
            parsed = None
        if parsed is None or "@" in (parsed.host or ""):
            raise DefinitionError(
                "the database URL cannot be read: write sqlite:///shop.db or "
                "postgresql://user:password@host/shop, with the password percent-encoded"
            )
        if parsed.drivername not in _DRIVERS:
            raise DefinitionError(
                f"read-only access and a timeout cannot be enforced on {parsed.drivername}: "
                "use a sqlite:// or postgresql:// URL"
            )
        parsed = parsed.set(drivername=_DRIVERS[parsed.drivername])
        self.is_sqlite: bool = parsed.drivername == "sqlite"
        self.allow_writes = allow_writes
        self.timeout = timeout
        self.password = str(parsed.query.get("password") or parsed.password or "")
        self._driver = require("sqlite3" if self.is_sqlite else "psycopg", "database")
        options: dict[str, Any]
        if self.is_sqlite:
            path = Path(parsed.database or "").absolute()
            if not path.is_file():
                raise DefinitionError(f"there is no SQLite file at {path}")
            mode = "rw" if allow_writes else "ro"
            parsed = parsed.set(database=path.as_uri(), query={"uri": "true", "mode": mode})
            options = {"timeout": timeout}
        else:
            options = {"connect_timeout": math.ceil(timeout)}
        # With no pool, nothing that one call sets or locks can reach the next.
        self._engine = self.sqlalchemy.create_engine(
            parsed, poolclass=self.sqlalchemy.NullPool, connect_args=options
        )
        # Ahead of SQLAlchemy's own listener, which reads the server's version as text.
        self.sqlalchemy.event.listen(self._engine, "connect", self._set_decoding, insert=True)

    @contextmanager
    def connect(self, *, writable: bool = False) -> Iterator[Any]:
        """Give a guarded SQLAlchemy connection, which is rolled back unless it was committed."""
        try:
            connection = self._engine.connect()
        except self.sqlalchemy.exc.DBAPIError as error:
            self._log_connection_error(error.orig)
            raise ToolError(
                "The database cannot be reached, or refused the login.",
                code="unavailable",
                suggestion="Tell the user. The cause is in the host's log.",
            ) from None
        try:
            with connection:
                guard = self._guard_sqlite if self.is_sqlite else self._guard_postgres
                guard(connection.connection.driver_connection, writable)
                yield connection
        except self.sqlalchemy.exc.DBAPIError as error:
            raise self.as_tool_error(error.orig) from None
        except (self._driver.Error, OverflowError, UnicodeError) as error:
            raise self.as_tool_error(error) from None

    def run(self, sql: str, values: Sequence[Any], start: int, stop: int) -> FetchedRows:
        """Run one statement, and fetch its rows from start up to stop."""
        # Each page runs the statement again, so a later one would repeat its changes.
        writable = self.allow_writes and not start
        with self.connect(writable=writable) as connection:
            # The driver binds, as SQLAlchemy's text() would take the :1 in '{"a":1}' for a name.
            raw = connection.connection.driver_connection
            if not (self.is_sqlite or self.allow_writes):
                _refuse_superuser(raw)
            if self.is_sqlite:
                fetched = self._run_sqlite(raw, sql, values, start, stop)
            elif self.allow_writes and not _QUERY.match(sql):
                fetched = self._run_with_client_cursor(raw, sql, values, start, stop)
            else:
                fetched = self._run_with_server_cursor(raw, sql, values, start, stop)
            if writable:
                raw.commit()
            return fetched

    def _run_sqlite(
        self, raw: Any, sql: str, values: Sequence[Any], start: int, stop: int
    ) -> FetchedRows:
        named = {str(place): value for place, value in enumerate(values, 1)}
        refuse_unknown_names(raw, sql, named)
        # The driver goes by the first word: after WITH it neither begins nor counts a change.
        if starts_with_cte := _WITH.match(sql):
            raw.execute("BEGIN")
        with closing(raw.cursor()) as cursor:
            cursor.execute(sql, named)
            columns = [column[0] for column in cursor.description or ()]
            rows = list(islice(cursor, start, stop))
            is_change = cursor.rowcount >= 0
        # SQLite has the count once the statement is closed, even with rows left unfetched.
        [changed] = raw.execute("SELECT changes()").fetchone()
        if starts_with_cte:
            is_change = changed or not columns
        return FetchedRows(columns, rows, changed if is_change else None)

    def _run_with_client_cursor(
        self, raw: Any, sql: str, values: Sequence[Any], start: int, stop: int
    ) -> FetchedRows:
        with self._driver.RawCursor(raw) as cursor:
            # PostgreSQL refuses to prepare more than one statement.
            cursor.execute(sql, values, prepare=True)
            changed = cursor.rowcount if (cursor.statusmessage or "").startswith(_CHANGES) else None
            if cursor.description is None:
                return FetchedRows([], [], changed)
            columns = [column[0] for column in cursor.description]
            return FetchedRows(columns, list(islice(cursor, start, stop)), changed)

    def _run_with_server_cursor(
        self, raw: Any, sql: str, values: Sequence[Any], start: int, stop: int
    ) -> FetchedRows:
        deadline = time.monotonic() + self.timeout

        def rows() -> Iterator[Sequence[Any]]:
            for done in range(0, stop, _BATCH):
                # Each fetch is timed by itself, and the query may have changed the setting.
                _limit_postgres(raw, deadline - time.monotonic())
                batch = cursor.fetchmany(min(_BATCH, stop - done))
                yield from batch
                if len(batch) < _BATCH:
                    return

        # A cursor on the server holds exactly one query, and computes only what is fetched.
        with self._driver.RawServerCursor(raw, "result") as cursor:
            cursor.execute(sql, values)
            columns = [column[0] for column in cursor.description or ()]
            return FetchedRows(columns, list(islice(rows(), start, None)))

    def _set_decoding(self, raw: Any, _record: object) -> None:
        if self.is_sqlite:
            raw.text_factory = decode
        else:
            decode_postgres_text(self._driver, raw)

    def _guard_sqlite(self, raw: Any, writable: bool) -> None:
        sqlite = self._driver

        def authorize(action: int, name: str | None, *_: object) -> Any:
            # ATTACH, which VACUUM INTO also uses, opens other files even on a read-only connection.
            if action == sqlite.SQLITE_ATTACH or (
                action == sqlite.SQLITE_PRAGMA and (name or "").lower() not in _PRAGMAS
            ):
                return sqlite.SQLITE_DENY
            return sqlite.SQLITE_OK

        raw.execute("PRAGMA foreign_keys = ON" if writable else "PRAGMA query_only = ON")
        raw.set_authorizer(authorize)
        deadline = time.monotonic() + self.timeout
        raw.set_progress_handler(lambda: time.monotonic() > deadline, 1000)

    def _guard_postgres(self, raw: Any, writable: bool) -> None:
        raw.read_only = not writable
        _limit_postgres(raw, self.timeout)

    def _log_connection_error(self, error: BaseException) -> None:
        # This goes straight to the log, so no toolkit redacts it.
        reason = redact([self.password], str(error))
        logging.getLogger("tool4py").error("no database connection: %s", reason)

    def as_tool_error(self, error: BaseException) -> ToolError:
        """What to tell the model of a driver's error."""
        if getattr(error, "sqlstate", None) == "57014" or str(error) == "interrupted":
            return ToolError(
                f"The statement was stopped after {self.timeout:g} seconds.",
                code="timeout",
                suggestion="Make it cheaper: filter earlier, or join fewer tables.",
            )
        if isinstance(error, UnicodeError):
            return ToolError(
                f"The statement or a column's name does not fit the database's encoding: {error}",
                code="sql_error",
                suggestion="Send text as a parameter, and give the columns ASCII names with AS.",
            )
        allowed = "one SELECT: the database is read-only"
        if self.allow_writes:
            allowed = "one statement, which with an offset may only read"
        # The quoted line is of the cursor's declaration, which the model did not write.
        message = re.sub(r"\nLINE \d+:.*\n *\^", "", str(error))
        return ToolError(
            f"The database refused the statement: {message}",
            code="sql_error",
            suggestion=f"Send {allowed}. Check names with describe_database, "
            "and give a parameter for each of $1, $2 and so on.",
        )


def _refuse_superuser(raw: Any) -> None:
    # A read-only transaction does not stop such a role's functions, such as lo_export.
    found = raw.execute("SELECT 1 FROM pg_roles WHERE rolsuper AND pg_has_role(oid, 'member')")
    if found.fetchone():
        raise ToolError(
            "The database login is a superuser, which PostgreSQL cannot keep read-only.",
            code="unavailable",
            suggestion="Tell the user to connect as a role that is only granted SELECT.",
        )


def _limit_postgres(raw: Any, seconds: float) -> None:
    # Zero would mean no limit.
    raw.execute(f"SET statement_timeout = {max(1, round(seconds * 1000))}")
