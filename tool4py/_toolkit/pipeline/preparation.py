"""From a call's arguments to the params that the tool will get, and whether it may get them yet."""

import inspect
from typing import Any

import attrs

from ..._store.records import digest
from ..._tool.results import Failure
from ..hooks import resolved
from .arguments import read, read_as_requested, visible
from .before_hooks import apply_before_hooks
from .failures import Refused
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
        params = await apply_before_hooks(run, read_as_requested(run, approved.requested))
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
