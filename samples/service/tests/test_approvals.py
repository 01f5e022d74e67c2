"""A refund waits for a manager and is paid once. An email needs only its sender's word."""

import asyncio

import pytest
from mcp.types import ElicitResult

from samples.service.database import EmailRow, OrderRow, RefundRow
from samples.service.tests.harness import ANA, BO, approval_form, line, results, words
from samples.service.users import USERS

pytestmark = pytest.mark.anyio


async def refunded(service):
    orders = await service.rows(OrderRow)
    return {(row.tenant, row.number): row.refunded_cents for row in orders if row.refunded_cents}


async def test_a_refund_goes_from_chat_to_the_inbox_and_back_across_a_restart(make_service):
    async with make_service().running() as service, service.chat(ANA) as ana:
        events = await ana.say(line("refund", order="A-1", cents=1000, reason="damaged"))
        assert events[-1] == {"kind": "end", "status": "done", "waiting": ["refund"]}
        [ticket] = await service.queue.list()
        assert ticket.ticket not in str(events)
        assert await ana.say() == [events[-1]]
        assert await refunded(service) == {}

    async with make_service().running() as service, service.web(ANA) as ana.web:
        async with service.browser(BO) as bo:
            address, fields = await approval_form(bo, ticket)
            await asyncio.gather(bo.post(address, data=fields), bo.post(address, data=fields))

        events = await ana.say()
        assert [result["status"] for result in results(events)] == ["ok"]
        assert '"refundable_cents":3990' in words(events)
        assert events[-1] == {"kind": "end", "status": "done", "waiting": []}
        assert await ana.say() == [events[-1]]

        [payment] = await service.rows(RefundRow)
        assert (payment.tenant, payment.cents, payment.requested_by) == ("acme", 1000, "ana")
        assert await refunded(service) == {("acme", "A-1"): 1000}
        assert (await service.queue.get(ticket.ticket)).decided_by == "bo"


async def test_refunds_that_run_at_once_cannot_exceed_the_order(service):
    async with service.chat(ANA) as ana:
        await ana.say(
            "".join(line("refund", order="A-1", cents=3000 + n, reason="late") for n in range(5))
        )
    service.watch.before_query.clear()
    async with service.browser(BO) as bo, asyncio.TaskGroup() as group:
        for ticket in await service.queue.list():
            address, fields = await approval_form(bo, ticket)
            group.create_task(bo.post(address, data=fields))
        await service.watch.until(lambda: service.watch.held == 5)
        service.watch.before_query.set()

    outcomes = [ticket.result for ticket in await service.queue.list(state="done")]
    assert [result.error.code for result in outcomes if not result.ok] == ["too_much"] * 4
    [payment] = await service.rows(RefundRow)
    assert await refunded(service) == {("acme", "A-1"): payment.cents}


async def test_a_refund_is_not_paid_once_its_requester_has_lost_the_role(service, monkeypatch):
    async with service.chat(ANA) as ana, service.browser(BO) as bo:
        await ana.say(line("refund", order="A-1", cents=1000, reason="late"))
        [ticket] = await service.queue.list()
        address, fields = await approval_form(bo, ticket)
        monkeypatch.setitem(USERS, ANA, USERS[ANA].model_copy(update={"role": "support"}))
        await bo.post(address, data=fields)
        assert (await ana.say())[-1] == {"kind": "end", "status": "done", "waiting": ["refund"]}
    assert await refunded(service) == {}


async def test_an_mcp_user_may_confirm_an_email_but_not_a_refund(service, revision):
    answers = ["decline", "accept"]

    async def answer(context, question):
        assert "Your teapot" in question.message
        return ElicitResult(action=answers.pop(0), content={})

    email = {"order": "A-1", "email": {"subject": "Your teapot", "body": "It is on its way."}}
    async with service.mcp(ANA, revision, elicitation_callback=answer) as ana:
        assert (await ana.call_tool("send_email", email)).is_error
        assert not (await ana.call_tool("send_email", email)).is_error
        await ana.call_tool("refund", {"order": "A-1", "cents": 1000, "reason": "late"})

    assert [row.recipient for row in await service.rows(EmailRow)] == ["kim@example.com"]
    assert [ticket.call.name for ticket in await service.queue.list()] == ["refund"]
    assert await refunded(service) == {}
