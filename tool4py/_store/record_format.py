"""A record as a store's row. A change here is a new `backend.FORMAT`."""

import functools
import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import attrs
import jiter

from .._tool.results import ToolCall, ToolResult, register_echo
from .._tool.serialization import make_converter, register_format
from .backend import Row
from .history import Edit, TicketEvent
from .records import Record, RecordState, digest, status_of

if TYPE_CHECKING:
    from cattrs import Converter

_COLUMNS = ("ticket", "scope", "state", "version")
# Each attribute's key in a row's body, which is the same in both formats.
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
# The keys of a row's audit. An empty one is left out, and one that is not known is kept.
_AUDIT_KEYS = (
    "history",
    "expires_at",
    "edit",
    "route",
    "parent",
    "in_own_store",
    "inner_tickets",
    "continuation",
)


def to_row(record: Record) -> Row:
    body = _converter().unstructure(record)
    columns = {name: body.pop(name) for name in _COLUMNS}
    columns["scope"] = json.dumps(record.scope)
    audit = {name: value for name in _AUDIT_KEYS if (value := body.pop(name))}
    if record.continuation is not None:  # An empty one is still not the absence of one.
        audit["continuation"] = record.continuation
    key, status = record.call.key, record.status
    return Row(
        **columns,
        key=None if key is None else digest(key),
        body=json.dumps(body),
        audit=json.dumps({**record.unknown, **audit}) if audit or record.unknown else None,
        status=status,
        tool=status and json.dumps(record.tool),
        expires=record.expires_at.timestamp() if record.can_expire and record.expires_at else None,
        needs_format_2=bool(record.ttl or audit.keys() - {"history"}),
    )


def from_row(row: Row) -> Record:
    audit = _parse(row.audit) if row.audit else {}
    stored = _parse(row.body) | audit | {name: getattr(row, name) for name in _COLUMNS}
    stored["scope"] = _parse(row.scope)
    if stored["result"]:
        stored["result"]["call"] = stored["call"]
    record = _converter().structure(stored, Record)
    unknown = {key: audit[key] for key in audit if key not in _AUDIT_KEYS}
    # Only a running record's age matters, and a page of the queue is quicker without the copy.
    if unknown or record.state is RecordState.RUNNING:
        record = attrs.evolve(record, age=row.age, unknown=unknown)
    return record.expire() if record.state is RecordState.DONE and not record.result else record


def index_of(state: str, body: str) -> tuple[str, str] | None:
    """The status and the tool of a row of format 1, if it is a ticket's."""
    stored = _parse(body)
    status = status_of(RecordState(state), stored["kind"], stored["settled_by"] is not None)
    return (status, json.dumps(stored["tool"])) if status else None


def _parse(text: str) -> Any:
    try:
        return jiter.from_json(text.encode())
    except ValueError:  # It is quicker, but refuses a lone surrogate and very deep nesting.
        return json.loads(text)


def _write_result(result: ToolResult) -> dict[str, Any]:
    written = result.to_dict()
    del written["call"]  # The record has it, with its secrets redacted.
    if result.suspension is None:
        del written["suspension"]
    return written


def _read_time(at: float | None, _: object) -> datetime | None:
    return None if at is None else datetime.fromtimestamp(at, UTC)


@functools.cache
def _converter() -> "Converter":
    converter = make_converter()
    converter.register_structure_hook(str | None, lambda text, _: text)
    converter.register_unstructure_hook(datetime, datetime.timestamp)
    converter.register_structure_hook(datetime | None, _read_time)
    call_keys = {"name": "name", "arguments": "arguments", "id": "id", "key": "key"}
    register_format(converter, ToolCall, call_keys)
    register_echo(converter)
    converter.register_unstructure_hook(ToolResult, _write_result)
    converter.register_structure_hook(ToolResult, lambda stored, _: ToolResult.from_dict(stored))
    register_format(converter, TicketEvent, _same("action", "at", "by", "reason", "data"))
    register_format(converter, Edit, _same("sent", "requested", "data", "notice"))
    register_format(converter, Record, _same(*_COLUMNS, *_AUDIT_KEYS) | _BODY_KEYS)
    return converter


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}
