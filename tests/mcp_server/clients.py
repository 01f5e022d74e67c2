"""The official client, and one that writes its own messages."""

import contextlib
import json

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

ACCEPT = {"accept": "application/json, text/event-stream"}
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"elicitation": {}},
    "clientInfo": {"name": "test", "version": "1"},
}
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}


def web_client(**headers):
    return httpx2.AsyncClient(headers={**ACCEPT, **headers}, trust_env=False, verify=False)


@contextlib.asynccontextmanager
async def client_of(url, mode="auto", answer=None, **headers):
    async with (
        web_client(**headers) as web,
        Client(
            streamable_http_client(url, http_client=web), mode=mode, elicitation_callback=answer
        ) as client,
    ):
        yield client


async def text(client, name, **arguments):
    return (await client.call_tool(name, arguments)).content[0].text


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


async def open_session(web, url, **headers):
    """The headers of a new session of the revision 2025-11-25."""
    response = await web.post(url, json=message("initialize", **HELLO), headers=headers)
    return {**headers, "mcp-session-id": response.headers["mcp-session-id"]}


async def events(response):
    async for line in response.aiter_lines():
        if line.startswith("data: "):
            yield json.loads(line.removeprefix("data: "))


async def stateless(web, url, method, capabilities, **params):
    """The result, or else the error, of a request of the revision 2026-07-28."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    }
    headers = {
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": method,
        "mcp-name": params.get("name") or params["taskId"],
    }
    reply = (
        await web.post(url, json=message(method, _meta=meta, **params), headers=headers)
    ).json()
    return reply.get("result") or reply["error"]
