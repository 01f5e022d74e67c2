"""Trying a new bundle in other processes, to prove that it gives the same tools elsewhere."""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .._errors import SkillError
from .._skills.importer import PACKAGE
from .._skills.manifest import RUNTIME
from .._tool.tool import Tool
from .distributions import top_names
from .fingerprints import fingerprint
from .recipes import TOP_LEVEL_ADVICE
from .runtime import unpack_runtime
from .sources import Sources, is_local

_TIMEOUT_SECONDS = 120
_LIBRARY = Path(__file__).parents[1]
_PROGRAM = f"""
import sys
sys.path.insert(0, sys.argv[1])
from {__package__}.trial import main
main()
"""


def verify_bundle(
    folder: Path,
    tools: Sequence[Tool[Any]],
    sources: Sources,
    variables: Collection[str],
    outside: Collection[Path],
) -> list[str]:
    """Raise `SkillError` unless the bundle in `folder` gives these tools, in this state.

    It is tried both as its script loads it, and as `load_skill` does.

    Args:
        variables: The environment variables that SKILL.md lists.
        outside: Paths that another machine will lack, besides the source's and the user's folders.

    Returns:
        The environment variables that are set here and were read.
    """
    installed = sources.installed.closure(sources.dependencies)
    request = {
        "folder": str(folder),
        "path": [each for each in sys.path if each and Path(each).resolve() not in _own(sources)],
        "modules": sorted({top for each in installed.values() for top in top_names(each)}),
        "distributions": sorted(installed),
        "variables": list(variables),
        "cwd": os.getcwd(),
        **_folders(folder, sources, outside),
    }
    expected = [fingerprint(tool, sources.roots) for tool in tools]
    check = functools.partial(_check, request, tools, expected)
    with ThreadPoolExecutor() as pool:
        return sorted({name for read in pool.map(check, (False, True)) for name in read})


def _own(sources: Sources) -> set[Path]:
    return {root.resolve() for root in sources.roots if is_local(root)}


def _folders(bundle: Path, sources: Sources, outside: Collection[Path]) -> dict[str, list[str]]:
    """The folders that the trial is not to see, and those inside them that it needs."""
    home = Path(os.path.expanduser("~"))
    hidden = {*_own(sources), *filter(is_local, sources.roots), *outside, Path.cwd(), home}
    libraries = {Path(each).resolve() for each in sys.path if each} - hidden
    # The dot files at home are settings and caches, of which each machine has its own.
    visible = {bundle, _LIBRARY, sys.prefix, sys.base_prefix, *libraries, *home.glob(".*")}
    visible |= {tempfile.gettempdir(), home / "Library", home / "AppData"}
    return {
        "hidden": [str(each) for each in hidden if len(each.parts) > 1],
        "visible": list(map(str, visible)),
    }


def _check(
    request: Mapping[str, Any],
    tools: Sequence[Tool[Any]],
    expected: list[dict[str, str]],
    isolated: bool,
) -> list[str]:
    report = _run_trial(request, isolated)
    variables: list[str] = report["variables"]
    if (first_run := report["fingerprints"]) == expected:
        return variables
    # What differs between any two runs, such as a time or a random id, is not lost state.
    second_run = _run_trial(request, isolated)["fingerprints"]
    for tool, live, first, second in zip(tools, expected, first_run, second_run, strict=True):
        for part in sorted(live.keys() | first.keys()):
            is_stable = first.get(part) == second.get(part)
            if is_stable and live.get(part) != first.get(part):
                raise SkillError(
                    f"the tool {tool.name!r} cannot be bundled: its {part} is not what running "
                    f"its source gives, and a bundle never stores state; {TOP_LEVEL_ADVICE}"
                )
    return variables


def _run_trial(request: Mapping[str, Any], isolated: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        library = _LIBRARY.parent if isolated else Path(scratch, "library")
        if not isolated:
            unpack_runtime(Path(request["folder"], RUNTIME), library)
        given, output, empty = (Path(scratch, name) for name in ("request", "output", "empty"))
        given.write_text(json.dumps({**request, "isolated": isolated, "output": str(output)}))
        empty.mkdir()
        command = [sys.executable, "-BP", "-c", _PROGRAM, str(library), str(given)]
        try:
            done = subprocess.run(
                command, cwd=empty, input=b"", capture_output=True, timeout=_TIMEOUT_SECONDS
            )
            report: dict[str, Any] = {"error": done.stderr.decode(errors="replace").strip()}
        except subprocess.TimeoutExpired:
            report = {"error": f"importing took over {_TIMEOUT_SECONDS} s"}
        if output.exists():
            report = json.loads(output.read_bytes())
    if "error" not in report:
        return report
    reason = re.sub(rf"{PACKAGE}\d+\.", "", report["error"]).replace(f"{empty}{os.sep}", "")
    fix = (
        "find its own files from `__file__` or with importlib.resources, take the paths of the "
        "user's files from environment variables, and read each variable by its name"
    )
    if report.get("missing"):
        fix = "add an import statement for that module to the skill's source"
    raise SkillError(
        f"the skill cannot be bundled, because importing a copy of its source fails ({reason}); "
        f"{fix}"
    )
