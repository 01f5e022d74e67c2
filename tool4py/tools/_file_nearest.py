"""Finding the passage of a file that is most like one that it does not hold."""

import itertools
import re

_MAX_CHARACTERS = 2000
_MAX_FRAGMENTS = 64
_MAX_PLACES = 200
_FRAGMENT = 5


def _trigrams(text: str) -> set[str]:
    text = "".join(text.lower().split())
    return {text[at : at + 3] for at in range(max(len(text) - 2, 1))}


def _places(text: str, wanted: str) -> list[tuple[int, int]]:
    """Where fragments of `wanted` are, in `text` and in `wanted`, with the rarest first."""
    if len(lower := text.lower()) == len(text) and len(wanted.lower()) == len(wanted):
        text, wanted = lower, wanted.lower()
    # Fragments hold no white space, since that is what most often differs.
    fragments = [
        (word.start() + at, word[0][at : at + _FRAGMENT])
        for word in re.finditer(r"\S+", wanted)
        for at in range(max(len(word[0]) - _FRAGMENT, 0) + 1)
    ]
    found = []
    for offset, fragment in fragments[:: len(fragments) // _MAX_FRAGMENTS + 1]:
        hits = itertools.islice(re.finditer(re.escape(fragment), text), _MAX_PLACES)
        found.append([(hit.start(), offset) for hit in hits])
    return list(itertools.islice(itertools.chain(*sorted(found, key=len)), _MAX_PLACES))


def _lines_around(text: str, at: int, before: str, after: str) -> tuple[int, int]:
    """The span of as many lines on each side of `at` as `before` and `after` have."""
    low, high = max(at - 2 * len(before) - 100, 0), at + 2 * len(after) + 100
    above = text[low:at].split("\n")[-before.count("\n") - 1 :]
    below = text[at:high].split("\n")[: after.count("\n") + 1]
    return at - len("\n".join(above)), at + len("\n".join(below))


def nearest_passage(text: str, wanted: str) -> tuple[int, str] | None:
    """The first line's number and the text of the most similar passage, if any is similar.

    Both texts have LF line ends. Only the start of a long `wanted` is compared.
    """
    wanted = wanted.strip()[:_MAX_CHARACTERS]
    trigrams = _trigrams(wanted)
    spans = {
        _lines_around(text, at, wanted[:offset], wanted[offset:])
        for at, offset in _places(text, wanted)
    }
    scored = []
    for start, end in spans:
        there = _trigrams(text[start:end])
        scored.append((-len(trigrams & there), len(there), start, end))
    if not scored:
        return None
    shared, _, start, end = min(scored)
    if -shared < 0.4 * len(trigrams):
        return None
    return text.count("\n", 0, start) + 1, text[start:end]
