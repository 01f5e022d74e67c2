"""Who may connect, and what each client sees."""

import re
import socket

import anyio
import attrs
import httpx2
import pytest
from mcp import MCPError

from tests.mcp_server.clients import client_of, text
from tool4py import DefinitionError, Skill, ToolError, Toolkit, injected, tool
from tool4py._cli import main
from tool4py.mcp import asgi_app, connect, serve

pytestmark = [pytest.mark.extended, pytest.mark.anyio]


@attrs.frozen
class User:
    name: str


@tool
def whoami(user: User = injected()) -> str:
    """Name the caller."""
    return user.name


@tool(requires_approval=True)
def pay() -> str:
    """Pay."""
    return "paid"


@tool
def ramble() -> str:
    """Say too much."""
    return "word " * 10_000


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_each_request_has_its_own_context_and_scope(serving, mode):
    async def context(headers):
        if "user" not in headers:
            raise ToolError("Who are you?")
        return [User(headers["user"])]

    toolkit = Toolkit([whoami, pay])
    async with (
        serving(toolkit, context=context, scope=lambda headers: headers["user"]) as url,
        client_of(url, mode, user="ann") as ann,
        client_of(url, mode, user="bob") as bob,
        client_of(url, mode) as nobody,
    ):
        assert [await text(each, "whoami") for each in (ann, bob, ann)] == ["ann", "bob", "ann"]
        with pytest.raises(MCPError, match="Who are you"):
            await nobody.call_tool("whoami")
        answer = await ann.call_tool("pay")
    assert await toolkit.fork(scope="bob").pending() == []
    [waiting] = await toolkit.fork(scope="ann").pending()
    assert answer.is_error
    assert waiting.ticket not in answer.model_dump_json()
    assert (await toolkit.fork(scope="ann").approve(waiting.ticket)).text == "paid"


async def test_clients_share_no_active_set_and_no_output(serving):
    toolkit = Toolkit(meta_tools=True)
    toolkit.add(Skill("talk", "Talking.", tools=[ramble]), active=False)
    async with serving(toolkit) as url, client_of(url) as ann, client_of(url) as bob:
        await text(ann, "reset_equipped_tools", to_activate=["talk"])
        assert "ramble" in [each.name for each in (await ann.list_tools()).tools]
        assert "ramble" not in [each.name for each in (await bob.list_tools()).tools]
        assert "inactive_tool" in await text(bob, "ramble")
        output = re.search(r"output_id\W+([\w-]+)", await text(ann, "ramble"))[1]
        assert (await text(ann, "read_output", output_id=output)).startswith("word")
        assert "not_found" in await text(bob, "read_output", output_id=output)
        async with client_of(url, "2026-07-28") as stateless:
            with pytest.raises(MCPError, match="needs a session"):
                await text(stateless, "reset_equipped_tools", to_activate=["talk"])
    assert toolkit.active == ()


async def test_the_token_and_the_host_and_origin_are_checked(serving):
    good = {"authorization": "Bearer sesame"}
    async with serving(Toolkit([pay]), token="sesame") as url:
        async with httpx2.AsyncClient(trust_env=False) as web:
            for headers, status in [
                ({}, 401),
                ({"authorization": "Bearer sesam"}, 401),
                ({"authorization": "Basic sesame"}, 401),
                ({**good, "host": "rebound.example"}, 421),
                ({**good, "origin": "http://rebound.example"}, 403),
            ]:
                assert (await web.post(url, json={}, headers=headers)).status_code == status
        async with client_of(url, **good) as client:
            assert len((await client.list_tools()).tools) == 1


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "tools.example"])
async def test_other_addresses_are_refused_before_they_are_bound(host, monkeypatch, capfd):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it was bound"))
    monkeypatch.delenv("TOOL4PY_MCP_TOKEN", raising=False)
    with pytest.raises(DefinitionError, match="token="):
        await serve(Toolkit(), port=0, host=host)
    with pytest.raises(DefinitionError, match="empty"):
        await serve(Toolkit(), port=0, host=host, token="")
    with pytest.raises(DefinitionError, match="token="):
        asgi_app(Toolkit(), allowed_hosts=[host])
    assert main(["serve", "unread.py", "--http", "0", "--host", host]) == 2
    assert "TOOL4PY_MCP_TOKEN" in capfd.readouterr().err


@pytest.mark.parametrize(("anonymous", "status"), [(False, 403), (True, 404)])
async def test_an_application_bound_elsewhere_needs_the_opt_out(anonymous, status):
    # In memory: the address is only what the application is told that it has.
    transport = httpx2.ASGITransport(asgi_app(Toolkit(), allow_anonymous=anonymous))
    async with httpx2.AsyncClient(transport=transport) as web:
        answer = await web.get("http://192.0.2.1:8000/", headers={"host": "localhost"})
    assert answer.status_code == status


def test_ctrl_c_in_the_middle_of_a_request_stops_the_server(http_server, tmp_path, anyio_backend):
    (tmp_path / "stopper.py").write_text(
        "import signal, tool4py\n@tool4py.tool\n"
        "async def stop() -> str:\n    signal.raise_signal(signal.SIGINT)\n    return 'went on'"
    )

    async def call(url):
        async with connect(url) as skill:
            await Toolkit([skill]).call("stop")

    with http_server(tmp_path / "stopper.py", anyio_backend, stops_itself=True) as url:
        anyio.run(call, url)
