"""Calls that another toolkit has recorded. Their outcome goes back there, and not to a store."""

import attrs

from ..._store.records import digest
from ..._tool.results import Suspension, ToolResult, waiting
from ..outcomes import Completed, Interrupted, NotStarted, Outcome, Suspended
from ..remote import Approval, has_worker
from .arguments import read, visible
from .claims import Claim
from .completion import report
from .failures import Refused, is_temporary
from .inner_calls import waiting_for
from .origins import Origin
from .preparation import (
    STALE,
    ApprovedArguments,
    Prepared,
    fields_changed,
    prepare,
    prepare_approved,
)
from .run import Run


class RemoteCall(Origin):
    def __init__(self, approval: Approval | None) -> None:
        self._approval = approval
        self._claim: _SendersClaim | None = None
        self._is_postponed = False

    async def prepare(self, run: Run) -> Prepared:
        if self._approval is None:
            return await prepare(run)
        return await prepare_approved(run, _approved_arguments(run, self._approval))

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        self._claim = claim = _SendersClaim(run, prepared, self._approval)
        if not prepared.waits_for:
            return claim
        is_passed_on = has_worker(run.entry.definition.tool)
        requested = None if is_passed_on else visible(run, prepared.requested)
        data, requested = run.state.registry.redactor.data(
            [visible(run, prepared.params), requested]
        )
        return await claim.suspend(Suspended(prepared.waits_for, data, requested))

    async def refuse(self, run: Run, refusal: Exception) -> ToolResult:
        self._is_postponed = is_temporary(refusal)
        return await super().refuse(run, refusal)

    def outcome(self, result: ToolResult) -> Outcome:
        """What to send back, given the result that the driver returned."""
        if self._is_postponed:
            return NotStarted(result)
        ended = self._claim.ended if self._claim else None
        if isinstance(ended, Suspended):
            return ended
        if ended is not None:
            return attrs.evolve(ended, result=result)
        # The tool may have returned a call that waits here, whose ticket the sender lacks.
        return waiting_for(result.suspension) if result.suspension else Completed(result)


def _approved_arguments(run: Run, approval: Approval) -> ApprovedArguments:
    if has_worker(run.entry.definition.tool):
        return ApprovedArguments(run.call.arguments, None)
    if approval.requested is not None:
        return ApprovedArguments(approval.requested, digest(approval.data))
    # The sender had the call approved as it was sent, and did not know the defaults.
    if digest(run.call.arguments) != digest(approval.data):
        raise Refused(STALE)
    try:
        with_defaults = visible(run, read(run, approval.data))
    except Refused as refusal:
        raise fields_changed(refusal) from None
    return ApprovedArguments(with_defaults, digest(with_defaults))


class _SendersClaim(Claim):
    """The claim that the sending toolkit holds. Here it only notes how the call ended."""

    ended: Suspended | Interrupted | NotStarted | None = None

    def __init__(self, run: Run, prepared: Prepared, approval: Approval | None) -> None:
        super().__init__(run, prepared)
        self.key = run.call.key
        self.approval = approval

    async def release(self, outcome: Interrupted | NotStarted) -> ToolResult | None:
        self.ended = outcome
        return None

    async def suspend(self, outcome: Suspended) -> ToolResult:
        self.ended = outcome
        suspension = Suspension("", outcome.kind, self.run.call, outcome.data)
        return await report(self.run, waiting(suspension))
