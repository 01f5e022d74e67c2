"""`Agent(history=...)`."""

import pytest

from tests.agent.test_format import MODELS, turn
from tool4py import DefinitionError, Toolkit, tool
from tool4py.agent import Agent
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio


@tool
def look() -> str:
    return "Seen."


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_function_chooses_what_is_sent_and_changes_nothing(is_async):
    def last(messages):
        del messages[:-1]
        messages[0]["content"] += "!"
        return messages

    async def awaited(messages):
        return last(messages)

    model = ScriptedModel("1", "2")
    session = Agent(model, Toolkit(), history=awaited if is_async else last).session()
    await session.send("a")
    await session.send("b")
    assert model.requests[1].messages == [{"role": "user", "content": "b!"}]
    assert [m["content"] for m in session.messages] == ["a", "1", "b", "2"]


@pytest.mark.parametrize("dialect", MODELS)
async def test_parting_a_call_from_its_result_raises(dialect, provider):
    model, choose = MODELS[dialect]("m", base_url=provider.url, stream=False), list
    session = Agent(model, Toolkit([look]), history=lambda m: choose(m), max_steps=1).session()
    provider.reply(turn(dialect, "Hm.", ("c1", "look", {}), ("c2", "look", {})))
    await session.send("go")
    for choose in (  # noqa: B007
        lambda m: m[-1:],
        lambda m: m[:-1],
        lambda m: [*m[:-1], m[0], m[-1]],
        lambda m: [*m, m[-1]],
    ):
        with pytest.raises(DefinitionError, match="together"):
            await session.resume()
    choose = list
    provider.reply(turn(dialect, "Done."))
    assert (await session.resume()).text == "Done." and len(provider.bodies) == 2


@pytest.mark.parametrize("returned", [None, [], "text"])
async def test_it_must_return_messages(returned):
    with pytest.raises(DefinitionError, match="must return a list"):
        await Agent(ScriptedModel(), Toolkit(), history=lambda m: returned).session().send("a")


def test_it_must_be_a_function():
    with pytest.raises(DefinitionError, match="restore"):
        Agent(ScriptedModel(), Toolkit(), history=[])
