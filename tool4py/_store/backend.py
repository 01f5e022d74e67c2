"""What a store needs of its database, and the rows that it keeps there."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

import attrs

_T = TypeVar("_T")

FORMAT = 2
NEW_COLUMNS = (
    "audit text",
    "status text",
    "tool text",
    "tenant text",
    "subtenant text",
    "expires double precision",
)
"""The columns that format 2 added. It also renamed ``body``, so that a 0.1 process that is still
running fails, and does not run a call that has expired or been edited."""


@attrs.frozen(kw_only=True)
class Row:
    """One call that has a ticket or a key. All of its text is ASCII, without NUL.

    Attributes:
        ticket: Unique in the store.
        key: Unique in the scope, unless it is `None`.
        state: ``waiting``, ``running``, ``lapsed`` or ``done``.
        body: What format 1 keeps of the call.
        version: Goes up with each change.
        audit: What only format 2 keeps.
        status: Its state in the queue, or `None` if it has never waited.
        tool: The tool's name, for the queue to select by.
        expires: While it can expire, the time at which it does. After that it cannot be replaced.
        needs_format_2: Whether it would be wrong without its `audit`. This is not stored.
        age: Seconds since the last change, by the store's clock. It is not written.
        is_overdue: Whether `expires` has passed, by the store's clock. It is not written.
        position: Its place in the order of insertion. It is not written.
    """

    ticket: str
    scope: str
    key: str | None
    state: str
    body: str
    version: int = 0
    audit: str | None = None
    status: str | None = None
    tool: str | None = None
    expires: float | None = None
    needs_format_2: bool = attrs.field(default=False, eq=False)
    age: float = attrs.field(default=0, eq=False)
    is_overdue: bool = attrs.field(default=False, eq=False)
    position: int = attrs.field(default=0, eq=False)


class Connection(Protocol):
    """A database's connection, for one piece of work. Values are named, as in ``:ticket``.

    In any statement, ``:now`` is the store's clock, in seconds since 1970.

    Attributes:
        format: The format that the store had when it was last looked at.
        is_retry: Whether an earlier try at this work may have been committed, and its answer lost.
    """

    format: int
    is_retry: bool

    def query(self, sql: str, values: Mapping[str, object]) -> list[Any]:
        """Run a statement, and return its rows."""

    def change(self, sql: str, values: Mapping[str, object]) -> int:
        """Run a statement, and count the rows it changed. It is durable once the work returns."""

    def update_many(self, key: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Set the same columns of some rows, each found by its `key`, inside `exclusive`."""

    def exclusive(self) -> AbstractContextManager[object]:
        """A transaction during which nobody else uses the store."""

    def read_format(self) -> int:
        """Look at the store's format again, and return it."""

    def write_format(self) -> None:
        """Mark the store as having the newest format, inside `exclusive`."""


@attrs.frozen(kw_only=True)
class Spelling:
    """The pieces of SQL in which the databases differ.

    Attributes:
        changed: The time of a row's last change, in seconds since 1970.
        changed_now: The value to give the column ``changed``.
        position: The column that has the order of insertion.
        ordered: What to add to an index's columns, for it to be in that order.
        walk: An indexed column, by which to go through all rows.
        scope: The indexed column by which a scope is found.
        scope_value: The value of that column for a scope.
    """

    changed: str
    changed_now: str
    position: str
    ordered: str
    walk: str
    scope: str
    scope_value: Callable[[str], object]


class Database(Protocol):
    """SQLite or PostgreSQL.

    Attributes:
        name: What messages call it. It holds no password.
        location: What is equal for two objects that open the same store.
        format: The store's format, or `None` if its server has not answered yet.
    """

    name: str
    location: object
    spelling: Spelling

    @property
    def format(self) -> int | None: ...

    def close(self) -> None:
        """Close the connections that are not in use, without waiting. Later work opens others."""

    def run(self, work: Callable[[Connection], _T], *, slow: bool = False) -> _T:
        """Do some work, from any thread. It is tried again while that may help, and is wanted.

        Args:
            slow: Whether the work may rightly take minutes.

        Raises:
            StoreError: The store cannot be used now.
        """


def new_indexes(spelling: Spelling) -> list[str]:
    """The indexes that format 2 added."""
    on, tickets = "ON tool4py_calls", "WHERE status IS NOT NULL"
    return [
        f"CREATE INDEX tool4py_by_status {on} (status{spelling.ordered}) {tickets}",
        f"CREATE INDEX tool4py_by_tenant {on} (tenant, status{spelling.ordered}) {tickets}",
        f"CREATE INDEX tool4py_by_subtenant {on} (subtenant, status{spelling.ordered}) "
        f"{tickets} AND subtenant IS NOT NULL",
        f"CREATE INDEX tool4py_by_tool {on} (tool, status{spelling.ordered}) {tickets}",
        f"CREATE INDEX tool4py_by_tenant_and_tool {on} (tenant, tool, status{spelling.ordered}) "
        f"{tickets}",
        f"CREATE INDEX tool4py_expiring {on} (expires) WHERE expires IS NOT NULL",
        f"CREATE INDEX tool4py_running {on} (changed) WHERE state = 'running'",
    ]


def too_new(name: str, version: int) -> str:
    return (
        f"the store {name} has format {version}, from a newer tool4py; this one reads formats up "
        f"to {FORMAT}, so upgrade it"
    )


def too_old(name: str, feature: str) -> str:
    return (
        f"{feature} needs a store of format {FORMAT}, and {name} has format 1; once no process "
        "runs tool4py 0.1 on it, upgrade it with `tool4py tickets migrate`"
    )
