"""Servers on real releases of the SDK. `.ci/run` shows how to install the old ones."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tool4py import Hook, Toolkit
from tool4py.mcp import connect

pytestmark = [pytest.mark.extended, pytest.mark.anyio]
COMMAND = [sys.executable, str(Path(__file__).with_name("sdk_server.py"))]


@pytest.fixture
def anyio_backend():
    return "trio"


@pytest.fixture
def env(release, needs):
    if release == "current":
        return {}
    folder = os.environ.get("TOOL4PY_OLD_MCP")
    needs(folder, "TOOL4PY_OLD_MCP does not name a folder with old releases of the MCP SDK")
    # The folder of 1.12 also has the packages that both depend on.
    return {"PYTHONPATH": os.pathsep.join(f"{folder}/{each}" for each in (release, "1.12"))}


class Reports(Hook, list):
    def on_progress(self, call, progress):
        self.append((progress.done, progress.total))


async def assert_adds(toolkit, has_progress=True):
    result = await toolkit.call("add", {"a": "2", "b": 3}, hooks=[reports := Reports()])
    assert result.text == "5"
    assert list(reports) == [(1, 2), (2, 2)] or not has_progress


@pytest.mark.parametrize("release", ["1.6", "1.12", "current"])
async def test_a_process_is_used_also_after_a_timeout(env):
    async with connect(COMMAND, env=env) as skill:
        skill.tools[1].timeout = 0.2
        toolkit = Toolkit([skill])
        await assert_adds(toolkit)
        assert (await toolkit.call("greet")).data == "Hello"
        assert toolkit.describe()[-1].output_schema is None
        assert (await toolkit.call("stall")).error.code == "timeout"
        await assert_adds(toolkit)


@pytest.mark.parametrize("release", ["1.12", "current"])
async def test_a_url_is_used_also_after_a_restart(env, release):
    # 1.12 sends progress on another stream than the result, which may overtake it.
    has_progress = release == "current"
    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as stack:

        def start():
            fd = listener.fileno()
            process = subprocess.Popen([*COMMAND, str(fd)], pass_fds=[fd], env=os.environ | env)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        first = start()
        async with connect(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp") as skill:
            toolkit = Toolkit([skill])
            await assert_adds(toolkit, has_progress)
            assert (await toolkit.call("die")).error.code == "outcome_unknown"
            first.wait()
            start()
            await assert_adds(toolkit, has_progress)
