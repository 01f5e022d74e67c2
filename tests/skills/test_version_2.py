"""A bundle of format version 2 keeps loading.

The fixture is never regenerated or edited: if a test here fails, fix the code. It lacks only
``scripts/call.runtime.json``, the copy of tool4py, which `load_skill` does not use.
"""

import subprocess
import sys
from pathlib import Path

from tool4py import Toolkit, load_skill
from tool4py._skills.manifest import MANIFEST, encode_manifest, read_manifest

BUNDLE = Path(__file__).parent / "fixtures/version-2/stamps"


def test_load_skill_gives_working_tools():
    skill = load_skill(BUNDLE, trust=True)
    assert (skill.guide, skill.front_matter, skill.warnings) == ("Quote first.", {}, [])
    toolkit = Toolkit()
    toolkit.add(skill, presets={"key": "key-0123456789"})
    assert toolkit.sync.call("price", {"kind": "letter"}).text == "2 EUR"
    assert toolkit.sync.call("calculate", {"expression": "2 * 3"}).data == {"value": 6}
    ticket = toolkit.sync.call("buy", {}).suspension.ticket
    assert toolkit.sync.approve(ticket).text == "Bought with [redacted]"


def test_the_manifest_is_written_back_byte_for_byte():
    manifest = read_manifest(BUNDLE)
    assert (manifest.version, manifest.variables) == (2, {"STAMPS_CURRENCY": False})
    assert encode_manifest(manifest) == (BUNDLE / MANIFEST).read_bytes()


def test_the_script_uses_no_other_tool4py_in_place_of_its_own():
    command = [sys.executable, BUNDLE / "scripts/call.py", "price", '{"kind": "letter"}']
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "call.runtime.json is missing" in done.stderr
