"""`Session`: one conversation, and its loop of requests and calls."""

import contextlib
import copy
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import attrs

from .. import DefinitionError, Image, Suspension, Text, TicketError, ToolCall, Toolkit
from ..extend import blocking, find_tool, fork_for_caller
from ._call_tracker import CallTracker, OnEvent, as_emit
from ._history import History, Status
from ._model import Emit, Event, Model, Usage
from ._session_format import SavedSession, read_session, write_session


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


@attrs.frozen(kw_only=True)
class Reply:
    """The result of `Session.send` or `Session.resume`.

    Attributes:
        text: What the model said last.
        status: ``done`` if that is its final answer, ``suspended`` if a call waits for the host,
            or ``max_steps`` if the agent's limit on requests was reached.
        pending: The calls that a suspended session waits for.
        usage: The tokens of this `send` or `resume`.
    """

    text: str
    status: Status
    pending: list[Suspension]
    usage: Usage


class Session:
    """One conversation. Get it from `Agent.session` or `Agent.restore`.

    Attributes:
        toolkit: This conversation's fork. Settle its tickets and switch its groups here.
    """

    def __init__(
        self, *, _agent: AgentSettings, _toolkit: Toolkit, _saved: SavedSession | None = None
    ) -> None:
        self._agent = _agent
        self._tracker = CallTracker()
        self._running = threading.Lock()
        self._history = _saved.history if _saved else History(_agent.model.dialect)
        self._may_have_copies = _saved is not None
        self.toolkit = _toolkit.fork(hooks=[self._tracker])
        if _saved is not None:
            self._activate_only(_saved.active)

    @property
    def sync(self) -> "BlockingSession":
        """`send` and `resume`, blocking. They work inside a running event loop too."""
        return BlockingSession(self)

    @property
    def messages(self) -> list[Any]:
        """A copy of the history, in the provider's format. A suspended turn is not in it yet."""
        return copy.deepcopy(self._history.messages)

    @property
    def pending(self) -> list[Suspension]:
        """What the session waited for when it last stopped."""
        return self._history.pending

    @property
    def usage(self) -> Usage:
        """The tokens of the whole conversation."""
        return self._history.usage

    async def send(
        self, text: str, *, images: Iterable[Image] = (), on_event: OnEvent | None = None
    ) -> Reply:
        """Send a user message, and run the model's calls until it answers or has to stop.

        After an error or a cancellation the message stays in the history, and `resume` continues.

        Args:
            text: The message. It may be empty if there are images.
            images: Pictures to send with it.
            on_event: A ``def`` or ``async def`` that is given each `Event`.

        Returns:
            The reply. Its `status` says whether the model has finished.

        Raises:
            DefinitionError: The message is empty, a ticket is not settled, or the session is
                already running. Nothing is sent.
            TicketError: The store or the scope is not the one that has the session's tickets.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.agent import Agent
            >>> from tool4py.testing import ScriptedModel
            >>> session = Agent(ScriptedModel("Hello."), Toolkit()).session()
            >>> session.sync.send("Hi").text
            'Hello.'
        """
        if not isinstance(text, str):
            raise DefinitionError(f"send() takes text, not {type(text).__name__}")
        images = list(images)
        if not all(isinstance(image, Image) for image in images):
            raise DefinitionError("images= takes Image objects, such as Image(path.read_bytes())")
        if not (text.strip() or images):
            raise DefinitionError(
                "send() needs text or an image; to continue without one, call resume()"
            )
        content: list[Text | Image] = [Text(text), *images] if text.strip() else [*images]
        emit = as_emit(on_event)
        with self._exclusive():
            await self._collect_tickets(emit)
            if self.pending:
                names = ", ".join(waiting.call.name for waiting in self.pending)
                raise DefinitionError(
                    f"the session is suspended on {names}; first settle or deny each of "
                    "session.pending on session.toolkit"
                )
            self._history.add_user_message(self._agent.model.user_message(content))
            return await self._loop(emit)

    async def resume(self, *, on_event: OnEvent | None = None) -> Reply:
        """Continue after a suspension, `max_steps`, an error or a cancellation.

        Args:
            on_event: A ``def`` or ``async def`` that is given each `Event`.

        Returns:
            The reply. This method settles no ticket, so while one waits the reply is
            ``suspended`` again.

        Raises:
            DefinitionError: The session is already running.
            TicketError: The store or the scope is not the one that has the session's tickets.

        Example:
            >>> from tool4py import ToolCall, Toolkit, tool
            >>> from tool4py.agent import Agent
            >>> from tool4py.testing import ScriptedModel
            >>> @tool(requires_approval=True)
            ... def pay() -> str:
            ...     return "Paid."
            >>> session = Agent(ScriptedModel(ToolCall("pay"), "Done."), Toolkit([pay])).session()
            >>> [waiting] = session.sync.send("Pay the bill.").pending
            >>> session.toolkit.sync.approve(waiting.ticket).text
            'Paid.'
            >>> session.sync.resume().text
            'Done.'
        """
        emit = as_emit(on_event)
        with self._exclusive():
            await self._collect_tickets(emit)
            return await self._loop(emit)

    def dump(self) -> str:
        """Save the conversation and its active groups.

        Returns:
            JSON text for `Agent.restore`. It includes the tickets of any pending calls.

        Raises:
            DefinitionError: The session is running.
        """
        with self._exclusive():
            self._may_have_copies = True
            return write_session(SavedSession(self._history, self.toolkit.active))

    def sub_session(self, waiting: Suspension) -> "Session":
        """Restore the session of a sub-agent that has suspended.

        Run it to its end, then give its text to this session's ``toolkit.resume``.

        Args:
            waiting: One of `pending`, of the kind ``agent``.

        Returns:
            The sub-agent's session, with this one's context and scope.

        Raises:
            DefinitionError: The suspension is not a sub-agent's.
        """
        info = find_tool(self.toolkit, waiting.call.name)
        agent: AgentSettings | None = getattr(info and info.tool, "sub_agent", None)
        if waiting.kind != "agent" or agent is None:
            raise DefinitionError(
                f"the call to {waiting.call.name!r} is not a sub-agent's; "
                "pass sub_session() a suspension of the kind 'agent'"
            )
        saved = read_session(waiting.data["session"], agent.model.dialect)
        toolkit = fork_for_caller(agent.toolkit, self.toolkit)
        return Session(_agent=agent, _toolkit=toolkit, _saved=saved)

    def _activate_only(self, names: Iterable[str]) -> None:
        self.toolkit.deactivate(*self.toolkit.active)
        for name in names:
            with contextlib.suppress(DefinitionError):  # The program no longer has it.
                self.toolkit.activate(name)

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        if not self._running.acquire(blocking=False):
            raise DefinitionError("the session is running; wait for its reply, or cancel it")
        try:
            yield
        finally:
            self._running.release()

    async def _collect_tickets(self, emit: Emit) -> None:
        """Replace each suspended result with the current result of its ticket."""
        results = self._history.results
        try:
            for position, old in enumerate(results):
                if old.suspension and old.status == "suspended":
                    new = await self.toolkit.result(old.suspension.ticket)
                    results[position] = new = attrs.evolve(new, call=old.call)
                    if new.status != "suspended":
                        await emit(Event("result", call=old.call, result=new))
        except TicketError as error:
            raise TicketError(
                "a ticket of this session is not in the store; restore it with the same scope, "
                "on a toolkit with the same store=, before the ticket is pruned"
            ) from error
        finally:
            self._history.close_turn()

    async def _loop(self, emit: Emit) -> Reply:
        history, usage = self._history, Usage()
        for _ in range(self._agent.max_steps):
            if history.done or history.pending:
                break
            usage += await self._step(emit)
        return Reply(text=history.text, status=history.status, pending=history.pending, usage=usage)

    async def _step(self, emit: Emit) -> Usage:
        agent, history, toolkit = self._agent, self._history, self.toolkit
        instructions = "\n\n".join(filter(None, [agent.instructions, toolkit.instructions()]))
        tools = toolkit.schemas(history.dialect, strict=agent.strict)
        completion = await agent.model.complete(instructions, [*history.messages], tools, emit)
        history.text = completion.text
        history.usage += completion.usage
        history.steps += 1
        if not completion.calls:
            history.messages += completion.messages
            history.done = True
            return completion.usage
        calls = self._with_keys(completion.calls) if self._may_have_copies else completion.calls
        history.open_turn = completion.messages
        try:
            await self._tracker.run(toolkit, calls, emit, history.results)
        finally:
            history.close_turn()
        return completion.usage

    def _with_keys(self, calls: list[ToolCall]) -> list[ToolCall]:
        """Add keys, so that copies of a saved session make each call once between them.

        Each key costs a stored record, so a call that is safe to repeat gets none.
        """
        keyed = []
        for call, key in zip(calls, self._history.idempotency_keys(calls), strict=True):
            info = find_tool(self.toolkit, call.name)
            has_effect = info is not None and not (info.tool.read_only or info.tool.idempotent)
            keyed.append(attrs.evolve(call, key=key) if has_effect else call)
        return keyed


class BlockingSession:
    """Blocking forms of `Session`'s methods. `on_event` runs on the loop of ``toolkit.sync``."""

    def __init__(self, session: Session) -> None:
        self.send = blocking(session.toolkit, session.send)
        self.resume = blocking(session.toolkit, session.resume)
