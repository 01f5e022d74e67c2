"""A recorded call, and its form in a store's row. That form is versioned: see `stores.FORMAT`."""

import base64
import json
from typing import Any

import attrs

from .._errors import Problem
from .._params.dumping import dump
from .._tool.content import Audio, Block, File, Image, Text
from .._tool.results import Failure, Suspension, ToolCall, ToolResult, waiting
from .backend import Row

_BLOCKS: dict[str, Any] = {"text": Text, "image": Image, "audio": Audio, "file": File}


def digest(*values: object) -> str:
    """A name for JSON values, whatever the order of their keys."""
    import hashlib  # It loads OpenSSL, which most programs' start need not wait for.

    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


@attrs.frozen(kw_only=True)
class Record:
    """A call that has a ticket or a key.

    Attributes:
        state: ``waiting`` for the host; ``running`` under a lease; ``lapsed``, so that it may
            run again; or ``done``.
        kind: What it waits or last waited for.
        asked: The validated arguments before hooks.
        digest: That of the arguments after hooks, which is what an approval is of.
        asked_there: Like `asked`, on the worker that wanted the approval.
        approved_by: `None` until it is approved.
        settled_by: Who denied it.
        repeatable: Whether the tool said, when it last started, that it may run twice.
        owner: Names the run that holds the lease.
    """

    ticket: str
    scope: str
    state: str
    call: ToolCall
    tool: str
    asked: Any
    digest: str
    data: Any
    kind: str | None = None
    asked_there: Any = None
    approved_by: str | None = None
    settled_by: str | None = None
    repeatable: bool = False
    owner: str | None = None
    result: ToolResult | None = None
    version: int = 0
    age: float = 0

    @property
    def suspension(self) -> Suspension:
        return Suspension(self.ticket, self.kind or "", self.call, self.data)

    @property
    def outcome(self) -> ToolResult:
        return self.result or waiting(self.suspension)


_IN_BODY = (
    *("tool", "asked", "digest", "data", "kind", "asked_there"),
    *("approved_by", "settled_by", "repeatable", "owner"),
)


def to_row(record: Record) -> Row:
    body = {name: getattr(record, name) for name in _IN_BODY}
    body["call"] = _write_call(record.call)
    body["result"] = record.result and write_result(record.result)
    key = record.call.key
    return Row(
        ticket=record.ticket,
        scope=json.dumps(record.scope),
        key=None if key is None else digest(key),
        state=record.state,
        body=json.dumps(body),
        version=record.version,
    )


def from_row(row: Row) -> Record:
    body = json.loads(row.body)
    call = ToolCall(**body["call"])
    return Record(
        ticket=row.ticket,
        scope=json.loads(row.scope),
        state=row.state,
        call=call,
        result=body["result"] and read_result(body["result"], call),
        version=row.version,
        age=row.age,
        **{name: body[name] for name in _IN_BODY},
    )


def _write_call(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "arguments": call.arguments, "id": call.id, "key": call.key}


def write_result(result: ToolResult) -> dict[str, Any]:
    names = {cls: name for name, cls in _BLOCKS.items()}
    return {
        "status": result.status,
        "text": result.text,
        "data": dump(result.data),
        "repairs": result.repairs,
        "error": dump(result.error),
        "blocks": [{"type": names[type(block)], **dump(block)} for block in result._blocks],
    }


def read_result(saved: dict[str, Any], call: ToolCall) -> ToolResult:
    if error := saved["error"]:
        error = Failure(**{**error, "problems": [Problem(**each) for each in error["problems"]]})
    blocks = tuple(map(_read_block, saved["blocks"]))
    fields = {name: saved[name] for name in ("status", "text", "data", "repairs")}
    return ToolResult(call, **fields, error=error, _blocks=blocks)


def _read_block(saved: dict[str, Any]) -> Block:
    cls = _BLOCKS[saved.pop("type")]
    if "data" in saved:
        saved["data"] = base64.b64decode(saved["data"])
    block: Block = cls(**saved)
    return block
