import contextlib
import sqlite3
from pathlib import Path

from tool4py import Toolkit, tool
from tool4py._bundle.default_store import store_for
from tool4py._skills.manifest import read_manifest

FIXTURES = Path(__file__).parents[1] / "skills/fixtures"


@tool(requires_approval=True)
def pay() -> str:
    """Pay."""
    return "paid"


def test_new_bundles_leave_the_store_of_old_ones_in_its_format(tmp_path, monkeypatch):
    monkeypatch.delenv("TOOL4PY_STORE", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    formats = {}
    for bundle in ("version-2/stamps", "version-1/library"):
        store = store_for(read_manifest(FIXTURES / bundle))
        with Toolkit([pay], store=store) as toolkit:
            assert toolkit.sync.approve(toolkit.sync.call("pay", {}).suspension.ticket).ok
        with contextlib.closing(sqlite3.connect(store)) as connection:
            [[formats[Path(store).name]]] = connection.execute("PRAGMA user_version")
    assert formats == {"bundles.db": 1, "bundles-2.db": 2}
