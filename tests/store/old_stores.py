"""Stores as earlier releases wrote them."""

import contextlib
import sqlite3
from pathlib import Path

import psycopg

FIXTURES = Path(__file__).with_name("fixtures")


def connect(store):
    """A connection on which each statement is committed."""
    if store.startswith("postgresql://"):
        return psycopg.connect(store, autocommit=True, prepare_threshold=None)
    return contextlib.closing(sqlite3.connect(store, isolation_level=None))


def load(store, version):
    """Make an empty store into a fixture's."""
    with connect(store) as connection:
        if isinstance(connection, sqlite3.Connection):
            connection.executescript(_script(f"version-{version}.sqlite.sql"))
        else:
            connection.execute(_script(f"version-{version}.postgres.sql"))


def _script(name):
    return (FIXTURES / name).read_text("ascii")
