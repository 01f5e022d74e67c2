"""From the arguments that a model sent to the params that a tool receives."""

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from .._schema.patterns import reset_time_limit
from .contracts import Contract, Hidden, Leniency
from .parsing import MAX_BYTES, parse_quickly, to_bytes
from .raw import RawContract

if TYPE_CHECKING:
    from .checking import Checked

__all__ = ["Contract", "Hidden", "Leniency", "RawContract", "check", "read_arguments", "read_bytes"]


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
    return read_bytes(contract, to_bytes(arguments, limit), hidden, leniency)


def read_bytes(
    contract: Contract, data: bytes, hidden: Hidden, leniency: Leniency | None, parsed: Any = None
) -> tuple[Any, list[str]]:
    """Do what `read_arguments` does, with arguments that `to_bytes` has written.

    Args:
        parsed: The arguments as `parse_quickly` gave them, if the shortcut has refused them.
    """
    reset_time_limit()
    # An open object would take an alias for a key of its own, so the shortcut may not see one.
    is_aliased = leniency and leniency.aliases and _may_use_aliases(data, leniency.aliases)
    if parsed is None and not is_aliased:
        try:
            params = contract.shortcut(parsed := parse_quickly(data), hidden)
        except Exception:
            pass  # The slow path finds the same fault, and can say what it is.
        else:
            return contract.decode(parsed, hidden, ()) if contract.runs_user_code else params, []
    checked = _slow_path()(contract, data, leniency, parsed)
    return checked.decode(hidden), checked.repairs


def check(contract: Contract, data: bytes, leniency: Leniency | None) -> "Checked":
    """Parse, validate and repair arguments, but do not decode them."""
    return _slow_path()(contract, data, leniency, None)


@functools.cache
def _slow_path() -> Callable[[Contract, bytes, Leniency | None, Any], "Checked"]:
    from .checking import check_arguments  # A program whose calls are all valid never needs it.

    return check_arguments


def _may_use_aliases(data: bytes, aliases: Mapping[str, str]) -> bool:
    """Whether JSON text holds any alias, or an escape that could hide one."""
    return b"\\u00" in data or any(alias.encode() in data for alias in aliases.values())
