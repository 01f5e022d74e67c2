"""`Session`: one conversation, and the loop that carries it on."""

import contextlib
import copy
import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import attrs

from .. import DefinitionError, Image, Suspension, Text, TicketError, ToolCall, Toolkit
from ..extend import blocking, find_tool, fork_for_caller
from . import _history
from ._history import History, Status
from ._model import Emit, Event, Usage
from ._watcher import OnEvent, Watcher, emitter

if TYPE_CHECKING:
    from ._agent import Agent


@attrs.frozen(kw_only=True)
class Reply:
    """Where `Session.send` or `Session.resume` stopped.

    Attributes:
        text: What the model said last.
        pending: What a suspended session waits for.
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

    def __init__(self, *, _agent: "Agent", _toolkit: Toolkit) -> None:
        self._agent = _agent
        self._watcher = Watcher()
        self._busy = threading.Lock()
        self._history = History(_agent.model.dialect)
        self._copied = False
        self.toolkit = _toolkit.fork(hooks=[self._watcher])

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
        """Say something, and run the model's calls until it answers or has to stop.

        After an error or a cancellation the message stays in the history, and `resume` goes on.

        Args:
            on_event: A ``def`` or ``async def`` that is given each `Event`.

        Raises:
            DefinitionError: A ticket is not settled, or the session is running. Nothing is sent.
        """
        if not isinstance(text, str):
            raise DefinitionError(f"send() takes text, not {type(text).__name__}")
        images = list(images)
        if not all(isinstance(image, Image) for image in images):
            raise DefinitionError("images= takes Image objects, such as Image(path.read_bytes())")
        if not (text.strip() or images):
            raise DefinitionError("send() needs text or an image; to go on without, use resume()")
        content: list[Text | Image] = [Text(text), *images] if text.strip() else [*images]
        emit = emitter(on_event)
        with self._alone():
            await self._collect(emit)
            if self.pending:
                names = ", ".join(waiting.call.name for waiting in self.pending)
                raise DefinitionError(
                    f"the session is suspended on {names}; first settle or deny each of "
                    "session.pending on session.toolkit"
                )
            self._history.say(self._agent.model.user_message(content))
            return await self._loop(emit)

    async def resume(self, *, on_event: OnEvent | None = None) -> Reply:
        """Go on after a suspension, `max_steps`, an error or a cancellation.

        It settles nothing: while a ticket waits, the reply is ``suspended`` again.

        Raises:
            TicketError: The store or the scope is not the one that has the session's tickets.
        """
        emit = emitter(on_event)
        with self._alone():
            await self._collect(emit)
            return await self._loop(emit)

    def dump(self) -> str:
        """The conversation and its active groups as JSON text, for `Agent.restore`."""
        with self._alone():
            self._copied = True
            return _history.write(self._history, self.toolkit.active)

    def sub_session(self, waiting: Suspension) -> "Session":
        """The suspended sub-agent behind a ticket of the kind ``agent``.

        Carry it to its end, then give its text to ``toolkit.resume``.
        """
        info = find_tool(self.toolkit, waiting.call.name)
        agent = getattr(info and info.tool, "_agent", None)
        if waiting.kind != "agent" or agent is None:
            raise DefinitionError(f"this call to {waiting.call.name!r} is not a sub-agent's")
        session = Session(_agent=agent, _toolkit=fork_for_caller(agent.toolkit, self.toolkit))
        session._load(waiting.data["session"])
        return session

    def _load(self, saved: str | bytes) -> None:
        self._history, active = _history.read(saved, self._agent.model.dialect)
        self._copied = True
        self.toolkit.deactivate(*self.toolkit.active)
        for name in active:
            with contextlib.suppress(DefinitionError):  # The program no longer has it.
                self.toolkit.activate(name)

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise DefinitionError("the session is running; wait for its reply, or cancel it")
        try:
            yield
        finally:
            self._busy.release()

    async def _collect(self, emit: Emit) -> None:
        """Read what has come of the tickets."""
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
            self._history.answer()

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
        calls = self._keyed(completion.calls) if self._copied else completion.calls
        history.asking = completion.messages
        try:
            await self._watcher.run(toolkit, calls, emit, history.results)
        finally:
            history.answer()
        return completion.usage

    def _keyed(self, calls: list[ToolCall]) -> list[ToolCall]:
        """Let copies of a saved session act once between them. Each key costs a stored record."""
        keyed = []
        for call, key in zip(calls, self._history.keys(calls), strict=True):
            info = find_tool(self.toolkit, call.name)
            acts = info is not None and not (info.tool.read_only or info.tool.idempotent)
            keyed.append(attrs.evolve(call, key=key) if acts else call)
        return keyed


class BlockingSession:
    """Each method is that of `Session`. It and `on_event` run on the loop of ``toolkit.sync``."""

    def __init__(self, session: Session) -> None:
        self.send = blocking(session.toolkit, session.send)
        self.resume = blocking(session.toolkit, session.resume)
