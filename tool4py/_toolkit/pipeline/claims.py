"""A claim is the right to run a tool once, and says where the outcome is recorded."""

import contextlib
import threading
from collections.abc import AsyncIterator
from typing import Any, final

import attrs

from ..._errors import StoreError, TicketError
from ..._store.leases import renew
from ..._store.ledger import Transition, give_back, is_safe_to_start
from ..._store.records import Moment, Record, RecordState, digest
from ..._tool.results import Failure, ToolResult, dump_arguments, failure
from ..outcomes import Interrupted, NotStarted, Suspended
from ..remote import Approval
from .arguments import visible
from .completion import finish, report
from .failures import CannotStart, log_exception
from .handover import issue
from .inner_calls import waiting_for
from .preparation import Prepared
from .run import ActiveCall, Run

_LEASE_LOST = Failure(
    "internal_error",
    "This call was held up for too long, so its tool was not started here.",
    "Repeat the call to get its outcome.",
)


class Claim:
    """The claim of a call that has no key and no ticket. It is recorded only if it must wait.

    Attributes:
        key: The key that the tool may pass on.
        approval: What was approved, for an executor to pass on.
    """

    key: str | None = None
    approval: Approval | None = None

    def __init__(self, run: Run, prepared: Prepared) -> None:
        self.run = run
        self.prepared = prepared

    def allow_restart(self) -> None:
        """Note that the tool has stopped in order to be started again."""

    async def release(self, outcome: Interrupted | NotStarted) -> ToolResult | None:
        """Give the claim up without a result. Return that of anybody who has settled the call."""
        return None

    async def suspend(self, outcome: Suspended) -> ToolResult:
        """Record that the call waits, and report that."""
        run = self.run
        record = _suspension(run, outcome)(new_record(run, self.prepared))
        try:
            await run.state.ledger.insert(record)
        except StoreError as error:
            if outcome.kind != "outcome_unknown":
                return await finish(
                    run, store_down(run, error, "the call cannot wait for its result")
                )
            return await report(run, attrs.evolve(record.current_result, suspension=None))
        issue(run, record)
        return await report(run, record.current_result)


@final
class Lease(Claim):
    """The claim of a call whose record is running. It expires if this process dies or stalls.

    Attributes:
        record: The record as it was claimed.
    """

    def __init__(self, run: Run, prepared: Prepared, record: Record) -> None:
        super().__init__(run, prepared)
        self.record = record
        self.key = record.key_for_tool
        run.ticket = record.ticket
        if record.approved_by is not None:
            self.approval = Approval(record.data, record.requested_remotely)
        self._renewed_at = record.claimed_at or Moment()
        self._lock = threading.Lock()
        self._has_started = self._is_given_up = False

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Renew the lease while the block runs. If the block raises, the call is interrupted."""
        ledger = self.run.state.ledger
        with ledger.lease(self.record):
            try:
                yield
            except BaseException as raised:
                if not isinstance(raised, GeneratorExit | StoreError) and not self._is_given_up:
                    await ledger.release_soon(self.record, self._give_up())
                raise

    async def start(self) -> None:
        """Note that the tool starts now, on the event loop.

        Raises:
            CannotStart: The lease may have been lost.
        """
        while not is_safe_to_start(self._renewed_at):
            try:
                await self.run.state.ledger.run(lambda _: self._renew())
            except StoreError:
                raise CannotStart(_LEASE_LOST) from None
        self._note_start()

    def start_on_thread(self) -> None:
        """Do what `start` does, on the thread that will run the tool."""
        while not is_safe_to_start(self._renewed_at):
            self._renew()
        self._note_start()

    def _renew(self) -> None:
        moment = Moment()
        with contextlib.suppress(StoreError):
            if renew(self.run.state.ledger.store, self.record):
                self._renewed_at = moment
                return
        raise CannotStart(_LEASE_LOST)

    def _note_start(self) -> None:
        with self._lock:
            if self._is_given_up:
                raise CannotStart(_LEASE_LOST)
            self._has_started = True

    def allow_restart(self) -> None:
        with self._lock:
            self._has_started = False

    def _give_up(self, reason: str | None = None) -> Transition:
        """Keep the tool from starting later, and return the transition that ends this run."""
        with self._lock:
            self._is_given_up = True
            return Record.interrupt if self._has_started else give_back(self.record, reason)

    async def complete(self, result: ToolResult) -> ToolResult:
        """Record a finished result, and return the result that stands."""
        if result.suspension is not None:
            await self._release(_suspension(self.run, waiting_for(result.suspension)))
            return self.record.with_notice(result)
        record = await self._release(lambda record: record.complete(result))
        if record is None or record.result is None or record.result is result:
            return self.record.with_notice(result)
        return attrs.evolve(record.current_result, call=self.run.call)  # The host has settled it.

    async def release(self, outcome: Interrupted | NotStarted) -> ToolResult | None:
        error = self.run.redact(outcome.result).error
        reason = error.message if error else None
        transition = self._give_up(reason)
        if isinstance(outcome, NotStarted) and self.run.entry.executor is not None:
            transition = give_back(self.record, reason)
        record = await self._release(transition)
        if record is None or record.result is None or isinstance(outcome, Interrupted):
            return None
        return attrs.evolve(record.current_result, call=self.run.call)

    async def suspend(self, outcome: Suspended) -> ToolResult:
        self._is_given_up = True
        record = await self.run.state.ledger.release(self.record, _suspension(self.run, outcome))
        return await report(self.run, record.current_result)

    async def _release(self, transition: Transition) -> Record | None:
        self._is_given_up = True
        try:
            return await self.run.state.ledger.release(self.record, transition)
        except (StoreError, TicketError) as error:
            # The lease will expire, and the call then counts as interrupted.
            log_exception("An outcome was not recorded", error, self.run.state.registry.redactor)
            return None


def _suspension(run: Run, outcome: Suspended) -> Transition:
    ttl, inner, state = run.approval_ttl, run.inner_tickets, run.continuation
    return lambda record: record.suspend(
        outcome.kind,
        outcome.data,
        outcome.requested,
        ttl=ttl,
        inner_tickets=inner,
        continuation=state,
    )


def new_record(run: Run, prepared: Prepared) -> Record:
    """A call's first record, which is yet to be claimed or suspended."""
    state, arguments = run.state, visible(run, prepared.params)
    if state.nesting is not None:
        state.own_ledger.borrowed.setdefault(state.scope, set()).add(state.nesting)
    return Record(
        ticket=run.reserve_ticket(),
        scope=state.record_scope,
        state=RecordState.WAITING,
        call=attrs.evolve(run.call, arguments=as_recorded(run, run.call.arguments)),
        tool=run.entry.definition.name,
        requested=as_recorded(run, visible(run, prepared.requested)),
        digest=digest(arguments),
        data=as_recorded(run, arguments),
        route=state.route,
        parent=state.nesting.parent if state.nesting else None,
        in_own_store=state.nesting is not None and not state.own_ledger.is_default,
    )


def as_recorded(active: ActiveCall, arguments: object) -> Any:
    """Arguments as a store may keep them: JSON values, without secrets."""
    return active.state.registry.redactor.data(dump_arguments(arguments))


def store_down(active: ActiveCall, error: StoreError, consequence: str) -> ToolResult:
    """Log an outage of the store, and tell the model what it means for this call."""
    log_exception("The store failed", error, active.state.registry.redactor)
    message = f"The store is unavailable, so {consequence}."
    return failure(active.call, Failure("internal_error", message), error)
