import pytest

from samples.composition import toolkit

pytestmark = pytest.mark.anyio


async def test_a_chain_combines_its_parallel_branches():
    assert (await toolkit.call("quote", {"item": "set"})).data == 103.2


@pytest.mark.parametrize(("item", "code"), [("sofa", "not_found"), ("loop", "too_deep")])
async def test_an_inner_failure_reaches_the_model(item, code):
    assert (await toolkit.call("quote", {"item": item})).error.code == code
