"""One guarded HTTP exchange, which every web tool and OpenAPI tool goes through."""

import re
import socket
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from ipaddress import ip_network
from typing import Any

import anyio
import attrs

from tool4py import DefinitionError, ToolError
from tool4py.extend import require

from .addresses import is_allowed

MAX_REDIRECTS = 10
READ_METHODS = ("GET", "HEAD")
HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
HEADER_VALUE = re.compile(r"([!-~]([ -~]*[!-~])?)?")
# These choose the site, the method or where the message ends, which the guards rely on.
RESERVED_HEADERS = {
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "upgrade",
    "x-forwarded-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
}
_SECONDS = re.compile(r"[0-9]{1,10}(\.[0-9]{1,6})?")
_HTTP_DATE = re.compile(r"[A-Z][\w ,:+-]{20,35}")
SHORTEST_SECRET = 8
_CONNECT_SECONDS = 5
_MAY_HAVE_ACTED = "The server may have acted. Check that before you repeat a change."


@attrs.frozen
class WebResponse:
    """The last response of an exchange, read whole."""

    url: str
    status: int
    headers: dict[str, str]
    charset: str | None
    body: bytes

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def retry_advice(self) -> str | None:
        """The server's Retry-After, as a sentence for the model."""
        wait = self.headers.get("retry-after", "").strip()
        if _SECONDS.fullmatch(wait):
            return f"Try again in {wait} seconds, as its Retry-After asks."
        if _HTTP_DATE.fullmatch(wait):
            return f"Try again after {wait}, as its Retry-After asks."
        return None

    def decode(self, charset: str, errors: str = "strict") -> str:
        """The body as a browser decodes it: a byte-order mark outranks `charset`.

        Raises:
            LookupError: There is no such charset.
            ValueError: The body is not valid in it.
        """
        webencodings = require("webencodings", "web")
        if webencodings.lookup(charset) is None:
            # Python has more, such as cp850 and UTF-32.
            return self.body.decode(charset, errors).removeprefix("\ufeff")
        text: str = webencodings.decode(self.body, charset, errors)[0]
        return text

    def text(self) -> str | None:
        """The body in its declared charset, or else UTF-8; `None` if it is not that."""
        try:
            return self.decode(self.charset or "utf-8")
        except (ValueError, LookupError):
            return None


