"""What makes sure that the call which runs is the one that the page showed."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any, Self

import attrs

from .. import (
    Hook,
    Ticket,
    TicketEvent,
    TicketQueue,
    ToolCall,
    ToolError,
    ToolInfo,
    Toolkit,
    dump_params,
)
from ..extend import redact
from ._schemas import Schema
from ._values import digest

_DECISIONS = ("approved", "denied", "resumed", "expired", "cancelled")


@attrs.frozen
class Fingerprint:
    """A ticket as a page showed it. Each form carries one, as text.

    Attributes:
        decisions: How many decisions its history had.
        status: The digest of its id, kind and state.
        data: The digest of its data.
    """

    decisions: int
    status: str
    data: str

    @classmethod
    def of(cls, ticket: Ticket) -> Self:
        status = digest([ticket.ticket, ticket.kind, ticket.state])
        return cls(len(_decisions(ticket)), status, digest(ticket.data))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what `str` wrote. Anything else gives one that matches no ticket."""
        with contextlib.suppress(ValueError):
            decisions, status, data = text.split(".")
            return cls(abs(int(decisions)), status, data)
        return cls(0, "", "")

    def __str__(self) -> str:
        return f"{self.decisions}.{self.status}.{self.data}"

    def next_decision(self, ticket: Ticket) -> TicketEvent | None:
        """The first decision that was made after the page was shown."""
        if ticket.history or Fingerprint.of(ticket) == self:
            return next(iter(_decisions(ticket)[self.decisions :]), None)
        # A store of format 1 keeps no history.
        if ticket.state == "denied":
            return TicketEvent("denied", by=ticket.decided_by)
        if digest([ticket.ticket, "approval", "waiting"]) != self.status:
            return TicketEvent("resumed") if ticket.state == "done" else None
        if ticket.approved_arguments is None:
            return None
        return TicketEvent("approved", by=ticket.decided_by, data=ticket.approved_arguments)


def _decisions(ticket: Ticket) -> list[TicketEvent]:
    return [event for event in ticket.history if event.action in _DECISIONS]


class SameTicket(Hook):
    """Refuses an approval if the ticket has changed by the time that the toolkit has read it."""

    def __init__(self, queue: TicketQueue, ticket: Ticket) -> None:
        self._queue = queue
        self._ticket = ticket
        self._is_checked = False

    @contextlib.asynccontextmanager
    async def around_call(self, call: ToolCall, /) -> AsyncIterator[None]:
        # A tool that is continued at once passes through here again, after the claim.
        if not self._is_checked:
            self._is_checked = True
            now = await self._queue.get(self._ticket.ticket)
            if Fingerprint.of(now) != Fingerprint.of(self._ticket):
                raise ToolError("The ticket has changed since it was shown.", code="unconfirmed")
        yield


class SameArguments(Hook):
    """The last hook of an edit. It refuses any arguments but those that the approver has seen.

    Attributes:
        unseen: The arguments that it refused.
    """

    def __init__(self, owner: Toolkit, tool: ToolInfo, seen: str) -> None:
        self._owner = owner
        self._tool = tool
        self._seen = seen
        self.unseen: dict[str, Any] | None = None

    async def before_call(self, call: ToolCall, params: Any, /) -> None:
        arguments = redact(self._owner, await self._visible(params, call.arguments))
        if digest(arguments) != self._seen:
            self.unseen = arguments
            raise ToolError("The approver has yet to confirm the final values.", code="unconfirmed")

    async def _visible(self, params: Any, typed: dict[str, Any]) -> dict[str, Any]:
        """The params without the host's own values, such as presets, which nobody may be shown."""
        values = params if isinstance(params, dict) else dump_params(params)
        schema = Schema.of(self._tool.parameters)
        known = {k: v for k, v in values.items() if k in schema.properties}
        for key in filter(schema.allows_key, values):
            if key in typed or (key not in known and await self._takes(typed, key, values[key])):
                known[key] = values[key]
        return known

    async def _takes(self, typed: dict[str, Any], key: str, value: object) -> bool:
        """Whether a call could have this key. It could have a hook's, and not a preset's."""
        fork = self._owner.fork()
        fork.activate(*filter(None, [self._tool.group]))
        preview = await fork.preview(self._tool.name, {**typed, key: value})
        return key in (preview.arguments or ())
