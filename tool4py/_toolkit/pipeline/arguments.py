"""A call's arguments: read into params, and written back as JSON."""

from typing import Any

import attrs

from ..._arguments.decoding import Leniency, read_arguments, read_json
from ..._arguments.parsing import truncated_error
from ..._arguments.wording import show
from ..._errors import InvalidArguments
from ..._params.dumping import dump
from ..._schema.values import equality_key
from ..._tool.results import ProviderCall
from .failures import Refused, hosts_mistake, invalid_arguments
from .run import Run


def _leniency(run: Run) -> Leniency:
    definition, repair = run.entry.definition, run.state.options.repair
    if run.call.name == definition.name and repair:
        return definition.leniency
    return attrs.evolve(definition.leniency, repair=repair, names=(definition.name, run.call.name))


def read(run: Run, arguments: object) -> Any:
    """Parse, validate and repair arguments, and add the hidden values."""
    definition, name = run.entry.definition, run.call.name
    try:
        if run.call.truncated:
            why = run.call.refusal if isinstance(run.call, ProviderCall) else None
            raise Refused(why) if why else truncated_error()
        params, run.repairs = read_arguments(
            definition.contract,
            "{}" if arguments is None else arguments,
            run.hidden,
            _leniency(run),
            run.state.options.max_arguments,
        )
    except InvalidArguments as error:
        raise Refused(invalid_arguments(error)) from None
    if name != definition.name and run.state.find_exact(name) is None:
        run.repairs.insert(0, f"the name {show(name)} was read as {show(definition.name)}")
    return params


def visible(run: Run, params: Any) -> dict[str, Any]:
    """The part of the params that the model gives, as JSON values."""
    values = run.entry.definition.contract.visible_values(params, run.hidden)
    try:
        arguments: dict[str, Any] = dump(values)
    except TypeError as error:
        raise hosts_mistake(run, "The decoded arguments cannot be written as JSON", error) from None
    return arguments


def read_as_requested(run: Run, requested: Any) -> Any:
    """Read a call again. A default that differs each time keeps the value that it had."""
    params = read(run, run.call.arguments)
    values = visible(run, params)
    if values == requested or values == visible(run, read(run, run.call.arguments)):
        return params
    contract = run.entry.definition.contract
    if not contract.runs_user_code:
        return read(run, requested)
    # The digest vouches for the result, and a default need not fit the schema.
    try:
        return contract.decode(overlay(as_sent(run), values, requested), run.hidden, ())
    except InvalidArguments as error:
        raise Refused(invalid_arguments(error)) from None


def as_sent(run: Run) -> Any:
    """The call's arguments as repaired JSON."""
    arguments = "{}" if run.call.arguments is None else run.call.arguments
    contract, limit = run.entry.definition.contract, run.state.options.max_arguments
    return read_json(contract, arguments, _leniency(run), limit)


def overlay(sent: Any, before: Any, after: Any) -> Any:
    """Make the changes between two decoded forms to the JSON that the first was decoded from.

    The rest stays as it was sent, because a validator may not take its own output as input.
    """
    if equality_key(before) == equality_key(after):
        return sent
    if all(type(each) is list and len(each) == len(sent) for each in (sent, before, after)):
        return list(map(overlay, sent, before, after))
    if not all(type(each) is dict for each in (sent, before, after)):
        return after
    merged = {key: value for key, value in sent.items() if key in after or key not in before}
    for key, value in after.items():
        if key in sent and key in before:
            merged[key] = overlay(sent[key], before[key], value)
        elif key not in before or equality_key(before[key]) != equality_key(value):
            merged[key] = value
    return merged
