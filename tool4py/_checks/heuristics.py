"""What can be told from the words of names and descriptions."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

_IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_IDEOGRAPH}]|[^\W_{_IDEOGRAPH}]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_FILLER = re.compile(
    "an?|the|this|that|it|is|of|to|for|and|do|does|some|something|stuff|things?|misc|todo|tbd"
    "|fixme|x+|foo|bar|tool|function|helper|utility|description|param|parameter|args?|argument"
    "|field|value|input|data|string|handles?|process(es)?"
)
_SECRET = re.compile(
    r"(^| )(password|passwd|passphrase|secret|credentials?|apikey|bearer|jwt|authorization"
    r"|(api|access|secret|private|signing|encryption|license|subscription) key"
    r"|(api|access|auth|oauth|bearer|refresh|bot|secret|github|gitlab|slack|jwt) token)$"
)
_CREDENTIAL = re.compile(r"\b(api|access|auth\w*|oauth|bearer|secret|private) (token|key)\b")
_SYNONYMS = {
    word: group[0]
    for group in (
        ("get", "fetch", "retrieve", "obtain", "lookup", "return"),
        ("search", "find"),
        ("create", "make"),
        ("update", "modify", "change", "edit"),
        ("delete", "remove"),
    )
    for word in group
}
_ARTICLES = ("a", "an", "the")
_MIN_SIMILARITY = 0.65
_NEIGHBOURS = 8
_MAX_COMPARED = 32


def words(text: str) -> list[str]:
    return _WORD.findall(_CAMEL_CASE_BOUNDARY.sub(" ", text).casefold())


def is_vague(name: str, description: str) -> bool:
    """Whether a description has only filler and the words of the name."""
    known = {word.removesuffix("s") for word in words(name)}
    return all(w.removesuffix("s") in known or _FILLER.fullmatch(w) for w in words(description))


def looks_like_secret(name: str, description: str) -> bool:
    """Whether a field is named like a credential. A bare `token` or `key` must say it is one."""
    spoken = " ".join(words(name))
    if spoken in ("token", "key"):
        return bool(_CREDENTIAL.search(" ".join(words(description))))
    return bool(_SECRET.search(spoken))


def estimate_tokens(text: str) -> int:
    """Four characters of ASCII a token, and one for any other character."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / 4) + len(text) - plain


def near_duplicates(texts: Mapping[str, str]) -> Iterator[tuple[str, str, float]]:
    """Each name whose text is much like an earlier one's, that one, and the share in common.

    Two texts that are alike share one of their rarest terms, so only those are indexed, and
    only the last few texts under each are compared. That keeps the time linear.
    """
    terms = {name: _terms(text) for name, text in texts.items()}
    counts = Counter(itertools.chain.from_iterable(terms.values()))
    index: defaultdict[str, list[str]] = defaultdict(list)
    for name, own in terms.items():
        rarest = sorted(own, key=lambda term: (counts[term], term))
        rarest = rarest[: len(own) - math.ceil(_MIN_SIMILARITY * len(own)) + 1]
        near = dict.fromkeys(other for term in rarest for other in index[term][-_NEIGHBOURS:])
        shared = (
            (len(own & terms[other]), other) for other in itertools.islice(near, _MAX_COMPARED)
        )
        shares = ((both / (len(own) + len(terms[other]) - both), other) for both, other in shared)
        share, closest = max(shares, default=(0, ""))
        if share >= _MIN_SIMILARITY:
            yield name, closest, share
        for term in rarest:
            index[term].append(name)


def distinguishes(names: tuple[str, str], texts: tuple[str, str]) -> bool:
    """Whether two similar texts say how their tools differ.

    They do if each has a word of its own, as "left" and "right", or if one has a word that also
    sets the names apart.
    """
    first, second = map(_meaningful_words, texts)
    if first - second and second - first:
        return True
    in_names = _meaningful_words(names[0]) ^ _meaningful_words(names[1])
    return any(word.startswith(stem) for stem in in_names for word in first ^ second)


def _meaningful_words(text: str) -> set[str]:
    stems = (word.removesuffix("s") for word in words(text) if word not in _ARTICLES)
    return {_SYNONYMS.get(stem, stem) for stem in stems if stem}


def _terms(text: str) -> set[str]:
    # The pairs tell "Celsius to Fahrenheit" from its reverse.
    each = [word for word in words(text) if word not in _ARTICLES]
    return {*each, *map(" ".join, itertools.pairwise(each))}
