"""The tool for one operation."""

import contextlib
import logging
from collections.abc import Callable, Collection
from typing import Any

from tool4py import Failure, ToolError
from tool4py.extend import (
    Completed,
    Interrupted,
    NotStarted,
    Outcome,
    OutputHint,
    RemoteRequest,
    RemoteTool,
    Suspended,
    declare_secrets,
    failure,
    redact,
)

from .._http import HEADER_VALUE, READ_METHODS, WebClient
from ._document import Json, Unsupported, as_object
from ._operations import JSON, Operation, kind_of
from ._requests import Endpoint, Request
from ._responses import read_response
from ._schemas import Converter, Facts
from ._styles import Unsendable

_NOT_SENT = ("request_failed", "invalid_url", "address_not_allowed")
_logger = logging.getLogger("tool4py")


class OperationTool(RemoteTool, OutputHint):
    """Sends each call as one request.

    Args:
        client: Gives the client that all of a document's tools share.
        responses: Converts the document's response schemas, if they are ever asked for.
    """

    def __init__(
        self,
        name: str,
        operation: Operation,
        parameters: Json,
        endpoint: Endpoint,
        *,
        client: Callable[[], WebClient],
        responses: Converter,
        secrets: Collection[str],
        requires_approval: bool,
    ) -> None:
        reads = operation.method in READ_METHODS
        super().__init__(
            name,
            operation.description,
            parameters,
            self._send,
            check_approval=self._check,
            worker=False,
            read_only=reads,
            requires_approval=requires_approval and not reads,
        )
        self._operation = operation
        self._endpoint = endpoint
        self._client = client
        self._responses = responses
        self._secrets = secrets
        declare_secrets(self, *secrets)

    def output_hint(self) -> dict[str, Any] | None:
        """The schema that the document gives for a success, if every success is JSON."""
        facts, schemas = Facts(), []
        with contextlib.suppress(Unsupported, RecursionError):
            for response in self._operation.successes():
                content = as_object(response.get("content") or {}, "'content'")
                media = next((v for k, v in content.items() if kind_of(k) == "json"), None)
                if content and media is None:
                    return None
                source = as_object(media or {}, "a response").get("schema", {})
                schemas.append(
                    self._responses.convert(source, facts) if content else {"type": "null"}
                )
            distinct = [each for n, each in enumerate(schemas) if each not in schemas[:n]]
            if self._operation.method == "HEAD" or distinct == [{"type": "null"}] or {} in distinct:
                return None
            schema = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
            definitions = self._responses.definitions(facts)
            return {**schema, "$defs": definitions} if definitions else schema
        return None

    async def _check(self, remote: RemoteRequest) -> None:
        self._request(remote)

    def _request(self, remote: RemoteRequest) -> Request:
        try:
            return self._endpoint.request(remote.call.arguments)
        except Unsendable as error:
            raise ToolError(f"Nothing was sent. {error}.", code="invalid_arguments") from None

    async def _send(self, remote: RemoteRequest) -> Outcome:
        call, method, client = remote.call, self._endpoint.method, self._client()
        try:
            request = self._request(remote)
            with client.deadline(method):
                response = await client.send(
                    method, request.url, request.headers, request.body, follow_redirects=False
                )
        except ToolError as error:
            return self._outcome_of(remote, error)
        documented = documented_headers(self._operation)
        return Completed(read_response(call, method, response, documented, self._secrets))

    def _outcome_of(self, remote: RemoteRequest, error: ToolError) -> Outcome:
        """What it means for a call's key and ticket that it got no response."""
        is_unsent = error.code in _NOT_SENT and self._endpoint.method not in READ_METHODS
        suggestion = "Nothing was sent." if is_unsent else error.suggestion
        result = failure(remote.call, Failure(error.code, error.message, suggestion))
        if error.code == "invalid_arguments" or is_unsent:
            return NotStarted(result)
        if error.code == "response_too_large":
            return Completed(result)
        if self.read_only or self.idempotent:
            return Interrupted(result)
        cause = redact(list(self._secrets), error.message)
        _logger.error("The call to %r was sent, and got no response: %s", self.name, cause)
        return Suspended("outcome_unknown")


def documented_headers(operation: Operation) -> set[str]:
    """The headers that the document lists for a success, apart from routine ones."""
    with contextlib.suppress(Unsupported):
        listed = (
            as_object(each.get("headers") or {}, "'headers'") for each in operation.successes()
        )
        names = {name.lower() for headers in listed for name in headers}
        return {name for name in names if not name.startswith(("access-control-", "content-"))}
    return set()


def accept_header(operation: Operation) -> str:
    """Ask for JSON where there is a choice. A broken list of responses only loses that choice."""
    with contextlib.suppress(Unsupported):
        contents = [
            as_object(each.get("content") or {}, "'content'") for each in operation.successes()
        ]
        types = [name for content in contents for name in content if HEADER_VALUE.fullmatch(name)]
        if types:
            first = min(types, key=lambda name: (name != JSON, kind_of(name) != "json"))
            return f"{first}, */*;q=0.1" if first != "*/*" else f"{JSON}, */*;q=0.1"
    return f"{JSON}, */*;q=0.1"
