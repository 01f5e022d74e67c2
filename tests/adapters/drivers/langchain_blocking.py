"""`create_agent`, blocking."""

from tests.adapters.drivers import langchain


class Driver(langchain.Driver):
    is_async = False
