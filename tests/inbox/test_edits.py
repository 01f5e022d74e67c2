import json
from decimal import Decimal
from typing import Any, NotRequired, TypedDict

import attrs
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inbox.shop import HOSTILE, Address, Client, inbox, waiting
from tool4py import Hook, SchemaTool, Tool, ToolError, Toolkit, ToolParam, param, tool
from tool4py.inbox._controls import build_form
from tool4py.inbox._form_reading import EditForm
from tool4py.inbox._schemas import Schema

pytestmark = pytest.mark.anyio


async def test_an_edit_runs_and_is_shown_beside_the_request(shop, client):
    ticket = await shop.request()
    changes = {"arg.cents": " 7 ", "arg.speed": "express", "arg.notify": "false", "arg.note": "Hi"}
    form = await client.edit(ticket)
    for _ in range(2):
        done = await form.submit("edit", changes)
        assert done.status == 200 and "7 Changed from 500" in done.text
    [ran] = shop.ran
    assert list(ran.values()) == ["A-1", 7, "express", False, "Hi", None]
    assert (await form.submit("edit", {"arg.cents": "8"})).status == 409


async def test_errors_are_beside_their_fields_and_what_was_typed_is_kept(shop, client):
    form = await client.edit(await shop.request(address={"city": "Oslo"}))
    changes = {"arg.order": "B-2", "arg.cents": "0", "arg.address.floor": "1.5"}
    page = await form.submit("edit", changes)
    assert page.status == 422 and changes.items() <= page.fields("edit").items()
    assert "1" in page.errors("arg.cents") and "integer" in page.errors("arg.address.floor")
    assert shop.ran == []
    await page.submit("edit", {"arg.cents": "1", "mode-arg.address.floor": "null"})
    assert (shop.ran[0]["order"], shop.ran[0]["address"]) == (
        "B-2",
        {"city": "Oslo", "floor": None},
    )


@pytest.mark.parametrize(
    "typed", ["", "1,000", "NaN", "1e999", "0.12345678901234567890", "9" * 5000]
)
async def test_a_number_is_never_guessed_or_rounded(shop, client, typed):
    page = await (await client.edit(await shop.request())).submit("edit", {"arg.cents": typed})
    assert "number" in page.errors("arg.cents")


@pytest.mark.parametrize(
    "before, changes, after",
    [
        ("a", {"arg.note": ""}, ""),
        ("a", {"mode-arg.note": "null"}, None),
        (None, {"mode-arg.note": "value"}, ""),
        ("a\r\nb", {"arg.note": "a\r\nc"}, "a\r\nc"),
        ("a\nb", {"arg.note": "a\r\nc"}, "a\nc"),
        ("a\u202eb\u200b", {"arg.note": "ab⟦U+200B⟧"}, "ab\u200b"),
    ],
)
async def test_text_is_changed_as_it_was_typed(shop, client, before, changes, after):
    await (await client.edit(await shop.request(note=before))).submit("edit", changes)
    assert shop.ran[0]["note"] == after


class Options(TypedDict):
    tag: NotRequired[str]
    limit: NotRequired[int | None]


class Node(ToolParam):
    name: str
    children: list["Node"] = param(factory=list)


class EverythingParam(ToolParam):
    texts: list[str]
    big: int
    ratio: float
    price: Decimal
    anything: list[Any]
    options: list[Options]
    pair: tuple[int, str]
    scores: dict[str, int]
    either: int | str
    tree: Node
    stops: list[Address]


class EverythingTool(Tool[EverythingParam]):
    requires_approval = True

    def execute(self, params): ...


EVERYTHING = {
    "texts": ["", " ", "\nx\n", "a\r\nb", "a\rb\nc\r\n", HOSTILE, "⟦U+0041⟧", "&amp;</textarea>"],
    "big": 10**40 + 1,
    "ratio": 0.1 + 0.2,
    "price": "1.10",
    "anything": [1, 1.0, "1", None, True, {"\u202e": ["\r"]}],
    "options": [{}, {"tag": ""}, {"limit": None}],
    "pair": [1, "a"],
    "scores": {"a.b": 1},
    "either": "5",
    "tree": {"name": "a", "children": [{"name": "b", "children": []}]},
    "stops": [{"city": "Oslo", "floor": 1}, {"city": "Rome", "floor": None}],
}


@pytest.fixture
async def everything():
    toolkit = Toolkit([EverythingTool()])
    return await Client(inbox(toolkit)).edit(await waiting(toolkit, "everything", EVERYTHING))


@pytest.fixture
def approved(monkeypatch):
    """The arguments of each edit that reaches the toolkit."""
    edits, approve = [], Toolkit.approve

    async def spy(self, ticket, *, arguments, **options):
        edits.append(arguments)
        return await approve(self, ticket, arguments=arguments, **options)

    monkeypatch.setattr(Toolkit, "approve", spy)
    return edits


async def test_untouched_fields_keep_their_very_values(everything, approved):
    assert "It is done" in (await everything.submit("edit", {"arg.pair[0]": "2"})).text
    assert json.dumps(approved) == json.dumps([{**EVERYTHING, "pair": [2, "a"]}])


