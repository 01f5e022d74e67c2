"""The rows of a store, in either format and either database. Each method is atomic, and blocks."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

import attrs

from .._errors import StoreError
from .backend import FORMAT, NEW_COLUMNS, Connection, Database, Row, new_indexes, too_old

_BATCH = 250
# Format 1 has no column that says whether a call ever waited.
_NEVER_WAITED_IN_FORMAT_1 = '%"kind": null, "asked_there": null, "approved_by": null%'
_UNSETTLED = ("waiting", "outcome_unknown")


@attrs.frozen(kw_only=True)
class Selection:
    """Which tickets to read. A store may give more than these, but never fewer.

    Attributes:
        statuses: Their states in the queue.
        scope: The scope, as it is stored, that they are in or under. `None` means any.
        tool: The tool's name, as it is stored.
        text: Something that they hold.
    """

    statuses: Collection[str]
    scope: str | None = None
    tool: str | None = None
    text: str = ""


class Store:
    """The calls in a database. It knows their columns, and nothing of what their bodies mean.

    Raises:
        StoreError: From any method, if the store cannot be used now.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._sql = database.spelling

    def now(self) -> float:
        """The store's clock, in seconds since 1970."""
        return float(self.database.run(lambda db: db.query("SELECT :now", {}))[0][0])

    def read_format(self) -> int:
        return self.database.run(lambda db: db.read_format())

    def insert(self, row: Row) -> bool:
        """Add a row, unless its key is taken."""

        def sql(columns: dict[str, str]) -> str:
            columns |= {"ticket": ":ticket", "scope": ":scope", "key": ":key"}
            columns[self._sql.scope] = ":scope_value"
            return (
                f"INSERT INTO tool4py_calls ({', '.join(columns)}) "
                f"VALUES ({', '.join(columns.values())}) ON CONFLICT DO NOTHING"
            )

        return self._write(row, lambda db: sql(self._written_columns(db)))

    def replace(self, row: Row) -> bool:
        """Write a row, if the version before it is the stored one, and that has not expired."""

        def sql(db: Connection) -> str:
            changes = ", ".join(map(" = ".join, self._written_columns(db).items()))
            in_time = " AND (expires IS NULL OR expires > :now)" if db.format > 1 else ""
            return (
                f"UPDATE tool4py_calls SET {changes} "
                f"WHERE ticket = :ticket AND version = :version - 1{in_time}"
            )

        return self._write(row, sql)

    def _written_columns(self, db: Connection) -> dict[str, str]:
        names = ["state", "version"]
        names += [column.split()[0] for column in NEW_COLUMNS] if db.format > 1 else []
        columns = {name: f":{name}" for name in names}
        return columns | {_body(db): ":body", "changed": self._sql.changed_now}

    def _write(self, row: Row, sql: Callable[[Connection], str]) -> bool:
        values = attrs.asdict(row, recurse=False) | self._scope(row.scope)
        values |= _tenants(row.scope) if row.status else {"tenant": None, "subtenant": None}

        def write(db: Connection) -> bool:
            if row.needs_format_2 and db.format == 1 and db.read_format() == 1:
                raise StoreError(too_old(self.database.name, "this call"))
            if db.change(sql(db), values):
                return True
            # A claim's body names its owner, so no other process writes the same one.
            audit = " AND coalesce(audit, '') = :written_audit" if db.format > 1 else ""
            ours = (
                "SELECT 1 FROM tool4py_calls WHERE ticket = :ticket AND version = :version "
                f"AND state = :state AND {_body(db)} = :body{audit}"
            )
            return db.is_retry and bool(db.query(ours, values | {"written_audit": row.audit or ""}))

        return self.database.run(write)

    def by_ticket(self, scope: str | None, ticket: str) -> Row | None:
        """The row with this ticket, in one scope or in any."""
        rows = self._select(lambda _: "ticket = :ticket", {"ticket": ticket})
        return next((row for row in rows if scope in (None, row.scope)), None)

    def by_ticket_prefix(self, prefix: str) -> list[Row]:
        """The rows whose tickets start with these hexadecimal digits."""
        bounds = {"first": prefix.ljust(32, "0"), "last": prefix.ljust(32, "f")}
        return self._select(lambda _: "ticket BETWEEN :first AND :last", bounds)

    def by_key(self, scope: str, key: str) -> Row | None:
        condition = f"{self._sql.scope} = :scope_value AND key = :key"
        return next(
            iter(self._select(lambda _: condition, self._scope(scope) | {"key": key})), None
        )

    def unsettled(self, scope: str) -> list[Row]:
        """The rows that wait or run, the oldest first."""
        return self._select(
            lambda db: (
                f"{self._sql.scope} = :scope_value AND state != 'done' AND NOT {_is_spent(db)} "
                f"ORDER BY {self._sql.position}"
            ),
            self._scope(scope),
        )

    def running_since(self, age: float) -> list[Row]:
        """The running rows that have not changed for this many seconds."""
        return self._select(lambda _: self._is_stale, {"age": age})

    def may_be_behind(self, age: float) -> bool:
        """Whether `expire` or `running_since` may find a row. It takes one query for both."""
        sql = (
            "SELECT (SELECT min(expires) FROM tool4py_calls WHERE expires IS NOT NULL) <= :now "
            f"OR EXISTS (SELECT 1 FROM tool4py_calls WHERE {self._is_stale})"
        )
        return self.database.run(
            lambda db: db.format == 1 or bool(db.query(sql, {"age": age})[0][0])
        )

    @property
    def _is_stale(self) -> str:
        return f"state != 'done' AND state = 'running' AND {self._sql.changed} <= :now - :age"

    def tickets(
        self, wanted: Selection, after: int | None, limit: int, backwards: bool
    ) -> list[Row]:
        """Rows for the queue, in order of position."""
        position = self._sql.position
        order = f"ORDER BY {position}{' DESC' if backwards else ''} LIMIT :limit"

        def condition(db: Connection) -> str:
            parts = self._filters(db, wanted)
            if after is not None:
                parts.append(f"{position} {'<' if backwards else '>'} :after")
            if db.format == 1:
                parts += ["state != 'done'"] if set(wanted.statuses) <= set(_UNSETTLED) else []
                return f"{' AND '.join(parts or ['1 = 1'])} {order}"
            # One query for each status, since each is then read from an index, in order.
            each = (
                f"SELECT * FROM (SELECT ticket, {position} AS place FROM tool4py_calls "
                f"WHERE {' AND '.join([f'status = :status{n}', *parts])} {order}) AS page{n}"
                for n in range(len(wanted.statuses))
            )
            pages = f"({' UNION ALL '.join(each)}) AS pages {order.replace(position, 'place')}"
            return f"ticket IN (SELECT ticket FROM {pages}) {order}"

        statuses = {f"status{n}": status for n, status in enumerate(wanted.statuses)}
        values = _filter_values(wanted) | statuses | {"after": after, "limit": limit}
        return self._select(condition, values) if statuses else []

    def counts(self, scope: str | None) -> dict[str, int] | None:
        """The number of tickets with each status, or `None` if the format cannot say."""
        wanted = Selection(statuses=(), scope=scope)

        def count(db: Connection) -> dict[str, int] | None:
            if db.format == 1:
                return None
            condition = " AND ".join(["status IS NOT NULL", *self._filters(db, wanted)])
            sql = f"SELECT status, count(*) FROM tool4py_calls WHERE {condition} GROUP BY status"
            return dict(db.query(sql, _filter_values(wanted)))

        return self.database.run(count)

    def _filters(self, db: Connection, wanted: Selection) -> list[str]:
        parts = []
        if wanted.scope is not None:
            column = "subtenant" if "/" in wanted.scope else "tenant"
            parts += [f"{column} = :{column}"] if db.format > 1 else []
            parts.append("(scope = :scope OR substr(scope, 1, :length) = :above)")
        if wanted.tool is not None and db.format > 1:
            # No index serves an expression, which leaves SQLite with the subtenant's narrower one.
            parts.append("tool || '' = :tool" if "/" in (wanted.scope or "") else "tool = :tool")
        if wanted.text:
            columns = ["ticket", "scope", _body(db), *(["audit"] if db.format > 1 else [])]
            parts.append(f"({' OR '.join(f'lower({each}) LIKE :word' for each in columns)})")
        return parts

    def expire(self) -> None:
        """End the rows whose time has passed. They have no result, which says that they expired."""

        def work(db: Connection) -> bool:
            due = "SELECT ticket FROM tool4py_calls WHERE expires <= :now ORDER BY expires"
            if db.format == 1 and db.read_format() == 1:
                return False
            # Reading first spares a database that has nothing to expire from being locked.
            if not db.query(f"{due} LIMIT 1", {}):
                return False
            expired_at = self._sql.changed_now.replace(":now", "expires")
            db.change(
                "UPDATE tool4py_calls SET state = 'done', status = 'expired', "
                f"version = version + 1, changed = {expired_at}, expires = NULL "
                f"WHERE expires <= :now AND ticket IN ({due} LIMIT {_BATCH})",
                {},
            )
            return True

        while self.database.run(work):
            pass

    def prune(self, age: float) -> int:
        """Delete the rows that have been done, or lapsed without a ticket, for this long.

        The row of a call that was made by another stays until that one is done too.
        """
        walk, values = self._sql.walk, self._scope("") | {"before": self.now() - age}

        def delete_some(db: Connection) -> tuple[int, object]:
            rest = f"{walk} > :after" if "after" in values else "1 = 1"
            some = (
                f"SELECT {walk} AS step FROM tool4py_calls WHERE {rest} ORDER BY 1 LIMIT {_BATCH}"
            )
            [[last]] = db.query(f"SELECT max(step) FROM ({some}) AS some_rows", values)
            if last is None:
                return 0, None
            old = (
                f"{rest} AND {walk} <= :last "
                f"AND {self._sql.changed} <= :before AND (state = 'done' OR {_is_spent(db)})"
            )
            kept = _named("kept", _still_needed(db, old, values | {"last": last}))
            others = f" AND ticket NOT IN (:{', :'.join(kept)})" if kept else ""
            sql = f"DELETE FROM tool4py_calls WHERE {old}{others}"
            return db.change(sql, values | kept | {"last": last}), last

        total = 0
        while True:
            started = time.monotonic()
            count, values["after"] = self.database.run(delete_some)
            total += count
            if values["after"] is None:
                return total
            if count:
                time.sleep(min(time.monotonic() - started, 0.1))  # Other writers get their turn.

    def forget(self, scope: str) -> int:
        """Delete a scope's rows, unless any of them waits or runs."""

        def delete(db: Connection) -> int:
            ours, spent = (
                f"{self._sql.scope} = :scope_value",
                f"(state = 'done' OR {_is_spent(db)})",
            )
            unsettled = f"SELECT 1 FROM tool4py_calls WHERE {ours} AND NOT {spent}"
            sql = f"DELETE FROM tool4py_calls WHERE {ours} AND {spent} AND NOT EXISTS ({unsettled})"
            return db.change(sql, self._scope(scope))

        return self.database.run(delete, slow=True)

    def migrate(self, index: Callable[[str, str], tuple[str, str] | None]) -> bool:
        """Upgrade the store in one transaction, and say whether it needed that.

        Args:
            index: Gives the status and the tool of a row that is a ticket, from its state and body.
        """

        def upgrade(db: Connection) -> bool:
            with db.exclusive():
                if db.read_format() == FORMAT:
                    return False
                db.change("ALTER TABLE tool4py_calls RENAME COLUMN body TO record", {})
                for column in NEW_COLUMNS:
                    db.change(f"ALTER TABLE tool4py_calls ADD COLUMN {column}", {})
                self._fill_in(db, index)
                for statement in new_indexes(self._sql):
                    db.change(statement, {})
                db.write_format()
            db.format = FORMAT
            return True

        return self.database.run(upgrade, slow=True)

    def _fill_in(self, db: Connection, index: Callable[[str, str], tuple[str, str] | None]) -> None:
        walk, rest, last = self._sql.walk, "", None
        select = f"SELECT {walk}, scope, state, record FROM tool4py_calls"
        while rows := db.query(f"{select} {rest} ORDER BY 1 LIMIT {_BATCH}", {"last": last}):
            changes = [
                {walk: step, "status": found[0], "tool": found[1], **_tenants(scope)}
                for step, scope, state, body in rows
                if (found := index(state, body))
            ]
            if changes:
                db.update_many(walk, changes)
            rest, last = f"WHERE {walk} > :last", rows[-1][0]

    def _scope(self, scope: str) -> dict[str, object]:
        return {"scope_value": self._sql.scope_value(scope), "spent": _NEVER_WAITED_IN_FORMAT_1}

    def _select(self, condition: Callable[[Connection], str], values: dict[str, Any]) -> list[Row]:
        def select(db: Connection) -> Sequence[Any]:
            newer = "audit, status, tool, expires" if db.format > 1 else "NULL, NULL, NULL, NULL"
            columns = f"ticket, scope, key, state, {_body(db)}, version, {newer}"
            times = f"{self._sql.position}, {self._sql.changed}, :now"
            return db.query(
                f"SELECT {columns}, {times} FROM tool4py_calls WHERE {condition(db)}", values
            )

        return [_as_row(*found) for found in self.database.run(select)]


