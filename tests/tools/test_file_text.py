"""Encodings, line ends and the pages of read_file."""

import encodings.aliases
import random
import tracemalloc

import pytest

from tool4py import Toolkit
from tool4py.tools import _file_reading, _file_text, file_skill


@pytest.fixture
def call(tmp_path):
    toolkit = Toolkit([file_skill(tmp_path)])
    return lambda name, path="f", **arguments: toolkit.sync.call(name, {"path": path, **arguments})


@pytest.fixture
def file(tmp_path):
    return tmp_path / "f"


def read_whole(call, **arguments):
    line, column, content = 1, 1, ""
    while line:
        page = call("read_file", start_line=line, start_column=column, **arguments).data
        line, column, content = page["next_line"], page["next_column"], content + page["content"]
    return content, page


@pytest.mark.parametrize("seed", range(4))
def test_what_was_read_is_written_back_as_the_same_bytes(file, call, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    for _ in range(100):
        # Small chunks and pages put a boundary inside every kind of character and line end.
        monkeypatch.setattr(_file_text, "_CHUNK_BYTES", rng.choice([4, 5, 7, 4096]))
        monkeypatch.setattr(_file_reading, "PAGE_CHARACTERS", rng.choice([8, 11, 20_000]))
        codec = rng.choice(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252"])
        words = ["a", "é", " ", "\t", "\f", "\x1a", '"', "\\n", "null", "x" * 12]
        words += [] if codec == "cp1252" else ["茶", "😀", "\u2028", "\x85", "\u0a0d", "a\ufeff"]
        ends = rng.sample(["\n", "\r\n", "\r"], rng.choice([1, 1, 2, 3]))
        text = "".join(rng.choices(words + ends * 4, k=rng.choice([0, 1, 2, 5, 25])))
        mark = "" if codec == "cp1252" else rng.choice(["", "\ufeff", "\ufeff", "\ufeff\ufeff"])
        file.write_bytes(data := (mark + text).encode(codec))
        named = {} if mark or codec == "utf-8" else {"encoding": codec}
        content, page = read_whole(call, max_lines=rng.choice([1, 3, 500]), **named)
        reported = {key: page[key] for key in ("newline", "encoding")}
        assert call("write_file", "copy", content=content, **reported).ok
        assert file.with_name("copy").read_bytes() == data, (data, page)
        assert page["newline"] == "mixed" or "\r" not in content


@pytest.mark.parametrize(
    ("data", "content", "newline", "encoding"),
    [
        (b"", "", "lf", "utf-8"),
        (b"\n", "\n", "lf", "utf-8"),
        (b"a\rb", "a\nb", "cr", "utf-8"),
        (b"a\r\nb\n", "a\r\nb\n", "mixed", "utf-8"),
        (b"\xef\xbb\xbfa\r\n", "a\n", "crlf", "utf-8-sig"),
        (b"\xff\xfe", "", "lf", "utf-16"),
        (b"\xff\xfea\0\r\0\n\0", "a\n", "crlf", "utf-16"),
        (b"\xfe\xff\0a\0\n", "a\n", "lf", "utf-16-be-sig"),
        (b"\xff\xfe\0\0a\0\0\0", "a", "lf", "utf-32"),
    ],
)
def test_the_format_is_reported(file, call, data, content, newline, encoding):
    file.write_bytes(data)
    page = call("read_file").data
    assert (page["content"], page["newline"], page["encoding"]) == (content, newline, encoding)


def test_line_ends_are_converted_once_and_only_on_request(file, call):
    call("write_file", content="a\r\nb\n", newline="crlf")
    assert file.read_bytes() == b"a\r\nb\r\n"
    call("write_file", content="a\r\nb\n")
    assert file.read_bytes() == b"a\r\nb\n"


def test_excels_csv_is_read_searched_and_edited_with_an_encoding(file, call):
    file.write_bytes(b"name;price\r\ncaf\xe9;3 \x80\r\n")
    error = call("read_file").error
    assert "line 2 has the byte 0xE9" in error.message and "encoding" in error.suggestion
    assert call("read_file", encoding="Windows-1252").data["content"] == "name;price\ncafé;3 €\n"
    assert call("search_files", query="café", encoding="cp1252").data["total"] == 1
    assert call("edit_file", old_text="3", new_text="½", encoding="cp1252").ok
    refused = call("edit_file", old_text="½", new_text="茶", encoding="cp1252").error
    assert refused.code == "invalid_encoding" and "'茶'" in refused.message
    assert file.read_bytes() == b"name;price\r\ncaf\xe9;\xbd \x80\r\n"


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_a_mark_is_honoured_by_every_tool_whatever_is_asked(file, call, codec):
    file.write_bytes("\ufeffé\r\nb\r\n".encode(codec))
    assert call("read_file", encoding="cp1252").data["content"] == "é\nb\n"
    assert call("search_files", query="^é$", regex=True).data["total"] == 1
    assert call("edit_file", old_text="b", new_text="c\nd").ok
    assert file.read_bytes() == "\ufeffé\r\nc\r\nd\r\n".encode(codec)


def test_an_edit_does_not_respell_other_characters(file, call):
    file.write_bytes(b"a\x87\x90")
    error = call("edit_file", old_text="a", new_text="b", encoding="cp932").error
    assert error.code == "invalid_encoding"


@pytest.mark.parametrize(
    "name", ["ansi?", "hex", "rot13", "idna", "cp1252-sig", "a\0", "undefined"]
)
def test_an_unusable_encoding_is_refused(file, call, name):
    file.touch()
    assert call("read_file", encoding=name).error.code == "invalid_encoding"
    assert call("write_file", content="a", encoding=name).error.code == "invalid_encoding"


def test_no_codec_crashes_on_bytes_that_are_not_its_own(file, call):
    file.write_bytes(bytes(range(1, 256)))
    for name in set(encodings.aliases.aliases.values()):
        result = call("read_file", encoding=name)
        assert result.ok or result.error.code in ("not_utf8", "invalid_encoding"), name


@pytest.mark.parametrize(
    ("codec", "bad"), [("utf-8", b"\xff"), ("utf-8", b"\0"), ("utf-16-le", b"\0\xd8")]
)
def test_a_bad_byte_costs_only_its_line(file, call, codec, bad):
    file.write_bytes(("\ufeff" + "ok\n" * 500).encode(codec) + bad + "\nend\n".encode(codec))
    assert call("read_file", max_lines=3).data["content"] == "ok\n" * 3
    assert call("read_file", tail=1).data["content"] == "end\n"
    error = call("read_file", start_line=499).error
    assert error.code == "not_utf8" and "line 501" in error.message


def test_a_utf16_log_may_end_in_half_a_character(file, call):
    file.write_bytes("a\nb".encode("utf-16")[:-1])
    assert call("read_file", max_lines=1).data["content"] == "a\n"


def test_a_big_log_is_read_and_searched_in_little_memory(file, call):
    with file.open("wb") as log:
        log.writelines((b"x" * 999 + b"\n") * 1000 for _ in range(66))
        log.write(b"last\n")
    call("search_files", ".", query="warm up", glob="none")
    tracemalloc.start()
    try:
        assert call("read_file", max_lines=1).data["total_lines"] == 66_001
        assert call("read_file", tail=1, line_numbers=True).data["content"] == "66001\tlast\n"
        assert call("search_files", query="last").data["matches"][0]["line"] == 66_001
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    assert call("edit_file", old_text="last", new_text="").error.code == "file_too_large"


def test_the_tail_and_line_numbers(file, call):
    file.write_bytes(b"a\r\n\r\nc")
    page = call("read_file", tail=2, line_numbers=True).data
    assert (page["content"], page["start_line"], page["next_line"]) == ("2\t\n3\tc", 2, None)
    assert call("read_file", tail=9).data["content"] == "a\n\nc"
    assert call("read_file", tail=1, start_line=2).error.code == "invalid_arguments"
    assert "only 3 lines" in call("read_file", start_line=4, start_column=2).text
    assert "only 1 characters" in call("read_file", start_line=3, start_column=3).text
    file.write_bytes(b"")
    assert call("read_file", tail=1).data["content"] == ""
    assert call("read_file", start_column=2).data["content"] == ""


def test_a_page_of_escapes_is_not_truncated_by_the_toolkit(file, call):
    file.write_text('"\x1b' * 20_000)
    assert len(call("read_file").text) < 31_000
    assert read_whole(call)[0] == file.read_text()
