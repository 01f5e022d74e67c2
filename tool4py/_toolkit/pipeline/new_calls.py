"""Calls that have just been made. One whose key is taken joins the call that has the key."""

import contextlib
import sys

import attrs

from ..._arguments.parsing import parse_exactly, to_bytes
from ..._errors import InvalidArguments, StoreError, TicketError, ToolError
from ..._schema.values import equality_key
from ..._store.records import Record, RecordState, digest
from ..._tool.results import Failure, ToolResult, with_notice
from .arguments import read, visible
from .before_hooks import apply_before_hooks
from .claims import Claim, Lease, as_recorded, new_record, store_down
from .completion import finish, report
from .continuations import check_still_approved, is_ready
from .failures import Refused, error_result
from .handover import issue
from .inner_calls import current_result
from .origins import Origin
from .preparation import Prepared, prepare, without_new_nulls
from .run import ActiveCall, Run

_CONFLICT = Failure("key_conflict", "This key was already used for a different call.")
_PRUNED = Failure("internal_error", "This call was already made, but its result is no longer kept.")
_REPEAT_REFUSED = "This call was made before and may have run then. Only this repeat was refused."
_NOT_RUN = "the tool did not run"
_NOT_RUN_NOW = "the tool did not run this time. If this call is a repeat, it may have run before"


class NewCall(Origin):
    prepare = staticmethod(prepare)

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        new = new_record(run, prepared)
        if prepared.waits_for:
            new = new.suspend(prepared.waits_for, new.data, ttl=run.approval_ttl)
        else:
            new = new.claim(repeatable=run.entry.definition.repeatable)
        try:
            record = await run.state.ledger.insert(new)
        except StoreError as error:
            consequence = _NOT_RUN if run.call.key is None else _NOT_RUN_NOW
            return await finish(run, store_down(run, error, consequence))
        if record is not new:
            return await _join(run, prepared, new, record)
        if prepared.waits_for:
            issue(run, new)
            return await report(run, new.current_result)
        return Lease(run, prepared, new)

    async def refuse(self, run: Run, refusal: Exception) -> ToolResult:
        # A hook's refusal for good is the host's policy, and holds for a stored result too.
        is_policy = isinstance(refusal, ToolError) and not refusal.retryable
        return await refuse_unless_repeated(run, refusal, is_policy)


async def refuse_unless_repeated(
    active: ActiveCall, refusal: Exception, withhold: bool = False
) -> ToolResult:
    """Refuse a call. If it repeats one that was recorded, that call's result stands instead.

    Args:
        withhold: Whether to refuse a repeat too, and say only that it was made before.
    """
    result, state = error_result(active, refusal), active.state
    if active.call.key is None:
        return await finish(active, result)
    try:
        record = await state.ledger.by_key(state.record_scope, active.call.key)
        if record is not None and _is_sent_again(active, record):
            if withhold:
                return await finish(active, with_notice(result, _REPEAT_REFUSED))
            record = await _wait_for(active, record)
            if record.state is not RecordState.LAPSED:
                return await _report_stored(active, record)
    except StoreError as error:
        result = store_down(active, error, _NOT_RUN_NOW)
    except Refused as pruned:
        result = error_result(active, pruned)
    return await finish(active, result)


async def _join(run: Run, prepared: Prepared, new: Record, record: Record) -> Claim | ToolResult:
    """Wait for the call that has the key, and take it over if it may run again."""
    ledger = run.state.ledger
    is_equal = _is_equal(run, (record.edit or record).requested, new.requested)
    # A default such as a fresh UUID makes equal calls validate differently.
    if record.tool != new.tool or not (is_equal or _is_sent_again(run, record)):
        raise Refused(_CONFLICT)
    while True:
        record = await _wait_for(run, record)
        is_due = record.state is RecordState.LAPSED or await is_ready(ledger, record)
        # This call's hooks have not seen an approver's arguments, so only `approve` runs those.
        if not is_due or record.edit:
            return await _report_stored(run, record)
        if not is_equal:
            requested = read(run, record.requested)
            prepared = Prepared(requested, await apply_before_hooks(run, requested), None)
        check_still_approved(run, prepared, record)
        if claimed := await ledger.update(record.claim(repeatable=run.entry.definition.repeatable)):
            return Lease(run, prepared, claimed)


def _is_equal(run: Run, first: object, now: object) -> bool:
    """Whether validated arguments are the same, but for fields that are new and null."""
    if first == now:
        return True
    if first == without_new_nulls(now, now, first):
        # A null that the caller has added, as to a dict, is not there when the first is read again.
        with contextlib.suppress(Refused):
            return bool(as_recorded(run, visible(run, read(run, first))) == now)
    return False


async def _wait_for(active: ActiveCall, record: Record) -> Record:
    try:
        return await active.state.ledger.wait_for(record.scope, record.ticket)
    except TicketError:
        raise Refused(_PRUNED) from None


async def _report_stored(active: ActiveCall, record: Record) -> ToolResult:
    result = await current_result(active, record)
    return await report(active, attrs.evolve(result, call=active.call))


def _is_sent_again(active: ActiveCall, record: Record) -> bool:
    """Whether a call has the name and the arguments that a recorded one was sent with."""
    entry = active.state.lookup(active.call.name)
    if active.call.name != record.call.name and not (
        entry and entry.definition.name == record.tool
    ):
        return False
    with contextlib.suppress(TypeError, RecursionError):
        return is_same_json(as_recorded(active, active.call.arguments), record.call.arguments)
    return False


def is_same_json(*arguments: object) -> bool:
    """Whether calls were sent equal arguments, each as JSON text or as a parsed value."""
    try:
        return (
            len({equality_key(parse_exactly(to_bytes(each, sys.maxsize))) for each in arguments})
            == 1
        )
    except InvalidArguments:
        return len(set(map(digest, arguments))) == 1
