"""The secrets that built-in tools declare, in the places where redaction could miss them."""

import copy

import pytest

from tool4py import Toolkit
from tool4py.tools import AnalyzeImage, HttpRequest

KEY = "sk-0123456789abcdef"


def request(site, headers, url):
    tool = HttpRequest([site.url], credentials={site.url: headers}, allow_networks=["127.0.0.1"])
    return Toolkit([copy.copy(tool)]).sync.call("http_request", {"url": url})


@pytest.mark.parametrize("padding", [480, 482, 490, 499, 500])
def test_a_key_where_the_reason_is_truncated_is_not_shown_in_part(site, padding):
    site.page("/chat/completions", {"error": {"message": "." * padding + KEY + "." * 900}}, 400)
    toolkit = Toolkit([AnalyzeImage("eyes", base_url=site.url, api_key=KEY)])
    result = toolkit.sync.call("analyze_image", {"image": site.url})
    assert result.error.code == "refused" and len(result.text) < 700
    assert ".s" not in result.text


def test_the_last_word_of_a_credential_is_redacted_by_itself(site):
    result = request(site, {"Authorization": f"Bearer {KEY}"}, site.page("/", f"bad {KEY}"))
    assert result.data["body"] == "bad [redacted]"


def test_a_short_header_value_is_not_taken_for_a_secret(site):
    result = request(site, {"Api-Version": "1"}, site.page("/", "", 302, location="/"))
    assert "more than 10 redirects" in result.text
