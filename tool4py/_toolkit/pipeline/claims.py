"""A claim is the right to run a tool once, and says where the outcome is recorded."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable
from typing import final

import attrs

from ..._errors import StoreError, TicketError
from ..._store.records import Record, RecordState, digest
from ..._tool.results import Failure, ToolResult, dump_arguments, failure
from ..outcomes import Interrupted, NotStarted, Suspended
from ..remote import Approval
from .arguments import visible
from .completion import finish, report
from .failures import log_exception
from .inner_calls import waiting_for
from .preparation import Prepared
from .run import Run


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

    async def release(self, outcome: Interrupted | NotStarted) -> None:
        """Give the claim up without a result to keep."""

    async def suspend(self, outcome: Suspended) -> ToolResult:
        """Record that the call waits, and report that."""
        run = self.run
        record = new_record(run, self.prepared).suspend(
            outcome.kind, outcome.data, outcome.requested
        )
        try:
            await run.state.ledger.insert(record)
        except StoreError as error:
            if outcome.kind != "outcome_unknown":
                return await finish(
                    run, store_down(run, error, "the call cannot wait for its result")
                )
            return await report(run, attrs.evolve(record.current_result, suspension=None))
        return await report(run, record.current_result)


@final
class Lease(Claim):
    """The claim of a call whose record is running. It expires if this process dies."""

    def __init__(self, run: Run, prepared: Prepared, record: Record) -> None:
        super().__init__(run, prepared)
        self._record = record
        self.key = record.key_for_tool
        if record.approved_by is not None:
            self.approval = Approval(record.data, record.requested_remotely)

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Renew the lease while the block runs. If the block raises, the call is interrupted."""
        with self.run.state.ledger.lease(self._record):
            try:
                yield
            except BaseException as raised:
                if not isinstance(raised, GeneratorExit | StoreError):
                    await self._release(Record.interrupt)
                raise

    async def complete(self, result: ToolResult) -> ToolResult:
        """Record a finished result, and return the result that stands."""
        if result.suspension is not None:
            outer = waiting_for(result.suspension)
            await self._release(lambda record: record.suspend(outer.kind, outer.data))
            return result
        record = await self._release(lambda record: record.complete(result))
        if record is None or record.result is None or record.result is result:
            return result
        return attrs.evolve(record.result, call=self.run.call)  # The host settled it meanwhile.

    async def release(self, outcome: Interrupted | NotStarted) -> None:
        await self._release(Record.lapse if isinstance(outcome, NotStarted) else Record.interrupt)

    async def suspend(self, outcome: Suspended) -> ToolResult:
        record = await self.run.state.ledger.release(
            self._record,
            lambda record: record.suspend(outcome.kind, outcome.data, outcome.requested),
        )
        return await report(self.run, record.current_result)

    async def _release(self, transition: Callable[[Record], Record]) -> Record | None:
        try:
            return await self.run.state.ledger.release(self._record, transition)
        except (StoreError, TicketError) as error:
            # The lease will expire, and the call then counts as interrupted.
            log_exception("An outcome was not recorded", error, self.run.state.registry.redactor)
            return None


def new_record(run: Run, prepared: Prepared) -> Record:
    """A call's first record, which waits for whatever the call must wait for."""
    redactor = run.state.registry.redactor
    arguments = visible(run, prepared.params)
    sent = redactor.data(dump_arguments(run.call.arguments))
    return Record(
        ticket=os.urandom(16).hex(),
        scope=run.state.scope,
        state=RecordState.WAITING,
        kind=prepared.waits_for,
        call=attrs.evolve(run.call, arguments=sent),
        tool=run.entry.definition.name,
        requested=redactor.data(visible(run, prepared.requested)),
        digest=digest(arguments),
        data=redactor.data(arguments),
    )


def store_down(run: Run, error: StoreError, consequence: str) -> ToolResult:
    """Log an outage of the store, and tell the model what it means for this call."""
    log_exception("The store failed", error, run.state.registry.redactor)
    message = f"The store is unavailable, so {consequence}."
    return failure(run.call, Failure("internal_error", message), error)
