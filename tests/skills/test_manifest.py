import functools
import json
import operator
import shutil
import sys
from pathlib import Path

import pytest

from tool4py import SkillError, load_skill
from tool4py._cli.bundling import run_bundle
from tool4py._skills.manifest import MANIFEST, encode_manifest, read_manifest

BUNDLE = Path(__file__).parent / "fixtures/version-1/library"
REMOVED = object()


def edited_copy(parent, path, value):
    folder = shutil.copytree(BUNDLE, parent / "library")
    stored = json.loads((folder / MANIFEST).read_bytes())
    container = functools.reduce(operator.getitem, path[:-1], stored)
    if value is REMOVED:
        del container[path[-1]]
    else:
        container[path[-1]] = value
    (folder / MANIFEST).write_text(json.dumps(stored))
    return folder


def test_format_1_is_written_back_byte_for_byte():
    assert encode_manifest(read_manifest(BUNDLE)) == (BUNDLE / MANIFEST).read_bytes()


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (["tools"], REMOVED, "'tools' is missing"),
        (["tools"], {}, "expected a list"),
        (["tools", 0], None, ""),
        (["files"], "SKILL.md", "expected a list"),
        (["skill"], 7, "expected a str"),
        (["options"], [], "expected a dict"),
        (["options", "max_arguments"], "many", "'max_arguments'"),
        (["tools", 0, "settings", "requires_approval"], "no", "'requires_approval'"),
        (["tools", 0, "environment", 0, "required"], "false", "expected a bool"),
        (["tools", 0, "recipe", "kind"], "other", "unknown kind"),
        (["tools", 0, "recipe", "steps"], REMOVED, "needs"),
        (["tools", 0, "recipe", "steps", 0], ["attribute"], "a step"),
        (["tools", 0, "recipe", "steps", 0, 0], "other", "a step"),
    ],
)
def test_a_damaged_manifest_is_named_with_the_cause(tmp_path, path, value, reason):
    with pytest.raises(SkillError, match=rf"tools\.json is damaged \(.*{reason}"):
        load_skill(edited_copy(tmp_path, path, value), trust=True)


@pytest.mark.parametrize("option", ["backend", "unknown"])
def test_the_script_names_a_manifest_with_a_wrong_option(tmp_path, monkeypatch, capfd, option):
    folder = edited_copy(tmp_path, ["options", option], "other")
    monkeypatch.setattr(sys, "argv", ["call.py", "hours"])
    assert run_bundle(str(folder / "scripts/call.py")) == 1
    assert "tools.json is damaged" in capfd.readouterr().err
