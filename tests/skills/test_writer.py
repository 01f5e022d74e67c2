import tempfile
from pathlib import Path

import pytest
import skills_ref
from hypothesis import given
from hypothesis import strategies as st

from tool4py import Skill
from tool4py._errors import SkillError
from tool4py._skills.loading import load_skill
from tool4py._skills.spec import valid_name
from tool4py._skills.writer import skill_md


def save(skill, parent, **options):
    folder = Path(parent, valid_name(skill.name))
    folder.mkdir()
    (folder / "SKILL.md").write_bytes(skill_md(skill, **options).encode())
    assert skills_ref.validate(folder) == []
    return folder


def check_round_trip(skill, **options):
    with tempfile.TemporaryDirectory() as parent:
        again = load_skill(save(skill, parent, **options))
    for part in ("name", "description", "guide", "front_matter"):
        assert getattr(again, part) == getattr(skill, part)
    assert skill_md(again, **options) == skill_md(skill, **options)


def test_a_valid_skill_is_written_plainly():
    skill = Skill("menu", "Plans menus.", guide="Be brief.", front_matter={"license": "MIT"})
    expected = "---\nname: menu\ndescription: Plans menus.\nlicense: MIT\n---\n\nBe brief.\n"
    assert skill_md(skill) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("My  Skill_2!", "my-skill-2"), ("菜单", "菜单"), ("a" * 63 + " b", "a" * 63)],
)
def test_a_name_is_changed_to_the_nearest_valid_one(name, expected):
    assert valid_name(name) == expected


def test_real_files_survive_a_round_trip(corpus):
    for row in corpus.json("skills/expected.json"):
        if row["description"]:
            skill = load_skill((corpus.folder / "skills" / row["file"]).parent)
            check_round_trip(skill, appendix="## Tools", compatibility="Needs Python.")


AWKWARD = ["---", "-----", "a --- b\n---\n", "No", "1.0", "<<", "=", "a #b", "x " * 600, "\x85"]
texts = st.text(max_size=12) | st.sampled_from(AWKWARD)
words = texts.filter(str.strip)
keys = st.sampled_from(
    ["license", "allowed-tools", "compatibility", "metadata", "tool4py-original"]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys | texts, inner, max_size=3),
    max_leaves=5,
)


@given(words, words, texts, st.dictionaries(keys | texts, values, max_size=4), texts, texts)
def test_any_skill_is_valid_and_survives(name, description, guide, fields, appendix, needs):
    skill = Skill(name, description, guide=guide.replace("\r", ""), front_matter=fields)
    check_round_trip(skill, appendix=appendix, compatibility=needs)


def test_later_edits_are_kept(tmp_path):
    file = save(Skill("Menu", "x" * 2000, guide="One."), tmp_path, appendix="Run it.") / "SKILL.md"
    text = file.read_text("utf-8").replace("x" * 1023 + "…", "Shorter.")
    file.write_text(text + "\nTwo.\n", "utf-8")
    skill = load_skill(file.parent)
    assert (skill.name, skill.description, skill.guide) == ("Menu", "Shorter.", "One.\n\nTwo.")


@pytest.mark.parametrize("record", ["{", "[]", '{"fields": {"name": 1}}', '{"margins": [1, 2]}'])
def test_damaged_original_values_are_ignored(tmp_path, record):
    text = f"---\ndescription: d\nmetadata:\n  tool4py-original: '{record}'\n---"
    (tmp_path / "SKILL.md").write_text(text)
    assert "damaged" in load_skill(tmp_path).warnings[-1]


@pytest.mark.parametrize(
    ("skill", "cause"),
    [
        (Skill("a", " "), "no description"),
        (Skill("a", "x" * 70_000), "too large"),
        (Skill("a", "d", front_matter={"x": {1}}), "holds a set"),
        (Skill("a", "d", front_matter={"name": "b"}), "'name' is in front_matter"),
        (Skill("a", "d", guide="\ud800"), "surrogates"),
    ],
)
def test_a_skill_that_cannot_be_written_is_refused_with_the_cause(skill, cause):
    with pytest.raises(SkillError, match=cause):
        skill_md(skill)
