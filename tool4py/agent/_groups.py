"""Saving which groups a session had on, and switching them back when it is restored."""

import contextlib
import warnings
from collections.abc import Iterable

from .. import DefinitionError, Toolkit
from ..extend import locked_groups
from ._session_format import SavedSession


def inactive_names(toolkit: Toolkit, active_at_start: Iterable[str]) -> tuple[str, ...]:
    """The groups that are off, and the tools that started revealed and have been hidden."""
    names = {*(skill.name for skill in toolkit.skills()), *active_at_start}
    return tuple(sorted(names.difference(toolkit.active)))


def restore_groups(toolkit: Toolkit, saved: SavedSession, keep_locked: bool) -> None:
    """Switch groups as the dump has them. One that it does not know stays as the host set it.

    Args:
        keep_locked: Whether the toolkit is the user's own fork, which decides the locked groups.
    """
    before, locked = toolkit.active, locked_groups(toolkit)
    # Format 1 does not tell a group that was off from one that did not exist.
    off = before if saved.inactive is None else saved.inactive
    wanted = [*saved.active, *(name for name in before if name not in off)]
    if keep_locked:
        wanted = [name for name in wanted if name not in locked] + [*locked.intersection(before)]
    elif reopened := sorted(locked.intersection(wanted).difference(before)):
        warnings.warn(
            f"the saved session switches on locked groups that the toolkit has off: "
            f"{', '.join(map(repr, reopened))}; to let the user's present rights decide, pass "
            "their fork as restore(saved, toolkit=fork), or for a sub-agent as_tool(toolkit_for=)",
            stacklevel=4,
        )
    toolkit.deactivate(*before)
    for name in wanted:
        with contextlib.suppress(DefinitionError):  # The program no longer has it.
            toolkit.activate(name)
