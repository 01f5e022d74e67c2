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
    """Read the skill in a folder. What was forgiven is listed in its ``warnings``.

    Args:
        folder: Holds a SKILL.md.
        trust: Import the tools of a bundle, which runs its code. Otherwise nothing is run.

    Raises:
        SkillError: It cannot be read. The message names the file and the cause.
    """
    # Imported here, to keep `import tool4py` quick.
    from .manifest import MANIFEST, SCRIPT
    from .reader import read_skill_md

    folder = Path(folder)
    file = _skill_file(folder)
    if file is None:
        if os.path.isdir(folder):
            raise SkillError(f"{folder} has no SKILL.md; for a folder of skills, use load_skills")
        raise SkillError(f"{folder} is not a folder; give the folder that holds SKILL.md")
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
    """Read the skills in and below a folder: the shallowest first, then by path.

    A skill that cannot be read, or whose name is taken, is skipped with a `UserWarning`.

    Args:
        folder: Where to look, down to 6 levels and in up to 2,000 folders that are not skills.
        trust: As in `load_skill`, for every skill found.

    Raises:
        SkillError: There is no such folder.
    """
    if not os.path.isdir(folder):
        raise SkillError(f"{os.fspath(folder)} is not a folder")
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for found in _scan(Path(folder), problems):
        try:
            # The name is settled first, so that a skill which is skipped runs no code.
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
