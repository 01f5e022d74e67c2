"""Arguments in other encodings, and output that nobody reads."""

import io
import os
import subprocess
import sys

import pytest

from tool4py._cli.targets import UsageError, read_json_argument

TEXT = '{"people": ["Zoë",\r\n"北😀"]}'
TOOLS = '''
from tool4py import Emitter, injected, tool

@tool
def count(n: int, progress: Emitter = injected()) -> float:
    """Count."""
    progress.emit("counting")
    return 1 / n

@tool
def other() -> None:
    """Do nothing."""
'''
CROWDED = """
from tool4py import SchemaTool, Toolkit
toolkit = Toolkit([SchemaTool(f"t{n}", f"Do {n}.", {}) for n in range(129)])
"""


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_file_and_stdin_are_read_in_each_unicode_encoding(encoding, mark, tmp_path, monkeypatch):
    data, size = (mark + TEXT).encode(encoding), len(TEXT.encode())
    (file := tmp_path / "arguments.json").write_bytes(data)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_json_argument(f"@{file}", size) == read_json_argument("-", size) == TEXT
    with pytest.raises(UsageError, match="over the limit"):
        read_json_argument(f"@{file}", size - 1)


@pytest.mark.parametrize(
    ("data", "words"), [("\r\n".encode("utf-16"), "empty"), (b"\xff\xfe{\0}", "not UTF-8")]
)
def test_utf_16_that_is_empty_or_cut_is_refused(data, words, tmp_path):
    (file := tmp_path / "arguments.json").write_bytes(data)
    with pytest.raises(UsageError, match=words):
        read_json_argument(f"@{file}", 100)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("check tools.py", 0),
        ("check crowded.py", 1),
        ("diff tools.py tools.py:other", 1),
        ("validate tools.py count", 1),
        ('call tools.py count {"n":0}', 1),
        ('call tools.py count {"n":"2"}', 0),
        ("list absent.py", 2),
    ],
)
def test_the_exit_code_outlives_a_closed_pipe(command, code, tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    (tmp_path / "crowded.py").write_text(CROWDED)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        words = [sys.executable, "-m", "tool4py", *command.split()]
        assert subprocess.run(words, cwd=tmp_path, stdout=pipe, stderr=pipe).returncode == code
