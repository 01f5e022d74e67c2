import dataclasses
import subprocess
import sys
from typing import Annotated, Literal, TypedDict

import pydantic
import pytest

from tool4py import DefinitionError, Hook, ToolCall, ToolError, Toolkit, ToolParam, param, tool
from tool4py.agent import Agent, Completion, Usage
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio


class Triage(ToolParam):
    priority: int


@dataclasses.dataclass
class Plain:
    priority: int


class Keyed(TypedDict):
    priority: int


class Doubled(pydantic.BaseModel):
    priority: Annotated[int, pydantic.AfterValidator(lambda value: 2 * value)]


@tool
def look() -> str:
    return "It burns."


@tool(requires_approval=True)
def page() -> str:
    return "Paged."


def answer(priority=1, name="final_answer"):
    return ToolCall(name, {"priority": priority})


def start(*turns, toolkit=None, **settings):
    model = ScriptedModel(*turns)
    agent = Agent(model, toolkit or Toolkit([look, page]), **settings)
    return agent.session(), model, agent


def names(request):
    return [each["function"]["name"] for each in request.tools]


@pytest.mark.parametrize(
    ("output", "arguments", "expected"),
    [
        (Triage, '{"priority": "1"}', Triage(priority=1)),
        (Plain, {"priority": 1}, Plain(1)),
        (Keyed, {"priority": 1}, {"priority": 1}),
        (Doubled, {"priority": 1}, Doubled(priority=1)),
        (list[int], {"value": ["1", 2]}, [1, 2]),
        (list[Triage], {"value": [{"priority": 1}]}, [Triage(priority=1)]),
        (dict[str, int], {"value": {"a": 1}}, {"a": 1}),
        (Literal["a", "b"], {"value": "b"}, "b"),
        (Annotated[int, param("How many"), []], {"value": 0}, 0),
        (int | None, {"value": None}, None),
    ],
)
async def test_an_answer_is_repaired_decoded_and_saved(output, arguments, expected):
    session, model, agent = start(ToolCall("final_answer", arguments))
    reply = await session.send("go", output=output)
    assert (reply.status, reply.output) == ("done", expected)
    assert (await session.resume()).output == expected
    assert (await agent.restore(session.dump()).resume(output=output)).output == expected
    assert len(model.requests) == 1


async def test_the_tool_is_offered_for_one_message_only():
    session, model, _ = start(answer(), "Hello.")
    await session.send("go", output=Triage)
    reply = await session.send("Hi")
    assert (reply.status, reply.output) == ("done", None)
    assert list(map(names, model.requests)) == [["look", "page", "final_answer"], ["look", "page"]]
    assert ["final_answer" in each.instructions for each in model.requests] == [True, False]
    assert [m["role"] for m in model.requests[1].messages] == ["user", "assistant", "tool", "user"]


async def test_an_invalid_answer_is_refused_like_a_call():
    session, model, _ = start(answer("1"), answer(2), toolkit=Toolkit(repair=False))
    assert (await session.send("go", output=Triage)).output == Triage(priority=2)
    assert "Use an integer" in model.requests[1].messages[-1]["content"]


@pytest.mark.parametrize(
    "text",
    [
        "It is urgent.",
        "",
        '{"priority": 3}',
        '{"name": "final_answer", "arguments": {"priority": 3}}',
        '<tool_call>[{"name": "final_answer", "arguments": {"priority": 3}',
    ],
)
async def test_text_gets_a_reminder(text):
    session, model, _ = start(text, answer())
    assert (await session.send("go", output=Triage)).output == Triage(priority=1)
    assert "Call the tool final_answer" in model.requests[1].messages[-1]["content"]


async def test_another_tools_lost_call_is_still_incomplete():
    session, _, _ = start('{"name": "page", "arguments": {}}')
    assert (await session.send("go", output=Triage)).status == "incomplete"


async def test_without_an_answer_the_reply_is_never_done():
    session, model, agent = start("No.", "No.", ConnectionError(), answer(), max_steps=2)
    reply = await session.send("go", output=Triage)
    assert (reply.status, reply.output, reply.text) == ("max_steps", None, "No.")
    session = agent.restore(session.dump())
    with pytest.raises(ConnectionError):
        await session.resume(output=Triage)
    assert (await session.resume()).output == Triage(priority=1)
    assert [m["role"] for m in model.requests[3].messages] == ["user", "assistant"] * 2 + ["user"]


