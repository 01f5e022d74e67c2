"""A bundle of format version 1 keeps working.

The fixture stands for the bundles that people have stored. It is never regenerated or edited: if a
test here fails, fix the code. A new format gets a fixture of its own.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tool4py import Toolkit, load_skill

pytestmark = pytest.mark.extended

BUNDLE = Path(__file__).parent / "fixtures/version-1/library"
CARD = "card-0123456789"
LENT = "Lent Emma on the card [redacted], of 15 characters"
CALLS = [
    ("copies", '{"title": "Emma"}', "2"),
    ("hours", "{}", "9 to 5"),
    ("rules", "{}", "Be quiet"),
    ("fines", "{}", "None"),
    ("shout", '{"text": "hush"}', "HUSH"),
]


@pytest.fixture
def call(tmp_path, root):
    def call(*arguments, **variables):
        env = {**os.environ, "PYTHONPATH": str(root), "TOOL4PY_STORE": str(tmp_path / "store.db")}
        return subprocess.run(
            [sys.executable, "scripts/call.py", *arguments],
            cwd=BUNDLE,
            env=env | variables,
            capture_output=True,
            text=True,
        )

    return call


@pytest.mark.parametrize(("name", "arguments", "answer"), CALLS)
def test_the_script_runs_each_tool(call, name, arguments, answer):
    done = call(name, arguments)
    assert (done.returncode, done.stdout) == (0, f"{answer}\n"), done.stderr


def test_the_script_needs_the_secret_and_approval(call):
    unset = call("borrow", '{"title": "Emma"}')
    assert unset.returncode == 2 and "LIBRARY_CARD" in unset.stderr
    asked = call("borrow", '{"title": "Emma"}', "--json", LIBRARY_CARD=CARD)
    assert asked.returncode == 1
    ticket = json.loads(asked.stdout)["suspension"]["ticket"]
    assert ticket in call("--pending").stdout
    assert call("--approve", ticket, LIBRARY_CARD=CARD).stdout == f"{LENT}\n"


def test_the_script_takes_a_result_from_outside(call):
    asked = call("ask", '{"text": "Open on Sunday?"}')
    ticket = asked.stdout.split()[-2]
    assert asked.stdout.endswith(f"python scripts/call.py --resume {ticket} TEXT\n")
    assert call("--resume", ticket, "No").stdout == "No\n"


def test_load_skill_gives_working_tools():
    skill = load_skill(BUNDLE, trust=True)
    assert (skill.name, skill.description) == ("Library", "Lend books.")
    assert (skill.guide, skill.front_matter, skill.warnings) == ("Count before you lend.", {}, [])
    toolkit = Toolkit()
    toolkit.add(skill, presets={"card": CARD})
    for name, arguments, answer in CALLS:
        assert toolkit.sync.call(name, arguments).text == answer
    ticket = toolkit.sync.call("borrow", {"title": "Emma"}).suspension.ticket
    assert toolkit.sync.approve(ticket).text == LENT
