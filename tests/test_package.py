import configparser
import graphlib
import subprocess
import sys

import grimp

from tool4py._extras import EXTRAS

COLD_START = """
import sys
from tool4py import Toolkit, tool

@tool
def double(n: int) -> int: ...

Toolkit([double]).schemas("mcp")
heavy = {"trio", "asyncio", "anyio", "jsonschema", "yaml", "sqlite3", "cattrs", "orjson"}
print(*heavy & set(sys.modules))
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_defining_a_tool_loads_no_heavy_module():
    assert python("-c", COLD_START).stdout.split() == []


def test_the_quickstart_prints_a_result_hints_and_a_bundles_answer(root):
    output = python(root / "samples/quickstart.py").stdout
    assert '{"Ana":"36.67","Bo":"36.67","Chen":"36.66"}' in output
    assert 'Did you mean "people"?' in output and 'Did you mean "first"?' in output
    assert '"weekend_nights":2' in output.replace(" ", "")


def test_no_two_files_import_each_other():
    graph = grimp.build_graph("tool4py", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_the_advice_names_what_each_extra_installs(root):
    config = configparser.ConfigParser()
    config.read(root / "setup.cfg")
    declared = {name: text.split() for name, text in config["options.extras_require"].items()}
    for_development = ("benchmarks", "docs", "lint", "samples", "service", "test")
    assert {name: declared[name] for name in declared if name not in for_development} == EXTRAS
