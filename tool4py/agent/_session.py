"""`Session`: one conversation, as its host sees it."""

import contextlib
import copy
import functools
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any

from .. import Audio, DefinitionError, File, Image, Suspension, Text, Toolkit
from ..extend import blocking, find_tool, inner_fork
from ._call_tracker import OnEvent, as_emit
from ._groups import inactive_names, restore_groups
from ._history import History
from ._loop import AgentSettings, Loop
from ._model import Emit, Event, Usage, for_client
from ._output import AnswerReader
from ._reply import Output, OutputType, Reply
from ._session_format import SavedSession, read_session, write_session
from ._stream import EventStream, OpenStream

Block = Text | Image | File | Audio


class Session:
    """One conversation. Get it from `Agent.session` or `Agent.restore`.

    Attributes:
        toolkit: This conversation's fork. Settle its tickets and switch its groups here.
    """

    def __init__(
        self,
        *,
        _agent: AgentSettings,
        _toolkit: Toolkit,
        _saved: SavedSession | None = None,
        _keep_locked: bool = False,
    ) -> None:
        self._agent = _agent
        self._running = threading.Lock()
        self._history = _saved.history if _saved else History(_agent.model.dialect)
        self._loop = Loop(_agent, self._history, may_have_copies=_saved is not None)
        self._active_at_start = _toolkit.active
        self.toolkit = _toolkit.fork(hooks=[self._loop.tracker])
        if _saved is not None:
            restore_groups(self.toolkit, _saved, _keep_locked)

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
        self,
        text: str,
        *,
        attachments: Iterable[Block] = (),
        images: Iterable[Image] = (),
        output: OutputType[Output] = None,
        on_event: OnEvent | None = None,
    ) -> Reply[Output]:
        """Send a user message, and run the model's calls until it answers or has to stop.

        After an error or a cancellation the message stays in the history, and `resume` continues.

        Args:
            text: The message. It may be empty if there are attachments.
            attachments: `Text`, `Image`, `File` and `Audio` blocks to send after the text.
            images: Pictures to send. They come before `attachments`, which takes them too.
            output: The type of the answer: a class that can be a tool's parameters, or any type
                that can be a field, such as ``list[int]``. The answer is in `Reply.output`.
            on_event: A ``def`` or ``async def`` that is given each `Event`.

        Returns:
            The reply. Its `status` says whether the model has finished.

        Raises:
            DefinitionError: The message is empty, the model cannot take an attachment, `output`
                cannot be described, the session is suspended on a ticket that is not settled, or
                it is already running. Nothing is sent.
            TicketError: The store or the scope is not the one that has the session's tickets.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.agent import Agent
            >>> from tool4py.testing import ScriptedModel
            >>> session = Agent(ScriptedModel("Hello."), Toolkit()).session()
            >>> session.sync.send("Hi").text
            'Hello.'
        """
        content = _content(text, images, attachments)
        return await self._run(content, output, _without_usage(on_event))

    async def resume(
        self, *, output: OutputType[Output] = None, on_event: OnEvent | None = None
    ) -> Reply[Output]:
        """Continue after a reply that is not ``done``, a settled ticket, an error or a cancel.

        After an ``incomplete`` turn that made no call, that turn is dropped and asked for again.

        Args:
            output: The type that `send` was given. A dump cannot hold it, so a restored session
                must be given it again.
            on_event: A ``def`` or ``async def`` that is given each `Event`.

        Returns:
            The reply. This method settles no ticket, so while a suspended session waits the
            reply is ``suspended`` again.

        Raises:
            DefinitionError: The session is already running, or `output` is missing or is not
                the type that the last message asked for.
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
        return await self._run(None, output, _without_usage(on_event))

    def stream(
        self,
        text: str | None = None,
        *,
        attachments: Iterable[Block] = (),
        images: Iterable[Image] = (),
        output: OutputType[Output] = None,
        on_event: OnEvent | None = None,
    ) -> AbstractAsyncContextManager[EventStream[Output]]:
        """Do what `send` does, or with no message what `resume` does, and iterate over the events.

        The session waits at each event until the next one is asked for. Leaving the block early
        cancels the rest, and `resume` continues from there.

        Args:
            text: The message. Leave it out, and the attachments too, to resume.
            attachments: As in `send`.
            images: As in `send`.
            output: As in `send` and `resume`.
            on_event: As in `send`. It is given each event but ``usage``, before the loop is.

        Returns:
            An async context manager. Its value gives each `Event` to ``async for``, with a
            ``usage`` event after each request, and then has the `Reply` in ``reply``.

        Raises:
            DefinitionError: As in `send` and `resume`.
            TicketError: As in `send` and `resume`.

        Example:
            >>> import anyio
            >>> from tool4py import Toolkit
            >>> from tool4py.agent import Agent
            >>> from tool4py.testing import ScriptedModel
            >>> async def main():
            ...     session = Agent(ScriptedModel("Hello."), Toolkit()).session()
            ...     async with session.stream("Hi") as events:
            ...         print([event.kind async for event in events], events.reply.text)
            >>> anyio.run(main)
            ['text', 'usage'] Hello.
        """
        images, attachments = _listed(images, "images"), _listed(attachments, "attachments")
        content = None
        if text is not None or images or attachments:
            content = _content("" if text is None else text, images, attachments)
        run = functools.partial(self._run, content, output)
        return OpenStream(run, _without_usage(on_event))

    def dump(self) -> str:
        """Save the conversation, and which of its groups are active.

        Returns:
            JSON text for `Agent.restore`. It includes the tickets of any pending calls.

        Raises:
            DefinitionError: The session is running.
        """
        with self._exclusive():
            self._loop.may_have_copies = True
            inactive = inactive_names(self.toolkit, self._active_at_start)
            return write_session(SavedSession(self._history, self.toolkit.active, inactive))

    def sub_session(self, waiting: Suspension) -> "Session":
        """Restore the session of a sub-agent that has suspended, to carry it on by hand.

        Settle its tickets on its own toolkit, run it to its end, then give its text to this
        session's ``toolkit.resume``. Settling them on this session's toolkit does all of that.

        Args:
            waiting: One of `pending`, of the kind ``agent``.

        Returns:
            The sub-agent's session, with this one's context and scope, or on the toolkit that
            the ``toolkit_for`` of `Agent.as_tool` gives.

        Raises:
            DefinitionError: The suspension is not a sub-agent's.
        """
        info = find_tool(self.toolkit, waiting.call.name)
        tool = info and info.tool
        agent: AgentSettings | None = getattr(tool, "sub_agent", None)
        if waiting.kind != "agent" or agent is None:
            raise DefinitionError(
                f"the call to {waiting.call.name!r} is not a sub-agent's; "
                "pass sub_session() a suspension of the kind 'agent'"
            )
        return Session(
            _agent=agent,
            _toolkit=inner_fork(self.toolkit, waiting),
            _saved=read_session(waiting.data["session"], agent.model.dialect),
            _keep_locked=getattr(tool, "toolkit_for", None) is not None,
        )

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        if not self._running.acquire(blocking=False):
            raise DefinitionError("the session is running; wait for its reply, or cancel it")
        try:
            yield
        finally:
            self._running.release()

    async def _run(
        self,
        content: list[Block] | None,
        output: object,
        listener: Emit,
        on_start: Callable[[], Awaitable[None]] | None = None,
    ) -> Reply[Any]:
        """Send `content`, or resume if it is `None`. `on_start` is awaited once it is accepted."""

        async def emit(event: Event) -> None:
            await listener(for_client(event, self.toolkit))

        loop, toolkit = self._loop, self.toolkit
        with self._exclusive():
            reader = None if output is None else AnswerReader(output)
            if content is None:
                settled = await loop.begin_resume(toolkit, reader)
            else:
                settled = await loop.begin_send(toolkit, content, reader, emit)
            if on_start is not None:
                await on_start()
            for event in settled:
                await emit(event)
            return await loop.run(toolkit, emit)


class BlockingSession:
    """Blocking forms of `Session`'s methods. `on_event` runs on the loop of ``toolkit.sync``."""

    def __init__(self, session: Session) -> None:
        self.send = blocking(session.toolkit, session.send)
        self.resume = blocking(session.toolkit, session.resume)


