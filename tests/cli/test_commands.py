import json

import pytest

QUICKSTART = "samples/quickstart.py"
BILL = '{"total": "3", "people": ["Zoë",\r\n"北"]}'
SHARES = '{"Zoë":"1.50","北":"1.50"}\n'


@pytest.mark.parametrize(
    "target", [QUICKSTART, f"{QUICKSTART}:travel", "samples.quickstart:toolkit"]
)
def test_list_prints_each_tools_name(cli, target):
    names = [line.split()[0] for line in cli("list", target).stdout.splitlines()]
    assert names == ["split_bill", "count_nights"]


def test_schema_prints_the_mcp_format_by_default(cli):
    [schema] = json.loads(cli("schema", f"{QUICKSTART}:count_nights").stdout)
    assert schema["inputSchema"]["required"] == ["arrive", "leave"]


def test_validate_reports_the_path_of_each_problem(cli):
    assert cli("validate", QUICKSTART, "split_bill", BILL).returncode == 0
    done = cli("validate", QUICKSTART, "split_bill", "{}", "--json")
    assert done.returncode == 1
    assert [problem["path"] for problem in json.loads(done.stdout)["problems"]] == [
        "total",
        "people",
    ]


def test_validate_does_not_repair_and_needs_no_context(cli, tmp_path):
    (tmp_path / "shop.py").write_text(
        "import tool4py\n@tool4py.tool\ndef buy(n: int, db: dict = tool4py.injected()): ..."
    )
    assert cli("validate", "shop", "buy", '{"n": 1}', cwd=tmp_path).stdout == "valid\n"
    assert cli("validate", "shop", "buy", '{"n": "1"}', cwd=tmp_path).returncode == 1


def test_call_takes_text_a_file_or_stdin(cli, tmp_path):
    file = tmp_path / "bill.json"
    file.write_bytes(BILL.encode("utf-8-sig"))
    for argument in (BILL, f"@{file}", "-"):
        done = cli("call", QUICKSTART, "split_bill", argument, stdin=BILL)
        assert (done.returncode, done.stdout) == (0, SHARES)


def test_a_file_in_another_encoding_is_named_as_such(cli, tmp_path):
    file = tmp_path / "bill.json"
    file.write_bytes(BILL.replace("北", "Bo").encode("cp1252"))
    done = cli("call", QUICKSTART, "split_bill", f"@{file}")
    assert (done.returncode, "not UTF-8" in done.stderr) == (2, True)


def test_a_failed_call_exits_with_1(cli):
    done = cli("--json", "call", QUICKSTART, "split_bill", "{}")
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (1, "invalid_arguments")


def test_a_call_that_needs_approval_runs_only_when_told_to(cli, tmp_path):
    (tmp_path / "bank.py").write_text(
        "import tool4py\n@tool4py.tool(requires_approval=True)\ndef pay() -> str: return 'paid'"
    )
    waiting = cli("call", "bank", "pay", cwd=tmp_path)
    assert (waiting.returncode, "--approve" in waiting.stdout) == (1, True)
    assert cli("call", "bank", "pay", "--approve", cwd=tmp_path).stdout == "paid\n"


def test_prints_stay_out_of_the_output_and_the_backend_is_picked(cli, tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import os, sniffio, tool4py\nos.write(1, b'importing')\n@tool4py.tool\n"
        "async def loop() -> str:\n    print('running')\n    return sniffio.current_async_library()"
    )
    assert cli("call", "noisy", "loop", "--backend", "asyncio", cwd=tmp_path).stdout == "asyncio\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["call", QUICKSTART, "split_bill", "-"], "standard input is empty"),
        (["list", "absent.py"], "no file absent.py"),
        (["list", "absent.module"], "no module"),
        (["list", f"{QUICKSTART}:absent"], "it has count_nights, travel, toolkit"),
        (["schema", QUICKSTART, "--dialect", "absent"], "invalid choice"),
        (["call", QUICKSTART, "split_bill", "@absent.json"], "cannot read absent.json"),
    ],
)
def test_wrong_usage_exits_with_2(cli, arguments, words):
    done = cli(*arguments)
    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr
