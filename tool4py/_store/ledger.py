"""Records in a store, as the event loop sees them.

Every change is a compare-and-swap on the record's version, so of any number of processes
that try the same change, one succeeds.
"""

import contextlib
import functools
import json
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from .._errors import DefinitionError, StoreError, TicketError
from .backend import FORMAT, Row, too_old
from .leases import Renewer
from .locations import open_store
from .operations import Operations, Patience
from .record_format import from_row, to_row
from .records import Moment, Record, RecordState, digest

if TYPE_CHECKING:
    from .store import Store

_T = TypeVar("_T")
Transition = Callable[[Record], Record]

LEASE_SECONDS = 20.0
_TICKET = re.compile("[0-9a-f]{32}")


class Ledger:
    """A store's records. The store in memory is made when it is first needed.

    Attributes:
        is_default: Whether no store was named.
        borrowed: By scope, the other stores in which this toolkit's calls have been recorded.
    """

    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self._store = None if location is None else open_store(location)
        self.is_default = location is None
        self.borrowed: dict[str, set[Any]] = {}
        self.start_afresh()
        _ledgers.add(self)

    def start_afresh(self) -> None:
        """Have no threads and no leases, as a forked child must: its parent's are not its own."""
        self._lock = threading.Lock()
        self._operations = Operations(inline=self.is_default)
        self._renewer = Renewer(lambda: LEASE_SECONDS / 5)

    @property
    def store(self) -> "Store":
        with self._lock:
            self._store = self._store or open_store(":memory:")
            return self._store

    @property
    def is_format_1(self) -> bool:
        """Whether the store had format 1 when it was last used."""
        return self._store is not None and self._store.database.format == 1

    def close(self) -> None:
        if self._store is not None:
            self._store.database.close()

    def shares_store_with(self, other: "Ledger") -> bool:
        if self.is_default or other.is_default:
            return self is other
        return self.store.database.location == other.store.database.location

    def require_format_2(self, feature: str) -> None:
        """Raise `DefinitionError` if the store has format 1. This may block."""
        if self.is_format_1 and self.store.read_format() < FORMAT:
            raise DefinitionError(too_old(self.store.database.name, feature))

    async def run(self, work: Callable[["Store"], _T]) -> _T:
        """Do some blocking work with the store."""
        return await self._operations.run(functools.partial(work, self.store))

    async def insert(self, record: Record) -> Record:
        """Add a record. If its key is taken, return the record that has the key."""
        while not await self._write(record, lambda store, row: store.insert(row)):
            if other := await self.by_key(record.scope, record.call.key):
                return other
        return record

    async def update(self, record: Record) -> Record | None:
        """Store a changed record, unless it has been changed, or has expired, since it was read."""
        changed = attrs.evolve(record, version=record.version + 1, age=0)
        return await self._write(changed, lambda store, row: store.replace(row))

    async def _write(self, record: Record, write: Callable[["Store", Row], bool]) -> Record | None:
        """Write a record. If the caller is cancelled, a claim or a new ticket is taken back."""
        store = self.store
        undo: Callable[[], object] | None = None
        if record.state is RecordState.RUNNING:
            undo = functools.partial(_release, store, record, give_back(record))
        elif record.version == 0:
            undo = functools.partial(_withdraw, store, [record])

        def work() -> Record | None:
            stamped = _stamped(store, record)
            return stamped if write(store, to_row(stamped)) else None

        return await self._operations.run(work, undo)

    async def by_key(self, scope: str, key: str | None) -> Record | None:
        row = await self.run(lambda store: store.by_key(json.dumps(scope), digest(key)))
        return from_row(row) if row else None

    async def read(self, scope: str | None, ticket: object) -> Record:
        """Read a record of one scope or of any, after ending it if its time or lease is over."""

        def work(store: "Store") -> Record:
            return current(store, row_of(store, scope, ticket))

        return await self.run(work)

    async def wait_for(self, scope: str, ticket: object) -> Record:
        """Read a record, and wait for as long as it is running."""
        import anyio

        pause = 0.002
        while (record := await self.read(scope, ticket)).state is RecordState.RUNNING:
            await anyio.sleep(pause)
            pause = min(pause * 2, 0.25)
        return record

    async def unsettled(self, scope: str) -> list[Record]:
        def work(store: "Store") -> list[Record]:
            store.expire()
            return [current(store, row) for row in store.unsettled(json.dumps(scope))]

        return await self.run(work)

    async def prune(self, age: float) -> int:
        def work(store: "Store") -> int:
            catch_up(store)
            return store.prune(age)

        return await self.run(work)

    async def release(self, held: Record, transition: Transition) -> Record:
        """End a run, even if the caller is cancelled. Return the record as it then stands."""
        work = functools.partial(_release, self.store, held, transition)
        return await self._operations.to_the_end(work)

    async def release_soon(self, held: Record, transition: Transition) -> None:
        """End the run of a caller that has been cancelled, and cannot wait for the store."""
        work = functools.partial(_release, self.store, held, transition)
        await self._operations.in_background(work)

    async def withdraw(self, records: Iterable[Record]) -> None:
        """End the tickets that a cancelled caller was never given."""
        await self._operations.in_background(functools.partial(_withdraw, self.store, records))

    def lease(self, record: Record) -> AbstractContextManager[None]:
        """Renew a record's lease for as long as a block runs."""
        return self._renewer.holding(self.store, record)


