import os
import socket
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from tool4py import Image, Toolkit
from tool4py.mcp import connect

pytestmark = [
    pytest.mark.extended,
    pytest.mark.anyio,
    pytest.mark.filterwarnings("ignore:an MCP tool was left out"),
]
COMMAND = [sys.executable, str(Path(__file__).with_name("server.py"))]


@pytest.fixture(params=["stdio", "http"])
def server(request):
    if request.param == "stdio":
        yield COMMAND
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        process = subprocess.Popen([*COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
    yield url
    process.kill()
    process.wait()


async def test_a_servers_tools_go_through_the_pipeline_until_it_dies(server):
    async with connect(server) as skill:
        assert [tool.name for tool in skill.tools] == ["echo", "picture", "fail", "die", "stall"]
        assert (skill.name, skill.guide, skill.tools[0].read_only) == (
            "paged",
            "Echo first.",
            False,
        )
        skill.tools[-1].timeout = 0.05
        toolkit = Toolkit(max_output=100)
        toolkit.add(skill, presets={"tenant": "ours"})
        assert (await toolkit.call("echo", "{'n': '2'}")).data == {"n": 2, "tenant": "ours"}
        assert (await toolkit.call("echo", {"tenant": "theirs"})).error.code == "invalid_arguments"
        assert len((await toolkit.call("echo", {"long": "x" * 500})).text) == 100
        assert toolkit.sync.call("picture").content == [Image(b"hi", "image/gif")]
        assert (await toolkit.call("fail")).error.code == "tool_error"
        assert (await toolkit.call("stall")).error.code == "timeout"
        assert (await toolkit.call("echo")).ok
        assert (await toolkit.call("die")).error.code == "outcome_unknown"
    assert (await toolkit.call("echo")).error.code == "server_error"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["/no/such/program"], "No such file"),
        ([sys.executable, "-c", "pass"], "cannot connect"),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], "no answer"),
    ],
)
async def test_a_server_that_does_not_start_raises_connection_error(command, words):
    with pytest.raises(ConnectionError, match=words):
        async with connect(command, timeout=0.5 if words == "no answer" else 60):
            pass


async def test_the_reference_servers_tools_can_be_called(needs, tmp_path):
    folder = os.environ.get("TOOL4PY_NPM")
    needs(
        folder, "TOOL4PY_NPM does not name a folder where npm installed the MCP reference servers"
    )
    programs = Path(folder, "node_modules/.bin")
    (tmp_path / "note.txt").write_text("Café", "utf-8")
    async with (
        connect([programs / "mcp-server-everything"]) as everything,
        connect([programs / "mcp-server-filesystem", tmp_path], trust_annotations=True) as files,
    ):
        toolkit = Toolkit([everything, files])
        assert "5" in (await toolkit.call("get-sum", {"a": "2", "b": 3})).text
        assert Image in map(type, (await toolkit.call("get-tiny-image")).content)
        assert (
            await toolkit.call("read_text_file", {"path": f"{tmp_path}/note.txt"})
        ).text == "Café"
        assert not (await toolkit.call("read_text_file", {"path": f"{tmp_path}/absent"})).ok
        assert any(tool.read_only for tool in files.tools)
        assert everything.warnings == files.warnings == []

        weather = await toolkit.call("get-structured-content", {"location": "Chicago"})
        schemas = {info.name: info.output_schema for info in toolkit.describe()}
        assert weather.data.keys() == schemas["get-structured-content"]["properties"].keys()
        marked = await toolkit.call("get-annotated-message", {"messageType": "success"})
        assert marked.artifact[0]["text"] not in marked.text
        (tmp_path / "dot.gif").write_bytes(b"GIF89a" + bytes(3000))
        picture = await toolkit.call("read_media_file", {"path": f"{tmp_path}/dot.gif"})
        assert picture.content == [Image(b"GIF89a" + bytes(3000), "image/gif")]


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_a_tool4py_servers_error_keeps_its_code(tmp_path):
    (tmp_path / "shop.py").write_text(
        "import tool4py\n@tool4py.tool\n"
        "def buy() -> None: raise tool4py.ToolError('None left.', code='sold_out')"
    )
    async with connect([sys.executable, "-m", "tool4py", "serve", tmp_path / "shop.py"]) as skill:
        assert (await Toolkit([skill]).call("buy")).text == "Error (sold_out): None left."


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_connection_that_dies_does_not_harm_another(server):
    async with connect(COMMAND) as healthy:
        async with connect(server) as dying:
            assert (await Toolkit([dying]).call("die")).error.code == "outcome_unknown"
        assert (await Toolkit([healthy]).call("echo", {"n": 1})).data == {"n": 1}


@pytest.mark.skipif(os.name != "posix", reason="signal 0 probes a process only on POSIX")
async def test_the_servers_process_ends_with_a_cancelled_block(tmp_path):
    pid_file = tmp_path / "pid"
    command = ["/bin/sh", "-c", 'echo $$ > "$0"; exec "$@"', pid_file, *COMMAND]
    with anyio.CancelScope() as scope:
        async with connect(command):
            scope.cancel()
            await anyio.sleep_forever()
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)
