"""Approving with an edit, and approvals that cannot be carried out yet."""

import uuid

import anyio
import attrs
import pytest

from tool4py import (
    Hook,
    Image,
    InvalidArguments,
    TicketError,
    TicketQueue,
    ToolError,
    Toolkit,
    param,
    tool,
)

pytestmark = pytest.mark.anyio

FIVE = {"amount": 5}


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def ask(toolkit, name="refund", arguments=FIVE, **options):
    return (await toolkit.call(name, arguments, **options)).suspension.ticket


class Refuse(Hook):
    def __init__(self, **options):
        self.options = options

    def before_call(self, call, params):
        raise ToolError("Not now.", code="limit", **self.options)


async def test_an_edit_runs_is_recorded_and_is_told_to_the_model(bank):
    toolkit = bank.toolkit()
    ticket = await ask(toolkit, key="k", call_id="c1")
    result = await toolkit.approve(ticket, by="bo", arguments='{"amount": 2}')
    assert (result.data, result.call.id, result.call.arguments) == ({"paid": 2}, "c1", FIVE)
    assert result.text.splitlines() == [
        "The approver changed the arguments of this call: amount to 2 from 5.",
        '{"paid":2}',
    ]
    repeats = [
        await toolkit.approve(ticket),
        await toolkit.approve(ticket, arguments={"amount": 2}),
        await toolkit.result(ticket),
        await toolkit.call("refund", FIVE, key="k", call_id="c1"),
    ]
    assert (repeats, bank.effects) == ([result] * 4, [2])
    stored = await TicketQueue(bank.store).get(ticket)
    assert (stored.data, stored.approved_arguments, stored.result) == (FIVE, {"amount": 2}, result)


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        ({"zip": "2"}, 'stops[0].zip to "2" from "1"'),
        ({"door code": "8"}, 'stops[0]["door code"] to "8" from "7"'),
        ({"floor": "3"}, "stops[0] to {"),
    ],
)
async def test_the_notice_names_the_nested_value_that_changed(edit, told):
    @tool(requires_approval=True)
    def ship(stops: list[dict[str, str]]) -> None: ...

    toolkit, stop = Toolkit([ship]), {"street": "Long Road " * 50, "zip": "1", "door code": "7"}
    ticket = await ask(toolkit, "ship", {"stops": [stop]})
    result = await toolkit.approve(ticket, arguments={"stops": [stop | edit]})
    assert f"of this call: {told}" in result.text


async def test_an_edit_that_changes_nothing_has_no_notice(bank):
    toolkit = bank.toolkit()
    assert (await toolkit.approve(await ask(toolkit), arguments=FIVE)).text == '{"paid":5}'


async def test_the_notice_is_among_a_results_blocks():
    @tool(requires_approval=True)
    def refund(amount: int) -> list:
        return [Image(b"png"), "Receipt"]

    toolkit = Toolkit([refund])
    result = await toolkit.approve(await ask(toolkit), arguments={"amount": 1})
    notice, image, _ = result.content
    assert "amount to 1" in notice.text and image == Image(b"png")


@pytest.mark.parametrize("edit", [{}, {"amount": "x"}, {"amount": 1, "more": 2}, '{"amount": 1'])
async def test_an_invalid_edit_raises_and_the_ticket_waits_on(bank, edit, caplog):
    toolkit = bank.toolkit()
    ticket = await ask(toolkit)
    with pytest.raises(InvalidArguments):
        await toolkit.approve(ticket, arguments=edit)
    assert ((await toolkit.approve(ticket)).data, caplog.text) == ({"paid": 5}, "")


async def test_hooks_see_an_edit_and_may_change_or_refuse_it(bank):
    class Cap(Hook):
        def before_call(self, call, params):
            seen.append(call.arguments)
            if params.amount > 100:
                raise ToolError("That is over the limit.")
            return attrs.evolve(params, amount=min(params.amount, 8))

    seen, toolkit = [], bank.toolkit(hooks=[Cap()])
    ticket = await ask(toolkit)
    with pytest.raises(InvalidArguments, match="over the limit"):
        await toolkit.approve(ticket, arguments={"amount": 500})
    assert "amount to 8" in (await toolkit.approve(ticket, arguments={"amount": 9})).text
    assert (await TicketQueue(toolkit).get(ticket)).approved_arguments == {"amount": 8}
    assert (seen, bank.effects) == ([FIVE, {"amount": 500}, {"amount": 9}], [8])


