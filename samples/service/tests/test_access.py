"""Each user has their own tools, and cannot reach what is another's."""

import pytest
from mcp import MCPError

from samples.service.database import CaseRow, RefundRow
from samples.service.tests.harness import ANA, BO, CY, DEE, approval_form, line, results, words

pytestmark = [pytest.mark.extended, pytest.mark.anyio]

REFUND = {"order": "A-1", "cents": 1000, "reason": "damaged"}
CASE = {"queue": "invoices", "order": "A-1", "summary": "Charged twice"}


async def test_tools_and_enums_differ_over_mcp(service, revision):
    async with service.mcp(ANA, revision) as ana, service.mcp(CY, revision) as cy:
        hers = {tool.name: tool.input_schema for tool in (await ana.list_tools()).tools}
        his = {tool.name: tool.input_schema for tool in (await cy.list_tools()).tools}
        assert set(his) == {"get_order", "list_cases", "open_case", "send_email"}
        assert set(hers) == {*his, "refund"}
        assert hers["open_case"]["properties"]["queue"]["enum"] == ["invoices", "returns"]
        assert his["open_case"]["properties"]["queue"]["enum"] == ["returns", "shipping"]

        with pytest.raises(MCPError, match="refund"):
            await cy.call_tool("refund", REFUND)
        assert (await cy.call_tool("open_case", CASE)).is_error
        assert not (await ana.call_tool("open_case", CASE)).is_error
    assert await service.queue.list() == []
    assert [case.tenant for case in await service.rows(CaseRow)] == ["acme"]


async def test_tools_and_enums_differ_in_chat(service):
    async with service.chat(ANA) as ana, service.chat(CY) as cy:
        hers, his = words(await ana.say("Hello")), words(await cy.say("Hello"))
        assert "refund(" in hers and "open_case(queue: invoices|returns," in hers
        assert "refund(" not in his and "open_case(queue: returns|shipping," in his

        refused = results(await cy.say(line("refund", **REFUND) + line("open_case", **CASE)))
        assert {result["error"] for result in refused} == {"unknown_tool", "invalid_arguments"}


async def test_each_tool_keeps_to_the_users_tenant(service):
    async with service.mcp(ANA, "2026-07-28") as ana, service.mcp(CY, "2026-07-28") as cy:
        for client, item in [(ana, "Teapot"), (cy, "Desk lamp")]:
            order = await client.call_tool("get_order", {"order": "A-1"})
            assert order.structured_content["item"] == item
        assert (await ana.call_tool("get_order", {"order": "G-7"})).is_error
        assert (await ana.call_tool("open_case", {**CASE, "order": "G-7"})).is_error

        await ana.call_tool("open_case", {**CASE, "queue": "returns"})
        for client, visible in [(ana, True), (cy, False)]:
            cases = await client.call_tool("list_cases", {"queue": "returns"})
            assert ("Charged twice" in cases.content[0].text) == visible

        await ana.call_tool("refund", {**REFUND, "order": "G-7"})
        await ana.call_tool("send_email", {"order": "G-7", "email": {"subject": "a", "body": "b"}})
    tickets = await service.queue.list()
    assert len(tickets) == 2
    async with service.browser(BO) as bo:
        for ticket in tickets:
            address, fields = await approval_form(bo, ticket)
            await bo.post(address, data=fields)
            assert (await service.queue.get(ticket.ticket)).result.error.code == "not_found"


async def test_an_mcp_session_is_its_owners(service):
    sent = []

    async def record(request):
        sent.append(request.headers)

    async with service.web(ANA) as web, service.mcp_over(web, "2025-11-25") as ana:
        web.event_hooks = {"request": [record]}
        await ana.list_tools()
        headers = {name: sent[-1][name] for name in ["mcp-session-id", "mcp-protocol-version"]}
        headers["accept"] = "application/json, text/event-stream"
        request = {"jsonrpc": "2.0", "id": 99, "method": "tools/list"}
        for user in [BO, CY]:
            async with service.web(user) as other:
                assert (await other.post("/mcp", json=request, headers=headers)).status_code == 404
                assert (await other.get("/mcp", headers=headers)).status_code == 404
                assert (await other.delete("/mcp", headers=headers)).status_code == 404
        assert (await web.post("/mcp", json=request, headers=headers)).status_code == 200


async def test_a_conversation_is_its_owners(service):
    async with service.chat(ANA) as ana, service.chat(CY) as cy, service.web(BO) as bo:
        for web, path in [(cy.web, ana.path), (ana.web, cy.path), (bo, ana.path)]:
            assert (await web.post(path, json={"text": "Hello"})).status_code == 404


async def test_only_a_manager_of_the_same_tenant_reaches_a_ticket(service):
    async with service.chat(ANA) as ana, service.chat(CY) as cy:
        await ana.say(line("refund", **REFUND))
        await cy.say(line("send_email", order="G-7", email={"subject": "Hi", "body": "Sorry."}))
    hers, his = await service.queue.list()

    async with service.browser(BO) as bo, service.browser(DEE) as dee:
        for manager, own, other in [(bo, hers, his), (dee, his, hers)]:
            listed = (await manager.get("/inbox/")).text
            assert own.ticket in listed and other.ticket not in listed
            assert (await manager.get(f"/inbox/tickets/{other.ticket}")).status_code == 404
        address, fields = await approval_form(bo, hers)
        _, dees_fields = await approval_form(dee, his)
        forged = {**fields, "csrf": dees_fields["csrf"]}
        assert (await dee.post(address, data=forged)).status_code == 404

    for user in [ANA, CY]:
        async with service.browser(user) as browser:
            assert (await browser.get("/inbox/")).status_code == 403
            assert (await browser.post(address, data=fields)).status_code == 403
    assert len(await service.queue.list()) == 2
    assert await service.rows(RefundRow) == []


async def test_a_stranger_is_refused_everywhere(service):
    async with service.web() as web:
        for headers in [{}, {"Authorization": "Bearer guess", "Cookie": "service_token=guess"}]:
            assert (await web.post("/conversations", headers=headers)).status_code == 401
            assert (await web.post("/mcp", json={}, headers=headers)).status_code == 401
            assert (await web.get("/inbox/", headers=headers)).status_code == 403
        for wrong in [None, ("bo", ""), ("bo", service.token(ANA))]:
            assert (await web.get("/login", auth=wrong)).status_code == 401
    # Another site can make a browser send its cookie, so the cookie opens the inbox alone.
    async with service.browser(BO) as bo:
        assert (await bo.post("/conversations")).status_code == 401
        assert (await bo.post("/mcp", json={})).status_code == 401
