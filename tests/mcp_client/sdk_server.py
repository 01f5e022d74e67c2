"""A server as people write one, on whichever release of the SDK is first on the path."""

import os
import sys

import anyio

try:
    from mcp.server.mcpserver import Context, MCPServer
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("plain", log_level="CRITICAL")


@server.tool()
async def add(a: int, b: int, ctx: Context) -> int:
    await ctx.report_progress(1, 2)
    await ctx.report_progress(2, 2)
    return a + b


@server.tool()
async def stall() -> None:
    await anyio.sleep_forever()


@server.tool()
def die() -> None:
    os._exit(1)


@server.tool()
def greet() -> str:
    return "Hello"


if len(sys.argv) > 1:
    import uvicorn

    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="critical")
else:
    server.run()
