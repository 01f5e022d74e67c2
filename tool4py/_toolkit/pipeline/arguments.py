"""A call's arguments: read into params, and written back as JSON."""

import functools
import sys
from typing import TYPE_CHECKING, Any

import attrs

from ..._arguments.decoding import Leniency, check, read_bytes
from ..._arguments.parsing import parse_quickly, to_bytes, truncated_error
from ..._arguments.wording import show
from ..._concurrency.threads import ThreadLimiter, TooManyThreads
from ..._errors import InvalidArguments
from ..._params.dumping import dump
from ..._schema.patterns import reset_time_limit
from ..._schema.values import equality_key
from ..._tool.results import Failure, ProviderCall
from .failures import Postponed, Refused, hosts_mistake, invalid_arguments
from .run import Run

if TYPE_CHECKING:
    from ..._arguments.checking import Checked

_LARGE = 32 * 1024
"""The bytes of arguments above which they are read on a thread."""

# They all need the interpreter, so each further one would only slow the event loop down.
_readers = ThreadLimiter(2)
_OVERLOADED = Failure(
    "overloaded",
    "Too many large calls are being read, so the tool did not run.",
    "Try again later.",
)


def _leniency(run: Run) -> Leniency:
    definition, repair = run.entry.definition, run.state.options.repair
    if run.call.name == definition.name and repair:
        return definition.leniency
    return attrs.evolve(definition.leniency, repair=repair, names=(definition.name, run.call.name))


def read(run: Run, arguments: object, at_most: int = sys.maxsize) -> Any:
    """Parse, validate and repair arguments, and add the hidden values.

    Returns:
        The params, or `None` if the arguments have more bytes than `at_most`.
    """
    definition, call = run.entry.definition, run.call
    try:
        if call.truncated:
            why = call.refusal if isinstance(call, ProviderCall) else None
            raise Refused(why) if why else truncated_error()
        data = to_bytes("{}" if arguments is None else arguments, run.state.options.max_arguments)
        if len(data) > at_most:
            return None
        parsed, run.parsed = run.parsed, None
        params, run.repairs = read_bytes(
            definition.contract, data, run.hidden, _leniency(run), parsed
        )
    except InvalidArguments as error:
        raise Refused(invalid_arguments(error)) from None
    if call.name != definition.name:
        _note_repaired_name(run)
    return params


def read_if_valid(run: Run) -> Any:
    """The params of a call whose arguments are small and valid as they are, or else `None`."""
    limit = run.state.options.max_arguments
    try:
        value = parse_quickly(to_bytes(run.call.arguments, limit if limit < _LARGE else _LARGE))
    except ValueError:
        return None
    reset_time_limit()
    try:
        return run.entry.definition.contract.shortcut(value, run.hidden)
    except Exception:
        run.parsed = value
        return None


async def read_call(run: Run) -> Any:
    """Read the call's own arguments, without stalling other calls if they are large."""
    params = read(run, run.call.arguments, _LARGE)
    return await _read_on_thread(run) if params is None else params


async def _read_on_thread(run: Run) -> Any:
    """Read the call's own arguments, which are large, off the event loop."""
    try:
        if not run.entry.definition.contract.runs_user_code:
            return await _readers.run(functools.partial(read, run, run.call.arguments))
        # The programmer's validators may count on the thread that they run on.
        run.checked = checked = run.checked or await _readers.run(functools.partial(_check, run))
        run.repairs = [*checked.repairs]
        _note_repaired_name(run)
        return checked.decode(run.hidden)
    except InvalidArguments as error:
        raise Refused(invalid_arguments(error)) from None
    except TooManyThreads:
        raise Postponed(_OVERLOADED) from None


def _check(run: Run) -> "Checked":
    arguments = "{}" if run.call.arguments is None else run.call.arguments
    data = to_bytes(arguments, run.state.options.max_arguments)
    return check(run.entry.definition.contract, data, _leniency(run))


def _note_repaired_name(run: Run) -> None:
    name, meant = run.call.name, run.entry.definition.name
    if name != meant and run.state.find_exact(name) is None:
        run.repairs.insert(0, f"the name {show(name)} was read as {show(meant)}")


def visible(run: Run, params: Any) -> dict[str, Any]:
    """The part of the params that the model gives, as JSON values."""
    values = run.entry.definition.contract.visible_values(params, run.hidden)
    try:
        arguments: dict[str, Any] = dump(values)
    except TypeError as error:
        raise hosts_mistake(run, "The decoded arguments cannot be written as JSON", error) from None
    return arguments


async def read_as_requested(run: Run, requested: Any) -> Any:
    """Read a call again. A default that differs each time keeps the value that it had."""
    params = await read_call(run)
    values = visible(run, params)
    if values == requested or values == visible(run, await read_call(run)):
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
    return (run.checked or _check(run)).as_json()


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
