"""Which of the files beside a skill go into its bundle."""

import fnmatch
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from .._errors import SkillError
from .._skills.manifest import (
    MANIFEST,
    REQUIREMENTS,
    RUNTIME,
    SCRIPT,
    SOURCE,
    is_bundle_folder,
    is_bundle_zip,
    read_manifest,
)
from .._tool.skill import Skill
from .._toolkit.skill_files import is_private
from .._toolkit.toolkit import Toolkit
from .sources import Sources

_IGNORED = ("__pycache__", "node_modules", "*.egg-info", "*.py[co]", "*~", "*.swp", "thumbs.db")
GENERATED = (MANIFEST, SCRIPT, RUNTIME, REQUIREMENTS)


def folder_files(skill: Skill, sources: Sources) -> dict[str, Path]:
    """The files to copy, by their place in the bundle."""
    if skill.folder is None:
        return {}
    manifest = read_manifest(skill.folder)
    if manifest and manifest.tools and not skill.tools:
        raise SkillError(
            f"{skill.folder} is a bundle whose tools were not loaded, so they would be lost; "
            "load it with trust=True"
        )
    source = {path.resolve() for path in sources.origins.values()}
    roots = [root.resolve() for root in sources.roots]
    copied = {}
    for path in files_of(skill.folder):
        name = path.relative_to(skill.folder).as_posix()
        if name.lower() == "skill.md" or (manifest and name in GENERATED):
            continue
        if path not in source or name.startswith("scripts/"):
            copied[name] = path
        # The source finds the folder from `__file__`, so its data must be beside it too.
        if not manifest and path.suffix != ".py":
            for root in filter(path.is_relative_to, roots):
                copied[f"{SOURCE}/{path.relative_to(root).as_posix()}"] = path
    return copied


def placeholders(sources: Sources, copied: Mapping[str, Path]) -> dict[str, bytes]:
    """An empty file for each skill folder that the source needs and the bundle would lack.

    A `Skill` needs its folder to exist, even another skill that the source happens to make.
    """
    origins = set(map(str, sources.origins.values()))
    modules = [vars(m) for m in list(sys.modules.values()) if type(m) is ModuleType]
    values = [v for names in modules if names.get("__file__") in origins for v in names.values()]
    skills = [value for value in values if isinstance(value, Skill)]
    for toolkit in (value for value in values if isinstance(value, Toolkit)):
        skills += toolkit.skills()
    folders = {
        f"{SOURCE}/{skill.folder.relative_to(root).as_posix()}/"
        for skill in skills
        for root in map(Path.resolve, sources.roots)
        if skill.folder and root in skill.folder.parents
    }
    present = [*copied, *(f"{SOURCE}/{key}" for key in sources.files)]
    return {f"{f}EMPTY": b"" for f in folders if not any(name.startswith(f) for name in present)}


def _is_ignored(name: str) -> bool:
    return is_private(name) or any(fnmatch.fnmatchcase(name.lower(), each) for each in _IGNORED)


def files_of(folder: Path) -> Iterator[Path]:
    """The files, except ignored ones, virtual environments, bundles and links that lead out."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _is_included(Path(parent, name))]
        for path in (Path(parent, name) for name in names if not _is_ignored(name)):
            real = path.resolve()
            inside = real.is_relative_to(folder) and real.is_file()
            clean = inside and not any(map(_is_ignored, real.relative_to(folder).parts))
            if clean and not (path.suffix == ".zip" and is_bundle_zip(path)):
                yield path


def _is_included(folder: Path) -> bool:
    if _is_ignored(folder.name) or (folder / "pyvenv.cfg").exists():
        return False
    return not is_bundle_folder(folder)
