"""Working out the files of a bundle."""

import json
import stat
import tempfile
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from .._errors import SkillError
from .._params.dumping import dump
from .._tool.skill import Skill
from .._toolkit.registry import Entry
from .data_files import folder_files, placeholders, warn_of_data_files
from .tool_metadata import describe, known_secrets
from .environment import variables_of
from .leaks import refuse_leaks
from .._skills.manifest import FORMAT, MANIFEST, SCRIPT, SOURCE, VERSION
from .._skills.bundled_tools import REBUILDING
from .verify import rehearse
from .bundle import Bundle
from .sources import Sources
from .._skills.spec import valid_name
from .usage_section import skill_md_with_usage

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
    skill: Skill, added: Sequence[Entry] = (), options: Mapping[str, object] | None = None
) -> Bundle:
    """Work out a bundle, and prove that it can be rebuilt.

    Args:
        added: For a skill in a toolkit, each tool's entry there, with its name and presets.
        options: Keywords for the `Toolkit` that the script makes.
    """
    if REBUILDING.get():
        raise SkillError("it bundles when imported; do that under `if __name__ == '__main__':`")
    name, sources = valid_name(skill.name), Sources()
    tools = [
        describe(t, name, entry, added, sources) for t, entry in zip_longest(skill.tools, added)
    ]
    if len({tool["name"] for tool in tools}) < len(tools):
        raise SkillError(f"two tools of the skill {skill.name!r} have one name; rename one")
    dependencies = ["tool4py", *sorted(sources.dependencies)]

    made = {f"{SOURCE}/{key}": data for key, data in sources.files.items()}
    if tools:
        made[SCRIPT] = _SCRIPT.format(dependencies=json.dumps(dependencies)).encode()
    made["SKILL.md"] = skill_md_with_usage(skill, tools, dependencies).encode()
    copied = folder_files(skill, sources)
    if taken := copied.keys() & ({MANIFEST, SCRIPT} if tools else {MANIFEST}):
        raise SkillError(f"{copied[min(taken)]} has a name that the bundle needs; rename it")
    warn_of_data_files(sources, copied)
    files = {**placeholders(sources, copied), **_read(copied), **made}

    backend = "asyncio" if sources.imported & {"asyncio", "trio"} == {"asyncio"} else "trio"
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "skill": name,
        "dependencies": dependencies,
        "options": {"backend": backend, **(options or {})},
        "tools": tools,
        "files": sorted(files),
    }
    text = json.dumps(dump(manifest), indent=2, ensure_ascii=False)
    files[MANIFEST] = made[MANIFEST] = f"{text}\n".encode()

    secrets = dict.fromkeys(known_secrets(skill.tools, name, added), "the value of a secret")
    refuse_leaks(files, secrets, {v.field for t in skill.tools for v in variables_of(t, name)})
    places = [*sources.roots, skill.folder]
    # A path as short as /app would be found by chance.
    refuse_leaks(made, {str(p): f"the path {p}" for p in places if p and len(p.parts) > 2}, ())

    runnable = frozenset(key for key, path in copied.items() if path.stat().st_mode & stat.S_IXUSR)
    bundle = Bundle(name, files, runnable)
    if tools:
        with tempfile.TemporaryDirectory() as scratch:
            bundle.fill(Path(scratch))
            rehearse(Path(scratch).resolve(), skill.tools, sources.roots)
    return bundle


def _read(copied: Mapping[str, Path]) -> dict[str, bytes]:
    try:
        return {name: path.read_bytes() for name, path in copied.items()}
    except OSError as error:
        raise SkillError(f"{error.filename} cannot be read: {error.strerror}") from error
