import re

import pytest

from tool4py import Toolkit, tool

pytestmark = pytest.mark.anyio

TEXT = "".join(f"line {n}\n" for n in range(1000))


@tool(blocking=False)
def long() -> str:
    return TEXT


async def cut(toolkit):
    return re.search(r'output_id "(\w+)"', (await toolkit.call("long")).text)[1]


async def test_head_tail_and_totals_are_kept_within_the_limit():
    result = await Toolkit([long], max_output=200).call("long")
    assert len(result.text) == 200
    assert result.text.startswith("line 0\n") and result.text.endswith("line 999\n")
    assert f"{len(TEXT)} characters and 1000 lines" in result.text
    assert "read_output" not in result.text
    assert result.data == TEXT


@pytest.mark.parametrize("limit", [None, len(TEXT)])
async def test_a_result_within_the_limit_is_not_truncated(limit):
    assert (await Toolkit([long], max_output=limit).call("long")).text == TEXT


async def test_read_output_pages_and_searches():
    toolkit = Toolkit([long], max_output=1000, meta_tools=True)
    name, whole = await cut(toolkit), ""
    for _ in range(10):
        page = await toolkit.call("read_output", {"output_id": name, "offset": len(whole)})
        whole += page.text.rpartition("\n")[0]
    assert whole == TEXT
    found = await toolkit.call("read_output", {"output_id": name, "search": "LINE 500"})
    assert found.text == f"offset {TEXT.index('line 500')}: line 500"


async def test_what_is_kept_is_bounded_and_belongs_to_one_fork():
    toolkit = Toolkit([long], max_output=200, meta_tools=True)
    names = [await cut(toolkit) for _ in range(17)]
    kept = [(await toolkit.call("read_output", {"output_id": name})).ok for name in names]
    assert kept == [False] + [True] * 16
    assert not (await toolkit.fork().call("read_output", {"output_id": names[-1]})).ok
