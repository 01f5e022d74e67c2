import os
import subprocess
import sys
import time

import pytest

from tool4py._errors import SkillError
from tool4py._skills import loading
from tool4py._skills.loading import load_skill, load_skills

TEXT = (
    "---\nname: menu\ndescription: Plans a café menu.\nlicense: MIT\n---\n\n# Menu\n\nBe brief.\n"
)


def put(folder, content):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture
def load(tmp_path):
    return lambda content: load_skill(put(tmp_path / "menu", content))


def test_real_files_load_with_their_names_and_descriptions(corpus):
    rows = corpus.json("skills/expected.json")
    assert rows
    for row in rows:
        folder = (corpus.folder / "skills" / row["file"]).parent
        if row["description"] is None:
            with pytest.raises(SkillError, match=r"SKILL\.md: .*no description"):
                load_skill(folder)
        else:
            skill = load_skill(folder)
            assert skill.name == (row["name"] or folder.name)
            assert skill.description == row["description"], row["file"]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n \n" + TEXT,
        "\ufeff\ufeff" + TEXT,
        "\n\ufeff" + TEXT,
        TEXT.replace("---", "--- \t"),
    ],
)
def test_line_endings_and_byte_order_marks_make_no_difference(load, text):
    skill = load(text)
    assert (skill.name, skill.description) == ("menu", "Plans a café menu.")
    assert (skill.guide, skill.front_matter) == ("# Menu\n\nBe brief.", {"license": "MIT"})
    assert skill.warnings == []


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use for: menus", "Use for: menus"),
        ("Use for: menus\n  and lists", "Use for: menus and lists"),
        ("Menus\nand lists", "Menus and lists"),
        ("@Menu things", "@Menu things"),
        ("'It's a menu'", "It's a menu"),
        ('"Reads C:\\menus"', "Reads C:\\menus"),
        ("[TODO]", "[TODO]"),
        ("2048", "2048"),
        ("See menu #12 first", "See menu #12 first"),
        ("\n  See menu #12 first", "See menu #12 first"),
        ("See menu #12\ndescription: Menus", "Menus"),
        (">\nMenus\nand lists", "Menus and lists"),
    ],
)
def test_invalid_yaml_is_tolerated_and_spares_the_other_fields(load, written, meant):
    skill = load(f"---\nname: menu\ndescription: {written}\ntags: [a, b]\n---")
    assert (skill.description, skill.front_matter) == (meant, {"tags": ["a", "b"]})
    assert len(skill.warnings) == 1


def test_values_keep_what_was_written(load):
    header = "v: 1.10\nn: 3\nday: 2026-13-45\non: yes\na: &x [1]\nb: *x\nc: !!python/name:id x"
    fields = load(f"---\ndescription: d # a comment\n{header}\n---").front_matter
    assert fields == {
        "v": "1.10",
        "n": 3,
        "day": "2026-13-45",
        "on": True,
        "a": [1],
        "b": [1],
        "c": "x",
    }


def test_an_emoji_escaped_as_in_json_is_one_character(load):
    assert load('---\ndescription: "\\ud83d\\ude00"\n---').description == "\U0001f600"


def test_invalid_yaml_in_a_nested_field_keeps_its_structure(load):
    skill = load("---\ndescription: d\nmetadata:\n\tby: a: b\n\tn: 1\nglobs:\n- *.py\n---")
    assert skill.front_matter == {"metadata": {"by": "a: b", "n": 1}, "globs": ["*.py"]}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
REFUSED = {
    "no front matter": "# Menu",
    "text that is above": "<!-- Licence -->\n" + TEXT,
    "not closed": "---\ndescription: d\n",
    "no description": "---\nname: menu\ndescription:\n---",
    "too large, over 65": f"---\ndescription: {'x' * 10**6}\n---",
    "over 8 MiB": TEXT + "x" * 2**23,
    "levels deep": f"---\ndescription: d\na: {'[' * 30_000}\n---",
    "too many values": "---\n" + "a: @\n" * 10_000 + "---",
    "aliases included": "---\ndescription: d\na: &a [*a]\n---",
    "aliases expand": f"---\ndescription: d\n{BOMB}---",
    "UTF-8 .line 3": TEXT.encode("cp1252"),
    "UTF-8 .line 1": TEXT.encode("utf-16"),
    "UTF-8 .it has NUL": TEXT.replace("é", "e").encode("utf-16-le"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_is_quick_and_names_file_and_cause(load, cause):
    start = time.process_time()
    with pytest.raises(SkillError, match=rf"SKILL\.md: .*{cause}"):
        load(REFUSED[cause])
    assert time.process_time() - start < 2


def test_a_path_that_is_not_a_skill_is_refused(tmp_path):
    with pytest.raises(SkillError, match=r"has no SKILL\.md"):
        load_skill(tmp_path)
    for loader in (load_skill, load_skills):
        with pytest.raises(SkillError, match="is not a folder"):
            loader(tmp_path / "absent")


def test_no_code_is_loaded_without_trust(tmp_path):
    (put(tmp_path / "menu", TEXT) / "scripts").mkdir()
    (tmp_path / "menu/scripts/tools.json").write_text("{}")
    (tmp_path / "menu/scripts/call.py").touch()
    skill = load_skill(tmp_path / "menu")
    assert skill.tools == ()
    assert "trust=True" in skill.warnings[0]


def test_a_scan_warns_and_goes_on(tmp_path):
    for path in ("b", "a/b", ".agents/skills/c", "b/inner", "node_modules/d", "1/2/3/4/5/6/e"):
        put(tmp_path / path, f"---\ndescription: {path}\n---")
    put(tmp_path / "bad", "# Nothing")
    os.symlink(tmp_path, tmp_path / "loop")
    with pytest.warns(UserWarning, match="skipped") as caught:
        skills = load_skills(tmp_path)
    assert [skill.description for skill in skills] == ["b", ".agents/skills/c"]
    bad, clash = (str(warning.message) for warning in caught)
    assert "no front matter" in bad
    assert "'b' is taken" in clash


def test_a_scan_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_MAX_FOLDERS", 2)
    for name in "abc":
        (tmp_path / name).mkdir()
    with pytest.warns(UserWarning, match="stopped looking"):
        assert load_skills(tmp_path) == []


def test_importing_the_package_loads_no_reader_writer_or_provider():
    code = "import sys, tool4py; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = ["_skills.front_matter", "_skills.writer", "_skills.manifest", "_dialects.dialect"]
    assert {"yaml", *(f"tool4py.{name}" for name in ours)}.isdisjoint(loaded)
