"""Globs, .gitignore, context lines and the time limit."""

import os
import random
import shutil
import subprocess
import types

import pytest

from tool4py import Toolkit
from tool4py.tools import SearchFiles, _file_search, _file_text, file_skill


def make(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())


def call(root, name, gitignore=False, **arguments):
    return Toolkit([file_skill(root, gitignore=gitignore)]).sync.call(name, arguments)


def paths(result):
    return [match["path"] for match in result.data["matches"]]


@pytest.fixture
def repository(tmp_path):
    files = dict.fromkeys(["a.log", "build/a.py", "build/b.log", "src/a.py", "src/b.log"], "needle")
    make(tmp_path, files | {".gitignore": "build/\n*.log\n"})
    return tmp_path


def test_what_is_excluded_comes_last_or_not_at_all(repository):
    everything = ["src/a.py", "a.log", "build/a.py", "build/b.log", "src/b.log"]
    assert paths(call(repository, "search_files", query="needle")) == everything
    assert paths(call(repository, "search_files", True, query="needle")) == ["src/a.py"]
    assert call(repository, "find_files", pattern="*.py").data["paths"] == everything[:3:2]
    assert call(repository, "find_files", True, pattern="*.py").data["paths"] == ["src/a.py"]


@pytest.mark.parametrize(
    ("path", "found"),
    [("src", ["src/a.py"]), ("build", ["build/a.py", "build/b.log"]), ("a.log", ["a.log"])],
)
def test_an_excluded_path_that_is_named_is_searched(repository, path, found):
    assert paths(call(repository, "search_files", True, query="needle", path=path)) == found


def test_an_empty_result_says_what_was_left_out(repository):
    make(repository, {"node_modules/x/a.js": ""})
    assert "'build/'" in call(repository, "search_files", True, query="absent").data["note"]
    assert "'node_modules/'" in call(repository, "find_files", pattern="*.js").data["note"]
    note = call(repository, "search_files", query="needle", path="src", glob="src/*").data["note"]
    assert note == "No file's path from 'src/' matches 'src/*'."


def test_a_folder_that_cannot_be_listed_is_reported(repository, monkeypatch):
    def scandir(folder, real=os.scandir):
        if folder.name == "src":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert "'src/'" in call(repository, "search_files", query="needle").data["skipped"][0]
        assert "'src/'" in call(repository, "find_files", pattern="*").data["note"]
        assert call(repository, "find_files", pattern="*", path="src").error.code == "file_error"


NAMES = ["a", "b", "ab", "a.log", "B.log", "#a", "!a", "a ", " a", "[a]"]
GLOBS = [*NAMES, "a", "b", "*", "*", "**", "**", "*.log", "a*", "?", "[ab]", "[!a]*", "[a-c]b"]
GLOBS += [r"\#a", r"\!a", r"a\ ", r"\[a\]", "***", "[[:alpha:]]", "[^a]", "a\r\r"]


def random_repository(root, rng):
    def line():
        glob = "/".join(rng.choices(GLOBS, k=rng.choice([1, 1, 1, 2, 2, 3])))
        return rng.choice(["", "", "!", "/", "!/"]) + glob + rng.choice(["", "", "/", "  "])

    files = {}
    pending = [""]
    while pending:
        folder = pending.pop()
        if rng.random() < 0.6:
            lines = [line() for _ in range(rng.randint(1, 6))]
            mark, end = rng.choice([("", "\n"), ("\ufeff", "\r\n")])
            files[f"{folder}.gitignore"] = mark + end.join(lines)
        for name in rng.sample(NAMES, 4):
            if folder.count("/") < 3 and rng.random() < 0.4:
                pending.append(f"{folder}{name}/")
            else:
                files[folder + name] = ""
    make(root, files)
    return files


@pytest.mark.parametrize("seed", range(3))
def test_the_verdicts_are_gits(tmp_path, needs, seed):
    needs(shutil.which("git"), "git is not installed")
    rng = random.Random(seed)
    root = tmp_path / "repository"
    files = {
        f"{number}/{path}": text
        for number in range(15)
        for path, text in random_repository(root / str(number), rng).items()
    }
    git = ["git", "-c", f"core.excludesFile={os.devnull}", "-c", "core.ignoreCase=false"]
    subprocess.run([*git, "init", "-q"], cwd=root, check=True)
    ignored = subprocess.run(
        [*git, "check-ignore", "-z", "--stdin"],
        input="\0".join(files).encode(),
        cwd=root,
        capture_output=True,
    ).stdout.decode()
    kept = call(root, "find_files", True, pattern="*", limit=1000).data["paths"]
    assert ignored and set(kept) == set(files) - set(ignored.split("\0"))


def test_a_malformed_pattern_excludes_nothing(tmp_path):
    make(tmp_path, {".gitignore": "[a\na\\\n[z-a]\n!\n/\nb", "a": "", "b": ""})
    assert call(tmp_path, "find_files", True, pattern="?").data["paths"] == ["a"]


