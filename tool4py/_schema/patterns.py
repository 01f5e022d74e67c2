"""Regular expressions with JSON Schema's meaning, which is ECMAScript's, and a time limit."""

import functools
import re
import threading
import time
from collections.abc import Callable

from .._errors import InvalidArguments, Problem
from .display import clip, show
from .formats import BASE64

_TOKEN = re.compile(
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\[upP]\{[^}]*\}|\\k<\w+>|\\c[A-Za-z]|\\."
    r"|\{[0-9]+(?:,[0-9]*)?\}|.",
    re.DOTALL,
)
_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_IN_CLASS = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-/:-@\[-\^`{-\U0010ffff",
    r"\s": _SPACE,
    "[": r"\[",
}
_OUTSIDE_CLASS = {
    **{escape: f"[{_IN_CLASS[escape]}]" for escape in (r"\d", r"\D", r"\w", r"\W", r"\s")},
    r"\S": f"[^{_SPACE}]",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
    "{": r"\{",
}
_EMPTY_CLASSES = {"[]": "(?!)", "[^]": "(?s:.)"}


class _TimeLimit(threading.local):
    """The time that one call may still spend on backtracking, over all of its values."""

    seconds = 0.5


_time_limit = _TimeLimit()


def reset_time_limit() -> None:
    """Start the time limit afresh, for the next call's arguments."""
    _time_limit.seconds = _TimeLimit.seconds


@functools.lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Callable[[str], bool]:
    """A test for whether text holds a match.

    Raises:
        ValueError: The pattern is not a regular expression.
    """
    if pattern == BASE64:
        return _is_base64
    import regex

    pieces = _translate(pattern)
    try:
        search = regex.compile("".join(pieces)).search
    except regex.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    harmless_length = _harmless_length(pieces)

    def matches(text: str) -> bool:
        # A timeout makes a search six times as slow.
        if len(text) <= harmless_length:
            return search(text) is not None
        _time_limit.seconds += 2e-5 + 2e-7 * len(text)
        started = time.thread_time()
        try:
            return search(text, timeout=max(_time_limit.seconds, 1e-6)) is not None
        except TimeoutError:
            message = f"{show(text)} took too long to check against the pattern {clip(pattern)}"
            raise InvalidArguments([Problem("", message)]) from None
        finally:
            _time_limit.seconds -= time.thread_time() - started

    return matches


def _is_base64(text: str) -> bool:
    # The pattern itself keeps a backtracking point for every four characters: hundreds of MB.
    return len(text) % 4 == 0 and re.fullmatch("[A-Za-z0-9+/]*+={0,2}", text) is not None


def _translate(pattern: str) -> list[str]:
    pieces: list[str] = []
    in_class = False
    for token in _TOKEN.findall(pattern):
        if in_class:
            in_class = token != "]"
            grown = pieces[-1] + (_IN_CLASS.get(token) or _escape(token))
            pieces[-1] = _EMPTY_CLASSES.get(grown, grown)
        else:
            in_class = token == "["
            pieces.append(_OUTSIDE_CLASS.get(token) or _escape(token))
    return pieces


def _escape(token: str) -> str:
    if token.startswith(r"\u{"):
        return rf"\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\u") and len(token) == 12:
        return bytes.fromhex(token[2:6] + token[8:]).decode("utf-16-be")
    if token.startswith(r"\c") and len(token) == 3:
        return rf"\x{ord(token[2]) % 32:02x}"
    return r"\g" + token[2:] if token.startswith(r"\k<") else token


def _harmless_length(pieces: list[str]) -> int:
    """The length of text up to which a pattern cannot backtrack for long."""
    choices = 0
    for before, piece in zip(["", *pieces], pieces, strict=False):
        repeats = piece in ("*", "+") or piece.startswith("{")
        if repeats and before == ")":
            return -1
        choices += piece in ("*", "+", "?", "|") or (repeats and "," in piece)
    return (256, 256, 64, 24)[choices] if choices < 4 else -1
