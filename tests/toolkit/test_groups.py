import anyio
import pytest

from tool4py import DefinitionError, Skill, ToolCall, Toolkit, injected, tool

pytestmark = pytest.mark.anyio


@tool
async def ping() -> str:
    return "pong"


def grouped():
    toolkit = Toolkit(meta_tools=True, max_output=None)
    for name, active, locked in [("a", 1, 0), ("b", 0, 0), ("on", 1, 1), ("off", 0, 1)]:
        skill = Skill(name, f"About {name}", [ping], guide=f"Guide to {name}.")
        toolkit.add(skill, prefix=f"{name}_", active=active, locked=locked)
    return toolkit


def names(toolkit):
    return [each.name for each in toolkit.tools() if each.name != "reset_equipped_tools"]


async def test_an_inactive_tool_is_neither_listed_nor_callable():
    toolkit = grouped()
    assert names(toolkit) == ["a_ping", "on_ping"]
    assert (await toolkit.call("b_ping")).error.code == "inactive_tool"
    toolkit.activate("b", "off")
    assert (await toolkit.call("b_ping")).ok and (await toolkit.call("off_ping")).ok
    with pytest.raises(DefinitionError, match="no group named"):
        toolkit.activate("c")


async def test_the_model_sets_the_groups_but_for_locked_ones():
    toolkit = grouped()
    assert not (await toolkit.call("reset_equipped_tools", {"to_activate": ["b", "off"]})).ok
    assert names(toolkit) == ["a_ping", "on_ping"]
    reset = ToolCall("reset_equipped_tools", {"to_activate": ["b"]})
    results = await toolkit.call_many([ToolCall("b_ping"), reset, ToolCall("b_ping")])
    assert [result.ok for result in results] == [False, True, True]
    assert "Guide to b." in results[1].text
    assert names(toolkit) == ["b_ping", "on_ping"]


def test_meta_tools_are_listed_only_where_they_have_a_use():
    assert Toolkit(meta_tools=True, max_output=None).tools() == []
    assert [each.name for each in Toolkit(meta_tools=True).tools()] == ["read_output"]


def test_nothing_done_to_a_fork_affects_another():
    root = grouped()
    one, two = root.fork(), root.fork()
    one.add(ping)
    one.remove("a")
    root.remove("on_ping")
    root.activate("b")
    assert names(root) == ["a_ping", "b_ping"]
    assert names(one) == ["on_ping", "ping"]
    assert names(two) == ["a_ping", "on_ping"]


async def test_a_thousand_forks_with_equal_keys_see_nothing_of_each_other():
    arrived, everyone, results = [], anyio.Event(), {}

    @tool
    async def who(user: int = injected(), toolkit: Toolkit = injected()) -> list[object]:
        arrived.append(user)
        if len(arrived) == 1000:
            everyone.set()
        await everyone.wait()
        return [user, names(toolkit)]

    root = grouped()
    root.add(who)

    async def converse(n):
        fork = root.fork([n], scope=f"user {n}")
        await fork.call("reset_equipped_tools", {"to_activate": ["ab"[n % 2]]})
        results[n] = (await fork.call("who", key="same")).data

    async with anyio.create_task_group() as tasks:
        for n in range(1000):
            tasks.start_soon(converse, n)
    assert results == {n: [n, [f"{'ab'[n % 2]}_ping", "on_ping", "who"]] for n in range(1000)}


def test_forks_do_not_share_their_active_groups_after_a_removal():
    toolkit = Toolkit()
    toolkit.add_group("admin", "Dangerous.", active=False, locked=True)
    toolkit.add_group("old", "Gone soon.")
    toolkit.remove("old")
    toolkit.fork().activate("admin")
    assert toolkit.active == ()
