"""Records in a store, and the leases on those that run.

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
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

import attrs

from .._concurrency.threads import ThreadLimiter
from .._errors import StoreError, TicketError
from .backend import Store
from .locations import open_store
from .records import Record, RecordState, from_row, to_row

_T = TypeVar("_T")

LEASE_SECONDS = 20.0
_TICKET = re.compile("[0-9a-f]{32}")


class Ledger:
    """The store, as the event loop sees it. The one in memory is made when first needed."""

    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self._store = None if location is None else open_store(location)
        self._threads = None if location is None else ThreadLimiter()
        self._lock = threading.Lock()
        self._leases: dict[str | None, Record] = {}
        self._renewer: threading.Thread | None = None

    async def insert(self, record: Record) -> Record:
        """Add a record. If its key is taken, return the record that has the key."""
        row = to_row(record)
        while not await self._write(record, lambda store: store.insert(row)):
            if other := await self._query(lambda store: store.by_key(row.scope, row.key or "")):
                return from_row(other)
        return record

    async def update(self, record: Record) -> Record | None:
        """Store a changed record, unless somebody else has changed it since it was read."""
        updated = attrs.evolve(record, version=record.version + 1, age=0)
        row = to_row(updated)
        return updated if await self._write(updated, lambda store: store.replace(row)) else None

    async def read(self, scope: str, ticket: object) -> Record:
        name = ticket if isinstance(ticket, str) and _TICKET.fullmatch(ticket) else ""
        if row := await self._query(lambda store: store.by_ticket(json.dumps(scope), name)):
            return from_row(row)
        raise TicketError("there is no such ticket in this scope")

    async def wait_for(self, scope: str, ticket: object) -> Record:
        """Read a record, and wait for as long as it is running."""
        import anyio

        pause = 0.002
        while True:
            record = await self._check_lease(await self.read(scope, ticket))
            if record.state is not RecordState.RUNNING:
                return record
            await anyio.sleep(pause)
            pause = min(pause * 2, 0.25)

    async def unsettled(self, scope: str) -> list[Record]:
        rows = await self._query(lambda store: store.unsettled(json.dumps(scope)))
        return [await self._check_lease(from_row(row)) for row in rows]

    async def prune(self, age: float) -> int:
        return await self._query(lambda store: store.prune(age))

    async def release(self, held: Record, transition: Callable[[Record], Record]) -> Record:
        """End a run. If the host or a rerun has taken the record over, return it as it is."""
        return await self.shielded(self._release(held, transition))

    async def _release(self, held: Record, transition: Callable[[Record], Record]) -> Record:
        import anyio

        deadline = time.monotonic() + LEASE_SECONDS
        while True:
            try:
                record = await self.read(held.scope, held.ticket)
                # A run that only seemed lost still has the best knowledge of the outcome.
                if record.owner != held.owner:
                    return record
                if released := await self.update(attrs.evolve(transition(record), owner=None)):
                    return released
            except StoreError:
                if time.monotonic() > deadline:
                    raise
                await anyio.sleep(0.25)

    @contextlib.contextmanager
    def lease(self, record: Record) -> Iterator[None]:
        """Renew a record's lease, on a thread: the tool may be blocking the event loop."""
        with self._lock:
            self._leases[record.owner] = record
            if self._renewer is None or not self._renewer.is_alive():
                self._renewer = threading.Thread(target=self._renew, name="tool4py", daemon=True)
                self._renewer.start()
        try:
            yield
        finally:
            with self._lock:
                del self._leases[record.owner]

    def _renew(self) -> None:
        while True:
            time.sleep(LEASE_SECONDS / 5)
            with self._lock:
                if not (records := list(self._leases.values())):
                    self._renewer = None
                    return
            store = self._open()
            for record in records:
                with contextlib.suppress(StoreError):
                    row = store.by_ticket(json.dumps(record.scope), record.ticket)
                    if (
                        row
                        and row.state == RecordState.RUNNING.value
                        and from_row(row).owner == record.owner
                    ):
                        store.replace(attrs.evolve(row, version=row.version + 1))

    async def _check_lease(self, record: Record) -> Record:
        """Mark a run as interrupted if its lease has expired."""
        if record.state is not RecordState.RUNNING or record.age < LEASE_SECONDS:
            return record
        return await self.update(record.interrupt()) or record

    async def _write(self, record: Record, write: Callable[[Store], bool]) -> bool:
        """Write a record. A claim is given back if the caller is cancelled meanwhile."""
        if record.state is not RecordState.RUNNING:
            return await self._query(write)
        import anyio.lowlevel

        try:
            written = await self.shielded(self._query(write))
            await anyio.lowlevel.checkpoint_if_cancelled()
        except anyio.get_cancelled_exc_class():
            # The tool has not started, so any tool may run again.
            with contextlib.suppress(StoreError, TicketError):
                await self.release(record, Record.lapse)
            raise
        return written

    async def shielded(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Put off the caller's cancellation until the work is done."""
        import anyio
        import sniffio

        if self._threads is None or sniffio.current_async_library() != "asyncio":
            with anyio.CancelScope(shield=True):
                answer = await work
            return answer
        import asyncio

        # Task.cancel(), and so asyncio.timeout(), goes through anyio's shield.
        task = asyncio.create_task(work)
        try:
            with anyio.CancelScope(shield=True):
                answer = await asyncio.shield(task)
        except asyncio.CancelledError:
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])
            raise
        return answer

    def _open(self) -> Store:
        with self._lock:
            self._store = self._store or open_store(":memory:")
            return self._store

    async def _query(self, query: Callable[[Store], _T]) -> _T:
        if self._threads is None:
            return query(self._open())
        answer: _T = await self._threads.run(functools.partial(query, self._open()))
        return answer
