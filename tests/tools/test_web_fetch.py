"""web_fetch on PDFs and refusals, and what callers of the web tools rely on."""

import io
import threading

import pypdf
import pytest
from fpdf import FPDF

from tool4py import DefinitionError, Toolkit
from tool4py.tools import HttpRequest, WebFetch, WebSearch, web_skill

LOCAL = ["127.0.0.1"]


def fetch(url, **options):
    return Toolkit([WebFetch(allow_networks=LOCAL, **options)]).sync.call("web_fetch", {"url": url})


def pdf(*pages, password=None):
    document = FPDF()
    document.set_title("Prices")
    document.set_font("helvetica")
    for text in pages:
        document.add_page()
        document.text(10, 10, text)
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(document.output()))
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(output := io.BytesIO())
    return output.getvalue()


@pytest.mark.parametrize("kind", ["application/pdf", "application/octet-stream", "text/html"])
def test_a_pdf_is_read_by_page(site, kind):
    data = fetch(site.page("/", pdf("Café", "", "Tea"), content_type=kind)).data
    assert data["content"] == "[Page 1]\nCafé\n\n[Page 2 has no text]\n\n[Page 3]\nTea"
    assert data["title"] == "Prices" and "1 of its 3 pages" in data["note"]


def test_a_pdf_that_cannot_be_read_says_why(site):
    assert "Scans" in fetch(site.page("/", pdf(""))).data["note"]
    assert "password" in fetch(site.page("/", pdf("Tea", password="x"))).error.message
    assert "Tea" in fetch(site.page("/", pdf("Tea", password=""))).data["content"]
    assert fetch(site.page("/", pdf("Tea")[:300])).error.code == "unreadable"


def test_a_pdf_is_extracted_once_unless_it_changes(site, monkeypatch):
    toolkit, url = Toolkit([WebFetch(allow_networks=LOCAL)]), site.page("/", pdf("old"))
    toolkit.sync.call("web_fetch", {"url": url})
    with monkeypatch.context() as patch:
        patch.delattr(pypdf, "PdfReader")
        assert toolkit.sync.call("web_fetch", {"url": url, "offset": 9}).data["content"] == "old"
    site.page("/", pdf("new"))
    assert toolkit.sync.call("web_fetch", {"url": url, "offset": 9}).data["content"] == "new"


def test_a_conversion_stops_when_its_call_has_timed_out(site, monkeypatch):
    stopped = threading.Event()

    def endless(page, visitor_operand_before):
        try:
            while not site.done.wait(0.01):
                visitor_operand_before()
        finally:
            stopped.set()

    monkeypatch.setattr(pypdf.PageObject, "extract_text", endless)
    assert fetch(site.page("/", pdf("Tea")), time_limit=1).error.code == "timeout"
    assert stopped.wait(5)


@pytest.mark.parametrize(
    ("status", "wait", "advice"),
    [
        (429, "120", "in 120 seconds"),
        (503, "Wed, 21 Oct 2026 07:28:00 GMT", "after Wed, 21 Oct 2026 07:28:00 GMT"),
        (429, "soon", "later"),
    ],
)
def test_a_busy_server_says_when_to_come_back(site, status, wait, advice):
    url = site.page("/search", "", status, retry_after=wait)
    search = Toolkit([WebSearch(searxng_url=site.url)]).sync.call("web_search", {"query": "a"})
    for result in fetch(url), search:
        assert advice in result.text


def test_searxng_gets_the_headers_that_its_limiter_wants(site):
    Toolkit([WebSearch(searxng_url=site.url)]).sync.call("web_search", {"query": "a"})
    headers = site.seen[0].headers
    assert "text/html" in headers["accept"] and "gzip" in headers["accept-encoding"]
    assert headers["accept-language"]


def test_the_skill_works_without_a_search_service(site):
    skill = web_skill(allow_networks=LOCAL)
    toolkit = Toolkit([skill])
    assert [tool.name for tool in toolkit.tools()] == ["web_fetch"]
    assert "web_search" not in skill.guide
    assert toolkit.sync.call("web_fetch", {"url": site.page("/", "a")}).data["content"] == "a"
    with pytest.raises(DefinitionError):
        web_skill(brave_key="")


def test_released_arguments_and_result_keys_keep_working(site):
    limits = {"max_bytes": 100_000, "time_limit": 10, "ssl_context": None}
    reach = {"allow_networks": LOCAL, **limits}
    toolkit = Toolkit(
        [
            WebFetch(origins=[site.url], **reach),
            HttpRequest([site.url], credentials=None, approve_writes=False, **reach),
            WebSearch(searxng_url=site.url, brave_key=None, **limits),
        ]
    )
    url = site.page("/", f"<title>T</title>{'a' * 12_002}", content_type="text/html")
    assert toolkit.sync.call("web_fetch", {"url": url, "offset": 1}).data.items() >= {
        ("url", url),
        ("title", "T"),
        ("total_chars", 12_002),
        ("next_offset", 12_001),
        ("content", "a" * 12_000),
    }

    url = site.page("/orders", "made", 201)
    sent = {"url": url, "method": "POST", "headers": [{"name": "A", "value": "b"}], "body": "c"}
    data = toolkit.sync.call("http_request", sent).data
    assert [data[key] for key in ("url", "status", "total_bytes", "body")] == [url, 201, 4, "made"]
    assert "server" in data["headers"]
    assert toolkit.sync.call("http_request", {"url": site.page("/", b"\xff")}).data["note"]

    site.page("/search", {"results": [{"title": "T", "url": url, "content": "S"}]})
    data = toolkit.sync.call("web_search", {"query": "a", "page": 2, "within": "year"}).data
    assert data == {"page": 2, "results": [{"title": "T", "url": url, "snippet": "S"}]}

    skill = web_skill(searxng_url=site.url, brave_key=None, origins=None, allow_networks=())
    assert [tool.name for tool in Toolkit([skill]).tools()] == ["web_search", "web_fetch"]
