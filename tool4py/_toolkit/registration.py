"""From what `Toolkit.add` is given to the entries of a registry."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._arguments.wording import did_you_mean
from .._errors import DefinitionError
from .._tool.definition import define
from .._tool.kinds import kind_of
from .._tool.skill import Skill, as_tools
from .._tool.tool import Tool
from .injection import share_presets
from .redaction import secret_holder
from .registry import Entry, Group
from .remote import remote_hidden_fields, runs_elsewhere
from .state import State


def compile_item(
    state: State,
    item: object,
    name: str | None,
    prefix: str | None,
    group: str | None,
    presets: Mapping[str, object],
    deferred: bool,
    locked: bool,
) -> tuple[list[Entry], Group | None]:
    """Check and compile an item's tools. A skill is also a new group."""
    skill = item if isinstance(item, Skill) else None
    tools = skill.tools if skill else as_tools(item)
    if name is not None and not isinstance(item, Tool):
        raise DefinitionError("name= renames a single tool; for several, use prefix=")
    if skill and group is not None:
        raise DefinitionError(f"the skill {skill.name!r} is a group of its own; drop group=")
    state.known_groups([] if group is None else [group])
    names = [tool.name if name is None else name for tool in tools]
    names = [f"{prefix}{each}" for each in names] if prefix else names
    for each in names if state.options.meta_tools else ():
        if each in meta_tools().NAMES:
            raise DefinitionError(f"{each!r} is a meta tool's name; add this one with name=")
    shares = share_presets(tools, names, presets)
    entries = [
        _entry(tool, each, share, skill.name if skill else group, deferred)
        for tool, each, share in zip(tools, names, shares, strict=True)
    ]
    if skill is None:
        return entries, None
    host_only = skill.front_matter.get("disable-model-invocation") in (True, "true")
    return entries, Group(skill, locked or host_only)


def _entry(
    tool: Tool[Any], name: str, presets: Mapping[str, object], group: str | None, deferred: bool
) -> Entry:
    definition = define(tool, name, frozenset(presets))
    if runs_elsewhere(tool):
        hidden, executor = remote_hidden_fields(tool, name, presets), tool.executor
    else:
        hidden, executor = kind_of(tool).hidden_fields(presets, name), None
    return Entry(definition, hidden, group, deferred, executor, secret_holder(tool))


def restrict(state: State, name: str, fields: Mapping[str, Iterable[object]]) -> None:
    from .restrictions import restricted

    if (entry := state.registry.entries.get(name)) is None:
        advice = did_you_mean(name, state.registry.entries) or "Add it first."
        raise DefinitionError(f"there is no tool named {name!r} to restrict. {advice}")
    state.editable().add([restricted(entry, fields)], None, replace=True)


def with_restrictions_of_replaced(state: State, entry: Entry) -> Entry:
    """An entry that is held to the same values as any whose place it takes."""
    old = state.registry.entries.get(entry.definition.name)
    if old is None or not old.restrictions:
        return entry
    from .restrictions import restricted

    return restricted(entry, old.restrictions)


def meta_tools() -> Any:
    """That module, whose classes take time to build, and which most toolkits do without."""
    from . import meta_tools

    return meta_tools
