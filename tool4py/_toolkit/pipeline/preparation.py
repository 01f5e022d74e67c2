"""From a call's arguments to the params that the tool will get, and whether it may get them yet."""

import inspect
from typing import Any

import attrs

from ..._store.history import describe_changes
from ..._store.records import digest
from ..._tool.results import Failure
from ..hooks import resolved
from .arguments import read_as_requested, read_call, visible
from .before_hooks import apply_before_hooks
from .failures import Postponed, Refused
from .requests import check_sendable
from .run import Run

STALE = Failure(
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
    params = requested = await read_call(run)
    if run.hooks.before_call:
        params = await apply_before_hooks(run, requested)
    definition = run.entry.definition
    tool = definition.tool
    # What the host sets on an instance outranks the class's own `needs_approval`.
    is_forced = tool.requires_approval and _is_set_on_instance(tool, "requires_approval")
    approval = is_forced or tool.needs_approval(params)
    if approval is not False and await resolved(approval):
        await check_sendable(run, params)
        return Prepared(requested, params, "approval")
    return Prepared(requested, params, "external" if definition.external else None)


async def prepare_approved(run: Run, approved: ApprovedArguments) -> Prepared:
    """Read an approved call again, and pass it through the hooks, which must not change it."""
    requested = await read_again(run, approved.requested)
    try:
        prepared = await prepare_decided(run, requested)
    except Refused:
        raise _stale(run, requested, approved) from None
    check_approved(run, prepared, approved)
    return prepared


async def prepare_decided(run: Run, requested: Any) -> Prepared:
    """Prepare a call that needs no further approval, from its params before the hooks."""
    params = await apply_before_hooks(run, requested)
    return Prepared(requested, params, "external" if run.entry.definition.external else None)


async def read_again(run: Run, requested: Any) -> Any:
    """Read a recorded call. If it is no longer valid, a rollback or an edit may yet let it run."""
    try:
        return await read_as_requested(run, requested)
    except Postponed:
        raise
    except Refused as refusal:
        raise fields_changed(refusal) from None


def fields_changed(refusal: Refused) -> Postponed:
    """The refusal of a recorded call whose arguments are no longer valid."""
    problems = "; ".join(map(str, refusal.error.problems[:10])) or refusal.error.message
    return _postponed(f"Its arguments are no longer valid: {problems}")


def check_approved(run: Run, prepared: Prepared, approved: ApprovedArguments) -> None:
    """Refuse a call that would run with other arguments than were approved."""
    if approved.digest is None or digest(now := visible(run, prepared.params)) == approved.digest:
        return
    now = without_new_nulls(now, visible(run, prepared.requested), approved.requested)
    if digest(now) != approved.digest:
        raise _stale(run, prepared.requested, approved)


def without_new_nulls(value: Any, now: Any, then: Any) -> Any:
    """Take out of a value the keys that are null, and are in `now` but were not in `then`."""
    forms = (value, now, then)
    if all(type(each) is list and len(each) == len(value) for each in forms):
        return list(map(without_new_nulls, value, now, then))
    if not all(type(each) is dict for each in forms):
        return value
    new = {key for key in now.keys() - then.keys() if now[key] is None}
    return {
        key: without_new_nulls(item, now.get(key), then.get(key))
        for key, item in value.items()
        if item is not None or key not in new
    }


def _stale(run: Run, requested: Any, approved: ApprovedArguments) -> Refused:
    """Tell a change to the tool's fields, which may be undone, from a hook's own decision."""
    now = run.state.registry.redactor.data(visible(run, requested))
    if approved.digest is None or digest(now) == digest(approved.requested):
        return Refused(STALE)
    changes = describe_changes(approved.requested, now)
    return _postponed(f"Running it now would change {changes or 'its arguments'}")


def _postponed(detail: str) -> Postponed:
    message = (
        "The tool's fields have changed since this call was made, so it was not started, and it "
        f"still waits. {detail.removesuffix('.')}."
    )
    return Postponed(Failure("stale_approval", message))


def _is_set_on_instance(instance: object, name: str) -> bool:
    """Whether a flag comes from the instance's dict, a slot or a property, and not its class."""
    on_class = inspect.getattr_static(type(instance), name)
    return name in vars(instance) or not isinstance(on_class, bool)
