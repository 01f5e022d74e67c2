"""A server at a URL, spoken to by streamable HTTP."""

import contextlib
import functools
import json
import re
from collections.abc import AsyncIterator, Mapping
from typing import Any

import attrs
import httpx2
from mcp import types
from mcp.client.streamable_http import streamable_http_client

from .exchange import Exchange, exchange_for
from .secrets import secrets_of_request, secrets_of_url

# These say that a request was not carried out. A gateway may send 408, 499 or any 5xx midway.
_REFUSALS = {301, 302, 307, 308, *range(400, 408), 410, 411, 413, 414, 415, 421, 422, 426, 429, 431}
# The protocol asks for 404, but servers also say this with 400, 401, 410, 500 or 503.
_LOST_SESSION = re.compile(
    rb"(?i)\b(no|invalid|unknown|missing|expired|bad)\b.{0,30}session|not initialized"
    rb"|session.{0,80}(not found|not exist|expired|invalid|unknown|terminated|closed|required)"
    rb"|protocol.?version"
)


@attrs.frozen(repr=False)
class Url:
    """Where a server is, and how to log in to it."""

    url: str
    headers: Mapping[str, str]
    auth: httpx2.Auth | None

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        """Give the SDK's pair of streams."""
        http = httpx2.AsyncClient(
            headers=self.headers,
            auth=self.auth,
            timeout=httpx2.Timeout(30, read=None),
            # Each running call holds a connection, and the toolkit decides how many calls run.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            event_hooks={"request": [_follow_request], "response": [_note_response]},
        )
        transport = streamable_http_client(
            self.url, http_client=http, max_sse_event_size=2**26, keep_open_on_network_error=True
        )
        async with http, transport as streams:
            yield streams

    def secrets(self) -> list[str]:
        return secrets_of_url(self.url, self.headers)


async def _follow_request(request: httpx2.Request) -> None:
    """Follow the POST of an exchange. Its task also sends notifications, and OAuth's requests."""
    with contextlib.suppress(ValueError):
        match json.loads(await request.aread()):
            case {"id": id, "method": method} if exchange := exchange_for(method):
                exchange.secrets += secrets_of_request(request)
                trace = functools.partial(_note_step, exchange)
                request.extensions.update(exchange=exchange, id=id, trace=trace)


async def _note_step(exchange: Exchange, step: str, details: Mapping[str, Any]) -> None:
    # Through a proxy, a CONNECT comes first.
    if step.endswith("send_request_headers.started") and details["request"].method == b"POST":
        if exchange.is_abandoned:
            raise httpx2.ConnectError("the call was given up before it was sent")
        exchange.note_sending()


async def _note_response(response: httpx2.Response) -> None:
    if (exchange := response.request.extensions.get("exchange")) is None:
        return
    exchange.status = status = response.status_code
    exchange.is_outstanding = status not in _REFUSALS
    if status >= 400:
        await _note_http_error(exchange, response)
    elif status == 200 and response.headers.get("content-type", "").startswith("application/json"):
        message = await _read_message(response)
        if message and "error" not in message and not _answers(message, response.request):
            # The SDK would drop the message, and wait for ever.
            raise httpx2.RemoteProtocolError("the response is not the request's reply")


async def _note_http_error(exchange: Exchange, response: httpx2.Response) -> None:
    status, has_session = response.status_code, "mcp-session-id" in response.request.headers
    # An error from a transport or a gateway seldom has the request's id.
    is_reply = _answers(message := await _read_message(response), response.request)
    match message:
        case {"error": {"code": types.UNSUPPORTED_PROTOCOL_VERSION}}:
            exchange.is_session_lost = True
            return
    is_lost = (has_session and status == 404) or bool(_LOST_SESSION.search(response.content))
    exchange.is_session_lost = is_lost
    if is_reply and is_lost and not has_session:
        # These are a tool's own words, or those of another kind of server that now has the URL.
        exchange.has_started = True
    elif is_reply and not is_lost and status in (400, 404):
        # The status may only mirror an error that the tool raised, so the error's code decides.
        exchange.is_outstanding = True


async def _read_message(response: httpx2.Response) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(await response.aread()), dict):
            return message
    return {}


def _answers(message: dict[str, Any], request: httpx2.Request) -> bool:
    return "method" not in message and str(message.get("id")) == str(request.extensions["id"])
