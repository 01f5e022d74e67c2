import base64

import httpx2
import openai
import pytest

from tool4py import DefinitionError, Image, ToolError, Toolkit
from tool4py.tools._images import AnalyzeImage, AnalyzeImageParam, GenerateImage, _is_out_of_quota

CHAT, DRAW = "/chat/completions", "/images/generations"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
KEY = "sk-0123456789"


def answer(reason="stop"):
    return {"choices": [{"message": {"content": "A cat."}, "finish_reason": reason}]}


@pytest.fixture
def server(site):
    site.page(CHAT, answer())
    return site


def generate(server, size=None, **options):
    tool = GenerateImage("brush", base_url=server.url, **options)
    return Toolkit([tool]).sync.call("generate_image", {"prompt": "A cat", "size": size})


def analyze(server, image, **options):
    tool = AnalyzeImage("eyes", base_url=server.url, **options)
    return Toolkit([tool]).sync.call("analyze_image", {"image": image})


@pytest.mark.anyio
async def test_analyzes_a_file(server, tmp_path):
    (tmp_path / "猫.jpg").write_bytes(PNG)
    toolkit = Toolkit([AnalyzeImage("eyes", root=tmp_path, base_url=server.url, api_key=KEY)])
    result = await toolkit.call("analyze_image", {"image": "猫.jpg", "question": "Who?"})
    assert result.data == {"answer": "A cat.", "truncated": False}
    [request] = server.seen
    assert request.path == CHAT
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    url = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    assert request.json["messages"][0]["content"] == [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": "Who?"},
    ]


def test_a_url_is_passed_on(server):
    assert analyze(server, f"{server.url}/cat.png").ok
    [request] = server.seen
    assert request.json["messages"][0]["content"][0]["image_url"]["url"] == f"{server.url}/cat.png"


def test_only_images_under_the_root_are_uploaded(server, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "root.png"
    root.mkdir()
    outside.write_bytes(PNG)
    (root / "link.png").symlink_to(outside)
    (root / "loop").symlink_to("loop")
    (root / "notes.png").write_text("private")
    (root / "big.png").write_bytes(PNG)
    for name in ["../root.png", str(outside), "link.png", "loop/../link.png", "../none.png"]:
        result = analyze(server, name, root=root)
        assert not server.seen and result.error.code == "outside_root"
    for name, code in {".": "not_a_file", "a\0": "invalid_path", "note.png": "not_found"}.items():
        result = analyze(server, name, root=root)
        assert result.error.code == code
        assert "list_files" not in result.text and "notes.png" not in result.text
    assert analyze(server, str(outside)).error.code == "outside_root"
    assert analyze(server, "notes.png", root=root).error.code == "not_an_image"
    assert analyze(server, "big.png", root=root, max_bytes=10).error.code == "file_too_large"
    assert not server.seen


def test_another_server_never_gets_the_environments_key(server, monkeypatch):
    for name in ["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]:
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    analyze(server, server.url)
    generate(server)
    assert [KEY in str(request.headers) for request in server.seen] == [False, False]


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (401, {"error": {"message": f"Bad key {KEY[:8]}***"}}, "unauthorized"),
        (400, {"error": {"message": f"Bad image for {KEY}" + "." * 2000}}, "refused"),
        (503, {}, "unavailable"),
        (200, {"choices": []}, "no_answer"),
        (200, {"choices": [{"finish_reason": "content_filter"}]}, "no_answer"),
        ("drop", "", "unreachable"),
    ],
)
def test_failures_keep_the_key_secret(server, status, body, code):
    server.page(CHAT, body, status)
    result = analyze(server, server.url, api_key=KEY)
    assert result.error.code == code and KEY[:8] not in result.text and len(server.seen) == 1
    assert len(result.text) < 1000


def test_a_silent_server_is_given_up_on(server):
    server.page(CHAT, answer(), "late")
    assert "did not answer" in analyze(server, server.url, timeout=0.2).text


def test_a_cut_answer_says_so(server):
    server.page(CHAT, answer("length"))
    assert analyze(server, server.url).data["truncated"]


def test_generates_a_picture(server):
    server.page(DRAW, {"data": [{"b64_json": base64.b64encode(PNG).decode()}]})
    assert not generate(server, "big").ok
    assert Image(PNG) in generate(server, "1024x1024").content
    assert server.seen[0].json == {"prompt": "A cat", "size": "1024x1024", "model": "brush"}
    server.page(DRAW, {"data": [{"url": f"{server.url}/cat.png"}]})
    assert f"{server.url}/cat.png" in generate(server).text
    for text in "x", base64.b64encode(b"<html>").decode():
        server.page(DRAW, {"data": [{"b64_json": text}]})
        assert "no picture" in generate(server).text
    assert {request.path for request in server.seen} == {DRAW}


@pytest.mark.parametrize(("status", "timeout"), [("late", 0.5), ("drop", 30), (504, 30)])
def test_a_picture_that_may_have_been_billed_is_not_asked_for_again(server, status, timeout):
    server.page(DRAW, {}, status)
    error = generate(server, timeout=timeout).error
    assert error.code == "outcome_unknown" and "Ask the user" in error.suggestion


def test_a_request_that_was_never_sent_can_be_repeated(start_site):
    untrusted = start_site(tls="127.0.0.1")
    assert generate(untrusted).error.code == "unreachable" and not untrusted.seen


def test_bad_settings_are_refused(monkeypatch, tmp_path):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(DefinitionError, match="OPENAI_API_KEY"):
        GenerateImage("brush")
    with pytest.raises(DefinitionError, match="line break"):
        GenerateImage("brush", api_key=KEY + "\n")
    with pytest.raises(DefinitionError, match="not a folder"):
        AnalyzeImage("eyes", api_key=KEY, root=tmp_path / "none")


@pytest.mark.parametrize(
    ("error", "temporary"),
    [
        ({"type": "insufficient_quota", "code": None}, False),
        ({"code": "insufficient_quota"}, False),
        ({"code": "credit_balance_exhausted"}, False),
        ({"type": "requests", "code": "rate_limit_exceeded"}, True),
    ],
)
def test_an_exhausted_quota_is_not_temporary(server, error, temporary):
    for path in CHAT, DRAW:
        server.page(path, {"error": {"message": "No", **error}}, 429)
    tool = AnalyzeImage("eyes", base_url=server.url)
    with pytest.raises(ToolError) as raised:
        tool.execute(AnalyzeImageParam(image=server.url))
    assert (raised.value.code, raised.value.retryable) == ("unavailable", temporary)
    assert ("Try again later" in generate(server).text) == temporary


@pytest.mark.parametrize("host", ["api.openai.com", "dashscope-intl.aliyuncs.com"])
def test_dashscopes_insufficient_quota_is_a_rate_limit(host):
    response = httpx2.Response(429, request=httpx2.Request("POST", f"https://{host}"))
    error = openai.RateLimitError("No", response=response, body={"code": "insufficient_quota"})
    assert _is_out_of_quota(error) == (host == "api.openai.com")
