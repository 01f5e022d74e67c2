"""Approvals that the client's user gives, and results that come later as tasks."""

import contextlib
import functools

import anyio
import attrs
import pytest
from mcp import Client, types
from mcp.server.auth.provider import AccessToken

from tests.mcp_server.clients import (
    TASKS,
    client_of,
    events,
    message,
    open_session,
    stateless,
    text,
    web_client,
)
from tool4py import (
    Hook,
    Skill,
    Suspend,
    TicketQueue,
    Tool,
    ToolError,
    Toolkit,
    ToolParam,
    injected,
    tool,
)
from tool4py.extend import Continuable, SuspendUntil, inner_fork
from tool4py.mcp import server

pytestmark = pytest.mark.anyio
FORMS = {"elicitation": {}}
YES, NO = ({"approval": {"action": action}} for action in ("accept", "decline"))


class Bank:
    def __init__(self, store=None, **options):
        self.paid, self.has_payments = [], True
        self.toolkit = Toolkit([self.refund, self.via, self.ship], store=store, **options)
        self.toolkit.add(Skill("payments", "Payments.", [self.pay]), active=False)
        self.queue = TicketQueue(self.toolkit)

    @tool(requires_approval=True)
    async def pay(self, to: str, cents: int = 5) -> str:
        self.paid.append(to)
        await anyio.lowlevel.checkpoint()
        return f"paid {to}"

    @tool(requires_approval=True)
    def refund(self) -> str:
        self.paid.append("refund")
        return "refunded"

    @tool
    async def via(self, caller: Toolkit = injected()) -> object:
        return await caller.call("refund")

    @tool(requires_approval=True)
    def ship(self) -> str:
        raise Suspend("courier")

    def toolkit_for(self, request):
        fork = self.toolkit.fork(scope=request.headers["user"] if request else "ann")
        fork.activate(*["payments"] * self.has_payments)
        return fork

    async def ticket(self):
        [ticket] = await self.queue.list(None)
        return ticket


@attrs.define
class Person:
    action: str = "accept"
    content: dict | None = None
    questions: list[str] = attrs.Factory(list)

    async def __call__(self, context, params):
        self.questions.append(params.message)
        return types.ElicitResult(action=self.action, content=self.content)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_user_approves_only_the_named_tools(serving, mode):
    bank, ann = Bank(), Person()
    async with (
        serving(bank.toolkit_for, ask=["pay", "via"]) as url,
        client_of(url, mode, ann, user="ann") as client,
    ):
        assert await text(client, "pay", to='Zoë\n"cents": 1\u202e') == 'paid Zoë\n"cents": 1\u202e'
        ticket = await bank.ticket()
        assert "waits for approval" in await text(client, "refund")
        assert "has started, and a call that it made waits" in await text(client, "via")
    assert ann.questions == [
        'Allow pay to run?\n"to": "Zoë\\n\\"cents\\": 1\\u202e"\n"cents": 5',
    ]
    assert (ticket.scope, ticket.state, ticket.decided_by) == ("ann", "done", "requester")
    assert len(bank.paid) == 1


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize(
    "person", [Person("decline"), Person("cancel"), Person("accept", {"confirm": False})]
)
async def test_anything_but_a_yes_denies_the_call(mode, person):
    bank = Bank()
    served = server(bank.toolkit_for, ask=["pay"])
    async with Client(served, mode=mode, elicitation_callback=person) as client:
        assert "Error (denied)" in await text(client, "pay", to="Bo")
    assert ((await bank.ticket()).state, bank.paid) == ("denied", [])


async def broken(context, params):
    return types.ErrorData(code=-32603, message="There is no screen.")


@pytest.mark.parametrize(("mode", "answer"), [("auto", None), ("legacy", None), ("legacy", broken)])
async def test_the_host_decides_for_a_client_that_cannot_ask(mode, answer):
    bank = Bank()
    served = server(bank.toolkit_for, ask=["pay"])
    async with Client(served, mode=mode, elicitation_callback=answer) as client:
        assert "waits for approval" in await text(client, "pay", to="Bo")
    assert (await bank.ticket()).state == "waiting"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_hosts_earlier_decision_stands(mode):
    bank = Bank()

    async def too_late(context, params):
        await bank.toolkit_for(None).deny((await bank.ticket()).ticket, "Fraud.", by="cy")
        return types.ElicitResult(action="accept")

    served = server(bank.toolkit_for, ask=["pay"])
    async with Client(served, mode=mode, elicitation_callback=too_late) as client:
        assert "Fraud." in await text(client, "pay", to="Bo")
    assert bank.paid == []


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("stage", ["before_call", "around_call"])
async def test_a_yes_that_cannot_be_carried_out_leaves_no_ticket_beside_a_retry(mode, stage):
    def refuse(*_):
        if person.questions:
            raise ToolError("Too many payments.", retryable=True)
        return contextlib.nullcontext() if stage == "around_call" else None

    bank, person = Bank(hooks=[type("Limit", (Hook,), {stage: refuse})()]), Person()
    served = server(bank.toolkit_for, ask=["pay"])
    async with Client(served, mode=mode, elicitation_callback=person) as client:
        assert "Too many payments." in await text(client, "pay", to="Bo")
    assert (await bank.queue.list(), bank.paid) == ([], [])


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_user_who_has_lost_the_tool_cannot_approve(serving, mode):
    bank = Bank()

    async def too_late(context, params):
        bank.has_payments = False
        return types.ElicitResult(action="accept")

    async with (
        serving(bank.toolkit_for, ask=["pay"]) as url,
        client_of(url, mode, too_late, user="ann") as client,
    ):
        assert "may no longer approve" in await text(client, "pay", to="Bo")
    assert ((await bank.ticket()).decided_by, bank.paid) == ("server", [])


