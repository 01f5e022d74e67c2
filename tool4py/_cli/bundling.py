"""`tool4py bundle`, and the function that a bundle's own script calls."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import attrs

from .._errors import SkillError
from .._tool.skill import Skill
from .._toolkit.internals import entries_of, options_of
from .._toolkit.registry import Entry
from .._toolkit.toolkit import Toolkit
from .commands import Echo, as_json
from .targets import UsageError, as_skill, find_object, import_source, require_python, split_target


def bundle(options: Namespace, echo: Echo) -> int:
    """Write a skill, with its tools, as an Agent Skill that runs anywhere."""
    from .._bundle.build import make_bundle
    from .._bundle.recipes import Target

    require_python(options.target)
    source, attribute = split_target(options.target)
    module = import_source(source)
    found = find_object(module, source, attribute)
    names = (name for name, value in vars(module).items() if value is found)
    # A toolkit's module often starts an application, so its tools are sought in their own.
    target = None if isinstance(found, Toolkit) else Target(module, attribute or next(names, ""))
    settings: dict[str, object] = {}
    if isinstance(found, Toolkit):
        settings = _changed_options(found)
        skills = list(_skills_of(found, options.target))
        print("tool4py: a toolkit's hooks and context are not bundled", file=sys.stderr)
    else:
        skills = [(as_skill(found), [])]
    if options.backend:
        settings["backend"] = options.backend
    bundles = [make_bundle(skill, entries, settings, target) for skill, entries in skills]
    if not bundles:
        raise UsageError(f"{options.target} has no tools or skills to bundle")
    if len({each.name for each in bundles}) < len(bundles):
        raise SkillError(f"two skills of {options.target} would share a folder name; rename one")
    output = Path(options.output)
    paths = [str(b.write_zip(output) if options.zip else b.write_folder(output)) for b in bundles]
    echo(as_json(paths) if options.json else "\n".join(paths))
    return 0


def _changed_options(toolkit: Toolkit) -> dict[str, object]:
    """The toolkit's options that a bundle stores, where they differ from the defaults."""
    options, defaults = options_of(toolkit), options_of(Toolkit())
    return {
        name: getattr(options, name)
        for name in ("repair", "timeout", "max_output", "max_arguments", "backend")
        if getattr(options, name) != getattr(defaults, name)
    }


def _skills_of(toolkit: Toolkit, target: str) -> Iterator[tuple[Skill, list[Entry]]]:
    """Each skill or group with its entries, and then a skill for the tools that are in none."""
    all_entries = entries_of(toolkit).values()
    for skill in toolkit.skills():
        entries = [entry for entry in all_entries if entry.group == skill.name]
        yield attrs.evolve(skill, tools=[entry.definition.tool for entry in entries]), entries
    if entries := [entry for entry in all_entries if entry.group is None]:
        source, _ = split_target(target)
        stem = Path(source).stem if source.endswith(".py") else source.rpartition(".")[2]
        names = ", ".join(entry.definition.name for entry in entries)
        tools = [entry.definition.tool for entry in entries]
        yield Skill(f"{stem}-tools", f"Use the tools {names}."[:1024], tools), entries


def run_bundle(script: str) -> int:
    """Run the command line of a bundle's ``scripts/call.py``, and return its exit code.

    Bundles that people have stored import this function. Its module, name and signature are fixed.
    """
    from .script import run  # No other command needs what it imports.

    return run(Path(script).resolve().parents[1])
