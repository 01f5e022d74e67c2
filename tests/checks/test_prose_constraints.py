from tool4py._cli import main


def test_a_choice_that_becomes_a_bounded_date_is_a_break(tmp_path, capfd):
    head = "from datetime import date\nfrom typing import Literal\nfrom tool4py import *\n@tool\n"
    old, new = tmp_path / "chosen.py", tmp_path / "bounded.py"
    old.write_text(head + "def f(x: Literal['2020-01-01']): ...")
    new.write_text(head + "def f(x: date = param(ge=date(2024, 1, 1))): ...")
    assert main(["diff", str(old), str(new)]) == 1
    assert "bounds" in capfd.readouterr().out
