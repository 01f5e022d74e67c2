import json
import subprocess
import sys

import pytest

from tool4py import (
    DefinitionError,
    Image,
    Skill,
    TicketError,
    ToolCall,
    Toolkit,
    ToolResult,
    injected,
    param,
    tool,
)
from tool4py.agent import Agent
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio

KEY = "sk-very-secret-key"
PAY, MAIL = ToolCall("pay"), ToolCall("mail", {"to": "bo"})


@tool(requires_approval=True)
def pay(log: list = injected()) -> str:
    log.append("pay")
    return "Paid."


@tool
def mail(to: str, key: str = param(secret=True), log: list = injected()) -> list:
    log.append(to)
    return [f"Sent with {key}.", Image(b"stamp")]


def agent(*turns, store=None):
    toolkit = Toolkit([pay], store=store, meta_tools=True)
    toolkit.add(mail, presets={"key": KEY})
    toolkit.add_group("on", "Starts active.")
    toolkit.add(Skill("off", "Starts inactive."), active=False)
    return Agent(ScriptedModel(*turns), toolkit)


OTHER_PROCESS = """
import runpy, sys
agent = runpy.run_path(sys.argv[1])["agent"]("Done.", store=sys.argv[2])
log = []
session = agent.restore(sys.stdin.read(), context=[log], scope="ana")
session.toolkit.sync.approve(session.pending[0].ticket)
print(session.sync.resume().text, log, session.toolkit.active, "c3RhbXA=" in str(session.messages))
"""


async def test_another_process_goes_on_and_acts_once(tmp_path, root):
    store = str(tmp_path / "calls.db")
    session = agent([MAIL, PAY], store=store).session(context=[["private"]], scope="ana")
    session.toolkit.activate("off")
    session.toolkit.deactivate("on")
    await session.send("go")
    saved = session.dump()
    assert KEY not in saved and "private" not in saved
    command = [sys.executable, "-c", OTHER_PROCESS, __file__, store]
    for log in (["pay"], []):
        done = subprocess.run(command, input=saved, capture_output=True, text=True, cwd=root)
        assert done.stdout == f"Done. {log} ('off',) True\n", done.stderr
    with pytest.raises(TicketError, match="same scope"):
        await agent(store=store).restore(saved, scope="bo").resume()


async def test_copies_share_their_later_calls_too():
    log, other = [], ToolCall("mail", {"to": "cy"})
    spaced = ToolCall("mail", '{ "to":"bo" }')
    one = agent([MAIL, MAIL], "Sent.", [other, spaced], "Sent.", MAIL, "Sent.")
    saved = one.session().dump()
    for text in ("go", "go", "something else"):
        assert (await one.restore(saved, context=[log]).send(text)).text == "Sent."
    assert log == ["bo", "bo", "cy", "bo"]


async def test_each_copy_switches_its_own_groups():
    switch = ToolCall("reset_equipped_tools", {"to_activate": ["off"]})
    one = agent(switch, "Ok.", switch, "Ok.")
    saved = one.session().dump()
    for session in (one.restore(saved), one.restore(saved)):
        await session.send("go")
        assert session.toolkit.active == ("off",)


def test_a_dump_survives_a_round_trip_and_a_removed_group():
    session = agent([MAIL, ToolCall("mail"), PAY]).session(context=[[]])
    session.sync.send("go")
    assert agent().restore(session.dump()).dump() == session.dump()
    assert Agent(ScriptedModel(), Toolkit()).restore(session.dump()).toolkit.active == ()


@pytest.mark.parametrize(
    ("change", "said"),
    [({"version": 3}, "upgrade"), ({"dialect": "anthropic"}, "same API"), ({"usage": 1}, "dump")],
)
def test_an_incompatible_dump_is_refused(change, said):
    saved = json.loads(agent().session().dump())
    with pytest.raises(DefinitionError, match=said):
        agent().restore(json.dumps(saved | change))


@pytest.mark.parametrize("text", ["", "[]", "{}", "null", None])
def test_text_that_is_not_a_dump_is_refused(text):
    with pytest.raises(DefinitionError, match="dump"):
        agent().restore(text)


async def test_a_session_that_waits_on_an_inner_call_is_restored_and_resumed():
    @tool
    async def checkout(toolkit: Toolkit = injected()) -> ToolResult:
        return await toolkit.call("pay")

    log = []
    shop = Agent(ScriptedModel(ToolCall("checkout", id="c1"), "Done."), Toolkit([checkout, pay]))
    session = shop.session(context=[log])
    [waiting] = (await session.send("go")).pending
    assert waiting.call.name == "pay"

    saved = session.dump()
    # Version 0.1 refuses any other key here.
    assert [*json.loads(saved)["results"][0]["waiting"]] == ["ticket", "kind", "data"]
    restored = shop.restore(saved, context=[log])
    assert restored.pending == [waiting] and restored.dump() == saved

    await restored.toolkit.approve(waiting.ticket)
    assert (await restored.resume()).text == "Done." and log == ["pay"]
    assert restored.messages[2] == {"role": "tool", "tool_call_id": "c1", "content": "Paid."}


def test_stored_values_are_not_coerced():
    saved = json.loads(agent().session().dump()) | {"text": 7, "done": "false", "steps": "1"}
    assert json.loads(agent().restore(json.dumps(saved)).dump()) == saved


@pytest.mark.parametrize(
    "key", ["messages", "asking", "results", "branch", "steps", "active", "inactive", "waiting"]
)
def test_a_dump_that_lacks_a_key_is_refused(key):
    saved = json.loads(agent().session().dump())
    del saved[key]
    with pytest.raises(DefinitionError, match="dump"):
        agent().restore(json.dumps(saved))
