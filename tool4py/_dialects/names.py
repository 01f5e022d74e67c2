"""Other names for the tools whose own some provider forbids."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection

_LONGEST = 64
_DIGITS = 8
_VALID_EVERYWHERE = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_FORBIDDEN = re.compile(r"[^A-Za-z0-9_-]+")


def aliases(names: Collection[str]) -> dict[str, str]:
    """For each name that some provider forbids, one that all allow and that nothing else has.

    The order of the names makes no difference.
    """
    taken = set(names)
    stems = {name: _stem(name) for name in sorted(taken) if not _VALID_EVERYWHERE.fullmatch(name)}
    uses = Counter(stems.values())
    found = {
        name: stem
        for name, stem in stems.items()
        if uses[stem] == 1 and stem not in taken and len(stem) <= _LONGEST and _keeps_meaning(name)
    }
    taken.update(found.values())
    for name, stem in stems.items():
        if name not in found:
            hashed = (_hashed(name, stem, attempt) for attempt in itertools.count())
            found[name] = next(alias for alias in hashed if alias not in taken)
            taken.add(found[name])
    return found


def _unaccented(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))


def _stem(name: str) -> str:
    stem = _FORBIDDEN.sub("_", _unaccented(name))
    return stem if re.match("[A-Za-z_]", stem) else f"_{stem}"


def _keeps_meaning(name: str) -> bool:
    """Whether the stem keeps every letter and digit, and so the name's meaning."""
    letters = "".join(filter(str.isalnum, _unaccented(name)))
    return bool(letters) and letters.isascii()


def _hashed(name: str, stem: str, attempt: int) -> str:
    import hashlib  # Slow to import, and few names need it.

    digest = hashlib.sha256(f"{attempt}:{name}".encode(errors="surrogatepass")).hexdigest()
    return f"{stem[: _LONGEST - _DIGITS - 1].rstrip('_') or 'tool'}_{digest[:_DIGITS]}"
