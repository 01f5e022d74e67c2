"""The web tools, against servers that each test starts on loopback."""

import gzip
import socket
import sys
import threading
import tracemalloc
from urllib.parse import quote

import anyio
import pytest

from tool4py import DefinitionError, Toolkit
from tool4py.tools._web_fetch import PAGE_CHARS, WebFetch
from tool4py.tools._web_request import HttpRequest
from tool4py.tools._web_search import WebSearch, web_skill

LOCAL = ["127.0.0.1"]
KEY = "sk-0123/456789"


def call(tool, **arguments):
    return Toolkit([tool]).sync.call(tool.name, arguments)


def fetch(url, **options):
    return call(WebFetch(allow_networks=LOCAL, **options), url=url)


def api(*sites, **options):
    credentials = {sites[0].url: {"X-Key": f"Bearer {KEY}"}}
    origins = [site.url for site in sites]
    return HttpRequest(origins, credentials=credentials, allow_networks=LOCAL, **options)


def resolve_to(monkeypatch, *addresses):
    async def getaddrinfo(host, port):
        return [(0, 0, 0, "", (address, 0)) for address in addresses]

    monkeypatch.setattr(anyio, "getaddrinfo", getaddrinfo)


@pytest.mark.anyio
async def test_a_page_becomes_markdown(site):
    page = '<title>Tea</title><script>x()</script><h1>Чай</h1><a href="b">more</a>'
    url = site.page("/a/", page, content_type="text/html; charset=utf-8")
    toolkit = Toolkit([WebFetch(allow_networks=LOCAL)])
    data = (await toolkit.call("web_fetch", {"url": site.page("/", "", 302, location="/a/")})).data
    assert (data["url"], data["title"]) == (url, "Tea")
    assert data["content"] == f"# Чай\n\n[more]({url}b)"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("<p>Чай</p>\r\n".encode("utf-8-sig"), "text/html"),
        ('<meta charset="windows-1251">Чай'.encode("cp1251"), "text/html"),
        ("Чай".encode("koi8-r"), "text/plain; charset=koi8-r"),
        ("Чай".encode("utf-8-sig"), "text/plain"),
        ("Чай".encode("utf-16"), "text/plain"),
        ("\ufeffЧай".encode("utf-16be"), "text/html"),
        ("Чай".encode("utf-8-sig"), "text/html; charset=iso-8859-1"),
    ],
)
def test_a_page_is_decoded_in_its_encoding(site, body, kind):
    assert fetch(site.page("/", body, content_type=kind)).data["content"] == "Чай"


def test_hidden_parts_and_inline_data_are_left_out(site):
    page = (
        f"<svg><title>Icon</title><desc>x</desc></svg><title>{'t' * 400}</title>"
        '<template>x</template><img alt="pic" src="data:image/png;base64,AAAA">'
        '<a href="javascript:go()">a</a><a href="http://[">b</a>'
    )
    data = fetch(site.page("/", page, content_type="text/html")).data
    assert (data["title"], data["content"]) == ("t" * 300, "![pic]()ab")


def test_what_cannot_be_read_is_named(site):
    assert "application/pdf" in fetch(site.page("/", "%", content_type="application/pdf")).text
    assert "UTF-8" in fetch(site.page("/", b"\xff", content_type="text/plain")).text
    assert "not UTF-8" in call(api(site), url=site.url).data["note"]
    assert "nested" in fetch(site.page("/", "<div>" * 1500, content_type="text/html")).text
    assert "404" in fetch(site.url + "/none").text


def test_a_long_page_is_read_in_parts(site):
    url, tool = site.page("/", "a" * PAGE_CHARS + "end"), WebFetch(allow_networks=LOCAL)
    first = call(tool, url=url).data
    last = call(tool, url=url, offset=first["next_offset"]).data
    assert (first["total_chars"], last["content"]) == (PAGE_CHARS + 3, "end")
    assert first["content"] == "a" * PAGE_CHARS
    assert last.get("next_offset") is None
    assert call(tool, url=url, offset=10**6).error.code == "out_of_range"
    assert "[cut: 50" in call(api(site), url=site.page("/", "a" * 50_000)).text


