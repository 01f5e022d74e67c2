"""Temporal's client, and the event loop that it lives on.

The SDK needs asyncio. On a loop of its own it serves trio too, and a tool that blocks the user's
loop cannot stop a worker's heartbeats.
"""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from temporalio.client import Client
from temporalio.envconfig import ClientConfig

from .. import DefinitionError
from ..extend import run_on_asyncio

_T = TypeVar("_T")


async def on_sdk_loop(function: Callable[[], Awaitable[_T]]) -> _T:
    return await run_on_asyncio("temporal", function)


async def as_client(server: str | Client) -> Client:
    """The client itself, or a new one for the address, with Temporal's own settings."""
    if isinstance(server, Client):
        return server
    if not isinstance(server, str):
        raise DefinitionError(f"give Temporal's address as 'host:port', or a Client: {server!r}")
    settings = ClientConfig.load_client_connect_config()
    settings["target_host"] = server
    try:
        return await on_sdk_loop(lambda: Client.connect(**settings))
    except (RuntimeError, ValueError) as error:
        raise ConnectionError(f"cannot connect to Temporal at {server}: {error}") from None
