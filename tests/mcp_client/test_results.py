import base64
import json

import anyio
import pytest

from tests.mcp_client.scripted import Web
from tool4py import Audio, File, Image, Text, Toolkit
from tool4py.mcp import connect

pytestmark = pytest.mark.anyio

BYTES = b"\xfb\xff\xbe" * 30 + b"\xff"
ENCODED = base64.b64encode(BYTES).decode()
ROWS = {"rows": [1, 2]}
SCHEMA = {"type": "object", "properties": {"rows": {"type": "array"}}, "required": ["rows"]}


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module", params=["2025", "2026"])
async def given(request):
    """The result of a call to which the server gives a reply."""
    web = Web()
    web.is_modern = request.param == "2026"
    typed = {"name": "typed", "inputSchema": {}, "outputSchema": SCHEMA}
    web.page = {"tools": [{"name": "plain", "inputSchema": {}}, typed]}
    async with connect(web.url) as skill:
        toolkit = Toolkit([skill])
        yield lambda name="plain", **reply: toolkit.call(name, {"reply": reply})
    await anyio.to_thread.run_sync(web.stop)


def text(words, *audience):
    return {"type": "text", "text": words, "annotations": {"audience": audience}}


def image(data, **more):
    return {"type": "image", "data": data, "mimeType": "image/x-test", **more}


@pytest.mark.parametrize(
    ("texts", "data", "shown"),
    [
        (["Two rows."], ROWS, 'Two rows.\n{"rows":[1,2]}'),
        (["Done."], {}, "Done.\n{}"),
        (["Count:"], 0, "Count:\n0"),
        ([], ROWS, '{"rows":[1,2]}'),
        ([json.dumps(ROWS, indent=2)], ROWS, '{"rows":[1,2]}'),
        (["Two rows.", '{"rows": [1, 2]}'], ROWS, 'Two rows.\n{"rows": [1, 2]}'),
        (["7"], {"result": 7}, "7"),
        (["a", "b"], {"result": ["a", "b"]}, "a\nb"),
        (["7"], {"errors": 7}, '7\n{"errors":7}'),
    ],
)
async def test_structured_content_is_the_data_and_is_read_once(given, texts, data, shown):
    result = await given(content=list(map(text, texts)), structuredContent=data)
    assert (result.status, result.text, result.data) == ("ok", shown, data)


async def test_structured_content_stays_beside_media_which_it_does_not_repeat(given):
    data = {"chart": ENCODED, "n": 2}
    result = await given(content=[image(ENCODED)], structuredContent=data)
    shown = Text('{"chart":"<124 characters of data>","n":2}')
    assert (result.content, result.data) == ([Image(BYTES, "image/x-test"), shown], data)


@pytest.mark.parametrize("flag", [True, "true", 1])
async def test_an_error_keeps_its_data_and_its_media(given, flag):
    content = [text("Refused."), image(ENCODED)]
    result = await given("typed", content=content, structuredContent={"wait": 5}, isError=flag)
    assert result.text == 'Error (tool_error): Refused.\n{"wait":5}'
    assert (result.status, result.error.code, result.data) == ("error", "tool_error", {"wait": 5})
    assert result.content == [Text(result.text), Image(BYTES, "image/x-test")]


async def test_an_error_without_words_says_so(given):
    assert "gave no reason" in (await given(isError=True)).text


async def test_a_result_that_misses_its_output_schema_keeps_its_text(given, caplog):
    assert (await given("typed", structuredContent=ROWS)).text == '{"rows":[1,2]}'
    assert not caplog.records
    assert (await given("typed", content=[text("Saved.")])).text == "Saved."
    assert "no structured data" in caplog.text
    result = await given("typed", content=[text("Saved.")], structuredContent={"rows": None})
    assert (result.ok, result.data) == (True, {"rows": None})
    assert result.text.splitlines() == [
        "Saved.",
        '{"rows":null}',
        "[The tool ran, but its data does not fit its output schema, at rows.]",
    ]


