"""Making a tool with ``parallel = False`` run alone, in a framework that starts all at once."""

import asyncio
import contextlib
import threading
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, wait


class Place:
    """One call's place among those of a response, which may be on any threads or loops."""

    def __init__(self, earlier: Sequence["Place"]) -> None:
        self._earlier = earlier
        self._ended: Future[None] = Future()
        self._lets_others_run: Future[None] = Future()
        for event in (self._ended, self._lets_others_run):
            event.set_running_or_notify_cancel()  # A waiter that is cancelled must not cancel it.

    async def wait(self, parallel: bool) -> None:
        """Wait until the call may start."""
        for event in self._events_to_wait_for(parallel):
            await asyncio.wrap_future(event)

    def wait_blocking(self, parallel: bool) -> None:
        """Block until the call may start."""
        wait(self._events_to_wait_for(parallel))

    def end(self) -> None:
        """Let the later calls start."""
        self._earlier = ()
        for event in (self._lets_others_run, self._ended):
            if not event.done():
                event.set_result(None)

    def _events_to_wait_for(self, parallel: bool) -> list[Future[None]]:
        if parallel:
            self._lets_others_run.set_result(None)
        events = [each._lets_others_run if parallel else each._ended for each in self._earlier]
        return [event for event in events if not event.done()]


class CallOrder:
    """The calls that are under way for each response, in the order that they arrived."""

    def __init__(self) -> None:
        self._places: dict[Hashable, list[Place]] = {}
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def place(self, response: Hashable) -> Iterator[Place]:
        """Hold the next place among a response's calls while the block runs."""
        with self._lock:
            places = self._places.setdefault(response, [])
            places.append(place := Place(list(places)))
        try:
            yield place
        finally:
            place.end()
            with self._lock:
                places.remove(place)
                if not places:
                    del self._places[response]