def test_loopback_is_refused_by_default(site, monkeypatch):
    for tool in WebFetch(), HttpRequest([site.url]):
        assert call(tool, url=site.url).error.code == "address_not_allowed"
    resolve_to(monkeypatch, "127.0.0.1")
    assert call(WebFetch(), url=f"http://localhost:{site.port}").error.code == "address_not_allowed"
    assert not site.seen


def test_a_redirect_is_checked(site, start_site):
    inner = start_site("127.0.0.2")
    assert fetch(site.page("/", "", 302, location=inner.url)).error.code == "address_not_allowed"
    assert not inner.seen
    assert fetch(site.page("/", "", 302, location="/")).error.code == "too_many_redirects"
    assert len(site.seen) == 1 + 11


def test_it_connects_to_the_address_that_it_checked(site, start_site, monkeypatch):
    checked = start_site("127.0.0.2", site.port)
    checked.page("/", "checked")
    # A second look-up of localhost would lead to `site`.
    resolve_to(monkeypatch, "127.0.0.1", "127.0.0.2")
    result = call(WebFetch(allow_networks=["127.0.0.2"]), url=f"http://localhost:{site.port}")
    assert result.data["content"] == "checked"
    assert checked.seen[0].headers["host"] == f"localhost:{site.port}"
    assert not site.seen


def test_the_next_address_is_tried(site, needs, monkeypatch):
    needs(sys.platform == "linux", "no second loopback address")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.2", site.port))
        resolve_to(monkeypatch, "127.0.0.2", "127.0.0.1")
        assert call(WebFetch(allow_networks=["127.0.0.0/30"]), url=site.page("/")).ok


def test_the_certificate_is_checked_against_the_name(start_site, monkeypatch):
    site = start_site(tls="localhost")
    site.page("/", "safe")
    resolve_to(monkeypatch, "127.0.0.1")
    assert fetch(f"https://localhost:{site.port}", ssl_context=site.trust).ok
    assert "certificate" in fetch(f"https://127.0.0.1:{site.port}", ssl_context=site.trust).text
    assert "certificate" in fetch(f"https://localhost:{site.port}").text


def test_a_proxy_in_the_environment_is_ignored(site, start_site, monkeypatch):
    monkeypatch.setenv("http_proxy", start_site().url)
    monkeypatch.setenv("no_proxy", "")
    assert fetch(site.page("/", "direct")).ok


@pytest.mark.parametrize("url", ["ftp://{}", "http://user:pw@{}", "{}", "http://{}x"])
def test_bad_urls_are_refused(site, url):
    assert fetch(url.format(f"127.0.0.1:{site.port}")).error.code == "invalid_url"


def test_bad_urls_include_a_port_that_would_wrap_round(site):
    assert fetch(f"http://127.0.0.1:{site.port + 65536}").error.code == "invalid_url"


def test_size_is_capped_after_decompression(site):
    assert fetch(site.page("/", "a" * 100), max_bytes=100).ok
    assert fetch(site.url, max_bytes=99).error.code == "response_too_large"
    url = site.page("/", gzip.compress(bytes(40_000_000)), content_encoding="gzip")
    tracemalloc.start()
    try:
        assert fetch(url).error.code == "response_too_large"
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.anyio
async def test_an_endless_slow_response_times_out(site):
    toolkit = Toolkit([WebFetch(allow_networks=LOCAL, time_limit=0.2)])
    result = await toolkit.call("web_fetch", {"url": site.page("/", status="drip")})
    assert not result.ok and result.error.code == "timeout"
    assert "acted" not in result.text


def test_a_write_that_times_out_may_have_had_its_effect(site):
    tool = api(site, approve_writes=False, time_limit=0.2)
    assert "may have acted" in call(tool, url=site.page("/", status="late"), method="POST").text


def test_a_slow_conversion_is_not_waited_for(site, monkeypatch):
    release, finished = threading.Event(), []

    def convert(*_):
        finished.append(release.wait(3))

    monkeypatch.setattr("tool4py.tools._web_fetch._convert", convert)
    result = fetch(site.page("/", content_type="text/html"), time_limit=0.5)
    assert not finished and result.error.code == "timeout"
    release.set()


