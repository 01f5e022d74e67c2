"""The loop of requests and calls that takes a conversation from a message to a reply."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

import attrs

from .. import DefinitionError, Text, ToolCall, Toolkit, ToolResult
from ..extend import find_tool, is_good_stop
from ._call_tracker import CallTracker, not_started
from ._history import History
from ._model import Completion, Emit, Event, Model, Usage, is_first_step
from ._output import AnswerOffer, AnswerReader, Verdict
from ._pairing import check_chosen
from ._reply import Reply
from ._waiting import deliver_outcomes, find_equal, read_tickets, set_aside, settlements

ChooseMessages = Callable[[list[Any]], Sequence[Any] | Awaitable[Sequence[Any]]]


class AgentSettings(Protocol):
    """What a session reads of its `Agent`."""

    @property
    def model(self) -> Model: ...
    @property
    def toolkit(self) -> Toolkit: ...
    @property
    def instructions(self) -> str: ...
    @property
    def max_steps(self) -> int: ...
    @property
    def strict(self) -> bool: ...
    @property
    def history(self) -> ChooseMessages | None: ...
    @property
    def on_suspend(self) -> str: ...


class Loop:
    """Advances a history. Wherever it is interrupted, the history can be saved and resumed.

    Attributes:
        tracker: The hook that the session's toolkit must have.
        may_have_copies: Whether the session has been dumped or restored.
    """

    def __init__(self, agent: AgentSettings, history: History, may_have_copies: bool) -> None:
        self._agent = agent
        self._history = history
        self._reader: AnswerReader | None = None
        self._output: Any = None
        self.tracker = CallTracker()
        self.may_have_copies = may_have_copies

    async def begin_send(
        self, toolkit: Toolkit, content: Sequence[Any], reader: AnswerReader | None, emit: Emit
    ) -> list[Event]:
        """Read the tickets and add a user message. Return the events that are still to emit."""
        history = self._history
        message = self._agent.model.user_message(content)
        settled = await self._collect_tickets(toolkit)
        if history.is_suspended:
            for event in settled:
                await emit(event)
            names = ", ".join(waiting.call.name for waiting in history.pending)
            raise DefinitionError(
                f"the session is suspended on {names}; first settle or deny each of "
                "session.pending on session.toolkit"
            )
        history.add_user_message(message)
        self._reader, history.wants_output = reader, reader is not None
        return settled

    async def begin_resume(self, toolkit: Toolkit, reader: AnswerReader | None) -> list[Event]:
        """Read the tickets, and get ready to go on. Return the events that are still to emit."""
        history = self._history
        if reader is not None and not history.wants_output:
            raise DefinitionError(
                "the last message asked for no typed answer; give output= to send() first"
            )
        if reader is None and self._reader is None and history.wants_output:
            raise DefinitionError(
                "the last message asked for a typed answer, and a dump cannot hold its class; "
                "pass it again, as in resume(output=Triage)"
            )
        if reader is not None and history.answer is not None:
            result, value, _ = await reader.offer(toolkit).read(history.answer.call)
            if not result.ok:
                raise DefinitionError(
                    f"the session's answer does not fit {reader.output!r}; pass resume() the "
                    "output= that send() was given"
                )
            self._output = value
        self._reader = reader or self._reader
        history.retry_incomplete()
        return await self._collect_tickets(toolkit)

    async def run(self, toolkit: Toolkit, emit: Emit) -> Reply[Any]:
        """Make requests until the model has answered, or the session has to stop."""
        import anyio

        history, usage = self._history, Usage()
        for _ in range(self._agent.max_steps):
            if history.done or history.is_suspended or history.incomplete:
                break
            await anyio.lowlevel.checkpoint_if_cancelled()  # The calls may have been shielded.
            usage += await self._step(toolkit, emit)
        return Reply(
            text=history.text,
            status=history.status,
            pending=history.pending,
            usage=usage,
            stop_reason=history.stop_reason,
            output=None if history.answer is None else self._output,
        )

    async def _collect_tickets(self, toolkit: Toolkit) -> list[Event]:
        history = self._history
        before, count = [*history.waiting, *history.results], len(history.waiting)
        after = await read_tickets(toolkit, before)
        history.results = after[count:]
        if history.is_suspended and self._agent.on_suspend == "stop":
            # No outcome can follow an open turn, so they stay unread until it is closed.
            return settlements(before[count:], after[count:])
        history.waiting = after[:count]
        self._close_turn()
        deliver_outcomes(history, toolkit)
        return settlements(before, after)

    def _close_turn(self) -> None:
        if self._agent.on_suspend == "continue":
            set_aside(self._history)
        self._history.close_turn()

    async def _step(self, toolkit: Toolkit, emit: Emit) -> Usage:
        history = self._history
        offer = self._reader.offer(toolkit) if self._reader else None
        if offer and history.loose_end is not None:
            history.messages.append(self._agent.model.user_message([Text(offer.reminder)]))
            history.loose_end = None
        completion = await self._request(toolkit, offer, emit)
        history.count(completion)
        if completion.calls:
            await self._run_calls(toolkit, completion, offer, emit)
            return completion.usage
        history.messages += completion.messages
        if offer and offer.name in completion.text and is_good_stop(completion.stop_reason):
            history.incomplete = False  # The call that was left in the text is the answer's.
        history.done = not (offer or history.incomplete)
        history.loose_end = None if history.done else len(completion.messages)
        await emit(Event("usage", usage=completion.usage))
        return completion.usage

    async def _request(self, toolkit: Toolkit, offer: AnswerOffer | None, emit: Emit) -> Completion:
        agent, history = self._agent, self._history
        messages = [*history.messages]
        if agent.history is not None:
            chosen = agent.history(copy.deepcopy(messages))
            messages = check_chosen(await chosen if inspect.isawaitable(chosen) else chosen)
        parts = [agent.instructions, toolkit.instructions(), offer.instructions if offer else ""]
        tools = (offer.toolkit if offer else toolkit).schemas(history.dialect, strict=agent.strict)
        instructions = "\n\n".join(filter(None, parts))
        token = is_first_step.set(history.steps == 0)
        try:
            return await agent.model.complete(instructions, messages, tools, emit)
        finally:
            is_first_step.reset(token)

    async def _run_calls(
        self, toolkit: Toolkit, completion: Completion, offer: AnswerOffer | None, emit: Emit
    ) -> None:
        history, calls = self._history, completion.calls
        if completion.incomplete:  # A user's own model may have left them unmarked.
            calls = [attrs.evolve(call, truncated=True) for call in calls]
        if self.may_have_copies:
            calls = self._with_keys(toolkit, calls)
        history.open_turn, history.results = completion.messages, not_started(calls)
        try:
            await emit(Event("usage", usage=completion.usage))
            joined: dict[int, ToolResult] = {}
            repeats: dict[int, int] = {}
            if self._agent.on_suspend == "continue":
                joined, repeats = await find_equal(toolkit, calls, history.waiting)
            verdict = await offer.judge(calls) if offer else Verdict()
            if verdict.accepted is not None:
                history.answer, history.done, self._output = verdict.accepted, True, verdict.value
            decided = joined | verdict.results
            await self.tracker.run(toolkit, calls, emit, history.results, decided, repeats)
        finally:
            self._close_turn()

    def _with_keys(self, toolkit: Toolkit, calls: list[ToolCall]) -> list[ToolCall]:
        """Add keys, so that copies of a saved session make each call once between them.

        Each key costs a stored record, so a call that is safe to repeat gets none.
        """
        keyed = []
        for call, key in zip(calls, self._history.idempotency_keys(calls), strict=True):
            info = find_tool(toolkit, call.name)
            has_effect = info is not None and not (info.tool.read_only or info.tool.idempotent)
            keyed.append(attrs.evolve(call, key=key) if has_effect else call)
        return keyed
