"""Reading the command line's operands: the TARGET to load, and a call's JSON arguments."""

import contextlib
import importlib
import importlib.util
import json
import operator
import sys
import traceback
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from types import ModuleType

import attrs

from .._errors import DefinitionError
from .._tool.skill import Skill
from .._tool.tool import Tool
from .._toolkit.toolkit import Toolkit
from .errors import NoSuchModule as NoSuchModule
from .errors import UsageError as UsageError
from .target_documents import is_document, load_document, refuse_document_options
from .target_folders import is_skill_folder, load_folder
from .target_options import current_options
from .target_toolkits import ToolsOfFile, ToRun, as_toolkit
from .target_toolkits import as_skill as as_skill
from .target_urls import is_url, load_server
from .terminal import shown_url


@attrs.frozen
class TargetKind:
    """A kind of TARGET other than a Python module.

    Attributes:
        name: What a message calls it.
        matches: Whether a target is of this kind. It runs no code and makes no request.
        load: Makes the toolkit, as `load_toolkit` does.
    """

    name: str
    matches: Callable[[str], bool]
    load: Callable[[str, ToRun], Toolkit]


_KINDS = (
    TargetKind("an MCP server's URL", is_url, load_server),
    TargetKind("a folder or a bundle", is_skill_folder, load_folder),
    TargetKind("an OpenAPI document", is_document, load_document),
)


def kind_of_target(target: str) -> TargetKind | None:
    """The first kind that matches, or `None` for a Python module or file."""
    return next((kind for kind in _KINDS if kind.matches(target)), None)


def load_toolkit(target: str, *, to_run: ToRun = True) -> Toolkit:
    """The toolkit for a TARGET of any kind.

    A bare skill or tool takes its secrets from environment variables, as a bundle does.

    Args:
        to_run: `False` if the tools will only be looked at, which needs no secrets. A tool's name
            if only that tool will be called.
    """
    if not is_document(target):
        refuse_document_options()
    if kind := kind_of_target(target):
        return kind.load(target, to_run)
    return as_toolkit(load_object(target), to_run=to_run)


def require_python(target: str) -> None:
    """Refuse any TARGET but a Python module or file, for a command that takes no other."""
    if kind := kind_of_target(target):
        raise UsageError(
            f"{shown_url(target)} is {kind.name}, which {current_options().command or 'this'} "
            "does not take; give Python code, as in app.py:toolkit"
        )


def split_target(target: str) -> tuple[str, str]:
    """The module or file, and the attribute, which may be empty."""
    source, colon, attribute = target.rpartition(":")
    return (source, attribute) if colon and not target.endswith(".py") else (target, "")


def load_object(target: str) -> object:
    """What ``package.module:attr`` or ``file.py:attr`` names. Several bare tools are a skill."""
    require_python(target)
    source, attribute = split_target(target)
    return find_object(import_source(source), source, attribute)


def find_object(module: ModuleType, source: str, attribute: str) -> object:
    """A module's attribute or, if none is named, its only toolkit or skill, or its tools."""
    if not attribute:
        return _only_candidate(module, source)
    try:
        return operator.attrgetter(attribute)(module)
    except AttributeError:
        names = ", ".join(candidates(module, Toolkit, Skill, Tool)) or "no toolkit, skill or tool"
        raise UsageError(f"{source} has no {attribute!r}; it has {names}") from None


def import_source(source: str) -> ModuleType:
    if not source.endswith(".py") and (not source or source[0] == "." or set(source) & {"/", "\\"}):
        advice = "TARGET is a module, a .py file, a skill's folder, a document or an http(s) URL"
        raise NoSuchModule(f"there is no folder {shown_url(source)!r}; {advice}")
    try:
        return _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except (UsageError, DefinitionError):
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            advice = "a file must end in .py, and a URL start with http:// or https://"
            raise NoSuchModule(f"there is no module or folder {source!r}; {advice}") from None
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


def _advice_for_no_tools(module: ModuleType, source: str) -> str:
    if Path(source).is_dir():
        return f"for the folder, write ./{source}"
    instances = [
        f"{name}()"
        for name, value in vars(module).items()
        if isinstance(value, type) and Tool in value.__mro__ and value.__module__ == module.__name__
    ]
    return f"add toolkit = Toolkit([{', '.join(instances)}])" if instances else "add a @tool"


def _only_candidate(module: ModuleType, source: str) -> object:
    for kind in (Toolkit, Skill):
        found = candidates(module, kind)
        if len(set(map(id, found.values()))) > 1:
            first = next(iter(found))
            raise UsageError(f"{source} has {', '.join(found)}; name one, as in {source}:{first}")
        if found:
            return next(iter(found.values()))
    found = candidates(module, Tool)
    public = {name: tool for name, tool in found.items() if not name.startswith("_")}
    tools = list({id(tool): tool for tool in (public or found).values()}.values())
    if not tools:
        advice = _advice_for_no_tools(module, source)
        raise UsageError(f"{source} has no toolkit, skill or tool at its top level; {advice}")
    if len(tools) == 1:
        return tools[0]
    stem = Path(source).stem if source.endswith(".py") else source.rpartition(".")[2]
    names = ", ".join(tool.name for tool in tools if isinstance(tool, Tool))
    return ToolsOfFile(f"{stem}-tools", f"Use the tools {names}."[:1024], tools)


def read_json_argument(argument: str, limit: int) -> str:
    """The text that JSON, ``@file`` or ``-`` stands for. `limit` counts its bytes as UTF-8."""
    if argument != "-" and not argument.startswith("@"):
        return argument
    name = "the standard input" if argument == "-" else argument[1:]
    most = 4 * int(limit) + 4  # As UTF-32 with a byte order mark.
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if argument == "-" else open(name, "rb") as f:
            data = f.read(most + 1)
        if (
            len(data) > most
            or len((text := data.decode(json.detect_encoding(data))).encode()) > limit
        ):
            raise UsageError(f"{name} is over the limit of {limit:,} bytes")
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    if not text.strip():
        raise UsageError(f"{name} is empty; for no arguments, give {{}}")
    return text
