"""A bundle runs in a new virtual environment, by the commands in its SKILL.md alone.

The environment has links to the distributions that the bundle declares, and to nothing else but
pip. Every index is blocked, so pip fails if a bundle asks for tool4py or a private package.
"""

import contextlib
import http.server
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import threading
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
import skills_ref
from packaging.requirements import Requirement

from tool4py import Toolkit, load_skill
from tool4py._extras import CORE, EXTRAS

pytestmark = pytest.mark.extended

ACME = {
    "acme/__init__.py": "from importlib.metadata import version\nVERSION = version('acme')\n",
    "acme/data/rates.json": '{"vat": 20}',
    "acme/skill.py": '''
import json, os
from importlib.resources import files
import acme, acme_private
from tool4py import Skill, tool

@tool
def tax(path: str) -> str:
    """Write the rate into a file."""
    rate = json.loads(files("acme.data").joinpath("rates.json").read_text())["vat"]
    with open(path, "w") as file:
        file.write(acme_private.percent(rate))
    return f"{rate} in {os.environ['ACME_REGION']} by {acme.VERSION}{os.getenv('ACME_NOTE', '')}"

skill = Skill("acme", "Work out tax.", [tax])
''',
    "acme-2.3.dist-info/METADATA": "Name: acme\nVersion: 2.3\nRequires-Dist: tool4py\n",
    "acme-2.3.dist-info/RECORD": "acme/__init__.py,,\n",
}
PRIVATE = {
    "acme_private.py": "import iniconfig\ndef percent(number): return f'{number}%'\n",
    "acme_private-1.dist-info/METADATA": "Name: acme-private\nVersion: 1\n",
    "acme_private-1.dist-info/RECORD": "acme_private.py,,\n",
    "acme_private-1.dist-info/direct_url.json": '{"url": "file:///acme.whl", "archive_info": {}}',
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def link_installed(requirements, site):
    pending, seen = list(map(Requirement, requirements)), set()
    pending = [each for each in pending if not each.marker or each.marker.evaluate()]
    while pending:
        if (wanted := pending.pop()) in seen:
            continue
        seen.add(wanted)
        assert wanted.name != "tool4py"
        found = distribution(wanted.name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(found.locate_file(top))
        for each in map(Requirement, found.requires or ()):
            extras = wanted.extras or [""]
            if not each.marker or any(each.marker.evaluate({"extra": e}) for e in extras):
                pending.append(each)


class Machine:
    """Somebody else's computer, which has been sent a bundle."""

    def __init__(self, home, bundle):
        self.bundle = Path(shutil.move(bundle, home / "my skills" / bundle.name))
        self.cwd = home / "project"
        self.cwd.mkdir()
        self.text = (self.bundle / "SKILL.md").read_text()
        self.declared = (self.bundle / "scripts/call.requirements.txt").read_text().splitlines()
        self._env = {
            "PATH": os.pathsep.join([str(home / "venv/bin"), os.defpath]),
            "HOME": str(home),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
        }
        venv.create(home / "venv", symlinks=True)
        link_installed(["pip", *self.declared], next(home.glob("venv/lib/*/site-packages")))
        text = self.text.replace("${CLAUDE_SKILL_DIR}", str(self.bundle))
        install, self._call = re.findall(r"(?m)^python .*", text)
        assert self.shell("python -c 'import tool4py'").returncode == 1
        done = self.shell(install)
        assert done.returncode == 0, done.stderr

    def shell(self, command, **variables):
        env = self._env | variables
        return subprocess.run(
            command, shell=True, cwd=self.cwd, env=env, capture_output=True, text=True
        )

    def call(self, name, arguments, **variables):
        command = self._call.replace("NAME 'JSON'", shlex.join([name, json.dumps(arguments)]))
        done = self.shell(command, **variables)
        return done.stdout + done.stderr


@pytest.fixture
def author(tmp_path):
    (tmp_path / "author").mkdir()
    return tmp_path / "author"


@pytest.fixture
def send(tmp_path, root, author):
    """Bundle a target, remove its source, and set the bundle up elsewhere."""

    def send(target, *paths, **variables):
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [root, *paths])), **variables}
        command = [sys.executable, "-m", "tool4py", "bundle", target, "-o", tmp_path / "dist"]
        done = subprocess.run(command, cwd=author, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        shutil.rmtree(author)
        [bundle] = (tmp_path / "dist").iterdir()
        assert skills_ref.validate(bundle) == []
        # Hosts that take skills as uploads refuse these.
        assert len(list(bundle.rglob("*"))) <= 200 and not list(bundle.rglob("*.zip"))
        block = (bundle / "scripts/call.py").read_text().split("# ///")[1].removeprefix(" script")
        for_uv = tomllib.loads(block.replace("\n# ", "\n"))["dependencies"]
        machine = Machine(tmp_path / "home", bundle)
        assert for_uv == machine.declared
        return machine

    return send


def test_the_shipping_sample(send, root, author):
    shutil.copytree(root / "samples/shipping", author / "shipping")
    machine = send("shipping.skill:skill")
    assert set(machine.declared) == set(CORE)
    assert machine.call("quote", {"zone": "home", "kilograms": 2}) == "8.00 EUR\n"
    key = {"SHIPPING_API_KEY": "sk-0123456789"}
    approve = machine.call("book", {"address": "x"}, **key).partition("Once the user agrees: ")[2]
    assert machine.shell(approve, **key).stdout == "Booked for x with the key [redacted]\n"
    assert not list(machine.bundle.rglob("__pycache__"))


def test_a_src_layout_with_data_and_a_private_package(send, author, monkeypatch):
    write(author / "src", ACME)
    write(author / "site-packages", PRIVATE)
    machine = send("acme.skill:skill", author / "src", author / "site-packages")
    assert [Requirement(each).name for each in set(machine.declared) - set(CORE)] == ["iniconfig"]
    assert "`ACME_NOTE` (optional), `ACME_REGION`." in machine.text
    assert machine.call("tax", {"path": "out.txt"}, ACME_REGION="EU") == "20 in EU by 2.3\n"
    assert (machine.cwd / "out.txt").read_text() == "20%"

    monkeypatch.setenv("ACME_REGION", "UK")
    toolkit = Toolkit([load_skill(machine.bundle, trust=True)])
    assert toolkit.sync.call("tax", {"path": os.devnull}).text == "20 in UK by 2.3"


def make_database(file, price):
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.executescript(f"CREATE TABLE item (price); INSERT INTO item VALUES ({price})")


def test_database_skill(send, author):
    source = "import os, tool4py.tools\nskill = tool4py.tools.database_skill(os.environ['SHOP'])"
    write(author, {"shop.py": source})
    make_database(author / "shop.db", 1)
    machine = send("shop:skill", SHOP="sqlite:///shop.db")
    assert set(machine.declared) == {*CORE, *EXTRAS["database"]}
    assert "`SHOP`" in machine.text and not list(machine.bundle.rglob("*.db"))
    make_database(machine.cwd / "mine.db", 2)
    query = {"sql": "SELECT price FROM item"}
    assert '"rows":[[2]]' in machine.call("query_database", query, SHOP="sqlite:///mine.db")
    assert "needs SHOP in the environment" in machine.call("query_database", query)


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<h1>Opening hours</h1>")


def test_web_fetch(send, author):
    source = """
from tool4py import Skill
from tool4py.tools import WebFetch
skill = Skill("pages", "Read pages.", [WebFetch(allow_networks=["127.0.0.1/32"])])
"""
    write(author, {"pages.py": source})
    machine = send("pages:skill")
    assert set(machine.declared) == {*CORE, *EXTRAS["web"]}
    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        assert "# Opening hours" in machine.call("web_fetch", {"url": url})


def test_the_core_requirements_are_those_of_setup_cfg(root):
    text = (
        (root / "setup.cfg").read_text().partition("install_requires =\n")[2].partition("\n\n")[0]
    )
    assert list(map(Requirement, text.splitlines())) == list(map(Requirement, CORE))
