"""The official client, against real processes."""

import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

pytestmark = [pytest.mark.extended, pytest.mark.anyio]
TOOLS = str(Path(__file__).parent / "served_tools.py")
REVISIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}


def process(root, *arguments):
    return StdioServerParameters(
        command=sys.executable, args=list(arguments), env={"PYTHONPATH": str(root)}
    )


async def exercise(client):
    assert "Add before you draw." in client.instructions
    add = {tool.name: tool for tool in (await client.list_tools()).tools}["add"]
    assert add.annotations.read_only_hint
    assert "total" in add.output_schema["properties"]
    assert (await client.call_tool("add", {"a": 1, "b": "2"})).structured_content == {"total": 3}
    assert (await client.call_tool("add", {"a": 1})).is_error
    assert (await client.call_tool("draw")).content[0].data == "cG5n"
    assert (await client.call_tool("misbehave")).structured_content == {"read": "0", "name": "?"}
    with pytest.raises(MCPError) as unknown:
        await client.call_tool("subtract")
    assert unknown.value.code == -32602

    reports = []

    async def note(done, total, message):
        reports.append((done, total, message))

    await client.call_tool("count", progress_callback=note)
    assert (await client.call_tool("launch")).is_error
    assert (await client.call_tool("take_events")).structured_content == {"events": []}
    assert sorted(reports)[:2] == [(1, None, "start"), (5, 10, "half")]
    assert max(reports)[0] > 5

    async def cancel(*report):
        waiting.cancel()

    with anyio.CancelScope() as waiting:
        await client.call_tool("wait", progress_callback=cancel)
    events = await client.call_tool("take_events", {"at_least": 1})
    assert events.structured_content == {"events": ["cancelled"]}


@pytest.mark.parametrize("mode", REVISIONS)
async def test_the_command_serves_over_stdio(root, mode, anyio_backend):
    arguments = ["-m", "tool4py", "serve", f"{TOOLS}:toolkit", "--backend", anyio_backend]
    with anyio.fail_after(30):
        async with Client(process(root, *arguments), mode=mode) as client:
            assert client.protocol_version == REVISIONS[mode]
            await exercise(client)


async def test_the_library_serves_over_stdio(root, anyio_backend):
    with anyio.fail_after(30):
        async with Client(process(root, TOOLS, anyio_backend)) as client:
            await exercise(client)


async def test_the_official_client_is_served_over_http(http_server, anyio_backend):
    with http_server("served_tools.py:toolkit", anyio_backend) as url, anyio.fail_after(30):
        for mode, revision in REVISIONS.items():
            async with Client(url, mode=mode) as client:
                assert client.protocol_version == revision
                await exercise(client)


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_a_switch_lasts_over_stdio(root, anyio_backend):
    async with Client(process(root, "-m", "tool4py", "serve", f"{TOOLS}:switching")) as client:
        await client.call_tool("reset_equipped_tools", {"to_activate": ["sums"]})
        assert "add" in [tool.name for tool in (await client.list_tools()).tools]
