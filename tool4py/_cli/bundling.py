"""`tool4py bundle`, and the function that a bundle's own script calls."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import attrs

from .._errors import SkillError
from .._tool.skill import Skill
from .._toolkit.registry import Entry
from .._toolkit.toolkit import Toolkit
from .commands import Say, as_json
from .targets import UsageError, as_skill, load_object, split_target


def bundle(options: Namespace, say: Say) -> int:
    """Write a skill, with its tools, as an Agent Skill that runs anywhere."""
    from .._bundle.build import make_bundle

    found = load_object(options.target)
    settings: dict[str, object] = {}
    if isinstance(found, Toolkit):
        plain = Toolkit()._state.options
        for name in ("repair", "timeout", "max_output", "max_arguments", "backend"):
            if (value := getattr(found._state.options, name)) != getattr(plain, name):
                settings[name] = value
        parts = list(_skills_of(found, options.target))
        print("tool4py: a toolkit's hooks and context stay behind", file=sys.stderr)
    else:
        parts = [(as_skill(found), [])]
    if options.backend:
        settings["backend"] = options.backend
    bundles = [make_bundle(skill, entries, settings) for skill, entries in parts]
    if not bundles:
        raise UsageError(f"{options.target} has no tools or skills to bundle")
    if len({each.name for each in bundles}) < len(bundles):
        raise SkillError(f"two skills of {options.target} would have one folder; rename one")
    output = Path(options.output)
    paths = [str(b.write_zip(output) if options.zip else b.write_folder(output)) for b in bundles]
    say(as_json(paths) if options.json else "\n".join(paths))
    return 0


def _skills_of(toolkit: Toolkit, target: str) -> Iterator[tuple[Skill, list[Entry]]]:
    registry = toolkit._state.registry
    for name in [*registry.groups, None]:
        entries = [entry for entry in registry.entries.values() if entry.group == name]
        tools = [entry.definition.tool for entry in entries]
        if name is not None:
            yield attrs.evolve(registry.groups[name].skill, tools=tools), entries
        elif entries:
            source, _ = split_target(target)
            stem = Path(source).stem if source.endswith(".py") else source.rpartition(".")[2]
            names = ", ".join(entry.definition.name for entry in entries)
            yield Skill(f"{stem}-tools", f"Use the tools {names}."[:1024], tools), entries


def run_bundle(script: str) -> int:
    """Be the command line of a bundle's ``scripts/call.py``, and give its exit code.

    Bundles that people have stored import this function. Its module, name and signature are fixed.
    """
    from .script import run  # No other command needs what it imports.

    return run(Path(script).resolve().parents[1])
