import json
import sys

import pytest

from tool4py._checks.heuristics import looks_like_secret, near_duplicates
from tool4py._checks.rules import CHECK_RULES
from tool4py._cli import main
from tool4py._dialects import DIALECTS

SHOP = '''
from decimal import Decimal
from tool4py import Toolkit, param, tool

@tool(name="shop.order")
def order(
    count: int = param("How many", le={most}),
    price: Decimal = param("The most to pay", ge={least}),
    note: str = param("For the courier", default=""),
    {more}
):
    """Order a product from the shop."""

@tool
def rare():
    """Close the shop for the day."""

toolkit = Toolkit([order])
toolkit.add(rare, deferred=True)
'''
SLOPPY = '''
from tool4py import Toolkit, param, tool

@tool
def bare(api_key: str, extra: dict[str, int] = param("Counts by colour")): ...

@tool
def vague():
    """Does stuff."""

@tool
def get_weather():
    """Get the current weather for a city."""

@tool
def fetch_weather():
    """Get the current weather for a given city."""

toolkit = Toolkit([bare, vague, get_weather, fetch_weather])
'''


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, "".join(capfd.readouterr())

    return run


@pytest.fixture
def shop(tmp_path):
    def write(name, most=9, least=1, more=""):
        (tmp_path / f"{name}.py").write_text(SHOP.format(most=most, least=least, more=more))
        return f"{name}.py"

    return write


def test_a_good_toolkit_is_clean(run, root):
    code, text = run("check", root / "samples/quickstart.py")
    assert code == 0 and "2 tools, 0 errors, 0 warnings, 0 notes" in text


def test_a_parameter_that_goes_by_an_alias_is_only_a_note(run, tmp_path):
    schema = {"properties": {"$top": {"type": "integer", "description": "How many to list."}}}
    made = f"SchemaTool('users', 'List the users of the directory, by name.', {schema!r}, print)"
    path = tmp_path / "odata.py"
    path.write_text(f"from tool4py import SchemaTool, Toolkit\ntoolkit = Toolkit([{made}])\n")
    code, text = run("check", path)
    assert code == 0 and "renamed to _top" in text


def test_a_renaming_is_only_a_note(run, shop):
    code, text = run("check", shop("shop"))
    assert code == 0 and "renamed to shop_order" in text and "rare" in text


def test_check_reports_each_fault_of_a_sloppy_toolkit(run, tmp_path):
    (tmp_path / "sloppy.py").write_text(SLOPPY)
    code, text = run("check", "sloppy.py", "--strict", "--dialect", "openai", "--json")
    assert code == 1
    assert {(f["kind"], f["tool"], f["path"]) for f in json.loads(text)["findings"]} == {
        ("description", "bare", ""),
        ("description", "bare", "api_key"),
        ("secret", "bare", "api_key"),
        ("non-strict", "bare", ""),
        ("description", "vague", ""),
        ("duplicate", "fetch_weather", ""),
    }


@pytest.fixture
def check_raw(run, tmp_path):
    """Check some tools, each given as its name, description and schema."""

    def check(tools, *options):
        (tmp_path / "raw.json").write_text(json.dumps(tools))
        (tmp_path / "raw.py").write_text(
            "import json, pathlib\nfrom tool4py import SchemaTool, Toolkit\n"
            "tools = json.loads(pathlib.Path('raw.json').read_text())\n"
            "toolkit = Toolkit(SchemaTool(*each) for each in tools)\n"
        )
        return run("check", "raw.py", *options)

    return check


def test_only_what_is_refused_or_unsafe_fails_and_a_rule_can_be_ignored(run, tmp_path):
    (tmp_path / "sloppy.py").write_text(SLOPPY)
    findings = json.loads(run("check", "sloppy.py", "--strict", "--json")[1])["findings"]
    assert {f["rule"]: (f["level"], f["fails"]) for f in findings} == {
        "non-strict": ("error", True),
        "visible-secret": ("error", True),
        "no-tool-description": ("warning", False),
        "vague-tool-description": ("warning", False),
        "duplicate-tool": ("warning", False),
        "no-field-description": ("warning", False),
    }
    assert run("check", "sloppy.py")[0] == 1
    ignore = ["--ignore", "visible-secret,duplicate-tool", "--ignore", "no-tool-description"]
    code, text = run("check", "sloppy.py", *ignore)
    assert code == 0 and text.endswith("4 tools, 0 errors, 2 warnings, 0 notes, 3 ignored\n")


def test_a_misspelt_rule_is_refused(run, capfd):
    with pytest.raises(SystemExit, match="2"):
        run("check", "app.py", "--ignore", "secrets")
    assert "there is no rule 'secrets'" in capfd.readouterr().err