def is_safe_to_start(renewed_at: Moment) -> bool:
    """Whether a lease that was taken or renewed then is still far from its end."""
    return renewed_at.seconds_ago < max(LEASE_SECONDS / 4, 0.1)


def give_back(held: Record, reason: str | None = None) -> Transition:
    """The transition for a run whose tool has certainly not started."""
    return lambda record: record.give_back(held.kind, reason)


def row_of(store: "Store", scope: str | None, ticket: object) -> Row:
    name = ticket if isinstance(ticket, str) and _TICKET.fullmatch(ticket) else ""
    if row := store.by_ticket(None if scope is None else json.dumps(scope), name):
        return row
    raise TicketError("there is no such ticket" + ("" if scope is None else " in this scope"))


def current(store: "Store", row: Row) -> Record:
    """A row's record, once it is marked as expired or interrupted if that is due."""
    if row.is_overdue:
        store.expire()
        return from_row(row_of(store, None, row.ticket))
    record = from_row(row)
    if record.state is not RecordState.RUNNING or record.age < LEASE_SECONDS:
        return record
    return _update(store, record.interrupt()) or record


def catch_up(store: "Store") -> None:
    """Mark every record that has expired or lost its lease. No process does this by itself."""
    if store.may_be_behind(LEASE_SECONDS):
        store.expire()
        for row in store.running_since(LEASE_SECONDS):
            current(store, row)


def _stamped(store: "Store", record: Record) -> Record:
    # Format 1 keeps no times, but another process may have migrated the store since its last use.
    if record.needs_stamp and (store.database.format != 1 or store.read_format() != 1):
        return record.stamped(datetime.fromtimestamp(store.now(), UTC))
    return record


def _update(store: "Store", record: Record) -> Record | None:
    changed = _stamped(store, attrs.evolve(record, version=record.version + 1, age=0))
    return changed if store.replace(to_row(changed)) else None


def _release(store: "Store", held: Record, transition: Transition) -> Record:
    patience = Patience(LEASE_SECONDS)
    while True:
        try:
            record = from_row(row_of(store, held.scope, held.ticket))
            # A run that only seemed lost still has the best knowledge of the outcome.
            if record.owner == held.owner:
                changed = attrs.evolve(transition(record), owner=None)
            elif (late := transition(held).result) is None:
                return record
            else:
                changed = record.note_late_result(late)
                _log_late_result(record, late.status)
            if released := _update(store, changed):
                return released
        except StoreError:
            if not patience.seconds_left:
                raise
            time.sleep(0.25)


def _log_late_result(record: Record, status: str) -> None:
    import logging

    logging.getLogger("tool4py").warning(
        "The call to %r with the ticket %s ended with the status %r after its ticket had been "
        "settled or taken over, so its tool may have acted",
        record.tool,
        record.ticket,
        status,
    )


def _withdraw(store: "Store", records: Iterable[Record]) -> None:
    for record in records:
        # A repeat of its key would give the ticket again, and an unknown outcome must be seen to.
        if record.call.key is None and record.kind != "outcome_unknown":
            with contextlib.suppress(StoreError, TicketError):
                stored = from_row(row_of(store, record.scope, record.ticket))
                if stored.version == 0:
                    _cancel(store, stored)


def _cancel(store: "Store", record: Record) -> None:
    """End a waiting call, and the inner calls that it waits for."""
    is_open = record.state is RecordState.WAITING and record.kind != "outcome_unknown"
    if is_open and _update(store, record.cancel()):
        for ticket in record.inner_tickets:
            with contextlib.suppress(TicketError):
                _cancel(store, from_row(row_of(store, record.scope, ticket)))


_ledgers: "weakref.WeakSet[Ledger]" = weakref.WeakSet()


def _after_fork() -> None:
    for ledger in _ledgers:
        ledger.start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
