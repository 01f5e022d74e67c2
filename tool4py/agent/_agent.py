"""`Agent`: a model with a toolkit."""

from collections.abc import Collection
from typing import Any

import attrs

from .. import DefinitionError, Tool, Toolkit
from ._model import Model
from ._session import Session
from ._session_format import read_session
from ._sub_agent import SubAgentTool


@attrs.frozen(eq=False)
class Agent:
    """A model with a toolkit. It holds no conversation, so one serves any number of sessions.

    Attributes:
        model: The model, such as `OpenAIChat` or `Anthropic`.
        toolkit: The tools. Each session gets a fork of it.
        instructions: The system prompt. The toolkit's own instructions follow it.
        max_steps: The most requests to the model in one `Session.send` or `Session.resume`.
        strict: Whether to send schemas for the provider's strict mode, as in `Toolkit.schemas`.

    Raises:
        DefinitionError: `model` or `toolkit` is of the wrong type, or `max_steps` is below 1.

    Example:
        >>> from tool4py import ToolCall, Toolkit, tool
        >>> from tool4py.agent import Agent
        >>> from tool4py.testing import ScriptedModel
        >>> @tool
        ... def add(a: int, b: int) -> int:
        ...     return a + b
        >>> model = ScriptedModel(ToolCall("add", {"a": 2, "b": 3}), "It is 5.")
        >>> Agent(model, Toolkit([add])).session().sync.send("What is 2 + 3?").text
        'It is 5.'
    """

    model: Model
    toolkit: Toolkit
    instructions: str = attrs.field(default="", kw_only=True)
    max_steps: int = attrs.field(default=20, kw_only=True)
    strict: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not hasattr(self.model, "complete"):
            raise DefinitionError(
                "Agent's first argument must be a model, such as OpenAIChat(name)"
            )
        if not isinstance(self.toolkit, Toolkit):
            raise DefinitionError(
                "Agent's second argument must be a Toolkit; pass Toolkit([tool, ...])"
            )
        if self.max_steps < 1:
            raise DefinitionError("max_steps must be at least 1")

    def session(self, *, context: Collection[object] = (), scope: str | None = None) -> Session:
        """Start a conversation.

        Args:
            context: Objects for injected fields. They take precedence over the toolkit's.
            scope: Whose tickets and keys the session's are. By default it has the toolkit's scope.

        Returns:
            An empty session, with its own fork of the toolkit.
        """
        return Session(_agent=self, _toolkit=self.toolkit.fork(context=context, scope=scope))

    def restore(
        self, saved: str | bytes, *, context: Collection[object] = (), scope: str | None = None
    ) -> Session:
        """Continue a saved conversation, in this process or another.

        A dump holds neither context nor scope, so pass them again. Copies in one scope share the
        results of equal calls, so give each user their own scope.

        Args:
            saved: The text that `Session.dump` returned.
            context: Objects for injected fields. They take precedence over the toolkit's.
            scope: Whose tickets and keys the session's are. By default it has the toolkit's scope.

        Returns:
            The session, with its messages, pending calls and active groups.

        Raises:
            DefinitionError: It is not a dump, or is of a newer version or another dialect.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.agent import Agent
            >>> from tool4py.testing import ScriptedModel
            >>> agent = Agent(ScriptedModel("Hello."), Toolkit())
            >>> session = agent.session(scope="ana")
            >>> reply = session.sync.send("Hi")
            >>> agent.restore(session.dump(), scope="ana").messages[-1]["content"]
            'Hello.'
        """
        toolkit = self.toolkit.fork(context=context, scope=scope)
        return Session(
            _agent=self, _toolkit=toolkit, _saved=read_session(saved, self.model.dialect)
        )

    def as_tool(self, name: str = "agent", description: str | None = None) -> Tool[Any]:
        """Make a tool that gives this agent a task, so that another agent can delegate to it.

        Each call starts a new session with the caller's context and scope. If that session
        suspends, so does the call: see `Session.sub_session`.

        Args:
            name: The tool's name.
            description: What the calling model reads to choose it.

        Returns:
            A tool that takes ``task`` and returns the agent's answer.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.agent import Agent
            >>> from tool4py.testing import ScriptedModel
            >>> poet = Agent(ScriptedModel("Roses are red."), Toolkit())
            >>> toolkit = Toolkit([poet.as_tool("poet", "Writes a poem.")])
            >>> toolkit.sync.call("poet", {"task": "Write about roses."}).text
            'Roses are red.'
        """
        return SubAgentTool(self, name, description)
