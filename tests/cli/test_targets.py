"""Each kind of TARGET, under each command."""

import json
import os
import subprocess
import sys

import pytest

from tool4py import Skill, __version__
from tool4py._cli import main

pytestmark = pytest.mark.extended

SHOP = '''
from typing import Literal
from tool4py import Toolkit, injected, param, tool

@tool(read_only=True)
def price(item: str, size: Literal["s", "m"] = "s", tags: list[str] | None = None) -> int:
    """Give a price.

    Args:
        item: What to price.
    """
    return len(item)

@tool
def pay(cents: int, key: str = param(secret=True)) -> int:
    """Pay."""
    return cents + len(key)

@tool
async def relay(toolkit: Toolkit = injected()) -> str:
    """Pay by way of another tool."""
    return (await toolkit.call("pay", {"cents": 1})).text

@tool
def _private() -> None: ...

alias = price
'''
BUNDLED = '''
import os, pathlib
from tool4py import Skill, param, tool
if mark := os.getenv("IMPORTED"):
    pathlib.Path(mark).touch()

@tool(read_only=True)
def double(n: int) -> int:
    """Double a number."""
    return 2 * n

@tool
def post(key: str = param(secret=True)) -> int:
    """Post."""
    return len(key)

maths = Skill("maths", "Do sums.", [double, post])
'''


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command in this process, in a folder that has `shop.py`."""
    (tmp_path / "shop.py").write_text(SHOP)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*arguments):
        return main(list(map(str, arguments))), *capfd.readouterr()

    return run


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    (folder / "sums.py").write_text(BUNDLED)
    command = [sys.executable, "-m", "tool4py", "bundle", "sums.py:maths", "-o", "dist"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "dist/maths"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    file = tmp_path_factory.mktemp("server") / "sums.py"
    file.write_text(BUNDLED)
    command = [sys.executable, "-m", "tool4py", "serve", f"{file}:double", "--http", "0"]
    env = {**os.environ, "TOOL4PY_MCP_TOKEN": "a-long-enough-token"}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split()[-1]
        finally:
            server.kill()


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"tool4py {__version__}\n"


def test_a_file_of_bare_tools_is_listed_with_parameters(run):
    assert run("list", "shop.py")[1].splitlines() == [
        'price  Give a price.  (item: string, size?: "s" | "m" = "s", tags?: string[] | null)',
        "pay    Pay.  (cents: integer)",
        "relay  Pay by way of another tool.  ()",
    ]
    listed = json.loads(run("list", "shop.py", "--json")[1])[1]
    assert (listed["name"], listed["description"]) == ("pay", "Pay.")
    assert list(listed["parameters"]["properties"]) == ["cents"]


def test_list_follows_references_and_escapes_what_a_terminal_acts_on(run, tmp_path):
    node = {"type": "array", "items": {"$ref": "#/$defs/node"}}
    schema = {"properties": {"a\x1b": {"$ref": "#/$defs/node"}, "b": True}, "$defs": {"node": node}}
    source = f"import tool4py\nt = tool4py.SchemaTool('t', 'Hi\\x1b[2K', {schema!r})"
    (tmp_path / "tree.py").write_text(source)
    assert run("list", "tree.py")[1] == "t  Hi\\u001b[2K  (a\\u001b?: ...[][][][], b?: any)\n"


def test_schema_takes_a_name_before_or_after_the_options(run):
    everything = json.loads(run("schema", "shop.py", "--dialect", "openai")[1])
    for words in (["pay", "--dialect", "openai"], ["--dialect", "openai", "pay"]):
        assert json.loads(run("schema", "shop.py", *words)[1]) == [everything[1]]
    code, _, err = run("schema", "shop.py", "prise")
    assert code == 2 and "price" in err


def test_schema_finds_a_tool_that_is_not_listed(run, tmp_path):
    source = f"{SHOP}\ntoolkit = Toolkit()\ntoolkit.add(price, deferred=True)"
    (tmp_path / "late.py").write_text(source)
    assert json.loads(run("schema", "late.py", "price")[1])[0]["name"] == "price"


def test_call_needs_only_the_called_tools_secrets(run, monkeypatch):
    assert run("call", "shop.py", "price", "--approve", '{"item": "tea"}')[:2] == (0, "3\n")
    refusal = (2, "", "tool4py: pay needs PAY_KEY in the environment\n")
    for name in ("pay", "functions.pay"):
        assert run("call", "shop.py", name, '{"cents": 1}') == refusal
    assert "pay needs PAY_KEY in the environment, so it did" in run("call", "shop.py", "relay")[1]
    assert run("chat", "shop.py", "--model", "m") == refusal
    monkeypatch.setenv("PAY_KEY", "abcdefgh")
    for target in ("shop.py", "shop.py:pay"):
        assert run("call", target, "pay", '{"cents": 1}')[:2] == (0, "9\n")


def test_a_file_of_bare_tools_is_one_skill_to_a_bundle(run):
    from tool4py._cli.targets import load_object

    skill = load_object("shop.py")
    assert isinstance(skill, Skill) and (skill.name, len(skill.tools)) == ("shop-tools", 3)


def test_a_plain_skill_gives_its_files(run, tmp_path):
    (tmp_path / "menu").mkdir()
    (tmp_path / "menu/SKILL.md").write_text("---\nname: menu\ndescription: Plan.\n---\nBe brief.")
    (tmp_path / "menu/wine.md").write_text("Red.")
    arguments = '{"skill": "menu", "path": "wine.md"}'
    for target in ("menu", "./menu/", "menu/SKILL.md", tmp_path / "menu"):
        assert run("call", target, "read_skill_file", arguments)[:2] == (0, "Red.\n")
    code, _, err = run("list", ".")
    assert code == 2 and "has no SKILL.md" in err and "as in menu" in err


def test_a_module_wins_over_a_folder_of_its_name(run, tmp_path, monkeypatch):
    (tmp_path / "twin.py").write_text(SHOP)
    (tmp_path / "twin").mkdir()
    (tmp_path / "twin/SKILL.md").write_text("---\nname: twin\ndescription: Plan.\n---\n")
    assert run("list", "twin")[1].startswith("price")
    assert run("list", "./twin")[1].startswith("read_skill_file")
    monkeypatch.delitem(sys.modules, "twin")


def test_looking_at_a_bundle_runs_none_of_its_code(cli, bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("IMPORTED", str(mark := tmp_path / "imported"))
    assert cli("list", bundle).stdout.startswith("double  Double a number.  (n: integer)\npost")
    [declared] = json.loads(cli("schema", bundle, "double").stdout)
    for words in (["check", bundle], ["diff", bundle, bundle], ["validate", bundle, "double"]):
        done = cli(*words)
        assert done.returncode == 2 and "--trust" in done.stderr
    assert not mark.exists()
    [imported] = json.loads(cli("schema", bundle, "double", "--trust").stdout)
    assert mark.exists() and declared.items() <= imported.items()


def test_a_bundle_is_called_and_with_trust_judged(run, bundle, monkeypatch):
    assert run("call", bundle, "double", '{"n": 4}') == (0, "8\n", "")
    assert run("validate", bundle, "double", "{}", "--trust")[0] == 1
    assert run("check", bundle, "--trust")[0] == 0
    assert run("diff", bundle.parents[1] / "sums.py", bundle, "--trust")[1] == "no changes\n"
    assert "post needs MATHS_KEY" in run("call", bundle, "post")[2]
    monkeypatch.setenv("MATHS_KEY", "abcdefgh")
    assert run("call", bundle, "post")[:2] == (0, "8\n")


def test_an_mcp_url(run, url, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-long-enough-token")
    token = ["--token-env", "TOKEN"]
    assert run("list", url, *token) == (0, "double  Double a number.  (n: integer)\n", "")
    assert run("call", url, "double", '{"n": 4}', *token)[:2] == (0, "8\n")
    assert run("validate", url, "double", '{"n": "x"}', *token)[0] == 1
    assert run("check", url, *token)[0] == 0
    assert run("diff", url, url, *token)[:2] == (0, "no changes\n")


def test_a_refusal_names_the_url_without_its_secrets(run, url):
    code, _, err = run("list", url.replace("//", "//ana:hunter2@") + "?key=sesame")
    assert code == 1 and f"{url}:" in err and "--token-env" in err
    assert "hunter2" not in err and "sesame" not in err


def test_check_and_diff_fail_if_a_servers_tool_is_left_out(run, url, monkeypatch):
    from tool4py.mcp._client import tools

    read = tools.read_tools
    bad = {"name": "bad", "inputSchema": 5}
    monkeypatch.setattr(tools, "read_tools", lambda entries, *rest: read([*entries, bad], *rest))
    monkeypatch.setenv("TOKEN", "a-long-enough-token")
    for words, expected in [(["list"], 0), (["check"], 1), (["diff", url], 1)]:
        code, _, err = run(*words, url, "--token-env", "TOKEN")
        assert code == expected and "'bad'" in err


@pytest.mark.parametrize(
    "command",
    ["bundle {} -o out", "worker {} --temporal none", "tickets list {}", "inbox {}"],
)
def test_the_other_commands_refuse_a_url_and_a_folder(run, url, bundle, command):
    for target in (url, bundle):
        code, _, err = run(*command.format(target).split())
        assert code == 2 and f"which {command.split()[0]} does not take" in err


@pytest.mark.parametrize("target", ["./absent", "dist/absent", "", "ws://host/mcp", "absent.zip"])
def test_a_target_that_is_nothing_is_refused_without_a_traceback(run, target):
    code, _, err = run("list", target)
    assert code == 2 and "there is no" in err and "Traceback" not in err


def test_a_file_with_only_a_tools_class_is_told_to_make_an_instance(cli, tmp_path):
    (tmp_path / "app.py").write_text(
        "from tool4py import Tool, ToolParam\n"
        "class PingTool(Tool[ToolParam]):\n"
        "    def execute(self, params): ...\n"
    )
    done = cli("check", "app.py", cwd=tmp_path)
    assert done.returncode == 2 and "add toolkit = Toolkit([PingTool()])" in done.stderr
