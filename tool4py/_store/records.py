"""A recorded call, and the transitions between its states."""

import enum
import json
import os
import time
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, Self, TypeVar

import attrs

from .._tool.results import Failure, Suspension, ToolCall, ToolResult, failure, waiting, with_notice
from .history import Action, Edit, TicketEvent, describe_changes

TicketState = Literal["waiting", "running", "done", "denied", "expired", "outcome_unknown"]

_R = TypeVar("_R", bound="Record")

_EXPIRED = Failure("expired", "Nobody approved this call in time, so it did not run.")
_CANCELLED = Failure("cancelled", "It was cancelled before its ticket had been handed over.")
_ARGUMENTS_AS_DATA = ("approval", "external", "outcome_unknown")


def digest(*values: object) -> str:
    """A hash of JSON values, whatever the order of their keys."""
    import hashlib  # It loads OpenSSL, which most programs' start need not wait for.

    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def new_ticket() -> str:
    return os.urandom(16).hex()


@attrs.frozen
class Moment:
    """A time by both of this machine's clocks: one stops while it sleeps, and one can be set."""

    _monotonic: float = attrs.field(factory=lambda: time.monotonic(), init=False)
    _wall: float = attrs.field(factory=lambda: time.time(), init=False)

    @property
    def seconds_ago(self) -> float:
        return max(time.monotonic() - self._monotonic, time.time() - self._wall)


class RecordState(enum.Enum):
    """Where a recorded call is. The values are what a store holds.

    ::

        WAITING ──claim──▶ RUNNING ──complete──▶ DONE
           ▲─────suspend─────┘ ▲ └──lapse──▶ LAPSED
                               └────claim──────┘

    The host's `Record.deny` and `Record.resume` lead from WAITING or LAPSED to DONE, and so does
    expiry from WAITING.
    """

    WAITING = "waiting"  # For the host.
    RUNNING = "running"  # Under a lease.
    LAPSED = "lapsed"  # It has no result, and may safely run again.
    DONE = "done"


def status_of(state: RecordState, kind: str | None, denied: bool) -> TicketState | None:
    """A call's state in the queue. One that has never waited is not in it."""
    if kind is None:
        return None
    if state is RecordState.DONE:
        return "denied" if denied else "done"
    if state is RecordState.RUNNING:
        return "running"
    return "outcome_unknown" if kind == "outcome_unknown" else "waiting"


