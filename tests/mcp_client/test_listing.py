import pytest

from tests.mcp_client.scripted import TOOLS, command
from tool4py import DefinitionError, Skill, Toolkit
from tool4py.mcp import connect, refresh

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore:.*MCP tool")]

NEEDS_N = {"properties": {"n": {"type": "integer"}}, "required": ["n"]}
CHECKED = {
    "typeless": NEEDS_N,
    "reference": {"$ref": "#/$defs/a", "$defs": {"a": NEEDS_N}},
    "union": {"anyOf": [NEEDS_N, {"required": ["m"]}]},
    "nullable": {"type": ["object", "null"], **NEEDS_N},
    "draft": {"$schema": "http://json-schema.org/draft-07/schema#", **NEEDS_N},
}
OPEN = {
    "empty": {},
    "true": True,
    "null": None,
    "nulls": {"type": "object", "properties": None, "required": None},
    "boolean": {"type": "object", "properties": {"n": True}},
}
MALFORMED = [
    None,
    "text",
    {"inputSchema": {}},
    {"name": 7},
    {"name": " ", "inputSchema": {}},
    {"name": "text", "inputSchema": "{}"},
    {"name": "false", "inputSchema": False},
    {"name": "array", "inputSchema": {"type": "array"}},
    {"name": "typo", "inputSchema": {"properties": {"n": {"type": "int"}}}},
    {"name": "listed", "inputSchema": {"properties": [1], "required": "n", "$schema": 1}},
]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["2025", "2026"])
def either(web, request):
    web.is_modern = request.param == "2026"
    return web


def names(skill):
    return [tool.name for tool in skill.tools]


async def test_every_schema_that_takes_an_object_is_used(either):
    listed = [{"name": name, "inputSchema": each} for name, each in (CHECKED | OPEN).items()]
    either.page = {"tools": [*listed, {"name": "missing", "description": 1, "annotations": []}]}
    async with connect(either.url) as skill:
        toolkit = Toolkit([skill])
        assert names(skill) == [*CHECKED, *OPEN, "missing"]
        assert len(toolkit.schemas("openai")) == len(skill.tools)
        for name in names(skill):
            assert (await toolkit.call(name, {"n": 1})).ok
            assert (await toolkit.call(name, {})).ok is (name not in CHECKED)


async def test_a_malformed_tool_is_left_out_with_a_warning(either):
    either.page = {"tools": [*MALFORMED, *TOOLS]}
    with pytest.warns(UserWarning, match="an MCP tool was left out") as caught:
        async with connect(either.url) as skill:
            assert names(skill) == ["write", "read"]
    assert len(skill.warnings) == len(MALFORMED)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("page", [{}, {"tools": "many"}, {"tools": [], "nextCursor": 2}])
async def test_a_page_that_is_not_understood_is_not_taken_for_the_end(web, page):
    web.page = page
    with pytest.raises(ConnectionError, match="not a page of tools"):
        async with connect(web.url):
            pass


async def test_tools_for_apps_alone_are_not_listed(web):
    metas = {
        "app": {"ui": {"visibility": ["app"]}},
        "flat": {"ui/visibility": ["app"]},
        "private": {"openai/visibility": "private"},
        "both": {"ui": {"visibility": ["app", "model"]}},
        "default": {"ui": {"resourceUri": "ui://a"}},
    }
    web.page = {"tools": [{"name": n, "inputSchema": {}, "_meta": m} for n, m in metas.items()]}
    async with connect(web.url) as skill:
        assert (names(skill), skill.warnings) == (["both", "default"], [])


async def test_an_output_schema_is_passed_on_and_a_bad_one_costs_no_tool(either):
    schemas = {"good": {"type": "object", **NEEDS_N}, "bad": {"$ref": "#/nowhere"}, "odd": 3}
    tools = [{"name": n, "inputSchema": {}, "outputSchema": s} for n, s in schemas.items()]
    either.page = {"tools": tools}
    async with connect(either.url) as skill:
        toolkit = Toolkit([skill])
    assert [info.output_schema for info in toolkit.describe()] == [schemas["good"], None, None]
    assert toolkit.schemas("mcp")[0]["outputSchema"] == schemas["good"]
    assert len(skill.warnings) == 2


async def test_a_marked_argument_is_copied_into_a_header(web):
    web.is_modern = True
    fields = {"good": "Region", "bad": "no spaces"}
    schemas = {n: {"region": {"type": "string", "x-mcp-header": h}} for n, h in fields.items()}
    web.page = {
        "tools": [{"name": n, "inputSchema": {"properties": s}} for n, s in schemas.items()]
    }
    async with connect(web.url) as skill:
        assert names(skill) == ["good"]
        await Toolkit([skill]).call("good", {"region": "eu"})
    assert web.headers[-1]["mcp-param-region"] == "eu"


@pytest.mark.parametrize(("trusted", "waits"), [(False, [True, True]), (True, [True, False])])
async def test_only_a_tool_that_is_trusted_as_read_only_needs_no_approval(web, trusted, waits):
    async with connect(web.url, requires_approval=True, trust_annotations=trusted) as skill:
        results = [await Toolkit([skill]).call(name) for name in ("write", "read")]
    assert [result.status == "suspended" for result in results] == waits
    assert len(web.calls) == waits.count(False)


async def test_refresh_gives_the_changed_list_and_keeps_the_hosts_settings(either):
    async with connect(either.url) as skill:
        skill.tools[0].requires_approval = True
        toolkit = Toolkit([skill])
        either.page = {"tools": [{"name": "new", "inputSchema": {}}]}
        assert names(await refresh(skill)) == ["new"]
        either.page["tools"].append({**TOOLS[0], "description": "Changed."})
        either.sessions.clear()
        toolkit.add(await refresh(await refresh(skill)), replace=True)
        assert {t.name: t.description for t in toolkit.describe()} == {
            "write": "Changed.",
            "new": "",
        }
        assert (await toolkit.call("new")).ok
        assert (await toolkit.call("write")).status == "suspended"
        assert names(skill) == ["write", "read"]
    with pytest.raises(ConnectionError, match="closed"):
        await refresh(skill)
    with pytest.raises(DefinitionError, match="the very skill"):
        await refresh(Skill("other", ""))


@pytest.mark.parametrize(
    ("server", "options", "words"),
    [
        ("", {}, "empty command"),
        (command(), {"requires_approval": ["write"]}, "True or False"),
        (command(), {"auth": object()}, "auth is for a URL"),
        ("http://127.0.0.1/mcp", {"auth": "token"}, "BearerAuth"),
    ],
)
async def test_a_wrong_argument_raises_at_once(server, options, words):
    with pytest.raises(DefinitionError, match=words):
        async with connect(server, **options):
            pass
