"""Real files, at and past each provider's limits, in results and in users' messages."""

import base64
import io
import zlib

import pytest

from tool4py import Audio, DefinitionError, File, Image, Text, ToolCall, ToolResult, write_results
from tool4py._dialects import DIALECTS
from tool4py._dialects.pdf import page_count
from tool4py._tool.image_headers import image_size, is_animated_gif
from tool4py.extend import success, write_user_message

pillow = pytest.importorskip("PIL.Image")

PDF = "application/pdf"


def picture(width=3, height=2, format="PNG", mode="RGB", frames=1, **options):
    first, *rest = (pillow.new(mode, (width, height), (n * 40,) * 3) for n in range(frames))
    if rest:
        options |= {"save_all": True, "append_images": rest}
    first.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def pdf(pages):
    return File(picture(format="PDF", frames=pages), PDF, "report.pdf")


def write(dialect, *values):
    results = [success(ToolCall("look", {}, f"id{n}"), value) for n, value in enumerate(values)]
    return write_results(results, dialect)


def leaves(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in leaves(part)]
    return [value]


def notices(dialect, *values):
    texts = [leaf for leaf in leaves(write(dialect, *values)) if isinstance(leaf, str)]
    return [line for text in texts for line in text.split("\n") if "cannot be shown" in line]


FORMATS = {
    "png": {},
    "jpeg": {"format": "JPEG"},
    "progressive jpeg": {"format": "JPEG", "progressive": True},
    "jpeg with a thumbnail": {
        "format": "JPEG",
        "exif": b"Exif\0\0" + picture(format="JPEG") + bytes(60_000),
        "icc_profile": bytes(200_000),
    },
    "gif": {"format": "GIF"},
    "webp": {"format": "WEBP"},
    "lossless webp": {"format": "WEBP", "lossless": True},
    "extended webp": {"format": "WEBP", "exif": b"Exif\0\0II*\0"},
    "animated webp": {"format": "WEBP", "frames": 2},
}
every_format = pytest.mark.parametrize("options", FORMATS.values(), ids=list(FORMATS))


@every_format
@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_a_side_over_8000_pixels_is_replaced_by_a_notice(dialect, options):
    assert not notices(dialect, Image(picture(8000, 2, **options)))
    for width, height in ((8001, 2), (2, 8001)):
        [notice] = notices(dialect, Image(picture(width, height, **options)))
        assert f"it is {width} by {height} pixels, and the limit is 8000" in notice


@every_format
def test_a_truncated_file_has_its_true_size_or_none(options):
    data = picture(300, 7, **options)
    ends = [*range(200), *range(max(len(data) - 900, 0), len(data))]
    assert {image_size(data[:end]) for end in ends} == {None, (300, 7)}
    assert not any(is_animated_gif(data[:end]) for end in ends)


@pytest.mark.parametrize(
    ("dialect", "kind", "limit"),
    [
        ("anthropic", "image/png", 3_932_160),
        ("anthropic", PDF, 22_500_000),
        ("anthropic", "text/plain", 22_500_000),
        ("bedrock", "image/png", 3_750_000),
        ("bedrock", PDF, 4_500_000),
        ("bedrock", "text/csv", 4_500_000),
        ("bedrock", "video/mp4", 18_000_000),
        ("openai", "image/png", 20_000_000),
        ("openai", PDF, 50_000_000),
        ("openai-responses", "image/png", 15_728_616),
        ("openai-responses", "audio/wav", 39_321_576),
        ("gemini", PDF, 50_000_000),
        ("gemini", "video/mp4", 73_500_000),
    ],
)
def test_a_file_over_the_size_limit_is_replaced_by_a_notice(dialect, kind, limit):
    assert not notices(dialect, File(b"x" * limit, kind))
    [notice] = notices(dialect, File(b"x" * (limit + 1), kind))
    assert notice.endswith(f"it is over the limit of {limit} bytes.]")


