"""Keeping the leases of running calls, on a thread: a tool may be blocking the event loop."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import attrs

from .._errors import StoreError
from .record_format import from_row
from .records import Record, RecordState

if TYPE_CHECKING:
    from .store import Store


class Renewer:
    """Renews the leases that this process holds."""

    def __init__(self, interval: Callable[[], float]) -> None:
        self._interval = interval
        self._lock = threading.Lock()
        self._held: dict[str | None, tuple[Store, Record]] = {}
        self._thread: threading.Thread | None = None

    @contextlib.contextmanager
    def holding(self, store: "Store", record: Record) -> Iterator[None]:
        with self._lock:
            self._held[record.owner] = store, record
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._renew, name="tool4py", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            self._held.pop(record.owner, None)

    def _renew(self) -> None:
        while True:
            time.sleep(self._interval())
            with self._lock:
                if not (held := list(self._held.values())):
                    self._thread = None
                    return
            for store, record in held:
                with contextlib.suppress(StoreError):
                    renew(store, record)


def renew(store: "Store", held: Record) -> bool:
    """Renew a run's lease, and say whether it still had it."""
    while True:
        row = store.by_ticket(json.dumps(held.scope), held.ticket)
        if not row or row.state != RecordState.RUNNING.value or from_row(row).owner != held.owner:
            return False
        if store.replace(attrs.evolve(row, version=row.version + 1)):
            return True
