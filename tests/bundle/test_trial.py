"""What would fail on another machine is refused, or warned of, when the bundle is made."""

import os
import subprocess
import sys
import textwrap

import pytest

from tool4py import DefinitionError, bundle_skill, load_skill
from tool4py._extras import CORE

pytestmark = pytest.mark.extended

HEAD = "import os, pathlib\nfrom tool4py import Skill, tool\n"
TAIL = "\n@tool\ndef f(): return {}\nskill = Skill('s', 'S.', [f])"


@pytest.fixture
def bundle(tmp_path, root):
    def bundle(source, **variables):
        (tmp_path / "app.py").write_text(HEAD + source)
        program = "import tool4py; tool4py.bundle_skill('app:skill', 'out')"
        env = {**os.environ, "PYTHONPATH": str(root), **variables}
        command = [sys.executable, "-c", program]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stderr

    return bundle


@pytest.mark.parametrize(
    ("top", "reason"),
    [
        ("exec('import iniconfig')", "No module named 'iniconfig'"),
        ("open(os.environb[b'HERE'] + b'/notes.txt')", "It is not in the bundle"),
        ("dict(os.environ)['HERE']", "KeyError: 'HERE'"),
    ],
)
def test_what_only_this_machine_has_is_refused(bundle, tmp_path, top, reason):
    (tmp_path / "notes.txt").touch()
    message = bundle(top + TAIL.format(1), HERE=str(tmp_path)).splitlines()[-1]
    assert "SkillError" in message and reason in message
    assert not (tmp_path / "out").exists()


def test_what_a_tool_would_miss_only_when_called_is_warned_of(bundle, tmp_path):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").touch()
    (tmp_path / "shop-1.dist-info").mkdir()
    (tmp_path / "shop-1.dist-info/top_level.txt").write_text("shop")
    (tmp_path / "shop-1.dist-info/METADATA").write_text(
        "Name: shop\nVersion: 1\nRequires-Dist: gone"
    )
    top = (
        "import shop\ndef g(name):\n    import not_installed\n    return os.environ[name + '_URL']"
    )
    warnings = bundle(top + TAIL.format("open('notes.txt').read()"))
    assert "looks for notes.txt in the working directory" in warnings
    assert "imports not_installed, which is not installed" in warnings
    assert "shop requires gone, which is not installed" in warnings
    assert "by a computed name" in warnings
    assert (tmp_path / "out/s").is_dir()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_code_that_is_read_as_a_file_is_carried(bundle, tmp_path):
    script = "if __name__ == '__main__':\n    import iniconfig\n"
    source = """
        import importlib.metadata, importlib.resources, pathlib
        from . import both
        HERE = pathlib.Path(__file__).parent
        def read():
            importlib.metadata.entry_points(group="kit")
            package = importlib.resources.files("kit")
            return [
                (HERE / "worker.py").read_text(),
                [each.name for each in (HERE / "migrations").glob("*.py")],
                package.joinpath("forms/new.py").read_text(),
                package.joinpath("ca.pem").is_file(),
                (HERE / "both.py").is_file(),
            ]
    """
    files = {"worker.py": script, "both.py": script, "forms/new.py": "{% a %}", "ca.pem": ""}
    files |= {"__init__.py": textwrap.dedent(source), "migrations/01.py": "", "unused.py": ""}
    write(tmp_path / "kit", files)
    warnings = bundle("import kit" + TAIL.format("kit.read()"))
    assert "worker.py is carried as data, so its import of iniconfig is not followed" in warnings
    assert "both.py, which is carried without its `__main__` block" in warnings
    assert "ca.pem, which is private and is left out" in warnings
    assert "looks for entry points" in warnings
    [tool] = load_skill(tmp_path / "out/s", trust=True).tools
    assert tool() == [script, ["01.py"], "{% a %}", False, True]
    assert not list((tmp_path / "out").rglob("unused.py"))


def test_the_extras_of_a_private_requirement_are_declared(bundle, tmp_path):
    base = [
        "Classifier: Private :: Do Not Upload",
        "Requires-Dist: base[ini]; extra == 'all'",
        "Requires-Dist: pluggy; os_name != 'java' and extra == 'all'",
        "Requires-Dist: iniconfig; extra == 'ini'",
        "Requires-Dist: pytest; extra == 'test'",
    ]
    for name, lines in {"shop": ["Requires-Dist: base[all]"], "base": base}.items():
        metadata = "\n".join([f"Name: {name}", "Version: 1", *lines])
        write(tmp_path / f"{name}-1.dist-info", {"METADATA": metadata, "top_level.txt": name})
        write(tmp_path / name, {"__init__.py": ""})
    assert bundle("import base, shop" + TAIL.format(1)) == ""
    declared = (tmp_path / "out/s/scripts/call.requirements.txt").read_text().splitlines()
    assert set(declared) - set(CORE) == {"iniconfig", "pluggy; os_name != 'java'"}


def test_a_password_in_a_url_is_warned_of(bundle):
    source = "import tool4py.tools as t\nskill = t.database_skill('postgresql://me:p%40ss@db/shop')"
    assert "app.py holds a tool's password or key" in bundle(source)


def test_the_named_module_sets_up_the_tools_of_another(bundle, tmp_path):
    (tmp_path / "rates.py").write_text(f"{HEAD}RATE = 1{TAIL.format('RATE')}")
    assert bundle("import rates\nrates.RATE = 2\nskill = rates.skill") == ""
    assert load_skill(tmp_path / "out/s", trust=True).tools[0]() == 2


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("app.py", "'module:attr'"),
        ("no_such_module:skill", "no module 'no_such_module'"),
        ("json:skill", "json has no 'skill'"),
        ("json:dumps", "takes a Skill"),
    ],
)
def test_a_wrong_name_is_explained(tmp_path, name, reason):
    with pytest.raises(DefinitionError, match=reason):
        bundle_skill(name, tmp_path)
