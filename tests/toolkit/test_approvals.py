import dataclasses
import uuid
from datetime import date
from decimal import Decimal

import anyio
import attrs
import pytest

from tool4py import (
    DefinitionError,
    Hook,
    SchemaTool,
    Suspend,
    TicketError,
    Tool,
    ToolError,
    Toolkit,
    ToolParam,
    injected,
    param,
    tool,
)
from tool4py._errors import StoreError

pytestmark = pytest.mark.anyio

FIVE = {"amount": 5}
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}}


async def ticket_of(toolkit, name="refund", arguments=FIVE, **options):
    return (await toolkit.call(name, arguments, **options)).suspension.ticket


class Cap(Hook):
    def __init__(self, most):
        self.most = most

    def before_call(self, call, params):
        return attrs.evolve(params, amount=min(params.amount, self.most))


async def test_an_approval_outlives_its_toolkit_and_acts_once(bank):
    asked = await bank.toolkit().call("refund", '{"amount": "5"}', call_id="c1")
    waiting = asked.suspension
    assert (asked.status, waiting.kind, waiting.data) == ("suspended", "approval", FIVE)
    assert waiting.ticket not in asked.text
    assert (await bank.toolkit().pending(), bank.effects) == ([waiting], [])
    first = await bank.toolkit().approve(waiting.ticket, by="ana")
    assert (first.data, first.call.id) == ({"paid": 5}, "c1")
    assert await bank.toolkit().approve(waiting.ticket, by="bo") == first
    assert await bank.toolkit().deny(waiting.ticket) == first
    assert (await bank.toolkit().pending(), bank.effects) == ([], [5])
    assert (await bank.toolkit()._state.ledger.read("", waiting.ticket)).approved_by == "ana"


async def test_the_default_store_is_the_toolkits_own(bank):
    toolkit = Toolkit([bank])
    ticket = await ticket_of(toolkit)
    assert await Toolkit([bank]).pending() == []
    assert (await toolkit.fork().approve(ticket)).ok


async def test_a_denial_is_final(bank):
    toolkit = bank.toolkit()
    ticket = await ticket_of(toolkit)
    denied = await toolkit.deny(ticket, "Too much.")
    assert (denied.error.code, "Too much." in denied.text) == ("denied", True)
    assert (await toolkit.approve(ticket), bank.effects) == (denied, [])


async def test_racing_settlements_agree(bank):
    ticket, results = await ticket_of(bank.toolkit()), []

    async def settle(verb):
        results.append(await getattr(bank.toolkit(), verb)(ticket))

    async with anyio.create_task_group() as tasks:
        for verb in ["approve", "deny"] * 4:
            tasks.start_soon(settle, verb)
    assert results == [results[0]] * 8
    assert bank.effects == [5] * results[0].ok


@pytest.mark.parametrize(
    ("name", "kind", "data"), [("ask", "question", {"about": 5}), ("far", "external", FIVE)]
)
async def test_resume_supplies_the_result_without_entering_the_tool(bank, name, kind, data):
    toolkit = bank.toolkit()
    toolkit.add(SchemaTool("far", "", SCHEMA))
    ticket = await ticket_of(toolkit, name)
    bank.effects.clear()
    assert [(each.kind, each.data) for each in await toolkit.pending()] == [(kind, data)]
    with pytest.raises(TicketError, match="resume"):
        await toolkit.approve(ticket)
    with pytest.raises(TypeError):
        await toolkit.resume(ticket, object())
    first = await bank.toolkit().resume(ticket, {"day": date(2030, 1, 2)})
    assert first.data == {"day": "2030-01-02"}
    assert (await toolkit.resume(ticket, "other"), bank.effects) == (first, [])
    failed = await toolkit.resume(await ticket_of(toolkit, name), ToolError("No.", code="no"))
    denied = await toolkit.deny(await ticket_of(toolkit, name))
    assert (failed.error.code, denied.error.code) == ("no", "denied")


