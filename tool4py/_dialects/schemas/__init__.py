"""One neutral JSON Schema, as each provider accepts it.

`canonical` removes the differences between drafts, `aliased` replaces forbidden names, and `root`
makes the root a single object. `plain` or `strict` then applies the provider's table from `rules`,
and `strict_limits` checks the size of a strict result.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import attrs

from ..._schema.canonical import canonical
from .aliased import aliased_schema
from .plain import plain_schema
from .root import object_root
from .rules import RULES
from .strict import strict_schema
from .strict_limits import check_limits
from .unsupported import Inexpressible


@attrs.frozen
class AdaptedSchema:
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
    rules = RULES[dialect]
    used: Counter[str] = Counter()
    adapted = []
    for source in map(canonical, schemas):
        schema = aliased_schema(source) if rules.aliases else source
        reasons: tuple[str, ...] = ()
        if strict and rules.strict:
            try:
                strict_form = strict_schema(schema, rules.strict)
                used = check_limits(strict_form, rules.strict, used)
            except Inexpressible as error:
                reasons = error.args
            else:
                adapted.append(AdaptedSchema(strict_form, True))
                continue
        adapted.append(
            AdaptedSchema(plain_schema(object_root(schema), rules.plain), False, reasons)
        )
    return adapted
