"""New tickets on their way to the caller, which end if the caller is cancelled first."""

import weakref
from collections.abc import Iterable

from ..._store.ledger import Ledger
from ..._store.records import Record
from .run import ActiveCall

_issued: "weakref.WeakValueDictionary[str, ActiveCall]" = weakref.WeakValueDictionary()


def issue(active: ActiveCall, record: Record) -> None:
    """Note that a call has been given a new ticket."""
    active.issued, _issued[record.ticket] = record, active


def keep_ticket(ticket: str) -> None:
    """Say, from an ``after_call`` hook, that the host now has a new ticket.

    A call without a key loses its ticket if it, or its batch, is cancelled before it returns, since
    nobody could settle it. After this the ticket waits on.

    Args:
        ticket: The `Suspension.ticket` of the result that the hook was given.
    """
    if active := _issued.pop(ticket, None):
        active.issued = None


async def withdraw_tickets(ledger: Ledger, calls: Iterable[ActiveCall]) -> None:
    """End the new tickets of calls whose caller will get no result."""
    records = []
    for active in calls:
        if active.issued is not None:
            records.append(active.issued)
            active.issued = None
    if records:
        await ledger.withdraw(records)
