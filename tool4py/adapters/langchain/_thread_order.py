"""Keeping the model's order among calls that a blocking graph starts on threads, in any order."""

import contextlib
import functools
import threading
import time
from collections.abc import Hashable, Iterable, Iterator

# An earlier call may never start, as when other middleware has answered it.
_SECONDS_TO_START = 0.5
_lock = threading.Lock()


@contextlib.contextmanager
def after(batch: Hashable, call_id: str | None, earlier: Iterable[str | None]) -> Iterator[None]:
    """Run the block once some earlier calls of the same batch have ended."""
    with _lock:
        started, ended = _events(batch, call_id)
    started.set()
    try:
        deadline = time.monotonic() + _SECONDS_TO_START
        for each in earlier:
            with _lock:
                has_started, has_ended = _events(batch, each)
            if has_started.wait(deadline - time.monotonic()):
                has_ended.wait()
        yield
    finally:
        ended.set()


@functools.lru_cache(1024)
def _events(batch: Hashable, call_id: str | None) -> tuple[threading.Event, threading.Event]:
    return threading.Event(), threading.Event()
