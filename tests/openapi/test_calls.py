"""Approvals, responses and failures."""

import pytest

from tests.openapi.documents import STRING, document, fields, parameter, skills_of, with_body
from tests.servers import free_port
from tool4py import Image, Toolkit
from tool4py.openapi import load_api

WRITE = with_body(fields(a=STRING))


@pytest.mark.parametrize("method", ["get", "head", "post", "put", "patch", "delete", "options"])
def test_only_get_and_head_run_without_approval(method):
    [[tool]] = (skill.tools for skill in skills_of(document(method=method)))
    reads = method in ("get", "head")
    assert (tool.read_only, tool.requires_approval) == (reads, not reads)


@pytest.mark.anyio
async def test_a_write_is_sent_once_after_its_approval(api, site):
    toolkit = api(WRITE, requires_approval=True)
    site.page("/x", {"id": 1}, 201)
    ticket = (await toolkit.call("op", {"a": "b"})).suspension.ticket
    assert site.seen == []
    for _ in range(2):
        assert (await toolkit.approve(ticket)).data == {"id": 1}
    assert [request.json for request in site.seen] == [{"a": "b"}]


def test_a_call_that_could_never_be_sent_does_not_wait(refusal):
    source = document(parameter("id", "path"), method="delete", path="/x/{id}")
    assert "cannot be . or .." in refusal(source, {"id": ".."}, requires_approval=True)


def test_a_preset_is_hidden_and_sent(site):
    toolkit = Toolkit()
    [skill] = load_api(document(parameter("org", "path"), path="/{org}"), base_url=site.url)
    toolkit.add(skill, presets={"org": "acme"})
    toolkit.sync.call("op")
    assert (toolkit.describe()[0].parameters["properties"], site.seen[0].path) == ({}, "/acme")


@pytest.mark.parametrize(
    ("source", "status", "advice"),
    [
        (document(), 429, None),
        (WRITE, 429, "The server refused the request, so nothing should have changed."),
        (WRITE, 502, "The change may have been made. Check that before you repeat it."),
        (WRITE, 303, "The change may have been made. Check that before you repeat it."),
    ],
)
def test_an_error_gives_the_status_the_body_and_whether_it_may_have_acted(
    api, site, source, status, advice
):
    site.page("/x", "Slow down." + "x" * 5000, status, retry_after="30")
    error = api(source).sync.call("op").error
    assert (error.code, error.suggestion) == ("http_error", advice)
    assert error.message.startswith(f"The server answered {status} ")
    assert "\nRetry-After: 30\nSlow down." in error.message
    assert len(error.message) < 1100


@pytest.mark.anyio
@pytest.mark.parametrize("status", ["drop", "late"])
async def test_a_write_with_no_answer_is_not_sent_again(api, site, status):
    site.page("/x", status=status)
    toolkit = api(WRITE, time_limit=0.5 if status == "late" else 30)
    for _ in range(2):
        assert (await toolkit.call("op", key="k")).suspension.kind == "outcome_unknown"
    assert len(site.seen) == 1


def test_a_write_that_reached_no_server_keeps_its_approval(api, start_site):
    port = free_port()
    toolkit = api(WRITE, base_url=f"http://127.0.0.1:{port}", requires_approval=True)
    ticket = toolkit.sync.call("op").suspension.ticket
    assert "Nothing was sent." in toolkit.sync.approve(ticket).text
    start_site(port=port).page("/x", {"id": 1})
    assert toolkit.sync.approve(ticket).data == {"id": 1}


def test_paging_headers_reach_the_model_even_if_the_body_is_truncated(site):
    rows = [{"n": n} for n in range(5000)]
    site.page("/x", rows, link='</x?page=2>; rel="next"', x_total_count="9", set_cookie="page=1")
    result = Toolkit(load_api(document(), base_url=site.url), max_output=500).sync.call("op")
    assert result.text.startswith('link: </x?page=2>; rel="next"\nx-total-count: 9\n\n[')
    assert result.data == rows


def test_an_image_is_a_block(api, site):
    site.page("/x", b"\x89PNG", content_type="image/png")
    assert [*api(document()).sync.call("op").content] == [Image(b"\x89PNG", "image/png")]


def test_an_empty_answer_gives_its_status(api, site):
    site.page("/x", status=204)
    result = api(WRITE).sync.call("op")
    assert (result.ok, result.text, result.data) == (True, "HTTP 204 No Content", None)


def test_a_number_that_a_float_would_change_keeps_its_digits(api, site):
    site.page("/x", "[0.5, 12345678901234567.89]", content_type="application/json")
    assert api(document()).sync.call("op").data == [0.5, "12345678901234567.89"]


def test_a_response_has_a_size_limit(api, site):
    site.page("/x", "x" * 2000)
    assert api(document(), max_bytes=1000).sync.call("op").error.code == "response_too_large"


@pytest.mark.parametrize(
    ("root", "suffix", "path"),
    [
        ({"servers": [{"url": "/api/v1"}]}, "", "/api/v1/x"),
        ({"servers": [{"url": "/api/v1"}]}, "/v2/", "/v2/x"),
        ({"servers": [{"url": "https://a.example/v1"}]}, "/v1", "/v1/x"),
    ],
)
def test_the_base_url_takes_the_servers_place(send, site, root, suffix, path):
    assert send(document(root=root), base_url=site.url + suffix).path == path
