"""Calling the HTTP APIs that the host lists."""

import ssl
from collections.abc import Iterable, Mapping
from typing import Literal

import attrs

from tool4py import DefinitionError, Tool, ToolError, ToolParam, param
from tool4py.extend import declare_secrets, require

from .._http import HEADER_NAME, HEADER_VALUE, READ_METHODS, RESERVED_HEADERS, WebClient


class Header(ToolParam):
    name: str = param("The header's name, such as Content-Type")
    value: str = param("The header's value")


class HttpRequestParam(ToolParam):
    url: str = param("The full URL, with its query string")
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] = param(
        "The HTTP method", default="GET"
    )
    headers: list[Header] = param("Headers to send. Credentials are added for you.", factory=list)
    body: str = param("The body, sent as UTF-8. Give its Content-Type in headers.", default="")


@attrs.frozen
class HttpResponse:
    url: str
    status: int
    headers: dict[str, str]
    total_bytes: int
    note: str | None
    body: str | None


class HttpRequest(Tool[HttpRequestParam]):
    """Call HTTP APIs at the listed origins."""

    def __init__(
        self,
        origins: Iterable[str],
        *,
        credentials: Mapping[str, Mapping[str, str]] | None = None,
        approve_writes: bool = True,
        allow_networks: Iterable[str] = (),
        max_bytes: int = 2_000_000,
        time_limit: float = 30,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        """Set where requests may go, and their limits.

        Args:
            origins: Where requests may go, such as ``https://api.example.com``.
            credentials: For each origin, the headers to add. The model never sees them.
            approve_writes: Whether methods other than GET and HEAD wait for approval.
            allow_networks: Non-public networks that may be reached, such as ``10.1.0.0/16``.
            max_bytes: The largest response, after decompression.
            time_limit: Seconds for the whole call, with its redirects.
            ssl_context: For a private certificate authority.

        Raises:
            DefinitionError: There is no origin, or an origin, network or credential is invalid.
            ModuleNotFoundError: The ``web`` extra is not installed.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.tools import HttpRequest
            >>> toolkit = Toolkit([HttpRequest(["https://api.example.com"])])
            >>> request = {"url": "https://api.example.com/orders/1", "method": "DELETE"}
            >>> toolkit.sync.call("http_request", request).suspension.kind
            'approval'
        """
        require("httpx2", "web")  # The bundler reads a tool's extra from this.
        self._client = WebClient(
            origins=origins,
            networks=allow_networks,
            credentials=credentials or {},
            max_bytes=max_bytes,
            time_limit=time_limit,
            ssl_context=ssl_context,
        )
        if not self._client.origins:
            raise DefinitionError("HttpRequest needs at least one origin")
        declare_secrets(self, *self._client.secrets())
        self._approve_writes = approve_writes
        self.description = (
            "Send an HTTP request to an API, and get the status, headers and raw body. Use it for "
            f"these origins only: {', '.join(self._client.origins)}. Do not use it to read web "
            "pages. Check the status: a 4xx or 5xx is returned like any other response."
        )

    def needs_approval(self, params: HttpRequestParam) -> bool:
        writes = params.method not in READ_METHODS
        return self.requires_approval or (self._approve_writes and writes)

    async def execute(self, params: HttpRequestParam) -> HttpResponse:
        headers = [_checked(header) for header in params.headers]
        with self._client.deadline(params.method):
            response = await self._client.send(
                params.method, params.url, headers, params.body.encode()
            )
        text = response.text()
        # Not an error, since the request has had its effect.
        unreadable = f"The body is left out: it is not {response.charset or 'UTF-8'} text."
        return HttpResponse(
            url=response.url,
            status=response.status,
            # A session cookie is as good as the credential that earned it.
            headers={k: v for k, v in response.headers.items() if k != "set-cookie"},
            total_bytes=len(response.body),
            note=unreadable if text is None else None,
            body=text,
        )


def _checked(header: Header) -> tuple[str, str]:
    # CGI and its heirs read an underscore as a hyphen.
    if header.name.lower().replace("_", "-") in RESERVED_HEADERS:
        problem, suggestion = "cannot be set", "Leave it out."
    elif not (HEADER_NAME.fullmatch(header.name) and HEADER_VALUE.fullmatch(header.value)):
        problem, suggestion = "is not valid", "Use one line of ASCII, with no space at its ends."
    else:
        return header.name, header.value
    raise ToolError(
        f"The header {header.name!r} {problem}.", code="invalid_header", suggestion=suggestion
    )
