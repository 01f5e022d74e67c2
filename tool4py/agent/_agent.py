"""`Agent`: a model with a toolkit."""

from collections.abc import Callable, Collection
from typing import Any, Literal

import attrs

from .. import DefinitionError, Tool, Toolkit
from ._loop import ChooseMessages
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
        name: The name of the tool that `as_tool` makes.
        description: The description of that tool.
        history: A ``def`` or ``async def`` that is given a copy of the messages before each
            request, and returns those to send. The session keeps them all. If it parts a call
            from its result, the request raises `DefinitionError`.
        on_suspend: What happens when a call waits for the host. With ``stop``, the reply is
            ``suspended``. With ``continue``, the model is told that the call waits, and gets its
            outcome at the first `Session.send` or `Session.resume` after the ticket is settled.

    Raises:
        DefinitionError: `model`, `toolkit` or `history` is of the wrong type, `max_steps` is
            below 1, or `on_suspend` is not one of its two values.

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
    name: str = attrs.field(default="agent", kw_only=True)
    description: str | None = attrs.field(default=None, kw_only=True)
    history: ChooseMessages | None = attrs.field(default=None, kw_only=True)
    on_suspend: Literal["stop", "continue"] = attrs.field(default="stop", kw_only=True)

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
        if self.history is not None and not callable(self.history):
            raise DefinitionError(
                "history= takes a function that chooses the messages to send; to continue a "
                "conversation, use restore()"
            )
        if self.on_suspend not in ("stop", "continue"):
            raise DefinitionError(
                f"on_suspend must be 'stop' or 'continue', not {self.on_suspend!r}"
            )

    def session(
        self,
        *,
        context: Collection[object] = (),
        scope: str | None = None,
        toolkit: Toolkit | None = None,
    ) -> Session:
        """Start a conversation.

        Args:
            context: Objects for injected fields. They take precedence over the toolkit's.
            scope: Whose tickets and keys the session's are. By default it has the toolkit's scope.
            toolkit: One user's fork, to use in place of the agent's toolkit.

        Returns:
            An empty session, with its own fork of the toolkit.

        Raises:
            DefinitionError: `toolkit` is not a `Toolkit`.
        """
        return Session(_agent=self, _toolkit=self._fork(toolkit, context, scope))

    def restore(
        self,
        saved: str | bytes,
        *,
        context: Collection[object] = (),
        scope: str | None = None,
        toolkit: Toolkit | None = None,
    ) -> Session:
        """Continue a saved conversation, in this process or another.

        A dump holds neither context nor scope, so pass them again. Copies in one scope share the
        results of equal calls, so give each user their own scope.

        Args:
            saved: The text that `Session.dump` returned.
            context: Objects for injected fields. They take precedence over the toolkit's.
            scope: Whose tickets and keys the session's are. By default it has the toolkit's scope.
            toolkit: The user's fork, to use in place of the agent's toolkit. It decides which
                locked groups are active. Without it the dump does, with a warning if that
                switches one on.

        Returns:
            The session, with its messages, pending calls and active groups.

        Raises:
            DefinitionError: It is not a dump, or is of a newer version or another dialect, or
                `toolkit` is not a `Toolkit`.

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
        return Session(
            _agent=self,
            _toolkit=self._fork(toolkit, context, scope),
            _saved=read_session(saved, self.model.dialect),
            _keep_locked=toolkit is not None,
        )

    def as_tool(
        self,
        name: str | None = None,
        description: str | None = None,
        *,
        toolkit_for: Callable[[Toolkit], Toolkit] | None = None,
    ) -> Tool[Any]:
        """Make a tool that gives this agent a task, so that another agent can delegate to it.

        Each call starts a new session with the caller's context and scope. If that session
        suspends, so does the call, which goes on when the session's tickets have been settled.

        Args:
            name: The tool's name. By default it is the agent's.
            description: What the calling model reads to choose it. By default it is the agent's.
            toolkit_for: A function that is given the calling fork, and returns this agent's
                toolkit for that call. That toolkit is used with its own context and scope.

        Returns:
            A tool that takes ``task`` and returns the agent's answer.

        Raises:
            DefinitionError: `toolkit_for` is not a function.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.agent import Agent
            >>> from tool4py.testing import ScriptedModel
            >>> poet = Agent(ScriptedModel("Roses are red."), Toolkit())
            >>> toolkit = Toolkit([poet.as_tool("poet", "Writes a poem.")])
            >>> toolkit.sync.call("poet", {"task": "Write about roses."}).text
            'Roses are red.'
        """
        if toolkit_for is not None and not callable(toolkit_for):
            raise DefinitionError(
                "toolkit_for= takes a function of the calling fork that returns a Toolkit"
            )
        name = self.name if name is None else name
        description = self.description if description is None else description
        return SubAgentTool(self, name, description, toolkit_for)

    def _fork(
        self, toolkit: Toolkit | None, context: Collection[object], scope: str | None
    ) -> Toolkit:
        if toolkit is not None and not isinstance(toolkit, Toolkit):
            raise DefinitionError(
                f"toolkit= takes a Toolkit, not {type(toolkit).__name__}; pass the user's fork"
            )
        return (self.toolkit if toolkit is None else toolkit).fork(context=context, scope=scope)
