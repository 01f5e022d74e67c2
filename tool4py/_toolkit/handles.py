"""Finding a ticket again: by its call's key, or by a name that does not give the ticket away."""

import json
import re
from typing import TYPE_CHECKING

from .._errors import TicketError
from .._store.queue import Ticket, get_ticket, get_ticket_by_key
from .._store.records import digest
from .toolkit import Toolkit, state_of

if TYPE_CHECKING:
    from .._store.store import Store

# The ticket's first digits let the store find it. Its other 96 bits are the key of the signature.
_HANDLE = re.compile(r"([0-9a-f]{8})\.[0-9a-f]{32}")


def ticket_handle(ticket: str, purpose: object) -> str:
    """Make a name for a ticket that can be given to the requester, as the ticket itself cannot.

    Nobody can work out the ticket from a handle, or make another handle without the ticket.

    Args:
        ticket: `Suspension.ticket`.
        purpose: JSON values that say what the handle is good for.

    Returns:
        Text that `find_ticket` takes, in any process that has the store.
    """
    return f"{ticket[:8]}.{digest(ticket, purpose)[:32]}"


async def find_ticket(toolkit: Toolkit, handle: str, purpose: object) -> Ticket:
    """Read the ticket that a handle was made for.

    Args:
        toolkit: The requester's toolkit.
        handle: What `ticket_handle` returned, as it came back from the requester.
        purpose: The same values that `ticket_handle` was given.

    Returns:
        The ticket as it stands now.

    Raises:
        TicketError: The handle was not made for this purpose, or for a ticket in this scope.
        StoreError: The store cannot be used.
    """
    import hmac

    ledger, scope = state_of(toolkit).ledger, json.dumps(toolkit.scope)

    def find(store: "Store") -> Ticket:
        match = _HANDLE.fullmatch(handle)
        for row in store.by_ticket_prefix(match[1]) if match else ():
            expected = ticket_handle(row.ticket, purpose)
            if row.scope == scope and hmac.compare_digest(handle, expected):
                return get_ticket(store, row.ticket, None)
        raise TicketError("there is no such ticket in this scope")

    return await ledger.run(find)


async def ticket_for_key(toolkit: Toolkit, key: str) -> Ticket | None:
    """Read the ticket of the call that has a key, without making the call again.

    Args:
        toolkit: The requester's toolkit.
        key: The ``key=`` that the call was made with.

    Returns:
        The ticket as it stands now. It is `None` if this scope has no call with the key, or if
        that call has never waited.

    Raises:
        StoreError: The store cannot be used.
    """
    state = state_of(toolkit)
    return await state.ledger.run(lambda store: get_ticket_by_key(store, state.record_scope, key))
