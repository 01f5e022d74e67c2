"""The slow way through a call's arguments, which repairs them or says what is wrong."""

from collections.abc import Container
from typing import Any

import attrs

from .._errors import InvalidArguments
from .._schema.patterns import reset_time_limit
from .._schema.validator import Validator
from .._schema.values import without_numerals
from .aliases import AliasedCall
from .contracts import Contract, Hidden, Leniency
from .explain import explain
from .parsing import check_depth, may_have_floats, parse_exactly, too_deep
from .repair import repair
from .text_repair import read_leniently

_FEW_ERRORS = 100


@attrs.frozen
class Checked:
    """Arguments that are valid under the schema, after any repairs, and are still JSON.

    Attributes:
        integers: As in `Validator`.
    """

    contract: Contract
    value: Any
    integers: Container[int]
    repairs: list[str]
    aliased: AliasedCall | None

    def decode(self, hidden: Hidden) -> Any:
        """Make the params, which may run the programmer's own validators.

        Raises:
            InvalidArguments: One of those refuses.
        """
        try:
            return self.contract.decode(self.value, hidden, self.integers)
        except InvalidArguments as error:
            if self.aliased is not None:
                self.aliased.reword(error)
            raise
        except RecursionError:
            raise too_deep() from None

    def as_json(self) -> Any:
        return without_numerals(self.value, self.integers)


def check_arguments(
    contract: Contract, data: bytes, leniency: Leniency | None, parsed: Any
) -> Checked:
    """Parse, validate and repair arguments. This runs none of the programmer's code.

    Args:
        parsed: What `parse_quickly` has made of them, or `None`.

    Raises:
        InvalidArguments: They do not fit the schema.
    """
    reset_time_limit()
    try:
        return _check(contract, data, leniency, parsed)
    except RecursionError:
        raise too_deep() from None


def _check(contract: Contract, data: bytes, leniency: Leniency | None, parsed: Any) -> Checked:
    value: Any
    repairs: list[str]
    if type(parsed) is dict and not may_have_floats(data):
        value, repairs = parsed, []
    elif leniency and leniency.repair:
        value, repairs = read_leniently(data, allow_prose=leniency.prose)
    else:
        value, repairs = parse_exactly(data), []
    schema, aliased = contract.compiled, None
    if leniency and leniency.aliases:
        aliased = AliasedCall(schema, leniency.aliases)
        value = aliased.restore([schema.root], value)
    validator = Validator(schema)
    if not (found := validator.errors(schema.root, value, _FEW_ERRORS)):
        return Checked(contract, value, validator.integers, repairs, aliased)
    errors = found if len(found) < _FEW_ERRORS else None
    if leniency:
        repaired = repair(validator, value, errors, leniency.names, not leniency.repair, aliased)
        if repaired.value is not value:
            value, errors = repaired.value, None
            check_depth(value)
        if repaired.valid:
            repairs += repaired.repairs
            return Checked(contract, value, validator.integers, repairs, aliased)
    raise aliased.explain(validator, value) if aliased else explain(validator, value, errors)
