"""Keeping the model's order among calls that a graph starts, on threads or tasks, in any order."""

import asyncio
import concurrent.futures
import contextlib
import functools
import threading
import time
from collections.abc import Hashable, Iterable, Iterator

_Event = concurrent.futures.Future[None]

# An earlier call may never start, as when other middleware has answered it.
_SECONDS_TO_START = 0.5
_lock = threading.Lock()


@contextlib.contextmanager
def under_way(batch: Hashable, call_id: str | None) -> Iterator[None]:
    """Let the later calls of a batch know when this one starts and ends."""
    started, ended = _events(batch, call_id)
    _set(started)
    try:
        yield
    finally:
        _set(ended)


async def wait_for_calls(batch: Hashable, call_ids: Iterable[str | None], is_async: bool) -> None:
    """Wait until some calls of a batch have ended. In a blocking graph, this blocks."""
    deadline = time.monotonic() + _SECONDS_TO_START
    for call_id in call_ids:
        started, ended = _events(batch, call_id)
        if await _wait(started, max(deadline - time.monotonic(), 0), is_async):
            await _wait(ended, None, is_async)


async def _wait(event: _Event, seconds: float | None, is_async: bool) -> bool:
    if is_async:
        await asyncio.wait([asyncio.wrap_future(event)], timeout=seconds)
    else:
        concurrent.futures.wait([event], seconds)
    return event.done()


def _set(event: _Event) -> None:
    with contextlib.suppress(concurrent.futures.InvalidStateError):  # The call is made again.
        event.set_result(None)


def _events(batch: Hashable, call_id: str | None) -> tuple[_Event, _Event]:
    with _lock:
        return _cached_events(batch, call_id)


@functools.lru_cache(1024)
def _cached_events(batch: Hashable, call_id: str | None) -> tuple[_Event, _Event]:
    return _Event(), _Event()
