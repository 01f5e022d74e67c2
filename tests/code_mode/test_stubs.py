"""The stubs that the model gets, and the check against them."""

import ast
from typing import Literal, NotRequired, TypedDict

import pytest

from tests.openapi.documents import INTEGER, document, fields, ref, schemas, skills_of
from tool4py import SchemaTool, Toolkit, tool
from tool4py.code_mode import RunCode
from tool4py.code_mode._sandbox import Limits, Sandbox

# Outside a stub file, the checker objects to `= ...`.
EXPECTED = ("invalid-parameter-default",)


class Order(TypedDict):
    id: str
    note: str | None
    parts: NotRequired[list["Order"]]


@tool(read_only=True)
def find(state: Literal["open", "paid"], limit: int = 5) -> list[Order]:
    """Find orders."""
    return [{"id": "A", "note": "gift"}]


def stubs_in(text):
    return text.partition("```python\n")[2].removesuffix("\n```")


def stubs(toolkit):
    [described] = (each for each in toolkit.schemas("anthropic") if each["name"] == "run_code")
    return stubs_in(described["description"])


def test_a_typed_tool():
    assert stubs(Toolkit([find, RunCode()])) == (
        "class Order(TypedDict): id: str; note: str | None; parts: NotRequired[list[Order]]\n"
        "async def find(*, state: Literal['open', 'paid'], limit: int = ...) -> list[Order]: ..."
    )


def test_a_raw_tool_whose_text_stays_text():
    parameters = {"properties": {"a b": {"enum": ["x']\nimport os"]}}, "additionalProperties": True}
    raw = SchemaTool("do-it", '"""', parameters, output_schema=fields(**{"@id": INTEGER}))
    assert stubs(Toolkit([raw, RunCode()])) == (
        "DoItResult = TypedDict('DoItResult', {'@id': 'int'}, total=False)\n"
        'async def do_it(*, a_b: Literal["x\']\\nimport os"] = ..., **more_fields: Any)'
        " -> DoItResult: ..."
    )


def test_an_openapi_tool_has_its_responses_type():
    content = {"application/json": {"schema": ref("Pet")}}
    source = document(responses={"200": {"content": content}}, root=schemas(Pet=fields(n=INTEGER)))
    assert stubs(Toolkit([*skills_of(source), RunCode()])) == (
        "class Pet(TypedDict, total=False): n: int\nasync def op() -> Pet: ..."
    )


def test_the_stubs_follow_the_fork():
    toolkit = Toolkit([RunCode()])
    toolkit.add_group("orders", "Orders.", active=False)
    toolkit.add(find, group="orders")
    fork = toolkit.fork()
    fork.activate("orders")
    assert "Literal['open', 'paid']" in stubs(fork)
    assert stubs(toolkit) == ""
    fork.restrict("find", {"state": ["open"]})
    assert "Literal['open']" in stubs(fork)
    assert stubs_in(fork.describe(all=True)[0].description) == stubs(fork)


def test_a_deferred_tools_stub_comes_with_its_search():
    toolkit = Toolkit([RunCode()], meta_tools=True)
    toolkit.add(find, deferred=True)
    found = toolkit.sync.call("search_tools", {"query": "orders"})
    assert found.data == [{"name": "find", "description": "Find orders."}]
    assert "async def find(" in stubs_in(found.text)
    assert stubs(toolkit) == ""


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("await find(stat='open')", "Argument `stat` does not match any known parameter"),
        ("await find()", "No argument provided for required parameter `state`"),
        ("await find('open')", "give every argument by its keyword"),
        ("await find(state='opne')", 'Did you mean "open"?'),
        ("await fnid(state='open')", "did you mean `find`?"),
        ("find(state='open')", "put `await` before it"),
        ("print(find(state='open'))", "put `await` before it"),
        ("import asyncio; find(state='open')[0]", "put `await` before it"),
        ("import asyncio; await asyncio.gather(return_exceptions=True)", "takes no keywords"),
        ("def f(:", "SyntaxError"),
    ],
)
def test_misuse_of_a_tool_is_found_before_anything_runs(toolkit, effects, code, message):
    toolkit.add(find)
    result = toolkit.sync.call("run_code", {"code": f"await send_email(to='ana')\n{code}"})
    assert (result.error.code, effects) == ("invalid_script", [])
    assert result.error.message.startswith("The script was not run.\nline 2: ")
    assert message in result.text


@pytest.mark.parametrize(
    "code",
    [
        "(await find(state='open'))[0]['note'].upper()",
        "await price(order=(await find(state='open'))[0]['note'])",
        "await find(state='open', limit='5')",
        "await find(state='open', limit=None)",
        "state = 'OPEN'.lower()\nawait find(state=state)",
        "(await find(state='open'))[0].get('undocumented')",
        "def price(x):\n  return x\nprice(1)",
        "def later():\n  return find(state='open')\nawait later()",
        "order: Order = {}\nhasattr(order, 'get')",
        "Order(id='A', note=None) in await find(state='open')",
    ],
)
def test_the_checkers_other_complaints_block_nothing(toolkit, code):
    toolkit.add(find)
    result = toolkit.sync.call("run_code", {"code": code})
    assert result.ok, result.text


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_the_stubs_of_real_tools_are_valid(corpus):
    rows = enumerate(corpus.rows("mcp-tools.jsonl"))
    raw = [SchemaTool(f"{row['name']}{n}", "", row["parameters"]) for n, row in rows]
    for tools in (raw, skills_of(corpus.folder / "openapi/gitea.json")):
        source = stubs(Toolkit([*tools, RunCode()]))
        assert len(ast.parse(source).body) > 400
        with Sandbox(Limits(60, 2**30, 1, 1)) as sandbox:
            head = "from typing import *\n"
            reports = await sandbox.check(head + source.replace(": ...", ": raise OSError"), "")
        assert [each["message"] for each in reports if each["code"] not in EXPECTED] == []
