"""The tools of a task queue, as a skill."""

import asyncio
import contextlib
import functools
import itertools
import logging
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from datetime import timedelta
from typing import Any

import anyio
import attrs
from temporalio.client import ActivityFailureError, ActivityHandle, Client
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError, TimeoutType
from temporalio.exceptions import TimeoutError as TemporalTimeout
from temporalio.service import RPCError, RPCStatusCode

from .. import DefinitionError, Emitter, Failure, Skill
from ..extend import Interrupted, NotStarted, Outcome, RemoteRequest, RemoteTool, Suspended, failure
from . import _protocol
from ._client import as_client, on_sdk_loop
from ._context import by_name, dependencies_for, write_context
from ._protocol import (
    CALL,
    COMPACT_CALL,
    HEARTBEATS_PER_TIMEOUT,
    ApprovalMessage,
    CallMessage,
    CallReply,
    QueueDescription,
    SuspendedReply,
    ToolDescription,
    converter,
)
from ._sizes import MAX_BYTES, PayloadSizer

_logger = logging.getLogger("tool4py")

_LOST_SECONDS = 10.0
_POLL_SECONDS = 0.25
_RPC_TIMEOUT = timedelta(seconds=10)
_ATTEMPTS = 5
# Temporal insists on a limit. The tool's own timeout is the worker's to apply.
_LONGEST_RUN = timedelta(days=365)
# The type of the SDK's error for an activity that a worker does not have.
_UNREGISTERED = "NotFoundError"
_REJECTIONS = {
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.UNIMPLEMENTED,
}


@contextlib.asynccontextmanager
async def connect(
    server: str | Client,
    *,
    task_queue: str = "tool4py",
    share: Collection[type] = (),
    queue_timeout: float = 60,
) -> AsyncIterator[Skill]:
    """Give the tools that a task queue's workers serve, as a skill named after the queue.

    Args:
        server: Temporal's address, as ``host:port``, or a client of your own.
        task_queue: The queue that the workers serve.
        share: The context classes whose objects may be sent to a tool that needs them. They are
            attrs classes or dataclasses, and their fields are kept in Temporal's history.
        queue_timeout: Seconds to wait for a free worker: here, and for each call.

    Yields:
        The skill, whose tools work for as long as the block lasts.

    Raises:
        ConnectionError: Temporal cannot be reached, or no worker answers.

    Example:
        >>> from tool4py import Toolkit, temporal
        >>> async def main():
        ...     async with temporal.connect("localhost:7233", task_queue="billing") as skill:
        ...         return await Toolkit([skill]).call("refund", {"cents": 500})
    """
    if not (isinstance(queue_timeout, int | float) and queue_timeout > 0):
        raise DefinitionError("connect: queue_timeout must be a number of seconds above zero")
    shared = by_name(share)
    queue = _Queue(await as_client(server), task_queue, timedelta(seconds=queue_timeout), shared)
    try:
        described = await on_sdk_loop(queue.describe)
        description = described.description or f"The tools of the {task_queue} workers"
        yield Skill(task_queue, description, map(queue.tool, described.tools), described.guide)
    finally:
        with anyio.move_on_after(_RPC_TIMEOUT.total_seconds(), shield=True):
            await on_sdk_loop(queue.finish_cancelling)


