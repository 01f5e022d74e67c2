"""A TARGET that is a skill's folder, or a bundle."""

import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from .._errors import DefinitionError, SkillError
from .._skills.loading import load_skill
from .._tool.skill import Skill
from .._tool.tool import SchemaTool
from .._toolkit.toolkit import Toolkit
from .errors import UsageError
from .target_options import current_options
from .target_toolkits import ToolVariables, ToRun, with_secrets
from .terminal import printable, say

if TYPE_CHECKING:
    from .._skills.manifest import Manifest

# A verdict on the manifest would miss the code's own validators, and any later edit of it.
_CONTENT_WITH_MANIFEST = ("list", "schema")


def is_skill_folder(target: str) -> bool:
    """Whether a target is a folder, a zip or a SKILL.md, and not a module of the same name."""
    path = Path(target)
    if os.path.isfile(target):
        return path.suffix.lower() == ".zip" or path.name.lower() == "skill.md"
    if not os.path.isdir(target):
        return False
    if not all(part.isidentifier() for part in target.split(".")):
        return True
    from .._skills.manifest import MANIFEST

    if os.path.exists(path / MANIFEST) and os.path.exists(path / "__init__.py"):
        return True  # Importing it would run a bundle's code without --trust.
    module = PathFinder.find_spec(target.partition(".")[0], [os.getcwd(), *sys.path])
    return module is None or module.origin is None


def load_folder(target: str, to_run: ToRun) -> Toolkit:
    """A skill's toolkit. A bundle's code is imported only to run a tool, or with ``--trust``."""
    from .._skills.manifest import MANIFEST, damaged_manifest, read_manifest

    path = Path(target)
    path = path.parent if path.name.lower() == "skill.md" and path.is_file() else path
    skill = _read_skill(path)
    assert skill.folder is not None
    manifest = read_manifest(skill.folder)
    if manifest is None or not manifest.tools:
        _warn(skill)
        say(printable(f"tool4py: the skill {skill.name} has no tools, only a guide and files"))
        toolkit = Toolkit(meta_tools=True)
        toolkit.add(skill, locked=True)
        return toolkit
    try:
        toolkit = Toolkit(**manifest.options)
    except (TypeError, DefinitionError) as error:
        raise damaged_manifest(skill.folder, f"its options are wrong: {error}") from None
    options = current_options()
    if to_run is False and not options.trust:
        if options.command not in _CONTENT_WITH_MANIFEST:
            raise UsageError(
                f"{target} is a bundle, and {options.command or 'this'} must import its code; "
                "if you trust it, add --trust"
            )
        say(f"tool4py: this is what {MANIFEST} says; --trust imports the bundle's code instead")
        toolkit.add(_as_declared(skill, manifest))
        return toolkit
    skill = load_skill(path, trust=True)
    _warn(skill)
    variables = [
        ToolVariables(tool, manifest.skill, metadata.environment)
        for tool, metadata in zip(skill.tools, manifest.tools, strict=True)
    ]
    return with_secrets(toolkit, [(skill, variables)], to_run)


def _read_skill(path: Path) -> Skill:
    try:
        return load_skill(path)
    except SkillError:
        if path.is_dir() and not any(file.name.lower() == "skill.md" for file in path.glob("*")):
            inner = min(path.glob("*/SKILL.md"), default=None)
            example = f", as in {inner.parent}" if inner else ""
            raise UsageError(
                f"{path} has no SKILL.md; name one skill's folder or a Python file{example}"
            ) from None
        raise


def _as_declared(skill: Skill, manifest: "Manifest") -> Skill:
    """The skill with tools that have the manifest's schemas, and no code."""
    tools = [SchemaTool(each.name, each.description, each.input_schema) for each in manifest.tools]
    for tool, metadata in zip(tools, manifest.tools, strict=True):
        tool.read_only = metadata.settings.get("read_only") is True
        tool.idempotent = metadata.settings.get("idempotent") is True
    return attrs.evolve(skill, tools=tools)


def _warn(skill: Skill) -> None:
    for warning in skill.warnings:
        say(printable(f"tool4py: warning: {warning}"))
