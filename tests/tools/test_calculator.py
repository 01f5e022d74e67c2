import subprocess
import sys

import pytest

from tool4py import Toolkit
from tool4py.tools._calculator import Calculate


def calculate(expression):
    return Toolkit([Calculate()]).sync.call("calculate", {"expression": expression})


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (" (2 + 3) * sqrt(16)\n", 20),
        ("-2**2 + 7 // 2 + 7 % 4 + 1 / 4", 2.25),
        ("3**100", 3**100),
        ("2**-1", 0.5),
        ("comb(10000, 9999) + comb(3, 5000)", 10000),
        ("round(pi, 2)", 3.14),
        ("max(factorial(5), comb(5, 2))", 120),
        ("round(1250, -2)", 1200),
        ("factorial(round(2.6))", 6),
        ("sum(1, 2, 3) + sum([4,5]) + sum((6, 7)) + sum(8)", 36),
        ("sum(10**30, 1)", 10**30 + 1),
        ("sum(1e16, 1.0, -1e16) + sum(10**30 + 1, -10**30, 0.5)", 2.5),
        ("sum(100,200,\n300)", 600),
        ("mean(1, 2, 6 / 2, 4)", 2.5),
        ("mean(1e308, 1e308)", 1e308),
        ("median(9, 1, 2) + median([4, 1, 3, 2])", 4.5),
        ("median(10**30, 10**30 + 2)", 10**30 + 1),
        ("stdev_population(2, 4, 4, 4, 5, 5, 7, 9)", 2),
        ("stdev_sample([1e9 + 1, 1e9 + 3, 1e9 + 5])", 2),
        ("max([1, 5]) - min([2, 3])", 3),
    ],
)
def test_an_expression_gives_its_value(expression, value):
    assert calculate(expression).data == {"value": value}


@pytest.mark.parametrize(
    ("code", "expressions"),
    [
        ("overflow", ["10**1000", "factorial(450)", "comb(3400, 1700)", "10**999 * 10"]),
        ("overflow", ["1e308 * 10", "1e999", "2.0**9999"]),
        ("undefined", ["factorial(-5000)", "comb(-1, 2)"]),
        ("undefined", ["1/0", "sqrt(-1)", "(-8)**0.5", "sqrt()", "factorial(1.5)"]),
        ("invalid_expression", ["__import__('math')", "(1).real", "'a' * 3", "True", "1j", "x"]),
        ("invalid_expression", ["2^3", "1 << 9", "1,5", "", "2 +", "round(1, digits=2)"]),
        ("overflow", ["sum(1e308, 1e308)", "stdev_sample(10**999, 0)"]),
        ("undefined", ["mean()", "median([])", "stdev_sample(1)", "max([])"]),
        ("invalid_expression", ["[1, 2]", "sum([1], 2)", "mean([[1]])", "sum([1] * 9)"]),
        ("invalid_expression", ["sum(1,200, 3,400)", "mean([1,5, 2,5])", "max(1,000, 2)"]),
        ("invalid_expression", ["~1", "not 1", "7 # 2"]),
        ("invalid_expression", ["-" * 999 + "1"]),
        ("invalid_arguments", ["1+" * 500 + "1"]),
    ],
)
def test_a_bad_expression_is_refused_with_its_code(code, expressions):
    for expression in expressions:
        assert calculate(expression).error.code == code, expression


@pytest.mark.parametrize("name", ["std", "stdev", "stddev", "sd"])
def test_a_standard_deviation_must_say_which_it_is(name):
    assert "stdev_sample, which divides by n - 1" in calculate(f"{name}(1, 2)").error.suggestion


# In a process of its own, since nothing can interrupt integer arithmetic.
AT_ONCE = """
import signal, sys
from tool4py import Toolkit
from tool4py.tools import Calculate

toolkit = Toolkit([Calculate()])
toolkit.sync.call("calculate", {"expression": "1"})
for expression in sys.argv[1:]:
    signal.setitimer(signal.ITIMER_PROF, 1)
    result = toolkit.sync.call("calculate", {"expression": expression})
    print(result.data["value"] if result.ok else result.error.code, flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer of CPU time")
def test_huge_work_is_never_started():
    expected = {
        "9**9**9": "overflow",
        "factorial(10**9)": "overflow",
        "comb(10**9, 10**8)": "overflow",
        "comb(10**999, 2000)": "overflow",
        "round(5, -10**9)": "0",
    }
    command = [sys.executable, "-c", AT_ONCE, *expected]
    done = subprocess.run(command, capture_output=True, text=True)
    assert dict(zip(expected, done.stdout.split(), strict=False)) == expected, done.stderr
