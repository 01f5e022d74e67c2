import anyio
import pytest

from tests.store.old_stores import load
from tool4py import SchemaTool, Toolkit, tool
from tool4py._store import store as module
from tool4py._store.locations import open_store


@tool(read_only=True, timeout=0.01)
async def look() -> None:
    await anyio.sleep_forever()


@pytest.mark.parametrize("format", [1, 2])
def test_a_keyed_call_that_timed_out_is_not_read_by_pending_and_is_pruned(store, format):
    if format == 1:
        load(store, 1)
    toolkit = Toolkit([look], store=store, scope="s").sync
    toolkit.prune(0)
    assert toolkit.call("look", key="k").error.code == "timeout"
    assert open_store(store).unsettled('"s"') == []
    assert [toolkit.prune(60), toolkit.prune(0), toolkit.prune(0)] == [0, 1, 0]


def test_others_write_between_the_batches_of_a_pruning(store, monkeypatch):
    monkeypatch.setattr(module, "_BATCH", 4)
    toolkit = Toolkit([SchemaTool("pay", "", {}, len)], store=store).sync
    for n in range(10):
        toolkit.call("pay", key=str(n))
    opened, between = open_store(store), []
    run = opened.database.run

    def run_and_call(work):
        value = run(work)
        if isinstance(value, tuple) and value[0]:
            between.append((value[0], toolkit.call("pay", key=f"new {len(between)}").ok))
        return value

    monkeypatch.setattr(opened.database, "run", run_and_call)
    assert opened.prune(0) == sum(count for count, _ in between) == 10
    assert all(count <= 4 and ok for count, ok in between)
    assert toolkit.prune(0) == len(between)
