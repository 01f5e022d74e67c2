"""The process in which a new bundle is tried. It sees only what another machine would have."""

import contextlib
import errno
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from importlib.metadata import Distribution
from pathlib import Path
from types import ModuleType
from typing import Any

from .._errors import SkillError
from .._skills.bundled_tools import load_tools
from .._skills.manifest import SOURCE
from .distributions import name_of
from .fingerprints import fingerprint

_SYSTEM_VARIABLES = re.compile(
    r"PATH|PATHEXT|HOME|USER(NAME|PROFILE)?|LOGNAME|SHELL|PWD|TERM|LANG(UAGE)?|TZ|TE?MP|TMPDIR"
    r"|SYSTEMROOT|COMSPEC|(LOCAL)?APPDATA|COLUMNS|LINES|(NO_|FORCE_)?COLOR(TERM)?|DISPLAY|CI|_"
    r"|VIRTUAL_ENV|(LC|LD|DYLD|XDG|SSL|CONDA|PYTEST|OMP|OPENBLAS|MKL)_\w+|PYTHON\w+"
    r"|\w+_PROXY|\w+_CA_BUNDLE",
    re.IGNORECASE,
)


def is_system_variable(name: str) -> bool:
    """Whether it belongs to the machine, so that nobody sets it for a skill."""
    return _SYSTEM_VARIABLES.fullmatch(name) is not None


def path_in(value: str) -> str:
    """The path that a variable's value would be, if it is one or is the URL of a file."""
    return re.sub(r"^[\w+]+:///|\?.*", "", value)


def main() -> None:
    """Load the bundle that a `verify` request names, and write what was found to a file."""
    request = json.loads(Path(sys.argv[2]).read_bytes())
    folder = Path(request["folder"])
    sys.path += [each for each in request["path"] if each not in sys.path]
    sys.meta_path[:] = [_ImportFilter(folder, request["modules"], request["distributions"])]
    _link_given_files(request["variables"], Path(request["cwd"]))
    read = _watch_environment(request["variables"])
    _hide_files(request["hidden"], request["visible"], read, Path(request["cwd"]))
    try:
        tools = load_tools(folder, isolated=request["isolated"])
    except SkillError as error:
        cause = error.__cause__ or error
        missing = cause.name if isinstance(cause, ModuleNotFoundError) else None
        report: object = {"error": f"{type(cause).__name__}: {cause}", "missing": missing}
    else:
        variables = sorted(read)
        prints = [fingerprint(tool, [folder / SOURCE]) for tool in tools]
        report = {"fingerprints": prints, "variables": variables}
    Path(request["output"]).write_text(json.dumps(report))
    os._exit(0)  # The source may have started threads that never end.


class _ImportFilter:
    """Stands in for every finder, and finds only Python's, the bundle's and what it declares."""

    def __init__(self, folder: Path, modules: list[str], distributions: list[str]) -> None:
        self._finders: list[Any] = list(sys.meta_path)
        self._folder = folder
        self._modules = {*modules, *sys.stdlib_module_names, "tool4py"}
        self._distributions = set(distributions)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_declared = name.partition(".")[0] in self._modules or name.startswith("_sysconfigdata")
        for finder in self._finders:
            spec: ModuleSpec | None = finder.find_spec(name, path, target)
            if spec is not None:
                places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
                if is_declared or any(Path(each).is_relative_to(self._folder) for each in places):
                    return spec
        return None

    def find_distributions(self, *context: object) -> Iterator[Distribution]:
        for finder in self._finders:
            for each in getattr(finder, "find_distributions", lambda *_: ())(*context):
                is_carried = Path(each.locate_file("")).is_relative_to(self._folder)
                if is_carried or name_of(each.name or "") in self._distributions:
                    yield each


def _link_given_files(variables: list[str], cwd: Path) -> None:
    """Provide what a variable names by a relative path, as the user's working directory will."""
    for path in sorted({Path(path_in(os.environ.get(name, ""))) for name in variables}):
        is_below = path.parts and not path.is_absolute() and ".." not in path.parts
        if is_below and os.path.exists(cwd / path) and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(OSError):  # Windows may not allow links.
                path.symlink_to(cwd / path)


def _watch_environment(listed: list[str]) -> dict[str, str]:
    """Note each variable that is read by its name. Only the listed ones can be come upon."""
    read: dict[str, str] = {}
    base: Any = type(os.environ)
    unlisted = {n for n in os.environ if n.upper() not in map(str.upper, listed)}
    unlisted = {name for name in unlisted if not is_system_variable(name)}
    given = {name for name in os.environ if not is_system_variable(name)}

    def get(self: object, name: str) -> str:
        value: str = base.__getitem__(self, name)
        if name in given:
            read[name] = value
        return value

    def names(self: object) -> Iterator[str]:
        return (name for name in base.__iter__(self) if name not in unlisted)

    os.environ.__class__ = type("Environ", (base,), {"__getitem__": get, "__iter__": names})
    return read


def _hide_files(
    hidden: list[str], visible: list[str], variables: dict[str, str], cwd: Path
) -> None:
    """Make the author's folders seem absent. Of the folders above a path, the nearest decides."""
    shown = {**dict.fromkeys(map(Path, hidden), False), **dict.fromkeys(map(Path, visible), True)}

    def check(file: object) -> None:
        if not isinstance(file, str | bytes | os.PathLike):
            return
        path = Path(os.path.abspath(os.fsdecode(file)))
        nearest = next((each for each in (path, *path.parents) if each in shown), None)
        if nearest is None or shown[nearest]:
            return
        # A path that the user gives in a variable is theirs to provide.
        given = [Path(path_in(value)) for value in variables.values()]
        if not any(each.parts and path.is_relative_to(cwd / each) for each in given):
            raise FileNotFoundError(errno.ENOENT, "It is not in the bundle", str(path))

    def audit(event: str, arguments: tuple[object, ...]) -> None:
        if event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
            check(arguments[0])

    def stat(path: Any, *args: Any, **kwargs: Any) -> os.stat_result:
        check(path)
        return real_stat(path, *args, **kwargs)

    real_stat, os.stat = os.stat, stat
    sys.addaudithook(audit)
