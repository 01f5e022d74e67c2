"""The tools of a bundle, rebuilt from its ``scripts/tools.json`` and its source."""

import copy
import importlib
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .._errors import SkillError
from .._tool.decorator import FunctionTool
from .._tool.tool import SchemaTool, Tool
from .._toolkit.inspection import renamed
from .._toolkit.internals import entries_of
from .importer import mount
from .manifest import MANIFEST, SOURCE, Recipe, ToolMetadata, read_manifest

REBUILDING = ContextVar("rebuilding", default=False)
"""Whether a bundle's source is being imported."""

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "attribute": getattr,
    "item": lambda container, key: container[key],
    "call": lambda cls, _: cls(),
    "tool": lambda toolkit, name: entries_of(toolkit)[name].definition.tool,
}


def load_tools(folder: Path) -> list[Tool[Any]]:
    """Run a bundle's source, and return its tools. A folder that is not a bundle has none.

    Raises:
        SkillError: The manifest cannot be read, or the source fails.
    """
    manifest = read_manifest(folder)
    if manifest is None or not manifest.tools:
        return []
    package = mount(folder.resolve() / SOURCE)
    token = REBUILDING.set(True)
    try:
        return [_rebuild(metadata, package) for metadata in manifest.tools]
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}".replace(f"{package}.", "")
        if isinstance(error, ImportError) and manifest.dependencies:
            reason += f". The bundle needs {', '.join(manifest.dependencies)}"
        raise SkillError(f"{folder / MANIFEST}: its tools cannot be rebuilt: {reason}") from error
    finally:
        REBUILDING.reset(token)


def _rebuild(metadata: ToolMetadata, package: str) -> Tool[Any]:
    recipe = metadata.recipe
    target = _follow(recipe, package)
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


def _follow(recipe: Recipe, package: str) -> Any:
    """The object that the recipe's steps lead to, or `None` if it names no module."""
    if recipe.module is None:
        return None
    module = f"{package}.{recipe.module}" if recipe.bundled else recipe.module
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
