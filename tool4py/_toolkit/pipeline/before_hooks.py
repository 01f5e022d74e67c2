"""The before hooks, whose changes to the params are validated like the model's arguments."""

from typing import Any

from ..._arguments.decoding import Hidden, read_arguments
from ..._errors import DefinitionError, InvalidArguments
from ..._params.dumping import dump
from ..._params.libraries import is_model
from ..hooks import resolved
from .arguments import as_sent, overlay, visible
from .failures import Refused, invalid_arguments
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
            source = overlay(source, visible(run, params), visible(run, edited))
            params = _as_edited(run, edited, _validate(run, source, hidden))
        else:
            params = _validate(run, visible(run, edited), hidden)
    return params


def _validate(run: Run, arguments: object, hidden: Hidden) -> Any:
    contract, limit = run.entry.definition.contract, run.state.options.max_arguments
    try:
        return read_arguments(contract, arguments, hidden, None, limit)[0]
    except InvalidArguments as error:
        raise Refused(invalid_arguments(error)) from None


def _as_edited(run: Run, edited: Any, decoded: Any) -> Any:
    """The hook's own object, unless it holds a value that still had to be decoded.

    Decoding it again may have converted a value twice, or made a default anew.
    """
    contract = run.entry.definition.contract
    theirs, ours = (contract.visible_values(each, run.hidden) for each in (edited, decoded))
    is_typed = all(type(value) is type(ours.get(key)) for key, value in theirs.items())
    return edited if is_typed and dump(theirs) != dump(ours) else decoded
