"""`load_api`: choosing a document's operations, and grouping their tools into skills."""

import functools
import math
import os
import re
import ssl
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import attrs

from tool4py import DefinitionError, Skill
from tool4py.extend import require

from .._http import WebClient
from ._document import Document, Unsupported, read_document
from ._fields import ArgumentsBuilder
from ._operations import Operation, operations_of, text
from ._requests import Endpoint
from ._schemas import Converter
from ._security import Credential, Security, Slot
from ._tool import OperationTool, accept_header

_MAX_NODES_IN_ALL = 1_000_000
_ANY_NETWORK = ("0.0.0.0/0", "::/0")
_NAMES_SHOWN = 8


def load_api(
    document: Mapping[str, Any] | str | os.PathLike[str],
    *,
    base_url: str | None = None,
    credentials: Mapping[str, str | tuple[str, str]] | None = None,
    tags: Collection[str] | None = None,
    operations: Collection[str] | None = None,
    requires_approval: bool = True,
    max_bytes: int = 2_000_000,
    time_limit: float = 30,
    ssl_context: ssl.SSLContext | None = None,
) -> list[Skill]:
    """Make a tool of each operation in an OpenAPI document.

    Args:
        document: A document of Swagger 2.0, OpenAPI 3.0 or 3.1: a dict, or the path of a JSON or
            YAML file. Nothing that it refers to is fetched.
        base_url: Where requests go, in place of the document's server. If it has no path, and the
            document's server is only a path, that path is added. Without it, requests go to the
            document's server, which must then have a public address.
        credentials: The secrets, each under the name of its security scheme, or of a parameter.
            Basic authentication takes ``(user, password)``. If the document has no scheme,
            ``Authorization`` names that header. They need `base_url`.
        tags: Keep only the operations that have one of these tags.
        operations: Keep only these operations. Each is an ``operationId``, or is written as
            ``"GET /pets/{id}"``. With `tags` too, an operation must pass both filters.
        requires_approval: Whether methods other than GET and HEAD wait for approval. To decide for
            single tools, set ``requires_approval`` on those in `Skill.tools`.
        max_bytes: The largest response, after decompression.
        time_limit: The seconds that a request may take in all.
        ssl_context: For a private certificate authority, or a client's certificate.

    Returns:
        A skill for each tag, and one for the operations that have none. An operation belongs to its
        first tag. One that cannot be expressed is left out, with its cause in `Skill.warnings`.

    Raises:
        DefinitionError: The document cannot be read, passes a limit or has no usable operation; or
            an argument names something that it lacks; or `base_url` is needed.
        ModuleNotFoundError: The ``openapi`` extra is not installed.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.openapi import load_api
        >>> remove = {"operationId": "remove_pet", "summary": "Remove a pet.", "tags": ["pets"]}
        >>> document = {"openapi": "3.1.0", "paths": {"/pets/{id}": {"delete": remove}}}
        >>> toolkit = Toolkit(load_api(document, base_url="https://pets.example.com"))
        >>> toolkit.sync.call("remove_pet", {"id": "7"}).suspension.kind
        'approval'
    """
    require("httpx2", "openapi")
    require("webencodings", "openapi")
    _check_settings(base_url, credentials, requires_approval, tags, operations)
    source, general = read_document(document), list[str]()
    try:
        found = list(operations_of(source, general.append))
        security = Security(source, found, credentials or {})
    except Unsupported as cause:
        raise DefinitionError(f"the document cannot be read: {cause}") from None
    general += [
        f"no operation asks for the credential {name!r}, so it is never sent"
        for name in security.unused()
    ]
    # The host has chosen its own base URL, but a document's could lead into the host's network.
    client = functools.partial(
        WebClient,
        origins=None,
        networks=_ANY_NETWORK if base_url else (),
        credentials={},
        max_bytes=max_bytes,
        time_limit=time_limit,
        ssl_context=ssl_context,
    )
    maker = _ToolMaker(source, security, base_url, functools.cache(client), requires_approval)
    groups: dict[str, _Group] = {}
    for name, operation in _selected(_named(found), tags, operations).items():
        tag = next((tag for tag in operation.tags if tags is None or tag in tags), "")
        group = groups.setdefault(tag, _Group(warnings=[] if groups else general))
        try:
            group.tools.append(maker.make(name, operation, group.warnings.append))
        except Unsupported as cause:
            group.warnings.append(f"{operation.label} was left out: {cause}")
        except RecursionError:
            group.warnings.append(f"{operation.label} was left out: it is nested too deeply")
    source.steps_left = math.inf  # Each call reads it again, for as long as the tools live.
    if not any(group.tools for group in groups.values()):
        causes = [each for group in groups.values() for each in group.warnings] or general
        raise DefinitionError("; ".join(["the document has no operation to use", *causes[:3]]))
    return [_skill(source, tag, group, groups.keys()) for tag, group in groups.items()]


@attrs.define
class _Group:
    tools: list[OperationTool] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)


