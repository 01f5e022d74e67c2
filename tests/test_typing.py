"""mypy and pyright accept the samples, and find each mistake that is marked below."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.extended

MISTAKES = """
import functools
from collections.abc import AsyncIterator
import pydantic
from tool4py import Tool, ToolParam, injected, param, tool

class Weather(ToolParam):
    unit: str = param("Unit", default="c")
    city: str = param("City")
    user: int = injected(default=0)
    days: int = param(default="oops")  # wrong

class Other(ToolParam):
    x: int

class Good(Tool[Weather]):
    name = "good"
    async def execute(self, params: Weather) -> AsyncIterator[str]:
        yield params.city
        yield params.citty  # wrong

class Bad(Tool[Weather]):
    def execute(self, params: Other) -> str:  # wrong
        return ""

class Service:
    @tool(read_only=True)
    def double(self, n: int) -> int:
        return 2 * n

class Refund(pydantic.BaseModel):
    cents: int

@pydantic.dataclasses.dataclass
class Order:
    sku: str

class RefundTool(Tool[Refund]):
    def execute(self, params: Refund) -> int:
        return params.cents

class OrderTool(Tool[Order]):
    def execute(self, params: Refund) -> int:  # wrong
        return params.cents

def orders(shop: str, limit: int) -> int:
    return limit

count: int = tool(functools.partial(orders, shop="mine"))(limit=1)

Weather(city="Oslo")
Weather(unit="f")  # wrong
Weather(city=1)  # wrong
Weather(city="Oslo").city = "Rome"  # wrong
Service().double(1)
Service().double("1")  # wrong
"""


def run(*command, cwd):
    return subprocess.run([sys.executable, "-m", *command], cwd=cwd, capture_output=True, text=True)


def mypy(files, root):
    # The project's own cache saves a minute or two, here or in the next check of the source.
    done = run("mypy", "--strict", *files, cwd=root)
    errors = re.findall(r"(?m)^(.+?):(\d+): error", done.stdout)
    # The source's own check needs stubs that the tests do without.
    return {(Path(f).name, int(n)) for f, n in errors if Path(f).parts[0] != "tool4py"}


def pyright(files, root):
    output = run("pyright", "--outputjson", "--pythonpath", sys.executable, *files, cwd=root).stdout
    found = json.loads(output[output.index('{\n    "version"') :])["generalDiagnostics"]
    errors = [each for each in found if each["severity"] == "error"]
    return {(Path(each["file"]).name, each["range"]["start"]["line"] + 1) for each in errors}


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_the_checker_finds_the_mistakes_and_nothing_else(checker, root, tmp_path):
    file = tmp_path / "mistakes.py"
    file.write_text(MISTAKES)
    lines = enumerate(MISTAKES.splitlines(), 1)
    expected = {(file.name, number) for number, line in lines if line.endswith("# wrong")}
    assert checker([file, *sorted(root.glob("samples/*.py"))], root) == expected
