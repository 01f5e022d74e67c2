"""Handling MCP requests with a toolkit, on any transport."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from typing import Any

import attrs
from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.runner import serve_loop

from ... import (
    StoreError,
    Ticket,
    TicketError,
    TicketQueue,
    ToolError,
    Toolkit,
    ToolResult,
    __version__,
)
from ...extend import find_tool
from . import questions, tasks
from .callers import caller_of, forget_toolkit, lifespan, toolkit_of
from .draining import RunningCalls
from .protocol import is_stateless, protocol_error, utf8_safe
from .replies import write_result, write_tools
from .settings import Settings

_STATEFUL_TOOLS = {"reset_equipped_tools", "search_tools"}


@attrs.frozen
class _Answered:
    """A question that the client has answered, or has failed to."""

    ticket: Ticket
    answer: types.ElicitResult | None


_Outcome = ToolResult | types.InputRequiredResult | _Answered
_Step = Callable[[Any, Any, Toolkit], Awaitable[_Outcome]]


@attrs.frozen
class Handlers:
    """Answers the requests of one server."""

    settings: Settings
    running: RunningCalls = attrs.field(factory=RunningCalls)

    def sdk_server(self) -> Any:
        """The SDK's low-level server, with these handlers."""
        server: Any = Server(
            self.settings.name,
            version=__version__ if self.settings.version is None else self.settings.version,
            lifespan=lifespan,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        # Over HTTP the SDK makes these options itself, and has no setting for this capability.
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        server.create_initialization_options = lambda *_, **__: options
        server.middleware.append(self._introduce)
        server.run = functools.partial(self._run, server)
        tasks.TaskHandlers(self.settings, self.running).add_to(server)
        return server

    async def _run(self, server: Any, read: Any, write: Any, options: Any, **more: Any) -> None:
        """In place of `Server.run`, which holds a stream to the revision of its first request."""
        run: Any = functools.partial(Server.run, server, read, write, options)
        with contextlib.suppress(ToolError):  # Each request will be refused.
            if _needs_session(await toolkit_of(self.settings, None)):
                run = functools.partial(
                    serve_loop, server, read, write, lifespan_state={}, init_options=options
                )
        await run(**more)

    async def _introduce(self, request: Any, call_next: Any) -> Any:
        """Middleware that gives each caller the instructions of its own toolkit."""
        if request.method not in ("initialize", "server/discover"):
            return await call_next(request)
        try:
            toolkit = await toolkit_of(self.settings, request.request)
        except ToolError as error:
            raise protocol_error(types.INVALID_REQUEST, error.message) from None
        is_http = request.request is not None
        if request.method == "server/discover" and is_http and _needs_session(toolkit):
            # The client falls back to the handshake, where a list may change as it is used.
            message = "These tools need a session; use protocol 2025-11-25."
            raise protocol_error(types.METHOD_NOT_FOUND, message)
        result, instructions = await call_next(request), toolkit.instructions()
        return {**result, "instructions": utf8_safe(instructions)} if instructions else result

    async def _list_tools(self, request: Any, params: Any) -> types.ListToolsResult:
        async with caller_of(self.settings, request) as caller:
            tools = write_tools(self.settings, caller.fork)
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(self, request: Any, params: Any) -> Any:
        is_answer = params.request_state is not None and is_stateless(request)
        reply = await self._respond(request, params, self._answer if is_answer else self._call)
        if not isinstance(reply, _Answered):
            return reply
        forget_toolkit(request)
        return await self._respond(request, params, functools.partial(self._settle, reply))

    async def _respond(self, request: Any, params: Any, step: _Step) -> Any:
        """Take a step on the caller's fork. If it gives a result, write that for the client."""
        async with caller_of(self.settings, request) as caller:
            fork, active_before = caller.fork, caller.fork.active
            result = await step(request, params, fork)
        if not isinstance(result, ToolResult):
            return result
        # A tool that calls another may fail with the same code.
        unknown = result.error and result.error.code == "unknown_tool"
        if unknown and all(tool.name != params.name for tool in fork.tools()):
            raise protocol_error(types.INVALID_PARAMS, result.text)
        if fork.active != active_before:
            if not caller.has_session and params.name in _STATEFUL_TOOLS:
                message = "This needs a session; use protocol 2025-11-25."
                raise protocol_error(types.INVALID_REQUEST, message)
            if caller.has_session and not is_stateless(request):
                await request.session.send_tool_list_changed()
        if tasks.takes_tasks(request) and (ticket := await _own_ticket(fork, params.name, result)):
            return tasks.created(request, ticket)
        reply = write_result(self.settings, fork, params.name, result)
        return types.CallToolResult.model_validate(reply)

    async def _call(self, request: Any, params: Any, fork: Toolkit) -> _Outcome:
        """Make a new call, and ask the user about it if it is theirs to approve."""
        with self.running.counted(request):
            # The id is no idempotency key, since the client chooses it and may use it again.
            result = await fork.call(params.name, params.arguments, call_id=str(request.request_id))
        ticket = await _own_ticket(fork, params.name, result) if self.settings.ask else None
        if ticket is None or not questions.may_ask(self.settings, request, ticket):
            return result
        if is_stateless(request):
            return questions.input_required(request, params, ticket)
        return _Answered(ticket, await questions.elicit(request, fork, ticket))

    async def _answer(self, request: Any, params: Any, fork: Toolkit) -> _Outcome:
        """Go on with a call that has come again after ``input_required``."""
        ticket, answer = await questions.read_answer(request, params, fork)
        if answer is None and questions.is_open(ticket):
            return questions.input_required(request, params, ticket)
        return await self._settle(_Answered(ticket, answer), request, params, fork)

    async def _settle(
        self, answered: _Answered, request: Any, params: Any, fork: Toolkit
    ) -> _Outcome:
        with self.running.counted(request):
            return await questions.settle(self.settings, fork, answered.ticket, answered.answer)


def _needs_session(toolkit: Toolkit) -> bool:
    return any(tool.name in _STATEFUL_TOOLS for tool in toolkit.tools())


async def _own_ticket(fork: Toolkit, name: str, result: ToolResult) -> Ticket | None:
    """The ticket that a call waits under, unless it is that of a call that the tool made."""
    if result.suspension is None or result.status != "suspended":
        return None
    try:
        ticket = await TicketQueue(fork).get(result.suspension.ticket)
    except (StoreError, TicketError):
        return None
    info = find_tool(fork, name)
    is_own = info and (ticket.tool, ticket.scope) == (info.name, fork.scope) and not ticket.route
    return ticket if is_own else None
