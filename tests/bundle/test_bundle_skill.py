import json
import os
import shutil
import subprocess
import sys
import textwrap
import zipfile

import pytest
import skills_ref

from tool4py import Skill, Toolkit
from tool4py._bundle import bundle_skill
from tool4py._errors import SkillError
from tool4py._skills.loading import load_skill

pytestmark = pytest.mark.extended

KEY = "sk-live-0123456789"
HEAD = "from tool4py import *\nfrom tool4py._bundle import bundle_skill\n"
GREET = """
class Greet(Tool[ToolParam]):
    "Greet."
    def __init__(self, word="hello"):
        self.word = word
    def execute(self, params):
        return self.word
"""


@pytest.fixture
def run(tmp_path, root):
    def run(*arguments, stdin="", **variables):
        env = {**os.environ, "PYTHONPATH": str(root), "XDG_STATE_HOME": str(tmp_path / "state")}
        return subprocess.run(
            [sys.executable, "-B", *map(str, arguments)],
            cwd=tmp_path,
            env={**env, **variables},
            input=stdin,
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture
def script(tmp_path, run):
    def script(text, *command, **variables):
        (tmp_path / "main.py").write_text(HEAD + textwrap.dedent(text))
        done = run(*command or ["main.py"], **variables)
        for bundle in tmp_path.glob("out/*/"):
            assert skills_ref.validate(bundle) == []
        return done

    return script


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def answers(folder):
    toolkit = Toolkit([load_skill(folder, trust=True)])
    return [toolkit.sync.call(tool.name, {}).text for tool in toolkit.tools()]


def test_the_sample_runs_without_its_source(tmp_path, root, run):
    source = shutil.copytree(root / "samples/shipping", tmp_path / "a/parcels")
    (source / "unused.py").touch()
    (source / "files/.env").write_text(KEY)
    (source / "files/inside.txt").symlink_to(".env")
    (source / "files/outside.txt").symlink_to(source / "unused.py")
    shutil.copytree(tmp_path / "a", tmp_path / "b", symlinks=True)
    for place in "ab":
        for more in ([], ["--zip"]):
            target = f"{place}/parcels/skill.py"
            done = run("-m", "tool4py", "bundle", target, "-o", f"out-{place}", *more)
            assert done.returncode == 0, done.stderr
        shutil.rmtree(tmp_path / place)
    bundle = tmp_path / "out-a/shipping"
    before = contents(bundle)
    assert contents(tmp_path / "out-a") == contents(tmp_path / "out-b")
    assert len(zipfile.ZipFile(f"{bundle}.zip").namelist()) == len(before) == 10
    assert skills_ref.validate(bundle) == []

    call, parcel = bundle / "scripts/call.py", '{"zone": "europe", "kilograms": "1.5"}'
    assert run(call, "quote", "-", stdin=parcel).stdout == "19.00 EUR\n"
    assert run(call, "quote", '{"zone": "moon"}').returncode == 1
    assert "SHIPPING_API_KEY" in run(call, "book", '{"address": "x"}').stderr
    asked = run(call, "book", '{"address": "x"}', "--json", SHIPPING_API_KEY=KEY)
    ticket = json.loads(asked.stdout)["suspension"]["ticket"]
    assert run(call, "--approve", ticket).returncode == 2
    assert run(tmp_path / "out-b/shipping/scripts/call.py", "--approve", ticket).returncode == 2
    done = run(call, "--approve", ticket, SHIPPING_API_KEY=KEY)
    assert done.stdout == "Booked for x with the key [redacted]\n"

    assert run("-m", "tool4py", "list", f"{bundle}.zip").stdout.startswith("quote ")
    loaded = load_skill(f"{bundle}.zip", trust=True)
    assert Toolkit(loaded.tools[:1]).sync.call("quote", parcel).text == "19.00 EUR"
    assert contents(bundle) == before == contents(bundle_skill(loaded, tmp_path / "again"))


@pytest.mark.parametrize("guard", ["", "if __name__ == '__main__': "])
def test_every_kind_of_tool_in_a_script_is_rebuilt(tmp_path, script, guard):
    text = """
import time, yaml
class Shop:
    def __init__(self):
        self.opened = time.time()
    @tool
    def method(self): return "method"
    @classmethod
    @tool
    def of_class(cls): return "of class"
def plain(): return "plain"
def handler(arguments): return "handler"
def factory(word):
    return tool(lambda: word, name="made")
kept = [Greet("hi"), factory("closure")]
"""
    tools = "[*kept, Shop(), tool(plain), SchemaTool('raw', 'Raw.', {}, handler)]"
    done = script(f"{GREET}{text}{guard}bundle_skill(Skill('All of it', 'All.', {tools}), 'out')")
    assert done.returncode == 0, done.stderr
    bundle = tmp_path / "out/all-of-it"
    assert answers(bundle) == ["hi", "closure", "method", "of class", "plain", "handler"]
    assert "PyYAML>=" in (bundle / "scripts/call.py").read_text()


@pytest.mark.parametrize(
    ("setup", "tools", "reason"),
    [
        (GREET, f"[Greet({KEY!r})]", "its word is not what"),
        (GREET + "g = Greet()\ndef change(): g.word = 'x'", "[change() or g]", "its word is not"),
        ("", "[tool(lambda: 1, name='f')]", "lambda"),
        ("@tool\ndef f(db: dict = injected()): ...", "[f]", "must be injected"),
        (
            "import typing\n@typing.runtime_checkable\nclass Index(typing.Protocol):\n"
            "    def search(self, query): ...\n@tool\ndef f(index: Index = injected()): ...",
            "[f]",
            "must be injected",
        ),
        ("open('main.py')\n@tool\ndef f(): ...", "[f]", "FileNotFoundError"),
        (
            "@tool\ndef f(key: str = param(secret=True)): ...\n"
            f"Toolkit().add(f, presets={{'key': {KEY!r}}})",
            "[f]",
            "a preset for 'key'",
        ),
        (
            "@tool\ndef f(tenant: str): ...\nOURS: str = 'acme'\nGIVEN = dict(tenant=OURS)\n"
            "Toolkit().add(f, presets=GIVEN)",
            "[f]",
            "a preset for 'tenant'",
        ),
    ],
)
def test_what_cannot_be_rebuilt_is_refused(tmp_path, script, setup, tools, reason):
    done = script(f"{setup}\nbundle_skill(Skill('s', 'S.', {tools}), 'out')")
    message = done.stderr.splitlines()[-1]
    assert "SkillError" in message and reason in message and KEY not in message
    assert not (tmp_path / "out").exists()


def test_a_tool_defined_at_a_prompt_is_refused(run):
    done = run("-c", HEAD + GREET + "bundle_skill(Skill('s', 'S.', [Greet()]), 'out')")
    assert "notebook" in done.stderr


def test_equal_module_names_do_not_mix(tmp_path, script):
    for name in "ab":
        (tmp_path / "helper.py").write_text(f"WORD = {name!r}")
        body = "@tool\ndef f():\n    import helper\n    return helper.WORD\n"
        script(f"{body}bundle_skill(Skill({name!r}, 'S.', [f]), 'out')")
    skills = [load_skill(tmp_path / "out" / name, trust=True) for name in "ab"]
    assert [skill.tools[0]() for skill in skills] == ["a", "b"]
    assert "helper" not in sys.modules


def test_a_toolkits_presets_stay_hidden(tmp_path, script, run):
    text = """
    import asyncio, pathlib
    @tool
    async def f(limit: int): return await asyncio.sleep(0, limit + 1)
    toolkit = Toolkit([Skill("notes", "Notes.", folder=pathlib.Path(__file__).parent / "notes")])
    toolkit.add(f, name="g", presets={"limit": 3})
    """
    (tmp_path / "notes").mkdir()
    done = script(text, "-m", "tool4py", "bundle", "main.py", "-o", "out", "--json")
    assert json.loads(done.stdout) == ["out/notes", "out/main-tools"]
    call = "out/main-tools/scripts/call.py"
    assert run(call, "g", MAIN_TOOLS_LIMIT="7").stdout == "8\n"
    assert run(call, "g", '{"limit": 1}', MAIN_TOOLS_LIMIT="7").returncode == 1


SLOTTED = """
import attrs
@attrs.{decorator}
class Pay(Tool[ToolParam]):
    "Pay."
    {fields}
    def execute(self, params):
        return "paid"
pay = Pay({arguments})
for setting in {settings}:
    object.__setattr__(pay, setting, True)
toolkit = Toolkit()
toolkit.add(pay, name="wire")
"""


@pytest.mark.parametrize("decorator", ["define", "frozen"])
@pytest.mark.parametrize(
    ("fields", "arguments", "settings"),
    [
        ("name: str; requires_approval: bool = False", "'pay', True", ["idempotent"]),
        ("cents: int = 1", "", ["requires_approval", "idempotent"]),
        ("name = property(lambda self: 'pay')", "", ["requires_approval", "idempotent"]),
    ],
)
def test_a_slotted_tool_keeps_its_added_name_and_its_settings(
    tmp_path, script, decorator, fields, arguments, settings
):
    text = SLOTTED.format(
        decorator=decorator, fields=fields, arguments=arguments, settings=settings
    )
    done = script(text, "-m", "tool4py", "bundle", "main.py", "-o", "out")
    assert done.returncode == 0, done.stderr
    [tool] = load_skill(tmp_path / "out/main-tools", trust=True).tools
    assert (tool.name, tool.requires_approval, tool.idempotent) == ("wire", True, True)
    toolkit = Toolkit([tool])
    assert toolkit.sync.approve(toolkit.sync.call("wire", {}).suspension.ticket).text == "paid"


def test_a_setting_changed_after_import_does_not_undo_a_slotted_tools_others(tmp_path, script):
    text = SLOTTED.format(
        decorator="define", fields="cents: int = 1", arguments="", settings=["requires_approval"]
    )
    main = "pay.timeout = 5; bundle_skill(Skill('s', 'S.', [pay]), 'out')"
    done = script(f"{text}if __name__ == '__main__': {main}")
    assert done.returncode == 0, done.stderr
    [tool] = load_skill(tmp_path / "out/s", trust=True).tools
    assert (tool.timeout, tool.requires_approval) == (5, True)


def test_only_an_unchanged_bundle_is_replaced(tmp_path):
    path = bundle_skill(Skill("s", "Old."), tmp_path)
    assert load_skill(bundle_skill(Skill("s", "New."), tmp_path)).description == "New."
    (path / "mine.txt").touch()
    with pytest.raises(SkillError, match="would be lost"):
        bundle_skill(Skill("s", "S."), tmp_path)
    (tmp_path / "t").mkdir()
    with pytest.raises(SkillError, match="not a bundle"):
        bundle_skill(Skill("t", "T."), tmp_path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    manifest = bundle_skill(Skill("s", "S."), tmp_path) / "scripts/tools.json"
    manifest.write_text(manifest.read_text().replace('"version": 2', '"version": 3'))
    with pytest.raises(SkillError, match="upgrade tool4py"):
        load_skill(tmp_path / "s", trust=True)


def test_a_bare_skill_takes_secrets_from_the_environment(root, run):
    target = root / "samples/shipping/skill.py"
    call = ("-m", "tool4py", "call", target, "book", '{"address": "x"}')
    assert "SHIPPING_API_KEY" in run(*call).stderr
    assert "ticket" in run(*call, SHIPPING_API_KEY=KEY).stdout
    assert run("-m", "tool4py", "list", target).returncode == 0


def test_a_bundle_without_tools_loads_with_no_warning(tmp_path):
    assert load_skill(bundle_skill(Skill("s", "S."), tmp_path)).warnings == []


def test_an_unreadable_manifest_is_named_with_the_cause(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    path = bundle_skill(Skill("s", "S."), tmp_path)
    monkeypatch.setattr(type(path), "read_bytes", refuse)
    with pytest.raises(SkillError, match=r"tools\.json cannot be read: Permission denied"):
        load_skill(path, trust=True)
