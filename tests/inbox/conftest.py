import pytest

from tests.inbox.shop import Client, Shop, inbox


@pytest.fixture
def anyio_backend():
    """The tests in which the event loop matters ask for both."""
    return "asyncio"


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def client(shop):
    return Client(inbox(shop.toolkit))
