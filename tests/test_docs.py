"""The manual's code runs, and its links lead somewhere.

A page's `python` blocks run in order, as one program. Then come those of its `sh` blocks that hold
only offline commands. A block that needs a server or a real key is fenced as `py`: only its
syntax and its imports are checked. One whose first line is a comment with a sample's path is an
excerpt, and must be found in that file.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
OFFLINE = re.compile(
    r"tool4py (list|schema|validate|call|check|diff|bundle|serve(?!.*--http)) "
    r"|python (dist/|samples/(quickstart|support_desk)\.py)"
)
# The tests do not install this, since it brings a program of 300 MB.
TOO_LARGE = {"claude_agent_sdk"}
# Pages read these to construct a tool, which they never call.
KEYS = {
    "DASHSCOPE_API_KEY": "not-a-real-key",
    "OPENAI_API_KEY": "not-a-real-key",
    "SLACK_WEBHOOK_URL": "https://slack.invalid/services/not-a-real-key",
    "SMTP_PASSWORD": "not-a-real-key",
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def commands(page):
    return [block for block in blocks(page, "sh") if all(map(OFFLINE.match, block.splitlines()))]


def excerpts(page):
    found = (re.fullmatch(r"(?s)# (samples/\S+)\n(.*)", block) for block in blocks(page, "py"))
    return [match.groups() for match in found if match]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def each_page(has=bool):
    return pytest.mark.parametrize("page", list(filter(has, PAGES)), ids=lambda page: page.name)


@pytest.fixture
def run(tmp_path):
    """Run a command as in a clone whose virtual environment is active."""
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = {**os.environ, **KEYS, "PATH": path, "TOOL4PY_STORE": str(tmp_path / "bundles.db")}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=env, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.mark.extended
@each_page(lambda page: blocks(page, "python") or commands(page))
def test_the_code_runs(page, run, tmp_path, needs):
    program = "\n".join(blocks(page, "python"))
    if "sandbox=True" in program:
        needs(shutil.which("bwrap"), "bubblewrap is not installed")
        if subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]).returncode:
            pytest.skip("this kernel or container does not let bubblewrap make namespaces")
    # The name that the manual tells a reader to save it under.
    (tmp_path / "app.py").write_text(program, "utf-8")
    run(sys.executable, "app.py")
    run("sh", "-ec", "".join(commands(page)))


@pytest.mark.extended
@each_page(lambda page: blocks(page, "py"))
def test_code_that_needs_a_server_compiles_and_imports(page, run):
    source = "\n".join(blocks(page, "py"))
    compile(source, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    imports = [n for n in ast.parse(source).body if isinstance(n, ast.Import | ast.ImportFrom)]
    lines = [line for line in map(ast.unparse, imports) if line.split()[1] not in TOO_LARGE]
    run(sys.executable, "-c", "\n".join(lines))


@each_page(excerpts)
def test_an_excerpt_is_in_its_sample(page):
    for path, excerpt in excerpts(page):
        source = (ROOT / path).read_text("utf-8")
        assert any(textwrap.indent(excerpt, "    " * depth) in source for depth in range(4)), path


@each_page()
def test_the_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_every_page_is_listed():
    indexes = [
        ROOT / "README.md",
        ROOT / "docs/writing/builtin-tools.md",
        ROOT / "docs/models/frameworks.md",
    ]
    indexes.append(ROOT / "docs/reference/index.md")
    listed = {target for index in indexes for target, _ in links(index)}
    assert [page.name for page in PAGES[1:] if page.resolve() not in listed] == []
