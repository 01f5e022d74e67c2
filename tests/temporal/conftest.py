import contextlib
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from tests.servers import Temporal
from tool4py.temporal import connect, serve


@pytest.fixture(scope="session")
def temporal(needs):
    needs(shutil.which("temporal"), "Temporal's command line is not installed")
    with Temporal() as server:
        yield server


@pytest.fixture
def queue():
    return f"test-{os.urandom(8).hex()}"


@pytest.fixture
def remote(temporal, queue):
    """Serve a toolkit, and give the skill that a caller gets."""

    @contextlib.asynccontextmanager
    async def remote(toolkit, concurrency=16, heartbeat=3, address=temporal.address, **options):
        async with anyio.create_task_group() as tasks:
            work = functools.partial(
                serve, task_queue=queue, concurrency=concurrency, heartbeat=heartbeat
            )
            tasks.start_soon(work, toolkit, address)
            async with connect(address, task_queue=queue, **options) as skill:
                yield skill
            tasks.cancel_scope.cancel()

    return remote


class Fleet:
    """Workers in processes of their own, whose tools note their effects in one file."""

    def __init__(self, address, queue, folder):
        self.workers = []
        self._effects = folder / "effects"
        self._effects.touch()
        target = Path(__file__).with_name("fleet_tools.py")
        self._command = ["worker", target, "--temporal", address, "--task-queue", queue]

    def start(self, *options):
        command = [sys.executable, "-m", "tool4py", *self._command, *options]
        self.workers.append(subprocess.Popen(command, env={**os.environ, "EFFECTS": self._effects}))
        return self.workers[-1]

    def effects(self):
        """Each is the process, the tool and its number."""
        return [tuple(line.split()) for line in self._effects.read_text().splitlines()]


@pytest.fixture
def fleet(temporal, queue, tmp_path):
    fleet = Fleet(temporal.address, queue, tmp_path)
    yield fleet
    for worker in fleet.workers:
        worker.kill()
        worker.wait()
