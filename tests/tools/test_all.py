import subprocess
import sys

import pytest

pytestmark = pytest.mark.extended

EVERY_TOOL = """
import sqlite3
from tool4py import Toolkit
from tool4py.tools import *

sqlite3.connect("data.db").execute("CREATE TABLE IF NOT EXISTS t (n)")
URL = "http://127.0.0.1:1"
toolkit = Toolkit([
    file_skill("."), shell_skill("."), database_skill("sqlite:///data.db"),
    web_skill(searxng_url=URL), HttpRequest([URL]), Calculate(), CurrentTime(), AskHuman(),
    SendEmail("127.0.0.1", "a@example.com"), SendSlack(URL),
    AnalyzeImage("m", root=".", base_url=URL), GenerateImage("m", base_url=URL),
])
"""
CORE_INSTALL = """
import sys
sys.modules.update(dict.fromkeys("sqlalchemy psycopg httpx2 markdownify bs4 openai".split()))
from tool4py.tools import *

for make in (lambda: QueryDatabase("sqlite:///x"), WebFetch, lambda: GenerateImage("m")):
    try:
        make()
    except ImportError as error:
        print(error)
"""


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_check_is_clean_for_every_dialect(tmp_path):
    (tmp_path / "every.py").write_text(EVERY_TOOL)
    done = python("-m", "tool4py", "check", "every.py", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "0 errors, 0 warnings" in done.stdout
    assert len(python("-m", "tool4py", "list", "every.py", cwd=tmp_path).stdout.splitlines()) == 22


def test_a_missing_extra_names_its_install_command(tmp_path):
    said = python("-c", CORE_INSTALL, cwd=tmp_path).stdout
    assert all(f'pip install ".[{extra}]"' in said for extra in ("database", "web", "openai"))
