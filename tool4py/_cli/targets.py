"""Reading the command line's operands: the TARGET to import, and a call's JSON arguments."""

import contextlib
import importlib
import importlib.util
import operator
import sys
import traceback
from itertools import takewhile
from pathlib import Path
from types import ModuleType

from .._errors import DefinitionError
from .._params.fields import ABSENT
from .._tool.skill import Skill, as_tools
from .._tool.tool import Tool
from .._toolkit.toolkit import Toolkit


class UsageError(Exception):
    """The command cannot be carried out as it was typed."""


class NoSuchModule(UsageError):
    """A target names a module that does not exist."""


def load_toolkit(target: str, *, to_run: bool = True) -> Toolkit:
    """The toolkit, skill or tool that ``package.module:attr`` or ``file.py:attr`` names.

    A bare skill or tool takes its secrets from the environment variables that its bundle would.

    Args:
        to_run: `False` if the tools will only be looked at, which needs no secrets.
    """
    return as_toolkit(load_object(target), to_run=to_run)


def as_toolkit(found: object, *, to_run: bool) -> Toolkit:
    """A toolkit itself, or a new one for a skill or a tool, as `load_toolkit` describes."""
    if isinstance(found, Toolkit):
        return found
    from .._bundle.environment import read_presets, variables_of
    from .._skills.spec import valid_name

    skill = as_skill(found)
    name = valid_name(skill.name)
    presets: dict[str, object] = {}
    for tool in skill.tools:
        variables = [each for each in variables_of(tool, name) if to_run or each.required]
        values, missing = read_presets(tool, name, variables)
        if missing and to_run:
            raise UsageError(f"{tool.name} needs {', '.join(missing)} in the environment")
        presets.update((f"{tool.name}.{f}", v if to_run else ABSENT) for f, v in values.items())
    toolkit = Toolkit()
    toolkit.add(found, presets=presets)
    return toolkit


def as_skill(found: object) -> Skill:
    """A skill itself, or one that is named after a tool or an object with ``@tool`` methods."""
    if isinstance(found, Skill):
        return found
    tools = as_tools(found)
    name = found.name if isinstance(found, Tool) else type(found).__name__
    description = tools[0].description if len(tools) == 1 else ""
    return Skill(name, description or f"Use {', '.join(tool.name for tool in tools)}.", tools)


def split_target(target: str) -> tuple[str, str]:
    """The module or file, and the attribute, which may be empty."""
    source, colon, attribute = target.rpartition(":")
    return (source, attribute) if colon and not target.endswith(".py") else (target, "")


def load_object(target: str) -> object:
    source, attribute = split_target(target)
    return find_object(import_source(source), source, attribute)


def find_object(module: ModuleType, source: str, attribute: str) -> object:
    """A module's attribute or, if none is named, its only toolkit, skill or tool."""
    if not attribute:
        return _only_candidate(module, source)
    try:
        return operator.attrgetter(attribute)(module)
    except AttributeError:
        names = ", ".join(candidates(module, Toolkit, Skill, Tool)) or "no toolkit, skill or tool"
        raise UsageError(f"{source} has no {attribute!r}; it has {names}") from None


def import_source(source: str) -> ModuleType:
    try:
        return _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except (UsageError, DefinitionError):
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            raise NoSuchModule(f"there is no module {source!r}; a file must end in .py") from None
        raise UsageError(f"importing {source} failed:\n{traceback.format_exc()}") from None


def _import_module(name: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UsageError(f"there is no file {path}")
    packages = list(takewhile(lambda d: (d / "__init__.py").is_file(), path.resolve().parents))
    if packages:
        sys.path.insert(0, str(packages[-1].parent))
        parts = path.resolve().with_suffix("").relative_to(packages[-1].parent).parts
        return importlib.import_module(".".join(parts).removesuffix(".__init__"))
    # As when Python runs a script, the files beside it can be imported.
    sys.path.insert(0, str(path.resolve().parent))
    name = path.stem
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def candidates(module: ModuleType, *kinds: type) -> dict[str, object]:
    return {name: value for name, value in vars(module).items() if isinstance(value, kinds)}


def _only_candidate(module: ModuleType, source: str) -> object:
    for kind in (Toolkit, Skill, Tool):
        found = candidates(module, kind)
        if len(set(map(id, found.values()))) > 1:
            first = next(iter(found))
            raise UsageError(f"{source} has {', '.join(found)}; name one, as in {source}:{first}")
        if found:
            return next(iter(found.values()))
    raise UsageError(f"{source} has no toolkit, skill or tool at its top level")


def read_json_argument(argument: str, limit: int) -> str:
    """The text that JSON, ``@file`` or ``-`` stands for."""
    if argument != "-" and not argument.startswith("@"):
        return argument
    name = "the standard input" if argument == "-" else argument[1:]
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if argument == "-" else open(name, "rb") as f:
            data = f.read(limit + 1)
        if len(data) > limit:
            raise UsageError(f"{name} is over the limit of {limit:,} bytes")
        if not (text := data.decode("utf-8-sig")).strip():
            raise UsageError(f"{name} is empty; for no arguments, give {{}}")
        return text
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text; save it in that encoding") from None
