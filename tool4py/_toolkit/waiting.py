"""What the pipeline knows of a tool that waits for calls of its own."""

from collections.abc import Iterable
from typing import Any

from .._errors import DefinitionError, Suspend


class HasInnerCalls:
    """The base of `Continuable`, whose own signatures name `Toolkit`."""

    def inner_toolkit(self, caller: Any, /) -> object:
        raise NotImplementedError

    async def continue_call(self, params: Any, data: Any, /) -> object:
        raise NotImplementedError

    async def account(self, inner: Any, state: Any, /) -> str:
        raise NotImplementedError


class SuspendUntil(Suspend):
    """Raised by a `Continuable` tool, to be continued when some of its own calls are settled.

    Where `inner_fork` could not use the caller's store, this is a plain `Suspend`.

    Args:
        tickets: The tickets of calls that were made on `inner_fork`.
        kind: As in `Suspend`.
        data: What the host is shown. Without `state`, `Continuable.continue_call` is given it.
        state: JSON values that `Continuable.continue_call` is given in place of `data`. They are
            kept in the store alone, until the call ends, and are not redacted.

    Raises:
        DefinitionError: The tickets are not a list of text, or the kind is reserved.
    """

    def __init__(
        self, tickets: Iterable[str], kind: str, data: object = None, *, state: object = None
    ) -> None:
        super().__init__(kind, data)
        self.state = state
        self.tickets = tuple(tickets)
        if isinstance(tickets, str) or not all(isinstance(each, str) for each in self.tickets):
            raise DefinitionError("SuspendUntil takes a list of tickets first, and then the kind")


class CannotContinue(Exception):
    """Raised by `Continuable.continue_call`, before it acts, if this process cannot go on.

    The call waits on, and is tried again when its result is next read. The message is logged, and
    is in that result's text and in `Ticket.reason`.
    """
