"""An approver's jobs, in Chromium."""

import shutil
import socket
import threading

import anyio
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Mount, Route

from tests.inbox.shop import HOSTILE, LONG, inbox
from tool4py import tool


@pytest.fixture(scope="module")
def browser(needs):
    needs(shutil.which("chromium"), "Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture
def site(shop):
    framing = HTMLResponse('<iframe src="/admin/inbox/"></iframe>')
    app = Starlette(routes=[Mount("/admin/inbox", inbox(shop.toolkit)), Route("/frame", framing)])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def visit(browser, site):
    contexts = []

    def visit(path="/admin/inbox", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.goto(site + path)
        return page

    yield visit
    for context in contexts:
        context.close()


def request(shop, name="refund", **arguments):
    arguments = {"order": "A-1", "cents": 500, **arguments} if name == "refund" else arguments
    return shop.toolkit.fork(scope="acme/ana").sync.call(name, arguments).suspension.ticket


def test_hostile_and_long_text_is_read_and_approved_on_a_phone(shop, visit):
    note = LONG + "y" * 3000
    request(shop, order=HOSTILE, note=note)
    page = visit(viewport={"width": 360, "height": 700})
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.get_by_role("link", name="Refund").click()
    values = page.locator(".value")
    assert values.first.inner_text().endswith("evil.test ⟦U+202E⟧txt.exe⟦U+200B⟧⟦U+0000⟧")
    assert values.last.text_content() == note
    assert values.last.evaluate("e => e.scrollHeight <= e.clientHeight")
    assert values.last.evaluate("e => e.scrollWidth <= e.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("script, img").count() == 0 and page.title().startswith("Refund")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("Approved by bo")
    assert (shop.ran[0]["order"], shop.ran[0]["note"], complaints) == (HOSTILE, note, [])


def test_an_edit_is_corrected_without_javascript_and_leaves_the_rest_alone(shop, visit):
    untouched = {"order": HOSTILE, "note": f"\n{LONG}\r\n\r", "address": {"city": "\r\nOslo\r\n"}}
    ticket = request(shop, **untouched)
    page = visit(f"/admin/inbox/tickets/{ticket}/edit", java_script_enabled=False)
    page.get_by_label("Cents").fill("0")
    page.get_by_label("Speed").select_option("express")
    page.get_by_label("Floor", exact=True).fill("3")
    page.get_by_role("button", name="Approve with these values").click()
    expect(page.get_by_role("alert")).to_be_focused()
    expect(page.get_by_label("Cents")).to_have_attribute("aria-invalid", "true")
    page.get_by_role("alert").get_by_role("link").click()
    expect(page.get_by_label("Cents")).to_be_focused()
    page.get_by_label("Cents").fill("250")
    page.get_by_role("button", name="Approve with these values").click()
    expect(page.get_by_role("status")).to_contain_text("It is done")
    untouched["address"]["floor"] = 3
    assert shop.ran == [{**untouched, "cents": 250, "speed": "express", "notify": True}]


def test_a_call_is_denied_and_found_again_by_keyboard(shop, visit):
    request(shop)
    page = visit()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    with page.expect_navigation(url="**/tickets/*"):
        press("Enter", "Tab", "Enter")
    press("Tab", "Enter", "Tab", "Tab", "Tab")
    page.keyboard.type("A duplicate")
    with page.expect_navigation():
        press("Tab", "Enter")
    expect(page.get_by_role("status")).to_contain_text("Denied by bo. A duplicate")
    with page.expect_navigation(url="**/history"):
        press("Tab", "Tab", "Tab", "Enter")
    request(shop, order="B-2")
    press("Tab", "Enter", "Tab")
    page.keyboard.type("duplicate")
    with page.expect_navigation(url="**/history?q=*"):
        press("Enter")
    expect(page.get_by_role("listitem")).to_contain_text(["A-1"])
    expect(page.get_by_role("listitem")).to_have_count(1)


def test_an_unknown_outcome_is_settled(shop, visit):
    @tool(requires_approval=True, timeout=0.01)
    async def ship() -> None:
        await anyio.sleep_forever()

    shop.toolkit.add(ship)
    ticket = request(shop, "ship")
    shop.toolkit.fork(scope="acme/ana").sync.approve(ticket)
    page = visit()
    page.get_by_role("link", name="Ship").click()
    page.get_by_label("If it happened").fill("The carrier has it.")
    page.get_by_role("button", name="It happened").click()
    expect(page.get_by_role("status")).to_contain_text("Recorded by bo as having happened")
    assert "The carrier has it." in shop.queue.sync.get(ticket).result.text


def test_the_inbox_cannot_be_framed(shop, visit):
    assert visit("/frame").frames[1].url.startswith("chrome-error:")
