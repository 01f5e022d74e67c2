import anyio
import pytest
from temporalio import activity

from tool4py import DefinitionError, Emitter, Hook, Toolkit, injected, tool
from tool4py.temporal import serve

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["trio"])]


@pytest.fixture
def beats(monkeypatch):
    """The heartbeat timeout, in seconds, at each heartbeat."""
    beats, send = [], activity.heartbeat

    def heartbeat(*details):
        beats.append(activity.info().heartbeat_timeout.total_seconds())
        send(*details)

    monkeypatch.setattr(activity, "heartbeat", heartbeat)
    return beats


async def test_between_heartbeats_only_new_progress_is_sent(remote, beats):
    heard = anyio.Event()

    class Listener(Hook):
        def on_progress(self, call, progress):
            heard.set()

    @tool
    async def export(progress: Emitter = injected()) -> None:
        progress.emit("started")
        await heard.wait()
        await anyio.sleep(1)

    async with remote(Toolkit([export]), heartbeat=600) as skill:
        assert (await Toolkit([skill], hooks=[Listener()]).call("export")).ok
    assert beats == [1800]


async def test_a_worker_keeps_within_the_timeout_that_its_caller_set(remote, beats, monkeypatch):
    @tool
    async def wait() -> None:
        while not beats:
            await anyio.sleep(0.01)

    monkeypatch.setattr("tool4py.temporal._caller._LOST_SECONDS", 3)
    async with remote(Toolkit([wait]), heartbeat=0.1) as skill:
        toolkit = Toolkit([skill])
    async with remote(Toolkit([wait]), heartbeat=600):
        assert (await toolkit.call("wait")).ok
    assert beats[0] == 3


@pytest.mark.parametrize("heartbeat", [0, float("nan"), float("inf"), "3"])
async def test_a_heartbeat_out_of_range_is_refused(temporal, heartbeat):
    with pytest.raises(DefinitionError, match="heartbeat must be"):
        await serve(Toolkit(), temporal.address, heartbeat=heartbeat)
