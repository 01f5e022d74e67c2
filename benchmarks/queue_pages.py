"""A page of the queue among 200,000 records, and what pruning and migrating them cost.

Run it as ``python -m benchmarks.queue_pages``. It starts a PostgreSQL server of its own, as the
tests do.
"""

import contextlib
import hashlib
import json
import random
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psycopg

from tests.servers import Postgres
from tool4py import SchemaTool, TicketQueue, Toolkit
from tool4py._store.store import _tenants
from tool4py._toolkit.queue import migrate

RECORDS = 200_000
FORMAT_1 = Path(__file__).parent.parent / "tests/store/fixtures"
PAGES: dict[str, dict[str, Any]] = {
    "Waiting": {},
    "Every state": {"state": None},
    "Every state, the newest first": {"state": None, "newest_first": True},
    "A large tenant": {"state": None, "scope_prefix": "acme"},
    "A small tenant": {"state": None, "scope_prefix": "shop7"},
    "One user of the large tenant": {"state": None, "scope_prefix": "acme/user7"},
    "A common tool": {"state": None, "tool": "refund"},
    "A rare tool": {"state": None, "tool": "close_account"},
    "The large tenant and the rare tool": {
        "state": None,
        "scope_prefix": "acme",
        "tool": "close_account",
    },
    "A small tenant and the common tool": {
        "state": None,
        "scope_prefix": "shop7",
        "tool": "refund",
    },
    "One user and the common tool": {"state": None, "scope_prefix": "acme/user7", "tool": "refund"},
}


def toolkit_on(store: str) -> Toolkit:
    names = ("refund", "close_account")
    gated = [SchemaTool(name, "", {}, len, requires_approval=True) for name in names]
    return Toolkit([*gated, SchemaTool("pay", "", {}, len)], store=store)


def connect(store: str) -> Any:
    is_url = store.startswith("postgresql://")
    return contextlib.closing(psycopg.connect(store) if is_url else sqlite3.connect(store))


def fill(store: str, count: int) -> list[str]:
    """Make a ticket of each kind through the API, and copy their rows. Return the tickets."""
    toolkit = toolkit_on(store).sync
    for name in ("refund", "close_account"):
        arguments = {"order": "A-1042", "cents": 1250, "reason": "It arrived damaged."}
        _, done, denied = (toolkit.call(name, arguments).suspension.ticket for _ in range(3))
        toolkit.approve(done, by="bo")
        toolkit.deny(denied, "It is too late.", by="bo")
    chance, rows = random.Random(0), []
    with connect(store) as connection:
        is_sqlite = isinstance(connection, sqlite3.Connection)
        order = "rowid" if is_sqlite else "position"
        cursor = connection.execute(f"SELECT * FROM tool4py_calls ORDER BY {order}")
        names = [column[0] for column in cursor.description]
        models = [dict(zip(names, row, strict=True)) for row in cursor]
        names = [name for name in names if name != "position"]
        weights = [tool * state for tool in (499, 1) for state in (1, 8, 1)]
        for model in chance.choices(models, weights, k=count):
            tenant = "acme" if chance.random() < 0.5 else f"shop{chance.randrange(500)}"
            scope = json.dumps(f"{tenant}/user{chance.randrange(500)}")
            row = model | _tenants(scope) | {"ticket": chance.randbytes(16).hex(), "scope": scope}
            row["scope_digest"] = hashlib.sha256(scope.encode()).digest()
            rows.append([row[name] for name in names])
        connection.execute("DELETE FROM tool4py_calls")
        table = f"tool4py_calls ({', '.join(names)})"
        if is_sqlite:
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})", rows)
        else:
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            connection.execute("ANALYZE tool4py_calls")  # Autovacuum would, within a minute.
        connection.commit()
    return [row[0] for row in rows]


def time_page(queue: TicketQueue, **query: Any) -> str:
    times = []
    for _ in range(30):
        started = time.perf_counter()
        page = queue.sync.list(**query)
        times.append((time.perf_counter() - started) * 1000)
    return f"{len(page):3} in {min(times):5.1f} ms (median {statistics.median(times):5.1f})"


def time_pruning(store: str) -> str:
    toolkit, times = toolkit_on(store).sync, []
    with ThreadPoolExecutor(1) as pool:
        began = time.perf_counter()
        pruning = pool.submit(toolkit.prune, 0)
        while not pruning.done():
            started = time.perf_counter()
            assert toolkit.call("pay", key=str(len(times))).ok
            times.append((time.perf_counter() - started) * 1000)
            time.sleep(0.01)
    return (
        f"pruned {pruning.result():,} in {time.perf_counter() - began:.1f} s; a keyed call "
        f"meanwhile took {statistics.median(times):.0f} ms, and at most {max(times):.0f} ms"
    )


def time_migration(store: str, kind: str) -> str:
    script = (FORMAT_1 / f"version-1.{kind}.sql").read_text("ascii")
    with connect(store) as connection:
        (connection.executescript if kind == "sqlite" else connection.execute)(script)
        connection.execute("DELETE FROM tool4py_calls")
        connection.commit()
    fill(store, RECORDS)
    started = time.perf_counter()
    migrate(store)
    return f"migrated {RECORDS:,} in {time.perf_counter() - started:.1f} s"


def measure(kind: str, store: str, old_store: str) -> None:
    deep = fill(store, RECORDS)[RECORDS // 2]
    queue = TicketQueue(store)
    for name, query in PAGES.items():
        first, later = time_page(queue, **query), time_page(queue, **query, after=deep)
        print(f"{kind:9}{name:36}first {first}, after 100,000 {later}", flush=True)
    print(f"{kind:9}{time_pruning(store)}")
    print(f"{kind:9}{time_migration(old_store, kind)}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure("sqlite", f"{folder}/calls.db", f"{folder}/old.db")
    with Postgres() as server:
        with psycopg.connect(server.url) as connection:
            connection.execute("CREATE SCHEMA old")
        measure("postgres", server.url, f"{server.url}?options=-csearch_path%3Dold")


if __name__ == "__main__":
    main()
