"""The middleware, which gives a model the toolkit's tools and runs their calls."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command

from ... import DefinitionError
from ...extend import find_tool
from .._bridge import Bridge, ToolkitSource
from ._calls import Caller, ToolkitCall, finish, step_at
from ._interrupts import NodeRun
from ._messages import (
    messages_in,
    prepare_response,
    response_with,
    watching_stream,
    with_guides,
    with_media_from_user,
)

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]
_Result = ToolMessage | Command[Any]


class Middleware(AgentMiddleware[Any, Any, Any]):
    """Gives a LangChain agent a toolkit's tools and guides, and runs their calls.

    A call that must wait interrupts the graph, and takes the decisions of LangChain's
    ``HumanInTheLoopMiddleware``. In a graph of your own, use `bind` for the model, and give
    `wrap_tool_call` and `awrap_tool_call` to the ``ToolNode``.

    Args:
        toolkit: The toolkit, or a function that takes LangGraph's ``Runtime`` and returns the
            user's fork. The function may be async if the graph is awaited.

    Raises:
        DefinitionError: `toolkit` is neither of those.

    Example:
        >>> from langchain.agents import create_agent
        >>> from tool4py import Toolkit
        >>> from tool4py.adapters.langchain import Middleware
        >>> def make_agent(model, tools):
        ...     return create_agent(model, middleware=[Middleware(Toolkit(tools))])
    """

    def __init__(self, toolkit: ToolkitSource[Runtime[Any]]) -> None:
        bridge = Bridge(toolkit, "langchain")
        self._blocking, self._awaiting = Caller(bridge, False), Caller(bridge, True)

    @property
    def name(self) -> str:
        """What traces call it. An agent's middleware must all have different names."""
        return f"tool4py.{type(self).__name__}"

    def bind(
        self, model: BaseChatModel, tools: Sequence[BaseTool | dict[str, Any]] = (), **settings: Any
    ) -> Runnable[Sequence[Any], AIMessage]:
        """Give a model the tools and guides that are active at each step of a graph of your own.

        Args:
            model: The chat model, with no tools bound.
            tools: Your other LangChain tools. Give them to the ``ToolNode`` too.
            settings: More arguments for the model's ``bind_tools``, such as ``tool_choice``.

        Returns:
            What a node invokes with the messages, in place of the model.
        """

        def request_for(given: Sequence[Any]) -> _Request:
            messages: list[Any] = convert_to_messages(given)
            has_system = messages and isinstance(messages[0], SystemMessage)
            return ModelRequest(
                model=model,
                system_message=messages.pop(0) if has_system else None,
                messages=messages,
                tools=list(tools),
                state={"messages": messages},
                runtime=get_runtime(),
            )

        async def ask(request: _Request, is_async: bool) -> _Response:
            bound = model.bind_tools(request.tools, **settings) if request.tools else model
            sent = [*filter(None, [request.system_message]), *request.messages]
            return ModelResponse([await bound.ainvoke(sent) if is_async else bound.invoke(sent)])

        async def respond(caller: Caller, messages: Sequence[Any]) -> Any:
            handler = functools.partial(ask, is_async=caller.is_async)
            return (await _call_model(caller, request_for(messages), handler)).result[0]

        async def arespond(messages: Sequence[Any]) -> Any:
            return await respond(self._awaiting, messages)

        return RunnableLambda(
            lambda messages: finish(respond(self._blocking, messages)), arespond, name=self.name
        )

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        """Add the tools and guides to a request. LangChain calls this.

        Args:
            request: What the model is to be sent.
            handler: Sends it.

        Returns:
            The response, with what its calls need in order to run once each.

        Raises:
            DefinitionError: The request already has a tool with the name of one of ours.
        """
        return finish(_call_model(self._blocking, request, _as_async(handler)))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        """`wrap_model_call`, for a graph that is awaited.

        Args:
            request: What the model is to be sent.
            handler: Sends it.

        Returns:
            The response.
        """
        return await _call_model(self._awaiting, request, handler)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        """Run a call on the toolkit, unless it is for one of the node's own tools.

        Args:
            request: The call, from a ``ToolNode``.
            handler: Runs the later middleware, and then the tool.

        Returns:
            The call's result.

        Raises:
            TicketError: The run was resumed on a store that lacks its ticket.
            DefinitionError: The context lacks something that the tool needs.
        """
        return finish(_call_tool(self._blocking, request, _as_async(handler)))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        """`wrap_tool_call`, for a graph that is awaited.

        Args:
            request: The call, from a ``ToolNode``.
            handler: Runs the later middleware, and then the tool.

        Returns:
            The call's result.
        """
        return await _call_tool(self._awaiting, request, handler)


async def _call_model(
    caller: Caller, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
) -> _Response:
    step = step_at(request.runtime, request.state.get("messages") or request.messages)
    toolkit = await caller.toolkit(step)
    for name in (each.name for each in request.tools if isinstance(each, BaseTool)):
        if find_tool(toolkit, name):
            raise DefinitionError(
                f"the agent and the toolkit both have a tool named {name!r}; remove one, or "
                "rename ours with toolkit.add(tool, name=...)"
            )
    request = request.override(
        tools=[*request.tools, *toolkit.schemas("openai")],
        system_message=with_guides(request.system_message, toolkit.instructions()),
        messages=with_media_from_user(request.messages),
    )
    with watching_stream() as streamed:
        response = await handler(request)
    prepare = functools.partial(
        prepare_response,
        streamed=streamed,
        is_ours=lambda name: find_tool(toolkit, name) is not None,
        conversation=step.conversation,
        switches=dict(step.switches),  # They then outlive a summary of the older messages.
    )
    result = [prepare(each) if isinstance(each, AIMessage) else each for each in response.result]
    return ModelResponse(result, response.structured_response)


async def _call_tool(
    caller: Caller,
    request: ToolCallRequest,
    handler: Callable[[ToolCallRequest], Awaitable[_Result]],
) -> _Result:
    call, is_ours = request.tool_call, request.tool is None
    response = response_with(call["id"], messages_in(request.state))
    node = NodeRun.of(request.runtime, len(response.tool_calls) if response else 1)
    if is_ours:
        tool = ToolkitCall(
            name=call["name"], args_schema={}, caller=caller, runtime=request.runtime
        )
        request = request.override(tool=tool)
    ended = node.start_call()
    try:
        result = await handler(request)
        if is_ours and tool.pause:
            raise tool.pause  # Later middleware has caught it, but the ticket still waits.
        return result
    except GraphInterrupt as error:
        node.add(error, call["id"], is_ours)
    finally:
        ended.set_result(None)
    raise await node.pause(caller.is_async)


def _as_async(handler: Callable[[Any], Any]) -> Callable[[Any], Awaitable[Any]]:
    async def call(request: object) -> Any:
        return handler(request)

    return call