@pytest.mark.parametrize("during_hooks", [False, True])
@pytest.mark.parametrize("winner", [None, {"amount": 3}])
async def test_an_edit_that_loses_to_other_arguments_raises(bank, winner, during_hooks):
    class Overtaken(Hook):
        async def before_call(self, call, params):
            await toolkit.approve(ticket, arguments=winner)

    toolkit = bank.toolkit()
    ticket = await ask(toolkit)
    if not during_hooks:
        await toolkit.approve(ticket, arguments=winner)
    with pytest.raises(TicketError, match="other arguments"):
        await toolkit.approve(ticket, arguments={"amount": 2}, hooks=[Overtaken()])
    assert bank.effects == [(winner or FIVE)["amount"]]


async def test_an_edit_of_a_denied_ticket_gives_the_denial(bank):
    toolkit = bank.toolkit()
    denied = await toolkit.deny(ticket := await ask(toolkit))
    assert await toolkit.approve(ticket, arguments={"amount": 2}) == denied


async def test_an_interrupted_edit_runs_again_only_as_it_was_edited(bank):
    toolkit = bank.toolkit()
    ticket = await ask(toolkit, "reset", key="k")
    await bank.cancel(lambda: toolkit.approve(ticket, arguments={"amount": 2}))
    assert (await toolkit.call("reset", FIVE, key="k")).suspension.data == {"amount": 2}
    assert (await TicketQueue(toolkit).get(ticket)).data == {"amount": 2}
    with pytest.raises(TicketError):
        await toolkit.approve(ticket, arguments={"amount": 3})
    assert "amount to 2" in (await toolkit.approve(ticket)).text
    assert bank.effects == [2, 2]


async def test_an_approval_of_the_request_never_runs_it_after_an_edit_has_started(bank):
    class Overtaken(Hook):
        async def before_call(self, call, params):
            await bank.cancel(lambda: toolkit.approve(ticket, arguments={"amount": 2}))

    toolkit = bank.toolkit()
    ticket = await ask(toolkit, "reset")
    result = await toolkit.approve(ticket, hooks=[Overtaken()])
    assert (result.status, bank.effects) == ("suspended", [2])


async def test_a_secret_in_an_edit_is_not_stored(tmp_path):
    @tool(requires_approval=True)
    def send(text: str, token: str = param(secret=True)) -> None: ...

    toolkit = Toolkit(store=tmp_path / "calls.db")
    toolkit.add(send, presets={"token": "sk-0123456789"})
    ticket = await ask(toolkit, "send", {"text": "Hi"})
    result = await toolkit.approve(ticket, arguments={"text": "Use sk-0123456789"})
    assert result.ok and "sk-0" not in result.text
    assert b"sk-0" not in (tmp_path / "calls.db").read_bytes()


def deploy(store, function, **options):
    return Toolkit([tool(name="refund", requires_approval=True)(function)], store=store, **options)


def version_1(amount: int, currency: str = "EUR") -> str:
    return f"{amount} {currency}"


async def test_a_new_field_that_is_none_does_not_make_an_approval_stale(store):
    def version_2(amount: int, currency: str = "EUR", note: str | None = None) -> str:
        return f"{amount} {currency} {note}"

    ticket = await ask(deploy(store, version_1))
    assert (await deploy(store, version_2).approve(ticket)).text == "5 EUR None"


@pytest.mark.parametrize(
    ("module", "name"), [("attrs", "define"), ("pydantic.dataclasses", "dataclass")]
)
async def test_nor_does_one_in_a_nested_class_beside_a_default_that_varies(tmp_path, module, name):
    base = getattr(pytest.importorskip(module), name)

    @base
    class Line:
        sku: str

    @base
    class NewLine:
        sku: str
        note: str | None = None

    def before(lines: list[Line], id: uuid.UUID = param(factory=uuid.uuid4)) -> None: ...

    def after(lines: list[NewLine], id: uuid.UUID = param(factory=uuid.uuid4)) -> str:
        return str(id)

    store = tmp_path / "calls.db"
    waiting = (await deploy(store, before).call("refund", {"lines": [{"sku": "A"}]})).suspension
    assert (await deploy(store, after).approve(waiting.ticket)).text == waiting.data["id"]


