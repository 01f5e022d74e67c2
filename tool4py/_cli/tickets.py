"""The subcommands of `tickets`."""

import json
import logging
from argparse import Namespace
from typing import NoReturn

from .._concurrency.background import blocking
from .._errors import DefinitionError, InvalidArguments, StoreError, TicketError, ToolError
from .._store.backend import FORMAT
from .._store.queue import Ticket
from .._store.record_format import index_of
from .._tool.results import ToolCall, ToolResult
from .._toolkit.hooks import Hook
from .._toolkit.internals import options_of, set_backend
from .._toolkit.progress import Progress
from .._toolkit.toolkit import Toolkit
from .commands import Echo, progress_line
from .targets import UsageError, read_json_argument
from .terminal import printable, printable_lines, say, without_passwords
from .ticket_display import details, table, to_json
from .ticket_notices import notice, open_records
from .ticket_targets import TicketTarget, decider, load_ticket_target

_OPEN_STATES = ("waiting", "outcome_unknown")
_SETTLING = ("approve", "deny", "resume")


def run(options: Namespace, echo: Echo) -> int:
    """Carry out a subcommand, and return the exit code."""
    if logging.lastResort:
        logging.lastResort.setFormatter(_PrintableFormatter())
    try:
        to_run = options.subcommand in _SETTLING
        target = load_ticket_target(options.target, options.store, options.backend, to_run=to_run)
        return _SUBCOMMANDS[options.subcommand](target, options, echo)
    except (UsageError, DefinitionError, ModuleNotFoundError, TicketError, StoreError) as error:
        say(f"tool4py: {printable_lines(without_passwords(str(error)))}")
        return 1 if isinstance(error, TicketError | StoreError) else 2


def _list(target: TicketTarget, options: Namespace, echo: Echo) -> int:
    states = options.state or _OPEN_STATES
    found = target.queue.sync.list(
        None if "all" in states else states,
        scope_prefix=options.scope_prefix,
        tool=options.tool,
        search=options.search,
        limit=options.limit + 1,
        after=None if options.after is None else _get(target, options.after),
    )
    page = found[: options.limit]
    if options.json or page:
        echo(to_json(page) if options.json else table(page))
    else:
        which = "" if options.state else " that waits"
        _say(f"No ticket{which} was found in {target.store_name}.")
    if len(found) > len(page):
        _say(f"There are more; for the next page, add --after {page[-1].ticket}")
    return 0


def _show(target: TicketTarget, options: Namespace, echo: Echo) -> int:
    ticket = _get(target, options.ticket)
    echo(to_json(ticket) if options.json else details(ticket))
    return 0


def _approve(target: TicketTarget, options: Namespace, echo: Echo) -> int:
    if not target.has_tools:
        raise UsageError(
            "approve runs the tool, which a store does not have; give the toolkit as TARGET, "
            "as in app.py:toolkit"
        )
    before = _get(target, options.ticket)
    if before.kind != "approval" and before.state in _OPEN_STATES:
        raise UsageError(f"this ticket is of the kind {before.kind!r}; use resume or deny")
    toolkit = _toolkit_of(target, before, options)
    edit = None if options.arguments is None else _json_text(options.arguments, toolkit)
    try:
        result = toolkit.sync.approve(
            before.ticket, by=decider(options), arguments=edit, hooks=[_PrintProgress()]
        )
    except InvalidArguments as error:
        if options.json:
            echo(to_json({"problems": error.problems}))
        _say("tool4py: the edit was refused, so nothing ran and the ticket still waits:")
        for problem in error.problems:
            _say(f"  {problem}")
        return 1
    _report(target, before, result, options, echo)
    return 0 if result.ok else 1


def _deny(target: TicketTarget, options: Namespace, echo: Echo) -> int:
    before = _get(target, options.ticket)
    toolkit = _toolkit_of(target, before, options)
    result = toolkit.sync.deny(before.ticket, options.reason, by=decider(options))
    return 0 if _report(target, before, result, options, echo).state == "denied" else 1