def test_a_repository_inside_another_has_its_own_rules(repository):
    make(repository, {"src/.git": "gitdir: elsewhere"})
    assert call(repository, "find_files", True, pattern="*.log").data["paths"] == ["src/b.log"]


def test_a_gitignore_that_is_a_link_or_a_pipe_is_not_read(repository):
    (repository / "src/.gitignore").symlink_to("../rules")
    make(repository, {"rules": "*.py", "lib/a.py": ""})
    os.mkfifo(repository / "lib/.gitignore")
    assert call(repository, "find_files", True, pattern="*.py").data["total"] == 2


SITE = ["a.ts", "b.tsx", "c.js", "app/[id]/p.tsx", "app/[[...s]]/p.tsx", "app/(g)/[id].js", "{x}/y"]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.{ts,tsx}", [0, 1, 3, 4]),
        ("{a.ts,app/**/*.{js,{x,y}}}", [0, 5]),
        ("./*.ts{,x}", [0, 1]),
        ("app/[id]/*.tsx", [3]),
        (r"app/\[id\]/*.tsx", [3]),
        ("app/[[]id]/*", [3]),
        ("app/[[...s]]/*", [4]),
        ("app/(g)/[id].*", [5]),
        ("[id].[jt]s", [5]),
        ("[ab].*", [0, 1]),
        ("[^ap].*", [1, 2]),
        ("{x}/*", [6]),
    ],
)
def test_a_glob_matches(tmp_path, glob, found):
    make(tmp_path, dict.fromkeys(SITE, "x"))
    wanted = {SITE[index] for index in found}
    assert set(call(tmp_path, "find_files", pattern=glob).data["paths"]) == wanted
    assert set(paths(call(tmp_path, "search_files", query="x", glob=glob))) == wanted


@pytest.mark.parametrize(
    "glob",
    [
        *("!*.js", "/a.ts", "../*", "app/", "app\\*", "*.{ts", "{1..3}", "*.ts,*.js", "*.ts *.js"),
        *("*.@(ts|js)", "[[:alpha:]].ts", "^a.ts$", "{a,b}" * 40),
    ],
)
def test_a_glob_for_another_tool_is_refused(tmp_path, glob):
    make(tmp_path, dict.fromkeys(SITE, "x"))
    assert call(tmp_path, "find_files", pattern=glob).error.code == "invalid_pattern"
    assert call(tmp_path, "search_files", query="x", glob=glob).error.code == "invalid_pattern"


@pytest.mark.parametrize("regex", [False, True])
@pytest.mark.parametrize("chunk", [4, 9, 4096])
def test_context_lines(tmp_path, monkeypatch, regex, chunk):
    monkeypatch.setattr(_file_text, "_CHUNK_BYTES", chunk)
    lines = ["x", "a", "", "b", "c", "d", "ee", "f", "x", "x", "g"]
    make(tmp_path, {"f": "\r\n".join(lines)})
    found = call(tmp_path, "search_files", query="x", context=2, regex=regex).data["matches"]
    assert [(match["line"], match["before"], match["after"]) for match in found] == [
        (at + 1, lines[:at][-2:], lines[at + 1 :][:2]) for at in (0, 8, 9)
    ]


@pytest.mark.parametrize("query", ["Zo\u00eb", "Zoe\u0308"])
def test_plain_text_is_found_in_either_spelling_of_an_accent(tmp_path, query):
    make(tmp_path, {"f": "Zo\u00eb\nZoe\u0308\nZoe\n"})
    assert call(tmp_path, "search_files", query=query).data["total"] == 2


def test_a_file_with_a_bad_byte_is_searched_and_reported(tmp_path):
    (tmp_path / "f").write_bytes(b"ok\nERROR caf\xe9\n")
    found = call(tmp_path, "search_files", query="ERROR").data
    assert found["matches"][0]["text"] == "ERROR caf\ufffd"
    assert "line 2 has the byte 0xE9" in found["skipped"][0]


def test_the_time_limit_gives_what_was_found(repository, monkeypatch):
    # The clock jumps when the search comes to the first file in build/.
    now = [0]

    def stream(real, *rest):
        now[0] += 60 * (real.parent.name == "build")
        return _file_text.TextStream(real, *rest)

    monkeypatch.setattr(_file_search, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(_file_search, "TextStream", stream)
    search = Toolkit([SearchFiles(repository)]).sync.call
    result = search("search_files", {"query": "needle"})
    assert paths(result) == ["src/a.py", "a.log"] and result.data["timed_out"]
    assert "'build/a.py'" in result.data["note"]
    for arguments in ({"query": "absent"}, {"query": "needle", "offset": 2}):
        error = search("search_files", arguments).error
        assert error.code == "timeout" and ".gitignore does not exclude" in error.message
