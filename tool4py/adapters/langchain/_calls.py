"""Making one of LangChain's calls on the toolkit, which may pause the graph or resume it."""

import itertools
import uuid
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, TypeVar

import attrs
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Interrupt

from ... import Hook, Ticket, ToolCall, Toolkit
from ...extend import PassThrough, blocking, find_tool, redact, ticket_for_key
from .._bridge import Bridge, ProgressHook, Step, merge_switches
from .._decisions import Approve, Decision, Deny, Reply
from ._decisions import read_decision, write_request
from ._interrupts import NO_ANSWER, Checkpoint, Pause, interrupt_id
from ._messages import messages_in, notes_of, read_call, response_with, write_result
from ._start_order import under_way, wait_for_calls

_T = TypeVar("_T")

_NO_CHECKPOINTER = (
    "This call must wait for the host, but the graph has no checkpointer and so cannot pause."
)
_CHANGED = "The call was changed in the graph's state while it waited, so neither version was run."


def finish(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Run a coroutine that blocks and never waits, so that one body serves both kinds of run."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking run has awaited something")


def step_at(runtime: Runtime[Any], messages: Sequence[object], *context: object) -> Step:
    """Where a run is, given its messages so far."""
    info, notes = runtime.execution_info, [notes_of(message) for message in messages]
    noted = next((each["conversation"] for each in reversed(notes) if "conversation" in each), None)
    conversation = (info and info.thread_id) or noted or (info and info.checkpoint_id)
    return Step(
        source=runtime,
        conversation=str(conversation or uuid.uuid4()),
        context=[runtime.context, runtime, *context],
        switches=merge_switches(each.get("switches") for each in notes),
    )