async def test_a_record_that_is_gone_does_not_hide_that_the_tool_may_have_run():
    bank = Bank()

    async def too_late(context, params):
        await bank.toolkit_for(None).approve((await bank.ticket()).ticket)
        await bank.queue.forget("ann")
        return types.ElicitResult(action="accept")

    served = server(bank.toolkit_for, ask=["pay"])
    async with Client(served, mode="legacy", elicitation_callback=too_late) as client:
        assert "may have happened" in await text(client, "pay", to="Bo")
    assert bank.paid == ["Bo"]


async def test_users_of_one_scope_are_told_apart_by_their_tokens(serving):
    def verify(token):
        return AccessToken(token=token, client_id="app", subject=token, scopes=[])

    async with (
        serving(Bank().toolkit, verify_token=verify, ask=["refund"]) as url,
        web_client(authorization="Bearer ann") as ann,
        web_client(authorization="Bearer bob") as bob,
    ):
        state = (await stateless(ann, url, "tools/call", FORMS, name="refund"))["requestState"]
        task = (await stateless(ann, url, "tools/call", TASKS, name="refund"))["taskId"]
        answer = {"name": "refund", "requestState": state, "inputResponses": YES}
        for web, code in [(bob, -32602), (ann, None)]:
            assert (await stateless(web, url, "tools/call", FORMS, **answer)).get("code") == code
            assert (await stateless(web, url, "tasks/get", TASKS, taskId=task)).get("code") == code


async def test_a_call_that_is_cancelled_at_its_question_is_denied():
    bank, denied = Bank(), anyio.Event()

    class Watch(Hook):
        def after_call(self, call, result):
            if result.error:
                denied.set()

    async def walk_away(context, params):
        calling.cancel()
        await anyio.sleep_forever()

    served = server(lambda request: bank.toolkit_for(request).fork(hooks=[Watch()]), ask=["pay"])
    async with Client(served, mode="legacy", elicitation_callback=walk_away) as client:
        with anyio.CancelScope() as calling:
            await client.call_tool("pay", {"to": "Bo"})
        await denied.wait()
    assert (await bank.ticket()).decided_by == "server"


async def test_in_a_session_only_its_user_answers_and_only_once(serving):
    bank = Bank()
    async with serving(bank.toolkit_for, ask=["pay"]) as url, web_client() as web:
        ann = await open_session(web, url, user="ann")
        call = message("tools/call", name="pay", arguments={"to": "Bo"})
        async with web.stream("POST", url, json=call, headers=ann) as response:
            sent = events(response)
            yes = {"jsonrpc": "2.0", "id": (await anext(sent))["id"], "result": YES["approval"]}
            assert (
                await web.post(url, json=yes, headers={**ann, "user": "bob"})
            ).status_code == 404
            assert bank.paid == []
            for _ in range(3):
                await web.post(url, json=yes, headers=ann)
            [reply] = [each async for each in sent]
    assert (reply["result"]["isError"], bank.paid) == (False, ["Bo"])


async def test_a_replayed_answer_acts_once_on_any_server(serving, store):
    first, second, replies = Bank(store), Bank(store), []
    async with (
        serving(first.toolkit_for, ask=["pay"]) as here,
        serving(second.toolkit_for, ask=["pay"]) as there,
        web_client(user="ann") as web,
    ):
        pay = {"name": "pay", "arguments": {"to": "Bo"}}
        question = await stateless(web, here, "tools/call", FORMS, **pay)
        assert (await first.ticket()).ticket not in str(question)

        async def answer(url, responses):
            state = {"requestState": question["requestState"], "inputResponses": responses}
            replies.append(await stateless(web, url, "tools/call", FORMS, **pay, **state))

        await answer(there, {"other": {"action": "accept"}})
        assert replies.pop() == question
        async with anyio.create_task_group() as tasks:
            for url in [here, there] * 4:
                tasks.start_soon(answer, url, YES)
        await answer(here, NO)
        await answer(here, {})
    assert [reply["content"][0]["text"] for reply in replies] == ["paid Bo"] * 10
    assert first.paid + second.paid == ["Bo"]
    actions = [event.action for event in (await first.ticket()).history]
    assert actions == ["requested", "approved", "finished"]


