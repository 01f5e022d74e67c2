"""Loading Agent Skills folders."""

import os
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import attrs

from .._errors import SkillError
from .._tool.skill import Skill

_MAX_LEVELS = 6
_MAX_FOLDERS = 2000
_SKIPPED = frozenset({".git", ".venv", "__pycache__", "node_modules"})


def load_skill(folder: str | os.PathLike[str], *, trust: bool = False) -> Skill:
    r"""Load the Agent Skill in a folder or a zip file.

    Args:
        folder: The folder that holds the skill's SKILL.md, or a zip file of it. A zip file is
            unpacked into a temporary folder, which is removed when the process exits.
        trust: Whether to import the tools of a bundle, which runs the bundle's code. By default
            no code is run, and the skill has no tools.

    Returns:
        The skill. Its ``warnings`` list the mistakes in the file that were tolerated.

    Raises:
        SkillError: The skill cannot be loaded. The message names the file and the cause.

    Example:
        >>> import pathlib, tempfile
        >>> from tool4py import load_skill
        >>> text = "---\nname: menu\ndescription: Plan a menu.\n---\nBe brief."
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = pathlib.Path(folder, "SKILL.md").write_text(text)
        ...     skill = load_skill(folder)
        >>> skill.name, skill.description, skill.guide
        ('menu', 'Plan a menu.', 'Be brief.')
    """
    import zipfile  # Like the imports below, it is here to keep `import tool4py` quick.

    path = Path(folder)
    if not (os.path.isfile(path) and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path))):
        return _load_folder(path, trust)
    from .archive import unpack

    unpacked = unpack(path)
    if _skill_file(unpacked) is None:
        raise SkillError(f"{path} has no SKILL.md, at its top or in its only folder")
    try:
        return _load_folder(unpacked, trust)
    except SkillError as error:
        raise SkillError(str(error).replace(str(unpacked), str(path))) from error.__cause__


def _load_folder(folder: Path, trust: bool) -> Skill:
    from .manifest import MANIFEST, SCRIPT
    from .reader import read_skill_md

    file = _skill_file(folder)
    if file is None:
        if os.path.isdir(folder):
            raise SkillError(f"{folder} has no SKILL.md; for a folder of skills, use load_skills")
        raise SkillError(
            f"{folder} is not a folder; give the folder that holds SKILL.md, or a zip file"
        )
    skill = read_skill_md(file)
    if file.name != "SKILL.md":
        skill.warnings.append(f"the file is named {file.name}; other agents look for SKILL.md")
    if trust:
        from .bundled_tools import load_tools

        return attrs.evolve(skill, tools=load_tools(folder.resolve()))
    if os.path.exists(folder / MANIFEST) and os.path.exists(folder / SCRIPT):
        skill.warnings.append("its tools were not loaded; trust=True loads them, and runs its code")
    return skill


def load_skills(folder: str | os.PathLike[str], *, trust: bool = False) -> list[Skill]:
    """Load every Agent Skill in and below a folder.

    A skill that cannot be loaded, or whose name an earlier one has, is skipped with a
    `UserWarning`.

    Args:
        folder: The folder to search. The search goes 6 levels down, and stops after 2,000 folders
            that are not skills.
        trust: Whether to import the tools of every bundle that is found, which runs their code.

    Returns:
        The skills, the shallowest first, and then in the order of their paths.

    Raises:
        SkillError: The folder does not exist.

    Example:
        >>> import tempfile
        >>> from tool4py import Skill, bundle_skill, load_skills
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = bundle_skill(Skill("wine", "Choose a wine."), folder)
        ...     _ = bundle_skill(Skill("menu", "Plan a menu."), folder)
        ...     skills = load_skills(folder)
        >>> [skill.name for skill in skills]
        ['menu', 'wine']
    """
    if not os.path.isdir(folder):
        raise SkillError(f"{os.fspath(folder)} is not a folder; give a folder that holds skills")
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for found in _scan(Path(folder), problems):
        try:
            # The name is checked first, so that a skill which is skipped runs no code.
            skill = load_skill(found)
            if first := skills.get(skill.name):
                raise SkillError(f"{found}: the name {skill.name!r} is taken by {first.folder}")
            skills[skill.name] = load_skill(found, trust=True) if trust else skill
        except SkillError as error:
            problems.append(f"skipped a skill: {error}")
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return list(skills.values())


def _scan(root: Path, problems: list[str]) -> Iterator[Path]:
    queue = deque([(root, 0)])
    seen: set[str] = set()
    searched = 0
    while queue:
        folder, level = queue.popleft()
        # Skills are often installed as links, so links are followed, but to each folder once.
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        if _skill_file(folder):
            yield folder
        elif level < _MAX_LEVELS:
            if (searched := searched + 1) > _MAX_FOLDERS:
                problems.append(f"stopped looking in {root} after {_MAX_FOLDERS:,} folders")
                return
            try:
                names = sorted(set(os.listdir(folder)) - _SKIPPED)
            except OSError as error:
                problems.append(f"skipped {folder}: {error.strerror}")
            else:
                queue.extend((folder / n, level + 1) for n in names if os.path.isdir(folder / n))


def _skill_file(folder: Path) -> Path | None:
    files = (folder / name for name in ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD"))
    return next(filter(os.path.isfile, files), None)
