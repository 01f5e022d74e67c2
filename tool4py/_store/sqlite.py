"""The store in a SQLite file, or in memory."""

import os
import sqlite3
import threading
import time
import weakref
from typing import Any

from .._errors import DefinitionError, StoreError
from .backend import FORMAT, Row, too_new

MEMORY = ":memory:"
_APPLICATION_ID = int.from_bytes(b"t4py")
_HEADER_BYTES = 100
_TABLES = [
    """CREATE TABLE tool4py_calls (
        ticket TEXT PRIMARY KEY, scope TEXT NOT NULL, key TEXT, state TEXT NOT NULL,
        body TEXT NOT NULL, version INTEGER NOT NULL, changed REAL NOT NULL, UNIQUE (scope, key)
    )""",
    "CREATE INDEX tool4py_unsettled ON tool4py_calls (scope) WHERE state != 'done'",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
]
_SELECT = "SELECT ticket, scope, key, state, body, version, changed FROM tool4py_calls"


class SqliteStore:
    def __init__(self, path: str) -> None:
        self._path = path if path == MEMORY else os.path.abspath(os.path.expanduser(path))
        try:
            if path != MEMORY:
                self._claim_file()
            self._connect()
            self._prepare()
        except (sqlite3.OperationalError, OSError) as error:
            raise DefinitionError(f"the store {path} cannot be opened: {error}") from None
        except sqlite3.DatabaseError:
            raise self._not_a_store() from None

    def insert(self, row: Row) -> bool:
        values = row.ticket, row.scope, row.key, row.state, row.body, row.version, time.time()
        sql = "INSERT INTO tool4py_calls VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        return self._run(sql, *values)[1] == 1

    def replace(self, row: Row) -> bool:
        sql = (
            "UPDATE tool4py_calls SET state = ?, body = ?, version = ?, changed = ? "
            "WHERE ticket = ? AND version = ?"
        )
        values = row.state, row.body, row.version, time.time(), row.ticket, row.version - 1
        return self._run(sql, *values)[1] == 1

    def by_ticket(self, scope: str, ticket: str) -> Row | None:
        return next(iter(self._select("scope = ? AND ticket = ?", scope, ticket)), None)

    def by_key(self, scope: str, key: str) -> Row | None:
        return next(iter(self._select("scope = ? AND key = ?", scope, key)), None)

    def unsettled(self, scope: str) -> list[Row]:
        return self._select("scope = ? AND state != 'done' ORDER BY rowid", scope)

    def prune(self, age: float) -> int:
        sql = "DELETE FROM tool4py_calls WHERE state = 'done' AND changed <= ?"
        return self._run(sql, time.time() - age)[1]

    def _select(self, condition: str, *values: object) -> list[Row]:
        asked = time.time()  # Waiting for a lock must not make a lease look older.
        found, _ = self._run(f"{_SELECT} WHERE {condition}", *values)
        return [
            Row(ticket=t, scope=s, key=k, state=state, body=body, version=v, age=asked - changed)
            for t, s, k, state, body, v, changed in found
        ]

    def _run(self, sql: str, *values: object) -> tuple[list[Any], int]:
        try:
            if self._process != os.getpid() and self._path != MEMORY:
                self._connect()  # A connection must not be used across a fork.
            with self._lock:
                cursor = self._connection.execute(sql, values)
                return cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            raise StoreError(f"the store {self._path} cannot be used: {error}") from None

    def _claim_file(self) -> None:
        try:
            # It holds users' arguments and results.
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            # SQLite would take a one-byte file for an empty one, and write over it.
            if 0 < os.path.getsize(self._path) < _HEADER_BYTES:
                raise self._not_a_store() from None

    def _connect(self) -> None:
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(
            self._path, timeout=10, isolation_level=None, check_same_thread=False
        )
        self._process = os.getpid()
        weakref.finalize(self, self._connection.close).atexit = False

    def _prepare(self) -> None:
        if self._is_ready():
            return
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            if not self._is_ready():
                for statement in _TABLES:
                    self._connection.execute(statement)

    def _is_ready(self) -> bool:
        """Whether it is a store already, rather than empty."""
        owner, version, tables = self._connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != _APPLICATION_ID and (owner or version or tables):
            raise self._not_a_store()
        if version > FORMAT:
            raise DefinitionError(too_new(self._path, version))
        return bool(owner)

    def _not_a_store(self) -> DefinitionError:
        return DefinitionError(
            f"{self._path} is not a tool4py store, or is damaged; give the path of a new file"
        )
