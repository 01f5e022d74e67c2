"""A script with the agent, the inbox, the command line and MCP, and the sample."""

import subprocess
import sys

import pytest

from tests.code_mode.shop import EFFECTS, SCRIPT, shop
from tests.inbox.shop import Client, inbox
from tool4py import ToolCall, Toolkit
from tool4py.agent import Agent
from tool4py.code_mode import RunCode
from tool4py.mcp import connect
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.extended


@pytest.mark.anyio
async def test_the_agent_gets_the_result_as_it_does_any_tickets(toolkit, effects):
    model = ScriptedModel(ToolCall("run_code", {"code": SCRIPT}), "Done.")
    session = Agent(model, toolkit).session()
    [waiting] = (await session.send("Refund both.")).pending
    assert "async def refund(*, order: str, cents: int)" in str(model.requests[0].tools)
    assert "dump" not in str(session.dump())
    for ticket in waiting.data["tickets"]:
        await toolkit.approve(ticket)
    assert ((await session.resume()).text, effects) == ("Done.", EFFECTS)
    assert model.requests[1].messages[-1]["content"] == "started\n3"


@pytest.mark.anyio
async def test_a_script_waits_for_a_sub_agents_approval(toolkit, effects):
    model = ScriptedModel(ToolCall("refund", {"order": "A", "cents": 1}), "Refunded.")
    outer = Toolkit([Agent(model, toolkit).as_tool("clerk", "Refunds."), RunCode()])
    waiting = await outer.call("run_code", {"code": "(await clerk(task='Refund A.')).upper()"})
    [approval] = (each for each in await outer.pending() if each.kind == "approval")
    await outer.approve(approval.ticket)
    assert (await outer.result(waiting.suspension.ticket)).text == "REFUNDED."


@pytest.mark.anyio
async def test_the_inbox_shows_the_script_as_text(toolkit):
    chat, code = toolkit.fork(scope="acme/ana"), 'await refund(order="A", cents=1)  # <b>now</b>'
    [ticket] = (await chat.call("run_code", {"code": code})).suspension.data["tickets"]
    page = await Client(inbox(toolkit)).ticket(ticket)
    assert "Part of: Run code" in page.text and "# <b>now</b>" in page.text
    assert [value.get_text() for value in page.soup.select(".script .value")] == [code]


def test_the_command_line_shows_the_script(tmp_path):
    toolkit = shop(print, store=tmp_path / "calls.db")
    ticket = toolkit.sync.call("run_code", {"code": SCRIPT}).suspension.data["tickets"][0]
    command = [sys.executable, "-m", "tool4py", "tickets", "show", tmp_path / "calls.db", ticket]
    shown = subprocess.check_output(command, text=True)
    assert 'made by:    run_code {"code": "import asyncio\\nawait send_email' in shown


@pytest.mark.anyio
async def test_an_mcp_servers_tools_have_stubs_and_give_data(root):
    command = [sys.executable, "-m", "tool4py", "serve", str(root / "samples/quickstart.py")]
    async with connect(command) as skill:
        toolkit = Toolkit([RunCode(), skill])
        assert "(TypedDict): nights: int" in toolkit.describe()[0].description
        code = "(await count_nights(arrive='2030-03-01', leave='2030-03-04'))['nights']"
        assert (await toolkit.call("run_code", {"code": code})).data == 3


@pytest.mark.anyio
async def test_an_mcp_client_is_told_that_a_waiting_script_may_have_acted(root, tmp_path):
    (served := tmp_path / "served.py").write_text(
        f"import sys\nsys.path.insert(0, {str(root)!r})\n"
        "from tests.code_mode.shop import shop\n"
        f"toolkit = shop(len, store={str(tmp_path / 'calls.db')!r})\n"
    )
    async with connect([sys.executable, "-m", "tool4py", "serve", str(served)]) as skill:
        result = await Toolkit([skill]).call("run_code", {"code": SCRIPT})
    assert "Its other calls may have acted, so do not run them again." in result.text


def test_the_manual_gives_what_the_sample_prints(root):
    printed = subprocess.check_output([sys.executable, root / "samples/code_mode.py"], text=True)
    assert printed.count("closed [12, 24, 36, 48, 60]") == 2
    assert printed in (root / "docs/models/code-mode.md").read_text("utf-8")
