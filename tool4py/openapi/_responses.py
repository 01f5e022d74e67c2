"""Reading a response as a call's result."""

import contextlib
import json
import re
from collections.abc import Collection
from decimal import Decimal
from http import HTTPStatus
from typing import Any

import attrs

from tool4py import Audio, Failure, File, Image, Text, ToolCall, ToolResult
from tool4py.extend import failure, redact, success

from .._http import READ_METHODS, SHORTEST_SECRET, WebResponse
from ._operations import kind_of

_BODY_SHOWN = 1000
_PAGING = re.compile(
    r"link|location|content-range|.*(total|page|paging|pagination|cursor|continuation|has-?more).*"
    r"|(.*-)?(next|prev|previous)(-.*)?"
)
_MEDIA = {"image": Image, "audio": Audio}
_NOT_TEXT = re.compile(r"(image|audio|video|font)/(?!svg).*|application/(pdf|zip|gzip)")


def read_response(
    call: ToolCall,
    method: str,
    response: WebResponse,
    documented: Collection[str],
    secrets: Collection[str],
) -> ToolResult:
    """The result's data is the body. Its text also has any unusual status, and paging headers.

    Args:
        documented: The names of the headers that the document lists for a success, in lower case.
        secrets: What to redact before an error's body is cut, which could split a secret.
    """
    if not 200 <= response.status < 300:
        return failure(call, _failure(method, response, secrets))
    # A session cookie is as good as the credential that earned it.
    headers = {name: value for name, value in response.headers.items() if name != "set-cookie"}
    if method in ("HEAD", "OPTIONS") and not response.body:
        return success(call, headers)
    lines = [] if response.status == 200 and response.body else [f"HTTP {_status(response)}"]
    lines += [f"{k}: {v}" for k, v in headers.items() if k in documented or _PAGING.fullmatch(k)]
    value = _value(response, secrets) if response.body else None
    if isinstance(value, Image | Audio | File):
        return success(call, [Text("\n".join(lines)), value] if lines else value)
    result = success(call, value)
    # The headers come first, since the middle of a long text is truncated.
    parts = ["\n".join(lines), result.text if response.body else ""]
    return attrs.evolve(result, text="\n\n".join(filter(None, parts)))


def _value(response: WebResponse, secrets: Collection[str]) -> Any:
    media_type = response.media_type or "application/octet-stream"
    text = None if _NOT_TEXT.fullmatch(media_type) else response.text()
    if text is None or "\0" in text:
        body = response.body
        # A toolkit redacts only text, and a file may be text in a charset that it does not state.
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= SHORTEST_SECRET:
                body = body.replace(secret.encode(), b"[redacted]")
        return _MEDIA.get(media_type.partition("/")[0], File)(body, media_type)
    if kind_of(media_type) == "json":
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text, parse_float=_exact_number, parse_constant=str)
    return text


def _exact_number(text: str) -> float | str:
    """A number as a float, or as its own digits if a float would change it."""
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else text


def _failure(method: str, response: WebResponse, secrets: Collection[str]) -> Failure:
    status, lines = response.status, [f"The server answered {_status(response)}."]
    if status < 400 and "location" in response.headers:
        lines.append(f"Its redirect to {response.headers['location']} was not followed.")
    if wait := response.headers.get("retry-after"):
        lines.append(f"Retry-After: {wait}")
    if (text := response.text()) is None:
        text = response.body.decode(errors="replace")
    if text:
        text = redact(list(secrets), text.strip())
        lines.append(text[:_BODY_SHOWN] + "…" * (len(text) > _BODY_SHOWN))
    advice = None
    if method not in READ_METHODS and 400 <= status < 500:
        advice = "The server refused the request, so nothing should have changed."
    elif method not in READ_METHODS:
        advice = "The change may have been made. Check that before you repeat it."
    return Failure("http_error", "\n".join(lines), advice)


def _status(response: WebResponse) -> str:
    with contextlib.suppress(ValueError):
        return f"{response.status} {HTTPStatus(response.status).phrase}"
    return str(response.status)
