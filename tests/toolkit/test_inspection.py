from dataclasses import dataclass

import attrs
import pytest

from tool4py import DefinitionError, Hook, Skill, Tool, Toolkit, ToolParam, injected, param, tool

pytestmark = pytest.mark.anyio


@dataclass
class User:
    limit: int


class RefundParam(ToolParam):
    cents: int
    note: str = ""
    key: str = param(secret=True, default="sk-0123456789")
    user: User = injected()


class Refund(Tool[RefundParam]):
    """Give money back."""

    async def needs_approval(self, params):
        return params.cents > params.user.limit

    def execute(self, params) -> int:
        raise AssertionError("it must not run")


def constant(name, value):
    return tool(lambda: value, name=name)


def test_describe_gives_the_listed_tools_and_on_request_all():
    toolkit = Toolkit(meta_tools=True, max_output=None, scope="ana")
    toolkit.add(Refund(), name="pay_back")
    toolkit.add(constant("rare", 1), deferred=True)
    toolkit.add(Skill("admin", "For staff", [constant("purge", 2)]), active=False, locked=True)
    toolkit.add_group("empty", "Nothing yet", locked=True)
    assert [info.name for info in toolkit.describe()] == [each.name for each in toolkit.tools()]
    assert [(i.name, i.group, i.active, i.deferred) for i in toolkit.describe(all=True)] == [
        ("pay_back", None, True, False),
        ("rare", None, True, True),
        ("purge", "admin", False, False),
        ("search_tools", None, True, False),
    ]
    info = toolkit.describe()[0]
    assert (info.description, info.tool.name) == ("Give money back.", "pay_back")
    assert (list(info.parameters["properties"]), info.output_schema) == (
        ["cents", "note"],
        {"type": "integer"},
    )
    assert ([skill.name for skill in toolkit.skills()], toolkit.scope) == (
        ["admin", "empty"],
        "ana",
    )


def test_changing_a_description_changes_no_toolkit():
    toolkit = Toolkit([Refund()])
    before = toolkit.schemas("mcp")
    toolkit.describe()[0].parameters["properties"].clear()
    assert toolkit.schemas("mcp") == before


async def test_a_preview_touches_no_tool_hook_or_store():
    class Spy(Hook):
        def around_call(self, call):
            seen.append(call)

        before_call = after_call = lambda self, call, _: seen.append(call)

    seen = []
    toolkit = Toolkit([Refund()], hooks=[Spy()])
    preview = await toolkit.preview(
        "refund", '{"cents": "500", "note": "sk-0123456789"}', context=[User(100)]
    )
    assert preview.arguments == {"cents": 500, "note": "[redacted]"}
    assert (len(preview.repairs), preview.error, preview.needs_approval) == (1, None, True)
    assert not toolkit.sync.preview("refund", {"cents": 5}, context=[User(100)]).needs_approval
    assert (seen, await toolkit.pending()) == ([], [])


@pytest.mark.parametrize(("name", "arguments"), [("refund", {"cents": "many"}), ("refnud", {})])
async def test_a_preview_has_the_error_that_the_call_would(name, arguments):
    toolkit = Toolkit([Refund()], context=[User(1)])
    preview = await toolkit.preview(name, arguments)
    assert (preview.error, preview.arguments) == ((await toolkit.call(name, arguments)).error, None)


async def test_a_preview_needs_the_context():
    with pytest.raises(DefinitionError, match="needs a User"):
        await Toolkit([Refund()]).preview("refund", {"cents": 1})


@attrs.define
class Slotted(Tool[ToolParam]):
    name: str = "first"


@attrs.frozen
class Frozen(Tool[ToolParam]):
    name: str = "first"


class WithProperty(Tool[ToolParam]):
    @property
    def name(self):
        return "first"


@pytest.mark.parametrize("cls", [Slotted, Frozen, WithProperty])
def test_any_tool_is_listed_under_the_name_that_it_was_added_with(cls):
    original, toolkit = cls(), Toolkit()
    vars(original).update(execute=lambda params: 1, read_only=True)
    toolkit.add(original, name="second")
    for listed in (*toolkit.tools(), *toolkit.search("second"), toolkit.describe()[0].tool):
        assert (listed.name, listed.read_only, isinstance(listed, cls)) == ("second", True, True)
    assert original.name == "first"


async def test_a_replacement_keeps_the_position_and_leaves_forks_alone():
    toolkit = Toolkit([constant("a", 1), constant("b", 1)])
    fork = toolkit.fork()
    toolkit.add(constant("a", 2), replace=True)
    toolkit.add(constant("c", 2), replace=True)
    assert [each.name for each in toolkit.tools()] == ["a", "b", "c"]
    assert [(await each.call("a")).data for each in (toolkit, fork)] == [2, 1]


async def test_a_replaced_skill_loses_its_old_tools():
    toolkit = Toolkit(meta_tools=True, max_output=None)
    toolkit.add(Skill("s", "Old", [constant("a", 1), constant("b", 1)]), deferred=True, locked=True)
    toolkit.activate("a", "b")
    toolkit.add(Skill("s", "New", [constant("a", 2)]), replace=True, locked=True)
    assert [each.name for each in toolkit.tools()] == ["a"]
    toolkit.add(Skill("s", "Off", [constant("a", 3)]), replace=True, active=False)
    assert (await toolkit.call("a")).error.code == "inactive_tool"


async def test_a_failed_replacement_changes_nothing():
    toolkit = Toolkit([Skill("s", "Old", [constant("a", 1)])])
    with pytest.raises(DefinitionError, match="already a tool"):
        toolkit.add(Skill("s", "New", [constant("b", 2), constant("b", 3)]), replace=True)
    assert (await toolkit.call("a")).data == 1
