"""The file tools' arguments and result keys, as they were released in commit 0b525bc."""

import attrs
import pytest

from tool4py import Toolkit
from tool4py.tools import file_skill

PAGE = {"path": ".", "offset": 0, "limit": 100}
MATCH = {"path": "a.txt", "line": 2, "column": 1, "text": "two"}
# Every argument in its order, and every key of the result.
RELEASED = {
    "read_file": (
        {"path": "a.txt", "start_line": 1, "max_lines": 500, "start_column": 1},
        {"path": "a.txt", "content": "one\ntwo", "start_line": 1, "total_lines": 2}
        | {"next_line": None, "next_column": None},
    ),
    "list_files": (
        PAGE,
        {"entries": [{"name": "a.txt", "kind": "file", "bytes": 7}], "total": 1}
        | {"next_offset": None},
    ),
    "find_files": (
        PAGE | {"pattern": "*.txt"},
        {"paths": ["a.txt"], "total": 1, "next_offset": None},
    ),
    "search_files": (
        PAGE | {"query": "two", "regex": False, "ignore_case": False, "glob": "*"},
        {"matches": [MATCH], "total": 1, "next_offset": None, "skipped": [], "total_skipped": 0},
    ),
    "write_file": ({"path": "b", "content": "é\r\n"}, {"path": "b", "bytes": 4, "created": True}),
    "edit_file": (
        {"path": "a.txt", "old_text": "two", "new_text": "2", "replace_all": False},
        {"path": "a.txt", "replacements": 1, "first_line": 2},
    ),
    "move_file": ({"source": "a.txt", "destination": "b"}, {"source": "a.txt", "destination": "b"}),
    "delete_file": ({"path": "a.txt"}, {"deleted": "a.txt"}),
}


@pytest.mark.parametrize("name", RELEASED)
def test_released_arguments_and_result_keys_keep_working(tmp_path, name):
    (tmp_path / "a.txt").write_bytes(b"one\ntwo")
    arguments, released = RELEASED[name]
    toolkit = Toolkit([file_skill(tmp_path)])
    result = toolkit.sync.call(name, arguments)
    assert not result.repairs and result.data.items() >= released.items()

    (info,) = (info for info in toolkit.describe() if info.name == name)
    fields = info.parameters["properties"]
    assert list(fields)[: len(arguments)] == list(arguments)
    # A call that waits for approval stays valid only if each new field is `None`.
    params = info.tool.execute.__annotations__["params"](**arguments)
    assert all(attrs.asdict(params)[new] is None for new in list(fields)[len(arguments) :])
    assert all(fields[old].get("default", value) == value for old, value in arguments.items())
