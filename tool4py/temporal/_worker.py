"""A toolkit, served on a task queue."""

import asyncio
import functools
import logging
import time
from datetime import timedelta
from typing import Any

import anyio
from temporalio import activity
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from .. import DefinitionError, Emitter, Failure, Hook, Progress, ToolCall, ToolInfo, Toolkit
from ..extend import (
    Approval,
    Completed,
    Interrupted,
    NotStarted,
    Outcome,
    Portal,
    Suspended,
    dependencies_of,
    failure,
    find_tool,
    redact,
    run_remote_call,
)
from . import _protocol
from ._client import as_client, on_sdk_loop
from ._context import read_context
from ._protocol import CallMessage, ContextField, QueueDescription, ToolDescription, converter
from ._sizes import MAX_BYTES, PayloadSizer

_PROGRESS_SECONDS = 0.5
_LONGEST_HEARTBEAT = 3600
_GRACE_SECONDS = 30
_REPORTS_KEPT = 100
_REPORT_CHARACTERS = 1_000


async def serve(
    toolkit: Toolkit,
    server: str | Client,
    *,
    task_queue: str = "tool4py",
    concurrency: int = 16,
    heartbeat: float = 3,
) -> None:
    """Run the calls of a task queue, until cancelled. Those under way then get 30 s to end.

    Async tools run on the loop that awaits this, which may be trio's.

    Args:
        toolkit: The tools to serve.
        server: Temporal's address, as ``host:port``, or a client of your own.
        task_queue: The queue to take calls from.
        concurrency: The most calls that this worker runs at once.
        heartbeat: The seconds between the heartbeats of a call that reports no progress, which
            Temporal Cloud bills. A cancellation takes up to this long to reach the tool. A dead
            worker is noticed after three times this, and no sooner than after 10 s.

    Raises:
        DefinitionError: A setting is out of range.
        ConnectionError: Temporal cannot be reached, or refuses this worker.

    Example:
        >>> from tool4py import Toolkit, temporal
        >>> async def main():
        ...     await temporal.serve(Toolkit(), "localhost:7233", task_queue="billing")
    """
    if not isinstance(toolkit, Toolkit):
        raise DefinitionError(f"only a Toolkit can be served; pass Toolkit([{toolkit!r}])")
    if concurrency < 1:
        raise DefinitionError("concurrency must be at least 1")
    if not (isinstance(heartbeat, int | float) and 0 < heartbeat <= _LONGEST_HEARTBEAT):
        raise DefinitionError(
            f"heartbeat must be a number of seconds above zero, and at most {_LONGEST_HEARTBEAT}"
        )
    client, portal, stop = await as_client(server), Portal(), asyncio.Event()
    activities = _Activities(toolkit, portal, PayloadSizer(client, task_queue), heartbeat)
    failed: list[Exception] = []

    async def work() -> None:
        worker = Worker(
            client,
            task_queue=task_queue,
            activities=[activities.describe, activities.call, activities.compact_call],
            max_concurrent_activities=concurrency,
            # The SDK would hold each heartbeat back for 80% of the timeout, and progress with it.
            max_heartbeat_throttle_interval=timedelta(
                seconds=min(heartbeat, _PROGRESS_SECONDS) / 2
            ),
            graceful_shutdown_timeout=timedelta(seconds=_GRACE_SECONDS),
        )
        running = asyncio.create_task(worker.run())
        running.add_done_callback(lambda _: stop.set())
        await stop.wait()
        if not running.done():
            await worker.shutdown()
        await running

    async def keep_working() -> None:
        # The calls under way must outlive the cancellation that asks the worker to stop.
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as tools:
                tools.start_soon(portal.serve)
                try:
                    await on_sdk_loop(work)
                except Exception as error:
                    failed.append(error)
                tools.cancel_scope.cancel()
        tasks.cancel_scope.cancel()

    async def ask_to_stop() -> None:
        stop.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(keep_working)
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await on_sdk_loop(ask_to_stop)
    if failed:
        cause = failed[0].__cause__ or failed[0]
        raise ConnectionError(f"the worker cannot go on: {cause}") from failed[0]


class _Activities:
    """They run on the SDK's loop, and send each call through the portal to the tools' loop."""

    def __init__(
        self, toolkit: Toolkit, portal: Portal, sizer: PayloadSizer, heartbeat: float
    ) -> None:
        self._toolkit = toolkit
        self._portal = portal
        self._sizer = sizer
        self._heartbeat = heartbeat

    @activity.defn(name=_protocol.DESCRIBE)
    async def describe(self) -> RawValue:
        described = converter.unstructure(_describe(self._toolkit, self._heartbeat))
        packed = _protocol.pack(redact(self._toolkit, described))
        if await self._sizer.size(packed, _protocol.DESCRIBE) > MAX_BYTES:
            raise ApplicationError(
                "the tools' schemas are over Temporal's payload limit; serve them on two queues",
                non_retryable=True,
            )
        return packed

    @activity.defn(name=_protocol.CALL)
    async def call(self, request: dict[str, Any]) -> RawValue:
        info = activity.info()
        message = _protocol.read_call(request, info.activity_type)
        reporter = _ProgressRecorder(info.attempt)
        work = functools.partial(self._run, message, reporter, info.attempt)
        running = asyncio.create_task(self._portal.run(work))
        try:
            await self._beat_until_done(running, reporter)
        finally:
            running.cancel()
        outcome = running.result()
        if not message.compact:  # A caller of 0.1 does not check this itself.
            outcome = await self._sizer.unless_unsendable(outcome, message, _protocol.CALL)
        return await self._reply(outcome, message, reporter.reports)

    @activity.defn(name=_protocol.COMPACT_CALL)
    async def compact_call(self, request: dict[str, Any]) -> RawValue:
        return await self.call(request)

    async def _beat_until_done(
        self, running: asyncio.Task[Outcome], reporter: "_ProgressRecorder"
    ) -> None:
        """A heartbeat takes progress out, and brings a cancellation back."""
        interval = self._heartbeat
        if timeout := activity.info().heartbeat_timeout:
            # The caller may be of 0.1, or have heard another worker's setting.
            interval = min(interval, timeout.total_seconds() / _protocol.HEARTBEATS_PER_TIMEOUT)
        sent, due = reporter.reports, time.monotonic() + interval
        while not running.done():
            if reporter.reports is not sent or time.monotonic() >= due:
                sent, due = reporter.reports, time.monotonic() + interval
                activity.heartbeat(_protocol.pack(sent))
            await asyncio.wait([running], timeout=min(_PROGRESS_SECONDS, due - time.monotonic()))

    async def _reply(self, outcome: Outcome, message: CallMessage, reports: list[Any]) -> RawValue:
        for kept in (reports, []) if reports else ([],):
            packed = _protocol.pack(_protocol.reply_for(outcome, message, kept))
            size = await self._sizer.size(packed, activity.info().activity_type)
            if size <= MAX_BYTES:
                return packed
        return _protocol.pack(_protocol.reply_for(_too_large(outcome, size), message, []))

    async def _run(
        self, message: CallMessage, reporter: "_ProgressRecorder", attempt: int
    ) -> Outcome:
        call = ToolCall(message.tool, message.arguments, message.id, key=message.key)
        fork = self._toolkit.fork(scope=message.scope, hooks=[reporter] if message.progress else [])
        info = find_tool(fork, call.name)
        if attempt > 1 and info and not (info.tool.read_only or info.tool.idempotent):
            # The caller learned its tools from a worker that had another version of this one.
            return Suspended("outcome_unknown", call.arguments)
        try:
            context = read_context(
                dependencies_of(fork, info.name) if info else [], message.context
            )
        except DefinitionError as error:
            why = redact(fork, f"The tool did not run: {error}")
            logging.getLogger("tool4py").error("%s", why)
            return NotStarted(failure(call, Failure("internal_error", why)))
        sent = message.approval
        approval = Approval(sent.data, sent.asked) if sent else None
        return await run_remote_call(fork, call, approval=approval, context=context)


def _describe(toolkit: Toolkit, heartbeat: float) -> QueueDescription:
    skills = [skill for skill in toolkit.skills() if skill.name in toolkit.active]
    # The meta tools, which `find_tool` leaves out, are the caller's to offer.
    tools = [t for t in toolkit.describe(all=True) if t.active and find_tool(toolkit, t.name)]
    return QueueDescription(
        description=" ".join(skill.description for skill in skills),
        guide="\n\n".join(skill.guide for skill in skills if skill.guide),
        tools=[_describe_tool(toolkit, info) for info in tools],
        compact=True,
        heartbeat=float(heartbeat),
    )


def _describe_tool(toolkit: Toolkit, info: ToolInfo) -> ToolDescription:
    dependencies = dependencies_of(toolkit, info.name)
    ttl = info.tool.approval_ttl
    seconds = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
    return ToolDescription(
        name=info.name,
        description=info.description,
        parameters=info.parameters,
        read_only=bool(info.tool.read_only),
        idempotent=bool(info.tool.idempotent),
        parallel=bool(info.tool.parallel),
        progress=any(Emitter in each.classes for each in dependencies),
        context=[
            ContextField(
                field=each.name,
                classes=[cls.__name__ for cls in each.classes],
                required=each.required,
            )
            for each in dependencies
            if Emitter not in each.classes
        ],
        approval_ttl=None if seconds is None else float(seconds),
    )


class _ProgressRecorder(Hook):
    """Keeps a call's latest reports, numbered, since a heartbeat replaces the one before."""

    def __init__(self, attempt: int) -> None:
        self.reports: list[Any] = []
        self._attempt = attempt
        self._count = 0

    def on_progress(self, call: ToolCall, progress: Progress, /) -> None:
        self._count += 1
        numbers = [None if n is None else float(n) for n in (progress.done, progress.total)]
        report = [[self._attempt, self._count], progress.message[:_REPORT_CHARACTERS], *numbers]
        self.reports = [*self.reports[1 - _REPORTS_KEPT :], report]


def _too_large(outcome: Outcome, size: int) -> Outcome:
    ran = not (isinstance(outcome, Suspended) and outcome.kind in ("approval", "external"))
    error = Failure(
        "too_large",
        f"The tool {'ran' if ran else 'did not run'}. Its answer has {size:,} "
        f"bytes, and at most {MAX_BYTES:,} can be sent back.",
        "Do not repeat an action; if this only reads, ask for less." if ran else None,
    )
    result = failure(ToolCall(""), error)
    return Interrupted(result) if isinstance(outcome, Interrupted) else Completed(result)
