"""`Agent`: a model with a toolkit."""

from collections.abc import Collection
from typing import Any

import attrs

from .. import (
    DefinitionError,
    Emitter,
    Suspend,
    Tool,
    ToolError,
    Toolkit,
    ToolParam,
    injected,
    param,
)
from ..extend import fork_for_caller
from ._model import Event, Model
from ._session import Session


@attrs.frozen(eq=False)
class Agent:
    """A model with a toolkit. It holds no conversation, so one serves any number of sessions.

    Attributes:
        instructions: The system prompt. The toolkit's own instructions follow it.
        max_steps: The most requests to the model in one `send` or `resume`.
        strict: As in `Toolkit.schemas`.
    """

    model: Model
    toolkit: Toolkit
    instructions: str = attrs.field(default="", kw_only=True)
    max_steps: int = attrs.field(default=20, kw_only=True)
    strict: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not hasattr(self.model, "complete"):
            raise DefinitionError("Agent takes a model first, such as OpenAIChat(name)")
        if not isinstance(self.toolkit, Toolkit):
            raise DefinitionError("Agent takes a Toolkit; put the tools in Toolkit([...])")
        if self.max_steps < 1:
            raise DefinitionError("max_steps must be at least 1")

    def session(self, *, context: Collection[object] = (), scope: str | None = None) -> Session:
        """Start a conversation, on a fork of the toolkit with this context and scope."""
        return Session(_agent=self, _toolkit=self.toolkit.fork(context=context, scope=scope))

    def restore(
        self, saved: str | bytes, *, context: Collection[object] = (), scope: str | None = None
    ) -> Session:
        """Take up a conversation from `Session.dump`, which holds neither context nor scope.

        Copies in one scope share the results of equal calls, so give each user their own scope.

        Raises:
            DefinitionError: It is not a dump, or is of a newer version or another dialect.
        """
        session = self.session(context=context, scope=scope)
        session._load(saved)
        return session

    def as_tool(self, name: str = "agent", description: str | None = None) -> Tool[Any]:
        """A tool that gives this agent a task, in a new session with the same context and scope.

        If that session suspends, so does the call: see `Session.sub_session`.

        Args:
            description: What the calling model reads to choose it.
        """
        return _AgentTool(self, name, description)


class _Task(ToolParam):
    task: str = param(description="What to do. The agent sees nothing else of this conversation.")
    caller: Toolkit = injected()
    progress: Emitter = injected()


class _AgentTool(Tool[_Task]):
    """Give a task to another agent, and get its answer."""

    def __init__(self, agent: Agent, name: str, description: str | None) -> None:
        self._agent = agent
        self.name = name
        if description is not None:
            self.description = description

    async def execute(self, params: _Task, /) -> str:
        def report(event: Event) -> None:
            if progress := event.progress:
                params.progress.emit(progress.message, done=progress.done, total=progress.total)
            elif event.kind == "tool_start" and event.call:
                params.progress.emit(f"Calling {event.call.name}")

        if not params.task.strip():
            raise ToolError("The task is empty.", suggestion="Say what the agent is to do.")
        session = Session(
            _agent=self._agent, _toolkit=fork_for_caller(self._agent.toolkit, params.caller)
        )
        reply = await session.send(params.task, on_event=report)
        if reply.status == "suspended":
            raise Suspend("agent", {"session": session.dump()})
        if reply.status == "max_steps":
            said = f"The agent ran out of steps, and may have done part of the task. {reply.text}"
            raise ToolError(said.strip(), code="max_steps")
        return reply.text
