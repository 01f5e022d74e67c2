"""Each library's shortest way from a call's JSON text to the text that the model reads.

A `load` function registers some functions, lists their schemas, and gives a way to call the
first. It leaves out the peers' agent loops, tracing and transports, which would only add time.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import attrs
import trio

from .workloads import OURS, PYDANTIC, Declaring, Function

Call = Callable[[str], Awaitable[str]]
_runner = asyncio.Runner()


@attrs.frozen
class Library:
    """One SDK.

    Attributes:
        cold: The least code that makes a tool of the function ``f``, and its ``schema``.
    """

    name: str
    distribution: str
    load: Callable[[Sequence[Function]], Awaitable[Call]]
    cold: str
    declaring: Declaring = PYDANTIC
    on_trio: bool = False

    def run(self, function: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
        return trio.run(function, *arguments) if self.on_trio else _runner.run(function(*arguments))

    def caller(self, *functions: Function) -> Call:
        return self.run(self.load, functions)


async def _tool4py(functions: Sequence[Function]) -> Call:
    from tool4py import Toolkit, tool

    return _through(Toolkit(map(tool, functions)))


async def _tool4py_raw(functions: Sequence[Function]) -> Call:
    """Tools that have the schemas of these async functions, as those of an MCP server would."""
    from tool4py import SchemaTool, Toolkit, tool

    async def handle(arguments: dict[str, Any]) -> str:
        return "ok"

    listed = Toolkit(map(tool, functions)).schemas("mcp")
    return _through(Toolkit(SchemaTool(t["name"], "", t["inputSchema"], handle) for t in listed))


def _through(toolkit: Any) -> Call:
    name = toolkit.schemas("mcp")[0]["name"]

    async def call(text: str) -> str:
        return (await toolkit.call(name, text, call_id="1")).text

    return call


async def _pydantic_ai(functions: Sequence[Function]) -> Call:
    import pydantic_ai as ai
    from pydantic_ai.exceptions import ToolRetryError
    from pydantic_ai.models.test import TestModel
    from pydantic_ai.tool_manager import ToolManager

    step = ai.RunContext(deps=None, model=TestModel(), usage=ai.RunUsage())
    manager = await ToolManager(ai.FunctionToolset(functions, max_retries=1)).for_run_step(step)
    name = manager.tool_defs[0].name

    async def call(text: str) -> str:
        try:
            value = await manager.handle_call(ai.ToolCallPart(name, text, "1"))
        except ToolRetryError as error:
            return error.tool_retry.model_response_str()
        return value if type(value) is str else ai.ToolReturnPart(name, value).model_response_str()

    return call


async def _langchain(functions: Sequence[Function]) -> Call:
    from langchain_core.output_parsers.openai_tools import parse_tool_call
    from langchain_core.tools import tool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from pydantic import ValidationError

    tools = list(map(tool, functions))
    listed = list(map(convert_to_openai_tool, tools))
    name = listed[0]["function"]["name"]

    async def call(text: str) -> str:
        # Its chat models and its agent turn these two errors into messages for the model.
        try:
            parsed = parse_tool_call({"id": "1", "function": {"name": name, "arguments": text}})
        except ValueError as error:
            return str(error)
        try:
            return (await tools[0].ainvoke(parsed)).content
        except ValidationError as error:
            return str(error)

    return call


async def _openai_agents(functions: Sequence[Function]) -> Call:
    from agents import function_tool
    from agents.tool import invoke_function_tool
    from agents.tool_context import ToolContext

    first, *_ = map(function_tool, functions)

    async def call(text: str) -> str:
        context = ToolContext(None, tool_name=first.name, tool_call_id="1", tool_arguments=text)
        return str(await invoke_function_tool(function_tool=first, context=context, arguments=text))

    return call


async def _agentscope(functions: Sequence[Function]) -> Call:
    import jsonschema
    from agentscope._utils._common import _json_loads_with_repair
    from agentscope.exception import AgentOrientedException
    from agentscope.message import ToolCallBlock
    from agentscope.state import AgentState
    from agentscope.tool import FunctionTool, Toolkit

    tools = list(map(FunctionTool, functions))
    toolkit, state = Toolkit(tools), AgentState()
    name, schema = tools[0].name, tools[0].input_schema
    await toolkit.get_tool_schemas()

    async def call(text: str) -> str:
        try:  # Its agent does this, and its toolkit does not.
            jsonschema.validate(_json_loads_with_repair(text, schema), schema)
        except (AgentOrientedException, jsonschema.ValidationError) as error:
            return error.message
        block = ToolCallBlock(id="1", name=name, input=text)
        return [part async for part in toolkit.call_tool(block, state)][-1].content[0].text

    return call


async def _served(server: Any, functions: Sequence[Function], refusal: type[Exception]) -> Call:
    from pydantic import TypeAdapter, ValidationError

    await server.list_tools()
    name, parse = functions[0].__name__, TypeAdapter(dict | None).validate_json

    async def call(text: str) -> str:
        try:  # A server's transport does the parsing, and its handler catches the error.
            return (await server.call_tool(name, parse(text) or {})).content[0].text
        except (ValidationError, refusal) as error:
            return str(error)

    return call


async def _fastmcp(functions: Sequence[Function]) -> Call:
    from fastmcp import FastMCP
    from fastmcp.exceptions import FastMCPError

    server = FastMCP("peers")
    for function in functions:
        server.tool(function)
    return await _served(server, functions, FastMCPError)


async def _mcp(functions: Sequence[Function]) -> Call:
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer("peers")
    for function in functions:
        server.add_tool(function)
    return await _served(server, functions, ToolError)


TOOL4PY = Library(
    "tool4py",
    "tool4py",
    _tool4py,
    "from tool4py import Toolkit, tool; schema = Toolkit([tool(f)]).schemas('mcp')",
    OURS,
)
ON_TRIO = attrs.evolve(TOOL4PY, name="tool4py on trio", on_trio=True)
RAW = attrs.evolve(TOOL4PY, name="tool4py, raw schema", load=_tool4py_raw)
PEERS = [
    Library(
        "pydantic-ai",
        "pydantic-ai-slim",
        _pydantic_ai,
        "from pydantic_ai import Tool; schema = Tool(f).tool_def.parameters_json_schema",
    ),
    Library(
        "MCP SDK",
        "mcp",
        _mcp,
        "from mcp.server.mcpserver.tools import Tool; schema = Tool.from_function(f).parameters",
    ),
    Library(
        "openai-agents",
        "openai-agents",
        _openai_agents,
        "from agents import function_tool; schema = function_tool(f).params_json_schema",
    ),
    Library(
        "LangChain",
        "langchain-core",
        _langchain,
        "from langchain_core.tools import tool; schema = tool(f).args",
    ),
    Library(
        "FastMCP",
        "fastmcp",
        _fastmcp,
        "from fastmcp.tools import Tool; schema = Tool.from_function(f).parameters",
    ),
    Library(
        "AgentScope",
        "agentscope",
        _agentscope,
        "from agentscope.tool import FunctionTool; schema = FunctionTool(f).input_schema",
    ),
]
