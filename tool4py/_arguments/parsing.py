"""Strict JSON parsing, within limits of size and depth."""

import json
import math
from collections.abc import Mapping
from typing import Any

import jiter

from .._errors import InvalidArguments, Problem
from .._schema.values import Numeral
from .wording import Path, clip, format_path, not_as_expected, with_advice

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 64

_NUMBER_SHAPES = bytes.maketrans(b"123456789eE", b"000000000..")


def refusal(message: str, code: str = "invalid_arguments", path: Path = ()) -> InvalidArguments:
    """An error with one problem."""
    return InvalidArguments([Problem(format_path(path), message)], code)


def mismatch(expected: str, sent: str, path: Path = ()) -> InvalidArguments:
    """An error about one value that is not what was expected."""
    message, advice = not_as_expected(expected, sent)
    return with_advice(refusal(message, path=path), {message: advice})


def too_deep() -> InvalidArguments:
    """The error for arguments that are nested past the limit."""
    return refusal(f"the arguments are nested more than {MAX_DEPTH} levels deep", "too_large")


def truncated_error() -> InvalidArguments:
    """The error for arguments that stop before their end."""
    return refusal(
        "the arguments were cut off before their end; send the whole call again, shorter if it "
        "ran into the output limit",
        "truncated_arguments",
    )


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} is not a JSON type")


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_dict).encode


def to_bytes(arguments: object, limit: int) -> bytes:
    """JSON text for arguments given as text or as a parsed value, so that both go one way."""
    if type(arguments) is str and len(arguments) <= limit and arguments.isascii():
        return arguments.encode()
    try:
        text = arguments if isinstance(arguments, str | bytes) else _encode(arguments)
        data = text.encode() if isinstance(text, str) and len(text) <= limit else text
    except UnicodeEncodeError:
        raise refusal(_LONE_SURROGATE) from None
    except RecursionError:
        raise too_deep() from None
    except (TypeError, ValueError) as error:
        raise refusal(f"the arguments are not JSON: {clip(str(error), 100)}") from None
    if isinstance(data, str) or len(data) > limit:
        raise refusal(f"the arguments are over the limit of {limit:,} bytes", "too_large")
    return data


def parse_quickly(data: bytes) -> Any:
    """Parse with floats rounded and ``1e999`` as infinity. Errors are not fit to show."""
    value = jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True)
    if len(data) > 2 * MAX_DEPTH and _may_be_too_deep(data):
        check_depth(value)
    return value


def _may_be_too_deep(data: bytes) -> bool:
    return data.count(b"{") + data.count(b"[") > MAX_DEPTH


def may_have_floats(data: bytes) -> bool:
    """Whether JSON text has a digit before a point or an exponent. If not, it has no float."""
    return b"0." in data.translate(_NUMBER_SHAPES)


def check_depth(value: object) -> None:
    """Refuse a value that is nested past the limit."""
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise too_deep()


class MalformedJson(InvalidArguments):
    """The text is not JSON, as opposed to JSON that holds something unacceptable."""


def parse_exactly(data: bytes) -> Any:
    """Parse with no digit lost: a number that a float would alter becomes a `Numeral`."""
    try:
        value = jiter.from_json(data, catch_duplicate_keys=True, float_mode="lossless-float")
    except ValueError as error:
        raise _explain(str(error), data) from None
    if _may_be_too_deep(data):
        check_depth(value)
    if may_have_floats(data) or b"NaN" in data or b"Infinity" in data:
        return _with_numerals(value, ())
    return value


def _with_numerals(value: Any, path: Path) -> Any:
    if type(value) is dict or type(value) is list:
        for key, item in value.items() if type(value) is dict else enumerate(value):
            if type(item) is not str and type(item) is not int:
                value[key] = _with_numerals(item, (*path, key))
    elif isinstance(value, jiter.LosslessFloat | float):
        return read_number(str(value), path)
    return value


def read_number(digits: str, path: Path = ()) -> float:
    """The finite number that has these digits."""
    try:
        number = float(digits)
        if math.isfinite(number):
            return Numeral(digits) if number.is_integer() or repr(number) != digits else number
    except ArithmeticError:
        pass
    raise mismatch("a finite number in a float's range", clip(digits), path)


_LONE_SURROGATE = "the arguments hold a lone surrogate, which is half of a character"


def _explain(complaint: str, data: bytes) -> InvalidArguments:
    if complaint.startswith("Detected duplicate key"):
        repeated = clip(complaint.removeprefix("Detected duplicate key "), 100)
        return MalformedJson([Problem("", f"a key is given twice: {repeated}")])
    if complaint.startswith("recursion limit"):
        return too_deep()
    if complaint.startswith("number out of range"):
        return refusal("a number has too many digits")
    if "surrogate" in complaint or "end of hex escape" in complaint:
        return MalformedJson([Problem("", _LONE_SURROGATE)])
    if not data.strip():
        return MalformedJson([Problem("", "expected a JSON object, got empty text")])
    if complaint.startswith("EOF"):
        return MalformedJson(truncated_error().problems, "truncated_arguments")
    return MalformedJson([Problem("", f"the arguments are not valid JSON: {clip(complaint, 100)}")])
