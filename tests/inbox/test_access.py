import sys

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.inbox.shop import Client, Page, Shop, approver, inbox
from tool4py import DefinitionError, StoreError, TicketQueue
from tool4py.inbox import Approver, asgi_app

pytestmark = pytest.mark.anyio
ACTIONS = ["approve", "edit", "deny", "answer"]


async def test_every_route_refuses_a_stranger_and_has_the_headers(shop, client):
    ticket = await shop.request()
    fields = (await client.ticket(ticket)).fields("approve")
    paths = ["/", "/history", "/absent/page", f"/tickets/{ticket}"]
    for path in paths + [f"/tickets/{ticket}/{action}" for action in ACTIONS]:
        responses = [await client.get(path, follow_redirects=False)]
        for method in ("GET", "POST", "PUT"):
            refused = await client.request(method, path, data=fields, headers={"x-user": "nobody"})
            assert refused.status_code == 403
            responses.append(refused)
        for headers in (response.headers for response in responses):
            policy = headers["content-security-policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
            assert "unsafe" not in policy
            assert (headers["x-frame-options"], headers["cache-control"]) == ("DENY", "no-store")
    assert shop.ran == []


@pytest.mark.parametrize("scope", ["acme2/x", "other", ""])
async def test_a_ticket_in_another_scope_is_like_one_that_does_not_exist(shop, client, scope):
    other = await shop.request(scope, order="SECRET")
    fields = (await client.ticket(await shop.request())).fields("approve")
    for page in [await client.open(), await client.open("/history")]:
        assert "SECRET" not in page.text and other not in page.response.text
        assert page.soup.select_one(".count").text == "1"
    for query in ("SECRET", other):
        assert "No requests were found" in (await client.open("/history", q=query)).text

    async def responses(ticket):
        urls = [f"/?after={ticket}", f"/history?after={ticket}", f"/tickets/{ticket}"]
        got = [await client.get(url) for url in [*urls, f"/tickets/{ticket}/edit"]]
        got += [await client.post(f"/tickets/{ticket}/{a}", data=fields) for a in ACTIONS]
        return [(response.status_code, response.text) for response in got]

    hidden = await responses(other)
    assert {status for status, _ in hidden} == {404}
    assert hidden == await responses("0" * 32)
    assert (await shop.queue.get(other)).state == "waiting"


@pytest.mark.parametrize(
    "changes, headers",
    [
        ({"csrf": ""}, {}),
        ({"csrf": "é" * 64}, {}),
        ({}, {"cookie": ""}),
        ({}, {"x-user": "cy"}),
        ({}, {"sec-fetch-site": "cross-site"}),
        ({}, {"sec-fetch-site": "same-site"}),
        ({}, {"origin": "http://other.test"}),
        ({}, {"origin": "http://shop.test:81"}),
        ({}, {"origin": "null"}),
        ({}, {"origin": "http://["}),
    ],
)
async def test_a_form_from_elsewhere_is_refused(shop, client, changes, headers):
    page = await client.ticket(await shop.request())
    assert (await page.submit("approve", changes, headers=headers)).status == 403
    assert shop.ran == []


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://shop.test"},
        {"origin": "https://public.test", "x-forwarded-host": "public.test"},
        {"origin": "https://public.test", "sec-fetch-site": "same-origin"},
    ],
)
async def test_a_form_from_the_inbox_is_taken_behind_a_proxy(shop, client, headers):
    page = await client.ticket(await shop.request())
    assert "Approved by bo" in (await page.submit("approve", headers=headers)).text


async def test_a_form_can_be_sent_to_another_process(store):
    first, second = Shop(store=store), Shop(store=store)
    client, other = Client(inbox(first.toolkit)), Client(inbox(second.toolkit))
    page = await client.ticket(await first.request(note="a\0b"))
    other.cookies = client.cookies
    await Page(other, page.response).submit("approve")
    assert (len(first.ran), len(second.ran)) == (0, 1)
    assert "Refund" in (await client.open("/history", q="a\0b")).text


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
@pytest.mark.parametrize("way", ["mounted", "stripped by a proxy"])
async def test_it_works_under_a_prefix_with_async_functions(shop, way):
    async def toolkit_for(scope):
        return shop.toolkit.fork(scope=scope)

    async def who(request):
        return approver(request)

    app = asgi_app(shop.queue, toolkit_for=toolkit_for, approver=who)

    async def proxy(scope, receive, send):
        assert scope["path"].startswith("/a/b/")
        await app({**scope, "path": scope["path"].removeprefix("/a/b")}, receive, send)

    await shop.request()
    host = Starlette(routes=[Mount("/a/{tenant}", app)])
    page = await (Client(host).open("/a/b") if way == "mounted" else Client(proxy).open("/a/b/"))
    form = await (await page.follow("Refund")).follow("Edit")
    done = await form.submit("edit", {"arg.cents": "7"})
    assert "Done" in (await done.follow("History")).text
    assert shop.ran[0]["cents"] == 7


async def test_the_cookie_is_secure_over_https(shop):
    response = await Client(inbox(shop.toolkit), base_url="https://shop.test").get("/")
    cookie = response.headers["set-cookie"].lower()
    assert "secure" in cookie and "httponly" in cookie and "samesite=lax" in cookie


async def test_a_malformed_request_gets_a_page(shop, client, monkeypatch):
    url = f"/tickets/{await shop.request()}/approve"
    assert (await client.post(url, content=b"csrf=%ff")).status_code == 400
    assert (await client.open("/history", state="odd")).status == 400
    assert (await client.open("/tickets/%00")).status == 404
    monkeypatch.setattr("tool4py.inbox._protection._MAX_BODY", 10)
    assert (await client.post(url, content=b"x" * 11)).status_code == 413


async def test_an_outage_of_the_store_gets_a_page_without_its_details(client, monkeypatch):
    async def fail(*_, **__):
        raise StoreError("db.internal is down")

    monkeypatch.setattr(TicketQueue, "list", fail)
    page = await client.open()
    assert page.status == 503 and "db.internal" not in page.text


async def test_an_approver_of_the_wrong_type_lets_nobody_in(shop):
    app = asgi_app(shop.queue, toolkit_for=shop.toolkit, approver=lambda request: True)
    with pytest.raises(DefinitionError, match="not bool"):
        await httpx2.AsyncClient(transport=httpx2.ASGITransport(app)).get("http://shop.test/")


@pytest.mark.parametrize("name, prefix", [("", "acme"), (None, "acme"), ("bo", 0)])
def test_an_approver_needs_a_name_and_a_prefix_that_are_text(name, prefix):
    with pytest.raises(DefinitionError):
        Approver(name, prefix)


@pytest.mark.parametrize("wrong", ["queue", "toolkit_for", "approver"])
def test_a_wrong_argument_is_refused_at_once(shop, wrong):
    arguments = {"queue": shop.queue, "toolkit_for": shop.toolkit, "approver": approver}
    with pytest.raises(DefinitionError):
        asgi_app(**{**arguments, wrong: "calls.db"})


def test_a_missing_extra_is_named(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ModuleNotFoundError, match="the inbox extra: pip install"):
        inbox(shop.toolkit)
