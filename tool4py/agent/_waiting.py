"""Calls that wait for the host: reading their tickets, and going on without their results."""

from collections.abc import Sequence

import attrs

from .. import TicketError, ToolCall, Toolkit, ToolResult, write_results
from ..extend import find_tool, success
from ._history import History, digest
from ._model import Event, parsed_arguments
from ._output import free_name
from ._pairing import with_calls

_OUTCOME = "waiting_call_outcome"


async def read_tickets(toolkit: Toolkit, results: Sequence[ToolResult]) -> list[ToolResult]:
    """The results, with each suspended one replaced by the current result of its ticket."""
    current = []
    for old in results:
        new = old
        if old.suspension and old.status == "suspended":
            try:
                new = attrs.evolve(await toolkit.result(old.suspension.ticket), call=old.call)
            except TicketError as error:
                raise TicketError(
                    "a ticket of this session is not in the store; restore it with the same scope, "
                    "on a toolkit with the same store=, before the ticket is pruned"
                ) from error
        current.append(new)
    return current


def settlements(before: Sequence[ToolResult], after: Sequence[ToolResult]) -> list[Event]:
    """An event for each result that has stopped waiting."""
    return [
        Event("result", call=new.call, result=new)
        for old, new in zip(before, after, strict=True)
        if old.status == "suspended" and new.status != "suspended"
    ]


def set_aside(history: History) -> None:
    """Move the open turn's suspended calls to `waiting`, and answer each with a notice."""
    tickets = {r.suspension.ticket for r in history.waiting if r.suspension}
    for position, result in enumerate(history.results):
        if result.status != "suspended" or result.suspension is None:
            continue
        if result.suspension.ticket not in tickets:
            tickets.add(result.suspension.ticket)
            history.waiting.append(result)
        history.results[position] = success(
            result.call,
            f"This call is waiting ({result.suspension.kind}), and has no result yet. Do not say "
            "that it is done, and do not repeat it. You will be given its outcome later.",
        )


def deliver_outcomes(history: History, toolkit: Toolkit) -> None:
    """Move the settled calls from `waiting` into the messages, in one step.

    A result needs a call right before it, and the real call has its notice. So each outcome
    answers a call that is written here, under a name that does not read as a second action.
    """
    settled = [result for result in history.waiting if result.status != "suspended"]
    if not settled:
        return
    name, outcomes = free_name(toolkit, _OUTCOME), []
    for position, result in enumerate(settled):
        about = {"tool": result.call.name, "arguments": parsed_arguments(result.call)}
        # Nine letters and digits is the one form of id that every provider accepts.
        id = digest(history.branch, len(history.messages), position)[:9]
        outcomes.append(attrs.evolve(result, call=ToolCall(name, about, id)))
    history.messages = [
        *with_calls(history.messages, [outcome.call for outcome in outcomes], history.dialect),
        *write_results(outcomes, history.dialect),
    ]
    history.waiting = [result for result in history.waiting if result.status == "suspended"]
    history.reopen()


async def find_equal(
    toolkit: Toolkit, calls: Sequence[ToolCall], waiting: Sequence[ToolResult]
) -> tuple[dict[int, ToolResult], dict[int, int]]:
    """Find the calls that equal one that waits, or an earlier one of their own turn.

    Returns:
        By position, the suspended result that a call shares; and the earlier call's position.
    """
    everything = [*(result.call for result in waiting), *calls]
    infos = [None if call.truncated else find_tool(toolkit, call.name) for call in everything]
    names = [info.name if info and info.active else None for info in infos]
    last_with: dict[str, int] = {}
    joined, repeats = {}, {}
    for index, (call, name) in enumerate(zip(everything, names, strict=True)):
        if name is None or names.count(name) == 1 or name not in names[len(waiting) :]:
            continue
        # A default such as a fresh UUID makes equal text validate differently, so both count.
        forms = [digest(name, "sent", parsed_arguments(call))]
        if (preview := await toolkit.preview(name, call.arguments)).error is None:
            forms.append(digest(name, "read", preview.arguments))
        earlier = max(last_with.get(form, -1) for form in forms)
        position = index - len(waiting)
        if position >= 0 and 0 <= earlier < len(waiting):
            joined[position] = attrs.evolve(waiting[earlier], call=call)
            continue
        if position >= 0 and earlier >= 0:
            repeats[position] = earlier - len(waiting)
        last_with |= dict.fromkeys(forms, index)
    return joined, repeats