@attrs.frozen
class Caller:
    """The bridge, for a run that awaits or for one that blocks."""

    bridge: Bridge
    is_async: bool

    async def toolkit(self, step: Step) -> Toolkit:
        """The fork for a step."""
        if self.is_async:
            return await self.bridge.toolkit(step)
        return self.bridge.toolkit_blocking(step)

    async def run(self, sent: Mapping[str, Any], runtime: ToolRuntime[Any, Any]) -> ToolMessage:
        """Make a call, or raise `Pause` if it must wait."""
        messages = messages_in(runtime.state)
        response = response_with(sent["id"], messages)
        info = runtime.execution_info
        # A response that we did not see has no id of ours, and its own may be repeated.
        response_id = notes_of(response).get("response") or (info and info.checkpoint_id)
        step = step_at(get_runtime(), messages, runtime)
        step = attrs.evolve(step, response=str(response_id or uuid.uuid4()))
        call, checkpoint = read_call(sent, response), Checkpoint(runtime, self.is_async)
        hooks = [PassThrough(GraphBubbleUp), ProgressHook(runtime.stream_writer)]

        with under_way(batch := (step.response, checkpoint.answered), call.id):
            earlier = await self._calls_to_follow(step, call, response, runtime)
            await wait_for_calls(batch, earlier, self.is_async)
            try:
                reply = await self._refuse_if_changed(step, call, response, checkpoint)
                reply = reply or await self._make_or_resume(step, call, checkpoint, hooks)
            except GraphInterrupt:
                await checkpoint.forget_answer()
                raise
        if reply.pause and not checkpoint.can_pause:
            reply = await self._call(step, call, decision=Deny(reason=_NO_CHECKPOINTER))
        if pause := reply.pause:
            await checkpoint.forget_answer()
            raise Pause([Interrupt(write_request(call, pause), self._id(step, call))])
        return write_result(reply)

    async def _calls_to_follow(
        self, step: Step, call: ToolCall, response: AIMessage | None, runtime: ToolRuntime[Any, Any]
    ) -> list[str | None]:
        """The ids of the earlier calls that must end first."""
        if response is None or len(response.tool_calls) == 1:
            return []
        toolkit, others = await self.toolkit(step), {each.name for each in runtime.tools}
        earlier = []
        for each in itertools.takewhile(lambda each: each["id"] != call.id, response.tool_calls):
            both = [find_tool(toolkit, name) for name in (each["name"], call.name)]
            if each["name"] not in others and not all(info and info.tool.parallel for info in both):
                earlier.append(each["id"])
        return earlier

    async def _refuse_if_changed(
        self, step: Step, call: ToolCall, response: AIMessage | None, checkpoint: Checkpoint
    ) -> Reply | None:
        """End a call that the host has edited in the state, since its ticket is for the old one."""
        saved = [(each["name"], each["args"]) for each in response.tool_calls] if response else []
        # Middleware that rewrites a call may do so differently on each run, which is not an edit.
        if not checkpoint.is_resuming or (call.name, call.arguments) not in saved:
            return None
        ticket = await self._ticket(step, call)
        if ticket is None or _is_recorded_as(await self.toolkit(step), call, ticket.call):
            return None
        if ticket.state == "waiting":
            return await self._call(step, call, decision=Deny(reason=_CHANGED))
        return await self._call(step, call)  # The toolkit refuses it as a `key_conflict`.

    async def _make_or_resume(
        self, step: Step, call: ToolCall, checkpoint: Checkpoint, hooks: list[Hook]
    ) -> Reply:
        shown = await checkpoint.shown()
        waiting = [each for each in map(_call_in, shown) if each is not None]
        waiting = [each for each in waiting if self._id(step, each) in {i.id for i in shown}]
        answer = checkpoint.answer(self._id(step, call), shown)
        if answer is not NO_ANSWER:
            decision = read_decision(answer, call)
            if isinstance(decision, str):
                return attrs.evolve(await self._call(step, call, resumed=True), problem=decision)
            return await self._call(step, call, decision=decision, hooks=hooks)
        if call.id in {each.id for each in waiting}:
            return await self._call(step, call, resumed=True, hooks=hooks)
        if waiting:
            # This call may have run before. A store that has lost a ticket has lost its key too.
            await self._call(step, waiting[0], resumed=True)
        approval = await self._interrupted_approval(step, call) if shown else None
        return await self._call(step, call, decision=approval, hooks=hooks)

    async def _interrupted_approval(self, step: Step, call: ToolCall) -> Decision | None:
        """The approval of a call that then stopped at its own ``interrupt()``."""
        ticket = await self._ticket(step, call)
        if ticket and [each.action for each in ticket.history[-2:]] == ["approved", "not_started"]:
            return Approve(by=ticket.decided_by or "")
        return None

    async def _ticket(self, step: Step, call: ToolCall) -> Ticket | None:
        toolkit, key = await self.toolkit(step), self.bridge.key(step, call)
        if self.is_async:
            return await ticket_for_key(toolkit, key)
        return blocking(toolkit, ticket_for_key)(toolkit, key)

    async def _call(self, step: Step, call: ToolCall, **options: Any) -> Reply:
        if self.is_async:
            return await self.bridge.call(step, call, **options)
        return self.bridge.call_blocking(step, call, **options)

    def _id(self, step: Step, call: ToolCall) -> str:
        return interrupt_id(self.bridge.key(step, call))


class ToolkitCall(BaseTool):
    """One call as a LangChain tool, so that later middleware, callbacks and traces all see it."""

    description: str = ""
    caller: Any
    runtime: Any
    sent: Any = None
    pause: Any = None  # What the latest run raised, if it must wait.

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        self.sent = input
        return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        self.sent = input
        return await super().ainvoke(input, config, **kwargs)

    def _run(self, /, *_: Any, **__: Any) -> Any:
        return finish(self._arun())

    async def _arun(self, /, *_: Any, **__: Any) -> Any:
        self.pause = None
        try:
            return await self.caller.run(self.sent, self.runtime)
        except Pause as pause:
            self.pause = pause
            raise


def _is_recorded_as(toolkit: Toolkit, call: ToolCall, recorded: ToolCall) -> bool:
    """The store keeps arguments without their secrets."""
    now, first = ((each.name, redact(toolkit, each.arguments)) for each in (call, recorded))
    return now == first


def _call_in(shown: Interrupt) -> ToolCall | None:
    match shown.value:
        case {"tool": str(name), "call_id": id}:
            return ToolCall(name, id=id)
    return None
