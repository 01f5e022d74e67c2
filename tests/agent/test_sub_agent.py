import pytest

from tool4py import DefinitionError, ToolCall, Toolkit, injected, tool
from tool4py.agent import Agent, Completion, Usage
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio


@tool
def note(log: list = injected()) -> str:
    log.append("note")
    return "Noted."


@tool(requires_approval=True)
def pay(log: list = injected()) -> str:
    log.append("pay")
    return "Paid."


def helper(*turns, **settings):
    return Agent(ScriptedModel(*turns), Toolkit([note, pay]), **settings)


async def test_a_plain_call_carries_its_context_over():
    log = []
    toolkit = Toolkit([helper(ToolCall("note"), "Did it.").as_tool("clerk", "Takes notes.")])
    [schema] = toolkit.schemas("mcp")
    assert (schema["description"], [*schema["inputSchema"]["properties"]]) == (
        "Takes notes.",
        ["task"],
    )
    result = await toolkit.call("clerk", {"task": "go"}, context=[log])
    assert (result.text, log) == ("Did it.", ["note"])


async def test_running_out_of_steps_is_an_error():
    toolkit = Toolkit([helper(ToolCall("note"), max_steps=1).as_tool()], context=[[]])
    assert (await toolkit.call("agent", {"task": "go"})).error.code == "max_steps"


async def test_a_suspension_inside_can_be_carried_to_its_end():
    log, events, clerk = [], [], helper(ToolCall("pay"), "I paid.")
    boss = Agent(
        ScriptedModel(ToolCall("clerk", {"task": "Pay."}), "Done."),
        Toolkit([clerk.as_tool("clerk")]),
    )
    session = boss.session(context=[log], scope="ana")
    [waiting] = (await session.send("go", on_event=events.append)).pending
    assert (waiting.kind, log) == ("agent", [])
    assert [e.progress.message for e in events if e.progress] == ["Calling pay"]
    assert await clerk.toolkit.fork(scope="ana").pending() and not await clerk.toolkit.pending()

    session = boss.restore(session.dump(), context=[log], scope="ana")
    inner = session.sub_session(session.pending[0])
    await inner.toolkit.approve(inner.pending[0].ticket)
    await session.toolkit.resume(waiting.ticket, (await inner.resume()).text)
    assert (await session.resume()).text == "Done." and log == ["pay"]
    assert session.messages[2]["content"] == "I paid."


async def test_an_incomplete_answer_is_an_error_that_admits_what_ran():
    cut = Completion(messages=[], text="I no", calls=[], usage=Usage(), stop_reason="length")
    log = []
    toolkit = Toolkit([helper(ToolCall("note"), cut).as_tool()], context=[log])
    result = await toolkit.call("agent", {"task": "go"})
    assert (result.error.code, log) == ("incomplete", ["note"])
    assert all(part in result.text for part in ("'length'", "may have run", "I no"))


def test_the_agents_name_and_description_are_the_defaults():
    clerk = helper(name="clerk", description="Takes notes.")
    assert (clerk.as_tool().name, clerk.as_tool().description) == ("clerk", "Takes notes.")
    assert (clerk.as_tool("a", "b").name, clerk.as_tool("a", "b").description) == ("a", "b")
    assert helper().as_tool().name == "agent" and "another agent" in helper().as_tool().description


async def test_toolkit_for_gives_the_toolkit_of_the_call_and_of_its_sub_session():
    log, admins = [], {"ana"}
    clerk = helper(ToolCall("pay"), "I paid.")
    clerk.toolkit.add_group("admin", "For admins.", active=False, locked=True)

    def toolkit_for(caller):
        fork = clerk.toolkit.fork(context=[log], scope=f"{caller.scope}/clerk")
        if caller.scope in admins:
            fork.activate("admin")
        return fork

    model = ScriptedModel(ToolCall("agent", {"task": "Pay."}))
    session = Agent(model, Toolkit([clerk.as_tool(toolkit_for=toolkit_for)])).session(scope="ana")
    [waiting] = (await session.send("go")).pending
    assert session.sub_session(waiting).toolkit.active == ("admin",)
    admins.clear()
    inner = session.sub_session(waiting)
    assert (inner.toolkit.scope, inner.toolkit.active) == ("ana/clerk", ())
    await inner.toolkit.approve(inner.pending[0].ticket)
    assert ((await inner.resume()).text, log) == ("I paid.", ["pay"])


async def test_a_wrong_toolkit_for_is_refused():
    with pytest.raises(DefinitionError, match="function"):
        helper().as_tool(toolkit_for=Toolkit())
    toolkit = Toolkit([helper().as_tool(toolkit_for=lambda caller: None)])
    result = await toolkit.call("agent", {"task": "go"})
    assert "toolkit_for returned NoneType" in str(result.exception)


async def test_an_answer_given_while_a_call_waits_is_not_the_result():
    clerk = helper(ToolCall("pay"), "It waits.", on_suspend="continue")
    result = await Toolkit([clerk.as_tool()], context=[[]]).call("agent", {"task": "go"})
    assert result.suspension.kind == "agent"