def _as_row(*found: Any) -> Row:
    *columns, expires, position, changed, now = found
    names = ("ticket", "scope", "key", "state", "body", "version", "audit", "status", "tool")
    return Row(
        **dict(zip(names, columns, strict=True)),
        expires=expires,
        position=position,
        age=now - changed,
        is_overdue=expires is not None and expires <= now,
    )


def _body(db: Connection) -> str:
    return "body" if db.format == 1 else "record"


def _is_spent(db: Connection) -> str:
    """The condition for a keyed call that lapsed, and for which nobody waits."""
    return f"(state = 'lapsed' AND {'body LIKE :spent' if db.format == 1 else 'status IS NULL'})"


def _still_needed(db: Connection, condition: str, values: dict[str, object]) -> list[str]:
    """The tickets of those among some rows whose parent call has not ended."""
    if db.format == 1:
        return []
    sql = f"SELECT ticket, audit FROM tool4py_calls WHERE {condition} AND audit LIKE :child"
    rows = db.query(sql, values | {"child": '%"parent": "%'})
    parents = {ticket: json.loads(audit).get("parent") for ticket, audit in rows}
    if not (named := _named("parent", set(parents.values()))):
        return []
    sql = f"SELECT ticket, state FROM tool4py_calls WHERE ticket IN (:{', :'.join(named)})"
    unfinished = {ticket for ticket, state in db.query(sql, named) if state != "done"}
    return [ticket for ticket, parent in parents.items() if parent in unfinished]


def _named(stem: str, values: Collection[object]) -> dict[str, object]:
    return {f"{stem}{number}": value for number, value in enumerate(values)}


def _tenants(scope: str) -> dict[str, str | None]:
    """Short stand-ins for a scope's first segment and its first two. It is stored as JSON text."""

    def stand_in(count: int) -> str:
        return hashlib.sha256("/".join(segments[:count]).encode()).hexdigest()[:16]

    segments = scope[1:-1].split("/")
    return {"tenant": stand_in(1), "subtenant": stand_in(2) if len(segments) > 1 else None}


def _filter_values(wanted: Selection) -> dict[str, object]:
    # Stored text has escapes for all but ASCII, so only a plain word of it is looked for there.
    word = max(re.findall("[a-z0-9]+", wanted.text.lower()), key=len, default="")
    values: dict[str, object] = {"tool": wanted.tool, "word": f"%{word}%"}
    if wanted.scope is None:
        return values
    above = f"{wanted.scope[:-1]}/"
    scope = {"scope": wanted.scope, **_tenants(wanted.scope)}
    return values | scope | {"above": above, "length": len(above)}
