import pytest

from samples.service.tests.harness import MODES, Service


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=MODES)
def revision(request):
    return request.param


@pytest.fixture
def make_service(tmp_path):
    return lambda **options: Service(tmp_path, **options)


@pytest.fixture
async def service(make_service):
    async with make_service().running() as service:
        yield service