@pytest.mark.parametrize("kind", ["external", "question"])
async def test_an_approved_call_may_wait_again(store, kind):
    def ask(_):
        raise Suspend("question")

    it = SchemaTool("it", "", SCHEMA, ask if kind == "question" else None, requires_approval=True)
    toolkit = Toolkit([it], store=store)
    ticket = await ticket_of(toolkit, "it")
    with pytest.raises(TicketError, match="approve"):
        await toolkit.resume(ticket, "bypassed")
    assert (await toolkit.approve(ticket)).suspension.kind == kind
    assert await toolkit.resume(ticket, "done") == await toolkit.approve(ticket)


@pytest.mark.parametrize("ticket", ["", "0" * 32, None, 7, "\0\ud800"])
async def test_an_unknown_ticket_raises_ticket_error(bank, ticket):
    toolkit = bank.toolkit()
    for settle in (toolkit.approve, toolkit.deny, lambda t: toolkit.resume(t, 1)):
        with pytest.raises(TicketError):
            await settle(ticket)


async def test_another_scope_neither_sees_nor_settles(bank):
    ana = bank.toolkit(scope="ana")
    tickets = [await ticket_of(ana), await ticket_of(ana, "ask")]
    for other in (ana.fork(scope="bo"), bank.toolkit()):
        assert await other.pending() == []
        for settle in (other.approve, other.deny):
            with pytest.raises(TicketError, match="no such"):
                await settle(tickets[0])
        with pytest.raises(TicketError, match="no such"):
            await other.resume(tickets[1], 1)
    assert [each.ticket for each in await ana.pending()] == tickets


async def test_what_was_approved_is_what_runs(bank):
    toolkit = bank.toolkit(hooks=[Cap(3)])
    same, changed = await ticket_of(toolkit), await ticket_of(toolkit)
    assert [each.data for each in await toolkit.pending()] == [{"amount": 3}] * 2
    assert (await toolkit.approve(same)).data == {"paid": 3}
    stale = await bank.toolkit(hooks=[Cap(4)]).approve(changed)
    assert stale.error.code == "stale_approval"
    assert (await toolkit.approve(changed), bank.effects) == (stale, [3])


async def test_a_hook_may_refuse_at_approval(bank):
    class Closed(Hook):
        def before_call(self, call, params):
            raise ToolError("Closed.", code="closed")

    result = await bank.toolkit(hooks=[Closed()]).approve(await ticket_of(bank.toolkit()))
    assert (result.error.code, bank.effects) == ("closed", [])


class User(str):
    pass


class Transfer(ToolParam):
    amount: Decimal
    note: str | None = None
    reference: uuid.UUID = param(factory=uuid.uuid4)
    api_key: str = param(secret=True)
    user: User = injected()


class TransferTool(Tool[Transfer]):
    def needs_approval(self, params):
        return params.amount > 1

    def execute(self, params):
        return [params.user, params.reference, params.api_key]


SECRET = "sk-0123456789"


def transfers(store):
    toolkit = Toolkit(store=store)
    toolkit.add_group("money", "Money")
    toolkit.add(TransferTool(), group="money", presets={"api_key": SECRET})
    return toolkit


async def test_approval_needs_the_tool_and_its_context_but_no_active_group(store):
    toolkit, context = transfers(store), [User("ana")]
    assert (await toolkit.call("transfer", {"amount": 1}, context=context)).ok
    ticket = await ticket_of(toolkit, "transfer", context=context)
    toolkit.deactivate("money")
    with pytest.raises(DefinitionError, match="User"):
        await toolkit.approve(ticket)
    with pytest.raises(DefinitionError, match="transfer"):
        await Toolkit(store=store).approve(ticket)
    [waiting] = await toolkit.pending()
    result = await toolkit.approve(ticket, context=context)
    assert result.data == ["ana", waiting.data["reference"], "[redacted]"]


@pytest.mark.parametrize("sent", [{"note": SECRET}, f'"note": "{SECRET}"'])
async def test_a_secret_in_the_arguments_is_not_stored(tmp_path, sent):
    toolkit = transfers(tmp_path / "calls.db").fork([User("ana")])
    for amount in (1, 5):
        arguments = (
            {"amount": amount, **sent}
            if isinstance(sent, dict)
            else f'{{"amount": {amount}, {sent}}}'
        )
        result = await toolkit.call("transfer", arguments, key=str(amount))
        assert (await toolkit.call("transfer", arguments, key=str(amount))).text == result.text
    assert (await toolkit.approve(result.suspension.ticket)).error.code == "stale_approval"
    assert SECRET.encode() not in (tmp_path / "calls.db").read_bytes()


