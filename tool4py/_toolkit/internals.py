"""A toolkit's settings and entries, for the command line and the bundler."""

import attrs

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
    return state_of(toolkit).listed_entries()
