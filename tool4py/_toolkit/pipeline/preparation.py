"""From a call's arguments to the params that the tool will get, and whether it may get them yet."""

import inspect
from typing import Any

import attrs

from ..._arguments.decoding import read_arguments
from ..._arguments.parsing import truncated_error
from ..._arguments.wording import show
from ..._errors import DefinitionError, InvalidArguments
from ..._params.dumping import dump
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
        # A hook may change a dict in place, so it gets one of its own.
        own = read(run, run.call.arguments) if _is_mutable(requested) else requested
        params = await apply_before_hooks(run, own)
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
        params = read(run, run.call.arguments)
        if visible(run, params) != visible(run, read(run, run.call.arguments)):
            params = read(run, approved.requested)  # It has a default that differs each time.
        params = await apply_before_hooks(run, params)
    except Refused:
        raise Refused(_STALE) from None  # The tool's fields have changed.
    if approved.digest is not None:
        check_approved(visible(run, params), approved.digest)
    return Prepared(params, params, "external" if run.entry.definition.external else None)


def check_approved(arguments: object, approved_digest: str) -> None:
    """Refuse a call that would run with other arguments than were approved."""
    if digest(arguments) != approved_digest:
        raise Refused(_STALE)


def _is_set_on_instance(instance: object, name: str) -> bool:
    """Whether a flag comes from the instance's dict, a slot or a property, and not its class."""
    on_class = inspect.getattr_static(type(instance), name)
    return name in vars(instance) or not isinstance(on_class, bool)


def read(run: Run, arguments: object) -> Any:
    """Parse, validate and repair arguments, and add the hidden values."""
    definition, options = run.entry.definition, run.state.options
    name, leniency = run.call.name, definition.leniency
    if name != definition.name or not options.repair:
        leniency = attrs.evolve(leniency, repair=options.repair, names=(definition.name, name))
    try:
        if run.call.truncated:
            raise truncated_error()
        params, run.repairs = read_arguments(
            definition.contract,
            "{}" if arguments is None else arguments,
            run.hidden,
            leniency,
            options.max_arguments,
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
    """Pass the params through the before hooks, and validate whatever they may have changed."""
    for hook in run.hooks.before_call:
        other = await resolved(hook(run.call, params))
        other = params if other is None else other
        if not isinstance(other, type(params)):
            raise DefinitionError(f"before_call must return a {type(params).__qualname__} or None")
        if other is not params or _is_mutable(params):
            params = _revalidate(run, other)
    return params


def _is_mutable(params: object) -> bool:
    return isinstance(params, dict)


def _revalidate(run: Run, params: Any) -> Any:
    contract, limit = run.entry.definition.contract, run.state.options.max_arguments
    hidden = contract.hidden_values(params, run.hidden)
    try:
        return read_arguments(contract, visible(run, params), hidden, None, limit)[0]
    except InvalidArguments as error:
        raise Refused(invalid_arguments(error)) from None
