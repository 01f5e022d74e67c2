from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.inbox.shop import HOSTILE, LONG, Client, Shop, inbox, waiting
from tool4py import Image, Toolkit, ToolParam, param, tool
from tool4py.inbox._text import editable, from_editable, has_invisible, visible
from tool4py.inbox._wording import relative

pytestmark = pytest.mark.anyio


async def test_the_list_says_who_asked_and_when_it_expires():
    shop = Shop(approval_ttl=timedelta(hours=5, minutes=30))
    client = Client(inbox(shop.toolkit))
    assert "Nothing is waiting" in (await client.open()).text
    ticket = await shop.request()
    for page in (await client.open(), await client.ticket(ticket)):
        for part in ("Refund", "Needs approval", "Asked by acme/ana", "Expires in 5 hours", "A-1"):
            assert part in page.text


async def test_arguments_are_under_their_descriptions(shop, client):
    page = await client.ticket(await shop.request(address={"city": "Oslo"}, note=""))
    assert "Pay a customer back." in page.text
    assert "Cents How much to pay back. 500 Speed standard Notify Yes Note Empty text" in page.text
    assert "City The town, as on an envelope. Oslo Floor No value" in page.text
    assert "{" not in page.text


class Card(ToolParam):
    kind: Literal["card"]
    number: str = param("On the front of the card.")


class Bank(ToolParam):
    kind: Literal["bank"]
    number: str = param("The IBAN.")


async def test_a_union_and_a_map_are_shown_as_what_they_hold():
    @tool(requires_approval=True)
    def pay(ways: list[Card | Bank], tags: dict[str, Any]) -> None: ...

    toolkit, deep = Toolkit([pay]), "bottom"
    for _ in range(60):
        deep = [deep]
    arguments = {"ways": [{"kind": "bank", "number": "NO1"}], "tags": {"a_b": deep}}
    page = await Client(inbox(toolkit)).ticket(await waiting(toolkit, "pay", arguments))
    assert "The IBAN. NO1" in page.text and "a_b" in page.text and "bottom" in page.text


async def test_what_the_model_wrote_stays_text_on_every_page(shop, client):
    ticket = await shop.request("acme/<b>\u202e\ud800", order=HOSTILE)
    arguments = {"kind": HOSTILE, "question": HOSTILE}
    pages = [await client.ticket(await waiting(shop.toolkit, "ask", arguments))]
    pages += [await client.open(), await client.ticket(ticket), await client.edit(ticket)]
    pages.append(await pages[-1].submit("edit", {"arg.cents": HOSTILE}))
    await shop.toolkit.fork(scope="acme/<b>\u202e\ud800").deny(ticket, HOSTILE, by=HOSTILE)
    pages += [await client.ticket(ticket), await client.open("/history", q=HOSTILE)]
    for page in pages:
        assert not page.soup.select("script, img, b, a[href*=evil]")
        assert not has_invisible(page.response.text)
        assert "⟦U+202E⟧" in page.response.text
    assert "invisible characters" in pages[2].text and "⟦U+D800⟧" in pages[2].text


async def test_long_text_is_shown_whole(shop, client):
    page = await client.ticket(await shop.request(note=LONG))
    assert len(LONG) > 100_000 and LONG in page.text
    assert f"All {len(LONG):,} characters in 2,101 lines" in page.text
    assert len((await client.open()).text) < 500


@pytest.mark.parametrize(
    "character", "\0\x1b\r\x7f\x85\xad\u200b\u2028\u2066\u3164\ufe0f\U000e0041"
)
def test_an_invisible_character_is_marked(character):
    assert visible(f"a{character}b") == f"a⟦U+{ord(character):04X}⟧b"


def test_ordinary_text_is_not_marked():
    assert not has_invisible("Grüße\tשלום 茶 ❤\ufe0f\r\n")


@given(st.lists(st.characters() | st.sampled_from(["⟦U+0041⟧", "⟦", "U+", "\r\n", "\ud800"])))
def test_any_text_survives_being_made_editable(parts):
    written = editable("".join(parts))
    assert from_editable(written) == "".join(parts)
    assert visible(written) == written and "\r" not in written


async def test_history_is_searched_filtered_and_paged(shop, client, monkeypatch):
    monkeypatch.setattr("tool4py.inbox._pages.PAGE_SIZE", 2)
    tickets = [await shop.request(order=f"R&D-{n}") for n in range(5)]
    await shop.request(order="other")
    await shop.toolkit.fork(scope="acme/ana").deny(tickets[1], "Too late", by="cy")

    def orders(page):
        return [each.select("bdi")[1].text for each in page.soup.select(".summary")]

    page = await client.open("/history", q="r&d")
    assert orders(page) == ["R&D-4", "R&D-3"]
    assert orders(page := await page.follow("Next page")) == ["R&D-2", "R&D-1"]
    assert orders(page := await page.follow("Next page")) == ["R&D-0"]
    assert "Next page" not in page.text
    assert orders(await page.follow("First page")) == ["R&D-4", "R&D-3"]
    assert orders(await client.open("/history", state="denied", tool="refund")) == ["R&D-1"]
    assert orders(await client.open("/history", q="too late")) == ["R&D-1"]
    assert orders(await client.open("/history", tool="ask")) == []
    assert orders(await (await client.open()).follow("Next page")) == ["R&D-3", "R&D-4"]


async def test_a_result_says_that_it_has_an_attachment():
    @tool(requires_approval=True)
    def draw() -> list[Any]:
        return ["A chart.", Image(b"\x89PNG\r\n\x1a\n", "image/png")]

    toolkit = Toolkit([draw])
    page = await Client(inbox(toolkit)).ticket(await waiting(toolkit, "draw", {}))
    assert "no details" in page.text
    assert (
        "A chart. It has an attachment of the type image/png" in (await page.submit("approve")).text
    )


@pytest.mark.parametrize(
    "minutes, words",
    [(-1.5, "1 minute ago"), (-90.5, "90 minutes ago"), (-4400, "3 days ago"), (150, "in 2 hours")],
)
def test_a_time_is_told_from_now(minutes, words):
    assert relative(datetime.now(UTC) + timedelta(minutes=minutes)) == words
