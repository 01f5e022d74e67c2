"""What the three models share: an SDK's client, and reading its replies."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from typing import Any
from urllib.parse import urlsplit

from .. import Audio, DefinitionError, Dialect, File, Image, Text
from ..extend import is_good_stop, require, write_user_message
from ._messages import Json, encodable
from ._model import Emit, Event, is_first_step

_CLIENTS = {"openai": "AsyncOpenAI", "anthropic": "AsyncAnthropic"}
# OpenAI sends these with HTTP 429, like a rate limit, but waiting does not help.
_QUOTA_ERRORS = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "api_key_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
)


class SdkModel:
    """A model behind one of the official SDKs."""

    dialect: Dialect | str
    _sdk_name: str
    _token_limit_reason: str

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
        timeout: float | None = None,
        stream: bool = True,
        good_stop_reasons: Collection[str] = (),
        **request_options: Any,
    ) -> None:
        """Set up the model. No request is made yet.

        Args:
            model: The provider's name for the model.
            base_url: Another server that speaks this API. It is never sent the environment's key.
            api_key: The key. For the provider's own server, the default is the environment's.
            client: The SDK's async client, in place of `base_url` and `api_key`. You close it.
            timeout: Seconds that the server may stay silent. The default is the client's, 600.
            stream: Whether to stream each reply, so that events come as the model writes.
            good_stop_reasons: This server's own words for a reply that ended well. No call runs
                after a stop reason that is neither one of these nor a usual one.
            request_options: Further arguments for the SDK's ``create``, such as ``temperature``.

        Raises:
            DefinitionError: `client` is given together with `base_url` or `api_key`, or
                `good_stop_reasons` is one string.
            ModuleNotFoundError: The SDK is not installed.
        """
        is_good_stop(None, good_stop_reasons)  # A mistake in it raises now, and not in a request.
        self._good_stop_reasons = tuple(good_stop_reasons)
        self._sdk = require(self._sdk_name, self._sdk_name)
        self._owns_client = client is None
        if client is None:
            headers: Json = {}
            if base_url and not self._is_official(base_url):
                # Given no key, the SDK would send the one that is meant for its own host.
                api_key = api_key or "none"
                if self._sdk_name == "openai":
                    headers = dict.fromkeys(
                        ["OpenAI-Organization", "OpenAI-Project"], self._sdk.omit
                    )
            client_class = getattr(self._sdk, _CLIENTS[self._sdk_name])
            client = client_class(
                base_url=base_url or None,
                api_key=api_key or None,
                default_headers=headers,
                http_client=self._http_client(),
            )
        elif base_url or api_key:
            raise DefinitionError(
                "base_url and api_key cannot be combined with client; set them on the client"
            )
        self._model = model
        self._client = client if timeout is None else client.with_options(timeout=timeout)
        self._stream = stream
        self._options = request_options

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._model!r})"

    def user_message(self, content: Sequence[Text | Image | Audio | File], /) -> Any:
        """Write a user message in the provider's format.

        Args:
            content: The message's text and attachments, in order.

        Returns:
            The message, made of JSON values.

        Raises:
            DefinitionError: The provider does not take an attachment, or not one so large.
        """
        return encodable(write_user_message(content, self.dialect))

    def _is_official(self, base_url: str) -> bool:
        url = urlsplit(base_url)
        return (url.scheme, url.hostname) == ("https", f"api.{self._sdk_name}.com")

    def _http_client(self) -> Any:
        return self._sdk.DefaultAsyncHttpxClient(
            verify=_ssl_context(self._sdk_name), event_hooks={"response": [_stop_if_out_of_quota]}
        )

    @contextlib.asynccontextmanager
    async def _connect(self) -> AsyncIterator[Any]:
        if not self._owns_client:
            yield self._client
            return
        # A pooled connection belongs to one event loop, and the next request may be on another.
        async with self._http_client() as http:
            yield self._client.with_options(http_client=http)

    def _request(self, tools: list[Any], **defaults: Any) -> Json:
        """The arguments for ``create``. An option of None removes a default."""
        request = {**defaults, **self._options, "model": self._model, "stream": self._stream}
        request["tools"] = [*tools, *(self._options.get("tools") or ())]
        if not request["tools"]:
            # Providers refuse an empty list, and options about tools when there are none.
            request |= dict.fromkeys(("tools", "tool_choice", "parallel_tool_calls"))
        request = {name: value for name, value in request.items() if value is not None}
        return request if is_first_step.get() else without_forced_choice(request)

    def _stop_reason(self, sent: str | None, request: Json, output_tokens: int) -> str | None:
        """The stop reason to go by. vLLM's only sign of a cut may be that the limit is used up."""
        if sent == "incomplete_stream":
            raise ConnectionError("the model's stream ended before its reply did")
        options = {**request, **(request.get("extra_body") or {})}
        limits = map(options.get, ("max_tokens", "max_completion_tokens", "max_output_tokens"))
        used_up = any(isinstance(limit, int) and 0 < limit <= output_tokens for limit in limits)
        hides_a_cut = used_up and is_good_stop(sent, self._good_stop_reasons)
        return self._token_limit_reason if hides_a_cut else sent


@functools.cache
def _ssl_context(extra: str) -> Any:
    # Loading the certificates would block the event loop for some 50 ms on every request.
    return require("httpx2", extra).create_ssl_context()


async def _stop_if_out_of_quota(response: Any) -> None:
    """The SDKs retry every 429, unless the reply has this header."""
    # DashScope also says insufficient_quota for its limit of tokens a minute.
    if response.status_code != 429 or response.url.host.endswith(".aliyuncs.com"):
        return
    await response.aread()
    with contextlib.suppress(ValueError):
        match response.json():
            case {"error": dict(error)} | dict(error):
                if error.get("code") in _QUOTA_ERRORS or error.get("type") in _QUOTA_ERRORS:
                    response.headers.setdefault("x-should-retry", "false")


def as_json(reply: Any) -> Json:
    """What the server sent, also where it breaks the SDK's types."""
    if not hasattr(reply, "to_dict"):
        raise ConnectionError(f"the server does not speak this API; it sent {reply!r:.200}")
    sent: Json = reply.to_dict(warnings=False)
    return sent


async def read_stream(
    stream: Any, events_of: Callable[[Json], Iterable[Event]], emit: Emit
) -> list[Any]:
    """Collect a stream's chunks, and emit their text and thinking as they come."""
    chunks = []
    async with stream:
        # `async for` would start a generator that nobody closes when `emit` raises.
        while (chunk := await anext(stream, None)) is not None:
            chunks.append(as_json(chunk))
            for event in events_of(chunks[-1]):
                await emit(event)
    return chunks


def without_forced_choice(request: Json) -> Json:
    """A request that lets the model answer. Forced in every step, it would call for ever."""
    if isinstance(body := request.get("extra_body"), dict):
        request = {**request, "extra_body": without_forced_choice(body)}
    match choice := request.get("tool_choice"):
        case None | "auto" | "none" | {"type": "auto" | "none"}:
            return request
        case {"type": "allowed_tools", "allowed_tools": allowed}:
            free: Any = {**choice, "allowed_tools": {**allowed, "mode": "auto"}}
        case {"type": "allowed_tools"}:
            free = {**choice, "mode": "auto"}
        case {"type": "any" | "tool"}:
            free = {key: choice[key] for key in choice if key != "name"} | {"type": "auto"}
        case _:
            free = "auto"
    return {**request, "tool_choice": free}
