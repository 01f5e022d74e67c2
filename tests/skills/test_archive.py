import os
import stat
import zipfile

import pytest

from tool4py import SkillError, load_skill

SKILL = "---\nname: menus\ndescription: Plan a menu.\n---\nBe brief."


@pytest.fixture
def archive(tmp_path):
    def archive(files, name="menus.zip"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as opened:
            for member, text in files.items():
                opened.writestr(member, text)
        return tmp_path / name

    return archive


def with_mode(name, mode):
    member = zipfile.ZipInfo(name)
    member.external_attr = mode << 16
    return member


@pytest.mark.parametrize("name", ["menus.zip", "menus.skill"])
@pytest.mark.parametrize("prefix", ["", "./", "menus/", "menus\\"])
def test_the_skill_is_at_the_top_or_in_the_only_folder(archive, name, prefix):
    files = {f"{prefix}SKILL.md": SKILL, with_mode(f"{prefix}run.sh", 0o755): "true"}
    skill = load_skill(archive({**files, "__MACOSX/._menus": "", ".DS_Store": ""}, name))
    assert (skill.name, skill.guide, skill.warnings) == ("menus", "Be brief.", [])
    assert os.access(skill.folder / "run.sh", os.X_OK)


def test_a_name_in_utf_8_needs_no_flag(archive):
    file = archive({"SKILL.md": SKILL, "cafXX.md": "Soup"})
    file.write_bytes(file.read_bytes().replace(b"cafXX", "café".encode()))
    assert (load_skill(file).folder / "café.md").read_text() == "Soup"


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"SKILL.md": SKILL, "../out.txt": ""}, "could lead out"),
        ({"SKILL.md": SKILL, "/out.txt": ""}, "could lead out"),
        ({"SKILL.md": SKILL, with_mode("link", stat.S_IFLNK): ".."}, "is a link"),
        (dict.fromkeys(map(str, range(10_001)), ""), "over 10,000 files"),
        ({"a/SKILL.md": SKILL, "b/SKILL.md": SKILL}, "has no SKILL.md"),
        ({}, "has no SKILL.md"),
        ({"SKILL.md": "Be brief."}, "front matter"),
    ],
)
def test_a_refusal_names_the_zip_file(archive, files, reason):
    with pytest.raises(SkillError, match=rf"menus\.zip.*{reason}"):
        load_skill(archive(files))


def test_a_file_that_is_cut_short_is_refused(archive):
    file = archive({"SKILL.md": SKILL})
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(SkillError, match="cannot be unpacked"):
        load_skill(file)
