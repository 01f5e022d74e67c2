"""`bundle_skill`: a skill as a folder that carries its own tools."""

import os
from pathlib import Path

from .._errors import DefinitionError
from .._tool.skill import Skill


def bundle_skill(skill: Skill, folder: str | os.PathLike[str]) -> Path:
    """Write a skill, with its tools, as an Agent Skill in a subfolder of `folder`.

    Returns:
        The subfolder. An earlier bundle there is replaced.

    Raises:
        SkillError: A tool could not be rebuilt elsewhere, a secret would go in, or the subfolder
            holds something else. Nothing is written.
    """
    if not isinstance(skill, Skill):
        raise DefinitionError(
            "bundle_skill takes a Skill; make one: Skill(name, description, tools)"
        )
    from .build import make_bundle  # It is slow to import, and few programs bundle.

    return make_bundle(skill).write_folder(Path(folder))
