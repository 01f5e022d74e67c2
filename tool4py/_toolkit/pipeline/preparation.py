"""From a call's arguments to the params that the tool will get, and whether it may get them yet."""

import inspect
from typing import Any

import attrs

from ..._arguments.decoding import Hidden, Leniency, read_arguments, read_json
from ..._arguments.parsing import truncated_error
from ..._arguments.wording import show
from ..._errors import DefinitionError, InvalidArguments
from ..._params.dumping import dump
from ..._params.libraries import is_model
from ..._schema.values import equality_key
from ..._store.records import digest
from ..._tool.results import Failure
from ..hooks import resolved
from .failures import Refused, invalid_arguments
from .run import Run

_STALE = Failure(
    "stale_approval",
    "The call would now run with other arguments than were approved, so it did not run.",
    "Make the call again.",
)


@attrs.define
class Prepared:
    """A call whose arguments are valid and have passed the before hooks.

    Attributes:
        requested: The params before the hooks.
        waits_for: ``approval`` or ``external``, if the tool is not to run now.
    """

    requested: Any
    params: Any
    waits_for: str | None


@attrs.frozen
class ApprovedArguments:
    """The arguments that an approval covers.

    Attributes:
        requested: The arguments before hooks, with their defaults, when approval was asked for.
        digest: That of the arguments after hooks. `None` leaves the check to a further worker.
    """

    requested: Any
    digest: str | None


async def prepare(run: Run) -> Prepared:
    """Prepare a call that has no approval."""
    params = requested = read(run, run.call.arguments)
    if run.hooks.before_call:
        params = await apply_before_hooks(run, requested)
    definition = run.entry.definition
    tool = definition.tool
    # What the host sets on an instance outranks the class's own `needs_approval`.
    is_forced = tool.requires_approval and _is_set_on_instance(tool, "requires_approval")
    approval = is_forced or tool.needs_approval(params)
    if approval is not False and await resolved(approval):
        return Prepared(requested, params, "approval")
    return Prepared(requested, params, "external" if definition.external else None)


async def prepare_approved(run: Run, approved: ApprovedArguments) -> Prepared:
    """Read an approved call again, and pass it through the hooks, which must not change it."""
    try:
        params = await apply_before_hooks(run, _read_as_requested(run, approved.requested))
    except Refused:
        raise Refused(_STALE) from None  # The tool's fields have changed.
    if approved.digest is not None:
        check_approved(visible(run, params), approved.digest)
    return Prepared(params, params, "external" if run.entry.definition.external else None)


def _read_as_requested(run: Run, requested: Any) -> Any:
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
        return contract.decode(_overlay(_sent(run), values, requested), run.hidden, ())
    except InvalidArguments as error:
        raise Refused(invalid_arguments(error)) from None


def check_approved(arguments: object, approved_digest: str) -> None:
    """Refuse a call that would run with other arguments than were approved."""
    if digest(arguments) != approved_digest:
        raise Refused(_STALE)


def _is_set_on_instance(instance: object, name: str) -> bool:
    """Whether a flag comes from the instance's dict, a slot or a property, and not its class."""
    on_class = inspect.getattr_static(type(instance), name)
    return name in vars(instance) or not isinstance(on_class, bool)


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
            raise truncated_error()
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
    arguments: dict[str, Any] = dump(
        run.entry.definition.contract.visible_values(params, run.hidden)
    )
    return arguments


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
            source = _sent(run) if source is None else source
            source = _overlay(source, visible(run, params), visible(run, edited))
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


def _sent(run: Run) -> Any:
    """The call's arguments as repaired JSON."""
    arguments = "{}" if run.call.arguments is None else run.call.arguments
    contract, limit = run.entry.definition.contract, run.state.options.max_arguments
    return read_json(contract, arguments, _leniency(run), limit)


def _overlay(sent: Any, before: Any, after: Any) -> Any:
    """Make the changes between two decoded forms to the JSON that the first was decoded from.

    The rest stays as it was sent, because a validator may not take its own output as input.
    """
    if equality_key(before) == equality_key(after):
        return sent
    if all(type(each) is list and len(each) == len(sent) for each in (sent, before, after)):
        return list(map(_overlay, sent, before, after))
    if not all(type(each) is dict for each in (sent, before, after)):
        return after
    merged = {key: value for key, value in sent.items() if key in after or key not in before}
    for key, value in after.items():
        if key in sent and key in before:
            merged[key] = _overlay(sent[key], before[key], value)
        elif key not in before or equality_key(before[key]) != equality_key(value):
            merged[key] = value
    return merged
