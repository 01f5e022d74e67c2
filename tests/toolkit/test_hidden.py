import typing

import attrs
import pytest

from tool4py import DefinitionError, SchemaTool, Skill, ToolCall, Toolkit, injected, param, tool

pytestmark = pytest.mark.anyio


@attrs.frozen
class User:
    name: str


@tool
def send(region: str, user: User = injected()) -> str:
    return f"{user.name}@{region}"


def sender(**options):
    toolkit = Toolkit(**options)
    toolkit.add(send, presets={"region": "eu"})
    return toolkit


@pytest.mark.parametrize("field", ["region", "user"])
async def test_the_model_can_neither_see_nor_set_a_hidden_field(field):
    toolkit = sender(context=[User("a")])
    assert field not in str(toolkit.schemas("openai"))
    assert (await toolkit.call("send", {field: "x"})).error.code == "invalid_arguments"


async def test_an_open_raw_schema_refuses_a_hidden_field_too():
    toolkit = Toolkit()
    raw = SchemaTool("raw", "", {"type": "object", "properties": {"region": {}}}, dict)
    toolkit.add(raw, presets={"region": "eu"})
    assert (await toolkit.call("raw", {"other": 1})).data == {"other": 1, "region": "eu"}
    assert (await toolkit.call("raw", {"region": "us"})).error.code == "invalid_arguments"


async def test_a_skills_preset_goes_to_every_tool_or_to_one():
    @tool
    def fetch(region: str) -> str:
        return region

    toolkit, skill = Toolkit(context=[User("a")]), Skill("s", "S", [send, fetch])
    with pytest.raises(DefinitionError, match="matches no field"):
        toolkit.add(skill, presets={"regoin": "eu"})
    toolkit.add(skill, presets={"fetch.region": "us", "region": "eu"})
    assert [(await toolkit.call(name)).data for name in ("send", "fetch")] == ["a@eu", "us"]


@pytest.mark.parametrize("presets", [{}, {"token": ""}, {"token": None}])
def test_a_missing_secret_is_named(presets):
    @tool
    def pay(token: str = param(secret=True)) -> None: ...

    with pytest.raises(DefinitionError, match="token is a secret"):
        Toolkit().add(pay, presets=presets)


async def test_the_nearest_context_wins():
    root = sender(context=[User("root")])
    fork = root.fork([User("fork")])
    assert (await fork.call("send", context=[User("call")])).data == "call@eu"
    assert (await fork.call("send")).data == "fork@eu"
    assert (await root.call("send")).data == "root@eu"


@pytest.mark.parametrize(
    ("context", "said"),
    [([], "needs a User"), ([User("a"), User("b")], "two of User"), (User("a"), "takes a list")],
)
async def test_wrong_context_is_the_hosts_mistake(context, said):
    with pytest.raises(DefinitionError, match=said):
        await sender().call("send", context=context)


async def test_the_fork_and_the_call_are_injected_and_inner_calls_inherit_context():
    @tool
    def outer(toolkit: Toolkit = injected(), call: ToolCall = injected()) -> list[object]:
        return [toolkit is fork, call.id, toolkit.sync.call("send").data]

    fork = sender().fork()
    fork.add(outer)
    result = await fork.call("outer", call_id="c", context=[User("a")])
    assert result.data == [True, "c", "a@eu"]
    with pytest.raises(DefinitionError):
        await fork.call("send")


@typing.runtime_checkable
class Searchable(typing.Protocol):
    def search(self, query): ...


async def test_a_protocol_that_a_toolkit_happens_to_satisfy_comes_from_the_context():
    class Index:
        def search(self, query):
            return "from the index"

    @tool
    def find(index: Searchable = injected()) -> str:
        return index.search("tea")

    assert (await Toolkit([find]).call("find", context=[Index()])).text == "from the index"
    with pytest.raises(DefinitionError, match="needs a Searchable"):
        await Toolkit([find]).call("find")
