import contextlib
import os
import sqlite3

import pytest

from tool4py import DefinitionError, SchemaTool, Toolkit


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calls é#.db"


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def assert_refused(path, words):
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(DefinitionError, match=words):
        Toolkit(store=path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_newer_store_is_left_untouched(path):
    Toolkit(store=path)
    sql(path, "PRAGMA user_version = 3")
    assert_refused(path, "format 3, from a newer tool4py")


@pytest.mark.parametrize("content", [b"\n", b"{}", b"a,b\n" * 99, bytes(4096)], ids=len)
def test_another_file_is_left_untouched(path, content):
    path.write_bytes(content)
    assert_refused(path, "not a tool4py store")


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_another_database_is_left_untouched(path, journal):
    sql(path, f"PRAGMA journal_mode = {journal}")
    sql(path, "CREATE TABLE users (name)")
    assert_refused(path, "not a tool4py store")


def test_a_store_that_was_cut_short_is_left_untouched(path):
    Toolkit(store=path)
    os.truncate(path, 5000)
    assert_refused(path, "damaged")


@pytest.mark.parametrize("name", ["", "missing/calls.db"])
def test_a_path_that_cannot_be_a_file_is_refused(tmp_path, name):
    with pytest.raises(DefinitionError, match="cannot be opened"):
        Toolkit(store=tmp_path / name)


@pytest.mark.parametrize(
    "location",
    [
        "mysql://ana:hunter2@localhost/calls",
        " postgresql://ana:hunter2@localhost/calls",
        "jdbc:postgresql://localhost/calls?password=hunter2",
        "user=ana password=hunter2",
    ],
)
def test_another_kind_of_address_is_refused_without_showing_its_password(location):
    with pytest.raises(DefinitionError, match="another kind") as raised:
        Toolkit(store=location)
    assert "hunter2" not in str(raised.value)


def test_an_empty_file_becomes_a_store(path):
    path.touch()
    assert Toolkit(store=path).sync.pending() == []


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_only_its_owner_reads_a_new_store(path):
    Toolkit(store=path)
    assert path.stat().st_mode & 0o077 == 0


def test_a_store_that_breaks_later_raises_oserror(path):
    toolkit = Toolkit([SchemaTool("it", "", {})], store=path).sync
    sql(path, "DROP TABLE tool4py_calls")
    with pytest.raises(OSError, match="cannot be used"):
        toolkit.pending()
    assert toolkit.call("it").error.code == "internal_error"
