"""Making bundles: Agent Skills folders that carry their own tools.

`build` puts a `bundle.Bundle` together from these parts:

- `tool_metadata`, with `recipes` and `environment`: each tool's entry in the manifest;
- `sources`, with `importable` and `distributions`: the modules to copy, and what to install;
- `runtime`: the copy of tool4py, and the extras that are used;
- `data_files`: the files from the skill's folder;
- `package_data`, with `paths`: the files that the source reads;
- `variables`: the environment variables that the source reads;
- `usage_section`: the part of SKILL.md that tells an agent how to run the tools.

`leaks` then checks it, and `verify` compares `fingerprints` with those from a `trial` process.
`tool4py._skills` defines the format, and loads it. `default_store` serves a bundle's script.
"""

import os
from pathlib import Path

from .._errors import DefinitionError
from .._tool.skill import Skill


def bundle_skill(skill: Skill | str, folder: str | os.PathLike[str]) -> Path:
    """Write a skill, with the source of its tools, as an Agent Skill that runs elsewhere.

    Each tool must be defined in a ``.py`` file. To check the bundle, the copied source is imported
    in another process.

    Args:
        skill: Where the skill is, as ``"package.module:attr"``. Given a `Skill` itself, the loaded
            modules are searched for top-level names that lead to its tools.
        folder: Where to put the bundle, which is a subfolder named after the skill. An earlier
            bundle of that name is replaced.

    Returns:
        The path of the bundle.

    Raises:
        SkillError: A tool could not be rebuilt elsewhere, a file would hold a secret, or the
            subfolder holds something other than a bundle. Nothing is written.
        DefinitionError: `skill` is not a `Skill` or the name of one, or one of its tools is
            wrongly defined.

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
    from .build import make_bundle  # It is slow to import, and few programs bundle.
    from .recipes import Target

    target = Target.named(skill) if isinstance(skill, str) else None
    found = target.value() if target else skill
    if not isinstance(found, Skill):
        raise DefinitionError(
            "bundle_skill takes a Skill; make one: Skill(name, description, tools)"
        )
    return make_bundle(found, target=target).write_folder(Path(folder))