@attrs.define
class _Queue:
    """A task queue. Its async methods run on the SDK's loop."""

    client: Client
    name: str
    timeout: timedelta
    shared: dict[str, type]
    _cancelling: set[asyncio.Task[None]] = attrs.field(factory=set)
    _described: QueueDescription = QueueDescription(description="", guide="", tools=[])

    async def describe(self) -> QueueDescription:
        try:
            reply = await self._run(_protocol.DESCRIBE, [], _ATTEMPTS, "describe", None)
        except (ActivityFailureError, RPCError) as error:
            waited = f"no worker took a task in {self.timeout.total_seconds():g} s"
            cause = waited if _never_started(error) else error.__cause__ or error
            raise ConnectionError(f"cannot list the tools of {self.name!r}: {cause}") from None
        self._described = converter.structure(reply, QueueDescription)
        return self._described

    def tool(self, described: ToolDescription) -> RemoteTool:
        async def executor(request: RemoteRequest) -> Outcome:
            try:
                message = self._message(described, request)
            except TypeError as error:
                _logger.error("The context of %s cannot be sent", described.name, exc_info=error)
                return _not_started(request, "internal_error", "The call cannot be sent")
            return await on_sdk_loop(functools.partial(self._call, described, request, message))

        async def check_approval(request: RemoteRequest) -> None:
            with contextlib.suppress(TypeError):  # The executor reports that.
                message = self._message(described, request)
                activity = COMPACT_CALL if self._described.compact else CALL
                await on_sdk_loop(functools.partial(self._sizer.check_approved, message, activity))

        return RemoteTool(
            described.name,
            described.description,
            described.parameters,
            executor,
            dependencies=dependencies_for(described, self.shared),
            check_approval=check_approval,
            read_only=described.read_only,
            idempotent=described.idempotent,
            parallel=described.parallel,
            approval_ttl=described.approval_ttl,
        )

    def _message(self, tool: ToolDescription, request: RemoteRequest) -> CallMessage:
        call, approval = request.call, request.approval
        return CallMessage(
            tool=tool.name,
            arguments=call.arguments,
            id=call.id,
            key=call.key,
            scope=request.scope,
            approval=ApprovalMessage(approval.data, approval.requested) if approval else None,
            context=write_context(request.context, self.shared),
            progress=request.progress is not None,
            compact=True,
        )

    async def _call(
        self, tool: ToolDescription, request: RemoteRequest, message: CallMessage
    ) -> Outcome:
        try:
            forms = await self._forms_that_fit(message)
        except _TooLarge as error:
            return _not_started(request, "too_large", str(error))
        try:
            # A start that fails may still have arrived, so an outage is best found before it.
            await self.client.service_client.check_health(timeout=_RPC_TIMEOUT)
        except RPCError as error:
            _logger.error("Temporal cannot be reached", exc_info=error)
            return _not_started(request, "internal_error", "The workers cannot be reached")
        repeatable = tool.read_only or tool.idempotent
        report = _ProgressForwarder(request.progress).forward if request.progress else None
        attempts = _ATTEMPTS if repeatable else 1
        for activity, packed in itertools.islice(itertools.cycle(forms), _ATTEMPTS):
            try:
                answer = await self._run(activity, [packed], attempts, tool.name, report)
                break
            except (ActivityFailureError, RPCError) as error:
                if activity == CALL or not _is_unregistered(error):
                    _logger.error("The call to %s was lost", tool.name, exc_info=error)
                    return self._lost(request, repeatable, error)
        else:
            why = "The call is too large for the workers that still run tool4py 0.1"
            if repeatable:  # It may be a second try that met one.
                return Interrupted(failure(request.call, Failure("too_large", f"{why}.")))
            return _not_started(request, "too_large", why)
        reply: CallReply = converter.structure(answer, CallReply)  # type: ignore[arg-type]
        if report:
            report(reply.reports)
        is_compact = isinstance(reply, SuspendedReply) and reply.compact
        return await self._sizer.unless_unsendable(
            _protocol.outcome_of(reply, request.call), message, COMPACT_CALL if is_compact else CALL
        )

    async def _forms_that_fit(self, message: CallMessage) -> list[tuple[str, RawValue]]:
        """The activities that can carry a call, with their arguments, and the best one first."""
        activities = [CALL] if message.approval is None else [COMPACT_CALL, CALL]
        forms, sizes = [], []
        for activity in activities if self._described.compact else reversed(activities):
            packed = _protocol.pack_call(message, activity)
            sizes.append(await self._sizer.size(packed, activity))
            if sizes[-1] <= MAX_BYTES:
                forms.append((activity, packed))
        if not forms:
            raise _TooLarge(
                f"The call has {min(sizes):,} bytes, and at most {MAX_BYTES:,} can be sent"
            )
        return forms

    @property
    def _sizer(self) -> PayloadSizer:
        return PayloadSizer(self.client, self.name)

    def _lost(self, request: RemoteRequest, repeatable: bool, error: Exception) -> Outcome:
        """The outcome of a call that got no reply."""
        call = request.call
        if _never_started(error):
            waited = f"No worker was free within {self.timeout.total_seconds():g} s"
            if repeatable:  # It may be a second try that found none.
                return Interrupted(failure(call, Failure("timeout", f"{waited}.")))
            return _not_started(request, "timeout", waited)
        if isinstance(error, _Rejected):
            return _not_started(request, "internal_error", "Temporal refused the call")
        if repeatable:
            lost = Failure("internal_error", "The worker was lost before the tool finished.")
            return Interrupted(failure(call, lost))
        shown = request.approval.data if request.approval else call.arguments
        return Suspended("outcome_unknown", shown)

    async def _run(
        self,
        activity: str,
        arguments: list[RawValue],
        attempts: int,
        summary: str,
        report: Callable[[list[Any]], None] | None,
    ) -> Any:
        starting = asyncio.create_task(self._start(activity, arguments, attempts, summary))
        try:
            handle = await asyncio.shield(starting)
            with _following(handle, report):
                return await _result(handle)
        except (asyncio.CancelledError, RPCError):
            # Nobody waits for it any more, so it must not stay in the queue or go on running.
            self._cancelling.add(task := asyncio.create_task(_cancel(starting)))
            task.add_done_callback(self._cancelling.discard)
            raise

    async def _start(
        self, activity: str, arguments: list[RawValue], attempts: int, summary: str
    ) -> ActivityHandle[Any]:
        silence = max(_LOST_SECONDS, self._described.heartbeat * HEARTBEATS_PER_TIMEOUT)
        final = [_UNREGISTERED] if activity == COMPACT_CALL else None
        try:
            return await self.client.start_activity(
                activity,
                args=arguments,
                id=f"tool4py-{uuid.uuid4().hex}",
                task_queue=self.name,
                summary=summary[:100],
                schedule_to_start_timeout=self.timeout,
                start_to_close_timeout=_LONGEST_RUN,
                heartbeat_timeout=timedelta(seconds=silence),
                retry_policy=RetryPolicy(
                    maximum_attempts=attempts, non_retryable_error_types=final
                ),
                rpc_timeout=_RPC_TIMEOUT,
            )
        except RPCError as error:
            if error.status in _REJECTIONS:
                raise _Rejected(error.message, error.status, error.raw_grpc_status) from None
            raise

    async def finish_cancelling(self) -> None:
        await asyncio.sleep(0)  # A call that was just given up has yet to hear of it.
        await asyncio.gather(*map(asyncio.shield, self._cancelling))


