"""A server's skill, and the outcome of each call to its tools."""

import logging
import math
from typing import Any

import anyio
import attrs
from mcp import MCPError, types

from ... import Emitter, Failure, Skill
from ...extend import (
    Completed,
    Dependency,
    Interrupted,
    NotStarted,
    Outcome,
    RemoteRequest,
    RemoteTool,
    Suspended,
    declare_secrets,
    failure,
    redact,
)
from .connection import Answer, Connection, NoAnswer
from .exchange import current_exchange
from .listing import ListedTool, read_tools
from .results import is_refusal, read_result

_logger = logging.getLogger("tool4py")

# How the SDK begins the errors that it makes up itself, when no reply can come.
_NOT_THE_SERVERS = ("Connection closed", "SSE stream", "Unexpected content type", "Server returned")
_GATEWAY_ERRORS = (502, 503, 504)


@attrs.define
class Server:
    """A connected server, with the settings that its tools get."""

    _connection: Connection
    _name: str | None
    _trust_annotations: bool
    _requires_approval: bool
    # Each tool that was last made under a name, with its attributes as they then were.
    _made: dict[str, tuple[RemoteTool, dict[str, Any]]] = attrs.field(factory=dict, init=False)

    async def read_skill(self) -> Skill:
        """List the tools now.

        Raises:
            ConnectionError: The server cannot be reached, or does not answer in time.
        """
        listing = await self._connection.read_listing()
        faults: list[str] = []
        tools = map(
            self._make_tool, read_tools(listing.entries, listing.has_headers, faults.append)
        )
        # The first name stays, so that a newer skill takes the place of an older one.
        self._name = name = self._name or listing.name or "mcp"
        description = listing.description or f"The tools of the {name} server"
        return Skill(name, description, list(tools), listing.guide, warnings=faults)

    def _make_tool(self, listed: ListedTool) -> RemoteTool:
        async def executor(request: RemoteRequest) -> Outcome:
            return await _call(self._connection, listed, tool, request)

        read_only = self._trust_annotations and listed.read_only
        tool = RemoteTool(
            listed.name,
            listed.description,
            listed.parameters,
            executor,
            dependencies=[Dependency("progress", (Emitter,))],
            worker=False,
            output_schema=listed.output_schema,
            read_only=read_only,
            idempotent=self._trust_annotations and listed.idempotent,
            requires_approval=self._requires_approval and not read_only,
        )
        declare_secrets(tool, *self._connection.secrets, errors_only=True)
        older, as_made = self._made.get(listed.name, (None, {}))
        self._made[listed.name] = tool, dict(vars(tool))
        # What the host has set, such as `requires_approval`, must outlast a new listing.
        for name, value in vars(older).items() if older else ():
            if name not in as_made or value is not as_made[name]:
                setattr(tool, name, value)
        return tool


async def _call(
    connection: Connection, listed: ListedTool, tool: RemoteTool, request: RemoteRequest
) -> Outcome:
    call = request.call
    answer = await _send(connection, listed.name, request)
    if tool.read_only and isinstance(answer, NoAnswer) and _is_lost(answer):
        again = await _send(connection, listed.name, request)
        if isinstance(again, Answer) or again.exchange.may_have_run:
            answer = again
    if isinstance(answer, Answer):
        reply, secrets = answer.exchange.reply, answer.exchange.secrets
        result = read_result(call, reply, listed.output_schema)
        if secrets and not result.ok:  # The toolkit does not know the tokens that `auth` adds.
            result = read_result(call, redact(secrets, reply), listed.output_schema)
        return NotStarted(result) if is_refusal(result, listed.name) else Completed(result)

    exception = None if type(answer.error) is MCPError else answer.error
    if not answer.exchange.may_have_run:
        what = "this try" if tool.retries else "the tool"
        message = f"The MCP server did not take the call ({answer.reason}), so {what} did not run."
        code = "timeout" if type(answer.error) is TimeoutError else "server_error"
        return NotStarted(failure(call, Failure(code, message), exception))
    message = f"The MCP server gave no result ({answer.reason})."
    if not tool.read_only:
        message += " The action may have happened."
    result = failure(call, Failure("server_error", message), exception)
    if not _is_lost(answer):
        return Completed(result)
    if tool.read_only or tool.idempotent:
        return Interrupted(result)
    # The error's own words may quote a secret preset, which only the toolkit can redact.
    status = answer.exchange.status
    cause = f"HTTP {status}" if status and status != 200 else type(answer.error).__name__
    _logger.error("The call to the MCP tool %r was lost (%s)", listed.name, cause)
    return Suspended("outcome_unknown")


async def _send(
    connection: Connection, name: str, request: RemoteRequest
) -> Answer[Any] | NoAnswer:
    async def call_tool(client: Any) -> object:
        exchange, emitter = current_exchange.get(), request.progress

        async def report(done: float, total: float | None, message: str | None) -> None:
            if exchange:
                exchange.has_started = True
            if emitter:
                emitter.emit(message or "", done, total)

        # Progress is asked for even if nobody listens, since it proves that the tool has started.
        return await client.call_tool(name, request.call.arguments, progress_callback=report)

    return await connection.request("tools/call", call_tool, _seconds_to_send())


def _seconds_to_send() -> float:
    """A little less than the call's timeout, which would say that the action may have happened."""
    left = anyio.current_effective_deadline() - anyio.current_time()
    return left if left == math.inf else max(left * 0.8, left - 0.25, 0)


def _is_lost(answer: NoAnswer) -> bool:
    """Whether a call was sent, and what ended it was not an error that the server reported."""
    error, exchange = answer.error, answer.exchange
    status = exchange.status or 200
    return exchange.may_have_run and (
        type(error) is not MCPError
        or error.code == types.PARSE_ERROR
        or error.message.startswith(_NOT_THE_SERVERS)
        or status in _GATEWAY_ERRORS
        or 200 < status < 400
    )
