"""Building a bundle in memory."""

import json
import stat
import tempfile
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from .._errors import SkillError
from .._skills.bundled_tools import REBUILDING
from .._skills.manifest import MANIFEST, SCRIPT, SOURCE, Manifest, encode_manifest
from .._skills.spec import valid_name
from .._tool.skill import Skill
from .._toolkit.registry import Entry
from .bundle import Bundle
from .data_files import folder_files, placeholders, warn_of_data_files
from .environment import variables_of
from .leaks import refuse_leaks
from .sources import Sources
from .tool_metadata import known_secrets, metadata_of
from .usage_section import skill_md_with_usage
from .verify import verify_bundle

_SCRIPT = '''\
# /// script
# requires-python = ">=3.11"
# dependencies = {dependencies}
# ///
"""Run one of this skill's tools: python scripts/call.py NAME JSON"""

from tool4py._cli.bundling import run_bundle

raise SystemExit(run_bundle(__file__))
'''


def make_bundle(
    skill: Skill, entries: Sequence[Entry] = (), options: Mapping[str, object] | None = None
) -> Bundle:
    """Build a bundle, and verify that its tools can be rebuilt from it.

    Args:
        entries: For a skill in a toolkit, each tool's entry there, with its name and presets.
        options: Keyword arguments for the `Toolkit` that the bundle's script makes.
    """
    if REBUILDING.get():
        raise SkillError(
            "a module calls bundle_skill when it is imported; "
            "move that call under `if __name__ == '__main__':`"
        )
    name, sources = valid_name(skill.name), Sources()
    tools = [
        metadata_of(tool, name, entry, entries, sources)
        for tool, entry in zip_longest(skill.tools, entries)
    ]
    if len({tool.name for tool in tools}) < len(tools):
        raise SkillError(f"two tools of the skill {skill.name!r} have the same name; rename one")
    dependencies = ["tool4py", *sorted(sources.dependencies)]

    generated = {f"{SOURCE}/{key}": data for key, data in sources.files.items()}
    if tools:
        generated[SCRIPT] = _SCRIPT.format(dependencies=json.dumps(dependencies)).encode()
    generated["SKILL.md"] = skill_md_with_usage(skill, tools, dependencies).encode()
    copied = folder_files(skill, sources)
    if taken := copied.keys() & ({MANIFEST, SCRIPT} if tools else {MANIFEST}):
        raise SkillError(f"{copied[min(taken)]} has a name that the bundle needs; rename it")
    warn_of_data_files(sources, copied)
    files = {**placeholders(sources, copied), **_read(copied), **generated}

    manifest = Manifest(
        skill=name,
        dependencies=dependencies,
        options={"backend": _default_backend(sources), **(options or {})},
        tools=tools,
        files=sorted(files),
    )
    files[MANIFEST] = generated[MANIFEST] = encode_manifest(manifest)

    _refuse_secrets(files, skill, entries)
    _refuse_local_paths(generated, [*sources.roots, skill.folder])

    executable = (key for key, path in copied.items() if path.stat().st_mode & stat.S_IXUSR)
    bundle = Bundle(name, files, frozenset(executable))
    if tools:
        with tempfile.TemporaryDirectory() as scratch:
            bundle.write_files(Path(scratch))
            verify_bundle(Path(scratch).resolve(), skill.tools, sources.roots)
    return bundle


def _default_backend(sources: Sources) -> str:
    return "asyncio" if sources.imported & {"asyncio", "trio"} == {"asyncio"} else "trio"


def _refuse_secrets(files: Mapping[str, bytes], skill: Skill, entries: Sequence[Entry]) -> None:
    name = valid_name(skill.name)
    secrets = dict.fromkeys(known_secrets(skill.tools, name, entries), "the value of a secret")
    fields = {variable.field for tool in skill.tools for variable in variables_of(tool, name)}
    refuse_leaks(files, secrets, fields)


def _refuse_local_paths(files: Mapping[str, bytes], folders: Sequence[Path | None]) -> None:
    # A path as short as /app would be found by chance.
    paths = [folder for folder in folders if folder and len(folder.parts) > 2]
    refuse_leaks(files, {str(path): f"the path {path}" for path in paths}, ())


def _read(copied: Mapping[str, Path]) -> dict[str, bytes]:
    try:
        return {name: path.read_bytes() for name, path in copied.items()}
    except OSError as error:
        raise SkillError(f"{error.filename} cannot be read: {error.strerror}") from error
