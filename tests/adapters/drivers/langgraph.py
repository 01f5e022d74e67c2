"""A graph that is built by hand, awaited. One run of its `ToolNode` makes all of a turn's calls."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from tests.adapters.drivers import langchain


def build_graph(model, middleware, checkpointer=None, tools=()):
    graph = StateGraph(MessagesState)
    bound = middleware.bind(model, tools)
    graph.add_node("model", (lambda state: state["messages"]) | bound | (lambda m: {"messages": m}))
    wrappers = {name: getattr(middleware, name) for name in ("wrap_tool_call", "awrap_tool_call")}
    graph.add_node("tools", ToolNode(tools, **wrappers))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer)


class Driver(langchain.Driver):
    build = staticmethod(build_graph)
