"""The bounds on decimals, dates, times and durations, which JSON Schema has no keyword for.

A model reads them as sentences in a description. `diff` must tell those from the programmer's own
sentences, so it compiles a class again and has the bounds put under a private keyword too.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence

from .._schema.values import Schema

Bound = tuple[str, str]
"""A comparison and its limit, such as ``("at least", "0.5")``."""

BOUNDS = "x-tool4py-bounds"

_wanted = contextvars.ContextVar("bounds_as_keywords", default=False)


@contextlib.contextmanager
def bounds_as_keywords() -> Iterator[None]:
    """Put the keyword in the schemas that are compiled inside this block."""
    token = _wanted.set(True)
    try:
        yield
    finally:
        _wanted.reset(token)


def bounds_keyword(node: Schema, bounds: Sequence[Bound]) -> Schema:
    """What to add to a node for some more bounds. Outside `bounds_as_keywords`, it is nothing."""
    if not (bounds and _wanted.get()):
        return {}
    return {BOUNDS: [*node.get(BOUNDS, ()), *map(list, bounds)]}
