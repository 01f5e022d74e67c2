"""What a conversation changes in a toolkit, carried from one request's fork to the next."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._errors import DefinitionError
from .toolkit import Toolkit, state_of
from .truncation import OutputCache


class _Switch(NamedTuple):
    is_on: bool
    was_locked: bool  # If so, the host's own code made it, and not the model.


class ConversationState:
    """The groups that a conversation switched, the tools that it revealed, and its kept output.

    A server that makes a new fork for each request keeps one of these for each conversation.
    Only what changes inside `applied_to` is carried, so a group that the host gave to one fork
    does not pass to the next. It lives in this process's memory; `switches` and `restore` carry
    the part that the model could have chosen to another process.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.extend import ConversationState
        >>> toolkit = Toolkit(meta_tools=True)
        >>> toolkit.add_group("billing", "Invoices and refunds", active=False)
        >>> conversation = ConversationState()
        >>> with conversation.applied_to(toolkit.fork()) as fork:
        ...     result = fork.sync.call("reset_equipped_tools", {"to_activate": ["billing"]})
        >>> with conversation.applied_to(toolkit.fork()) as fork:
        ...     fork.active
        ('billing',)
    """

    def __init__(self) -> None:
        self._switched: dict[str, _Switch] = {}
        self._output_cache = OutputCache()

    @property
    def switches(self) -> dict[str, bool]:
        """Whether each switched group or deferred tool is on. Locked groups are left out."""
        return {name: each.is_on for name, each in self._switched.items() if not each.was_locked}

    def restore(self, switches: Mapping[str, bool]) -> None:
        """Take in switches that were saved, in place of any here that have the same names.

        They count as the model's own, so they cannot switch a locked group, whoever has had them.

        Args:
            switches: What `switches` gave, in any process.
        """
        by_host = {name: each for name, each in self._switched.items() if each.was_locked}
        restored = {name: _Switch(is_on is True, False) for name, is_on in switches.items()}
        self._switched = self._switched | restored | by_host

    @contextlib.contextmanager
    def applied_to(self, fork: Toolkit) -> Iterator[Toolkit]:
        """Give a fork this state, and take in what has changed in it when the block ends.

        Blocks may overlap, as concurrent requests do. Each adds only its own changes.

        Args:
            fork: The toolkit of one request. It is changed in place.

        Yields:
            The same fork.
        """
        state_of(fork).output_cache = self._output_cache
        groups = state_of(fork).registry.groups
        locked = {name for name, group in groups.items() if group.locked}
        for name, (is_on, was_locked) in self._switched.items():
            if name in locked and not was_locked:
                continue
            with contextlib.suppress(DefinitionError):  # This fork has no such group or tool.
                (fork.activate if is_on else fork.deactivate)(name)
        before = fork.active
        try:
            yield fork
        finally:
            after = fork.active
            switched_off = {
                name: _Switch(False, name in locked) for name in before if name not in after
            }
            switched_on = {
                name: _Switch(True, name in locked) for name in after if name not in before
            }
            self._switched = self._switched | switched_off | switched_on