async def test_items_are_added_and_removed_and_their_errors_follow_them(everything, approved):
    changes = {
        "mode-arg.stops[0]": "absent",
        "arg.stops[2].floor": "3",
        "arg.scores": '{"a.b": []}',
    }
    page = await everything.submit("edit", changes)
    assert "Missing" in page.errors("arg.stops[2].city") and "a.b" in page.errors("arg.scores")
    await page.submit("edit", {"arg.stops[2].city": "Bern", "arg.scores": "{}"})
    assert approved[-1]["stops"] == [{"city": "Rome", "floor": None}, {"city": "Bern", "floor": 3}]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def schema_for(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: schema_for(v) for k, v in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "prefixItems": list(map(schema_for, value))}
    names = {str: "string", bool: "boolean", int: "integer", float: "number"}
    return {"type": [names.get(type(value), "string"), "null"]}


@settings(max_examples=30)
@given(VALUES)
def test_any_untouched_form_gives_back_its_arguments(value):
    root = build_form(Schema.of(schema_for({"a": value})), {"a": value})
    assert len({control.id for control in root.walk()}) == len(root.walk())
    form = EditForm(root, {control.name: control.initial for control in root.walk()})
    assert not form.has_errors and json.dumps(form.arguments) == json.dumps({"a": value})


class Fee(Hook):
    cents = 10

    def before_call(self, call, params):
        return attrs.evolve(params, cents=params.cents + self.cents)


async def test_values_that_a_hook_changes_must_be_confirmed(shop):
    ticket, fee = await shop.request(note="\na\nb"), Fee()
    client = Client(inbox(shop.toolkit, shop.toolkit.fork(hooks=[fee])))
    page = await (await client.edit(ticket)).submit("edit", {"arg.cents": "100"})
    assert "110 Changed from 100" in page.text
    assert (await page.submit("edit", {"revise": "yes"})).fields("edit")["arg.cents"] == "100"
    fee.cents = 20
    page = await page.submit("edit")
    assert "120 Changed from 100" in page.text and shop.ran == []
    for _ in range(2):
        assert "It is done" in (await page.submit("edit")).text
    assert [(each["cents"], each["note"]) for each in shop.ran] == [(120, "\na\nb")]


async def test_a_hooks_refusal_of_an_edit_is_shown(shop):
    class Cap(Hook):
        def before_call(self, call, params):
            raise ToolError("That is over your limit.")

    client = Client(inbox(shop.toolkit, shop.toolkit.fork(hooks=[Cap()])))
    page = await (await client.edit(await shop.request())).submit("edit")
    assert page.status == 422 and "That is over your limit." in page.text


async def test_an_open_schema_shows_a_hooks_key_and_never_a_preset():
    class Stamp(Hook):
        def before_call(self, call, params):
            return {**params, "stamp": "by a hook"}

    ran, fields = [], {"to": {"type": "string"}, "key": {"type": "string"}}
    schema = {"type": "object", "properties": fields, "required": ["to"]}
    toolkit = Toolkit()
    toolkit.add_group("mail", "Mail.")
    send = SchemaTool("send", "Send.", schema, ran.append, requires_approval=True)
    toolkit.add(send, presets={"key": "hidden"}, group="mail")
    ticket = await waiting(toolkit, "send", {"to": "a", "cc": "b"})
    toolkit.deactivate("mail")
    form = await Client(inbox(toolkit, toolkit.fork(hooks=[Stamp()]))).edit(ticket)
    page = await form.submit("edit")
    assert "by a hook" in page.text and "hidden" not in page.text and ran == []
    await page.submit("edit")
    assert ran == [{"to": "a", "cc": "b", "key": "hidden", "stamp": "by a hook"}]


class Mail(pydantic.BaseModel):
    to: pydantic.EmailStr = pydantic.Field(alias="To")
    server: str


async def test_a_validators_change_is_confirmed_too():
    class MailTool(Tool[Mail]):
        requires_approval = True

        def execute(self, params):
            return params.to

    toolkit = Toolkit()
    toolkit.add(MailTool(), presets={"server": "internal"})
    form = await Client(inbox(toolkit)).edit(await waiting(toolkit, "mail", {"To": "a@b.org"}))
    page = await form.submit("edit", {"arg.To": "c@D.ORG"})
    assert "c@d.org Changed from c@D.ORG" in page.text and "internal" not in page.text
    assert "Result c@d.org" in (await page.submit("edit")).text


async def test_after_a_deploy_the_form_has_the_new_fields(shop, client):
    ticket = await shop.request()
    old_form = await client.edit(ticket)

    @tool(requires_approval=True)
    def refund(order: str, cents: str, currency: str) -> str:
        return f"{cents!r} {currency}"

    shop.toolkit.add(refund, replace=True)
    assert "fields have changed since you opened" in (await old_form.submit("edit")).text
    page = await (await client.ticket(ticket)).submit("approve")
    assert "still waits" in page.text and "currency" in page.text
    form = await page.follow("Edit")
    assert "arg.speed" not in form.fields("edit") and "no longer has this field" in form.text
    assert "Missing" in (await form.submit("edit")).errors("arg.currency")
    assert "'500' EUR" in (await form.submit("edit", {"arg.currency": "EUR"})).text
