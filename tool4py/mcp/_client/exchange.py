"""What became of one request: whether it reached the server, and what the server replied.

The SDK does not say whether a failed request was sent, and it refuses a whole reply for one fault
in it. So the transports and a middleware note both here, through a context variable that the SDK
carries to the task that does the sending.
"""

import contextvars
import re
from typing import Any

import attrs
from mcp import MCPError, types

_REFUSALS = {
    types.INVALID_PARAMS,
    types.METHOD_NOT_FOUND,
    types.HEADER_MISMATCH,
    types.UNSUPPORTED_PROTOCOL_VERSION,
}
# The TypeScript SDK also uses INVALID_PARAMS for a tool that ran and returned something invalid.
_ABOUT_THE_RESULT = re.compile(r"(?i)output.?(validation|schema)|structured.?content|call result")
# The Python SDK writes this for any pydantic error that a handler raises, however late.
_HANDLER_FAILED = ("Invalid request parameters", "")


@attrs.define
class Exchange:
    """One request, with any further rounds that the SDK makes for it.

    Attributes:
        method: The request's method. With `None`, every request is followed.
        reply: The last result, as the server sent it.
        status: The HTTP status of the last response.
        secrets: The credentials that it was sent with, which an error may echo.
        has_started: Whether there is a sign that the server began the work.
        is_outstanding: Whether the last round was sent, and has not been refused.
        is_session_lost: Whether the server no longer has the session that it was sent in.
        is_abandoned: Whether nobody waits for it any more, so that it must not be sent.
    """

    method: str | None = None
    reply: dict[str, Any] = attrs.Factory(dict)
    status: int | None = None
    secrets: list[str] = attrs.field(factory=list, repr=False)
    has_started: bool = False
    is_outstanding: bool = False
    is_session_lost: bool = False
    is_abandoned: bool = False

    @property
    def may_have_run(self) -> bool:
        return self.has_started or self.is_outstanding

    def note_sending(self) -> None:
        self.has_started, self.is_outstanding = self.may_have_run, True
        self.status, self.is_session_lost = None, False

    def note_error(self, error: MCPError) -> None:
        if _may_come_from_tool(error):
            self.has_started = True  # This holds whatever its HTTP status is.
        elif error.code in _REFUSALS:
            self.is_outstanding = False


def _may_come_from_tool(error: MCPError) -> bool:
    """Whether an error looks like a refusal, and yet may have been raised after the tool acted."""
    if error.code not in _REFUSALS:
        return error.code == types.MISSING_REQUIRED_CLIENT_CAPABILITY
    return (error.message, error.data) == _HANDLER_FAILED or bool(
        _ABOUT_THE_RESULT.search(error.message)
    )


current_exchange = contextvars.ContextVar[Exchange | None]("current_exchange", default=None)


def exchange_for(method: object) -> Exchange | None:
    """The exchange that a request with this method belongs to, if any."""
    exchange = current_exchange.get()
    return exchange if exchange and exchange.method in (None, method) else None


async def keep_reply(message: Any, call_next: Any) -> dict[str, Any]:
    """SDK middleware that keeps a reply, and gives the SDK only as much as it needs."""
    exchange = exchange_for(message.method)
    try:
        reply: dict[str, Any] = await call_next(message)
    except MCPError as error:
        if exchange:
            exchange.note_error(error)
        raise
    if exchange:
        exchange.reply = reply
    if message.method == "tools/list":
        is_modern = message.context.discover_result is not None
        return _page_for_sdk(reply, is_modern)
    if message.method == "tools/call" and reply.get("resultType") != "input_required":
        return {"resultType": "complete", "content": []}
    return reply


def _page_for_sdk(page: dict[str, Any], is_modern: bool) -> dict[str, Any]:
    """From revision 2026-07-28 the SDK needs the schemas, to copy some arguments into headers."""
    listed, cursor = page.get("tools"), page.get("nextCursor")
    tools = []
    for entry in listed if is_modern and isinstance(listed, list) else ():
        match entry:
            case {"name": str(name), "inputSchema": dict(schema)}:
                schema = {key: value for key, value in schema.items() if key != "$schema"}
                tools.append({"name": name, "inputSchema": {**schema, "type": "object"}})
    more = {"nextCursor": cursor} if isinstance(cursor, str) else {}
    return {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "tools": tools, **more}
