"""One neutral JSON Schema, as each provider accepts it.

`canonical` removes the differences between drafts, `aliased` replaces forbidden names, and `root`
makes the root a single object. `plain` or `strict` then applies the provider's table from `rules`,
and `strict_limits` checks the size of a strict result. `request` takes those steps in turn.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple


class AdaptedSchema(NamedTuple):
    """A tool's schema for one provider.

    Attributes:
        schema: It may share parts with the input.
        reasons: Why it is not strict, though that was asked of a provider with a strict flag.
    """

    schema: dict[str, Any]
    strict: bool
    reasons: tuple[str, ...] = ()


def adapt(schemas: Sequence[dict[str, Any]], dialect: str, strict: bool) -> list[AdaptedSchema]:
    """The schemas of one request, as the dialect accepts them.

    Where the strict budget covers the whole request, earlier schemas are served first.
    """
    if dialect == "mcp":
        return [AdaptedSchema({**schema, "type": "object"}, False) for schema in schemas]
    from .request import rewritten  # Slow to import, and an MCP server never needs it.

    return [AdaptedSchema(*each) for each in rewritten(schemas, dialect, strict)]
