"""Finding the secrets among a server's settings, so that no error shows them."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2

_SECRET_NAME = re.compile(r"(?i)auth|token|key|secret|passw|cookie|credential|sig")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_ASSIGNMENT = re.compile(r"([\w-]+)(?:=|: )([^&]+)")
# A part of a URL or a header of this length is taken for a secret, whatever its name.
_LONG = 20
# A shorter secret may match by chance.
SHORTEST = 8


def secrets_of_url(url: str, headers: Mapping[str, str]) -> list[str]:
    parts = urlsplit(url)
    values = [
        ("password", unquote(parts.password or parts.username or "")),
        ("user", unquote(parts.username or "")),
        *(("path", unquote(segment)) for segment in parts.path.split("/")),
        *parse_qsl(parts.query),
        *httpx2.Headers(headers).items(),
    ]
    return _named_as_secrets(
        ("secret" if len(value) >= _LONG else name, value) for name, value in values
    )


def secrets_of_command(words: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Length is no sign here: a command's long values are mostly paths, which its errors need."""
    values = [(name, str(value)) for name, value in env.items()]
    texts = [*words, *(value for _, value in values)]
    values += [
        (flag, value)
        for flag, value in itertools.pairwise(words)
        if flag.startswith("-") and "=" not in flag and not value.startswith("-")
    ]
    for text in texts:
        values += _ASSIGNMENT.findall(text)
        values += [("password", unquote(found)) for found in _URL_PASSWORD.findall(text)]
    return _named_as_secrets(values)


def secrets_of_request(request: httpx2.Request) -> list[str]:
    """The secrets of a request as it is sent, with any that `auth` has added."""
    # The protocol's own headers hold arguments.
    headers = [each for each in request.headers.items() if not each[0].startswith("mcp-")]
    found = _named_as_secrets([*headers, *request.url.params.multi_items()])
    return [secret for secret in found if len(secret) >= SHORTEST]


def _named_as_secrets(values: Iterable[tuple[str, str]]) -> list[str]:
    """Each value whose name suggests a secret, also without a scheme such as ``Bearer``."""
    return [
        secret
        for name, value in values
        if _SECRET_NAME.search(name)
        for secret in (value, value.rpartition(" ")[2])
        if secret
    ]
