import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tool4py import DefinitionError, Image, Toolkit
from tool4py.tools import SearchFiles, _file_root, file_skill
from tool4py.tools._file_writing import EditFile, EditFileParam


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/src").mkdir(parents=True)
    (tmp_path / "home/src/main.py").write_text("one\ntwo\nthree\n")
    (tmp_path / "home2").mkdir()
    (tmp_path / "home2/private").write_text("classified")
    return tmp_path / "home"


@pytest.fixture
def call(home):
    toolkit = Toolkit([file_skill(home)])
    return lambda name, **arguments: toolkit.sync.call(name, arguments)


@pytest.mark.anyio
async def test_a_file_can_be_written_edited_moved_and_deleted(home):
    toolkit = Toolkit([file_skill(home)])
    assert (await toolkit.call("write_file", {"path": "a/b", "content": "茶"})).data["created"]
    await toolkit.call("edit_file", {"path": "a/b", "old_text": "茶", "new_text": r"чай\1"})
    await toolkit.call("move_file", {"source": "a/b", "destination": "c/d"})
    assert (await toolkit.call("read_file", {"path": "c/d"})).data["content"] == r"чай\1"
    for path in ("c/d", "c", "a"):
        assert (await toolkit.call("delete_file", {"path": path})).ok
    assert os.listdir(home) == ["src"]


@pytest.mark.parametrize("way", ["../home2", "{}", "out", "loop/../out"])
def test_a_path_outside_the_root_is_refused(home, call, way):
    outside = home.parent / "home2"
    (home / "out").symlink_to(outside)
    (home / "loop").symlink_to("loop")
    folder = way.format(outside)
    path = f"{folder}/private"
    results = [
        call("read_file", path=path),
        call("write_file", path=path, content=""),
        call("edit_file", path=path, old_text="class", new_text=""),
        call("delete_file", path=path),
        call("move_file", source=path, destination="x"),
        call("move_file", source="src", destination=f"{folder}/x"),
        call("list_files", path=folder),
        call("find_files", path=folder, pattern="*"),
        call("search_files", path=folder, query="c"),
    ]
    assert {result.error.code for result in results} == {"outside_root"}
    assert [file.read_text() for file in outside.iterdir()] == ["classified"]


def test_links_are_not_searched_and_are_deleted_as_links(home, call):
    (home / "out").symlink_to("../home2")
    (home / "link").symlink_to("../home2/private")
    assert call("search_files", query="classified").data["total"] == 0
    assert call("find_files", pattern="private").data["total"] == 0
    assert call("delete_file", path="link").ok
    assert (home.parent / "home2/private").exists()


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_edit_keeps_the_bom_and_the_line_ends(home, call, mark, end):
    file = home / "ملف"
    file.write_bytes(f"{mark}α{end}茶\f{end}z".encode())
    file.chmod(0o751)
    assert call("read_file", path="ملف").data["content"] == "α\n茶\f\nz"
    assert call("search_files", query="^α$", regex=True).data["total"] == 1
    assert call("edit_file", path="ملف", old_text="α\n茶", new_text="a\nb\nc").ok
    assert call("edit_file", path="ملف", old_text="z", new_text="y\nz").ok
    assert file.read_bytes() == f"{mark}a{end}b{end}c\f{end}y{end}z".encode()
    assert file.stat().st_mode & 0o777 == 0o751


def test_mixed_line_ends_stay(home, call):
    (home / "f").write_bytes(b"a\r\nb\nc\r\nd\n")
    call("edit_file", path="f", old_text="a\nb\nc", new_text="a\nB\nc")
    assert (home / "f").read_bytes() == b"a\r\nB\nc\r\nd\n"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_other_encodings_are_named(home, call, encoding):
    (home / "f").write_text("cafe" if "16" in encoding else "café", encoding=encoding)
    assert call("read_file", path="f").error.code == "not_utf8"
    assert call("edit_file", path="f", old_text="c", new_text="").error.code == "not_utf8"
    assert "not UTF-8" in call("search_files", query="c").data["skipped"][0]


def test_pipes_huge_files_and_read_only_files_are_refused(home, call, monkeypatch):
    os.mkfifo(home / "pipe")
    # Reading the pipe would wait for ever.
    opener = Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *how, **named: path.is_fifo() or opener(path, *how, **named)
    )
    with (home / "huge").open("wb") as file:
        file.truncate(2_000_000_001)
    (home / "src/main.py").chmod(0o444)
    assert call("read_file", path="pipe").error.code == "not_a_file"
    assert call("write_file", path="pipe", content="").error.code == "not_a_file"
    assert call("read_file", path="huge").error.code == "file_too_large"
    assert call("search_files", query="x").data["total_skipped"] == 2
    assert call("write_file", path="src/main.py", content="").error.code == "read_only"


