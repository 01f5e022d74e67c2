import pytest

from tests.mcp_client.scripted import Web


@pytest.fixture
def web():
    server = Web()
    yield server
    server.stop()
