"""Calls that the host approves, as they were requested or with an edit."""

import contextlib

import attrs

from ..._errors import InvalidArguments, Problem, StoreError, TicketError
from ..._store.ledger import Transition
from ..._store.records import Record, RecordState, digest
from ..._tool.results import Failure, ToolResult, failure
from .arguments import read, read_call, visible
from .claims import Claim, Lease, as_recorded
from .completion import finish, report
from .failures import Refused, error_result, is_temporary, reason_of
from .inner_calls import current_result
from .new_calls import is_same_json
from .origins import Origin
from .preparation import ApprovedArguments, Prepared, prepare_approved, prepare_decided
from .requests import check_sendable
from .run import Run

_LOST = "this call has been approved with other arguments, so the edit was not used"


class ApprovedTicket(Origin):
    """A call that the host approves. Of all who settle its ticket, the first one wins."""

    raises: tuple[type[Exception], ...] = (StoreError, TicketError)

    def __init__(self, record: Record, by: str) -> None:
        self._record = record
        self._by = by

    async def prepare(self, run: Run) -> Prepared:
        record = self._record
        return await prepare_approved(run, ApprovedArguments(record.requested, record.digest))

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        def transition(record: Record) -> Record:
            record = self._with_arguments(run, prepared, record).approve(self._by)
            if prepared.waits_for:
                return record.suspend(prepared.waits_for, record.data)
            return record.claim(repeatable=run.entry.definition.repeatable)

        won, record = await self._settle(run, transition)
        if won and record.state is RecordState.RUNNING:
            return Lease(run, prepared, record)
        return await report(run, await current_result(run, record))

    async def refuse(self, run: Run, refusal: Exception) -> ToolResult:
        error = error_result(run, refusal)
        result = await finish(run, error)
        if not is_temporary(refusal):
            _, record = await self._settle(run, lambda r: r.approve(self._by).complete(result))
            return await current_result(run, record)
        reason = reason_of(run.redact(error))
        won, record = await self._settle(run, lambda record: record.postpone(self._by, reason))
        if won:
            return attrs.evolve(result, suspension=record.suspension)
        return await current_result(run, record)

    def _with_arguments(self, run: Run, prepared: Prepared, record: Record) -> Record:
        return record

    def _may_settle(self, record: Record) -> bool:
        """Whether the ticket still waits for the approval that was given."""
        return is_waiting(record) and record.digest == self._record.digest

    async def _settle(self, run: Run, transition: Transition) -> tuple[bool, Record]:
        """Make a transition if nobody else is first. Say whether it was made, with the record."""
        ledger, record = run.state.ledger, self._record
        while self._may_settle(record):
            if updated := await ledger.update(transition(record)):
                return True, updated
            record = await ledger.wait_for(record.scope, record.ticket)
        return False, record


class EditedTicket(ApprovedTicket):
    """A call that the host approves with arguments of its own, which are in the run's call."""

    raises = (StoreError, TicketError, InvalidArguments)

    async def prepare(self, run: Run) -> Prepared:
        prepared = await prepare_decided(run, await read_call(run))
        await check_sendable(run, prepared.params)
        return prepared

    async def refuse(self, run: Run, refusal: Exception) -> ToolResult:
        if is_temporary(refusal):
            return await super().refuse(run, refusal)
        result = run.redact(error_result(run, refusal))
        await report(run, result)
        problems = result.error.problems if result.error else []
        raise InvalidArguments(problems or [Problem("", reason_of(result))])

    def _with_arguments(self, run: Run, prepared: Prepared, record: Record) -> Record:
        arguments = visible(run, prepared.params)
        return record.change(
            as_recorded(run, run.call.arguments),
            as_recorded(run, visible(run, prepared.requested)),
            digest(arguments),
            as_recorded(run, arguments),
        )

    def _may_settle(self, record: Record) -> bool:
        return is_waiting(record) and not record.may_have_run

    async def _settle(self, run: Run, transition: Transition) -> tuple[bool, Record]:
        won, record = await super()._settle(run, transition)
        if not won and record.status not in ("denied", "expired") and not _is_same(run, record):
            await report(
                run, failure(run.call, Failure("stale_approval", f"{_LOST.capitalize()}."))
            )
            raise TicketError(_LOST)
        return won, record


def is_waiting(record: Record) -> bool:
    """Whether a call waits for approval."""
    return record.kind == "approval" and record.state is not RecordState.DONE


def check_same_edit(run: Run, record: Record) -> None:
    """Raise `TicketError` unless the run's arguments are those that have been approved."""
    if not _is_same(run, record):
        raise TicketError(_LOST)


def _is_same(run: Run, record: Record) -> bool:
    with contextlib.suppress(Refused, TypeError):
        if is_same_json(as_recorded(run, run.call.arguments), record.call_to_run.arguments):
            return True
        edit = as_recorded(run, visible(run, read(run, run.call.arguments)))
        return digest(edit) in (digest(record.requested), digest(record.approved_arguments))
    return False