def test_pages_cover_a_file(home, call):
    (home / "f").write_text("a\n" + "x" * 45_000 + "\nb\n")
    line, column, seen = 1, 1, ""
    while line:
        page = call("read_file", path="f", start_line=line, start_column=column).data
        assert page["total_lines"] == 3 and len(page["content"]) <= 20_000
        line, column = page["next_line"], page["next_column"]
        seen += page["content"]
        assert len(seen) < 50_000
    assert seen == (home / "f").read_text()
    page = call("read_file", path="src/main.py", start_line=2, max_lines=1).data
    assert page["content"] == "two\n"


def test_an_image_is_read_as_an_image(home, call):
    (home / "a.JPG").write_bytes(b"\xff\xd8\xff")
    assert Image(b"\xff\xd8\xff", "image/jpeg") in call("read_file", path="a.JPG").content


def test_files_are_listed_found_and_searched(home, call):
    (home / "top.py").write_text("TWO")
    (home / ".git").mkdir()
    (home / ".git/x.py").write_text("two")
    assert call("list_files", offset=1, limit=1).data == {
        "entries": [{"name": "src", "kind": "folder", "bytes": None}],
        "total": 3,
        "next_offset": 2,
    }
    assert call("find_files", pattern="*.PY").data["paths"] == ["top.py", "src/main.py"]
    assert call("find_files", pattern="src/**/*.py").data["paths"] == ["src/main.py"]
    found = call("search_files", query="two", ignore_case=True, offset=1).data
    assert found["matches"] == [{"path": "src/main.py", "line": 2, "column": 1, "text": "two"}]
    assert found["total"] == 2


def test_costly_patterns_are_stopped(home, call):
    # Far more work than the limit allows, but not endless.
    (home / "f").write_text("a" * 30 + "!")
    toolkit = Toolkit([SearchFiles(home, time_limit=0.02)])
    result = toolkit.sync.call("search_files", {"path": "f", "query": "(a|aa)+$", "regex": True})
    assert not result.ok and result.error.code == "timeout"
    for query in ("(", "one\ntwo", "(a{200}){200}", "(?x)a{2 0}"):
        assert call("search_files", query=query, regex=True).error.code == "invalid_pattern"


def test_a_bad_request_is_refused_with_its_code(home, call):
    assert "src/main.py" in call("read_file", path="lib/main.py").error.suggestion
    assert str(home) not in call("read_file", path="src/main.py/x").text
    for old, code in (("t", "ambiguous"), ("four", "no_match")):
        assert call("edit_file", path="src/main.py", old_text=old, new_text="").error.code == code
    assert call("move_file", source="src/main.py", destination="src").error.code == "exists"
    assert call("move_file", source="src", destination="src/a").error.code == "invalid_path"
    assert call("delete_file", path="src").error.code == "not_empty"
    assert call("delete_file", path=".").error.code == "invalid_path"
    assert call("read_file", path="a\0").error.code == "invalid_path"
    assert all(tool.read_only for tool in file_skill(home, read_only=True).tools)
    with pytest.raises(DefinitionError):
        file_skill(home / "missing")


def test_a_failed_write_leaves_the_old_file(home, call, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in call("write_file", path="src/main.py", content="new").text
    assert [file.read_text() for file in (home / "src").iterdir()] == ["one\ntwo\nthree\n"]


def test_edits_at_once_are_all_kept(home):
    words = [f"<{number}>" for number in range(16)]
    (home / "f").write_text("".join(words))
    edits = [EditFileParam(path="f", old_text=word, new_text="") for word in words]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(EditFile(home).execute, edits))
    assert (home / "f").read_text() == ""


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_failed_download_is_not_an_image(home, call, content):
    (home / "a.png").write_bytes(content)
    assert call("read_file", path="a.png").error.code == "not_an_image"


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.webp", b"RIFF\x24\0\0\0WAVEfmt "), ("a.png", b"\x89PNG\n\x1a\n"), ("a.gif", b"GIF8")],
)
def test_a_signature_is_checked_whole(home, call, name, content):
    (home / name).write_bytes(content)
    assert call("read_file", path=name).error.code == "not_an_image"


def test_a_file_does_not_take_a_folders_name(home, call):
    for path in ("new/", "new/.", "new/a/.."):
        assert call("write_file", path=path, content="").error.code == "invalid_path"
    assert call("move_file", source="src/main.py", destination="new/").error.code == "invalid_path"
    assert call("move_file", source="src", destination="new/").ok


