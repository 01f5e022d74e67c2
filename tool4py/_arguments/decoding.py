"""From the arguments that a model sent to the params that a tool receives."""

import copy
from collections.abc import Callable, Collection, Container, Mapping
from typing import TYPE_CHECKING, Any, Protocol

import attrs

from .._errors import InvalidArguments, Problem
from .._schema.patterns import reset_time_limit
from .._schema.values import Schema, without_numerals
from .aliases import AliasedCall, may_use_aliases
from .explain import find_problems, unknown_key
from .parsing import (
    MAX_BYTES,
    check_depth,
    parse_exactly,
    parse_quickly,
    refusal,
    to_bytes,
    too_deep,
)
from .wording import did_you_mean, format_path, show

if TYPE_CHECKING:
    from .._schema.compiled import CompiledSchema

Hidden = Mapping[str, object]


class Contract(Protocol):
    """What a tool takes: a schema, and a way to turn a valid value into its parameters."""

    @property
    def schema(self) -> Schema:
        """What the model is shown."""

    @property
    def compiled(self) -> "CompiledSchema":
        """The schema, ready for validation."""

    @property
    def shortcut(self) -> Callable[[Any, Hidden], Any] | None:
        """Validates and decodes in one pass. If it raises anything, the slow path runs."""

    @property
    def runs_user_code(self) -> bool:
        """Whether decoding calls the programmer's validators. If so, `shortcut` only validates."""

    def decode(self, value: Any, hidden: Hidden, integers: Container[int]) -> Any:
        """Decode a value that is valid under the schema, or raise `InvalidArguments`."""

    def visible_values(self, params: Any, hidden: Hidden) -> dict[str, object]:
        """The values in decoded params that the model gives, by their names on the wire."""

    def hidden_values(self, params: Any, hidden: Hidden) -> Hidden:
        """The values in decoded params that the host gives, in the form that `decode` takes."""

    def replace_hidden(self, params: Any, changes: Hidden) -> Any:
        """A copy of decoded params in which some hidden fields have other values."""

    def copy(self, params: Any, hidden: Hidden) -> Any:
        """A copy of decoded params that shares only the host's objects with them."""


class RawContract:
    """The contract of a tool that has a JSON Schema and takes a dict."""

    shortcut = None
    runs_user_code = False

    def __init__(
        self, schema: Schema, presets: Collection[str] = (), *, any_value: bool = False
    ) -> None:
        from .._schema.compiled import CompiledSchema

        self.schema = _without(schema, presets) if presets else schema
        self.compiled = CompiledSchema(self.schema)
        self._presets = presets
        self._any_value = any_value

    def decode(self, value: Any, hidden: Hidden, integers: Container[int]) -> Any:
        if self._any_value:
            return without_numerals(value, integers)
        if not isinstance(value, dict):
            raise refusal(f"expected an object, got {show(value)}")
        if self._presets:
            self._refuse_presets(value)
        return {**without_numerals(value, integers), **hidden}

    def visible_values(self, params: Any, hidden: Hidden) -> dict[str, object]:
        return {key: value for key, value in params.items() if key not in hidden}

    def hidden_values(self, params: Any, hidden: Hidden) -> Hidden:
        return {key: params.get(key, value) for key, value in hidden.items()}

    def replace_hidden(self, params: Any, changes: Hidden) -> Any:
        return {**params, **changes}

    def copy(self, params: Any, hidden: Hidden) -> Any:
        return {k: v if k in hidden else copy.deepcopy(v) for k, v in params.items()}

    def _refuse_presets(self, keys: Collection[str]) -> None:
        """An open schema would let a preset's key through."""
        from .coercions import same_but_for_style

        known = self.schema.get("properties", ())
        if sent := [k for k in keys if k not in known and same_but_for_style(k, self._presets)]:
            message = unknown_key(self.schema)
            raise InvalidArguments(
                Problem(format_path([key]), message, did_you_mean(key, known)) for key in sent
            )


def _without(schema: Schema, keys: Collection[str]) -> Schema:
    rest = {
        **schema,
        "properties": {k: v for k, v in schema["properties"].items() if k not in keys},
    }
    if isinstance(required := rest.pop("required", None), list):
        required = [key for key in required if key not in keys]
    return {**rest, "required": required} if required else rest


@attrs.define
class Leniency:
    """Which mistakes in the arguments are tolerated.

    Attributes:
        repair: Whether to repair them. If not, only the ``null``s of strict modes are tolerated.
        prose: Whether text around the object may be ignored.
        names: The names of the tool.
        aliases: The alias of each parameter that has one. To use it is no mistake, and no repair.
    """

    repair: bool = True
    prose: bool = False
    names: Collection[str] = ()
    aliases: Mapping[str, str] | None = None


def read_arguments(
    contract: Contract,
    arguments: object,
    hidden: Hidden,
    leniency: Leniency | None,
    limit: int = MAX_BYTES,
) -> tuple[Any, list[str]]:
    """Parse, validate, repair and decode a call's arguments, and list the repairs.

    Raises:
        InvalidArguments: They do not fit the contract.
    """
    data = to_bytes(arguments, limit)
    reset_time_limit()
    # An open object would take an alias for a key of its own, so the shortcut may not see one.
    aliased = leniency and leniency.aliases and may_use_aliases(data, leniency.aliases)
    if (shortcut := contract.shortcut) is not None and not aliased:
        try:
            params = shortcut(value := parse_quickly(data), hidden)
        except Exception:
            pass  # The slow path finds the same fault, and can say what it is.
        else:
            return contract.decode(value, hidden, ()) if contract.runs_user_code else params, []
    call = _aliased_call(contract, leniency)
    try:
        value, integers, repairs = _validate_and_repair(contract, data, leniency, call)
        try:
            return contract.decode(value, hidden, integers), repairs
        except InvalidArguments as error:
            if call is None:
                raise
            raise InvalidArguments(call.reword(error.problems), error.code) from error.__cause__
    except RecursionError:
        raise too_deep() from None


def read_json(contract: Contract, arguments: object, leniency: Leniency, limit: int) -> Any:
    """The arguments as `read_arguments` would decode them: repaired and valid, but still JSON."""
    reset_time_limit()
    data, call = to_bytes(arguments, limit), _aliased_call(contract, leniency)
    value, integers, _ = _validate_and_repair(contract, data, leniency, call)
    return without_numerals(value, integers)


def _aliased_call(contract: Contract, leniency: Leniency | None) -> AliasedCall | None:
    aliases = leniency.aliases if leniency else None
    return AliasedCall(contract.compiled, aliases) if aliases else None


def _validate_and_repair(
    contract: Contract, data: bytes, leniency: Leniency | None, call: AliasedCall | None
) -> tuple[Any, Container[int], list[str]]:
    from .._schema.validator import Validator
    from .repair import repair
    from .text_repair import read_leniently

    if leniency and leniency.repair:
        value, repairs = read_leniently(data, allow_prose=leniency.prose)
    else:
        value, repairs = parse_exactly(data), []
    if call:
        value = call.restore([contract.compiled.root], value)
    validator = Validator(contract.compiled)
    if not validator.is_valid(contract.compiled.root, value):
        if leniency:
            repaired = repair(validator, value, leniency.names, not leniency.repair, call)
            value = repaired.value
            repairs += repaired.repairs
            check_depth(value)
        if problems := (call.find_problems if call else find_problems)(validator, value):
            raise InvalidArguments(problems)
    return value, validator.integers, repairs