async def test_a_null_that_a_hook_adds_does_make_it_stale():
    class Clear(Hook):
        def before_call(self, call, params):
            return attrs.evolve(params, changes={**params.changes, "owner": None})

    @tool(requires_approval=True)
    def patch(changes: dict[str, str | None]) -> None: ...

    toolkit = Toolkit([patch])
    ticket = await ask(toolkit, "patch", {"changes": {"title": "New"}})
    assert (await toolkit.approve(ticket, hooks=[Clear()])).error.code == "stale_approval"


def new_default(amount: int, currency: str = "USD") -> str:
    return f"{amount} {currency}"


def new_required(amount: int, currency: str) -> str:
    return f"{amount} {currency}"


def new_field(amount: int, currency: str = "EUR", notify: bool = False) -> str:
    return f"{amount} {currency}"


@pytest.mark.parametrize(
    ("changed", "why"), [(new_default, "USD"), (new_required, "currency"), (new_field, "notify")]
)
async def test_after_another_change_the_ticket_waits_for_an_edit_or_a_rollback(store, changed, why):
    old, new = deploy(store, version_1), deploy(store, changed)
    tickets = [await ask(old), await ask(old)]
    for ticket in tickets * 2:
        result = await new.approve(ticket, by="bo")
        assert (result.error.code, result.suspension.ticket) == ("stale_approval", ticket)
    first, _ = await TicketQueue(store).list()
    assert why in first.reason and "fields have changed" in first.reason
    assert (first.decided_by, [e.action for e in first.history]) == (
        None,
        ["requested", "postponed"],
    )
    assert (await old.approve(tickets[0])).text == "5 EUR"
    assert (await new.approve(tickets[1], arguments={**FIVE, "currency": "CHF"})).data == "5 CHF"
    assert [each.reason for each in await TicketQueue(store).list("done")] == [None, None]


@pytest.mark.parametrize("edit", [None, {"amount": 2}])
async def test_a_hook_that_asks_for_a_retry_does_not_use_up_the_approval(bank, edit):
    toolkit = bank.toolkit()
    ticket = await ask(toolkit)
    result = await toolkit.approve(ticket, arguments=edit, hooks=[Refuse(retryable=True)])
    assert (result.error.code, [result.suspension]) == ("limit", await toolkit.pending())
    assert (await TicketQueue(toolkit).get(ticket)).reason == "Not now."
    assert ((await toolkit.approve(ticket)).ok, bank.effects) == (True, [5])


@pytest.mark.parametrize("changed", [new_default, new_required, new_field, None])
async def test_a_repeat_of_a_key_gets_its_result_after_the_tool_has_changed(store, changed):
    old = deploy(store, version_1)
    await old.approve(await ask(old, key="k"))
    new = deploy(store, changed) if changed else Toolkit(store=store)
    for arguments in (FIVE, '{ "amount": 5 }'):
        assert (await new.call("refund", arguments, key="k")).text == "5 EUR"
    assert not (await new.call("refund", {"amount": 6}, key="k")).ok


async def test_a_refused_repeat_is_never_told_that_the_tool_did_not_run(bank):
    toolkit = bank.toolkit()
    first = await toolkit.call("pay", FIVE, key="k")
    assert await toolkit.call("pay", FIVE, key="k", hooks=[Refuse(retryable=True)]) == first
    forbidden = await toolkit.call("pay", FIVE, key="k", hooks=[Refuse()])
    assert (forbidden.error.code, forbidden.data) == ("limit", None)
    assert "was made before" in forbidden.text and "paid" not in forbidden.text
    fresh = await toolkit.call("pay", FIVE, key="new", hooks=[Refuse()])
    assert (fresh.text, bank.effects) == ("Error (limit): Not now.", [5])


async def test_racing_edits_run_one_set_of_arguments(bank):
    ticket, outcomes = await ask(bank.toolkit()), {}

    async def edit(amount):
        try:
            result = await bank.toolkit().approve(ticket, arguments={"amount": amount})
            outcomes[amount] = result.data
        except TicketError:
            outcomes[amount] = None

    async with anyio.create_task_group() as tasks:
        for amount in range(4):
            tasks.start_soon(edit, amount)
    [winner] = bank.effects
    assert outcomes == {**dict.fromkeys(range(4)), winner: {"paid": winner}}


async def test_a_null_that_the_caller_adds_makes_another_call():
    @tool
    def patch(changes: dict[str, str | None]) -> None: ...

    toolkit = Toolkit([patch])
    assert (await toolkit.call("patch", {"changes": {}}, key="k")).ok
    result = await toolkit.call("patch", {"changes": {"owner": None}}, key="k")
    assert result.error.code == "key_conflict"