@pytest.mark.parametrize(
    ("dialect", "block", "most", "what"),
    [
        ("bedrock", Image(picture()), 20, "20 images"),
        ("bedrock", pdf(1), 5, "5 documents"),
        ("anthropic", Image(picture()), 100, "100 images"),
        ("anthropic", Image(picture(2001)), 20, "20 images, if any has a side over 2000 pixels,"),
        ("anthropic", pdf(50), 2, "100 pages of PDF"),
        ("anthropic", Image(bytes(3_000_000)), 7, "22500000 bytes of attachments"),
        ("openai", Image(picture()), 1500, "1500 images"),
        ("openai-responses", File(bytes(26_000_000), PDF), 1, "50000000 bytes of documents"),
    ],
)
def test_a_count_covers_all_the_results_of_one_turn(dialect, block, most, what):
    [notice] = notices(dialect, *[block] * (most + 1))
    assert f"at most {what} can be sent at once" in notice
    assert not notices(dialect, *[block] * most)


def test_a_block_that_was_left_out_uses_none_of_the_count():
    assert len(notices("bedrock", Image(picture(8001)), [Image(picture())] * 20)) == 1


def test_one_large_image_lowers_anthropics_count_wherever_it_comes():
    small, large = Image(picture()), Image(picture(2001))
    assert len(notices("anthropic", large, [small] * 21)) == 2
    assert len(notices("anthropic", [small] * 21, large, small)) == 1


def test_a_text_file_past_bedrocks_count_is_sent_as_text():
    [message] = write("bedrock", [File(b"1,2", "text/csv", "a.csv")] * 6)
    *documents, last = message["content"][0]["toolResult"]["content"]
    assert [list(block) for block in documents] == [["document"]] * 5
    assert last == {"text": "[The file a.csv (text/csv):]\n1,2"}


def test_bedrock_documents_of_two_turns_with_one_id_have_distinct_names():
    turns = [leaves(write("bedrock", pdf(pages))) for pages in (1, 2)]
    assert len({x for turn in turns for x in turn if str(x).startswith("report pdf")}) == 2


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_a_long_or_encrypted_pdf_is_replaced_by_a_notice(dialect):
    assert not notices(dialect, pdf(100))
    [notice] = notices(dialect, pdf(101))
    assert "report.pdf" in notice and "it has 101 pages, and the limit is 100" in notice
    locked = pdf(1).data.replace(b"/Root", b"/Encrypt 9 0 R /Root")
    assert "it is encrypted" in notices(dialect, File(locked, PDF))[0]


def test_pages_are_counted_in_the_newest_root_even_if_it_is_compressed():
    old = b"<</Type/Pages/Count 500>>"
    new = b"<</Count 900>><</Count 7/Resources<</Count 1>>/Type/Pages>>"
    new += b"<</Type/Pages/Parent 1 0 R/Count 3>>"
    packed = b"<</Type/ObjStm>>stream\n" + zlib.compress(new) + b"endstream"
    assert [page_count(each) for each in (old, old + new, old + packed)] == [500, 7, 7]
    assert page_count(b"<</Type/Pages/Count 12 0 R>><</Type/ObjStm>>stream\nxxendstream") is None


def test_openai_gets_no_animated_gif():
    moving = Image(picture(format="GIF", frames=2))
    assert "animated GIF" in notices("openai", moving)[0]
    assert not notices("openai", Image(picture(format="GIF"))) + notices("anthropic", moving)


def test_mcp_has_no_limits():
    assert not notices("mcp", [Image(picture(8001))] * 101, pdf(101), Image(bytes(6_000_000)))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("format", ["jpeg", "webp"])
def test_an_image_is_labelled_by_its_bytes(dialect, format):
    data = picture(format=format)
    for block in (Image(data), Image(data, "image/gif"), File(data, "image/png")):
        shown = repr(write(dialect, block))
        assert ("'format': '" if dialect == "bedrock" else "image/") + format in shown


