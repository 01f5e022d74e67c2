"""The tool that `Agent.as_tool` makes."""

from collections.abc import Callable

from .. import Emitter, Suspend, Tool, ToolError, Toolkit, ToolParam, injected, param
from ._loop import AgentSettings
from ._model import Event
from ._reply import Reply
from ._session import Session, sub_agent_toolkit


class SubAgentParam(ToolParam):
    task: str = param(description="What to do. The agent sees nothing else of this conversation.")
    caller: Toolkit = injected()
    progress: Emitter = injected()


class SubAgentTool(Tool[SubAgentParam]):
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

    async def execute(self, params: SubAgentParam, /) -> str:
        def report(event: Event) -> None:
            if progress := event.progress:
                params.progress.emit(progress.message, done=progress.done, total=progress.total)
            elif event.kind == "tool_start" and event.call:
                params.progress.emit(f"Calling {event.call.name}")

        if not params.task.strip():
            raise ToolError("The task is empty.", suggestion="Say what the agent is to do.")
        toolkit = sub_agent_toolkit(self.sub_agent, self.toolkit_for, params.caller)
        session = Session(_agent=self.sub_agent, _toolkit=toolkit)
        reply = await session.send(params.task, on_event=report)
        if reply.status in ("max_steps", "incomplete"):
            raise ToolError(_describe_failure(reply), code=reply.status)
        if reply.pending:  # Also when the agent went on without them: its task is not finished.
            raise Suspend("agent", {"session": session.dump()})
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
