"""The tools of a bundle, made again from its ``scripts/tools.json`` and its source."""

import copy
import importlib
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .._errors import SkillError
from .._tool.decorator import FunctionTool
from .._tool.tool import SchemaTool, Tool
from .importer import mount
from .manifest import MANIFEST, SOURCE, read_manifest

REBUILDING = ContextVar("rebuilding", default=False)


def load_tools(folder: Path) -> list[Tool[Any]]:
    """Run a bundle's source, and give its tools. A folder that is no bundle has none.

    Raises:
        SkillError: The format is newer, or the source fails.
    """
    manifest = read_manifest(folder)
    if manifest is None or manifest.get("tools") == []:
        return []
    package = mount(folder.resolve() / SOURCE)
    token = REBUILDING.set(True)
    try:
        return [_rebuild(entry, package) for entry in manifest["tools"]]
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}".replace(f"{package}.", "")
        if isinstance(error, ImportError) and manifest.get("dependencies"):
            reason += f". The bundle needs {', '.join(manifest['dependencies'])}"
        raise SkillError(f"{folder / MANIFEST}: its tools cannot be rebuilt: {reason}") from error
    finally:
        REBUILDING.reset(token)


def _rebuild(entry: dict[str, Any], package: str) -> Tool[Any]:
    recipe = entry["recipe"]
    found: Any = None
    if "module" in recipe:
        name = f"{package}.{recipe['module']}" if recipe["bundled"] else recipe["module"]
        found = importlib.import_module(name)
        for verb, key in recipe["steps"]:
            found = _STEPS[verb](found, key)
    tool: Tool[Any]
    if recipe["kind"] == "schema":
        tool = SchemaTool(entry["name"], "", recipe["parameters"], found)
    elif recipe["kind"] == "function":
        tool = FunctionTool(found, None, None)
    else:
        tool = found
    wanted = {"name": entry["name"], "description": entry["description"], **entry["settings"]}
    if changed := {key: value for key, value in wanted.items() if getattr(tool, key) != value}:
        tool = copy.copy(tool)  # The original may be an installed package's, and in use.
        for key, value in changed.items():
            object.__setattr__(tool, key, value)
    return tool


_STEPS: dict[str, Any] = {
    "attribute": getattr,
    "item": lambda found, key: found[key],
    "call": lambda found, key: found(),
    "tool": lambda found, key: found._state.registry.entries[key].definition.tool,
}
