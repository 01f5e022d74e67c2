"""Credentials: which parameters stand for them, and where each one is sent."""

import base64
import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tool4py import DefinitionError

from .._http import HEADER_NAME, HEADER_VALUE
from ._document import Document, Json, Unsupported, as_list, as_object
from ._operations import Operation, text

Credential = str | tuple[str, str]

_NO_PASSWORD = ("", "x", "X", "api_token", "x-oauth-basic")
_ABOUT_ACCESS = re.compile(r"(?i)\b(auth\w*|access|bearer|api|oauth)\W+token")


class Slot(NamedTuple):
    """A place in a request: ``header``, ``query``, ``cookie`` or ``form``, and a name there."""

    location: str
    name: str

    def is_same(self, other: "Slot") -> bool:
        if self.location == other.location == "header":
            return self.name.lower() == other.name.lower()
        return self == other


_AUTHORIZATION = Slot("header", "Authorization")


class Security:
    """A document's security schemes, with the host's credentials for them.

    Attributes:
        slots: Where the schemes put their credentials.
        secrets: Each form in which a server could echo a credential.

    Raises:
        DefinitionError: A credential is for no scheme or parameter, or cannot be sent.
    """

    def __init__(
        self,
        document: Document,
        operations: Sequence[Operation],
        credentials: Mapping[str, Credential],
    ) -> None:
        self._document = document
        self._schemes = _schemes_of(document)
        self.slots = [_AUTHORIZATION, *map(_slot_of, self._schemes.values())]
        self._is_stated = "security" in document.root or any(
            "security" in operation.source for operation in operations
        )
        self._operations = operations
        self._given = list(credentials)
        listed = [_slots_of(operation) for operation in operations]
        self._is_token_common = sum(
            any(slot.name == "token" for slot in slots) for slots in listed
        ) > max(len(operations) / 2, 2)
        self._by_scheme: dict[str, tuple[Slot, str]] = {}
        self._by_parameter: dict[str, str] = {}
        self._everywhere: list[tuple[Slot, str]] = []
        self.secrets: set[str] = set()
        names = {slot.name for slots in listed for slot in slots}
        for name, credential in credentials.items():
            self._add(name, credential, names)

    def hidden(self, operation: Operation) -> list[Slot]:
        """The parameters of an operation that are credentials, whether or not any was given."""
        kinds = {
            _kind_of(self._schemes.get(name, {}))
            for each in self._options(operation)
            for name in each
        }
        return [
            slot
            for slot, description in _slots_of(operation).items()
            if slot.name in self._by_parameter
            or any(map(slot.is_same, self.slots))
            or ("bearer" in kinds and self._is_bearer_token(slot.name, description))
        ]

    def sent(self, operation: Operation) -> dict[Slot, str]:
        """The credentials that go with an operation's requests."""
        options = self._options(operation)
        met = [each for each in options if all(name in self._by_scheme for name in each)]
        # A part of what is asked for gets the server's own word on what is missing.
        names = [name for each in (met if any(met) else options) for name in each]
        found = [self._by_scheme[name] for name in names if name in self._by_scheme]
        for listed in _slots_of(operation):
            found += [each for each in self._by_scheme.values() if listed.is_same(each[0])]
            if listed.name in self._by_parameter:
                found.append((listed, self._by_parameter[listed.name]))
        sent: dict[Slot, str] = {}
        for slot, value in found + self._everywhere:
            if not any(map(slot.is_same, sent)):
                sent[slot] = value
        return sent

    def unused(self) -> list[str]:
        """The schemes that have a credential, which no operation of the document asks for."""
        waiting = {name: self._by_scheme[name] for name in self._given if name in self._by_scheme}
        for operation in self._operations:
            if waiting:
                with contextlib.suppress(Unsupported):
                    sent = self.sent(operation).values()
                    waiting = {name: each for name, each in waiting.items() if each[1] not in sent}
        return list(waiting)

    def _options(self, operation: Operation) -> list[Json]:
        """The sets of schemes of which an operation needs one."""
        if not self._is_stated:
            return [{name: []} for name in self._schemes]
        stated = operation.source.get("security", self._document.root.get("security"))
        return [as_object(each, "a security requirement") for each in as_list(stated, "'security'")]

    def _is_bearer_token(self, name: str, description: str) -> bool:
        """A bare ``token`` may also be a cursor, so the document must show that it is not."""
        is_shown = self._is_token_common or _ABOUT_ACCESS.search(description)
        return name == "access_token" or (name == "token" and bool(is_shown))

    def _add(self, name: str, credential: Credential, parameters: set[str]) -> None:
        by_key = [own for own, scheme in self._schemes.items() if scheme.get("name") == name]
        schemes = [name] if name in self._schemes else by_key
        # Many documents, GitHub's among them, do not say how to authenticate.
        is_header = not self._schemes and name not in parameters and name == _AUTHORIZATION.name
        if not (schemes or is_header or name in parameters):
            known = ", ".join(map(repr, self._schemes)) or "none, so name it 'Authorization'"
            raise DefinitionError(
                f"the credential {name!r} names no security scheme and no parameter of this "
                f"document; its schemes are: {known}"
            )
        for scheme in (self._schemes[each] for each in schemes):
            if _kind_of(scheme) is None or not HEADER_NAME.fullmatch(_slot_of(scheme).name):
                raise DefinitionError(f"the security scheme {name!r} is not one that can be sent")
        is_basic = any(_kind_of(self._schemes[each]) == "basic" for each in schemes)
        value = self._basic(name, credential) if is_basic else credential
        if not (isinstance(value, str) and value and HEADER_VALUE.fullmatch(value)):
            raise DefinitionError(
                f"the credential {name!r} must be one line of ASCII text, and not empty; look for "
                "a line break or a space at its end"
            )
        # The last word of "token abc" is a secret by itself.
        self.secrets |= {value, value.split()[-1]}
        for each in schemes:
            kind = _kind_of(self._schemes[each]) or ""
            has_prefix = kind == "key" or value.lower().startswith(f"{kind} ")
            written = value if has_prefix else f"{kind.capitalize()} {value}"
            self._by_scheme[each] = _slot_of(self._schemes[each]), written
        if is_header:
            self._everywhere.append((_AUTHORIZATION, value))
        elif not schemes:
            self._by_parameter[name] = value

    def _basic(self, name: str, credential: Credential) -> str:
        pair = credential.split(":", 1) if isinstance(credential, str) else credential
        if not (isinstance(pair, list | tuple) and [type(each) for each in pair] == [str, str]):
            raise DefinitionError(
                f"the credential {name!r} is for basic authentication; give (user, password)"
            )
        # Some APIs take a key as the user's name, with no password or a fixed one.
        self.secrets.add(pair[0] if pair[1] in _NO_PASSWORD else pair[1])
        return base64.b64encode(":".join(pair).encode()).decode()


