import pytest

from tests.code_mode.shop import shop


@pytest.fixture
def effects():
    return []


@pytest.fixture
def toolkit(effects):
    return shop(effects.append)


@pytest.fixture
def run(toolkit):
    return lambda code: toolkit.call("run_code", {"code": code})
