"""What keeps other sites out: the headers, and the check of a posted form."""

import hmac
import re
import secrets
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request
from starlette.responses import Response

from ._approver import Approver

_COOKIE = "tool4py_csrf"
# A form can triple a toolkit's default limit on arguments, since it escapes them.
_MAX_BODY = 32 * 2**20
_MAX_FIELDS = 100_000


class Refusal(Exception):
    """The request gets an error page."""

    def __init__(self, status: int, title: str, message: str) -> None:
        super().__init__(status, title, message)
        self.status = status
        self.title = title
        self.message = message


def add_headers(response: Response, style_hash: str) -> None:
    response.headers.update(
        {
            "Content-Security-Policy": (
                f"default-src 'none'; style-src 'sha256-{style_hash}'; form-action 'self'; "
                "base-uri 'none'; frame-ancestors 'none'"
            ),
            "X-Frame-Options": "DENY",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
            # With "no-referrer", a browser would send its own forms with the origin "null".
            "Referrer-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
        }
    )


class Csrf:
    """A secret in a cookie, and a token made from it in each form. The server keeps neither."""

    def __init__(self, request: Request, approver: Approver) -> None:
        self._request = request
        sent = request.cookies.get(_COOKIE, "")
        self._is_new = not re.fullmatch(r"[0-9a-f]{64}", sent)
        self._secret = secrets.token_hex(32) if self._is_new else sent
        # A form that was shown to one person is not sent in the name of the next to sign in.
        name = approver.name.encode(errors="backslashreplace")
        self.token = hmac.new(self._secret.encode(), name, "sha256").hexdigest()

    def set_cookie(self, response: Response) -> None:
        if self._is_new and self._request.method != "POST":
            is_secure = self._request.scope.get("scheme") == "https"
            response.set_cookie(_COOKIE, self._secret, httponly=True, secure=is_secure)

    async def read_form(self) -> dict[str, str]:
        """Read a posted form, with ``\\n`` for each line end.

        Raises:
            Refusal: It did not come from one of the inbox's pages, or cannot be read.
        """
        if not _is_same_origin(self._request):
            raise Refusal(
                403,
                "This form came from another site",
                "Nothing was changed. If you sent it from the inbox, a proxy is hiding the "
                "site's name: it must pass on the Host header, or set X-Forwarded-Host.",
            )
        fields = await _read_fields(self._request)
        if not hmac.compare_digest(fields.get("csrf", "").encode(), self.token.encode()):
            raise Refusal(
                403,
                "This form is out of date",
                "Nothing was changed. Open the request again, and allow cookies for this site.",
            )
        return fields


def _is_same_origin(request: Request) -> bool:
    """A site on another port or subdomain can plant the cookie, but cannot forge these headers."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    if (origin := headers.get("origin")) is None:
        return True
    hosts = [headers.get("host", ""), *headers.get("x-forwarded-host", "").split(",")]
    try:
        return urlsplit(origin.lower()).netloc in {host.strip().lower() for host in hosts} - {""}
    except ValueError:
        return False


async def _read_fields(request: Request) -> dict[str, str]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY:
            raise Refusal(413, "This form is too large", "Nothing was changed.")
    try:
        pairs = parse_qsl(
            body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS
        )
    except ValueError:
        message = "Nothing was changed. A form must be URL-encoded UTF-8."
        raise Refusal(400, "This form cannot be read", message) from None
    return {name: re.sub(r"\r\n?", "\n", value) for name, value in pairs}