def test_the_manual_lists_every_rule_with_its_level(root):
    manual = (root / "docs/deploying/checks.md").read_text("utf-8")
    assert [id for id, rule in CHECK_RULES.items() if f"`{id}` | {rule.level}" not in manual] == []


@pytest.mark.parametrize(("dialect", "most"), [("openai", 128), ("gemini", 512)])
def test_more_tools_than_a_provider_takes_fail(check_raw, dialect, most):
    tools = [[f"t{n}", f"Read table {n}.", {}] for n in range(most + 1)]
    assert check_raw(tools[:-1], "--dialect", dialect)[0] == 0
    code, text = check_raw(tools, "--dialect", dialect)
    assert code == 1 and "[too-many-tools]" in text


def test_repeats_are_summed_up_but_every_error_is_shown(check_raw):
    schema = {"properties": {"path": {}, "mode": {}, "password": {"description": "The login's."}}}
    code, text = check_raw([[f"t{n}", f"Read table {n}.", schema] for n in range(10)])
    assert code == 1 and text.count("[visible-secret]") == 10
    assert text.count("[no-field-description]") == 4 and "and 17 more, in 9 tools" in text
    assert text.endswith("10 tools, 10 errors, 20 warnings, 0 notes\n")


@pytest.mark.parametrize(
    ("first", "second", "is_duplicate"),
    [("left", "right", False), ("first", "last", False), ("top", "top", True)],
)
def test_tools_that_differ_by_one_word_are_not_duplicates(check_raw, first, second, is_duplicate):
    text = "Add a job at the {} end of the named queue, and wake one of its workers."
    said = check_raw([["a_add", text.format(first), {}], ["b_add", text.format(second), {}]])[1]
    assert ("[duplicate-tool]" in said) == is_duplicate


def test_a_synonym_does_not_tell_tools_apart(check_raw):
    text = "{} the current weather and the forecast for a city by its name."
    tools = [[f"{verb}_weather", text.format(verb), {}] for verb in ("gets", "fetch")]
    assert "[duplicate-tool]" in check_raw(tools)[1]


def test_real_servers_pass(check_raw, corpus):
    servers = {}
    for row in corpus.rows("mcp-tools.jsonl"):
        tool = [row["name"], row["description"] or "", row["parameters"]]
        servers.setdefault(row["source"], []).append(tool)
    assert [check_raw(tools)[0] for tools in servers.values()] == [0] * 17


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig"])
def test_diff_reads_what_powershell_writes(run, shop, tmp_path, encoding):
    text = run("schema", shop("old"))[1]
    (tmp_path / "old.json").write_text(text, encoding, newline="\r\n")
    assert run("diff", "old.py", "old.json") == (0, "no changes\n")


def test_secrets_are_told_from_their_lookalikes():
    for name in ("password", "apiKey", "X-API-Key", "client_secret", "access_token"):
        assert looks_like_secret(name, "")
    for name in ("max_tokens", "page_token", "key", "token", "secret_name", "idempotency_key"):
        assert not looks_like_secret(name, "")
    assert looks_like_secret("token", "A personal access token")


def test_near_duplicates_are_found_among_ten_thousand_tools():
    texts = {
        str(n): f"Read the latest record from the table with number {n}" for n in range(10_000)
    }
    assert len(list(near_duplicates(texts))) == 9_999


@pytest.mark.parametrize("strict", [[], ["--strict"]])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_diff_finds_breaking_changes_against_saved_output(run, shop, tmp_path, dialect, strict):
    text = run("schema", shop("old"), "--dialect", dialect, *strict)[1]
    (tmp_path / "old.json").write_text(text, "utf-8-sig")
    assert run("diff", "old.py", "old.json") == (0, "no changes\n")
    assert run("diff", "old.json", shop("wider", 10, 0, "gift: bool = False"))[0] == 0
    code, text = run("diff", "old.json", shop("tighter", 8, 2, "size: int = param()"))
    assert code == 1
    for line in ("count: must now be at most 8", "price: must now be at least 2", "size: now req"):
        assert line in text


def test_diff_of_targets_sees_deferred_tools(run, shop):
    code, text = run("diff", shop("old"), "old.py:order", "--json")
    assert code == 1
    assert json.loads(text)["changes"] == [
        {"tool": "rare", "path": "", "message": "tool removed", "breaking": True}
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('["é"]'.encode("cp1252"), "not UTF-8"),
        ("\r\n".encode("utf-16"), "empty"),
        (b"", "empty"),
        (b"[{", "not JSON"),
        (b"{}", "not a list"),
        (b"[1]", "entry 1"),
        (b'[{"name": "a", "inputSchema": {"type": 1}}]', "invalid at type"),
    ],
)
def test_a_bad_file_gets_its_cause(run, tmp_path, data, cause):
    (tmp_path / "bad.json").write_bytes(data)
    code, text = run("diff", "bad.json", "bad.json")
    assert code == 2 and cause in text