@pytest.mark.parametrize(
    ("block", "why"),
    [
        ({"type": "video", "data": ENCODED * 100}, "its type is unknown"),
        ({"type": ["text"]}, "its type is unknown"),
        (None, "its type is unknown"),
        ({"type": "text", "text": {"a": 1}}, "it is malformed"),
        ({"type": "resource", "resource": {"uri": "a:b"}}, "it is malformed"),
        *(
            (image(data), "its base64 is invalid")
            for data in ("aGk*", "a", "aGk=aGk=", "+-8=", "é")
        ),
        (image("https://example.com/a.png"), "its base64 is invalid"),
    ],
)
async def test_a_block_that_cannot_be_read_is_named_and_costs_no_other(given, block, why):
    result = await given(content=[text("Before."), block, text("After.")])
    before, note, after = result.text.splitlines()
    assert (result.ok, before, after, result.artifact) == (True, "Before.", "After.", [block])
    assert why in note
    assert len(note) < 200


@pytest.mark.parametrize(
    "spelling",
    [
        ENCODED,
        ENCODED.rstrip("="),
        base64.urlsafe_b64encode(BYTES).decode(),
        base64.urlsafe_b64encode(BYTES).decode().rstrip("="),
        base64.encodebytes(BYTES).decode().replace("\n", "\r\n"),
        f"data:image/x-test;base64,{ENCODED}",
    ],
    ids=["standard", "unpadded", "url-safe", "both", "lines", "data-url"],
)
async def test_every_spelling_of_base64_gives_the_same_bytes(given, spelling):
    sound = {"type": "audio", "data": spelling, "mimeType": "audio/ogg"}
    file = {"type": "resource", "resource": {"uri": "a:/b.c", "blob": spelling, "mimeType": "a/b"}}
    assert (await given(content=[image(spelling), sound, file])).content == [
        Image(BYTES, "image/x-test"),
        Audio(BYTES, "audio/ogg"),
        File(BYTES, "a/b", "b.c"),
    ]


async def test_what_is_for_the_user_alone_goes_to_the_artifact(given):
    private = [text("PIN 1234", "user"), image(ENCODED, annotations={"audience": ["user"]})]
    result = await given(content=[text("Sent.", "user", "assistant"), *private])
    assert (result.content, result.data) == ([Text("Sent.")], "Sent.")
    assert result.artifact == json.loads(json.dumps(private))


@pytest.mark.parametrize("is_error", [False, True])
async def test_structured_content_does_not_reveal_what_is_for_the_user(given, is_error):
    content, copy = [text("PIN 1234", "user")], {"result": "PIN 1234"}
    result = await given(content=content, structuredContent=copy, isError=is_error)
    assert result.text
    assert "1234" not in f"{result.text} {result.data}"
    assert result.artifact[0]["text"] == "PIN 1234"


async def test_structured_content_is_compared_with_the_text_that_is_read(given):
    resource = {"type": "resource", "resource": {"uri": "a:b", "text": json.dumps(ROWS)}}
    assert (await given(content=[resource], structuredContent=ROWS)).text == '{"rows":[1,2]}'
    private = {**resource, "annotations": {"audience": ["user"]}}
    result = await given(content=[private], structuredContent=ROWS)
    assert "rows" not in f"{result.text} {result.data}"
    long = "x" * 3000 + "END"
    unknown = {"type": "markdown", "text": long}
    assert "END" in (await given(content=[unknown], structuredContent={"result": long})).text


async def test_a_tool4py_servers_artifact_is_the_artifact(given):
    meta = {"tool4py/artifact": ROWS}
    result = await given(content=[text("Two rows.")], _meta=meta)
    assert (result.text, result.artifact) == ("Two rows.", ROWS)
    both = await given(content=[text("Hi", "user")], _meta=meta)
    assert (both.artifact["artifact"], both.artifact["content"][0]["text"]) == (ROWS, "Hi")


@pytest.mark.parametrize(
    ("content", "shown"), [(None, ""), ([], ""), ("Hi", "Hi"), (text("Hi"), "Hi"), (["Hi"], "Hi")]
)
async def test_content_that_is_no_list_of_blocks_is_read(given, content, shown):
    result = await given(content=content)
    assert (result.ok, result.text) == (True, shown)


@pytest.mark.parametrize(
    "reply", [{}, {"toolResult": 5}, {"task": {}}, {"resultType": "task", "content": []}]
)
async def test_a_reply_that_is_no_result_is_not_ok(given, reply):
    result = await given(**reply)
    assert result.error.code == "server_error"
    assert json.dumps(reply, separators=(",", ":")) in result.text
    assert "may have happened" in result.text
