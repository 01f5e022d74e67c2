"""The time of search_files on this repository, with its virtual environment inside.

The tools always skip a folder named .venv, so the search runs on a temporary copy of the checkout
in which the running environment is at venv/, and .gitignore excludes it.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tool4py import Toolkit
from tool4py.tools import FindFiles, SearchFiles

REPOSITORY = Path(__file__).resolve().parent.parent
QUERIES = {
    "text": {"query": "class Toolkit"},
    "regex": {"query": r"^class \w*Toolkit\b", "regex": True},
}


def copy_with_environment(root: Path) -> None:
    shutil.copytree(
        REPOSITORY, root, symlinks=True, ignore=shutil.ignore_patterns(".git", "*venv*")
    )
    shutil.copytree(sys.prefix, root / "venv", symlinks=True)
    with (root / ".gitignore").open("a") as file:
        file.write("\nvenv/\n")


def seconds(root: Path, arguments: dict[str, object], *, gitignore: bool) -> float:
    toolkit = Toolkit([SearchFiles(root, time_limit=600, gitignore=gitignore)])
    started = time.perf_counter()
    result = toolkit.sync.call("search_files", arguments)
    elapsed = time.perf_counter() - started
    assert result.data["total"] and not result.data["timed_out"], result.text
    return elapsed


def main() -> None:
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this in a virtual environment.")
    with tempfile.TemporaryDirectory() as folder:
        copy_with_environment(root := Path(folder, "repository"))
        for name, gitignore in (("not excluded", True), ("in all", False)):
            found = Toolkit([FindFiles(root, gitignore=gitignore)]).sync.call(
                "find_files", {"pattern": "*"}
            )
            print(f"{found.data['total']:,} files {name}")
        for name, arguments in QUERIES.items():
            times = [seconds(root, arguments, gitignore=True) for _ in range(5)]
            whole, median = seconds(root, arguments, gitignore=False), statistics.median(times)
            print(
                f"{name}: {median:.2f} s with gitignore=True (slowest {max(times):.2f}),", end=" "
            )
            print(f"{whole:.1f} s without: {whole / median:.0f} times as long")


if __name__ == "__main__":
    main()
