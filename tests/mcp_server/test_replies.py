"""What a client is told of the server, its tools and their results."""

import attrs
import pytest
from mcp import Client

import tool4py
from tool4py import DefinitionError, SchemaTool, Toolkit, WithArtifact, tool
from tool4py.mcp import server

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("mode", ["auto", "legacy"])]


@attrs.frozen
class Row:
    id: int
    note: str = ""


@tool(read_only=True)
def find_row() -> Row:
    return WithArtifact(Row(1), {"query": "SELECT 1"})


@tool
def add_row() -> None: ...


@tool
def drop_row() -> None: ...


async def test_tools_have_titles_and_hints(mode):
    toolkit = Toolkit([find_row, add_row, drop_row])
    annotations = {"add_row": {"title": "Add a row", "destructiveHint": False}}
    async with Client(server(toolkit, annotations=annotations), mode=mode) as client:
        assert client.server_info.version == tool4py.__version__
        tools = (await client.list_tools()).tools
    assert [
        (t.title, t.annotations.read_only_hint, t.annotations.destructive_hint) for t in tools
    ] == [
        ("Find row", True, False),
        ("Add a row", False, False),
        ("Drop row", False, True),
    ]
    async with Client(server(toolkit, name="rows", version="7"), mode=mode) as client:
        assert (client.server_info.name, client.server_info.version) == ("rows", "7")


async def test_an_artifact_is_sent_only_if_the_host_opts_in(mode):
    async with Client(server(Toolkit([find_row])), mode=mode) as client:
        assert "SELECT" not in (await client.call_tool("find_row")).model_dump_json()
    async with Client(server(Toolkit([find_row]), artifacts=True), mode=mode) as client:
        result = await client.call_tool("find_row")
    assert result.meta["tool4py/artifact"] == {"query": "SELECT 1"}
    assert "SELECT" not in str([result.content, result.structured_content])


@pytest.mark.parametrize("value", [None, "No such row.", [Row(1)], Row("1"), {"note": "no id"}])
async def test_a_result_that_breaks_its_output_schema_still_arrives(mode, value, caplog):
    @tool
    def update() -> Row:
        return value

    toolkit = Toolkit([update])
    async with Client(server(toolkit), mode=mode) as client:
        result = await client.call_tool("update")
    assert (result.is_error, result.structured_content) == (True, None)
    notice, *returned = (block.text for block in result.content)
    assert "The tool ran, so do not repeat the call." in notice
    assert "".join(returned) == (await toolkit.call("update")).text
    assert "does not fit its output schema" in caplog.text


async def test_a_result_may_be_larger_than_any_call(mode):
    @tool
    def read() -> Row:
        return Row(1, "x" * 9_000_000)

    async with Client(server(Toolkit([read])), mode=mode) as client:
        assert len((await client.call_tool("read")).structured_content["note"]) == 9_000_000


async def test_a_raw_tools_output_schema_is_served_and_must_be_valid(mode):
    def raw(schema):
        return SchemaTool("count", "", {}, lambda _: {"n": 1}, output_schema=schema)

    schema = {"type": "object", "required": ["n"]}
    async with Client(server(Toolkit([raw(schema)])), mode=mode) as client:
        assert (await client.list_tools()).tools[0].output_schema == schema
        assert (await client.call_tool("count")).structured_content == {"n": 1}
    with pytest.raises(DefinitionError, match="its output_schema"):
        Toolkit([raw({"type": "record"})])
