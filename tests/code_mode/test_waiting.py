import json
import sqlite3

import anyio
import pytest

from tests.code_mode.shop import EFFECTS, SCRIPT, shop
from tests.store.old_stores import load
from tool4py import Hook, Suspend, TicketQueue, ToolError, injected, tool

pytestmark = pytest.mark.anyio

ACTED = 'These calls had already acted, so do not repeat them:\n- send_email(to="ana")'


async def test_the_approver_sees_each_call_and_its_script(toolkit, run, effects):
    outer = (await run(SCRIPT)).suspension
    *refunds, script = await toolkit.pending()
    assert sorted(each.data["order"] for each in refunds) == ["A", "B"]
    assert (script.ticket, script.kind) == (outer.ticket, "script")
    assert script.data == {"code": SCRIPT, "tickets": outer.data["tickets"]}
    for ticket in await TicketQueue(toolkit).list():
        assert (ticket.tool, ticket.parent.arguments) == ("refund", {"code": SCRIPT})

    for ticket in outer.data["tickets"]:
        assert (await toolkit.result(outer.ticket)).status == "suspended"
        await toolkit.approve(ticket)
    result = await toolkit.result(outer.ticket)
    assert (result.text, result.data, effects) == ("started\n3", 3, EFFECTS)


async def test_approvals_at_once_continue_the_script_once(toolkit, run, effects):
    outer = (await run(SCRIPT)).suspension
    async with anyio.create_task_group() as tasks:
        for ticket in outer.data["tickets"] * 3:
            tasks.start_soon(toolkit.approve, ticket)
    assert ((await toolkit.result(outer.ticket)).data, sorted(effects)) == (3, sorted(EFFECTS))


async def test_a_script_can_wait_many_times_beside_calls_that_do_not(toolkit, run):
    code = """
import asyncio
total = 0
for order in "AB":
    cost, paid = await asyncio.gather(price(order=order), refund(order=order, cents=1))
    total += cost + paid["cents"]
total"""
    result = await run(code)
    for _ in "AB":
        await toolkit.approve(*result.suspension.data["tickets"])
        result = await toolkit.result(result.suspension.ticket)
    assert result.data == 22


async def test_a_denial_is_an_exception_and_the_failure_lists_what_had_acted(toolkit, run):
    outer = (await run(SCRIPT)).suspension
    await toolkit.approve(outer.data["tickets"][0])
    await toolkit.deny(outer.data["tickets"][1], "No receipt.")
    error = (await toolkit.result(outer.ticket)).error
    assert "refund: Error (denied): The call was denied. No receipt." in error.message
    assert error.message.endswith(f'{ACTED}\n- refund(order="A", cents=1)\nIt printed:\nstarted')


async def test_the_model_learns_of_a_denial_that_the_script_swallows(toolkit, run):
    code = 'try:\n  await refund(order="A", cents=1)\nexcept ToolError:\n  pass\n"done"'
    outer = (await run(code)).suspension
    await toolkit.deny(*outer.data["tickets"], "No receipt.")
    result = await toolkit.result(outer.ticket)
    assert result.data == "done"
    assert 'refund(order="A", cents=1): The call was denied. No receipt.' in result.text


async def test_the_model_learns_of_an_edit(toolkit, run):
    outer = (await run('await refund(order="A", cents=9)\n"done"')).suspension
    await toolkit.approve(*outer.data["tickets"], arguments={"order": "A", "cents": 5})
    assert (await toolkit.result(outer.ticket)).text == (
        'done\nThe approver changed refund(order="A", cents=9) to have the arguments '
        '{"order": "A", "cents": 5}.'
    )


async def test_denying_the_script_denies_its_calls_and_lists_what_had_acted(toolkit, run, effects):
    outer = (await run(SCRIPT)).suspension
    await toolkit.approve(outer.data["tickets"][0])
    assert f'{ACTED}\n- refund(order="A", cents=1)\n' in (await toolkit.deny(outer.ticket)).text
    assert (await toolkit.approve(outer.data["tickets"][1])).error.code == "denied"
    assert effects == EFFECTS[:2]


async def test_a_hook_that_refuses_to_continue_lists_what_had_acted(toolkit, run):
    class Closed(Hook):
        def before_call(self, call, params):
            if call.name == "run_code":
                raise ToolError("Scripts are off.")

    outer = (await run(SCRIPT)).suspension
    for ticket in outer.data["tickets"]:
        await toolkit.fork(hooks=[Closed()]).approve(ticket)
    assert f"Scripts are off.\n{ACTED}" in (await toolkit.result(outer.ticket)).text


async def test_an_expiry_is_an_exception(effects):
    toolkit = shop(effects.append, approval_ttl=0.001)
    result = await toolkit.call("run_code", {"code": SCRIPT})
    while result.suspension:
        result = await toolkit.result(result.suspension.ticket)
    assert "refund: Error (expired)" in result.text and ACTED in result.text


