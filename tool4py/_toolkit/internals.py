"""A toolkit's settings and entries, for the command line and the bundler."""

import attrs

from .._arguments.decoding import read_arguments
from .._params.fields import ABSENT
from .describers import in_fork
from .registry import Entry
from .state import Options
from .toolkit import Toolkit, state_of


def options_of(toolkit: Toolkit) -> Options:
    """The settings that the toolkit was made with."""
    return state_of(toolkit).options


def set_backend(toolkit: Toolkit, backend: str) -> None:
    """Change the event loop that ``toolkit.sync`` uses."""
    state = state_of(toolkit)
    state.options = attrs.evolve(state.options, backend=backend)


def entries_of(toolkit: Toolkit) -> dict[str, Entry]:
    """The tools that were added, by name, with their definitions and hidden values."""
    return dict(state_of(toolkit).registry.entries)


def listed_entries(toolkit: Toolkit) -> list[Entry]:
    """The tools that the model sees, the meta tools included."""
    state = state_of(toolkit)
    return [in_fork(state, entry) for entry in state.listed_entries()]


def context_of(toolkit: Toolkit) -> list[object]:
    """The objects in its context and, if it is a fork, in those above it."""
    return [each for layer in state_of(toolkit).context for each in layer]


def aliases_of(toolkit: Toolkit) -> dict[str, str]:
    """For each tool name that some provider forbids, the name that is sent instead."""
    return state_of(toolkit).registry.aliases()


def validate_arguments(toolkit: Toolkit, name: str, arguments: str) -> None:
    """Check a call as it was written. Unlike `preview`, this repairs nothing and needs no context.

    Raises:
        InvalidArguments: The arguments are not valid.
        ToolError: No tool, active or not, has this name or alias.
    """
    state = state_of(toolkit)
    entry = state.find_exact(name)
    if entry is None:
        raise state.unavailable(name)
    placeholders = {dependency.name: ABSENT for dependency in entry.hidden.dependencies}
    hidden = {**entry.hidden.presets, **placeholders}
    read_arguments(entry.definition.contract, arguments, hidden, None, state.options.max_arguments)