@pytest.mark.parametrize("path", ["f/x", "f/x/y"])
def test_a_file_where_a_folder_should_be_is_named(home, call, path):
    (home / "f").touch()
    assert "is a file, not a folder" in call("write_file", path=path, content="").text
    assert "is a file, not a folder" in call("move_file", source="src", destination=path).text


def test_a_reader_never_sees_a_file_change_under_it(home, call):
    with (home / "src/main.py").open() as reader:
        assert call("write_file", path="src/main.py", content="new").ok
        assert reader.read() == "one\ntwo\nthree\n"


def test_the_roots_parent_cannot_be_named(call):
    assert call("delete_file", path="..").error.code == "outside_root"
    assert call("move_file", source="src", destination="..").error.code == "outside_root"
    assert "root folder itself" in call("move_file", source=".", destination="x").text


def test_a_root_may_be_a_link(home, tmp_path):
    (tmp_path / "alias").symlink_to(home)
    assert Toolkit([file_skill(tmp_path / "alias")]).sync.call("list_files", {}).ok


def test_links_are_listed_and_moved_as_links(home, call):
    (home / "link").symlink_to("../home2/private")
    (home / "broken").symlink_to("nothing")
    assert call("list_files").data["entries"][1] == {"name": "link", "kind": "link", "bytes": None}
    assert call("move_file", source="src", destination="broken").error.code == "exists"
    assert call("move_file", source="link", destination="moved").ok
    assert (home / "moved").is_symlink()


def test_decomposed_and_non_utf8_names_are_found(home, call):
    (home / "cafe\u0301").touch()
    (home / os.fsdecode(b"caf\xe9.txt")).touch()
    assert call("find_files", pattern="caf\u00e9").data["total"] == 1
    assert call("find_files", pattern="*.txt").data["paths"] == ["caf\ufffd.txt"]


def test_a_suggestion_does_not_walk_a_huge_tree(home, call, monkeypatch):
    files = map(str, range(3000))
    monkeypatch.setattr(_file_root, "Walk", lambda root, top: files)
    assert call("read_file", path="missing").error.code == "not_found"
    assert next(files, None)


def test_arguments_that_cannot_be_met_are_refused(home, call):
    file = "src/main.py"
    (home / "big.png").write_bytes(b"\x89PNG" + bytes(5_000_000))
    assert call("read_file", path="big.png").error.code == "file_too_large"
    assert call("read_file", path=file, start_line=4).error.code == "out_of_range"
    assert call("read_file", path=file, start_column=9).error.code == "out_of_range"
    assert call("list_files", limit=1001).error.code == "invalid_arguments"
    assert "not a folder" in call("find_files", path=file, pattern="*").text
    assert call("edit_file", path=file, old_text="", new_text="").error.code == "invalid_arguments"


def test_a_page_of_matches_is_bounded(home, call):
    (home / "f").write_text(("x" * 500 + "a.c" + "x" * 500 + "\nabc\n") * 100)
    for number in range(11):
        (home / f"{number}.bin").write_bytes(b"\0")
    found = call("search_files", query="a.c").data
    assert found["total"] == 100
    assert found["next_offset"] == len(found["matches"]) < 100
    assert found["matches"][0]["text"] == "x" * 150 + "a.c" + "x" * 147
    assert (len(found["skipped"]), found["total_skipped"]) == (10, 11)


def test_the_time_limit_covers_files_with_no_lines(home):
    (home / "empty").touch()
    toolkit = Toolkit([SearchFiles(home, time_limit=1e-9)])
    assert "stopped" in toolkit.sync.call("search_files", {"path": "empty", "query": "a"}).text


def test_a_search_reports_what_it_cannot_read(call, monkeypatch):
    def fail(path, mode):
        raise error

    monkeypatch.setattr(Path, "open", fail)
    error = PermissionError(13, "Permission denied")
    assert "Permission denied" in call("search_files", query="a").data["skipped"][0]
    error = MemoryError()
    assert call("search_files", query="a").error.code == "invalid_pattern"


def test_a_file_that_only_others_may_write_is_read_only(call, monkeypatch):
    # The superuser may write anything, so the system's answer is stood in for.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert call("write_file", path="src/main.py", content="").error.code == "read_only"


def test_the_draft_of_a_private_file_is_private(home, call, monkeypatch):
    modes = []
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(os.fstat(file).st_mode & 0o777))
    (home / "src/main.py").chmod(0o600)
    assert call("write_file", path="src/main.py", content="new").ok
    assert modes == [0o600]


