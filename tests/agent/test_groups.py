"""Sessions on a user's fork, and which groups a restored session has."""

import pytest

from tool4py import DefinitionError, Skill, ToolCall, Toolkit, tool
from tool4py.agent import Agent
from tool4py.testing import ScriptedModel

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("error::UserWarning")]


@tool
def wipe() -> str:
    return "Wiped."


def make(*turns):
    toolkit = Toolkit()
    toolkit.add(Skill("admin", "For admins.", [wipe]), active=False, locked=True)
    toolkit.add_group("news", "Starts active.")
    toolkit.add_group("post", "Starts inactive.", active=False)
    return Agent(ScriptedModel(*turns), toolkit)


def admins(agent):
    fork = agent.toolkit.fork(scope="ana")
    fork.activate("admin")
    return fork


def test_a_session_works_on_its_own_fork_of_the_users():
    agent = make()
    fork = admins(agent)
    session = agent.session(toolkit=fork)
    assert (session.toolkit.scope, session.toolkit.active) == ("ana", ("admin", "news"))
    session.toolkit.deactivate("admin")
    assert "admin" in fork.active
    assert agent.session(toolkit=fork, scope="bo").toolkit.scope == "bo"
    with pytest.raises(DefinitionError, match="toolkit="):
        agent.session(toolkit=admins)


async def test_a_demoted_admin_loses_the_tools_and_keeps_the_other_switches():
    agent = make(ToolCall("wipe"), "I cannot.")
    session = agent.session(toolkit=admins(agent))
    session.toolkit.activate("post")
    session.toolkit.deactivate("news")
    session = agent.restore(session.dump(), toolkit=agent.toolkit.fork(scope="ana"))
    assert session.toolkit.active == ("post",)
    await session.send("Wipe it.")
    assert agent.model.requests[0].tools == [] and "inactive_tool" in session.messages[2]["content"]


def test_a_promoted_user_gains_them():
    agent = make()
    assert "admin" in agent.restore(agent.session().dump(), toolkit=admins(agent)).toolkit.active


def test_without_a_fork_the_dump_decides_and_reopening_warns():
    agent = make()
    saved, plain = agent.session(toolkit=admins(agent)).dump(), agent.session().dump()
    with pytest.warns(UserWarning, match="'admin'.*toolkit=fork") as caught:
        assert "admin" in agent.restore(saved).toolkit.active
    assert caught[0].filename == __file__
    agent.toolkit.activate("admin")
    assert "admin" in agent.restore(saved).toolkit.active
    assert "admin" not in agent.restore(plain).toolkit.active


def test_a_group_added_or_renamed_since_starts_as_the_host_set_it():
    agent = make()
    saved = agent.session().dump()
    agent.toolkit.remove("news")
    agent.toolkit.add_group("headlines", "Renamed.")
    agent.toolkit.add_group("extra", "New.", active=False)
    agent.toolkit.activate("post")
    assert agent.restore(saved).toolkit.active == ("headlines",)


def test_revealed_tools_keep_their_order_and_hidden_ones_stay_hidden():
    agent = make()
    for name in "abcd":
        agent.toolkit.add(wipe, name=name, deferred=True)
    agent.toolkit.activate("a")
    session = agent.session()
    session.toolkit.deactivate("a")
    session.toolkit.activate("c", "b")
    agent.toolkit.activate("d")
    again = agent.restore(agent.restore(session.dump()).dump())
    assert again.toolkit.active == ("news", "c", "b", "d")