class WebClient:
    """Sends requests within a host's rules. It keeps no connection and no cookie."""

    def __init__(
        self,
        *,
        origins: Iterable[str] | None,
        networks: Iterable[str],
        credentials: Mapping[str, Mapping[str, str]],
        max_bytes: int,
        time_limit: float,
        ssl_context: ssl.SSLContext | None,
    ) -> None:
        self._httpx = require("httpx2", "web")
        require("webencodings", "web")
        if isinstance(origins, str) or isinstance(networks, str):
            raise DefinitionError(
                "origins and allow_networks must be lists, not strings; "
                'pass a list such as ["https://example.com"] or ["10.1.0.0/16"]'
            )
        self.origins = None if origins is None else sorted(map(self._parse_origin, origins))
        try:
            self._networks = [ip_network(network) for network in networks]
        except ValueError as error:
            raise DefinitionError(f"allow_networks has an invalid network: {error}") from None
        self._credentials = {self._parse_origin(k): dict(v) for k, v in credentials.items()}
        for origin, headers in self._credentials.items():
            if origin not in (self.origins or ()):
                raise DefinitionError(
                    f"there are credentials for {origin}, which is not in origins; add it there"
                )
            for name, value in headers.items():
                if not (value and HEADER_NAME.fullmatch(name) and HEADER_VALUE.fullmatch(value)):
                    raise DefinitionError(
                        f"a credential for {origin} is empty or is not a valid header; "
                        "look for a line break or a space at its end"
                    )
        self._max_bytes = max_bytes
        self._time_limit = time_limit
        self._ssl = ssl_context or self._httpx.create_ssl_context()

    def secrets(self) -> set[str]:
        """The credentials, which a server may echo, for the tool to declare."""
        values = [value for headers in self._credentials.values() for value in headers.values()]
        # The last word of "Bearer abc" is a secret by itself.
        parts = {part for value in values for part in (value, value.split()[-1])}
        # A short value, such as an API's version, would match by chance.
        return {part for part in parts if len(part) >= SHORTEST_SECRET}

    @contextmanager
    def deadline(self, method: str) -> Iterator[None]:
        """Cap the total time, since a timeout for each read never ends a slow response."""
        with anyio.move_on_after(self._time_limit) as scope:
            yield
        if scope.cancelled_caught:
            raise ToolError(
                f"There was no complete answer within {self._time_limit:g} seconds.",
                code="timeout",
                suggestion="Try again later." if method in READ_METHODS else _MAY_HAVE_ACTED,
                retryable=method in READ_METHODS,
            )

    async def send(
        self,
        method: str,
        url: str,
        headers: Iterable[tuple[str, str]] = (),
        body: bytes = b"",
        *,
        follow_redirects: bool = True,
    ) -> WebResponse:
        """Send a request and follow its redirects, checking each one. Call it in `deadline`."""
        writes = method not in READ_METHODS
        redirects: list[int] = []
        try:
            return await self._follow(
                method, url, headers, body, redirects if follow_redirects else None
            )
        except ToolError as error:
            message, code, suggestion = error.message, error.code, error.suggestion
        except (self._httpx.InvalidURL, UnicodeError) as error:
            message, code = f"The URL is not valid: {error}", "invalid_url"
            suggestion = "Give a full URL, such as https://example.com/page."
        except (self._httpx.HTTPError, OSError) as error:
            message = f"The request failed: {_reason(error)}"
            code, suggestion = "request_failed", "Check the URL, or try again later."
            unsent = isinstance(error, (self._httpx.ConnectError, socket.gaierror))
            if writes and not unsent:
                code, suggestion = "outcome_unknown", _MAY_HAVE_ACTED
        # A redirect is how many servers say that a write is done.
        if writes and redirects:
            message = f"The server answered {redirects[0]} with a redirect. {message}"
            code, suggestion = "outcome_unknown", _MAY_HAVE_ACTED
        # Raised out here so that it does not carry the cause, which is not redacted.
        raise ToolError(
            message, code=code, suggestion=suggestion, retryable=code == "request_failed"
        )

    async def _follow(
        self,
        method: str,
        start: str,
        given: Iterable[tuple[str, str]],
        body: bytes,
        redirects: list[int] | None,
    ) -> WebResponse:
        """Add the status of each redirect to `redirects`. Without that list, none is followed."""
        url = self._httpx.URL(start)
        headers = self._httpx.Headers(list(given))
        headers.update(self._credentials.get(_origin(url), {}))
        for _ in range(MAX_REDIRECTS + 1):
            self._check(url)
            # A bare transport, unlike a client, takes no proxy or .netrc from the environment.
            async with self._httpx.AsyncHTTPTransport(verify=self._ssl) as transport:
                response = await self._open(transport, method, url, headers, body)
                async with aclosing(response):
                    if redirects is None or not response.has_redirect_location:
                        return await self._read(url, response)
            status = response.status_code
            redirects.append(status)
            target = url.join(response.headers["location"])
            if _origin(target) != _origin(url):
                headers.clear()
            if (status == 303 and method != "HEAD") or (status < 303 and method == "POST"):
                method, body = "GET", b""
            url = target
        raise ToolError(
            f"There were more than {MAX_REDIRECTS} redirects.",
            code="too_many_redirects",
            suggestion="Use another URL.",
        )

    def _check(self, url: Any) -> None:
        if not _is_web(url):
            raise self._httpx.InvalidURL("it must be http or https, with a host and no user name.")
        if self.origins is not None and _origin(url) not in self.origins:
            raise ToolError(
                f"The request leads to {_origin(url)}, which is not allowed.",
                code="origin_not_allowed",
                suggestion=f"Use one of: {', '.join(self.origins)}.",
            )

    async def _resolve(self, url: Any) -> list[str]:
        found = await anyio.getaddrinfo(url.raw_host, None)
        addresses = dict.fromkeys(entry[4][0] for entry in found)
        if allowed := [address for address in addresses if is_allowed(address, self._networks)]:
            return allowed
        raise ToolError(
            f"The request leads to {url.host}, which is not at a public address.",
            code="address_not_allowed",
            suggestion="Use a public URL, or ask the user for the content.",
        )

    async def _open(self, transport: Any, method: str, url: Any, headers: Any, body: bytes) -> Any:
        sent = self._httpx.Headers({"user-agent": "tool4py", "accept-encoding": "gzip"})
        sent.update(headers)
        sent["host"] = url.netloc.decode()

        async def send_to(address: str, connect_timeout: float | None) -> Any:
            # The URL names the checked address, so no second look-up can give another.
            # The certificate is still checked against the name.
            extensions = {
                "sni_hostname": url.raw_host.decode(),
                "timeout": {"connect": connect_timeout},
            }
            request = self._httpx.Request(
                method,
                url.copy_with(host=address),
                headers=sent,
                content=body,
                extensions=extensions,
            )
            return await transport.handle_async_request(request)

        *others, last = await self._resolve(url)
        for address in others:
            try:
                return await send_to(address, _CONNECT_SECONDS)
            except (self._httpx.ConnectError, self._httpx.ConnectTimeout):
                continue
        return await send_to(last, None)

    async def _read(self, url: Any, response: Any) -> WebResponse:
        body = bytearray()
        # httpx2 decompresses in bounded pieces, so a bomb is stopped before it is in memory.
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > self._max_bytes:
                    raise ToolError(
                        f"The server answered {response.status_code}, "
                        f"with more than the limit of {self._max_bytes} bytes.",
                        code="response_too_large",
                        suggestion="Ask for a smaller resource. Do not repeat a change.",
                    )
        charset = response.charset_encoding
        return WebResponse(
            str(url), response.status_code, dict(response.headers), charset, bytes(body)
        )

    def _parse_origin(self, text: str) -> str:
        try:
            url = self._httpx.URL(text)
            if _is_web(url) and url.raw_path == b"/" and "*" not in text:
                return _origin(url)
        except self._httpx.InvalidURL:
            pass
        # The text is left out, since it may hold a password.
        raise DefinitionError(
            "an origin is not valid; write it like https://api.example.com, "
            "with no path, wildcard or user name"
        )


def _reason(error: BaseException) -> str:
    # Under trio, the message of a TLS failure is a few causes down.
    while not str(error) and (cause := error.__cause__ or error.__context__):
        error = cause
    return str(error) or type(error).__name__


def _is_web(url: Any) -> bool:
    port_fits = url.port is None or 0 < url.port < 65536
    return bool(url.scheme in ("http", "https") and url.host and port_fits and not url.userinfo)


def _origin(url: Any) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
