"""A graph that is built by hand, blocking. Its `ToolNode` runs the calls on threads."""

from tests.adapters.drivers import langgraph


class Driver(langgraph.Driver):
    is_async = False