@pytest.mark.parametrize("how", ["timeout", "cancel"])
@pytest.mark.parametrize("name", ["refund", "reset"])
async def test_an_interrupted_approval_runs_again_only_if_it_is_repeatable(bank, name, how):
    toolkit = bank.toolkit()
    ticket = await ticket_of(toolkit, name)
    if how == "cancel":
        await bank.cancel(toolkit.approve, ticket)
    else:
        bank.hold()
        assert (await bank.toolkit(timeout=0.01).approve(ticket)).error.code == "timeout"
        bank.open.set()
    [waiting] = await toolkit.pending()
    again = await toolkit.approve(ticket)
    if name == "reset":
        assert (waiting.kind, again.ok, bank.keys) == ("approval", True, [bank.keys[0]] * 2)
        assert bank.keys[0] not in (None, ticket)
    else:
        assert (again.error.code, again.suspension) == ("outcome_unknown", waiting)
        assert await toolkit.resume(ticket, "paid") == await toolkit.approve(ticket)
        assert bank.effects == [5]


async def test_a_late_result_settles_an_unknown_outcome(bank, monkeypatch):
    toolkit = bank.toolkit()
    ticket = await ticket_of(toolkit)
    bank.hold()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(toolkit.approve, ticket)
        await bank.started.wait()
        with monkeypatch.context() as patch:
            patch.setattr("tool4py._store.ledger.LEASE_SECONDS", 0)
            assert [each.kind for each in await toolkit.pending()] == ["outcome_unknown"]
        bank.open.set()
    assert (await toolkit.resume(ticket, "a guess")).data == {"paid": 5}


@pytest.mark.parametrize("method", ["by_ticket", "replace"])
async def test_a_failing_store_raises_and_keeps_the_ticket(bank, monkeypatch, method):
    def down(*_):
        raise StoreError("down")

    toolkit = bank.toolkit()
    ticket, question = await ticket_of(toolkit), await ticket_of(toolkit, "ask", {"amount": 1})
    with monkeypatch.context() as patch:
        patch.setattr(toolkit._state.ledger._store, method, down)
        for settle in (toolkit.approve, toolkit.deny, lambda _: toolkit.resume(question, 1)):
            with pytest.raises(OSError, match="down"):
                await settle(ticket)
    assert ((await toolkit.approve(ticket)).ok, bank.effects) == (True, [1, 5])


async def test_a_tool_whose_signature_changed_does_not_run(bank):
    @tool(requires_approval=True)
    def refund(amount: int, currency: str = "EUR") -> None:
        raise AssertionError

    result = await Toolkit([refund], store=bank.store).approve(await ticket_of(bank.toolkit()))
    assert result.error.code == "stale_approval"


def test_the_hosts_setting_outranks_a_tools_own_decision():
    class Lenient(Tool[ToolParam]):
        requires_approval = True

        def needs_approval(self, params):
            return False

        def execute(self, params):
            return "ran"

    strict = Lenient()
    strict.requires_approval = True
    statuses = [Toolkit([each]).sync.call("lenient").status for each in (Lenient(), strict)]
    assert statuses == ["ok", "suspended"]


@pytest.mark.parametrize("name", ["require_approval", "requiresApproval", "approval_required"])
def test_a_misspelt_approval_setting_is_refused(name):
    careless = SchemaTool("pay", "", {}, print)
    setattr(careless, name, True)
    with pytest.raises(DefinitionError, match=f"{name} has no effect"):
        Toolkit([careless])


@pytest.mark.parametrize("define", [attrs.define, attrs.frozen, dataclasses.dataclass(slots=True)])
async def test_the_hosts_setting_is_found_in_a_slot(define):
    @define
    class Wire(Tool[ToolParam]):
        requires_approval: bool = False

        def needs_approval(self, params):
            return False

        def execute(self, params):
            return "sent"

    statuses = [(await Toolkit([Wire(each)]).call("wire")).status for each in (True, False)]
    assert statuses == ["suspended", "ok"]
