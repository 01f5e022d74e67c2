"""Arithmetic by walking a syntax tree, with every step bounded in size."""

import ast
import math
import operator
import re
import statistics
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import Any

import attrs

from tool4py import Tool, ToolError, ToolParam, param

_MAX_LENGTH = 1000
_MAX_DIGITS = 1000
_TOO_LARGE = 10**_MAX_DIGITS


def _power(base: float, exponent: float) -> float:
    if not (isinstance(base, int) and isinstance(exponent, int) and exponent >= 0):
        # Unlike **, this raises where the answer is complex.
        return math.pow(base, exponent)
    if abs(base) > 1 and exponent * math.log10(abs(base)) > _MAX_DIGITS:
        raise OverflowError
    return int(base**exponent)


def _factorial(number: int) -> int:
    if number > _MAX_DIGITS:
        raise OverflowError
    return math.factorial(number)


def _comb(total: int, chosen: int) -> int:
    # The answer is at least (total / fewer) ** fewer.
    fewer = min(chosen, total - chosen)
    if fewer > 0 and fewer * math.log10(total // fewer) > _MAX_DIGITS:
        raise OverflowError
    return math.comb(total, chosen)


def _round(number: float, digits: int | None = None) -> float:
    # Rounding an integer computes 10 ** -digits.
    return round(number) if digits is None else round(number, max(digits, -_MAX_DIGITS - 1))


def _sum(numbers: list[float]) -> float:
    exact = all(isinstance(number, int) for number in numbers)
    return sum(numbers) if exact else float(sum(map(Fraction, numbers)))


def _median(numbers: list[float]) -> float:
    # statistics.median would round two large integers to a float.
    return statistics.mean([statistics.median_low(numbers), statistics.median_high(numbers)])


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "factorial": _factorial,
    "comb": _comb,
    **{
        name: getattr(math, name)
        for names in (
            ("sqrt", "exp", "log", "log2", "log10", "floor", "ceil", "gcd", "lcm"),
            ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "degrees", "radians"),
        )
        for name in names
    },
}
_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "sum": _sum,
    "mean": statistics.mean,
    "median": _median,
    "stdev_sample": statistics.stdev,
    "stdev_population": statistics.pstdev,
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
_GRAMMAR = (
    "numbers with a decimal point and no separators or units, brackets, + - * / // % (remainder), "
    f"** (power), {', '.join(_CONSTANTS)}, and the functions {', '.join(_FUNCTIONS)}, "
    f"{', '.join(_STATISTICS)}"
)


def _invalid(message: str) -> ToolError:
    return ToolError(message, code="invalid_expression", suggestion=f"Use only {_GRAMMAR}.")


def _numbers(items: list[ast.expr]) -> list[float]:
    # In sum(1,200, 3,400) and mean(1,5, 2,5), the commas with no space are inside the numbers.
    spaced = {
        after.col_offset - 1 != before.end_col_offset
        for before, after in pairwise(items)
        if before.end_lineno == after.lineno
    }
    if len(spaced) > 1:
        raise _comma_in_number()
    return [_evaluate(item) for item in items]


def _comma_in_number() -> ToolError:
    return ToolError(
        "A comma seems to be inside a number.",
        code="invalid_expression",
        suggestion="Write 1200.5, not 1,200.5 or 1200,5, and put a space after every comma.",
    )


def _evaluate(node: ast.expr) -> int | float:
    result: int | float
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            result = number
        case ast.Name(name) if name in _CONSTANTS:
            result = _CONSTANTS[name]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_evaluate(operand))
        case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
            result = _OPERATORS[type(symbol)](_evaluate(left), _evaluate(right))
        case ast.Call(ast.Name(name), [ast.List(items) | ast.Tuple(items)] | items, []) if (
            name in _STATISTICS
        ):
            result = _STATISTICS[name](_numbers(items))
        case ast.Call(ast.Name("min" | "max" as name), [ast.List(items) | ast.Tuple(items)], []):
            result = _FUNCTIONS[name](_numbers(items))
        case ast.Call(ast.Name("std" | "stdev" | "stddev" | "sd" as name)):
            raise ToolError(
                f"{name} does not say which standard deviation is meant.",
                code="invalid_expression",
                suggestion="Use stdev_sample, which divides by n - 1, or stdev_population, by n.",
            )
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*map(_evaluate, arguments))
        case _:
            raise _invalid(f"{ast.unparse(node)} is not supported.")
    # Written this way round, it also refuses NaN.
    if not abs(result) < _TOO_LARGE:
        raise OverflowError
    return result


class CalculateParam(ToolParam):
    expression: str = param(
        f"Such as (2 + 3) * mean(4, 8). It may hold {_GRAMMAR}. Angles are in radians, and log is "
        "natural unless given a base. round sends a half to the even side: round(2.5) is 2.",
        max_length=_MAX_LENGTH,
    )


@attrs.frozen
class Calculation:
    """The value of an expression."""

    value: int | float


class Calculate(Tool[CalculateParam]):
    """Work out an arithmetic expression. Use it whenever a number has to be right.

    Integers are exact; other numbers have about 15 digits. Do not use it for algebra, dates, units
    or code.
    """

    read_only = True
    idempotent = True

    def execute(self, params: CalculateParam) -> Calculation:
        if "#" in params.expression:
            # The parser would drop the rest of the line as a comment.
            raise _invalid("# is not supported.")
        if re.search(r"\d,0\d", params.expression):
            # The parser would read 1,000 as the two numbers 1 and 0.
            raise _comma_in_number()
        try:
            return Calculation(_evaluate(ast.parse(params.expression.strip(), mode="eval").body))
        except SyntaxError as error:
            raise _invalid(f"The expression cannot be read: {error.msg}.") from None
        except (RecursionError, MemoryError):
            raise _invalid("The expression is nested too deeply: split it up.") from None
        except OverflowError:
            raise ToolError(
                f"A number is too large: integers have up to {_MAX_DIGITS} digits, and other "
                "numbers reach 1e308.",
                code="overflow",
                suggestion="Work with logarithms, such as b * log10(a) for a ** b.",
            ) from None
        except (ZeroDivisionError, ValueError, TypeError) as error:
            raise ToolError(
                f"The expression has no value: {error}.",
                code="undefined",
                suggestion="Check each divisor, and each function's arguments.",
            ) from None