@attrs.frozen(kw_only=True)
class Record:
    """A call that has a ticket or a key. Each transition returns the changed record.

    Attributes:
        kind: What it waits for, or last waited for.
        requested: The validated arguments, before hooks.
        digest: That of the arguments after hooks, which is what an approval covers.
        data: What the host is shown while it waits.
        requested_remotely: Like `requested`, on the worker that wanted the approval.
        approved_by: `None` until it is approved.
        settled_by: Who denied it.
        repeatable: Whether the tool said, when it last started, that it may run twice.
        owner: Identifies the run that holds the lease. It outlasts the lease, so that a run
            that only seemed lost can still record its result.
        claimed_at: When this process began to claim it. This is not stored.
        history: What has happened since it first waited. The store's clock gives each its time.
        ttl: The seconds that it may wait, until the store's clock makes `expires_at` of them.
        route: The names of the tools through which it was called, the outermost first.
        parent: The ticket of the call to the last of those.
        in_own_store: Whether the inner toolkit that made it names this store itself.
        inner_tickets: The tickets that it waits for, to be continued when they are settled.
        continuation: What its tool goes on from. It is not shown to the host.
        unknown: What a later release has stored with it.
    """

    ticket: str
    scope: str
    state: RecordState
    call: ToolCall
    tool: str
    requested: Any
    digest: str
    data: Any
    kind: str | None = None
    requested_remotely: Any = None
    approved_by: str | None = None
    settled_by: str | None = None
    repeatable: bool = False
    owner: str | None = None
    result: ToolResult | None = None
    version: int = 0
    age: float = 0
    claimed_at: Moment | None = None
    history: Sequence[TicketEvent] = ()
    ttl: float | None = None
    expires_at: datetime | None = None
    edit: Edit | None = None
    route: Sequence[str] = ()
    parent: str | None = None
    in_own_store: bool = False
    inner_tickets: Sequence[str] = ()
    continuation: Any = None
    unknown: Mapping[str, Any] = attrs.Factory(dict)

    def approve(self, by: str) -> Self:
        """Note an approval. The state stays, for the next transition to change."""
        first = by if self.approved_by is None else self.approved_by
        return attrs.evolve(self._noting("approved", by, data=self.data), approved_by=first)

    def change(self, sent: Any, requested: Any, digest: str, data: dict[str, Any]) -> Self:
        """Put an approver's arguments in the place of the request's, which are kept."""
        before = self.edit or self
        # A worker's `data` has its defaults, which an edit that is read here does not.
        is_remote = self.requested_remotely is not None
        changes = describe_changes(before.requested if is_remote else before.data, data)
        notice = changes and f"The approver changed the arguments of this call: {changes}."
        edit = Edit(sent, before.requested, before.data, notice)
        return attrs.evolve(
            self, requested=requested, digest=digest, data=data, requested_remotely=None, edit=edit
        )

    def postpone(self, by: str | None, reason: str) -> Self:
        """Note why an approval could not be carried out. The ticket waits on."""
        last = self.history[-1] if self.history else None
        is_repeat = last and (last.action, last.by, last.reason) == ("postponed", by, reason)
        kept = self.history[:-1] if is_repeat else self.history
        return attrs.evolve(self, history=[*kept, TicketEvent("postponed", None, by, reason)])

    def claim(self, *, repeatable: bool) -> Self:
        """Give the call to a new run."""
        return attrs.evolve(
            self._noting("continued") if self.inner_tickets else self,
            state=RecordState.RUNNING,
            owner=os.urandom(8).hex(),
            repeatable=repeatable,
            claimed_at=Moment(),
        )

    def suspend(
        self,
        kind: str,
        data: object,
        requested_remotely: object = None,
        *,
        ttl: float | None = None,
        inner_tickets: Sequence[str] = (),
        continuation: object = None,
    ) -> Self:
        """Wait for the host. Only a request for approval can expire."""
        action: Action = "interrupted" if kind == "outcome_unknown" else "suspended"
        event = TicketEvent("requested" if self.kind is None else action, data=kind)
        return attrs.evolve(
            self,
            history=[*self.history, event],
            state=RecordState.WAITING,
            kind=kind,
            data=data,
            requested_remotely=requested_remotely,
            ttl=ttl if kind == "approval" else None,
            inner_tickets=inner_tickets,
            continuation=continuation,
        )

    def complete(self, result: ToolResult) -> Self:
        """End with a result from the pipeline."""
        return _ended(self._noting("finished"), result)

    def deny(self, result: ToolResult, by: str, reason: str) -> Self:
        """End with the host's refusal, which no late run may overwrite."""
        ended = _ended(self._noting("denied", by, reason), result)
        return attrs.evolve(ended, settled_by=by, owner=None)

    def resume(self, result: ToolResult, by: str | None) -> Self:
        """End with the host's own result, which no late run may overwrite."""
        return attrs.evolve(_ended(self._noting("resumed", by), result), owner=None)

    def cancel(self) -> Self:
        """End a ticket that nobody was given."""
        return _ended(self._noting("cancelled"), failure(self.call, _CANCELLED))

    def expire(self) -> Self:
        """The record of a row that the store has ended, because its time had passed."""
        history = [*self.history, TicketEvent("expired", self.expires_at)]
        return _ended(attrs.evolve(self, history=history), failure(self.call, _EXPIRED))

    def detach(self) -> Self:
        """Wait for the host's own result, and no longer for the inner tickets."""
        return attrs.evolve(self, inner_tickets=())

    def give_back(self, kind: str | None, reason: str | None = None) -> Self:
        """Let a call whose tool has not started run again, as the kind that it was claimed in."""
        if not self.inner_tickets:
            given_back = self._noting("not_started", reason=reason)
            return attrs.evolve(given_back, state=RecordState.LAPSED, kind=kind)
        # Every read of its result tries again, so a try that did nothing is not kept.
        history = self.history[: -1 if self.history[-1].action == "continued" else None]
        due = attrs.evolve(self, state=RecordState.WAITING, kind=kind, history=history)
        return due.postpone(None, reason) if reason else due

    def interrupt(self) -> Self:
        """End a run that has no result. Unless it may be repeated, the host must look into it."""
        if self.repeatable:
            state = RecordState.WAITING if self.inner_tickets else RecordState.LAPSED
            return attrs.evolve(self._noting("interrupted"), state=state)
        return self.suspend(
            "outcome_unknown",
            self.data,
            self.requested_remotely,
            inner_tickets=self.inner_tickets,
            continuation=self.continuation,
        )

    def note_late_result(self, result: ToolResult) -> Self:
        """Keep the result of a run that had lost the record."""
        return self._noting("late_result", data=attrs.evolve(result, call=self.call).to_dict())

    def _noting(
        self, action: Action, by: str | None = None, reason: str | None = None, data: object = None
    ) -> Self:
        if self.kind is None:
            return self
        event = TicketEvent(action, None, by, reason, data)
        return attrs.evolve(self, history=[*self.history, event])

    @property
    def needs_stamp(self) -> bool:
        return bool(self.history) and self.history[-1].at is None

    def stamped(self, now: datetime) -> Self:
        """Give the new events their time, and a new request its expiry."""
        history = [event if event.at else attrs.evolve(event, at=now) for event in self.history]
        expires_at = now + timedelta(seconds=self.ttl) if self.ttl else self.expires_at
        return attrs.evolve(self, history=history, ttl=None, expires_at=expires_at)

    @property
    def can_expire(self) -> bool:
        """Whether it waits for approval, and its tool has certainly never started."""
        is_open = self.state in (RecordState.WAITING, RecordState.LAPSED)
        return is_open and self.kind == "approval" and not self.may_have_run

    @property
    def may_have_run(self) -> bool:
        """Whether a run that was approved has started, as far as the record can tell."""
        actions = [event.action for event in self.history]
        if self.approved_by is None:
            return False
        if "requested" not in actions:  # Format 1 did not keep the steps.
            return True
        return actions.count("approved") > actions.count("not_started") or "interrupted" in actions

    @property
    def call_to_run(self) -> ToolCall:
        """The call, with an approver's arguments if there are any."""
        return attrs.evolve(self.call, arguments=self.edit.sent) if self.edit else self.call

    @property
    def waits_for_inner_tickets(self) -> bool:
        is_interrupted = self.kind == "outcome_unknown"
        return self.state is RecordState.WAITING and bool(self.inner_tickets) and not is_interrupted

    @property
    def status(self) -> TicketState | None:
        if self.waits_for_inner_tickets:
            return "running"  # It is its inner calls that wait for somebody.
        if self.history and self.history[-1].action == "expired":
            return "expired"
        return status_of(self.state, self.kind, self.settled_by is not None)

    @property
    def approved_arguments(self) -> Any:
        """The arguments, after hooks, of the latest approval."""
        for event in reversed(self.history):
            if event.action == "approved":
                return event.data
        is_known = self.approved_by is not None and self.kind in _ARGUMENTS_AS_DATA
        return self.data if is_known else None

    @property
    def suspension(self) -> Suspension:
        return Suspension(self.ticket, self.kind or "", self.call, self.data)

    @property
    def current_result(self) -> ToolResult:
        """The stored result, or else one that says what the call waits for."""
        result = self.with_notice(self.result or waiting(self.suspension))
        if self.waits_for_inner_tickets and self.history[-1].action == "postponed":
            return with_notice(result, self.history[-1].reason or "")
        return result

    def with_notice(self, result: ToolResult) -> ToolResult:
        """A result of this call, with what the model must know of an edit."""
        if self.edit and self.edit.notice and self.status not in ("denied", "expired"):
            return with_notice(result, self.edit.notice)
        return result

    @property
    def key_for_tool(self) -> str:
        """The key that the tool may pass on. It reveals no ticket, and scopes never share one."""
        key = self.call.key
        if key is None:
            return digest(self.ticket)[:32]
        return digest(self.scope, key)[:32] if self.scope else key


def _ended(record: _R, result: ToolResult) -> _R:
    return attrs.evolve(record, state=RecordState.DONE, result=result, continuation=None)
