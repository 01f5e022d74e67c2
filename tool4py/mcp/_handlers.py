"""What a toolkit answers to MCP requests, on any transport."""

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
from .._extras import require

Headers = Mapping[str, str]
ContextMaker = Callable[[Headers], Collection[object] | Awaitable[Collection[object]]]
ScopeMaker = Callable[[Headers], str | Awaitable[str]]

_FIRST_STATELESS = "2026-07-28"
_SESSIONS_KEPT = 10_000
_SWITCHES = {"reset_equipped_tools", "search_tools"}


def sdk_server(
    toolkit: Toolkit, name: str, context: ContextMaker | None, scope: ScopeMaker | None
) -> Any:
    """The SDK's low-level server, answering from a toolkit."""
    if not isinstance(toolkit, Toolkit):
        raise DefinitionError(f"only a Toolkit can be served; pass Toolkit([{toolkit!r}])")
    for setting, maker in {"context": context, "scope": scope}.items():
        if maker is not None and not callable(maker):
            raise DefinitionError(f"{setting}= takes a function of a request's headers")
    sdk = require("mcp.server.lowlevel", "mcp")
    answers = _Answers(toolkit, context, scope)
    server = sdk.Server(
        name,
        instructions=toolkit.instructions() or None,
        on_list_tools=answers.list_tools,
        on_call_tool=answers.call_tool,
    )
    # Over HTTP the SDK makes these options itself, and has no setting for this capability.
    options = server.create_initialization_options(sdk.NotificationOptions(tools_changed=True))
    server.create_initialization_options = lambda: options
    if any(tool.name in _SWITCHES for tool in toolkit.tools()):
        params = require("mcp.types", "mcp").RequestParams
        server.add_request_handler("server/discover", params, _ask_for_a_session)
        server.run = functools.partial(_run_with_handshake, server)
    return server


async def _run_with_handshake(server: Any, read: Any, write: Any, options: Any) -> None:
    """In place of `Server.run`, which holds a stream to the revision of its first request."""
    from mcp.server.runner import serve_loop

    await serve_loop(server, read, write, lifespan_state={}, init_options=options)


async def _ask_for_a_session(request: Any, params: Any) -> None:
    """Make a client fall back to the handshake, where a list may change as it is used."""
    raise _error("METHOD_NOT_FOUND", "These tools need a session; use protocol 2025-11-25.")


@attrs.define
class _Answers:
    toolkit: Toolkit
    context: ContextMaker | None
    scope: ScopeMaker | None
    sessions: dict[tuple[str, str | None], Toolkit] = attrs.field(factory=dict)

    async def list_tools(self, request: Any, params: Any) -> Any:
        from mcp.types import ListToolsResult

        _, fork = await self._forks(request)
        return ListToolsResult.model_validate({"tools": _sendable(fork.schemas("mcp"))})

    async def call_tool(self, request: Any, params: Any) -> Any:
        from mcp.types import CallToolResult

        session, fork = await self._forks(request)
        before = fork.active
        # Never a key: a request's id is the client's to choose, and to use again.
        result = await fork.call(params.name, params.arguments, call_id=str(request.request_id))
        # A tool that calls another may fail with the same code.
        unknown = result.error and result.error.code == "unknown_tool"
        if unknown and all(tool.name != params.name for tool in fork.tools()):
            raise _error("INVALID_PARAMS", result.text)
        if fork.active != before:
            if session is not None:
                await _keep_switches(request, session, before, fork.active)
            elif params.name in _SWITCHES:
                raise _error("INVALID_REQUEST", "This needs a session; use protocol 2025-11-25.")
        if result.status == "suspended" and result.suspension:
            result = ToolResult(
                call=result.call, status="error", text=_waits_for(result.suspension.kind)
            )
        return CallToolResult.model_validate(_sendable(write_results([result], "mcp")[0]))

    async def _forks(self, request: Any) -> tuple[Toolkit | None, Toolkit]:
        """The client's own toolkit, if it has a session, and a fork for this request alone."""
        headers = {} if request.request is None else request.request.headers
        try:
            context = await _made(self.context, headers) if self.context else ()
            scope = str(await _made(self.scope, headers)) if self.scope else None
        except ToolError as error:
            raise _error("INVALID_REQUEST", error.message) from None
        session = self._session(request, scope)
        hooks = [_Reporter(request.session)]
        fork = (session or self.toolkit).fork(context=context, scope=scope, hooks=hooks)
        if session is not None:
            # read_output reads what an earlier request cut.
            fork._state.output_cache = session._state.output_cache
        return session, fork

    def _session(self, request: Any, scope: str | None) -> Toolkit | None:
        if request.request is None:
            name = "stdio"
        elif request.protocol_version < _FIRST_STATELESS:
            name = request.request.headers.get("mcp-session-id", "")
        else:
            name = ""
        if not name:
            return None
        # The SDK does not say when a session ends, so the one longest unused is dropped.
        session = self.sessions.pop((name, scope), None) or self.toolkit.fork()
        self.sessions[name, scope] = session
        if len(self.sessions) > _SESSIONS_KEPT:
            del self.sessions[next(iter(self.sessions))]
        return session


def _waits_for(kind: str) -> str:
    """What a client is told of a suspended call. The ticket is for the host alone."""
    if kind == "approval":
        state = "The tool did not run: it waits for approval by the server's operator."
    else:
        state = f"The call waits for the server's operator ({kind})."
    return f"Error (suspended): {state} No result will come here, and repeating it will not help."


async def _keep_switches(
    request: Any, session: Toolkit, before: tuple[str, ...], after: tuple[str, ...]
) -> None:
    for name in dict.fromkeys([*before, *after]):
        # A group that a tool added to its own fork ends with the request.
        with contextlib.suppress(DefinitionError):
            if name not in after:
                session.deactivate(name)
            elif name not in before:
                session.activate(name)
    if request.protocol_version < _FIRST_STATELESS:
        await request.session.send_tool_list_changed()


class _Reporter(Hook):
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
        message = _sendable(progress.message) or None
        await self._session.report_progress(done, _finite(progress.total), message)


def _finite(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


async def _made(maker: Callable[[Headers], object], headers: Headers) -> Any:
    value = maker(headers)
    return await value if inspect.isawaitable(value) else value


def _sendable(value: object) -> Any:
    """Without lone surrogates, on which the SDK's writer fails and ends the connection."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _error(code: str, message: str) -> Exception:
    from mcp import MCPError, types

    return MCPError(getattr(types, code), _sendable(message))