def _schemes_of(document: Document) -> dict[str, Json]:
    root = document.root
    components = as_object(root.get("components") or {}, "'components'")
    listed = root.get("securityDefinitions") or components.get("securitySchemes") or {}
    schemes: dict[str, Json] = {}
    for name, scheme in as_object(listed, "the list of security schemes").items():
        schemes[name] = {}
        with contextlib.suppress(Unsupported):  # A credential for it is then refused.
            schemes[name] = document.resolved(scheme, "a security scheme")
    return schemes


def _kind_of(scheme: Json) -> str | None:
    """``key``, or the word before the value in ``Authorization``. `None` if it is not supported."""
    kind = text(
        scheme.get("scheme") if scheme.get("type") == "http" else scheme.get("type")
    ).lower()
    if kind == "apikey":
        return "key" if scheme.get("in") in ("header", "query", "cookie") else None
    if kind in ("oauth2", "openidconnect"):
        return "bearer"
    return kind if kind in ("basic", "bearer", "token") else None


def _slot_of(scheme: Json) -> Slot:
    is_key = _kind_of(scheme) == "key"
    return Slot(scheme["in"], text(scheme.get("name"))) if is_key else _AUTHORIZATION


def _slots_of(operation: Operation) -> dict[Slot, str]:
    """The parameters of an operation that could be credentials, each with its description."""
    slots = {}
    with contextlib.suppress(Unsupported):  # The operation is then left out anyway.
        for each in operation.parameters():
            if each.location != "path":
                slots[Slot(each.location, each.name)] = each.description
        if (body := operation.body()) and body.kind in ("form", "multipart"):
            fields = operation.document.resolved(body.schema, "a schema").get("properties") or {}
            for name, field in as_object(fields, "'properties'").items():
                operation.document.spend(1)
                slots[Slot("form", name)] = text(
                    isinstance(field, dict) and field.get("description")
                )
    return slots
