"""The tools of a bundle, rebuilt from its ``scripts/tools.json`` and its source."""

import copy
import importlib
import os
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .._errors import SkillError
from .._tool.decorator import FunctionTool
from .._tool.tool import SchemaTool, Tool
from .._toolkit.inspection import renamed
from .._toolkit.internals import entries_of
from .importer import mount, put_on_path
from .manifest import MANIFEST, SOURCE, Recipe, ToolMetadata, read_manifest

REBUILDING = ContextVar("rebuilding", default=False)
"""Whether a bundle's source is being imported."""

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "attribute": getattr,
    "item": lambda container, key: container[key],
    "call": lambda cls, _: cls(),
    "tool": lambda toolkit, name: entries_of(toolkit)[name].definition.tool,
}


def load_tools(folder: Path, *, isolated: bool = True) -> list[Tool[Any]]:
    """Run a bundle's source, and return its tools. A folder that is not a bundle has none.

    Args:
        isolated: `False` in a process that is the bundle's alone, where modules keep their names.

    Raises:
        SkillError: The manifest cannot be read, or the source fails.
    """
    manifest = read_manifest(folder)
    if manifest is None or not manifest.tools:
        return []
    prefix = (mount if isolated else put_on_path)(folder.resolve() / SOURCE)
    token = REBUILDING.set(True)
    try:
        return [_rebuild(metadata, prefix) for metadata in manifest.tools]
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}".replace(prefix, "")
        needed = [each for each in manifest.dependencies if each != "tool4py"]
        unset = [n for n, must in manifest.variables.items() if must and n not in os.environ]
        if isinstance(error, ImportError) and needed:
            reason += f". The bundle needs {', '.join(needed)}"
        elif unset:
            reason += f". The bundle needs {', '.join(unset)} in the environment"
        raise SkillError(f"{folder / MANIFEST}: its tools cannot be rebuilt: {reason}") from error
    finally:
        REBUILDING.reset(token)


def public_name(module: str) -> str:
    """The module to import a built-in tool from. The private ones differ between releases."""
    return "tool4py.tools" if module.startswith("tool4py.tools.") else module


def _rebuild(metadata: ToolMetadata, prefix: str) -> Tool[Any]:
    recipe = metadata.recipe
    target = _follow(recipe, prefix)
    tool: Tool[Any]
    if recipe.kind == "schema":
        if recipe.parameters is None:
            raise ValueError(f"the recipe of {metadata.name!r} has no 'parameters'")
        tool = SchemaTool(metadata.name, "", recipe.parameters, target)
    elif recipe.kind == "function":
        tool = FunctionTool(target, None, None)
    else:
        tool = target
    attributes = {"description": metadata.description, **metadata.settings}
    return _with_attributes(renamed(tool, metadata.name), attributes)


def _follow(recipe: Recipe, prefix: str) -> Any:
    """The object that the recipe's steps lead to, or `None` if it names no module."""
    if recipe.module is None:
        return None
    module = prefix + recipe.module if recipe.bundled else public_name(recipe.module)
    target = importlib.import_module(module)
    for operation, key in recipe.steps or ():
        target = _OPERATIONS[operation](target, key)
    return target


def _with_attributes(tool: Tool[Any], attributes: Mapping[str, object]) -> Tool[Any]:
    """The tool itself if it has these values, and otherwise a copy that does."""
    changes = {key: value for key, value in attributes.items() if getattr(tool, key) != value}
    if not changes:
        return tool
    duplicate = copy.copy(tool)  # The original may be an installed package's, and in use.
    vars(duplicate).update(vars(tool))  # A slotted attrs class copies its fields alone.
    for key, value in changes.items():
        object.__setattr__(duplicate, key, value)
    return duplicate