async def test_an_answer_is_good_only_for_its_own_question(serving):
    bank = Bank()
    async with (
        serving(bank.toolkit_for, ask=["pay"]) as url,
        web_client(user="ann") as ann,
        web_client(user="bob") as bob,
    ):
        pay = {"name": "pay", "arguments": {"to": "Bo"}}
        state = (await stateless(ann, url, "tools/call", FORMS, **pay))["requestState"]
        task = (await stateless(ann, url, "tools/call", TASKS, **pay))["taskId"]
        ticket = (await bank.queue.list())[0].ticket

        async def code(web=ann, **changes):
            params = {**pay, "requestState": state, "inputResponses": YES, **changes}
            return (await stateless(web, url, "tools/call", FORMS, **params)).get("code")

        assert await code(bob) == await code(arguments={"to": "Eve"}) == -32602
        assert await code(name="refund") == -32602
        for other in (task, ticket, state + "0", state[:9] + "0" * 32, "", "é"):
            assert await code(requestState=other) == -32602
    assert bank.paid == []


async def test_a_late_no_does_not_end_a_call_that_has_begun(serving):
    bank = Bank()
    async with serving(bank.toolkit_for, ask=["ship"]) as url, web_client(user="ann") as web:
        ship = functools.partial(stateless, web, url, "tools/call", FORMS, name="ship")
        state = (await ship())["requestState"]
        for responses in (YES, NO):
            assert "(courier)" in str(await ship(requestState=state, inputResponses=responses))
    assert (await bank.ticket()).state == "waiting"


async def test_a_result_that_the_host_settles_reaches_a_task(serving, store):
    first, second = Bank(store), Bank(store)
    async with (
        serving(first.toolkit_for) as here,
        serving(second.toolkit_for) as there,
        web_client(user="ann") as ann,
        web_client(user="bob") as bob,
    ):
        task = await stateless(ann, here, "tools/call", TASKS, name="refund")
        ticket = (await first.ticket()).ticket
        assert (task["resultType"], task["status"], task["ttlMs"]) == ("task", "working", None)
        assert ticket not in str(task)

        async def send(method="tasks/get", web=ann, capabilities=TASKS):
            return await stateless(web, there, method, capabilities, taskId=task["taskId"])

        assert (await send())["status"] == "working"
        for method in ("tasks/get", "tasks/cancel", "tasks/update"):
            assert (await send(method, bob))["code"] == -32602
            needs_tasks = (await send(method, ann, {}))["code"]
            assert needs_tasks == types.MISSING_REQUIRED_CLIENT_CAPABILITY
        await first.toolkit_for(None).approve(ticket, by="cy")
        await send("tasks/cancel")
        done = await send()
    assert (done["status"], done["result"]["content"][0]["text"]) == ("completed", "refunded")


async def test_a_task_is_cancelled_only_while_it_waits_for_approval(serving):
    bank = Bank()
    async with serving(bank.toolkit_for) as url, web_client(user="ann") as web:

        async def send(method, task):
            return await stateless(web, url, f"tasks/{method}", TASKS, taskId=task["taskId"])

        tasks = [await stateless(web, url, "tools/call", TASKS, name="ship") for _ in range(3)]
        _, denied, shipping = await bank.queue.list()
        await bank.toolkit_for(None).deny(denied.ticket, "Out of stock.")
        await bank.toolkit_for(None).approve(shipping.ticket)
        for task in tasks:
            await send("cancel", task)
        found = [await send("get", task) for task in tasks]
    assert [task["status"] for task in found] == ["cancelled", "completed", "working"]
    assert found[1]["result"]["isError"]
    assert "Out of stock." in str(found[1]["result"])


class CloseParam(ToolParam):
    caller: Toolkit = injected()


class CloseTool(Tool[CloseParam], Continuable):
    async def execute(self, params):
        result = await inner_fork(params.caller).call("refund")
        raise SuspendUntil([result.suspension.ticket], "closing", None)

    async def continue_call(self, params, data):
        return "closed"


@pytest.mark.parametrize(("is_approved", "status"), [(True, "completed"), (False, "cancelled")])
async def test_a_task_follows_a_call_that_waits_for_an_inner_one(serving, is_approved, status):
    bank = Bank()
    bank.toolkit.add(CloseTool())
    async with serving(bank.toolkit_for) as url, web_client(user="ann") as web:
        task = (await stateless(web, url, "tools/call", TASKS, name="close"))["taskId"]
        get = functools.partial(stateless, web, url, "tasks/get", TASKS, taskId=task)
        assert (await get())["status"] == "working"
        [inner] = await bank.queue.list()
        if not is_approved:
            await stateless(web, url, "tasks/cancel", TASKS, taskId=task)
        await bank.toolkit_for(None).approve(inner.ticket)
        assert (await get())["status"] == status
    assert bank.paid == ["refund"] * is_approved