class _Rejected(RPCError):
    """Temporal answered that it would not start the activity."""


class _TooLarge(Exception):
    """A call does not fit into a payload in any form."""


class _ProgressForwarder:
    """Passes each numbered report on once."""

    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._last = [0, 0]

    def forward(self, reports: list[Any]) -> None:
        for number, *report in reports:
            if number > self._last:
                self._last = number
                self._emitter.emit(*report)


@contextlib.contextmanager
def _following(
    handle: ActivityHandle[Any], report: Callable[[list[Any]], None] | None
) -> Iterator[None]:
    """Read an activity's progress from its heartbeats, while the block runs."""

    async def follow() -> None:
        while report:
            await asyncio.sleep(_POLL_SECONDS)
            with contextlib.suppress(RPCError):
                described = await handle.describe(include_heartbeat_details=True)
                for reports in await described.heartbeat_details() or ():
                    report(reports)

    task = asyncio.create_task(follow())
    try:
        yield
    finally:
        task.cancel()


async def _result(handle: ActivityHandle[Any]) -> Any:
    """Wait for an activity, also across a short outage of the server."""
    for _ in range(_ATTEMPTS):
        with contextlib.suppress(RPCError):
            return await handle.result()
        await asyncio.sleep(1)
    return await handle.result()


async def _cancel(starting: asyncio.Task[ActivityHandle[Any]]) -> None:
    with contextlib.suppress(RPCError):
        await (await starting).cancel(rpc_timeout=_RPC_TIMEOUT)


def _never_started(error: Exception) -> bool:
    cause = error.__cause__
    return isinstance(cause, TemporalTimeout) and cause.type is TimeoutType.SCHEDULE_TO_START


def _is_unregistered(error: Exception) -> bool:
    cause = error.__cause__
    return isinstance(cause, ApplicationError) and cause.type == _UNREGISTERED


def _not_started(request: RemoteRequest, code: str, why: str) -> NotStarted:
    return NotStarted(failure(request.call, Failure(code, f"{why}, so the tool did not run.")))
