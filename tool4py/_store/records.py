"""A recorded call, the transitions between its states, and its form in a store's row."""

import enum
import functools
import json
import os
from typing import TYPE_CHECKING, Any, Self

import attrs

from .._tool.results import Suspension, ToolCall, ToolResult, register_echo, waiting
from .._tool.serialization import make_converter, register_format
from .backend import Row

if TYPE_CHECKING:
    from cattrs import Converter


def digest(*values: object) -> str:
    """A hash of JSON values, whatever the order of their keys."""
    import hashlib  # It loads OpenSSL, which most programs' start need not wait for.

    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


class RecordState(enum.Enum):
    """Where a recorded call is. The values are what a store holds.

    ::

        WAITING ──claim──▶ RUNNING ──complete──▶ DONE
           ▲─────suspend─────┘ ▲ └──lapse──▶ LAPSED
                               └────claim──────┘

    The host's `Record.settle` leads from WAITING or LAPSED to DONE.
    """

    WAITING = "waiting"  # For the host.
    RUNNING = "running"  # Under a lease.
    LAPSED = "lapsed"  # It has no result, and may safely run again.
    DONE = "done"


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

    def approve(self, by: str) -> Self:
        """Note the first approver. The state stays, for the next transition to change."""
        return self if self.approved_by is not None else attrs.evolve(self, approved_by=by)

    def claim(self, *, repeatable: bool) -> Self:
        """Give the call to a new run."""
        owner = os.urandom(8).hex()
        return attrs.evolve(self, state=RecordState.RUNNING, owner=owner, repeatable=repeatable)

    def suspend(self, kind: str, data: object, requested_remotely: object = None) -> Self:
        """Wait for the host."""
        return attrs.evolve(
            self,
            state=RecordState.WAITING,
            kind=kind,
            data=data,
            requested_remotely=requested_remotely,
        )

    def complete(self, result: ToolResult) -> Self:
        """End with a result from the pipeline."""
        return attrs.evolve(self, state=RecordState.DONE, result=result)

    def settle(self, result: ToolResult, by: str | None) -> Self:
        """End with the host's own result, which no late run may overwrite."""
        return attrs.evolve(self.complete(result), settled_by=by, owner=None)

    def lapse(self) -> Self:
        """Let the call run again."""
        return attrs.evolve(self, state=RecordState.LAPSED)

    def interrupt(self) -> Self:
        """End a run that has no result. Unless it may be repeated, the host must look into it."""
        if self.repeatable:
            return self.lapse()
        return self.suspend("outcome_unknown", self.data, self.requested_remotely)

    @property
    def suspension(self) -> Suspension:
        return Suspension(self.ticket, self.kind or "", self.call, self.data)

    @property
    def current_result(self) -> ToolResult:
        """The stored result, or else one that says what the call waits for."""
        return self.result or waiting(self.suspension)

    @property
    def key_for_tool(self) -> str:
        """The key that the tool may pass on. It reveals no ticket, and scopes never share one."""
        key = self.call.key
        if key is None:
            return digest(self.ticket)[:32]
        return digest(self.scope, key)[:32] if self.scope else key


_COLUMNS = ("ticket", "scope", "state", "version", "age")
# Each attribute's key in a row's body. A change here is a new `backend.FORMAT`.
_BODY_KEYS = {
    "tool": "tool",
    "requested": "asked",
    "digest": "digest",
    "data": "data",
    "kind": "kind",
    "requested_remotely": "asked_there",
    "approved_by": "approved_by",
    "settled_by": "settled_by",
    "repeatable": "repeatable",
    "owner": "owner",
    "call": "call",
    "result": "result",
}


def to_row(record: Record) -> Row:
    body = _converter().unstructure(record)
    columns = {name: body.pop(name) for name in _COLUMNS}
    columns["scope"] = json.dumps(record.scope)
    key = record.call.key
    return Row(**columns, key=None if key is None else digest(key), body=json.dumps(body))


def from_row(row: Row) -> Record:
    stored = json.loads(row.body) | {name: getattr(row, name) for name in _COLUMNS}
    stored["scope"] = json.loads(row.scope)
    if stored["result"]:
        stored["result"]["call"] = stored["call"]
    return _converter().structure(stored, Record)


def _write_result(result: ToolResult) -> dict[str, Any]:
    written = result.to_dict()
    del written["call"]  # The record has it, with its secrets redacted.
    if result.suspension is None:
        del written["suspension"]
    return written


@functools.cache
def _converter() -> "Converter":
    converter = make_converter()
    call_keys = {"name": "name", "arguments": "arguments", "id": "id", "key": "key"}
    register_format(converter, ToolCall, call_keys)
    register_echo(converter)
    converter.register_unstructure_hook(ToolResult, _write_result)
    converter.register_structure_hook(ToolResult, lambda stored, _: ToolResult.from_dict(stored))
    register_format(converter, Record, {name: name for name in _COLUMNS} | _BODY_KEYS)
    return converter
