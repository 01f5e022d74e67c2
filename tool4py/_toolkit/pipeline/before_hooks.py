"""The before hooks, whose changes to the params are validated like the model's arguments."""

from collections.abc import Mapping
from typing import Any

from ..._arguments.decoding import Hidden, read_arguments
from ..._errors import DefinitionError, InvalidArguments
from ..._params.libraries import is_model
from ..hooks import resolved
from .arguments import as_sent, overlay, visible
from .failures import Refused, hosts_mistake, invalid_arguments
from .run import Run


async def apply_before_hooks(run: Run, params: Any) -> Any:
    """Pass the params through the before hooks, and validate whatever they have changed."""
    contract = run.entry.definition.contract
    source, hidden = None, run.hidden
    for hook in run.hooks.before_call:
        # A hook may change a dict or a model in place, so it gets one of its own.
        is_mutable = isinstance(params, dict) or is_model(type(params))
        given = contract.copy(params, hidden) if is_mutable else params
        edited = await resolved(hook(run.call, given))
        edited = given if edited is None else edited
        if not isinstance(edited, type(params)):
            raise DefinitionError(f"before_call must return a {type(params).__qualname__} or None")
        if edited is params or (contract.runs_user_code and edited is given and edited == params):
            continue
        # A preset that the hook left alone goes in as the host gave it, not as it was converted.
        old, new = (contract.hidden_values(each, hidden) for each in (params, edited))
        hidden = {k: hidden[k] if v is old[k] and k in hidden else v for k, v in new.items()}
        if contract.runs_user_code:
            source = as_sent(run) if source is None else source
            source, params = _read_edit(run, source, params, edited, hidden)
        else:
            params = _validate(run, visible(run, edited), hidden)
    if run.entry.restrictions:
        from ..restrictions import check_restrictions

        try:
            check_restrictions(contract, params, hidden)
        except InvalidArguments as error:
            raise Refused(invalid_arguments(error)) from None
    return params


def _validate(run: Run, arguments: object, hidden: Hidden) -> Any:
    contract, limit = run.entry.definition.contract, run.state.options.max_arguments
    try:
        return read_arguments(contract, arguments, hidden, None, limit)[0]
    except InvalidArguments as error:
        raise Refused(invalid_arguments(error)) from None


def _read_edit(run: Run, source: Any, params: Any, edited: Any, hidden: Hidden) -> tuple[Any, Any]:
    """Read the values that a hook changed as if the model had sent them, and the rest as it did.

    Args:
        source: The JSON that `params` was read from.

    Returns:
        The JSON with the changes, and the params that it gives.
    """
    before, wanted = visible(run, params), visible(run, edited)
    source = overlay(source, before, wanted)
    params = _validate(run, source, hidden)
    if (got := visible(run, params)) == wanted:
        return source, params

    def read_again(arguments: object) -> Any:
        return run.entry.definition.contract.decode(arguments, hidden, ())

    # A default that differs each time keeps the value that the hook saw.
    if varying := _differing(got, visible(run, read_again(source))):
        pinned = overlay(source, got, got | {key: wanted[key] for key in varying & wanted.keys()})
        got = visible(run, params := read_again(pinned))
    else:
        pinned = source
    # A validator may tidy a changed value. If it changes that again, it converts, and the hook's
    # value, which was converted already, would be converted twice.
    if tidied := _differing(before, wanted) & _differing(wanted, got) & got.keys():
        probe = overlay(pinned, wanted, wanted | {key: got[key] for key in tidied})
        try:
            unstable = tidied & _differing(got, visible(run, read_again(probe)))
        except InvalidArguments:
            unstable = tidied
        if unstable:
            error = DefinitionError(
                f"a before_call hook changed {min(unstable)!r}, whose converter or validator "
                "changes its own output, so the value would be converted twice; convert it in the "
                "tool instead. Note that attrs.evolve runs every converter again"
            )
            raise hosts_mistake(run, "A hook's change to the arguments cannot be validated", error)
    return source, params


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> set[str]:
    return {key for key in first.keys() | second.keys() if first.get(key) != second.get(key)}
