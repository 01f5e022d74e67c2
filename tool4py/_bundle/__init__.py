"""Making bundles: Agent Skills folders that carry their own tools.

`build` puts a `bundle.Bundle` together from these parts:

- `tool_metadata`, with `recipes` and `environment`: each tool's entry in the manifest;
- `sources`, with `importable`: the modules to copy, and the distributions to install;
- `data_files`: the files from the skill's folder;
- `usage_section`: the part of SKILL.md that tells an agent how to run the tools.

`leaks` and `verify` then check it. `tool4py._skills` defines the format, and loads it.
"""

import os
from pathlib import Path

from .._errors import DefinitionError
from .._tool.skill import Skill


def bundle_skill(skill: Skill, folder: str | os.PathLike[str]) -> Path:
    """Write a skill, with the source of its tools, as an Agent Skill that runs elsewhere.

    Each tool must be defined in a ``.py`` file. To check the bundle, the copied source is imported
    in another process.

    Args:
        skill: The skill to bundle.
        folder: Where to put the bundle, which is a subfolder named after the skill. An earlier
            bundle of that name is replaced.

    Returns:
        The path of the bundle.

    Raises:
        SkillError: A tool could not be rebuilt elsewhere, a file would hold a secret, or the
            subfolder holds something other than a bundle. Nothing is written.
        DefinitionError: `skill` is not a `Skill`, or one of its tools is wrongly defined.

    Example:
        >>> import tempfile
        >>> from tool4py import Skill, bundle_skill, load_skill
        >>> from tool4py.tools import Calculate
        >>> skill = Skill("maths", "Do arithmetic.", [Calculate()])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = bundle_skill(skill, folder)
        ...     loaded = load_skill(path, trust=True)
        >>> path.name, [tool.name for tool in loaded.tools]
        ('maths', ['calculate'])
    """
    if not isinstance(skill, Skill):
        raise DefinitionError(
            "bundle_skill takes a Skill; make one: Skill(name, description, tools)"
        )
    from .build import make_bundle  # It is slow to import, and few programs bundle.

    return make_bundle(skill).write_folder(Path(folder))
