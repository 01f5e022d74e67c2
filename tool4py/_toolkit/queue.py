"""`TicketQueue`: the tickets of every scope, for whoever operates the application."""

import builtins
import os
from collections.abc import Collection

from .._concurrency.background import blocking
from .._errors import DefinitionError
from .._store.ledger import Ledger
from .._store.queue import (
    STATES,
    Query,
    Ticket,
    count_tickets,
    forget_scope,
    get_ticket,
    list_tickets,
)
from .._store.record_format import index_of
from .injection import NeverInjected
from .toolkit import Toolkit, state_of


class TicketQueue(NeverInjected):
    """The tickets of every scope in a store, with who decided what, and when.

    It only reads and deletes. To settle a ticket, use the toolkit of its `Ticket.scope`. Since it
    sees every user's calls, it is refused in a ``context=`` list.

    Args:
        store: A SQLite file's path, a ``postgresql://`` URL, or a toolkit whose store is meant.

    Raises:
        DefinitionError: The store cannot be opened.

    Example:
        >>> from tool4py import TicketQueue, Toolkit, tool
        >>> @tool(requires_approval=True)
        ... def refund(cents: int) -> None: ...
        >>> toolkit = Toolkit([refund])
        >>> result = toolkit.fork(scope="acme/ana").sync.call("refund", {"cents": 500})
        >>> [ticket] = TicketQueue(toolkit).sync.list(scope_prefix="acme")
        >>> ticket.scope, ticket.data
        ('acme/ana', {'cents': 500})
    """

    def __init__(self, store: str | os.PathLike[str] | Toolkit) -> None:
        if isinstance(store, Toolkit):
            self._ledger, self._backend = state_of(store).ledger, state_of(store).options.backend
        elif isinstance(store, str | os.PathLike):
            self._ledger, self._backend = Ledger(store), "trio"
        else:
            raise DefinitionError(
                f"TicketQueue takes a path, a URL or a Toolkit, not {type(store).__name__}"
            )

    @property
    def sync(self) -> "BlockingQueue":
        """The async methods as blocking ones. They work inside a running event loop too."""
        return BlockingQueue(self, self._backend)

    def close(self) -> None:
        """Release the store's connections. A later use opens them again."""
        self._ledger.close()

    async def list(
        self,
        state: str | Collection[str] | None = "waiting",
        *,
        scope_prefix: str | None = None,
        tool: str | None = None,
        limit: int = 100,
        after: str | Ticket | None = None,
        search: str = "",
        newest_first: bool = False,
    ) -> builtins.list[Ticket]:
        """List a page of tickets, the oldest first.

        Args:
            state: One `Ticket.state`, several, or `None` for all.
            scope_prefix: Only tickets in this scope or under it. It matches whole ``/`` segments,
                so ``acme`` matches ``acme/ana`` and not ``acme2``. An empty one matches all.
            tool: Only calls to the tool that was added under this name.
            limit: The most tickets to give.
            after: The last ticket of the page before, or its id.
            search: Text, in any case, that must be in the ticket's id, scope, tool, arguments,
                decider or reason. No index serves it.
            newest_first: Whether to go from the newest ticket to the oldest.

        Returns:
            The tickets. Fewer than `limit` means that there are no more.

        Raises:
            DefinitionError: A state is not known, or `limit` is below 1.
            TicketError: The ticket in `after` is no longer in the store.
            StoreError: The store cannot be used.
        """
        states = STATES if state is None else [state] if isinstance(state, str) else state
        if unknown := [each for each in states if each not in STATES]:
            known = ", ".join(map(repr, STATES))
            raise DefinitionError(f"there is no state {unknown[0]!r}; the states are {known}")
        if type(limit) is not int or limit < 1:
            raise DefinitionError("limit must be a whole number, 1 or more")
        query = Query(
            states=tuple(dict.fromkeys(states)),
            scope_prefix=_checked_prefix(scope_prefix),
            tool=tool,
            search=search,
            newest_first=newest_first,
        )
        last = after.ticket if isinstance(after, Ticket) else after
        return await self._ledger.run(lambda store: list_tickets(store, query, limit, last))

    async def get(self, ticket: str, *, scope_prefix: str | None = None) -> Ticket:
        """Read one ticket.

        Args:
            ticket: Its id.
            scope_prefix: As in `list`. A ticket outside it is treated as one that does not exist.

        Returns:
            The ticket as it stands now. Unlike `Toolkit.result`, this does not wait for a run.

        Raises:
            TicketError: There is no such ticket.
            StoreError: The store cannot be used.
        """
        prefix = _checked_prefix(scope_prefix)
        return await self._ledger.run(lambda store: get_ticket(store, ticket, prefix))

    async def counts(self, *, scope_prefix: str | None = None) -> dict[str, int]:
        """Count the tickets in each state.

        Args:
            scope_prefix: As in `list`.

        Returns:
            A number for every `Ticket.state`, even where it is 0.

        Raises:
            StoreError: The store cannot be used.
        """
        prefix = _checked_prefix(scope_prefix)
        return await self._ledger.run(lambda store: count_tickets(store, prefix))

    async def forget(self, scope: str) -> int:
        """Delete all that is stored for one scope, as when a user asks to be forgotten.

        Args:
            scope: The exact scope. Its keys can then run again.

        Returns:
            The number of calls that were deleted.

        Raises:
            TicketError: A call in the scope still waits or runs. Nothing is deleted.
            StoreError: The store cannot be used.
        """
        return await self._ledger.run(lambda store: forget_scope(store, str(scope)))


class BlockingQueue:
    """Each method is that of `TicketQueue`, run on a background loop while the caller waits."""

    def __init__(self, queue: TicketQueue, backend: str) -> None:
        self.list = blocking(backend, queue.list)
        self.get = blocking(backend, queue.get)
        self.counts = blocking(backend, queue.counts)
        self.forget = blocking(backend, queue.forget)


def migrate(location: str | os.PathLike[str]) -> bool:
    """Upgrade a store to the newest format, in one transaction. Say whether it needed that."""
    return Ledger(location).store.migrate(index_of)


def _checked_prefix(scope_prefix: object) -> str | None:
    # A user's id of 0 must not count as no prefix, which would show every scope.
    if scope_prefix is None or isinstance(scope_prefix, str):
        return scope_prefix
    raise DefinitionError(f"scope_prefix must be text, not {type(scope_prefix).__name__}")
