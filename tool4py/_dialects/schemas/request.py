"""The schemas of one request, rewritten for a provider that does not take them as they are."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..._schema.canonical import canonical
from ..._schema.values import Schema
from .aliased import aliased_schema
from .plain import plain_schema
from .root import object_root
from .rules import RULES
from .strict import strict_schema
from .strict_limits import check_limits
from .unsupported import Inexpressible

_STRICT = "x-strict"


def rewritten(
    schemas: Iterable[Schema], dialect: str, strict: bool
) -> Iterator[tuple[Schema, bool, tuple[str, ...]]]:
    """Each schema as the provider takes it, whether it is strict, and why it could not be."""
    rules = RULES[dialect]
    used: Counter[str] = Counter()
    for source in map(canonical, schemas):
        may_be_strict = source.pop(_STRICT, True) is not False
        schema = aliased_schema(source) if rules.aliases else source
        reasons: tuple[str, ...] = ()
        if strict and rules.strict and not may_be_strict:
            reasons = (f"the root has {_STRICT}: false, as when null must be told from absent",)
        elif strict and rules.strict:
            try:
                strict_form = strict_schema(schema, rules.strict)
                used = check_limits(strict_form, rules.strict, used)
            except Inexpressible as error:
                reasons = error.args
            else:
                yield strict_form, True, ()
                continue
        yield plain_schema(object_root(schema), rules.plain), False, reasons
