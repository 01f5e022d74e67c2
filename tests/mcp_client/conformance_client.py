"""The client that the conformance suite runs: it connects, and calls the scenario's tools."""

import json
import os
import sys

import anyio
import httpx2
from mcp.client import oauth

from tool4py import Toolkit
from tool4py.mcp import connect

URL = sys.argv[-1]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
EXAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True}


async def follow(url):
    """Stand in for the user's browser."""
    async with httpx2.AsyncClient(follow_redirects=True) as browser:
        await browser.get(url)


def login():
    if not os.environ["MCP_CONFORMANCE_SCENARIO"].startswith("auth/"):
        return None
    settings = None
    if "client_id" in CONTEXT:
        known = {key: CONTEXT.get(key) for key in ("issuer", "client_id", "client_secret")}
        settings = {URL: oauth.ServerSettings(client=oauth.RegisteredClient(**known))}
    return oauth.BrowserAuth(
        "conformance",
        # The scenario expects this identifier, and nothing fetches it.
        client_metadata_url="https://conformance-test.local/client-metadata.json",
        server_settings=settings,
        open_url=follow,
    )


def calls(toolkit):
    if "toolCalls" in CONTEXT:
        # A null that the schema does not allow is an argument left out.
        return [
            (call["name"], {key: v for key, v in call["arguments"].items() if v is not None})
            for call in CONTEXT["toolCalls"]
        ]
    schemas = {info.name: info.parameters for info in toolkit.describe()}
    if "json_schema_echo" in schemas:
        return [("json_schema_echo", {"schema": schemas["json_schema_2020_12_tool"]})]
    return [(name, example(schema)) for name, schema in schemas.items()]


def example(schema):
    fields = schema.get("properties", {}).items()
    return {key: EXAMPLES[field["type"]] for key, field in fields if field.get("type") in EXAMPLES}


async def main():
    async with connect(URL, auth=login()) as skill:
        toolkit = Toolkit([skill])
        for name, arguments in calls(toolkit):
            print((await toolkit.call(name, arguments)).text)


anyio.run(main)
