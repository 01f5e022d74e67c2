"""The tool that `Agent.as_tool` makes."""

import contextlib
import logging
import traceback
from collections.abc import AsyncIterator, Callable
from typing import Any

from .. import (
    DefinitionError,
    Emitter,
    StoreError,
    TicketError,
    Tool,
    ToolError,
    Toolkit,
    ToolParam,
    injected,
    param,
)
from ..extend import Continuable, SuspendUntil, fork_for_caller, inner_fork, redact
from ._loop import AgentSettings
from ._model import Event
from ._reply import Reply
from ._session import Session
from ._session_format import read_session

_ENDED = "The agent that made it has ended."


class SubAgentParam(ToolParam):
    task: str = param(description="What to do. The agent sees nothing else of this conversation.")
    caller: Toolkit = injected()
    progress: Emitter = injected()


class SubAgentTool(Tool[SubAgentParam], Continuable):
    """Give a task to another agent, and get its answer."""

    def __init__(
        self,
        agent: AgentSettings,
        name: str,
        description: str | None,
        toolkit_for: Callable[[Toolkit], Toolkit] | None,
    ) -> None:
        # `Session.sub_session` looks for these two attributes.
        self.sub_agent = agent
        self.toolkit_for = toolkit_for
        self.name = name
        if description is not None:
            self.description = description

    def inner_toolkit(self, caller: Toolkit, /) -> Toolkit:
        if self.toolkit_for is None:
            return fork_for_caller(self.sub_agent.toolkit, caller)
        toolkit = self.toolkit_for(caller)
        if not isinstance(toolkit, Toolkit):
            raise DefinitionError(
                f"toolkit_for returned {type(toolkit).__name__}; make it a plain def that returns "
                "the sub-agent's Toolkit"
            )
        return toolkit

    async def execute(self, params: SubAgentParam, /) -> str:
        if not params.task.strip():
            raise ToolError("The task is empty.", suggestion="Say what the agent is to do.")
        session = Session(_agent=self.sub_agent, _toolkit=inner_fork(params.caller))
        async with _denying_if_lost(session):
            reply = await session.send(params.task, on_event=_as_progress(params.progress))
        return _answer(session, reply)

    async def continue_call(self, params: SubAgentParam, data: Any, /) -> str:
        try:
            session = Session(
                _agent=self.sub_agent,
                _toolkit=inner_fork(params.caller),
                _saved=read_session(data["session"], self.sub_agent.model.dialect),
                _keep_locked=self.toolkit_for is not None,
            )
            async with _denying_if_lost(session):
                reply = await session.resume(on_event=_as_progress(params.progress))
        except Exception as error:
            details = redact(params.caller, "".join(traceback.format_exception(error)))
            logging.getLogger("tool4py").error("The agent %r failed\n%s", self.name, details)
            raise ToolError(
                f"The agent failed with {type(error).__name__} after its waiting calls had been "
                "settled. Those may have run, so it may have done part of the task.",
                code="incomplete",
            ) from error
        return _answer(session, reply)


@contextlib.asynccontextmanager
async def _denying_if_lost(session: Session) -> AsyncIterator[None]:
    """A session that is cancelled or fails is lost, so no result of its calls could be used."""
    import anyio

    try:
        yield
    except BaseException as raised:
        if not isinstance(raised, GeneratorExit):
            with anyio.move_on_after(1, shield=True), contextlib.suppress(StoreError, TicketError):
                for waiting in session.pending:
                    if waiting.kind != "outcome_unknown":  # Somebody must still look into that.
                        await session.toolkit.deny(waiting.ticket, _ENDED)
        raise


def _as_progress(emitter: Emitter) -> Callable[[Event], None]:
    def report(event: Event) -> None:
        if progress := event.progress:
            emitter.emit(progress.message, done=progress.done, total=progress.total)
        elif event.kind == "tool_start" and event.call:
            emitter.emit(f"Calling {event.call.name}")

    return report


def _answer(session: Session, reply: Reply) -> str:
    if reply.status in ("max_steps", "incomplete"):
        raise ToolError(_describe_failure(reply), code=reply.status)
    # Also when the agent went on without them: its task is not finished.
    if tickets := [waiting.ticket for waiting in reply.pending]:
        raise SuspendUntil(tickets, "agent", {"session": session.dump(), "tickets": tickets})
    return reply.text


def _describe_failure(reply: Reply) -> str:
    waits = " Some of its calls still wait, and may yet run." if reply.pending else ""
    if reply.status == "max_steps":
        message = f"The agent ran out of steps, and may have done part of the task.{waits}"
        return f"{message} {reply.text}".strip()
    reason = f" (stop reason {reply.stop_reason!r})" if reply.stop_reason else ""
    said = f" Its unfinished answer was: {reply.text}" if reply.text.strip() else ""
    return (
        f"The agent's answer is incomplete{reason}. Its tools may have run, so it may have done "
        f"part of the task.{waits}{said}"
    )
