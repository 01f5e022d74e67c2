"""What the three models share: an SDK's client, and reading its replies."""

import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from .. import DefinitionError
from ..extend import require
from ._messages import Json

_CLIENTS = {"openai": "AsyncOpenAI", "anthropic": "AsyncAnthropic"}


class SdkModel:
    """A model behind one of the official SDKs."""

    _sdk_name: str

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
        timeout: float | None = None,
        stream: bool = True,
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
            request_options: Further arguments for the SDK's ``create``, such as ``temperature``.

        Raises:
            DefinitionError: `client` is given together with `base_url` or `api_key`.
            ModuleNotFoundError: The SDK is not installed.
        """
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

    def _is_official(self, base_url: str) -> bool:
        url = urlsplit(base_url)
        return (url.scheme, url.hostname) == ("https", f"api.{self._sdk_name}.com")

    def _http_client(self) -> Any:
        return self._sdk.DefaultAsyncHttpxClient(verify=_ssl_context(self._sdk_name))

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
        return {name: value for name, value in request.items() if value is not None}


@functools.cache
def _ssl_context(extra: str) -> Any:
    # Loading the certificates would block the event loop for some 50 ms on every request.
    return require("httpx2", extra).create_ssl_context()


def as_json(reply: Any) -> Json:
    """What the server sent, also where it breaks the SDK's types."""
    if not hasattr(reply, "to_dict"):
        raise ConnectionError(f"the server does not speak this API; it sent {reply!r:.200}")
    sent: Json = reply.to_dict(warnings=False)
    return sent


async def read_stream(stream: Any, on_chunk: Callable[[Json], Awaitable[None]]) -> None:
    async with stream:
        # `async for` would start a generator that nobody closes when `on_chunk` raises.
        while (chunk := await anext(stream, None)) is not None:
            await on_chunk(as_json(chunk))


def incomplete_stream_error() -> ConnectionError:
    return ConnectionError("the model's stream ended before its reply did")


def reached_token_limit(request: Json, output_tokens: int) -> bool:
    """Whether a reply reached the token limit, which may be vLLM's only sign of a cut-off call."""
    sent = {**request, **(request.get("extra_body") or {})}
    limits = map(sent.get, ("max_tokens", "max_completion_tokens", "max_output_tokens"))
    return any(isinstance(limit, int) and 0 < limit <= output_tokens for limit in limits)
