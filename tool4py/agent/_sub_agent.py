"""The tool that `Agent.as_tool` makes."""

from .. import Emitter, Suspend, Tool, ToolError, Toolkit, ToolParam, injected, param
from ..extend import fork_for_caller
from ._model import Event
from ._session import AgentSettings, Session


class SubAgentParam(ToolParam):
    task: str = param(description="What to do. The agent sees nothing else of this conversation.")
    caller: Toolkit = injected()
    progress: Emitter = injected()


class SubAgentTool(Tool[SubAgentParam]):
    """Give a task to another agent, and get its answer."""

    def __init__(self, agent: AgentSettings, name: str, description: str | None) -> None:
        self.sub_agent = agent  # `Session.sub_session` looks for this attribute.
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
        session = Session(
            _agent=self.sub_agent, _toolkit=fork_for_caller(self.sub_agent.toolkit, params.caller)
        )
        reply = await session.send(params.task, on_event=report)
        if reply.status == "suspended":
            raise Suspend("agent", {"session": session.dump()})
        if reply.status == "max_steps":
            message = (
                f"The agent ran out of steps, and may have done part of the task. {reply.text}"
            )
            raise ToolError(message.strip(), code="max_steps")
        return reply.text
