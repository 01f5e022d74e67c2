"""Building a bundle in memory."""

import json
import os
import stat
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import attrs

from .._errors import SkillError
from .._skills.bundled_tools import REBUILDING
from .._skills.manifest import (
    MANIFEST,
    REQUIREMENTS,
    RUNTIME,
    SCRIPT,
    SOURCE,
    Manifest,
    encode_manifest,
)
from .._skills.spec import valid_name
from .._tool.skill import Skill
from .._toolkit.registry import Entry
from .bundle import Bundle
from .data_files import GENERATED, folder_files, placeholders
from .environment import variables_of
from .leaks import refuse_leaks, warn_of_declared_secrets
from .package_data import outside_paths, package_files
from .recipes import Target
from .sources import Sources
from .tool_metadata import known_secrets, metadata_of
from .usage_section import skill_md_with_usage
from .variables import looks_secret, variables_read
from .verify import verify_bundle

_SCRIPT = '''\
# /// script
# requires-python = ">=3.11"
# dependencies = [
{dependencies}
# ]
# ///
"""Run one of this skill's tools: uv run call.py NAME JSON"""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 11):
        sys.exit("call.py: this needs Python 3.11 or later")
    # The skill's other scripts must not be taken for modules.
    scripts = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [each for each in sys.path if os.path.realpath(each) != scripts]

    import atexit
    import json
    import tempfile
    from pathlib import Path

    folder = Path(scripts).parent
    try:
        files = json.loads((folder / "{runtime}").read_bytes())
    except (OSError, ValueError):
        sys.exit("call.py: {runtime} is missing or damaged; copy the whole bundle")
    # This is the bundle's own copy of tool4py, which is not to be installed from an index.
    library = tempfile.TemporaryDirectory(prefix="tool4py-")
    atexit.register(library.cleanup)
    for name, text in files.items():
        Path(library.name, name).parent.mkdir(parents=True, exist_ok=True)
        Path(library.name, name).write_text(text, "utf-8")
    sys.path.insert(0, library.name)
    try:
        from tool4py._cli.bundling import run_bundle

        sys.exit(run_bundle(__file__))
    except ModuleNotFoundError as error:
        needed = folder / "{requirements}"
        sys.exit(f'call.py: {{error}}; use uv run, or first: python -m pip install -r "{{needed}}"')
'''


def make_bundle(
    skill: Skill,
    entries: Sequence[Entry] = (),
    options: Mapping[str, object] | None = None,
    target: Target | None = None,
) -> Bundle:
    """Build a bundle, and verify that its tools can be rebuilt from it.

    Args:
        entries: For a skill in a toolkit, each tool's entry there, with its name and presets.
        options: Keyword arguments for the `Toolkit` that the bundle's script makes.
        target: Where the user said that the skill is. Without one, live objects are searched.
    """
    if REBUILDING.get():
        raise SkillError(
            "a module calls bundle_skill when it is imported; "
            "move that call under `if __name__ == '__main__':`"
        )
    name, sources = valid_name(skill.name), Sources()
    tools = [
        metadata_of(tool, name, entry, entries, sources, target)
        for tool, entry in zip_longest(skill.tools, entries)
    ]
    if len({tool.name for tool in tools}) < len(tools):
        raise SkillError(f"two tools of the skill {skill.name!r} have the same name; rename one")
    manifest = Manifest(
        skill=name,
        dependencies=sorted(sources.dependencies, key=_alphabetical) if tools else [],
        variables=variables_read(sources),
        options={"backend": _default_backend(sources), **(options or {})},
        tools=tools,
    )

    copied = {**package_files(sources), **folder_files(skill, sources)}
    if taken := copied.keys() & (GENERATED if tools else {MANIFEST}):
        raise SkillError(f"{copied[min(taken)]} has a name that the bundle needs; rename it")
    code = {f"{SOURCE}/{key}": data for key, data in (sources.files | sources.metadata).items()}
    _refuse_local_paths(code, [*sources.roots, skill.folder])
    files = {**placeholders(sources, copied), **_read(copied), **code}
    if tools:
        files |= {RUNTIME: sources.runtime.archive(), **_launcher(manifest.dependencies)}
    manifest = attrs.evolve(manifest, files=sorted({*files, "SKILL.md"}))
    executable = frozenset(k for k, path in copied.items() if path.stat().st_mode & stat.S_IXUSR)

    def finished(manifest: Manifest) -> Bundle:
        text = skill_md_with_usage(skill, tools, manifest.variables)
        written = {"SKILL.md": text.encode(), MANIFEST: encode_manifest(manifest)}
        _refuse_local_paths(written, [*sources.roots, skill.folder])
        _refuse_secrets(files | written, skill, entries, manifest.variables)
        return Bundle(name, files | written, executable)

    bundle = finished(manifest)
    if not tools:
        return bundle
    warn_of_declared_secrets(skill.tools, sources)
    outside = outside_paths(sources, skill.folder) | ({skill.folder} if skill.folder else set())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        bundle.write_files(folder)
        read = verify_bundle(folder, skill.tools, sources, manifest.variables, outside)
    # A library may read a variable too, as a provider's client does its key.
    variables = dict(sorted((dict.fromkeys(read, True) | manifest.variables).items()))
    return finished(attrs.evolve(manifest, variables=variables))


def _alphabetical(text: str) -> tuple[str, str]:
    return text.lower(), text


def _launcher(dependencies: list[str]) -> dict[str, bytes]:
    listed = "\n".join(f"#     {json.dumps(each)}," for each in dependencies)
    script = _SCRIPT.format(dependencies=listed, runtime=RUNTIME, requirements=REQUIREMENTS)
    return {SCRIPT: script.encode(), REQUIREMENTS: "\n".join([*dependencies, ""]).encode()}


def _default_backend(sources: Sources) -> str:
    return "asyncio" if sources.imported & {"asyncio", "trio"} == {"asyncio"} else "trio"


def _refuse_secrets(
    files: Mapping[str, bytes], skill: Skill, entries: Sequence[Entry], variables: Iterable[str]
) -> None:
    name = valid_name(skill.name)
    secrets = dict.fromkeys(known_secrets(skill.tools, name, entries), "the value of a secret")
    fields = {variable.field for tool in skill.tools for variable in variables_of(tool, name)}
    for variable in filter(looks_secret, variables):
        if len(value := os.environ.get(variable, "")) >= 8:
            secrets[value] = f"the value of {variable}"
    refuse_leaks({key: data for key, data in files.items() if key != RUNTIME}, secrets, fields)


def _refuse_local_paths(files: Mapping[str, bytes], folders: Sequence[Path | None]) -> None:
    # A path as short as /app would be found by chance.
    paths = [folder for folder in folders if folder and len(folder.parts) > 2]
    refuse_leaks(files, {str(path): f"the path {path}" for path in paths}, ())


def _read(copied: Mapping[str, Path]) -> dict[str, bytes]:
    try:
        return {name: path.read_bytes() for name, path in copied.items()}
    except OSError as error:
        raise SkillError(f"{error.filename} cannot be read: {error.strerror}") from error
