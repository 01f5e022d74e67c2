"""The tasks extension, through which a client gets the result of a call that is settled later.

A task is a ticket, so any process that has the store can answer for it.
"""

import contextlib
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any

import attrs
from mcp import Method, types
from pydantic import ConfigDict

from ... import Ticket, TicketError, TicketQueue, Toolkit
from ...extend import find_ticket, ticket_handle
from .callers import caller_of
from .draining import RunningCalls
from .protocol import is_stateless, protocol_error, subject_of
from .questions import REQUESTER
from .replies import write_result
from .settings import Settings

_EXTENSION = "io.modelcontextprotocol/tasks"
_POLL_MILLISECONDS = 2000
_MESSAGES = {
    "waiting": "The call waits for the server's operator.",
    "running": "The call is running, or waits for a call of its own.",
    "outcome_unknown": "The call was interrupted, and may have acted. It waits for the operator.",
}


class _TaskParams(types.RequestParams):
    task_id: str


class _AnyResult(types.Result):
    model_config = ConfigDict(extra="allow")


def takes_tasks(request: Any) -> bool:
    wanted = types.ClientCapabilities(extensions={_EXTENSION: {}})
    return is_stateless(request) and request.session.check_client_capability(wanted)


def created(request: Any, ticket: Ticket) -> dict[str, Any]:
    """The result of a call that has become a task."""
    return {"resultType": "task", **_task(request, ticket, "working")}


def _task(request: Any, ticket: Ticket, status: str) -> dict[str, Any]:
    now = datetime.now(UTC)  # A store of format 1 keeps no times.
    changed = ticket.history[-1].at if ticket.history else None
    message = _MESSAGES.get(ticket.state) if status == "working" else None
    return {
        "taskId": ticket_handle(ticket.ticket, _purpose(request)),
        "status": status,
        **({"statusMessage": message} if message else {}),
        "createdAt": (ticket.requested_at or now).isoformat(),
        "lastUpdatedAt": (changed or now).isoformat(),
        "ttlMs": None,
        "pollIntervalMs": _POLL_MILLISECONDS,
    }


@attrs.frozen
class TaskHandlers:
    """The handlers of ``tasks/get``, ``tasks/cancel`` and ``tasks/update``."""

    settings: Settings
    running: RunningCalls

    def add_to(self, server: Any) -> None:
        server.extensions[_EXTENSION] = {}
        for action in (self.get, self.cancel, self.update):
            name = f"tasks/{action.__name__}"
            server.add_method(Method(name, _TaskParams, _AnyResult, name_param="taskId"), action)

    async def get(self, request: Any, params: _TaskParams) -> dict[str, Any]:
        async with self._found(request, params) as (fork, ticket):
            if _waits_for_inner_calls(ticket):
                # Reading it continues it, if its inner calls have expired.
                with self.running.counted(request):
                    await fork.result(ticket.ticket)
                ticket = await TicketQueue(fork).get(ticket.ticket)
            if ticket.state in _MESSAGES:
                return _task(request, ticket, "working")
            if (ticket.state, ticket.decided_by) == ("denied", REQUESTER):
                return _task(request, ticket, "cancelled")
            result = write_result(
                self.settings, fork, ticket.tool, await fork.result(ticket.ticket)
            )
            return {**_task(request, ticket, "completed"), "result": result}

    async def cancel(self, request: Any, params: _TaskParams) -> dict[str, Any]:
        async with self._found(request, params) as (fork, ticket):
            # Any other call may be acting just now, so it is not the client's to end.
            is_waiting = (ticket.kind, ticket.state) == ("approval", "waiting")
            if is_waiting or _waits_for_inner_calls(ticket):
                await fork.deny(ticket.ticket, "The client cancelled it.", by=REQUESTER)
            return {}

    async def update(self, request: Any, params: _TaskParams) -> dict[str, Any]:
        """No task asks for input, and the extension says to ignore answers that were not wanted."""
        async with self._found(request, params):
            return {}

    @contextlib.asynccontextmanager
    async def _found(
        self, request: Any, params: _TaskParams
    ) -> AsyncIterator[tuple[Toolkit, Ticket]]:
        if not is_stateless(request):
            raise protocol_error(types.METHOD_NOT_FOUND, "Tasks need the revision 2026-07-28.")
        if not takes_tasks(request):
            needed: object = {"requiredCapabilities": {"extensions": {_EXTENSION: {}}}}
            message = f"The client did not declare the extension {_EXTENSION}."
            raise protocol_error(types.MISSING_REQUIRED_CLIENT_CAPABILITY, message, needed)
        async with caller_of(self.settings, request) as caller:
            try:
                yield caller.fork, await find_ticket(caller.fork, params.task_id, _purpose(request))
            except TicketError:
                raise protocol_error(types.INVALID_PARAMS, "There is no such task.") from None


def _purpose(request: Any) -> object:
    return ["task", subject_of(request.request)]


def _waits_for_inner_calls(ticket: Ticket) -> bool:
    """Whether a ticket counts as running, but has no run just now."""
    actions = [event.action for event in ticket.history[-1:]]
    return ticket.state == "running" and actions not in ([], ["approved"], ["continued"])