class _ToolMaker:
    """Makes the tools of one document."""

    def __init__(
        self,
        document: Document,
        security: Security,
        base_url: str | None,
        client: Callable[[], WebClient],
        requires_approval: bool,
    ) -> None:
        self._security = security
        self._base_url = base_url
        self._arguments = ArgumentsBuilder(document)
        self._nodes = 0
        self._make_tool = functools.partial(
            OperationTool,
            client=client,
            responses=Converter(document, "response"),
            secrets=security.secrets,
            requires_approval=requires_approval,
        )

    def make(self, name: str, operation: Operation, warn: Callable[[str], None]) -> OperationTool:
        if {".", ".."} & set(re.split(r"[/?#]", operation.path)):
            raise Unsupported("its path has . or .. as a segment")
        body, hidden = operation.body(), self._security.hidden(operation)
        arguments = self._arguments.build(
            operation, operation.parameters(), body, lambda *slot: Slot(*slot) in hidden
        )
        self._nodes += arguments.facts.nodes
        if self._nodes > _MAX_NODES_IN_ALL:
            raise DefinitionError(
                f"the document's tools have more than {_MAX_NODES_IN_ALL:,} parts of schemas in "
                "all; choose some of them with tags= or operations="
            )
        endpoint = Endpoint(
            method=operation.method,
            base_url=self._url_of(operation, arguments.facts.warnings),
            path=operation.path,
            fields=arguments.fields,
            body=body,
            credentials=self._security.sent(operation),
            hidden=frozenset([*hidden, *self._security.slots]),
            accept=accept_header(operation),
        )
        for warning in arguments.facts.warnings:
            warn(f"{operation.label}: {warning}")
        return self._make_tool(name, operation, arguments.schema, endpoint)

    def _url_of(self, operation: Operation, warnings: dict[str, None]) -> str:
        server = operation.server()
        if self._base_url is None:
            if not _is_base_url(server):
                raise DefinitionError("the document names no complete server URL; pass base_url=")
            return server.rstrip("/")
        usual = attrs.evolve(operation, source={}, path_item={}).server()
        if usual and server != usual and not operation.document.is_swagger:
            warnings[f"the document sends it to {server}, but it goes to base_url"] = None
        is_path = re.fullmatch(r"(/[\w~-][\w.~-]*)*/?", server)
        path = server if is_path and not urlsplit(self._base_url).path else ""
        return (self._base_url + path).rstrip("/")


def _check_settings(
    base_url: str | None,
    credentials: Mapping[str, Credential] | None,
    requires_approval: object,
    *filters: Collection[str] | None,
) -> None:
    if base_url is not None and not _is_base_url(base_url):
        # It is not quoted, since it may hold a password.
        raise DefinitionError(
            "base_url must be like https://api.example.com/v1, with no user name or query"
        )
    if not isinstance(credentials, Mapping | None):
        raise DefinitionError("credentials= takes a dict of secrets, by their schemes' names")
    if credentials and base_url is None:
        raise DefinitionError(
            "credentials need base_url=, so that the document cannot choose where they are sent"
        )
    if not isinstance(requires_approval, bool):
        raise DefinitionError(
            "requires_approval must be True or False; for single tools, set it on those in "
            "skill.tools"
        )
    if any(isinstance(each, str) for each in filters):
        raise DefinitionError('tags= and operations= take lists; pass a list: tags=["pets"]')


def _is_base_url(url: object) -> bool:
    return isinstance(url, str) and bool(re.fullmatch(r"https?://[^/?#@{}\s]+(/[^?#{}\s]*)?", url))


def _named(operations: Sequence[Operation]) -> dict[str, Operation]:
    """Each operation under its tool's name, which no filter changes."""
    named: dict[str, Operation] = {}
    ids = {operation.id for operation in operations}
    for operation in operations:
        made_up = "_".join(
            re.findall(r"[A-Za-z0-9]+", f"{operation.method.lower()} {operation.path}")
        )
        name = stem = operation.id if operation.id and operation.id not in named else made_up
        number = 1
        while name in named or (name != operation.id and name in ids):
            name = f"{stem}_{(number := number + 1)}"
        named[name] = operation
    return named


def _selected(
    named: dict[str, Operation], tags: Collection[str] | None, wanted: Collection[str] | None
) -> dict[str, Operation]:
    known_tags = list(dict.fromkeys(tag for each in named.values() for tag in each.tags))
    _refuse_unknown("tag", tags or (), known_tags)
    _refuse_unknown("operation", wanted or (), [*named, *(each.label for each in named.values())])
    return {
        name: each
        for name, each in named.items()
        if (tags is None or any(tag in tags for tag in each.tags))
        and (wanted is None or name in wanted or each.label in wanted)
    }


def _refuse_unknown(what: str, given: Collection[str], known: list[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        import difflib

        near = difflib.get_close_matches(str(unknown[0]), known, 5, 0) or ["none"]
        raise DefinitionError(
            f"the document has no {what} {unknown[0]!r}; the nearest are: {', '.join(near)}"
        )


def _skill(document: Document, tag: str, group: _Group, tags: Collection[str]) -> Skill:
    listed = document.root.get("tags")
    about = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
    stated = next((text(e.get("description")) for e in about if text(e.get("name")) == tag), "")
    names = [tool.name for tool in group.tools]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    summary = " ".join(stated.partition("\n\n")[0].split())
    description = summary or f"{document.title}: {', '.join(names[:_NAMES_SHOWN])}{more}"
    name = tag or document.title + " (other)" * (document.title in tags)
    return Skill(name, description[:1024], group.tools, warnings=group.warnings)
