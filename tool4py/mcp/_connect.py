"""Any MCP server's tools, as a skill."""

import base64
import contextlib
import functools
import json
import re
import shlex
import warnings
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import Audio, DefinitionError, File, Image, SchemaTool, Skill, Text, ToolError, Toolkit
from ..extend import require

if TYPE_CHECKING:
    from ._connection import Connection


@contextlib.asynccontextmanager
async def connect(
    command_or_url: str | Sequence[str],
    *,
    name: str | None = None,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = 60,
    trust_annotations: bool = False,
) -> AsyncIterator[Skill]:
    """Connect to an MCP server, and use its tools for as long as the block lasts.

    Args:
        command_or_url: An ``http`` or ``https`` URL, or a command. No shell runs the command.
        name: The skill's name. The default is the server's name.
        env: Variables for the command, which inherits only a few, such as ``PATH``.
        headers: Headers to send with each HTTP request.
        timeout: Seconds to connect and list the tools. Calls have the toolkit's timeout.
        trust_annotations: Whether to believe a tool that says it is read-only or idempotent.

    Yields:
        A skill with the server's tools, and with its instructions as the guide.

    Raises:
        ConnectionError: The server cannot be started or reached, or does not answer.
        DefinitionError: `command_or_url` is empty.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.mcp import connect
        >>> async def main():
        ...     async with connect("python server.py") as skill:
        ...         result = await Toolkit([skill]).call("echo", {"text": "Hello"})
    """
    import anyio

    from ._connection import Connection  # It loads asyncio, which most commands can do without.

    require("mcp", "mcp")
    if not command_or_url:
        raise DefinitionError("connect() was given an empty command; pass a command or a URL")
    connection = Connection(functools.partial(_open_client, command_or_url, env, headers))
    try:
        try:
            with anyio.fail_after(timeout):
                server, guide, listed = await connection.request(_describe_server)
        except Exception as error:
            cause = f"no answer in {timeout:g} s" if type(error) is TimeoutError else error
            raise ConnectionError(f"cannot connect to the MCP server: {cause}") from error
        tools = _valid_tools([_as_tool(connection, tool, trust_annotations) for tool in listed])
        name = name or getattr(server, "name", "").strip() or "mcp"
        description = getattr(server, "description", None) or f"The tools of the {name} server"
        yield Skill(name, description, tools, guide=guide or "")
    finally:
        await connection.close()


@contextlib.asynccontextmanager
async def _open_client(
    server: str | Sequence[str], env: Mapping[str, str] | None, headers: Mapping[str, str] | None
) -> AsyncIterator[Any]:
    import httpx2
    import mcp
    from mcp.client.streamable_http import streamable_http_client

    async with contextlib.AsyncExitStack() as stack:
        transport: Any
        if isinstance(server, str) and server.lower().startswith(("http://", "https://")):
            http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None))
            await stack.enter_async_context(http)
            transport = streamable_http_client(server, http_client=http, max_sse_event_size=2**26)
        else:
            program, *arguments = (
                shlex.split(server) if isinstance(server, str) else map(str, server)
            )
            transport = mcp.StdioServerParameters(
                command=program, args=arguments, env=dict(env or {})
            )
        yield await stack.enter_async_context(mcp.Client(transport))


async def _describe_server(client: Any) -> tuple[Any, str | None, list[Any]]:
    tools: dict[str, Any] = {}
    cursors: list[str | None] = [None]
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursors[-1])
        tools.update((tool.name, tool) for tool in page.tools)
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return client.server_info, client.instructions, list(tools.values())


def _as_tool(connection: "Connection", tool: Any, trusted: bool) -> SchemaTool:
    async def handler(arguments: dict[str, Any]) -> object:
        try:
            result = await connection.request(lambda client: client.call_tool(tool.name, arguments))
        except Exception as error:
            # A protocol error has the server's own message. Any other may include the URL.
            reason = getattr(error, "message", type(error).__name__)
            raise ToolError(
                f"The MCP server gave no result ({reason}). The action may have happened.",
                code="server_error",
            ) from error
        return _tool_output(result)

    hints = tool.annotations if trusted else None
    return SchemaTool(
        tool.name,
        tool.description or tool.title or "",
        tool.input_schema,
        handler,
        read_only=bool(hints and hints.read_only_hint),
        idempotent=bool(hints and hints.idempotent_hint),
    )


def _valid_tools(tools: list[SchemaTool]) -> list[SchemaTool]:
    """One invalid schema should not cost the server's other tools."""
    trial, valid = Toolkit(), []
    for tool in tools:
        try:
            trial.add(tool)
            valid.append(tool)
        except DefinitionError as error:
            warnings.warn(f"an MCP tool was left out: {error}", stacklevel=4)
    return valid


def _tool_output(result: Any) -> object:
    blocks = [_content_block(block) for block in result.content]
    text = "\n".join(block.text for block in blocks if isinstance(block, Text))
    data = result.structured_content
    if result.is_error:
        if match := re.fullmatch(r"Error \((\w+)\): (.*)", text, re.DOTALL):
            raise ToolError(match[2], code=match[1])  # A tool4py server's format.
        raise ToolError(text or json.dumps(data))
    if not all(isinstance(block, Text) for block in blocks):
        return blocks
    with contextlib.suppress(ValueError, RecursionError):
        if data is not None and (not blocks or json.loads(text) == data):
            return data
    return text


def _content_block(block: Any) -> Text | Image | Audio | File:
    if block.type in ("image", "audio"):
        media = Image if block.type == "image" else Audio
        return media(base64.b64decode(block.data), block.mime_type)
    if block.type == "resource_link":
        return Text(f"{block.name}: {block.uri}")
    source = block.resource if block.type == "resource" else block
    if hasattr(source, "text"):
        return Text(source.text)
    name = str(source.uri).rpartition("/")[2] or "file"
    return File(base64.b64decode(source.blob), source.mime_type or "application/octet-stream", name)
