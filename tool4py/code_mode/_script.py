"""Running a script to its end, or to a call that must wait."""

import contextlib
import logging
import os
import traceback
from collections.abc import AsyncIterator, Awaitable, Iterable
from typing import Any

import anyio
import attrs

from tool4py import Emitter, StoreError, Tool, ToolCall, ToolError, Toolkit, ToolResult
from tool4py.extend import (
    SuspendUntil,
    find_tool,
    inner_key,
    redact,
    results_for_keys,
    run_in_thread,
    success,
    ticket_for_key,
)

from ._sandbox import Answer, Finished, Limits, Request, Sandbox, too_many_calls
from ._state import ScriptState, pack, write_state
from ._values import TooLarge, as_json_value

MAX_SAVED = 16 * 1024 * 1024
_MAX_ARGUMENTS = 8 * 1024 * 1024
_PRINTED_SHOWN = 2000
_SECONDS_TO_END = 5
_ENDED = "The script that made this call has ended."
_CANNOT_WAIT = (
    "A script cannot wait for a call here: that needs a store of format 2, and a toolkit that is "
    "not a worker's. Call the tool directly."
)


class Calls:
    """A script's calls in the store, and the journal that is made of them."""

    def __init__(self, toolkit: Toolkit, state: ScriptState) -> None:
        self.toolkit = toolkit
        self.state = state
        self._prefix = inner_key(toolkit) or os.urandom(16).hex()
        self._tools: dict[str, Tool[Any] | None] = {}

    def key(self, number: int) -> str:
        return f"{self._prefix}/{number}"

    def tool(self, name: str) -> Tool[Any] | None:
        if name not in self._tools:  # Finding one copies its schemas.
            info = find_tool(self.toolkit, name)
            self._tools[name] = info.tool if info else None
        return self._tools[name]

    async def read(self, numbers: Iterable[int]) -> dict[int, ToolResult]:
        """How some calls stand. One that was refused before it could start is left out."""
        keys = {self.key(number): number for number in numbers}
        found = await results_for_keys(self.toolkit, keys) if keys else {}
        return {keys[key]: result for key, result in found.items()}

    async def note_stored(self, numbers: Iterable[int]) -> dict[int, ToolResult]:
        """Read some calls, and add them to the journal."""
        results = await self.read(numbers)
        for number, result in results.items():
            ticket = await ticket_for_key(self.toolkit, self.key(number))
            edit = ticket and ticket.approved_arguments
            is_edited = ticket and ticket.kind == "approval" and edit != ticket.data
            self.state.journal.add(result, self.tool(result.call.name), edit if is_edited else None)
        return results


