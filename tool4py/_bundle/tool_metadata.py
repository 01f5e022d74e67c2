"""Each tool's part of a bundle's manifest."""

import os
from collections.abc import Sequence
from typing import Any

import attrs

from .._errors import SkillError
from .._params.fields import ABSENT
from .._skills.manifest import EnvironmentVariable, ToolMetadata
from .._tool.definition import define, ttl_in_seconds
from .._tool.kinds import kind_of
from .._tool.results import ToolCall
from .._tool.tool import Settings, Tool
from .._toolkit.progress import Emitter
from .._toolkit.registry import Entry
from .._toolkit.toolkit import Toolkit
from .environment import read_presets, variable_name, variables_of
from .recipes import Target, recipe_for
from .sources import Sources

_ALWAYS_INJECTED = (Toolkit, ToolCall, Emitter)


def metadata_of(
    tool: Tool[Any],
    skill: str,
    entry: Entry | None,
    entries: Sequence[Entry],
    sources: Sources,
    target: Target | None,
) -> ToolMetadata:
    """A tool as the manifest has it. The source that it needs is added to `sources`.

    Args:
        entry: The tool's entry, if it is in a toolkit.
        entries: The entries of all the skill's tools there.
        target: Where the user said that the skill is.
    """
    name = entry.definition.name if entry else tool.name
    variables = _variables(entry, skill, entries) if entry else variables_of(tool, skill)
    placeholders = {each.field: ABSENT for each in variables if each.required}
    definition = define(tool, name, frozenset(placeholders))
    for dependency in kind_of(tool).hidden_fields(placeholders, name).dependencies:
        if dependency.required and not any(cls in dependency.classes for cls in _ALWAYS_INJECTED):
            raise SkillError(
                f"the tool {name!r} cannot be bundled: {dependency.owner} must be injected, and a "
                "bundle's script has no context; give the field a default, or make it a secret or "
                "a parameter"
            )
    settings = {key: getattr(tool, key) for key in Settings.__annotations__}
    if ttl := ttl_in_seconds(settings.pop("approval_ttl"), name):
        settings["approval_ttl"] = ttl
    return ToolMetadata(
        name=name,
        description=tool.description,
        input_schema=definition.contract.schema,
        settings=settings,
        environment=variables,
        recipe=recipe_for(tool, sources, target),
    )


def known_secrets(tools: Sequence[Tool[Any]], skill: str, entries: Sequence[Entry]) -> set[str]:
    """The values that the tools' secrets have here, from the host, the environment or a default."""
    known = [secret for entry in entries for secret in entry.hidden.secrets]
    for tool in tools:
        variables = variables_of(tool, skill)
        from_environment, _ = read_presets(tool, skill, variables)
        known += from_environment.values()
        if not entries:  # An entry has the fields' defaults among its secrets.
            placeholders = {each.field: ABSENT for each in variables if each.required}
            known += kind_of(tool).hidden_fields(placeholders, tool.name).secrets
    # Shorter values would be found by chance.
    return {value for value in known if type(value) is str and len(value) >= 8}


def _variables(entry: Entry, skill: str, entries: Sequence[Entry]) -> list[EnvironmentVariable]:
    """The variables that stand for a tool's secrets and for the presets that its host gave."""
    name, presets = entry.definition.name, _presets(entry)
    variables = variables_of(entry.definition.tool, skill, presets)
    for field, value in presets.items():
        if not isinstance(value, str | int | float | list | dict | os.PathLike | None):
            raise SkillError(
                f"the tool {name!r} cannot be bundled: no environment variable can hold the "
                f"{type(value).__name__} preset for {field!r}; create that object in the tool"
            )
        if any(_presets(other).get(field, value) != value for other in entries):
            tool_specific = variable_name(skill, name, field)
            variables = [
                attrs.evolve(v, name=tool_specific) if v.field == field else v for v in variables
            ]
    return variables


def _presets(entry: Entry) -> dict[str, object]:
    return kind_of(entry.definition.tool).given_presets(entry.hidden)
