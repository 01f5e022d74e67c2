"""Each call has a database session of its own, which is closed however the call ends."""

import asyncio
import contextlib

import pytest

from samples.service.database import OrderRow
from samples.service.tests.harness import ANA, BO, CY, MODES, approval_form, line, results, words

pytestmark = [pytest.mark.extended, pytest.mark.anyio]

ORDER = {"order": "A-1"}


def look_ups(count):
    """They differ, because the agent runs the equal calls of a turn one after another."""
    return "".join(line("get_order", order=f"A-{n}") for n in range(1, count + 1))


async def release_when_held(service, count):
    await service.watch.until(lambda: service.watch.held == count)
    assert len(set(service.watch.opened)) == count and service.watch.closed == []
    service.watch.before_query.set()


async def test_200_calls_at_once_over_mcp(service, revision):
    service.watch.before_query.clear()
    async with service.mcp(ANA, revision) as ana, service.mcp(CY, revision) as cy:
        await asyncio.gather(ana.list_tools(), cy.list_tools())
        calls = [client.call_tool("get_order", ORDER) for client in [ana, cy] * 100]
        *replies, _ = await asyncio.gather(*calls, release_when_held(service, 200))
    assert [reply.structured_content["item"] for reply in replies] == ["Teapot", "Desk lamp"] * 100
    await service.all_closed(200)


async def test_200_calls_at_once_in_chat(service):
    async def look_up(user):
        async with service.chat(user) as chat:
            return results(await chat.say(look_ups(50)))

    service.watch.before_query.clear()
    *turns, _ = await asyncio.gather(*map(look_up, [ANA, CY] * 2), release_when_held(service, 200))
    for turn, item in zip(turns, ["Teapot", "Desk lamp"] * 2, strict=True):
        assert {result["error"] for result in turn} == {None, "not_found"} and len(turn) == 50
        assert sum(item in result["text"] for result in turn) == 1
    await service.all_closed(200)


async def test_a_timeout_closes_the_session(make_service):
    async with make_service(timeout=0.2).running() as service:
        service.watch.after_query.clear()
        async with service.chat(ANA) as chat:
            assert results(await chat.say(line("get_order", **ORDER)))[0]["error"] == "timeout"
        for revision in MODES:
            async with service.mcp(ANA, revision) as client:
                assert "timeout" in (await client.call_tool("get_order", ORDER)).content[0].text
        await service.all_closed(3)


async def test_a_refund_that_times_out_after_its_update_is_rolled_back(make_service):
    async with make_service(timeout=0.2).running() as service, service.chat(ANA) as chat:
        await chat.say(line("refund", order="A-1", cents=1000, reason="late"))
        [ticket] = await service.queue.list()
        service.watch.after_query.clear()
        async with service.browser(BO) as bo:
            address, fields = await approval_form(bo, ticket)
            await bo.post(address, data=fields)
        await service.all_closed(1)
        assert not any(order.refunded_cents for order in await service.rows(OrderRow))
        assert (await service.queue.get(ticket.ticket)).state == "outcome_unknown"


async def test_a_chat_client_that_leaves_closes_the_sessions_and_can_resume(service):
    service.watch.after_query.clear()
    async with service.chat(ANA) as chat:
        message = {"text": look_ups(10)}
        async with chat.web.stream("POST", chat.path, json=message):
            await service.watch.until(lambda: service.watch.held == 10)
            assert service.engine.pool.checkedout() == 10
        await service.all_closed(10)
        await service.watch.until(lambda: service.watch.saves == 1)
        assert "cancelled" in words(await chat.say())


async def test_an_mcp_client_that_leaves_closes_the_sessions(service, revision):
    async def call_and_fail(web):
        with contextlib.suppress(Exception):
            async with service.mcp_over(web, revision) as client:
                await asyncio.gather(*[client.call_tool("get_order", ORDER) for _ in range(10)])

    service.watch.after_query.clear()
    # Closing the HTTP client drops its connections, with no word of MCP to the server.
    async with service.web(ANA) as web:
        calling = asyncio.create_task(call_and_fail(web))
        await service.watch.until(lambda: service.watch.held == 10)
        assert service.engine.pool.checkedout() == 10
    calling.cancel()
    await asyncio.wait([calling])
    if revision == "2025-11-25":
        # On this revision a disconnect does not cancel a call, so it runs to its end.
        assert service.watch.closed == []
        service.watch.after_query.set()
    await service.all_closed(10)
