"""Where a call comes from: the model, an approved ticket, or another toolkit.

The stages are the same for all three. An origin says what was approved, and obtains the claim.
"""

import contextlib
from collections.abc import Callable

import attrs

from ..._errors import StoreError, TicketError
from ..._store.records import Record, RecordState, digest
from ..._tool.results import Failure, Suspension, ToolResult, failure, waiting
from ..outcomes import Completed, Interrupted, NotStarted, Outcome, Suspended
from ..remote import Approval
from .arguments import read, visible
from .before_hooks import apply_before_hooks
from .claims import Claim, Lease, new_record, store_down
from .completion import finish, report
from .failures import Refused
from .inner_calls import current_result, waiting_for
from .preparation import (
    ApprovedArguments,
    Prepared,
    check_approved,
)
from .run import Run

_CONFLICT = Failure("key_conflict", "This key was already used for a different call.")
_PRUNED = Failure("internal_error", "This call was already made, but its result is no longer kept.")
_CANCELLED = Failure("cancelled", "It was cancelled, and did not run.")


class Origin:
    """What the driver asks about where a call comes from.

    Attributes:
        raises: The errors of the store that the caller gets as exceptions, and not as results.
    """

    raises: tuple[type[Exception], ...] = ()

    def approved(self, run: Run) -> ApprovedArguments | None:
        """The arguments that were approved, if the call has been."""
        return None

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        """Obtain the right to run the tool. If it is not to run here, report the call's result."""
        raise NotImplementedError

    async def refuse(self, run: Run, result: ToolResult) -> ToolResult:
        """Record that a call was refused before its claim, and return the result that stands."""
        return result


class NewCall(Origin):
    """A call that has just been made. If its key is taken, it joins the call that has the key."""

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        if run.call.key is None and not prepared.waits_for:
            return Claim(run, prepared)
        new = new_record(run, prepared)
        if not prepared.waits_for:
            new = new.claim(repeatable=run.entry.definition.repeatable)
        try:
            return await self._insert(run, prepared, new)
        except BaseException as raised:
            if run.call.key is None and not isinstance(raised, Exception | GeneratorExit):
                # Nobody was given the ticket, so nobody may settle it.
                ledger = run.state.ledger
                with contextlib.suppress(StoreError):
                    await ledger.shielded(
                        ledger.update(new.complete(failure(run.call, _CANCELLED)))
                    )
            raise

    async def _insert(self, run: Run, prepared: Prepared, new: Record) -> Claim | ToolResult:
        try:
            record = await run.state.ledger.insert(new)
        except StoreError as error:
            return await finish(run, store_down(run, error, "the tool did not run"))
        if record is not new:
            return await self._join(run, prepared, new, record)
        if prepared.waits_for:
            return await report(run, new.current_result)
        return Lease(run, prepared, new)

    async def _join(
        self, run: Run, prepared: Prepared, new: Record, record: Record
    ) -> Claim | ToolResult:
        """Wait for the call that has the key, and take it over if it may run again."""
        ledger = run.state.ledger
        # A default such as a fresh UUID makes equal calls validate differently.
        same_text = digest(record.call.arguments) == digest(new.call.arguments)
        if record.tool != new.tool or not (same_text or record.requested == new.requested):
            raise Refused(_CONFLICT)
        while True:
            try:
                record = await ledger.wait_for(record.scope, record.ticket)
            except TicketError:
                raise Refused(_PRUNED) from None
            if record.state is not RecordState.LAPSED:
                return await report(
                    run, attrs.evolve(await current_result(run, record), call=run.call)
                )
            if record.requested != new.requested:
                params = await apply_before_hooks(run, read(run, record.requested))
                prepared = attrs.evolve(prepared, params=params)
            if record.approved_by is not None:
                check_approved(visible(run, prepared.params), record.digest)
            claimed = await ledger.update(record.claim(repeatable=run.entry.definition.repeatable))
            if claimed:
                return Lease(run, prepared, claimed)


class ApprovedTicket(Origin):
    """A call that the host approves. Of all who settle its ticket, the first one wins."""

    raises = (StoreError, TicketError)

    def __init__(self, record: Record, by: str) -> None:
        self._record = record
        self._by = by

    def approved(self, run: Run) -> ApprovedArguments:
        return ApprovedArguments(self._record.requested, self._record.digest)

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        def transition(record: Record) -> Record:
            if prepared.waits_for:
                return record.suspend(prepared.waits_for, record.data)
            return record.claim(repeatable=run.entry.definition.repeatable)

        record = await self._settle(run, transition)
        if record.state is RecordState.RUNNING:
            return Lease(run, prepared, record)
        return await report(run, await current_result(run, record))

    async def refuse(self, run: Run, result: ToolResult) -> ToolResult:
        record = await self._settle(run, lambda record: record.complete(result))
        return await current_result(run, record)

    async def _settle(self, run: Run, transition: Callable[[Record], Record]) -> Record:
        """Approve the record and make a transition, or return it as another settlement left it."""
        ledger, record = run.state.ledger, self._record
        while record.kind == "approval" and record.state is not RecordState.DONE:
            if updated := await ledger.update(transition(record.approve(self._by))):
                return updated
            record = await ledger.wait_for(record.scope, record.ticket)
        return record


class RemoteCall(Origin):
    """A call that another toolkit has recorded. Its outcome goes back there, and not to a store."""

    def __init__(self, approval: Approval | None) -> None:
        self._approval = approval
        self._claim: _SendersClaim | None = None

    def approved(self, run: Run) -> ApprovedArguments | None:
        approval = self._approval
        if approval is None:
            return None
        if run.entry.executor is not None:
            return ApprovedArguments(run.call.arguments, None)
        if approval.requested is not None:
            return ApprovedArguments(approval.requested, digest(approval.data))
        # The sender had the call approved as it was sent, and did not know the defaults.
        check_approved(run.call.arguments, digest(approval.data))
        with_defaults = visible(run, read(run, approval.data))
        return ApprovedArguments(with_defaults, digest(with_defaults))

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        self._claim = claim = _SendersClaim(run, prepared, self._approval)
        if not prepared.waits_for:
            return claim
        requested = None if run.entry.executor else visible(run, prepared.requested)
        data, requested = run.state.registry.redactor.data(
            [visible(run, prepared.params), requested]
        )
        return await claim.suspend(Suspended(prepared.waits_for, data, requested))

    def outcome(self, result: ToolResult) -> Outcome:
        """What to send back, given the result that the driver returned."""
        ended = self._claim.ended if self._claim else None
        if isinstance(ended, Suspended):
            return ended
        if ended is not None:
            return attrs.evolve(ended, result=result)
        # The tool may have returned a call that waits here, whose ticket the sender lacks.
        return waiting_for(result.suspension) if result.suspension else Completed(result)


class _SendersClaim(Claim):
    """The claim that the sending toolkit holds. Here it only notes how the call ended."""

    ended: Suspended | Interrupted | NotStarted | None = None

    def __init__(self, run: Run, prepared: Prepared, approval: Approval | None) -> None:
        super().__init__(run, prepared)
        self.key = run.call.key
        self.approval = approval

    async def release(self, outcome: Interrupted | NotStarted) -> None:
        self.ended = outcome

    async def suspend(self, outcome: Suspended) -> ToolResult:
        self.ended = outcome
        suspension = Suspension("", outcome.kind, self.run.call, outcome.data)
        return await report(self.run, waiting(suspension))
