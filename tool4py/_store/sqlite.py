"""The store's database as a SQLite file, or in memory."""

import contextlib
import os
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from .._errors import DefinitionError, StoreError
from .backend import FORMAT, NEW_COLUMNS, Connection, Spelling, new_indexes, too_new
from .operations import Progress

_T = TypeVar("_T")

MEMORY = ":memory:"
_TRY_SECONDS = 0.05
_APPLICATION_ID = int.from_bytes(b"t4py")
_HEADER_BYTES = 100
_SPELLING = Spelling(
    changed="changed",
    changed_now=":now",
    position="rowid",
    ordered="",
    walk="rowid",
    scope="scope",
    scope_value=str,
)
_TABLES = [
    f"""CREATE TABLE tool4py_calls (
        ticket TEXT PRIMARY KEY, scope TEXT NOT NULL, key TEXT, state TEXT NOT NULL,
        record TEXT NOT NULL, version INTEGER NOT NULL, changed REAL NOT NULL,
        {", ".join(NEW_COLUMNS)}, UNIQUE (scope, key)
    )""",
    "CREATE INDEX tool4py_unsettled ON tool4py_calls (scope) WHERE state != 'done'",
    *new_indexes(_SPELLING),
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
]


class SqliteDatabase:
    spelling = _SPELLING
    _process: int | None
    _close: Any

    def __init__(self, path: str) -> None:
        self.name = path if path == MEMORY else os.path.abspath(os.path.expanduser(path))
        self.location = object() if path == MEMORY else os.path.realpath(self.name)
        self._lock = threading.Lock()
        self._progress = Progress()
        with _forking:
            _opened.add(self)
        try:
            if path != MEMORY:
                self._claim_file()
            self._connect(format=FORMAT)
            self._keep_trying(self._prepare)
        except (sqlite3.OperationalError, OSError) as error:
            raise DefinitionError(f"the store {path} cannot be opened: {error}") from None
        except sqlite3.DatabaseError:
            raise self._not_a_store() from None

    @property
    def format(self) -> int:
        return self._connection.format

    def run(self, work: Callable[[Connection], _T], *, slow: bool = False) -> _T:
        try:
            return self._keep_trying(work)
        except sqlite3.Error as error:
            raise StoreError(f"the store {self.name} cannot be used: {error}") from None

    def close(self) -> None:
        if self.name != MEMORY and self._lock.acquire(timeout=_TRY_SECONDS):
            try:
                if self._process == os.getpid():
                    self._close()
                    self._process = None
            finally:
                self._lock.release()

    def _keep_trying(self, work: Callable[["_Connection"], _T]) -> _T:
        """Wait for a locked file in short tries, so that waiters neither queue nor block a fork."""
        with self._progress.patience() as patience:
            while True:
                try:
                    return self._try(work, min(patience.seconds_left, _TRY_SECONDS))
                except sqlite3.OperationalError as error:
                    if "locked" not in str(error) or not patience.seconds_left:
                        raise
                time.sleep(random.uniform(0, _TRY_SECONDS / 5))

    def _try(self, work: Callable[["_Connection"], _T], seconds: float) -> _T:
        if not self._lock.acquire(timeout=seconds):
            raise sqlite3.OperationalError("database is locked")
        try:
            if self._process != os.getpid() and self.name != MEMORY:
                self._connect(self.format)  # A connection must not be used across a fork.
            try:
                return work(self._connection)
            except sqlite3.OperationalError as error:
                # Another process may have migrated the store.
                if "body" not in str(error) or self._connection.read_format() == 1:
                    raise
                return work(self._connection)
        finally:
            self._lock.release()

    def _claim_file(self) -> None:
        try:
            # It holds users' arguments and results.
            os.close(os.open(self.name, os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            # SQLite would take a one-byte file for an empty one, and write over it.
            if 0 < os.path.getsize(self.name) < _HEADER_BYTES:
                raise self._not_a_store() from None

    def _connect(self, format: int) -> None:
        opened = sqlite3.connect(
            self.name, timeout=_TRY_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._connection = _Connection(opened, format, self._progress)
        self._process = os.getpid()
        self._close = weakref.finalize(self, opened.close)
        self._close.atexit = False

    def _prepare(self, connection: "_Connection") -> None:
        if not self._is_ready(connection):
            with connection.exclusive():
                if not self._is_ready(connection):
                    for statement in _TABLES:
                        connection.change(statement, {})
        connection.read_format()

    def _is_ready(self, connection: "_Connection") -> bool:
        """Whether it is a store already, rather than empty."""
        [(owner, version, tables)] = connection.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version",
            {},
        )
        if owner != _APPLICATION_ID and (owner or version or tables):
            raise self._not_a_store()
        if version > FORMAT:
            raise DefinitionError(too_new(self.name, version))
        return bool(owner)

    def _not_a_store(self) -> DefinitionError:
        return DefinitionError(
            f"{self.name} is not a tool4py store, or is damaged; give the path of a new file"
        )

    def pause(self) -> Callable[[], None]:
        """Wait until no statement runs, and return what lets them go on."""
        self._lock.acquire()
        return self._lock.release


class _Connection:
    is_retry = False

    def __init__(self, opened: sqlite3.Connection, format: int, progress: Progress) -> None:
        self._opened = opened
        self._progress = progress
        self.format = format

    def query(self, sql: str, values: Mapping[str, object]) -> list[Any]:
        return self._opened.execute(sql, {**values, "now": time.time()}).fetchall()

    def change(self, sql: str, values: Mapping[str, object]) -> int:
        count = self._opened.execute(sql, {**values, "now": time.time()}).rowcount
        if count > 0:
            self._progress.note_write()
        return count

    def update_many(self, key: str, rows: Sequence[Mapping[str, object]]) -> None:
        changes = ", ".join(f"{name} = :{name}" for name in rows[0] if name != key)
        self._opened.executemany(f"UPDATE tool4py_calls SET {changes} WHERE {key} = :{key}", rows)

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._opened:
            self._opened.execute("BEGIN EXCLUSIVE")
            yield

    def read_format(self) -> int:
        self.format = int(self.query("PRAGMA user_version", {})[0][0])
        return self.format

    def write_format(self) -> None:
        self.change(f"PRAGMA user_version = {FORMAT}", {})


# SQLite notes in the process's memory which files it has locked. A child that was forked during a
# statement would inherit that note, and find the file locked for ever.
_opened: "weakref.WeakSet[SqliteDatabase]" = weakref.WeakSet()
_forking = threading.Lock()
_paused: list[Callable[[], None]] = []


def _before_fork() -> None:
    _forking.acquire()
    _paused.extend(database.pause() for database in list(_opened))


def _after_fork() -> None:
    while _paused:
        _paused.pop()()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
