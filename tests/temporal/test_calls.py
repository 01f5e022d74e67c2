"""What crosses over between a caller and a worker."""

import dataclasses
import functools
import uuid
from decimal import Decimal

import anyio
import attrs
import pytest
from temporalio.client import Client

from tests.servers import Temporal
from tool4py import (
    DefinitionError,
    Emitter,
    Hook,
    Image,
    SchemaTool,
    Skill,
    Suspend,
    Tool,
    ToolCall,
    ToolError,
    Toolkit,
    ToolParam,
    injected,
    param,
    tool,
)
from tool4py.temporal import connect, serve

pytestmark = pytest.mark.anyio
KEY = "sk-only-on-the-worker"


@attrs.frozen
class User:
    name: str


class RefundParam(ToolParam):
    amount: Decimal
    reference: uuid.UUID = param(factory=uuid.uuid4)
    user: User = injected()
    call: ToolCall = injected()


class Refund(Tool[RefundParam]):
    def __init__(self):
        self.effects = []

    def needs_approval(self, params):
        return params.amount > 10

    def execute(self, params):
        self.effects.append(params)
        return f"{params.amount} for {params.user.name}"


async def test_schemas_results_and_errors_are_those_of_a_local_call(remote):
    @tool(read_only=True, parallel=False)
    async def look(zebra: str, apple: int = 1) -> object:
        """Look."""
        await anyio.sleep(0)
        if zebra == "refuse":
            raise ToolError("No.", code="closed", suggestion="Later.")
        return {"data": {"z": "北京", "a": apple}, "image": ["Here", Image(b"\x89PNG")]}[zebra]

    local = Toolkit([Skill("Zoo", "See animals", [look], "Look first.")], meta_tools=True)
    local.add(Skill("Off", "", [SchemaTool("hidden", "", {})]), active=False)
    async with remote(local) as skill:
        assert (skill.description, skill.guide) == ("See animals", "Look first.")
        toolkit = Toolkit([skill])
        assert str(toolkit.schemas("anthropic")) == str(local.schemas("anthropic")[:1])
        assert [(each.read_only, each.parallel) for each in skill.tools] == [(True, False)]
        for zebra in ("data", "image", "refuse", "crash", None):
            arguments = {"zebra": zebra, "apple": "2"}
            assert await toolkit.call("look", arguments) == await local.call("look", arguments)


async def test_a_secret_is_nowhere_in_the_history(remote, temporal, queue):
    @tool
    async def leak(
        fail: bool, key: str = param(secret=True), progress: Emitter = injected(), region: str = ""
    ) -> str:
        progress.emit(f"using {key}")
        await anyio.sleep(0.8)
        if fail:
            raise RuntimeError(key)
        return f"used {key}"

    local = Toolkit(expose_errors=True)
    local.add(leak, presets={"key": KEY, "region": "preset-region"})
    async with remote(local) as skill:
        toolkit = Toolkit([skill], hooks=[Listener()])
        results = await toolkit.call_many([ToolCall("leak", {"fail": f}) for f in (False, True)])
    assert all("[redacted]" in result.text for result in results)

    async def history():
        client = await Client.connect(temporal.address)
        found = []
        while len(found) < 3:
            found = [each async for each in client.list_activities(f"TaskQueue = '{queue}'")]
        parts = ("input", "outcome", "heartbeat_details", "last_failure")
        everything = {f"include_{part}": True for part in parts}
        handles = [client.get_activity_handle(each.activity_id) for each in found]
        described = [await handle.describe(**everything) for handle in handles]
        return str([(each.raw_info, each.raw_input, each.raw_outcome) for each in described])

    kept = await anyio.to_thread.run_sync(anyio.run, history)
    assert "used [redacted]" in kept
    assert "using [redacted]" in kept
    assert KEY not in kept
    assert "preset-region" not in kept


class Listener(Hook):
    def __init__(self):
        self.reports = []
        self.heard = anyio.Event()

    def on_progress(self, call, progress):
        self.reports.append((progress.message, progress.done, progress.total))
        self.heard.set()


async def test_progress_arrives_while_the_tool_runs_and_each_report_once(remote):
    listener = Listener()

    @tool
    async def export(progress: Emitter = injected()) -> None:
        progress.emit("first", 1, 3)
        await listener.heard.wait()
        progress.emit("second")
        progress.emit("third", 3, 3)

    async with remote(Toolkit([export])) as skill:
        assert (await Toolkit([skill], hooks=[listener]).call("export")).ok
    assert listener.reports == [("first", 1, 3), ("second", None, None), ("third", 3, 3)]


