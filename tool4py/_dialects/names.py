"""Other names for the tools whose own some provider forbids."""

import re
from collections.abc import Collection

from .._schema.aliases import NameRule, make_aliases

_VALID_EVERYWHERE = NameRule(re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}"), 64, "tool")


def aliases(names: Collection[str]) -> dict[str, str]:
    """For each name that some provider forbids, one that all allow and that nothing else has."""
    return make_aliases(names, _VALID_EVERYWHERE)
