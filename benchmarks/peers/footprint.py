"""Cold start and installed size, with each library alone in a new environment."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from .libraries import TOOL4PY, Library
from .timing import Table, best_of

_PROGRAM = '''
from typing import Literal

def f(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius", days: int = 1) -> str:
    """The weather.

    Args:
        city: A city.
        unit: A scale.
        days: How many.
    """
    return "ok"

{}
assert "city" in str(schema)
'''
_FIRST_CALL = """
from tool4py import Toolkit, tool
toolkit = Toolkit([tool(f)])
schema = toolkit.schemas("mcp")
assert toolkit.sync.call("f", '{"city": "Paris"}').text == "ok"
"""


def _install(library: Library, folder: Path) -> float:
    """Give the megabytes that it takes, without bytecode."""
    name = library.distribution
    wanted = Path(__file__).parents[2] if library is TOOL4PY else f"{name}=={version(name)}"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder, wanted], check=True)
    files = folder.glob("lib/*/site-packages/**/*")
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def _start(code: str, folder: Path) -> float:
    """The milliseconds of CPU that the whole process takes."""
    command = [folder / "bin/python", "-I", "-c", _PROGRAM.format(code)]
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    assert status == 0, code
    return (usage.ru_utime + usage.ru_stime) * 1e3


def footprint(peers: Sequence[Library]) -> Table:
    with tempfile.TemporaryDirectory() as parent:
        folders = {each: Path(parent, each.distribution) for each in [TOOL4PY, *peers]}
        sizes = {each.name: _install(each, folder) for each, folder in folders.items()}
        starts = {
            each.name: functools.partial(_start, each.cold, at) for each, at in folders.items()
        }
        first_call = functools.partial(_start, _FIRST_CALL, folders[TOOL4PY])
        best = best_of(10, {**starts, "first call": first_call})
    return {
        "Cold start, to the first schema, ms": {name: best[name] for name in starts},
        "Cold start, to the first finished `sync` call, ms": {TOOL4PY.name: best["first call"]},
        "Installed, MB": sizes,
    }
