import itertools
import json

import pytest

from tool4py._cli import main


def test_a_choice_that_becomes_a_bounded_date_is_a_break(tmp_path, capfd):
    head = "from datetime import date\nfrom typing import Literal\nfrom tool4py import *\n@tool\n"
    old, new = tmp_path / "chosen.py", tmp_path / "bounded.py"
    old.write_text(head + "def f(x: Literal['2020-01-01']): ...")
    new.write_text(head + "def f(x: date = param(ge=date(2024, 1, 1))): ...")
    assert main(["diff", str(old), str(new)]) == 1
    assert "bounds" in capfd.readouterr().out


HEAD = """
from datetime import date
from decimal import Decimal
from typing import Annotated
from tool4py import *
"""
RAW = "f = SchemaTool('f', '', {{'properties': {{'x': {{'format': 'date', {}}}}}}}, len)"
SAVED_AS = [
    None,
    ["mcp"],
    ["openai"],
    ["openai", "--strict"],
    ["anthropic", "--strict"],
    ["gemini"],
]
SAVED_AS += [["bedrock"]]


def function(parameters):
    return f"@tool\ndef f({parameters}): ..."


def model(field):
    return f"class M(pydantic.BaseModel):\n    x: {field}\n" + function("m: M")


@pytest.fixture(params=SAVED_AS, ids=str)
def diff(request, tmp_path, capfd):
    """The changes from one source to another. The first is live, or saved in some dialect."""
    numbers = itertools.count()

    def diff(*sources):
        old, new = (tmp_path / f"{tmp_path.name}_{next(numbers)}.py" for _ in sources)
        for path, source in zip((old, new), sources, strict=True):
            if "pydantic" in source:
                pytest.importorskip("pydantic")
                source = "import pydantic\n" + source
            path.write_text(HEAD + source)
        if request.param:
            assert main(["schema", str(old), "--dialect", *request.param]) == 0
            old = old.with_suffix(".json")
            old.write_text(capfd.readouterr().out)
        main(["diff", str(old), str(new), "--json"])
        changes = json.loads(capfd.readouterr().out)["changes"]
        return [(change["path"], change["breaking"]) for change in changes]

    return diff


@pytest.mark.parametrize(
    ("source", "plain", "worded"),
    [
        (function("x: Decimal = param({})"), "'Sum.'", "'Sum. Must be at most 100.'"),
        (function("x: Decimal = param({}, le=200)"), "'Sum.'", "'Must be at most 100.'"),
        (function("x: int = param({})"), "'Sum'", "'Sum (maximum: 100)'"),
        (model("Decimal = pydantic.Field({})"), "", "description='Must be at most 100.'"),
        (RAW, "", "'description': 'Must be at most 2030-01-01.'"),
    ],
)
def test_a_sentence_that_only_looks_like_a_rule_is_no_break(diff, source, plain, worded):
    assert diff(source.format(plain), source.format(worded)) == [("", False)]
    assert diff(source.format(worded), source.format(worded)) == []


@pytest.mark.parametrize(
    "source",
    [
        function("x: Decimal = param('Sum.', le={})"),
        function("x: list[Decimal] | None = param(le={})"),
        function("x: int = param(le={})"),
        function("x: Annotated[Decimal, pydantic.Field(le={})]"),
        model("Decimal | None = pydantic.Field(le={})"),
    ],
)
def test_a_bound_that_is_enforced_is_compared(diff, source):
    low, high = source.format(100), source.format(200)
    assert [breaking for _, breaking in diff(high, low)] == [True]
    assert [breaking for _, breaking in diff(low, high)] == [False]
    assert diff(low, low) == []


@pytest.mark.parametrize("diff", [None], indirect=True)
def test_a_sentence_that_becomes_a_rule_is_a_break(diff):
    worded = function("x: Decimal = param('Must be at most 100.')")
    assert diff(worded, function("x: Decimal = param(le=100)")) == [("x", True)]
