"""A toolkit, served on a task queue."""

import asyncio
import functools
from datetime import timedelta
from typing import Any

import anyio
from temporalio import activity
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from .._concurrency.background import Portal
from .._errors import DefinitionError
from .._tool.results import Failure, ToolCall, failure
from .._toolkit import execution
from .._toolkit.delegation import Answer, Approval, Waiting
from .._toolkit.errands import run_errand
from .._toolkit.hooks import Hook, Progress
from .._toolkit.toolkit import Toolkit
from . import _wire
from ._client import as_client, on_sdk_loop
from ._manifest import describe, read_context

_HEARTBEAT_SECONDS = 0.5
_GRACE_SECONDS = 30
_REPORTS_KEPT = 100
_REPORT_CHARACTERS = 1_000


async def serve(
    toolkit: Toolkit, server: str | Client, *, task_queue: str = "tool4py", concurrency: int = 16
) -> None:
    """Run the calls of a task queue, until cancelled. Those under way then get 30 s to end.

    Async tools run on the loop that awaits this, which may be trio's.

    Args:
        server: Temporal's address, as ``host:port``, or a client of your own.
        concurrency: The most calls that this worker runs at once.

    Raises:
        ConnectionError: Temporal cannot be reached, or refuses this worker.
    """
    if not isinstance(toolkit, Toolkit):
        raise DefinitionError(f"only a Toolkit can be served; pass Toolkit([{toolkit!r}])")
    if concurrency < 1:
        raise DefinitionError("concurrency must be at least 1")
    client, portal, stop = await as_client(server), Portal(), asyncio.Event()
    activities = _Activities(toolkit, portal)
    failed: list[Exception] = []

    async def work() -> None:
        worker = Worker(
            client,
            task_queue=task_queue,
            activities=[activities.describe, activities.call],
            max_concurrent_activities=concurrency,
            max_heartbeat_throttle_interval=timedelta(seconds=_HEARTBEAT_SECONDS / 2),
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

    def __init__(self, toolkit: Toolkit, portal: Portal) -> None:
        self._toolkit = toolkit
        self._portal = portal

    @activity.defn(name=_wire.DESCRIBE)
    async def describe(self) -> RawValue:
        packed = _wire.pack(describe(self._toolkit._state))
        if _wire.size(packed) > _wire.MAX_BYTES:
            raise ApplicationError(
                "the tools' schemas are over Temporal's payload limit; serve them on two queues",
                non_retryable=True,
            )
        return packed

    @activity.defn(name=_wire.CALL)
    async def call(self, request: dict[str, Any]) -> RawValue:
        attempt = activity.info().attempt
        reporter = _Reporter(attempt)
        work = functools.partial(self._answer, request, reporter, attempt)
        running = asyncio.create_task(self._portal.run(work))
        try:
            while not (await asyncio.wait([running], timeout=_HEARTBEAT_SECONDS))[0]:
                # A heartbeat takes progress out, and brings a cancellation back.
                activity.heartbeat(_wire.pack(reporter.reports))
        finally:
            running.cancel()
        return _reply(running.result(), reporter.reports)

    async def _answer(self, request: dict[str, Any], reporter: "_Reporter", attempt: int) -> Answer:
        call = ToolCall(request["tool"], request["arguments"], request["id"], key=request["key"])
        hooks = [reporter] if request["progress"] else []
        state = self._toolkit.fork(scope=request["scope"], hooks=hooks)._state
        entry = state.registry.entries.get(call.name)
        if attempt > 1 and entry and not entry.definition.repeatable:
            # The caller learned its tools from a worker that had another version of this one.
            return Answer(Waiting("outcome_unknown", call.arguments))
        approval = request["approval"] and Approval(**request["approval"])
        try:
            context = read_context(entry, request["context"]) if entry else ()
            return await run_errand(state, call, approval, context)
        except DefinitionError as error:
            execution.log_exception("A call was not run", error, state.registry.redactor)
            said = state.registry.redactor.text(f"The tool did not run: {error}")
            return Answer(failure(call, Failure("internal_error", said)), undelivered=True)


class _Reporter(Hook):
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


def _reply(answer: Answer, reports: list[Any]) -> RawValue:
    message = _wire.write_answer(answer)
    for kept in (reports, []):
        if _wire.size(packed := _wire.pack({**message, "reports": kept})) <= _wire.MAX_BYTES:
            return packed
    ran = message.get("waits_for") not in ("approval", "external")
    error = Failure(
        "too_large",
        f"The tool {'ran' if ran else 'did not run'}. Its answer has {_wire.size(packed):,} "
        f"bytes, and at most {_wire.MAX_BYTES:,} can be sent back.",
        "Do not repeat an action; if this only reads, ask for less." if ran else None,
    )
    return _reply(Answer(failure(ToolCall(""), error), answer.interrupted), [])