def test_a_write_waits_for_approval(site):
    headers = [{"name": "Content-Type", "value": "text/plain"}, {"name": "x-key", "value": "mine"}]
    sent = {"url": site.page("/", "made", 201), "method": "POST", "body": "é", "headers": headers}
    assert call(api(site), **sent).status == "suspended"
    assert not site.seen
    data = call(api(site, approve_writes=False), **sent).data
    assert (data["status"], data["body"], site.seen[0].body) == (201, "made", "é".encode())
    assert site.seen[0].headers.get_all("x-key") == [f"Bearer {KEY}"]


@pytest.mark.parametrize(("status", "then"), [(303, ("GET", b"")), (307, ("POST", b"x"))])
def test_a_redirects_status_decides_whether_a_post_is_repeated(site, status, then):
    url = site.page("/", "", status, location="/next")
    call(api(site, approve_writes=False), url=url, method="POST", body="x")
    assert (site.seen[1].command, site.seen[1].body) == then


def test_a_host_can_ask_approval_for_reads_too(site):
    tool = api(site)
    tool.requires_approval = True
    assert call(tool, url=site.url).status == "suspended"


def test_a_redirected_write_is_not_reported_as_refused(site, start_site):
    other = start_site(tls="localhost")
    url = site.page("/", "", 303, location=other.url)
    for sites in [site], [site, other]:
        error = call(api(*sites, approve_writes=False), url=url, method="POST").error
        assert error.code == "outcome_unknown" and "303" in error.message


def test_only_allowed_origins_are_reached(site, start_site):
    other = start_site()
    for url in other.url, site.page("/", "", 302, location=other.url):
        assert call(api(site), url=url).error.code == "origin_not_allowed"
        assert fetch(url, origins=[site.url]).error.code == "origin_not_allowed"
    assert not other.seen


def test_credentials_stay_at_their_origin(site, start_site):
    other = start_site()
    site.page("/b", "", 302, location=other.page("/", "", 302, location=site.page("/back")))
    assert call(api(site, other), url=site.page("/a", "", 302, location="/b")).ok
    assert ["x-key" in seen.headers for seen in site.seen] == [True, True, False]
    call(api(site, other), url=other.page("/direct"))
    assert ["x-key" in seen.headers for seen in other.seen] == [False, False]


def test_an_echoed_credential_is_hidden(site):
    tool = api(site)
    result = call(tool, url=site.page("/", f"bad key {KEY}", x_echo=KEY, set_cookie="id=456789"))
    assert result.data["body"] == "bad key [redacted]"
    assert "456789" not in result.text + repr(tool) + repr(vars(tool))
    broken = call(tool, url=site.page("/", **{f"not a header {KEY}": "x"}))
    assert broken.error.code == "request_failed"
    assert "456789" not in broken.text


def test_an_echoed_credential_is_hidden_in_each_spelling_and_place(site):
    escaped = KEY.replace("/", "\\/") + " " + quote(KEY, safe="")
    assert call(api(site), url=site.page("/", escaped)).data["body"] == "[redacted] [redacted]"
    site.page("/next", "x", content_type=f'text/plain; charset="{KEY}"')
    result = call(api(site), url=site.page("/", "", 302, location=f"/next?key={KEY}"))
    assert result.data["note"] and "456789" not in result.text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Host", "inner"),
        ("X-HTTP-Method-Override", "DELETE"),
        ("X_HTTP_Method_Override", "DELETE"),
        ("X-HTTP-Method", "DELETE"),
        ("X-Method-Override", "DELETE"),
        ("X-Forwarded-Host", "inner"),
        ("Transfer-Encoding", "chunked"),
        ("Content-Length", "0"),
        ("Connection", "upgrade"),
        ("Upgrade", "websocket"),
        ("A: b", "c"),
        ("A", "b\r\nC: d"),
        ("A", "é"),
    ],
)
def test_bad_headers_are_refused(site, name, value):
    result = call(api(site), url=site.url, headers=[{"name": name, "value": value}])
    assert result.error.code == "invalid_header"


def test_searxng_is_queried_and_its_results_are_read(site):
    row = {"title": "Tea", "url": site.url, "content": "Hot"}
    site.page("/search", {"results": [row, {"title": "An answer", "url": None}]})
    toolkit = Toolkit([web_skill(searxng_url=site.url + "/")])
    result = toolkit.sync.call("web_search", {"query": "a&b=чай", "page": 2, "within": "day"})
    assert result.data["results"] == [{"title": "Tea", "url": site.url, "snippet": "Hot"}]
    query = {"q": "a&b=чай", "format": "json", "pageno": "2", "time_range": "day"}
    assert site.seen[0].query == query
    assert toolkit.sync.call("web_fetch", {"url": site.url}).error.code == "address_not_allowed"


