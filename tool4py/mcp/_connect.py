"""Any MCP server's tools, as a skill."""

import contextlib
import shlex
import warnings
import weakref
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TYPE_CHECKING

from .. import DefinitionError, Skill
from ..extend import require

if TYPE_CHECKING:
    import httpx2

    from ._client.session import Endpoint
    from ._client.tools import Server

# A server does not refer to its skills, so an entry goes when its skill does.
_servers: "weakref.WeakKeyDictionary[Skill, Server]" = weakref.WeakKeyDictionary()


@contextlib.asynccontextmanager
async def connect(
    command_or_url: str | Sequence[str],
    *,
    name: str | None = None,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    auth: "httpx2.Auth | None" = None,
    timeout: float = 60,
    trust_annotations: bool = False,
    requires_approval: bool = False,
) -> AsyncIterator[Skill]:
    """Connect to an MCP server, and use its tools for as long as the block lasts.

    If the server dies or its session expires, the next call connects again. A call that may have
    reached the server is not sent again, unless its tool is read-only.

    Args:
        command_or_url: An ``http`` or ``https`` URL, or a command. No shell runs the command.
        name: The skill's name. The default is the server's name.
        env: Variables for the command, which inherits only a few, such as ``PATH``.
        headers: Headers to send with each HTTP request.
        auth: How to log in to a URL: any ``httpx2.Auth``, such as those of ``mcp.client.oauth``.
            It runs on a background asyncio loop.
        timeout: Seconds to connect, log in and list the tools. Calls have the toolkit's timeout.
        trust_annotations: Whether to believe a tool that says it is read-only or idempotent.
        requires_approval: Whether calls wait for approval. Those of a tool that is believed to be
            read-only do not.

    Yields:
        A skill with the server's tools, and with its instructions as the guide. A tool that cannot
        be used is left out with a warning, which is also in the skill's ``warnings``.

    Raises:
        ConnectionError: The server cannot be started or reached, refuses the login, or does not
            answer.
        DefinitionError: `command_or_url` is empty, `auth` is not an ``httpx2.Auth`` or comes with
            a command, or `requires_approval` is not a bool.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.mcp import connect
        >>> async def main():
        ...     async with connect("python server.py") as skill:
        ...         result = await Toolkit([skill]).call("echo", {"text": "Hello"})
    """
    require("mcp", "mcp")
    # These load the SDK and asyncio, which most commands can do without.
    from ._client.connection import Connection
    from ._client.tools import Server

    if not isinstance(requires_approval, bool):
        raise DefinitionError(
            "connect(): requires_approval must be True or False; for single tools, set it on "
            "those in skill.tools"
        )
    try:
        connection = Connection(_endpoint(command_or_url, env, headers, auth), timeout)
    except ValueError as error:  # A URL, a header or the quoting of a command is malformed.
        raise ConnectionError(f"cannot connect to the MCP server: {error}") from error
    try:
        server = Server(connection, name, bool(trust_annotations), requires_approval)
        yield await _read_skill(server, stacklevel=4)
    finally:
        await connection.close()


async def refresh(skill: Skill) -> Skill:
    """Read a connected server's tools again, for a server whose list changes.

    Args:
        skill: A skill that `connect` or `refresh` gave. It is not changed.

    Returns:
        A skill of the same name, with the tools that the server lists now. Any attribute that you
        have set on a tool, such as ``requires_approval``, is set on its successor too.

    Raises:
        ConnectionError: The server cannot be reached, does not answer within the ``timeout`` of
            `connect`, or that block has ended.
        DefinitionError: The skill is not an MCP server's.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.mcp import connect, refresh
        >>> async def main():
        ...     async with connect("python server.py") as skill:
        ...         toolkit = Toolkit([skill])
        ...         await toolkit.call("log_in")
        ...         toolkit.add(await refresh(skill), replace=True)
    """
    if not isinstance(skill, Skill) or skill not in _servers:
        raise DefinitionError("refresh() takes the very skill that connect() or refresh() gave")
    return await _read_skill(_servers[skill], stacklevel=3)


async def _read_skill(server: "Server", stacklevel: int) -> Skill:
    skill = await server.read_skill()
    _servers[skill] = server
    for fault in skill.warnings:
        warnings.warn(fault, stacklevel=stacklevel)
    return skill


def _endpoint(
    server: str | Sequence[str],
    env: Mapping[str, str] | None,
    headers: Mapping[str, str] | None,
    auth: "httpx2.Auth | None",
) -> "Endpoint":
    import httpx2

    from ._client.http import Url
    from ._client.stdio import Command

    if isinstance(server, str) and server.lower().startswith(("http://", "https://")):
        if not isinstance(auth, httpx2.Auth | None):
            raise DefinitionError(
                "connect(): auth must be an httpx2.Auth; for a token, pass "
                "mcp.client.oauth.BearerAuth(token)"
            )
        return Url(server, headers or {}, auth)
    words = shlex.split(server) if isinstance(server, str) else list(map(str, server or ()))
    if not words:
        raise DefinitionError("connect() was given an empty command; pass a command or a URL")
    if auth is not None:
        raise DefinitionError("connect(): auth is for a URL; give a command its keys in env=")
    return Command(words, env or {})
