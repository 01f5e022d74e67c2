"""Other names for the tools and the parameters whose own some provider forbids."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator

import attrs

from .nodes import children
from .values import Schema

_DIGITS = 8
_FORBIDDEN = re.compile(r"[^A-Za-z0-9_-]+")


@attrs.frozen
class NameRule:
    """Which names need no alias, and how the others get one.

    Attributes:
        longest: The most characters in an alias.
        fallback: The start of the alias of a name that has no letter to keep.
    """

    allowed: re.Pattern[str]
    longest: int
    fallback: str


# This is Anthropic's rule. An alias is short enough for an error message to show it whole.
_PARAMETERS = NameRule(re.compile(r"[A-Za-z0-9_.-]{1,64}"), 60, "field")


def parameter_aliases(root: Schema) -> dict[str, str]:
    """The alias of each property that needs one, at any depth of a canonical schema.

    They depend on the schema alone, so every process that has the tool finds the same ones.
    """
    nodes = [root]
    for node in nodes:
        nodes.extend(children(node))
    properties = {name for node in nodes for name in node.get("properties", ())}
    if all(map(_PARAMETERS.allowed.fullmatch, properties)):
        return {}
    found = make_aliases({name for node in nodes for name in declared_names(node)}, _PARAMETERS)
    return {name: alias for name, alias in found.items() if name in properties}


def declared_names(node: Schema) -> Iterator[str]:
    """The keys of an object that a node mentions, in any draft."""
    for keyword in ("properties", "required", "dependentSchemas"):
        yield from node.get(keyword, ())
    for keyword in ("dependentRequired", "dependencies"):
        for name, needs in node.get(keyword, {}).items():
            yield from [name, *needs] if isinstance(needs, list) else [name]


def make_aliases(names: Collection[str], rule: NameRule) -> dict[str, str]:
    """For each name that the rule forbids, one that all providers allow and that nothing else has.

    The order of the names makes no difference.
    """
    taken = set(names)
    stems = {name: _stem(name) for name in sorted(taken) if not rule.allowed.fullmatch(name)}
    uses = Counter(stems.values())
    found = {
        name: stem
        for name, stem in stems.items()
        if uses[stem] == 1
        and stem not in taken
        and len(stem) <= rule.longest
        and keeps_meaning(name)
    }
    taken.update(found.values())
    for name, stem in stems.items():
        if name not in found:
            hashed = (_hashed(name, stem, attempt, rule) for attempt in itertools.count())
            found[name] = next(alias for alias in hashed if alias not in taken)
            taken.add(found[name])
    return found


def _unaccented(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))


def _stem(name: str) -> str:
    stem = _FORBIDDEN.sub("_", _unaccented(name))
    return stem if re.match("[A-Za-z_]", stem) else f"_{stem}"


def keeps_meaning(name: str) -> bool:
    """Whether the stem keeps every letter and digit, and so the name's meaning."""
    letters = "".join(filter(str.isalnum, _unaccented(name)))
    return bool(letters) and letters.isascii()


def _hashed(name: str, stem: str, attempt: int, rule: NameRule) -> str:
    import hashlib  # Slow to import, and few names need it.

    digest = hashlib.sha256(f"{attempt}:{name}".encode(errors="surrogatepass")).hexdigest()
    return f"{stem[: rule.longest - _DIGITS - 1].rstrip('_') or rule.fallback}_{digest[:_DIGITS]}"