@pytest.mark.parametrize(("reason", "status"), [("length", "max_steps"), ("abort", "incomplete")])
async def test_an_answer_in_a_broken_turn_is_not_accepted(reason, status):
    turn = Completion(messages=[], text="", calls=[answer()], usage=Usage(), stop_reason=reason)
    reply = await start(turn, max_steps=1)[0].send("go", output=Triage)
    assert (reply.status, reply.output) == (status, None)


@pytest.mark.parametrize("other", [ToolCall("look"), answer(2), answer("x")])
async def test_an_answer_beside_other_calls_is_asked_for_again(other):
    session, model, _ = start([answer(1), other], answer(3))
    assert (await session.send("go", output=Triage)).output == Triage(priority=3)
    early, beside = (m["content"] for m in model.requests[1].messages[-2:])
    assert "early_answer" in early and (beside == "It burns.") == (other.name == "look")


async def test_the_same_answer_twice_is_one_answer():
    session, _, _ = start([answer(1), answer("1")])
    assert (await session.send("go", output=Triage)).output == Triage(priority=1)


async def test_it_outlasts_a_suspension_and_a_restore():
    session, _, agent = start(ToolCall("page"), answer())
    reply = await session.send("go", output=Triage)
    assert (reply.status, reply.output) == ("suspended", None)
    session = agent.restore(session.dump())
    await session.toolkit.approve(reply.pending[0].ticket)
    with pytest.raises(DefinitionError, match=r"resume\(output="):
        await session.resume()
    assert (await session.resume(output=Triage)).output == Triage(priority=1)
    with pytest.raises(DefinitionError, match="does not fit"):
        await session.resume(output=list[int])


async def test_a_tool_of_the_same_name_keeps_it():
    toolkit = Toolkit()
    toolkit.add(look, name="final_answer")
    turns = ToolCall("final_answer"), answer(name="final_answer_2")
    session, model, _ = start(*turns, toolkit=toolkit)
    assert (await session.send("go", output=Triage)).output == Triage(priority=1)
    assert names(model.requests[0]) == ["final_answer", "final_answer_2"]
    assert session.messages[2]["content"] == "It burns."


async def test_a_policy_about_tools_does_not_block_the_answer():
    class Refuse(Hook):
        def before_call(self, call, params):
            raise ToolError("No.")

    session, _, _ = start(answer(), toolkit=Toolkit(hooks=[Refuse()]))
    assert (await session.send("go", output=Triage)).status == "done"


@pytest.mark.parametrize("output", [type("Opaque", (), {}), Triage(priority=1), "Triage", 3])
async def test_what_is_not_a_usable_type_is_refused_before_anything_is_sent(output):
    session, _, _ = start()
    with pytest.raises(DefinitionError, match="output="):
        await session.send("go", output=output)
    with pytest.raises(DefinitionError, match="no typed answer"):
        await session.resume(output=Triage)
    assert session.messages == []


TYPED = """
from collections.abc import Sequence
from typing import Any, Literal, assert_type
from tool4py import Image, Text, Toolkit, ToolParam
from tool4py.agent import Agent, Completion, Reply, Session

class Triage(ToolParam):
    priority: int

class TextAndImages:
    dialect: str = "openai"
    def user_message(self, content: Sequence[Text | Image], /) -> Any: ...
    async def complete(self, *request: Any) -> Completion:
        raise NotImplementedError

Agent(TextAndImages(), Toolkit())

async def main(session: Session) -> Reply:
    assert_type((await session.send("a", output=Triage)).output, Triage | None)
    assert_type((await session.resume(output=list[int])).output, list[int] | None)
    assert_type(session.sync.send("a", output=Triage).output, Triage | None)
    async with session.stream("a", output=Triage) as events:
        assert_type(events.reply.output, Triage | None)
    await session.send("a", output=Literal["a", "b"])
    await session.send("a", output=int | None)
    assert_type(await session.send("a"), Reply[Any])
    reply = session.sync.send("a")
    return await session.send(reply.text)
"""


@pytest.mark.extended
def test_mypy_knows_the_type_and_accepts_a_model_of_text_and_images(root, tmp_path):
    (file := tmp_path / "typed.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", str(file)]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
