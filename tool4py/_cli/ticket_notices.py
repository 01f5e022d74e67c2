"""Telling the operator that a call waits, and which command settles it."""

import contextlib
import shlex
import sys

from .._errors import StoreError, TicketError
from .._store.ledger import Ledger
from .._store.records import Record, RecordState
from .._tool.results import ToolCall, ToolResult
from .._toolkit.hooks import Hook
from .._toolkit.toolkit import Toolkit, state_of
from .terminal import printable, without_passwords
from .ticket_targets import has_shared_store

_REMEMBERED = 10_000


def announce_tickets(toolkit: Toolkit, target: str) -> None:
    """Make a toolkit print a line on the standard error for each call that starts to wait."""
    # A fork would not see the tools that the program adds later.
    state = state_of(toolkit)
    announcer = _Announcer(state.ledger, target if has_shared_store(toolkit) else None)
    state.hooks = state.hooks.plus([announcer])


class _Announcer(Hook):
    def __init__(self, ledger: Ledger, target: str | None) -> None:
        self._ledger = ledger
        self._target = target
        self._announced: dict[str, None] = {}

    async def after_call(self, call: ToolCall, result: ToolResult, /) -> None:
        if result.suspension is None:
            return
        # The call's result must not depend on this line.
        with contextlib.suppress(StoreError, TicketError, OSError):
            for record in await open_records(self._ledger, result.suspension.ticket):
                if record.ticket not in self._announced:
                    self._announced[record.ticket] = None
                    if len(self._announced) > _REMEMBERED:
                        del self._announced[next(iter(self._announced))]
                    print(notice(record, self._target), file=sys.stderr, flush=True)


async def open_records(ledger: Ledger, ticket: str) -> list[Record]:
    """What somebody must settle for a call to go on: the call itself, or its inner calls."""
    record = await ledger.read(None, ticket)
    if record.waits_for_inner_tickets:
        return [
            each for inner in record.inner_tickets for each in await open_records(ledger, inner)
        ]
    return [record] if record.state in (RecordState.WAITING, RecordState.LAPSED) else []


def notice(record: Record, target: str | None, store: str | None = None) -> str:
    """One line on a waiting call. Without a target, its store is in memory."""
    is_approval = record.kind == "approval"
    waits = "waits for approval" if is_approval else f"waits for its result ({record.kind})"
    if target is None:
        step = (
            f"Its ticket {record.ticket} is in memory, where no command can settle it; "
            'serve a Toolkit(store="tickets.db")'
        )
    else:
        words = ["approve" if is_approval else "resume", target, record.ticket]
        words += [] if store is None else ["--store", store]
        words += [] if is_approval else ["--text", "RESULT"]
        step = f"To settle it: tool4py tickets {shlex.join(map(without_passwords, words))}"
    return printable(f"{record.tool} {waits}. {step}")
