"""Each tool's part of a bundle's manifest."""

import os
from collections.abc import Sequence
from typing import Any

import attrs

from .._errors import SkillError
from .._params.fields import ABSENT
from .._tool.definition import define
from .._tool.kinds import kind_of
from .._tool.results import ToolCall
from .._tool.tool import Settings, Tool
from .._toolkit.progress import Emitter
from .._toolkit.registry import Entry
from .._toolkit.toolkit import Toolkit
from .environment import Variable, read_presets, variable_name, variables_of
from .recipes import recipe_for
from .sources import Sources

_ALWAYS_THERE = (Toolkit, ToolCall, Emitter)


def describe(
    tool: Tool[Any], skill: str, entry: Entry | None, added: Sequence[Entry], sources: Sources
) -> dict[str, Any]:
    """A tool as the manifest has it. The source that it needs is added to `sources`.

    Args:
        entry: The tool's entry, if it is in a toolkit.
        added: The entries of all the skill's tools there.
    """
    name = entry.definition.name if entry else tool.name
    variables = _variables(entry, skill, added) if entry else variables_of(tool, skill)
    stand_ins = {each.field: ABSENT for each in variables if each.required}
    definition = define(tool, name, frozenset(stand_ins))
    for need in kind_of(tool).hidden_fields(stand_ins, name).dependencies:
        if need.required and not any(cls in need.classes for cls in _ALWAYS_THERE):
            raise SkillError(
                f"the tool {name!r} cannot be bundled: {need.owner} must be injected, and a script "
                "has no context; give it a default, or make it a secret or a parameter"
            )
    return {
        "name": name,
        "description": tool.description,
        "inputSchema": definition.contract.schema,
        "settings": {key: getattr(tool, key) for key in Settings.__annotations__},
        "environment": [attrs.asdict(each) for each in variables],
        "recipe": recipe_for(tool, sources),
    }


def known_secrets(tools: Sequence[Tool[Any]], skill: str, added: Sequence[Entry]) -> set[str]:
    """The values that the tools' secrets have here, from the host, the environment or a default."""
    known = [secret for entry in added for secret in entry.hidden.secrets]
    for tool in tools:
        variables = variables_of(tool, skill)
        from_environment, _ = read_presets(tool, skill, variables)
        known += from_environment.values()
        if not added:  # An entry has the fields' defaults among its secrets.
            stand_ins = {each.field: ABSENT for each in variables if each.required}
            known += kind_of(tool).hidden_fields(stand_ins, tool.name).secrets
    # Shorter values would be found by chance.
    return {value for value in known if type(value) is str and len(value) >= 8}


def _variables(entry: Entry, skill: str, added: Sequence[Entry]) -> list[Variable]:
    """The variables that stand for a tool's secrets and for the presets that its host gave."""
    name, presets = entry.definition.name, _presets(entry)
    variables = variables_of(entry.definition.tool, skill, presets)
    for field, value in presets.items():
        if not isinstance(value, str | int | float | list | dict | os.PathLike | None):
            raise SkillError(
                f"the tool {name!r} cannot be bundled: no environment variable can hold the "
                f"{type(value).__name__} preset for {field!r}; have the tool make it"
            )
        if any(_presets(other).get(field, value) != value for other in added):
            own = variable_name(skill, name, field)
            variables = [attrs.evolve(v, name=own) if v.field == field else v for v in variables]
    return variables


def _presets(entry: Entry) -> dict[str, object]:
    """What the host gave a tool, by field."""
    given, fields = entry.hidden.presets, getattr(entry.definition.contract, "hidden", None)
    if fields is None:
        return dict(given)
    return {
        field.name: given[argument]
        for field in fields
        if (argument := field.argument or field.name) in given
        and given[argument] is not ABSENT
        and (field.required or given[argument] != field.default)
    }
