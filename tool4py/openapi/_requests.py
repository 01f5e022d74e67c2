"""Writing a call as an HTTP request."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

import attrs

from .._http import HEADER_VALUE
from ._bodies import write_body
from ._fields import Field
from ._operations import VARIABLE, Body
from ._security import Slot
from ._styles import Unsendable, escape, escape_in_cookie, escape_in_query, write_pairs, write_text


@attrs.frozen(repr=False)
class Request:
    """A request, with its credentials."""

    method: str
    url: str
    headers: list[tuple[str, str]]
    body: bytes


@attrs.frozen(repr=False, kw_only=True)
class Endpoint:
    """All that is needed to write the requests of one operation.

    Attributes:
        path: The document's template, which may end in a fixed query.
        fields: Each argument, under the name that the model gives it.
        hidden: The places of credentials, which no argument may take.
    """

    method: str
    base_url: str
    path: str
    fields: Mapping[str, Field]
    body: Body | None
    credentials: Mapping[Slot, str]
    hidden: frozenset[Slot]
    accept: str

    def request(self, arguments: Mapping[str, Any]) -> Request:
        """Write valid arguments. Nothing that they leave out is sent, not even a default.

        Raises:
            Unsendable: An argument would not reach the server as it was meant.
        """
        path: dict[str, str] = {}
        pairs: dict[str, list[tuple[str, str]]] = {"query": [], "cookie": [], "header": []}
        in_body: dict[str, Any] = {}
        for key, field in self.fields.items():
            if key not in arguments:
                continue
            with _blaming(key):
                if field.location == "body":
                    in_body[field.name] = arguments[key]
                elif field.location == "path":
                    path[field.name] = _path_value(field, arguments[key])
                else:
                    pairs[field.location] += self._pairs(field, arguments[key])
        for (location, name), value in self.credentials.items():
            if location == "query":
                pairs[location].append((name, escape(value)))
            elif location != "form":
                pairs[location].append((name, value))

        headers = [("Accept", self.accept), *pairs["header"]]
        if cookies := pairs["cookie"]:
            headers.append(
                ("Cookie", "; ".join(f"{escape(name)}={text}" for name, text in cookies))
            )
        media_type, content = self._body(in_body)
        if media_type:
            headers.append(("Content-Type", media_type))
        return Request(self.method, self._url(path, pairs["query"]), headers, content)

    def _pairs(self, field: Field, value: object) -> list[tuple[str, str]]:
        if field.location == "header":
            text = write_text(field.name, value, field.style, str)
            if not HEADER_VALUE.fullmatch(text):
                raise Unsendable("a header must be one line of ASCII, with no space at its ends")
            return [(field.name, text)]
        encode = escape_in_cookie if field.location == "cookie" else escape_in_query(field.style)
        pairs = write_pairs(field.name, value, field.style, encode)
        others = [each for each in self.fields.values() if each.location == field.location]
        taken = {each.name for each in others} | {slot.name for slot in self.hidden} | {"_method"}
        # The keys of an exploded object stand beside the other parameters.
        if clashes := [key for key, _ in pairs if key != field.name and key in taken]:
            raise Unsendable(f"the key {clashes[0]!r} would be taken for another parameter")
        return pairs

    def _url(self, values: Mapping[str, str], query: list[tuple[str, str]]) -> str:
        # Some documents tell operations on one path apart by a fragment, which is never sent.
        template, _, fixed = self.path.partition("#")[0].partition("?")

        def filled(text: str, safe: str) -> str:
            pieces = enumerate(VARIABLE.split(text))
            return "".join(values[p] if n % 2 else quote(p, safe=safe) for n, p in pieces)

        path = filled(template, "/%:@!$&'()*+,;=")
        if {".", ".."} & set(path.split("/")):
            raise Unsendable("a segment of the path cannot be . or ..")
        parts = [filled(fixed, "%&=")] if fixed else []
        parts += [f"{escape(key)}={text}" for key, text in query]
        return f"{self.base_url}/{path.removeprefix('/')}" + (
            f"?{'&'.join(parts)}" if parts else ""
        )

    def _body(self, given: dict[str, Any]) -> tuple[str | None, bytes]:
        if self.body is None:
            return None, b""
        is_whole = "" in given
        value = given[""] if is_whole else given
        if self.body.kind in ("form", "multipart") and isinstance(value, dict):
            if clashes := [name for name in value if Slot("form", name) in self.hidden]:
                raise Unsendable(f"the key {clashes[0]!r} would be taken for a credential")
            value = value | {s.name: v for s, v in self.credentials.items() if s.location == "form"}
        if not (is_whole or value or self.body.required):
            return None, b""
        files = [field.name for field in self.fields.values() if field.is_file]
        with _blaming("the body"):
            return write_body(self.body, value, files)


def _path_value(field: Field, value: object) -> str:
    text = write_text(field.name, value, field.style, escape)
    if not text or value in ("", [], {}):
        raise Unsendable("a value in the path cannot be empty")
    # A server or a proxy may decode the slashes before it resolves the dots.
    if {".", ".."} & {part.partition("%3B")[0] for part in re.split("%2F|%5C", text)}:
        raise Unsendable("a value in the path cannot be . or .., or have them between slashes")
    return text


@contextlib.contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except Unsendable as error:
        raise Unsendable(f"{what}: {error}") from None
