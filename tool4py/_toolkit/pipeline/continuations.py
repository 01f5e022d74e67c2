"""Calls that waited for inner tickets, and go on now that those are settled."""

import contextlib

import attrs

from ..._errors import StoreError, TicketError
from ..._store.ledger import Ledger
from ..._store.records import Record, RecordState
from ..._tool.results import Failure, ToolResult, with_notice
from .accounts import account_of_record, with_account
from .claims import Claim, Lease
from .completion import finish, report
from .failures import Refused, error_result, is_temporary, reason_of
from .origins import Origin
from .preparation import ApprovedArguments, Prepared, check_approved, prepare_decided, read_again
from .run import Run

_PARTLY_DONE = "This call had started, and the calls that it made may have run. It cannot go on."
_STALE_MIDWAY = Failure(
    "stale_approval", "The call was not continued, as its arguments now differ from those approved."
)


async def is_ready(ledger: Ledger, record: Record) -> bool:
    """Whether a call waits for inner tickets, and all of them are settled."""
    if not record.waits_for_inner_tickets:
        return False
    for ticket in record.inner_tickets:
        with contextlib.suppress(TicketError):  # Only a ticket that was settled can be pruned.
            if (await ledger.read(record.scope, ticket)).state is not RecordState.DONE:
                return False
    return True


def check_still_approved(run: Run, prepared: Prepared, record: Record) -> None:
    """Refuse to start or continue an approved call with other arguments than were approved."""
    if record.approved_by is None:
        return
    try:
        check_approved(run, prepared, ApprovedArguments(record.requested, record.digest))
    except Refused as refusal:
        if record.inner_tickets:
            raise type(refusal)(_STALE_MIDWAY) from None
        raise


class ContinuedCall(Origin):
    """A call that is ready to go on. Of all who try to continue it, one does."""

    raises = (StoreError, TicketError)

    def __init__(self, record: Record) -> None:
        self._record = record

    async def prepare(self, run: Run) -> Prepared:
        prepared = await prepare_decided(run, await read_again(run, self._record.requested))
        check_still_approved(run, prepared, self._record)
        return prepared

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        ledger, record = run.state.ledger, self._record
        # Another wait has other tickets, so it is not for this run to continue.
        while record.waits_for_inner_tickets and record.inner_tickets == self._record.inner_tickets:
            claim = record.claim(repeatable=run.entry.definition.repeatable)
            if claimed := await ledger.update(claim):
                return Lease(run, prepared, claimed)
            record = await ledger.wait_for(record.scope, record.ticket)
        return await report(run, record.current_result)

    async def refuse(self, run: Run, refusal: Exception) -> ToolResult:
        ledger, record = run.state.ledger, self._record
        error = run.redact(error_result(run, refusal))
        if is_temporary(refusal):
            await ledger.update(record.postpone(None, reason_of(error)))
            return await report(run, attrs.evolve(error, suspension=record.suspension))
        error = with_account(error, await account_of_record(run.state, record))
        result = await finish(run, with_notice(error, _PARTLY_DONE))
        await ledger.update(record.complete(result))
        return result