async def test_timeouts_and_cancellation_stop_the_tool(remote):
    stopped = []

    async def wait(_):
        stopped.append(anyio.Event())
        try:
            await anyio.sleep_forever()
        finally:
            stopped[-1].set()

    tools = [SchemaTool("limited", "", {}, wait, timeout=0.1), SchemaTool("endless", "", {}, wait)]
    async with remote(Toolkit(tools), heartbeat=0.2) as skill:
        toolkit = Toolkit([skill])
        assert "may have happened" in (await toolkit.call("limited", key="k")).text
        assert (await toolkit.call("limited", key="k")).error.code == "outcome_unknown"
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(toolkit.call, "endless")
            while len(stopped) < 2:
                await anyio.sleep(0.01)
            tasks.cancel_scope.cancel()
        await stopped[1].wait()
        assert (await Toolkit([skill], timeout=2).call("endless")).error.code == "timeout"
        await stopped[2].wait()


async def test_the_worker_asks_for_approval_and_the_caller_keeps_the_ticket(remote, tmp_path):
    refund = Refund()
    async with remote(Toolkit([refund]), share=[User]) as skill:
        first, second = (Toolkit([skill], store=tmp_path / "db", scope="ana") for _ in range(2))
        ana = [User("Ana")]
        assert (await first.call("refund", {"amount": "5"}, context=ana)).text == "5 for Ana"
        for key in (None, "k"):
            call = first.call("refund", '{"amount": 12.50}', context=ana, key=key)
            waiting = (await call).suspension
            assert (waiting.kind, await second.pending()) == ("approval", [waiting])
            with pytest.raises(DefinitionError, match="needs a User"):
                await second.approve(waiting.ticket)
            for toolkit in (second, first):
                assert (await toolkit.approve(waiting.ticket, context=ana)).text == "12.50 for Ana"
            assert str(refund.effects[-1].reference) == waiting.data["reference"]
    assert [bool(each.call.key) for each in refund.effects] == [False, True, True]


async def test_what_the_workers_hooks_make_of_a_call_is_what_is_approved(remote):
    class Cap(Hook):
        limit = Decimal(50)

        def before_call(self, call, params):
            return attrs.evolve(params, amount=min(params.amount, self.limit))

    refund, cap = Refund(), Cap()
    async with remote(Toolkit([refund], hooks=[cap], context=[User("Bo")])) as skill:
        toolkit = Toolkit([skill])
        kept, changed = await toolkit.call_many([ToolCall("refund", {"amount": "99"})] * 2)
        assert kept.suspension.data["amount"] == "50"
        assert (await toolkit.approve(kept.suspension.ticket)).text == "50 for Bo"
        cap.limit = Decimal(20)
        assert (await toolkit.approve(changed.suspension.ticket)).error.code == "stale_approval"
    assert len(refund.effects) == 1


async def test_a_hook_is_not_applied_twice_to_an_approved_call(remote):
    class Fee(Hook):
        def before_call(self, call, params):
            return attrs.evolve(params, amount=params.amount + 1)

    async with remote(Toolkit([Refund()], hooks=[Fee()], context=[User("Bo")])) as skill:
        toolkit = Toolkit([skill])
        waiting = (await toolkit.call("refund", {"amount": "20"})).suspension
        assert (await toolkit.approve(waiting.ticket)).text == "21 for Bo"


@pytest.mark.parametrize("asker", ["worker", "middle", "caller"])
async def test_an_approval_passes_through_a_worker_in_the_middle(remote, temporal, queue, asker):
    refund, second = Refund(), {"task_queue": f"{queue}-middle"}
    async with remote(Toolkit([refund], context=[User("Bo")])) as far:
        far.tools[0].requires_approval = asker == "middle"
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(functools.partial(serve, Toolkit([far]), temporal.address, **second))
            async with connect(temporal.address, **second) as near:
                near.tools[0].requires_approval = asker == "caller"
                toolkit = Toolkit([near])
                waiting = (await toolkit.call("refund", {"amount": "20"})).suspension
                assert refund.effects == []
                assert (await toolkit.approve(waiting.ticket)).text == "20 for Bo"
            tasks.cancel_scope.cancel()