@pytest.mark.parametrize("format", ["jpeg", "gif", "webp", "bmp", "tiff"])
def test_an_image_knows_its_type_and_is_stored_with_it(format):
    result = success(ToolCall("look"), Image(picture(format=format)))
    assert result.to_dict()["blocks"][0]["media_type"] == f"image/{format}"
    stored = result.to_dict()
    stored["blocks"][0]["media_type"] = "image/png"
    assert ToolResult.from_dict(stored) == result


def test_a_label_that_is_not_known_to_be_wrong_is_kept():
    assert Image(b"unknown").media_type == "image/png"
    assert Image(picture(), "image/apng").media_type == "image/apng"
    assert Image(picture(format="JPEG"), "image/jpg").media_type == "image/jpg"


def test_a_format_that_the_provider_lacks_is_not_sent_as_png():
    assert "image/bmp" in notices("anthropic", Image(picture(format="BMP")))[0]


PNG = picture()
ENCODED = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{ENCODED}"
SOURCE = {"type": "base64", "media_type": "image/png", "data": ENCODED}
USER_MESSAGES = {
    "openai": [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": URL}}],
    "openai-responses": [
        {"type": "input_text", "text": "See"},
        {"type": "input_image", "image_url": URL, "detail": "auto"},
    ],
    "anthropic": [{"type": "text", "text": "See"}, {"type": "image", "source": SOURCE}],
    "gemini": [{"text": "See"}, {"inlineData": {"mimeType": "image/png", "data": ENCODED}}],
    "bedrock": [{"text": "See"}, {"image": {"format": "png", "source": {"bytes": PNG}}}],
}


@pytest.mark.parametrize("dialect", USER_MESSAGES)
def test_a_user_message_has_the_providers_blocks(dialect):
    key = "parts" if dialect == "gemini" else "content"
    message = write_user_message([Text("See"), Image(PNG)], dialect)
    assert message == {"role": "user", key: USER_MESSAGES[dialect]}


@pytest.mark.parametrize("dialect", USER_MESSAGES)
def test_a_users_files_are_sent(dialect):
    shown = repr(write_user_message([File(b"[1, 2]", "application/json", "a.json")], dialect))
    assert "[1, 2]" in shown and "a.json" in shown
    data = (document := pdf(1)).data
    sent = repr(data) if dialect == "bedrock" else base64.b64encode(data).decode()
    assert sent in repr(write_user_message([document], dialect))


def test_a_users_text_is_written_as_each_provider_takes_it():
    texts = [Text("a\ud83d\ude00"), Text("\ud800")]
    assert write_user_message(texts, "openai")["content"] == "a😀\n\ufffd"
    empty = [{"type": "text", "text": "(empty)"}]
    assert write_user_message([Text(" ")], "anthropic")["content"] == empty


@pytest.mark.parametrize(
    ("content", "dialect", "words"),
    [
        ([Text("a"), Image(picture(8001))], "anthropic", "An image .* item 2 .* 8001 by 2 pixels"),
        ([pdf(101)], "anthropic", "report.pdf .* 101 pages"),
        ([Image(PNG)] * 21, "bedrock", "item 21 .* at most 20 images"),
        ([Audio(b"x")], "anthropic", "audio/wav.* does not take this type"),
        ([Audio(b"x")], "openai-responses", "audio/wav.* does not take this type"),
        ([File(b"x", "application/zip", "a.zip")], "openai", "a.zip .* does not take this type"),
        ([Image(b"")], "openai", "it is empty"),
        (["a"], "openai", "not str"),
        (Text("a"), "openai", "a list of blocks"),
        ([Text("a")], "mcp", "MCP has no user messages"),
    ],
)
def test_an_attachment_that_cannot_be_sent_is_the_programmers_mistake(content, dialect, words):
    with pytest.raises(DefinitionError, match=words):
        write_user_message(content, dialect)
