"""One script in a process of pydantic-monty's, stepped from a thread so that any loop can wait."""

import contextlib
import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar

import attrs

from tool4py import ToolError
from tool4py.extend import require, run_in_thread

from ._functions import RESERVED_PREFIX
from ._source import PRELUDE, untracked

_T = TypeVar("_T")

Answer = dict[str, Any]
"""What a call gives the script: ``return_value``, or ``exc_type`` and ``message``."""

MAX_SLEEP = 60
_PRELUDE_FILE = "<python-input-0>"


@attrs.frozen
class Limits:
    """Those of `RunCode`."""

    time_limit: float
    max_memory: int
    max_calls: int
    max_output: int


@attrs.frozen
class Request:
    """A call that the script awaits. Its values are as the script gave them."""

    id: int
    function: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@attrs.frozen
class Finished:
    """The end of a script.

    Attributes:
        unawaited: The functions of the calls that it made and did not wait for, its own included.
    """

    value: object
    unawaited: list[str]


class Sandbox:
    """A context manager whose end stops the script, whatever it is doing.

    A method raises `ToolError` if the script fails.

    Attributes:
        printed: What the script has printed, also before it was saved.
        slept: The seconds that it has slept.
    """

    def __init__(self, limits: Limits, printed: str = "", slept: float = 0) -> None:
        self._monty = require("pydantic_monty", "code-mode")
        self._limits = limits
        self._printed, self._length, self.slept = [printed], len(printed), slept
        self._session: Any = None
        self._snapshot: Any = None
        self._pid: int | None = None
        self._stack = contextlib.ExitStack()
        self._closed = threading.Event()
        self._busy = threading.Lock()

    @property
    def printed(self) -> str:
        return "".join(self._printed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        if self._busy.locked():
            self._kill()
        threading.Thread(target=self._close, daemon=True).start()

    async def check(self, code: str, stubs: str) -> list[dict[str, Any]]:
        """What the type checker says of some code, none of which is run."""

        def work() -> list[dict[str, Any]]:
            options = {"type_check": True, "type_check_stubs": stubs, "type_check_format": "json"}
            # The undefined name makes the check fail, so that the code is not started.
            try:
                step = self._open(**options).feed_start(f"{RESERVED_PREFIX}stop\n{code}")
                while getattr(step, "is_os_function", False):  # It asks for each import's stubs.
                    step = step.resume_auto()
            except self._monty.MontyTypingError as error:
                found = json.loads(error.display())
                for each in found:
                    each["location"]["row"] -= 1
                return [e for e in found if e["location"]["row"] and e["filename"] == "/main.py"]
            return []

        return await self._step(work)

    async def start(
        self, code: str, functions: Iterable[str], classes: Iterable[str]
    ) -> list[Request] | Finished:
        """Run a script up to the first calls that it waits for."""
        lines = [f"{name} = {RESERVED_PREFIX}function({name!r})" for name in functions]
        prelude = "\n".join([PRELUDE, *lines, *(f"{name} = dict" for name in classes)])

        def work() -> list[Request] | Finished:
            self._open().feed_run(prelude)
            return self._advance(self._session.feed_start(code, print_callback=self._print))

        return await self._step(work)

    async def resume(self, answers: Mapping[int, Answer]) -> list[Request] | Finished:
        """Answer all of the last requests, and run on."""
        return await self._step(lambda: self._advance(self._answered(self._snapshot, answers)))

    async def dump(self) -> bytes:
        """Save the script, which waits for its last requests."""
        return await self._step(lambda: bytes(self._snapshot.dump()))

    async def load(self, dump: bytes) -> None:
        """Take up a saved script, for `resume`."""

        def work() -> None:
            self._snapshot = self._open().load_snapshot(dump, print_callback=self._print)

        await self._step(work)

    async def _step(self, work: Callable[[], _T]) -> _T:
        def locked() -> _T:
            with self._busy:
                if self._closed.is_set():
                    raise ToolError("The script was stopped.")
                try:
                    return work()
                except self._monty.MontyError as error:
                    raise self._failure(error) from None

        return await run_in_thread(locked)

    def _open(self, **options: object) -> Any:
        """Start a process. It serves one session, so no script waits for another, or sees it."""
        self._pid = None
        self._stack.close()
        limits = {
            "max_feed_duration_secs": self._limits.time_limit,
            "max_memory": self._limits.max_memory,
            "max_suspensions": 10 * self._limits.max_calls + 10_000,
        }
        pool = self._monty.Monty(min_processes=0, request_timeout=self._limits.time_limit + 10)
        session = self._stack.enter_context(pool).checkout(
            limits=limits, os_policy={"sleep": "call_host"}, **options
        )
        self._session = self._stack.enter_context(session)
        self._pid = self._session.worker_pid
        if self._closed.is_set():
            raise ToolError("The script was stopped.")
        return self._session

    def _kill(self) -> None:
        """Nothing else stops a step before its time limit, not even an exception in a callback."""
        if self._pid is not None:
            with contextlib.suppress(OSError):
                os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _close(self) -> None:
        with self._busy, contextlib.suppress(self._monty.MontyError):
            self._stack.close()

    def _advance(self, step: Any) -> list[Request] | Finished:
        requests: list[Request] = []
        wake_at = 0.0
        while not isinstance(step, self._monty.MontyComplete):
            if isinstance(step, self._monty.FutureSnapshot):
                self._sleep_until(wake_at)
                if requests:
                    self._snapshot = step
                    return requests
                step = self._answered(step, {})
            elif isinstance(step, self._monty.NameLookupSnapshot):
                step = step.resume()
            elif not step.is_os_function:
                step = step.resume(self._note_call(step, requests))
            elif step.function_name == "asyncio.sleep":
                wake_at = max(wake_at, time.monotonic() + step.args[0])
                step = step.resume({"future": ...})
            elif step.function_name == "time.sleep":
                self._sleep_until(time.monotonic() + step.args[0])
                step = step.resume({"return_value": None})
            elif step.function_name == "import":
                step = step.resume_not_handled()
            else:
                message = "a script has no files, network or environment; use the tools"
                step = step.resume({"exc_type": "PermissionError", "message": message})
        self._check_printed()
        unawaited = self._session.feed_run(f"{RESERVED_PREFIX}unawaited")
        return Finished(step.output, [*map(str, unawaited), *(each.function for each in requests)])

    def _note_call(self, step: Any, requests: list[Request]) -> Answer:
        kinds = [type(each) for each in step.args]
        if step.function_name != f"{RESERVED_PREFIX}call" or kinds != [str, tuple, dict]:
            message = f"name {step.function_name!r} is not defined"
            return {"exc_type": "NameError", "message": message}
        requests.append(Request(step.call_id, *step.args))
        if len(requests) > self._limits.max_calls:
            raise too_many_calls(self._limits)
        return {"future": ...}

    def _answered(self, step: Any, answers: Mapping[int, Answer]) -> Any:
        """Whatever else the script waits for is a sleep, which is over.

        Tasks wake in the order of their answers. A failure or the end of a sleep may end the
        script, so the tasks whose calls succeeded go first.
        """
        slept: Answer = {"return_value": None}
        ids = sorted(
            step.pending_call_ids, key=lambda id: ("return_value" not in answers.get(id, ()), id)
        )
        return step.resume({id: answers.get(id, slept) for id in ids})

    def _sleep_until(self, moment: float) -> None:
        seconds = max(moment - time.monotonic(), 0)
        self.slept += seconds
        if self.slept > MAX_SLEEP:
            raise ToolError(f"A script may sleep for {MAX_SLEEP} s in all.", code="timeout")
        self._closed.wait(seconds)

    def _print(self, stream: str, text: str) -> None:
        room = self._limits.max_output - self._length
        self._length += len(text)
        self._printed.append(text[: max(room, 0)])
        if 0 <= room < len(text):
            self._kill()

    def _check_printed(self) -> None:
        if self._length > self._limits.max_output:
            raise ToolError(
                f"The script printed more than {self._limits.max_output:,} characters.",
                code="limit_exceeded",
            )

    def _failure(self, error: Any) -> ToolError:
        self._check_printed()
        cause, limits = error.exception(), self._limits
        is_limit = "limit exceeded" in str(cause)
        if getattr(error, "timed_out", False) or (is_limit and isinstance(cause, TimeoutError)):
            message = f"The script ran for more than its limit of {limits.time_limit:g} s."
            return ToolError(message, code="timeout")
        if is_limit and isinstance(cause, MemoryError):
            message = (
                f"The script needed more than its limit of {limits.max_memory:,} bytes of memory."
            )
            return ToolError(message, code="limit_exceeded")
        if not hasattr(error, "traceback"):
            return ToolError(f"The interpreter stopped: {error}", code="script_error")
        frames = [each for each in error.traceback() if each.filename != _PRELUDE_FILE][-3:]
        places = [
            f"  line {each.line}: {untracked(each.source_line or '').strip()[:200]}"
            for each in frames
        ]
        lines = [f"The script raised {error.display('type-msg')[:2000]}", *places]
        return ToolError("\n".join(lines), code="script_error")


def too_many_calls(limits: Limits) -> ToolError:
    return ToolError(
        f"A script may make at most {limits.max_calls:,} calls.", code="limit_exceeded"
    )
