"""The phrases that messages for the model are made of. None grows with the value it describes."""

from collections.abc import Collection, Iterable

from .._schema.display import Path, clip, format_path, show

__all__ = ["Path", "clip", "did_you_mean", "format_path", "listing", "show"]

_LISTING = 400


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
    import difflib

    if not isinstance(sent, str) or not 0 < len(sent) <= 200:
        return None
    word = sent.casefold()
    names = {name.casefold(): name for name in candidates if isinstance(name, str)}
    near = difflib.get_close_matches(word, names, n=1) or [
        name for name in names if min(len(name), len(word)) > 2 and (name in word or word in name)
    ]
    return f"Did you mean {show(names[near[0]])}?" if near else None
