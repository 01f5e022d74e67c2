"""Handling MCP requests with a toolkit, on any transport."""

import contextlib
import functools
import inspect
import json
import math
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

import attrs

from .. import (
    DefinitionError,
    Hook,
    Progress,
    ToolCall,
    ToolError,
    Toolkit,
    ToolResult,
    write_results,
)
from ..extend import ConversationState, require

Headers = Mapping[str, str]
ContextFactory = Callable[[Headers], Collection[object] | Awaitable[Collection[object]]]
ScopeFactory = Callable[[Headers], str | Awaitable[str]]

_FIRST_STATELESS = "2026-07-28"
_MAX_SESSIONS = 10_000
_STATEFUL_TOOLS = {"reset_equipped_tools", "search_tools"}


def sdk_server(
    toolkit: Toolkit, name: str, context: ContextFactory | None, scope: ScopeFactory | None
) -> Any:
    """The SDK's low-level server, answering from a toolkit."""
    if not isinstance(toolkit, Toolkit):
        raise DefinitionError(f"only a Toolkit can be served; pass Toolkit([{toolkit!r}])")
    for setting, factory in {"context": context, "scope": scope}.items():
        if factory is not None and not callable(factory):
            raise DefinitionError(f"{setting}= must be a function that takes a request's headers")
    sdk = require("mcp.server.lowlevel", "mcp")
    handlers = _RequestHandlers(toolkit, context, scope)
    server = sdk.Server(
        name,
        instructions=toolkit.instructions() or None,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    # Over HTTP the SDK makes these options itself, and has no setting for this capability.
    options = server.create_initialization_options(sdk.NotificationOptions(tools_changed=True))
    server.create_initialization_options = lambda: options
    if any(tool.name in _STATEFUL_TOOLS for tool in toolkit.tools()):
        params = require("mcp.types", "mcp").RequestParams
        server.add_request_handler("server/discover", params, _refuse_discovery)
        server.run = functools.partial(_run_with_handshake, server)
    return server


async def _run_with_handshake(server: Any, read: Any, write: Any, options: Any) -> None:
    """In place of `Server.run`, which holds a stream to the revision of its first request."""
    from mcp.server.runner import serve_loop

    await serve_loop(server, read, write, lifespan_state={}, init_options=options)


async def _refuse_discovery(request: Any, params: Any) -> None:
    """Make a client fall back to the handshake, where a list may change as it is used."""
    raise _protocol_error(
        "METHOD_NOT_FOUND", "These tools need a session; use protocol 2025-11-25."
    )


@attrs.frozen
class _ClientSession:
    """The served toolkit as it was when a session began, and what the session has changed."""

    toolkit: Toolkit
    state: ConversationState = attrs.field(factory=ConversationState)


@attrs.define
class _RequestHandlers:
    """The handlers of ``tools/list`` and ``tools/call``."""

    toolkit: Toolkit
    context: ContextFactory | None
    scope: ScopeFactory | None
    sessions: dict[tuple[str, str | None], _ClientSession] = attrs.field(factory=dict)

    async def list_tools(self, request: Any, params: Any) -> Any:
        from mcp.types import ListToolsResult

        session, fork = await self._fork_for(request)
        with _applied(session, fork):
            tools = fork.schemas("mcp")
        return ListToolsResult.model_validate({"tools": _utf8_safe(tools)})

    async def call_tool(self, request: Any, params: Any) -> Any:
        from mcp.types import CallToolResult

        session, fork = await self._fork_for(request)
        with _applied(session, fork):
            active_before = fork.active
            # The id is no idempotency key, since the client chooses it and may use it again.
            result = await fork.call(params.name, params.arguments, call_id=str(request.request_id))
        # A tool that calls another may fail with the same code.
        unknown = result.error and result.error.code == "unknown_tool"
        if unknown and all(tool.name != params.name for tool in fork.tools()):
            raise _protocol_error("INVALID_PARAMS", result.text)
        if fork.active != active_before:
            if session is None and params.name in _STATEFUL_TOOLS:
                raise _protocol_error(
                    "INVALID_REQUEST", "This needs a session; use protocol 2025-11-25."
                )
            if session is not None and request.protocol_version < _FIRST_STATELESS:
                await request.session.send_tool_list_changed()
        if result.status == "suspended" and result.suspension:
            text = _suspended_message(result.suspension.kind)
            result = ToolResult(call=result.call, status="error", text=text)
        return CallToolResult.model_validate(_utf8_safe(write_results([result], "mcp")[0]))

    async def _fork_for(self, request: Any) -> tuple[_ClientSession | None, Toolkit]:
        """The client's session, if it has one, and a fork for this request alone."""
        headers = {} if request.request is None else request.request.headers
        try:
            context = await _call_factory(self.context, headers) if self.context else ()
            scope = str(await _call_factory(self.scope, headers)) if self.scope else None
        except ToolError as error:
            raise _protocol_error("INVALID_REQUEST", error.message) from None
        session = self._session(request, scope)
        toolkit = self.toolkit if session is None else session.toolkit
        hooks = [_ProgressNotifier(request.session)]
        return session, toolkit.fork(context=context, scope=scope, hooks=hooks)

    def _session(self, request: Any, scope: str | None) -> _ClientSession | None:
        if request.request is None:
            name = "stdio"
        elif request.protocol_version < _FIRST_STATELESS:
            name = request.request.headers.get("mcp-session-id", "")
        else:
            name = ""
        if not name:
            return None
        # The SDK does not say when a session ends, so the least recently used one is dropped.
        session = self.sessions.pop((name, scope), None) or _ClientSession(self.toolkit.fork())
        self.sessions[name, scope] = session
        if len(self.sessions) > _MAX_SESSIONS:
            del self.sessions[next(iter(self.sessions))]
        return session


def _applied(
    session: _ClientSession | None, fork: Toolkit
) -> contextlib.AbstractContextManager[object]:
    """Give a request's fork the state of its session, and keep what the block changes."""
    return contextlib.nullcontext() if session is None else session.state.applied_to(fork)


def _suspended_message(kind: str) -> str:
    """What a client is told of a suspended call. The ticket is for the host alone."""
    if kind == "approval":
        state = "The tool did not run: it waits for approval by the server's operator."
    else:
        state = f"The call waits for the server's operator ({kind})."
    return f"Error (suspended): {state} No result will come here, and repeating it will not help."


class _ProgressNotifier(Hook):
    """Sends one request's progress to its client."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._last: float | None = None

    async def on_progress(self, call: ToolCall, progress: Progress, /) -> None:
        done = _finite(progress.done)
        # MCP requires a number, and a greater one each time.
        if done is None:
            done = (self._last or 0) + 1
        elif self._last is not None and done <= self._last:
            done = math.nextafter(self._last, math.inf)
        self._last = done
        message = _utf8_safe(progress.message) or None
        await self._session.report_progress(done, _finite(progress.total), message)


def _finite(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


async def _call_factory(factory: Callable[[Headers], object], headers: Headers) -> Any:
    value = factory(headers)
    return await value if inspect.isawaitable(value) else value


def _utf8_safe(value: object) -> Any:
    """Replace lone surrogates, on which the SDK's writer fails and ends the connection."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _protocol_error(code: str, message: str) -> Exception:
    from mcp import MCPError, types

    return MCPError(getattr(types, code), _utf8_safe(message))