def _resume(target: TicketTarget, options: Namespace, echo: Echo) -> int:
    before = _get(target, options.ticket)
    if before.kind == "approval":
        raise UsageError("this ticket is for an approval; use approve or deny")
    toolkit, by = _toolkit_of(target, before, options), decider(options)
    value = options.text if options.error is None else ToolError(options.error)
    if options.data is not None:
        try:
            value = json.loads(_json_text(options.data, toolkit), parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"--data is not JSON: {error}; for plain text, use --text") from None
    result = toolkit.sync.resume(before.ticket, value, by=by)
    after = _report(target, before, result, options, echo)
    # Format 1 keeps no history, so there a rival's result cannot be told from this one.
    is_ours = all((each.action, each.by) == ("resumed", by) for each in after.history[-1:])
    return 0 if before.result is None and after.state == "done" and is_ours else 1


def _prune(target: TicketTarget, options: Namespace, echo: Echo) -> int:
    count = target.base.sync.prune(options.older_than)
    said = f"Deleted {count:,} settled call{'' if count == 1 else 's'} from {target.store_name}."
    echo(to_json({"store": target.store_name, "deleted": count}) if options.json else said)
    return 0


def _migrate(target: TicketTarget, options: Namespace, echo: Echo) -> int:
    name, migrated = target.store_name, target.ledger.store.migrate(index_of)
    if options.json:
        echo(to_json({"store": name, "format": FORMAT, "migrated": migrated}))
    elif migrated:
        echo(f"Upgraded {name} to format {FORMAT}. tool4py 0.1 can no longer use it.")
    else:
        echo(f"{name} already has format {FORMAT}, so nothing was changed.")
    return 0


_SUBCOMMANDS = {
    "list": _list,
    "show": _show,
    "approve": _approve,
    "deny": _deny,
    "resume": _resume,
    "prune": _prune,
    "migrate": _migrate,
}


def _report(
    target: TicketTarget, before: Ticket, result: ToolResult, options: Namespace, echo: Echo
) -> Ticket:
    """Print what a decision gave and what is left to do, and return the ticket as it is now."""
    after = target.queue.sync.get(before.ticket)
    echo(to_json({"ticket": after, "result": result}) if options.json else printable(result.text))
    if before.result is not None:
        who = f" (decided by {after.decided_by})" if after.decided_by else ""
        _say(f"This ticket was already {after.state}{who}, so nothing was changed.")
    elif after.route and not target.has_tools:
        _say(f"The call to {after.route[0]} goes on when the application next reads its result.")
    if result.suspension:
        waiting = blocking(target.backend, open_records)(target.ledger, result.suspension.ticket)
        for record in waiting:
            _say(notice(record, options.target, options.store))
    return after


def _get(target: TicketTarget, ticket: str) -> Ticket:
    try:
        return target.queue.sync.get(ticket)
    except TicketError:
        raise UsageError(
            f"there is no such ticket in {target.store_name}; give all 32 characters of one "
            "that `tool4py tickets list` prints"
        ) from None


def _toolkit_of(target: TicketTarget, ticket: Ticket, options: Namespace) -> Toolkit:
    toolkit = blocking(target.backend, target.toolkit_for)(ticket.scope)
    if options.backend:
        set_backend(toolkit, options.backend)
    return toolkit


def _json_text(argument: str, toolkit: Toolkit) -> str:
    if not argument.strip():
        # It is most likely an unset variable, and as an edit would run the tool's defaults.
        raise UsageError("the JSON is empty; for an empty object, give {}")
    return read_json_argument(argument, options_of(toolkit).max_arguments)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"it holds {name}")


def _say(line: str) -> None:
    say(printable(line))


class _PrintProgress(Hook):
    def on_progress(self, call: ToolCall, progress: Progress, /) -> None:
        _say(progress_line(call, progress))


class _PrintableFormatter(logging.Formatter):
    """A tool's exception may quote what the model wrote."""

    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))