async def test_a_tools_own_question_is_answered_with_resume(toolkit, run):
    @tool
    def ask() -> str:
        raise Suspend("question")

    toolkit.add(ask)
    outer = (await run("(await ask()).upper()")).suspension
    await toolkit.resume(*outer.data["tickets"], "large")
    assert (await toolkit.result(outer.ticket)).text == "LARGE"


async def test_the_approvers_fork_gets_the_groups_that_the_model_could_switch_on(effects):
    toolkit = shop(effects.append, meta_tools=True)
    for name, locked in (("free", False), ("admin", True)):
        toolkit.add_group(name, "More.", active=False, locked=locked)
        toolkit.add(tool(lambda: "ran", name=name), group=name)
    chat = toolkit.fork()
    chat.activate("free", "admin")
    code = 'await refund(order="A", cents=1)\nprint(await free())\nawait admin()'
    outer = (await chat.call("run_code", {"code": code})).suspension
    await toolkit.approve(*outer.data["tickets"])
    text = (await toolkit.result(outer.ticket)).text
    assert "admin: Error (inactive_tool)" in text and text.endswith("It printed:\nran")


async def test_a_script_waits_on_for_a_process_that_has_its_context(toolkit):
    class User:
        pass

    @tool
    def whoami(user: User = injected()) -> str:
        return "ana"

    toolkit.add(whoami)
    chat, code = toolkit.fork(context=[User()]), 'await refund(order="A", cents=1)\nawait whoami()'
    outer = (await chat.call("run_code", {"code": code})).suspension
    await toolkit.approve(*outer.data["tickets"])
    assert "the field 'user' of 'whoami'" in (await toolkit.result(outer.ticket)).text
    assert (await chat.result(outer.ticket)).text == "ana"


def change_saved(path, ticket, change):
    with sqlite3.connect(path) as connection:
        [[table]] = connection.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%audit%'"
        )
        [[text]] = connection.execute(f"SELECT audit FROM {table} WHERE ticket = ?", [ticket])
        audit = json.loads(text)
        saved = audit.get("continuation")
        if saved:
            audit["continuation"] = saved | change
        query = f"UPDATE {table} SET audit = ? WHERE ticket = ?"
        connection.execute(query, [json.dumps(audit), ticket])
    connection.close()
    return saved


@pytest.mark.parametrize("change", [{"dump": "eJxLTEoGAAJNASc="}, {"dump": "AAAA"}, {"format": 99}])
async def test_a_script_that_cannot_be_loaded_waits_on(tmp_path, effects, caplog, change):
    toolkit = shop(effects.append, store=tmp_path / "calls.db")
    waiting = await toolkit.call("run_code", {"code": SCRIPT})
    outer = waiting.suspension
    saved = change_saved(tmp_path / "calls.db", outer.ticket, change)
    assert saved["dump"][:40] not in json.dumps(waiting.to_dict())
    for ticket in outer.data["tickets"]:
        assert (await toolkit.approve(ticket)).ok
    for _ in range(2):
        result = await toolkit.result(outer.ticket)
    ticket = await TicketQueue(toolkit).get(outer.ticket)
    assert (result.status, effects) == ("suspended", EFFECTS[:3])
    assert [event.action for event in ticket.history] == ["requested", "postponed"]
    for text in (result.text, ticket.reason, caplog.text):
        assert "The saved script cannot be loaded here, so it still waits" in text

    change_saved(tmp_path / "calls.db", outer.ticket, saved)
    assert ((await toolkit.result(outer.ticket)).data, effects) == (3, EFFECTS)
    assert change_saved(tmp_path / "calls.db", outer.ticket, {}) is None


async def test_a_store_of_format_1_says_that_a_script_cannot_wait(tmp_path, effects):
    load(location := str(tmp_path / "calls.db"), 1)
    toolkit = shop(effects.append, store=location, scope="new")
    result = await toolkit.call("run_code", {"code": SCRIPT})
    assert "needs a store of format 2" in result.text and ACTED in result.text
    assert await toolkit.pending() == []


async def test_a_script_that_is_too_large_to_save_leaves_no_ticket(toolkit, run, monkeypatch):
    monkeypatch.setattr("tool4py.code_mode._script.MAX_SAVED", 100)
    result = await run(SCRIPT)
    assert (result.error.code, await toolkit.pending()) == ("limit_exceeded", [])
    assert ACTED in result.text


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_pruning_keeps_the_calls_of_a_script_that_waits(request, tmp_path, effects, database):
    store = (
        tmp_path / "calls.db" if database == "sqlite" else request.getfixturevalue("empty_schema")
    )
    toolkit = shop(effects.append, store=store)
    await toolkit.call("price", {"order": "A"}, key="another call")
    outer = (await toolkit.call("run_code", {"code": SCRIPT})).suspension
    await toolkit.approve(outer.data["tickets"][0])
    assert await toolkit.prune(0) == 1
    await toolkit.approve(outer.data["tickets"][1])
    assert ((await toolkit.result(outer.ticket)).data, effects) == (3, EFFECTS)
    assert await toolkit.prune(0) == 5
