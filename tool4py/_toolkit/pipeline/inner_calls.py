"""Recorded calls whose tool returned another call that was still waiting.

The outer record waits too, so that its key is not pruned. Whoever next asks for its result, once
the inner ticket is settled, settles it with that result.
"""

import attrs

from ..._errors import TicketError
from ..._store.records import Record, RecordState
from ..._tool.results import Suspension, ToolResult, waiting
from ..outcomes import Suspended
from ..state import State
from .accounts import account_of_record, with_account
from .completion import finish
from .run import ActiveCall

_KIND = "inner_call"


def waiting_for(inner: Suspension) -> Suspended:
    """The outcome of a call that waits for this inner one."""
    return Suspended(_KIND, {"ticket": inner.ticket, "tool": inner.call.name})


def active_call(state: State, record: Record) -> ActiveCall:
    """A recorded call, ready to be given a result without running."""
    return ActiveCall(state, record.call, state.hooks, state.registry.entries.get(record.tool))


async def current_result(active: ActiveCall, record: Record) -> ToolResult:
    """A record's result so far. For one that waits for an inner call, that call's."""
    ledger = active.state.ledger
    while record.kind == _KIND and record.state is RecordState.WAITING:
        try:
            inner = await ledger.wait_for(record.scope, _inner_ticket(record))
        except TicketError:
            break  # It is in another scope or store, so the host must resume this one.
        result = await current_result(active_call(active.state, inner), inner)
        result = attrs.evolve(result, call=record.call)
        if result.suspension is not None:
            return result
        result = await finish(active, result)
        if await ledger.update(record.resume(result, None)):
            return record.with_notice(result)
        record = await ledger.wait_for(record.scope, record.ticket)
    is_unknown = record.status == "outcome_unknown"
    if is_unknown and (account := await account_of_record(active.state, record)):
        unknown = with_account(waiting(record.suspension), account)
        return record.with_notice(active.within_budget(unknown))
    return record.current_result


def _inner_ticket(record: Record) -> object:
    # A tool's own `Suspend` may use this kind too, with any data.
    return record.data.get("ticket") if isinstance(record.data, dict) else None