class Script:
    """Makes the calls that a script asks for, and gives it their results."""

    def __init__(
        self,
        code: str,
        state: ScriptState,
        *,
        toolkit: Toolkit,
        sandbox: Sandbox,
        limits: Limits,
        progress: Emitter,
    ) -> None:
        self._code = code
        self._state = state
        self._toolkit = toolkit
        self._sandbox = sandbox
        self._limits = limits
        self._progress = progress
        self._calls = Calls(toolkit, state)

    async def run(self, first_step: Awaitable[list[Request] | Finished]) -> ToolResult:
        """Go on from a script's first step in this process.

        Raises:
            ToolError: It failed. The message lists the calls that had acted.
            SuspendUntil: It waits for some of its calls.
        """
        async with self._reporting():
            step = await first_step
            while not isinstance(step, Finished):
                if tickets := await self._call(step):
                    raise await self._suspension(tickets)
                step = await self._sandbox.resume(self._state.answers)
            return self._result(step)

    async def resume(self, results: dict[int, ToolResult]) -> list[Request] | Finished:
        """Give a loaded script the results, by number, of the calls that it waited for."""
        waited, self._state.waiting = self._state.waiting, {}
        for id, number in waited.items():
            if number not in results or results[number].suspension:
                raise ToolError(
                    "The script cannot go on, since the result of a call that it waited for is no "
                    "longer kept. That call may have acted.",
                    code="outcome_unknown",
                )
            self._state.answers[id] = _answer(results[number])
        return await self._sandbox.resume(self._state.answers)

    @contextlib.asynccontextmanager
    async def _reporting(self) -> AsyncIterator[None]:
        try:
            yield
        except (SuspendUntil, GeneratorExit):
            raise
        except BaseException as raised:
            await self._end_open_calls()
            if not isinstance(raised, Exception):
                raise
            error = raised if isinstance(raised, ToolError) else self._unexpected(raised)
            printed = self._sandbox.printed.rstrip()
            printed = "…" * (len(printed) > _PRINTED_SHOWN) + printed[-_PRINTED_SHOWN:]
            parts = [
                error.message,
                self._state.journal.report(),
                printed and f"It printed:\n{printed}",
            ]
            raise ToolError("\n".join(filter(None, parts)), code=error.code) from None

    async def _end_open_calls(self) -> None:
        """Deny the calls that wait, whose results nobody could use, and note the unfinished."""
        journal = self._state.journal
        with anyio.move_on_after(_SECONDS_TO_END, shield=True), contextlib.suppress(StoreError):
            for result in (await self._calls.read(self._state.waiting.values())).values():
                if result.suspension and result.status == "suspended":
                    result = await self._toolkit.deny(result.suspension.ticket, _ENDED)
                journal.add(result, self._calls.tool(result.call.name))
            return
        journal.unsure.append("the last ones that it awaited, since the store could not be read")

    def _unexpected(self, error: Exception) -> ToolError:
        details = redact(self._toolkit, "".join(traceback.format_exception(error)))
        logging.getLogger("tool4py").error("A script could not be run\n%s", details)
        message = f"The script was stopped by the host's {type(error).__name__}."
        return ToolError(message, code="internal_error")

    async def _call(self, requests: list[Request]) -> list[str]:
        """Run a batch, and put its answers in the state. Give the tickets of calls that wait."""
        state = self._state
        if state.calls + len(requests) > self._limits.max_calls:
            raise too_many_calls(self._limits)
        calls, state.answers = {}, {}
        for number, request in enumerate(requests, state.calls):
            try:
                calls[request.id] = self._as_call(request, number)
                state.waiting[request.id] = number
            except (TypeError, TooLarge) as error:
                message = f"{request.function} was not called: {error}"
                state.answers[request.id] = {"exc_type": "TypeError", "message": message}
                state.journal.has_refusal = True
        state.calls += len(requests)
        names = dict.fromkeys(call.name for call in calls.values())
        self._progress.emit(f"Calling {', '.join(names)}")
        results = dict(zip(calls, await self._toolkit.call_many(calls.values()), strict=True))
        for id, result in results.items():
            if result.ok:
                self._settle(id, result, has_started=True)
        await self._settle_failures({id: each for id, each in results.items() if each.error})
        waiting = (results[id].suspension for id in state.waiting)
        return [each.ticket for each in waiting if each]

    async def _settle_failures(self, failed: dict[int, ToolResult]) -> None:
        """The store knows which of them had started, and which were left with no outcome."""
        numbers = {id: self._state.waiting[id] for id in failed}
        stored, unknown = await self._calls.read(numbers.values()), None
        for id, result in failed.items():
            record = stored.get(numbers[id])
            self._settle(id, result, has_started=record is not None)
            if (
                record
                and record.suspension
                and not _is_repeatable(self._calls.tool(result.call.name))
            ):
                unknown = result
        if unknown is not None:
            # A script could catch the exception and try again, under a new key.
            message = f"The script was stopped, since {unknown.call.name} has no known outcome."
            raise ToolError(f"{message} {unknown.text}", code="outcome_unknown")

    def _settle(self, id: int, result: ToolResult, *, has_started: bool) -> None:
        del self._state.waiting[id]
        self._state.answers[id] = _answer(result)
        if has_started:
            self._state.journal.add(result, self._calls.tool(result.call.name))
        if result.error:
            self._state.journal.has_refusal = True

    def _as_call(self, request: Request, number: int) -> ToolCall:
        if (function := self._state.functions.get(request.function)) is None:
            raise TypeError("there is no such tool")
        if request.args:
            raise TypeError("give every argument by its keyword")
        arguments = function.arguments(as_json_value(request.kwargs, _MAX_ARGUMENTS))
        return ToolCall(function.tool, arguments, key=self._calls.key(number))

    async def _suspension(self, tickets: list[str]) -> SuspendUntil:
        if inner_key(self._toolkit) is None:
            raise ToolError(_CANNOT_WAIT, code="script_error")
        dump, state = await self._sandbox.dump(), self._state
        state.dump = await run_in_thread(lambda: pack(dump))
        if len(state.dump) > MAX_SAVED:
            raise ToolError(
                f"The script must wait, and holds more than the {MAX_SAVED:,} bytes that can be "
                "saved. Keep less data in its variables.",
                code="limit_exceeded",
            )
        state.printed, state.slept = self._sandbox.printed, self._sandbox.slept
        shown = {"code": self._code, "tickets": tickets}
        return SuspendUntil(tickets, "script", shown, state=write_state(state))

    def _result(self, finished: Finished) -> ToolResult:
        if finished.unawaited:
            names = ", ".join(dict.fromkeys(finished.unawaited))
            verb = "run" if self._state.functions.keys() >= {*finished.unawaited} else "finish"
            message = (
                f"The script ended without awaiting a call to {names}, so that did not {verb}."
            )
            raise ToolError(message, code="script_error")
        printed = self._sandbox.printed.removesuffix("\n")
        try:
            value = as_json_value(finished.value, self._limits.max_output)
        except (TypeError, TooLarge) as error:
            code = "limit_exceeded" if isinstance(error, TooLarge) else "script_error"
            raise ToolError(f"The script's value cannot be returned: {error}.", code=code) from None
        result = success(ToolCall(""), (printed or None) if value is None else value)
        said = [printed, "" if value is None else result.text, self._state.journal.remarks()]
        silence = "printed nothing" if self._state.calls else "neither called a tool nor printed"
        text = "\n".join(filter(None, said)) or f"The script ended, and {silence}."
        return attrs.evolve(result, text=text)


def _answer(result: ToolResult) -> Answer:
    if result.ok:
        return {"return_value": result.data}
    return {"exc_type": "RuntimeError", "message": f"{result.call.name}: {result.text}"}


def _is_repeatable(tool: Tool[Any] | None) -> bool:
    return tool is not None and (tool.read_only or tool.idempotent)