def test_a_file_keeps_its_owner(home, call):
    if os.geteuid():
        pytest.skip("only the superuser can give a file away")
    os.chown(home / "src/main.py", 1234, 1235)
    assert call("write_file", path="src/main.py", content="new").ok
    status = (home / "src/main.py").stat()
    assert (status.st_uid, status.st_gid) == (1234, 1235)


def test_an_emptied_line_between_cr_and_lf_stays_a_line(home, call):
    (home / "f").write_bytes(b"a\rb\nc")
    call("edit_file", path="f", old_text="a\nb\nc", new_text="a\n\nc")
    assert call("read_file", path="f").data["total_lines"] == 3


def test_changes_do_not_run_beside_other_calls(home):
    assert all(tool.parallel == tool.read_only for tool in file_skill(home).tools)


@pytest.mark.parametrize(
    "path",
    [
        *("~", "~/a", "./~/a", "~bob/a", "$HOME/a", "${HOME}/a", "%USERPROFILE%/a", "C:/a"),
        *("a\nb", "a\r", "a\n/b", "a\tb", "a\u2028b", "src\\a.py"),
    ],
)
def test_a_mistaken_name_is_not_created(home, call, path):
    assert call("write_file", path=path, content="").error.code == "invalid_path"
    assert call("move_file", source="src/main.py", destination=path).error.code == "invalid_path"
    assert sorted(each.name for each in home.rglob("*")) == ["main.py", "src"]


def test_odd_names_that_are_in_use_may_be_written(home, call):
    (home / "~").mkdir()
    (home / "a\nb").touch()
    for path in ("~/a", "a\nb", "~$report.docx", "notes~", "$userId/$id.tsx", "src/$ID/a"):
        assert call("write_file", path=path, content="").ok


@pytest.mark.parametrize(("stored", "given"), [("e\u0301", "\u00e9"), ("\u00e9", "e\u0301")])
def test_another_spelling_of_an_accent_names_the_same_file(home, call, stored, given):
    (home / stored).mkdir()
    (home / stored / stored).write_text("old")
    path = f"{given}/{given}"
    assert call("read_file", path=path).data["content"] == "old"
    assert not call("write_file", path=path, content="new").data["created"]
    assert call("move_file", source="src/main.py", destination=path).error.code == "exists"
    assert call("write_file", path=f"{given}/b/{given}", content="").ok
    assert sorted(os.listdir(home)) == sorted(["src", stored])
    assert (home / stored / stored).read_text() == "new"
    assert call("move_file", source=stored, destination=given).ok
    assert sorted(os.listdir(home)) == sorted(["src", given])


def test_another_spelling_does_not_lead_outside(home, call):
    (home / "e\u0301").symlink_to("../home2")
    assert call("read_file", path="\u00e9/private").error.code == "outside_root"


def test_a_name_that_is_not_utf8_can_be_used_as_it_is_shown(home, call):
    (home / os.fsdecode(b"caf\xe9")).write_text("x")
    assert call("read_file", path="caf\ufffd").data["content"] == "x"
    (home / os.fsdecode(b"caf\xe8")).touch()
    assert call("write_file", path="caf\ufffd", content="").error.code == "ambiguous"


@pytest.mark.parametrize(
    "old",
    [
        "def total_71(items):\n    return sum(items) + 71",
        "def total_71(items):\n\treturn sum(item) + 71\n",
        "DEF TOTAL_71(ITEMS):\n\tRETURN SUM(ITEMS) + 71",
        "143\tdef total_71(items):\n144\t\treturn sum(items) + 71",
    ],
)
def test_a_failed_edit_shows_the_nearest_passage(home, call, old):
    text = "".join(f"def total_{n}(items):\r\n\treturn sum(items) + {n}\r\n" for n in range(900))
    (home / "f").write_bytes(text.encode())
    error = call("edit_file", path="f", old_text=old, new_text="").error
    assert error.code == "no_match"
    assert error.message.endswith(r'line 143: "def total_71(items):\n\treturn sum(items) + 71"')


def test_the_nearest_passage_is_short_and_similar(home, call):
    (home / "f").write_text("var a=1;" * 9000 + "今日は良い天気ですね。" + "var a=1;" * 9000)
    text = call("edit_file", path="f", old_text="今日は良い天気ですよ", new_text="").text
    assert "天気ですね" in text and len(text) < 600
    for old in ("a wholly different thing", " \n"):
        assert "nearest" not in call("edit_file", path="f", old_text=old, new_text="").text


def test_the_nearest_passage_shows_an_invisible_difference(home, call):
    (home / "f").write_bytes("the\u00a0price\n".encode())
    assert (
        r'"the\u00a0price"' in call("edit_file", path="f", old_text="the price", new_text="").text
    )
