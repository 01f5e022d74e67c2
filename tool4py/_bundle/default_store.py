"""Where a bundle's script keeps its tickets: outside the bundle, which may be passed on."""

import contextlib
import os
import sqlite3
import tempfile
from pathlib import Path

from .._skills.manifest import Manifest
from .._store.backend import FORMAT

_STORE_OF_FORMAT_1 = f"""
BEGIN EXCLUSIVE;
CREATE TABLE tool4py_calls (
    ticket TEXT PRIMARY KEY, scope TEXT NOT NULL, key TEXT, state TEXT NOT NULL,
    body TEXT NOT NULL, version INTEGER NOT NULL, changed REAL NOT NULL, UNIQUE (scope, key)
);
CREATE INDEX tool4py_unsettled ON tool4py_calls (scope) WHERE state != 'done';
PRAGMA application_id = {int.from_bytes(b"t4py")};
PRAGMA user_version = 1;
COMMIT;
"""


def store_for(manifest: Manifest) -> str:
    """The store's location. Bundles run on several releases, so each format has its own file."""
    if chosen := os.environ.get("TOOL4PY_STORE"):
        return chosen
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    has_expiry = any("approval_ttl" in tool.settings for tool in manifest.tools)
    is_old = manifest.version == 1 and not has_expiry
    file = Path(state, "tool4py", "bundles.db" if is_old else f"bundles-{FORMAT}.db")
    # Only a call that waits needs the store, and that one will say what is wrong.
    with contextlib.suppress(OSError, sqlite3.Error):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if is_old and not file.exists():
            _create_for_any_release(file)
    return str(file)


def _create_for_any_release(file: Path) -> None:
    """Make a store that release 0.1 can open too."""
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        new = Path(scratch, "new")
        new.touch(mode=0o600)
        with contextlib.closing(sqlite3.connect(new)) as connection:
            connection.executescript(_STORE_OF_FORMAT_1)
        os.link(new, file)  # Another process sees the whole store, or none.
