"""Finding a call again: by its key, or by a name that does not give the ticket away."""

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import attrs

from .._errors import TicketError
from .._store.queue import Ticket, get_ticket, get_ticket_by_key
from .._store.records import Record, RecordState, digest
from .._tool.results import ToolResult, waiting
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


async def results_for_keys(toolkit: Toolkit, keys: Iterable[str]) -> dict[str, ToolResult]:
    """Read how some keyed calls stand, without making them again and without waiting for them.

    Args:
        toolkit: The requester's toolkit.
        keys: The ``key=`` that each call was made with.

    Returns:
        The result so far of each call that has started or has waited. One that is running, or was
        interrupted, has the error ``outcome_unknown``. A key that no such call has is left out.

    Raises:
        StoreError: The store cannot be used.
    """
    from .._store.ledger import current
    from .pipeline.inner_calls import active_call, current_result

    state, results = state_of(toolkit), {}

    def read(store: "Store") -> dict[str, Record]:
        rows = {key: store.by_key(json.dumps(state.record_scope), digest(key)) for key in keys}
        return {key: current(store, row) for key, row in rows.items() if row}

    for key, record in (await state.ledger.run(read)).items():
        is_lapsed = record.state is RecordState.LAPSED and record.kind is None
        if record.state is RecordState.RUNNING or (is_lapsed and record.repeatable):
            results[key] = waiting(attrs.evolve(record.suspension, kind="outcome_unknown"))
        elif not is_lapsed:
            results[key] = await current_result(active_call(state, record), record)
    return results


def inner_key(inner: Toolkit) -> str | None:
    """Give text from which a `Continuable` tool can make the keys of its own calls.

    Args:
        inner: The fork that `inner_fork` gave.

    Returns:
        Text that no other outer call gets, and that is the same whenever this one is continued. It
        is `None` if the fork cannot use the caller's store, so that the call cannot be continued.
    """
    nesting = state_of(inner).nesting
    return digest("inner calls", nesting.parent)[:32] if nesting else None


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
