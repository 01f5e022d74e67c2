"""Tools that tell the model about their toolkit's other tools."""

from collections.abc import Iterable, Sequence

import attrs

from .inspection import ToolInfo, describe
from .registry import Entry
from .state import State

_KEPT_DESCRIPTIONS = 32


class DescribesTools:
    """A second base class for a `Tool` that has something to say about the fork's other tools.

    Its text on the active tools that are not deferred is added to its own description. Its text
    on deferred tools is added to the result of the search that finds them.
    """

    def describe_tools(self, tools: Sequence[ToolInfo], names: Sequence[str], /) -> str:
        """Write about some tools. The answer is cached, so it must depend on nothing else.

        Args:
            tools: The tools to write about. No meta tool is among them.
            names: The names of all the tools that were added, active or not.

        Returns:
            Text for the model, which may be empty.
        """
        raise NotImplementedError


def text_on_tools(state: State, describer: Entry, entries: Iterable[Entry]) -> str:
    """What one tool says of some others. Only one that is `DescribesTools` says anything."""
    tool: object = describer.definition.tool
    if not isinstance(tool, DescribesTools):
        return ""
    others = [describe(state, entry) for entry in entries if entry is not describer]
    return tool.describe_tools(others, list(state.registry.entries))


def in_fork(state: State, entry: Entry) -> Entry:
    """An entry with the description that it has in this fork."""
    if not isinstance(entry.definition.tool, DescribesTools):
        return entry
    cache = state.registry.derived.setdefault("described", {})
    described: Entry | None = cache.get((entry, state.active))
    if described is None:
        active = filter(state.is_active, state.registry.entries.values())
        more = text_on_tools(state, entry, (each for each in active if not each.deferred))
        text = f"{entry.definition.description}\n\n{more}".strip()
        described = attrs.evolve(entry, definition=attrs.evolve(entry.definition, description=text))
        if len(cache) >= _KEPT_DESCRIPTIONS:
            cache.clear()
        cache[entry, state.active] = described
    return described