def _without_usage(on_event: OnEvent | None) -> Emit:
    emit = as_emit(on_event)

    async def filtered(event: Event) -> None:
        if event.kind != "usage":
            await emit(event)

    return filtered


def _listed(blocks: Iterable[Any], keyword: str) -> list[Any]:
    if not isinstance(blocks, Iterable):
        raise DefinitionError(f"{keyword}= takes a list; pass a list: {keyword}=[block]")
    return list(blocks)


def _content(text: str, images: Iterable[Image], attachments: Iterable[Block]) -> list[Block]:
    """The blocks of a user message."""
    if not isinstance(text, str):
        raise DefinitionError(f"send() takes text, not {type(text).__name__}")
    images, attachments = _listed(images, "images"), _listed(attachments, "attachments")
    if not all(isinstance(image, Image) for image in images):
        raise DefinitionError("images= takes Image objects, such as Image(path.read_bytes())")
    if not all(isinstance(block, Block) for block in attachments):
        raise DefinitionError(
            "attachments= takes Text, Image, File and Audio objects, such as "
            "File(path.read_bytes(), 'application/pdf', path.name)"
        )
    blocks: list[Block] = [Text(text), *images, *attachments]
    if content := [b for b in blocks if not isinstance(b, Text) or b.text.strip()]:
        return content
    raise DefinitionError(
        "send() needs text or an attachment; to continue without one, call resume()"
    )