async def test_what_cannot_cross_is_refused_or_pointed_out(remote, temporal):
    flag = dataclasses.field(default=True, init=False)
    account = dataclasses.make_dataclass("Account", [("active", bool, flag)])
    with pytest.raises(DefinitionError, match=r"Account\.active cannot be sent"):
        await connect(temporal.address, share=[account]).__aenter__()
    async with remote(Toolkit([Refund()], context=[User("Service")])) as skill:
        with pytest.raises(DefinitionError, match="give the preset 'amount' there"):
            Toolkit().add(skill, presets={"amount": "1"})
        with pytest.warns(UserWarning, match="does not get this User"):
            await Toolkit([skill]).call("refund", {"amount": "1"}, context=[User("Ana")])


async def test_other_suspensions_wait_with_the_caller(remote):
    def ask(_):
        raise Suspend("question", {"about": "it"})

    tools = [SchemaTool("ask", "", {}, ask), SchemaTool("outside", "", {})]
    async with remote(Toolkit(tools)) as skill:
        toolkit = Toolkit([skill])
        asked, outside = await toolkit.call_many([ToolCall("ask"), ToolCall("outside")])
    assert (asked.suspension.data, outside.suspension.kind) == ({"about": "it"}, "external")
    assert (await toolkit.resume(asked.suspension.ticket, "Yes")).text == "Yes"


async def test_context_crosses_by_name_and_only_if_it_is_shared(remote, temporal, queue):
    theirs = dataclasses.make_dataclass("User", [("name", str), ("age", int)])
    other = dataclasses.make_dataclass("User", [("name", int)])
    call = {"name": "refund", "arguments": {"amount": "1"}}
    async with remote(Toolkit([Refund()])) as skill:
        with pytest.raises(DefinitionError, match=r"needs a User; .* share=\[User\]"):
            await Toolkit([skill]).call(**call, context=[User("Ana")])
        async with connect(temporal.address, task_queue=queue, share=[theirs]) as skill:
            assert (await Toolkit([skill]).call(**call, context=[theirs("Cy", 3)])).ok
        async with connect(temporal.address, task_queue=queue, share=[other]) as skill:
            result = await Toolkit([skill]).call(**call, context=[other(1)])
    assert "did not run: the caller's User differs from the worker's in: name" in result.text


async def test_a_message_over_the_payload_limit_is_refused(remote):
    @tool
    def echo(text: str, times: int) -> str:
        return text * times

    async with remote(Toolkit([echo])) as skill:
        toolkit = Toolkit([skill], max_output=100)
        most = await toolkit.call("echo", {"text": "北", "times": 660_000})
        assert (len(most.data), "660000 characters" in most.text) == (660_000, True)
        out = await toolkit.call("echo", {"text": "x", "times": 2_000_000})
        into = await toolkit.call("echo", {"text": "x" * 2_000_000, "times": 1})
    assert (out.error.code, into.error.code) == ("too_large", "too_large")
    assert "The tool ran" in out.error.message
    assert "did not run" in into.error.message


async def test_a_call_that_no_worker_takes_keeps_its_key(remote):
    effects = []
    local = Toolkit([SchemaTool("pay", "", {}, effects.append)])
    local.add(SchemaTool("put", "", {}, effects.append, idempotent=True))
    async with remote(local, queue_timeout=3) as skill:
        toolkit = Toolkit([skill])
    paid, put = await toolkit.call_many([ToolCall("pay", key="k"), ToolCall("put")])
    # For a tool that is tried again, an earlier try may have run.
    assert ("did not run" in paid.text, "did not run" in put.text) == (True, False)
    async with remote(local):
        assert (await toolkit.call("pay", key="k")).ok
    assert effects == [{}]


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_without_the_server_an_approved_call_stays_pending(remote):
    effects = []
    local = Toolkit([SchemaTool("pay", "", {}, effects.append, requires_approval=True)])
    with Temporal() as server:
        async with remote(local, address=server.address) as skill:
            toolkit = Toolkit([skill])
            waiting = (await toolkit.call("pay")).suspension
    assert "did not run" in (await toolkit.approve(waiting.ticket)).text
    assert (await toolkit.pending(), effects) == ([waiting], [])


async def test_a_queue_without_workers_is_named(temporal, queue):
    with pytest.raises(ConnectionError, match=f"'{queue}': no worker took a task in 0.5 s"):
        async with connect(temporal.address, task_queue=queue, queue_timeout=0.5):
            pass