@pytest.mark.parametrize(
    ("body", "status", "advice"),
    [
        ("", 403, "search.formats"),
        ("", 429, "later"),
        ("<html>", 200, "URL"),
        ('{"results": [], "unresponsive_engines": [["a", "timeout"]]}', 200, "later"),
    ],
)
def test_a_failed_search_is_an_error(site, body, status, advice):
    site.page("/search", body, status)
    assert advice in call(WebSearch(searxng_url=site.url), query="tea").error.suggestion


def test_search_has_the_same_caps_and_stays_at_its_origin(site, start_site):
    site.page("/search", {"results": []})
    result = call(WebSearch(searxng_url=site.url, max_bytes=5), query="tea")
    assert not result.ok and result.error.code == "response_too_large"
    site.page("/search", "", 302, location=start_site().url)
    assert call(WebSearch(searxng_url=site.url), query="tea").error.code == "origin_not_allowed"


def test_what_brave_would_refuse_is_not_sent(site, monkeypatch):
    monkeypatch.setattr("tool4py.tools._web_search._BRAVE_URL", site.url)
    tool = WebSearch(brave_key=KEY)
    call(tool, query="a" * 401)
    call(tool, query="tea", page=11)
    assert not site.seen


def test_brave_is_queried_and_its_key_is_hidden(site, start_site, monkeypatch):
    row = {"title": "A &amp; B", "url": KEY, "description": KEY}
    url = site.page("/", {"web": {"results": [row]}})
    monkeypatch.setattr("tool4py.tools._web_search._BRAVE_URL", url)
    tool = WebSearch(brave_key=KEY)
    result = call(tool, query="tea", page=2, within="year")
    assert result.data["results"] == [
        {"title": "A & B", "url": "[redacted]", "snippet": "[redacted]"}
    ]
    assert site.seen[0].headers["x-subscription-token"] == KEY
    assert site.seen[0].query == {
        "q": "tea",
        "count": "10",
        "offset": "1",
        "freshness": "py",
        "text_decorations": "false",
    }
    site.page("/", "{}")
    assert call(tool, query="tea").data["results"] == []
    site.page("/", "", 302, location=start_site().url)
    assert call(tool, query="tea").error.code == "origin_not_allowed"


@pytest.mark.parametrize(
    "make",
    [
        lambda: HttpRequest([]),
        lambda: HttpRequest(["https://*.a.test"]),
        lambda: HttpRequest([f"https://me:{KEY[:7]}@a.test"]),
        lambda: WebFetch(origins=""),
        lambda: HttpRequest(["https://a.test/v1"]),
        lambda: HttpRequest(["https://a.test"], credentials={"https://b.test": {"K": KEY}}),
        lambda: WebFetch(allow_networks=["lan"]),
        lambda: WebSearch(),
        lambda: WebSearch(searxng_url="https://a.test", brave_key=KEY),
        lambda: WebSearch(brave_key=KEY + "\n"),
    ],
)
def test_bad_settings_are_refused_without_the_key(make):
    with pytest.raises(DefinitionError) as caught:
        make()
    assert KEY[:7] not in str(caught.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx2", None)
    with pytest.raises(ModuleNotFoundError, match="the web extra: pip install"):
        WebFetch()


def test_a_write_that_fails_midway_may_have_had_its_effect(site):
    url = site.page("/orders", "cut", content_length="100")
    tool = api(site, approve_writes=False)
    write = call(tool, url=url, method="POST").error
    assert write.code == "outcome_unknown" and "may have acted" in write.suggestion
    assert call(tool, url=url).error.code == "request_failed"


def test_the_skill_keeps_fetch_to_its_origins(site):
    skill = web_skill(searxng_url=site.url, origins=["http://127.0.0.1:1"], allow_networks=LOCAL)
    assert not Toolkit([skill]).sync.call("web_fetch", {"url": site.url}).ok
    assert site.seen == []
