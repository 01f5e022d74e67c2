"""The phrases that messages for the model are made of. None grows with the value it describes."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from .._errors import InvalidArguments, Problem, format_problems
from .._schema.display import Path, clip, format_path, show

__all__ = [
    "Path",
    "clip",
    "did_you_mean",
    "for_model",
    "format_path",
    "listing",
    "not_as_expected",
    "show",
    "with_advice",
]

_ADVICE = "_advice"
_LISTING = 400
_RETRY = "Call the tool again with corrected arguments."


def with_advice(error: InvalidArguments, advice: Mapping[str, str]) -> InvalidArguments:
    """Give an error the words that the model reads in place of some of its problems' messages.

    A small model copies what a line ends with, so these end with what is allowed.
    """
    vars(error)[_ADVICE] = advice
    return error


def not_as_expected(expected: str, sent: str) -> tuple[str, str]:
    """A problem's message, and the model's form of it."""
    return f"expected {expected}, got {sent}", f"{sent} is not allowed. Use {expected}"


def for_model(error: InvalidArguments) -> str:
    """A refusal as the model reads it."""
    advice = vars(error).get(_ADVICE, {})

    def line(problem: Problem) -> str:
        text = advice.get(problem.message, problem.message)
        if problem.message in advice and not problem.suggestion:
            text += "."
        return str(Problem(problem.path, text, problem.suggestion))

    report = format_problems(error.problems, line)
    return f"{report}\n{_RETRY}" if error.code == "invalid_arguments" else report


def listing(values: Collection[object]) -> str:
    """List as many of the values as fit on a line."""
    shown: list[str] = []
    length = 0
    for value in values:
        if length > _LISTING:
            return f"{', '.join(shown)} and {len(values) - len(shown)} more"
        shown.append(show(value))
        length += len(shown[-1]) + 2
    return ", ".join(shown)


def did_you_mean(sent: object, candidates: Iterable[object]) -> str | None:
    """Name the candidate that is nearest to what was sent, if one is near."""
    if not isinstance(sent, str) or not 0 < len(sent) <= 200:
        return None
    import difflib

    word = sent.casefold()
    names = {name.casefold(): name for name in candidates if isinstance(name, str)}
    near = difflib.get_close_matches(word, _shortlist(word, names), n=1) or [
        name for name in names if (name in word or word in name) and min(len(name), len(word)) > 2
    ]
    return f"Did you mean {show(names[near[0]])}?" if near else None


def _shortlist(word: str, names: Collection[str]) -> Collection[str]:
    """The names that share the most pieces with a word. Comparing one takes quadratic time."""
    most = max(3, min(100, 40_000 // len(word) ** 2))
    if len(names) <= most:
        return names
    size = 3 if len(word) > 5 else 2
    starts = range(0, max(len(word) - size + 1, 1), 1 + len(word) // 24)
    shared: Counter[str] = Counter()
    for piece in {word[start : start + size] for start in starts}:
        shared.update([name for name in names if piece in name])
    return heapq.nlargest(most, shared, key=lambda n: (shared[n], -abs(len(n) - len(word))))
