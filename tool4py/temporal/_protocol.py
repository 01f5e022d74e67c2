"""What callers and workers say to each other. It is kept in Temporal's history.

The activities' names carry the version of these messages, so that a fleet can be upgraded one
machine at a time. The fields of the classes here are the messages' keys. A field with a default
is one that tool4py 0.1 neither sends nor reads.
"""

import json
from typing import Any

import attrs
import cattrs
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from .. import ToolCall, ToolResult
from ..extend import Completed, Interrupted, NotStarted, Outcome, Suspended, success
from ._patches import apply, diff

DESCRIBE = "tool4py.describe.v1"
CALL = "tool4py.call.v1"
COMPACT_CALL = "tool4py.call.v2"
"""An approved call whose approval holds patches. A worker of 0.1 would take them for values."""
HEARTBEATS_PER_TIMEOUT = 3

converter = cattrs.Converter(detailed_validation=False)


@attrs.frozen(kw_only=True)
class ContextField:
    """An injected field that a caller may fill. The two sides know a class by its name."""

    field: str
    classes: list[str]
    required: bool


@attrs.frozen(kw_only=True)
class ToolDescription:
    name: str
    description: str
    parameters: Any
    read_only: bool
    idempotent: bool
    parallel: bool
    progress: bool
    context: list[ContextField]
    approval_ttl: float | None = None


@attrs.frozen(kw_only=True)
class QueueDescription:
    """The reply to `DESCRIBE`. During an upgrade, other workers may differ from this one.

    Attributes:
        compact: Whether the worker takes `COMPACT_CALL`.
        heartbeat: The seconds that it would like to leave between heartbeats.
    """

    description: str
    guide: str
    tools: list[ToolDescription]
    compact: bool = False
    heartbeat: float = 0


@attrs.frozen
class ApprovalMessage:
    data: Any
    asked: Any


@attrs.frozen(kw_only=True)
class CallMessage:
    """The argument of `CALL`. A provider's id is passed on as it came, whatever its type.

    Attributes:
        compact: Whether the caller can read a compact reply, and send `COMPACT_CALL`.
    """

    tool: str
    arguments: Any
    id: Any
    key: str | None
    scope: str
    approval: ApprovalMessage | None
    context: dict[str, Any]
    progress: bool
    compact: bool = False


@attrs.frozen(kw_only=True)
class SuspendedReply:
    """If it is `compact`, its `data` and `asked` are patches."""

    waits_for: str
    data: Any
    asked: Any
    reports: list[Any]
    compact: bool = False


@attrs.frozen(kw_only=True)
class ResultReply:
    result: dict[str, Any]
    interrupted: bool
    undelivered: bool
    reports: list[Any]


CallReply = SuspendedReply | ResultReply
"""The reply to `CALL`, with the call's last progress reports."""


def pack(message: object) -> RawValue:
    # The SDK's own converter would sort the keys, and take six bytes for a Chinese character.
    text = json.dumps(converter.unstructure(message), ensure_ascii=False, separators=(",", ":"))
    data = text.encode(errors="backslashreplace")
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def pack_call(message: CallMessage, activity: str) -> RawValue:
    if activity == COMPACT_CALL and (approval := message.approval):
        patches = _as_patches(message.arguments, approval.data, approval.asked)
        message = attrs.evolve(message, approval=ApprovalMessage(*patches))
    return pack(message)


def read_call(request: dict[str, Any], activity: str) -> CallMessage:
    message = converter.structure(request, CallMessage)
    if activity == COMPACT_CALL and (approval := message.approval):
        values = _from_patches(message.arguments, approval.data, approval.asked)
        return attrs.evolve(message, approval=ApprovalMessage(*values))
    return message


def _as_patches(arguments: Any, data: Any, asked: Any) -> tuple[Any, Any]:
    """Defaults make `asked` of the arguments, and hooks make `data` of that."""
    return diff(arguments if asked is None else asked, data), diff(arguments, asked)


def _from_patches(arguments: Any, data: Any, asked: Any) -> tuple[Any, Any]:
    asked = apply(arguments, asked)
    return apply(arguments if asked is None else asked, data), asked


def reply_for(outcome: Outcome, message: CallMessage, reports: list[Any]) -> CallReply:
    if isinstance(outcome, Suspended):
        data, asked = outcome.data, outcome.requested
        if compact := message.compact and outcome.kind == "approval":
            data, asked = _as_patches(message.arguments, data, asked)
        return SuspendedReply(
            waits_for=outcome.kind, data=data, asked=asked, reports=reports, compact=compact
        )
    result = outcome.result
    written = result.to_dict()
    del written["call"], written["suspension"]
    if result.ok and result.text == success(result.call, result.data).text:
        del written["text"]  # It would halve the room for the data.
    return ResultReply(
        result=written,
        interrupted=isinstance(outcome, Interrupted),
        undelivered=isinstance(outcome, NotStarted),
        reports=reports,
    )


def outcome_of(reply: CallReply, call: ToolCall) -> Outcome:
    if isinstance(reply, SuspendedReply):
        data, asked = reply.data, reply.asked
        if reply.compact:
            data, asked = _from_patches(call.arguments, data, asked)
        return Suspended(reply.waits_for, data, asked)
    written = reply.result | {"call": {"name": call.name}}
    if "text" not in written:
        written["text"] = success(call, written["data"]).text
    result = ToolResult.from_dict(written)
    if reply.undelivered:
        return NotStarted(result)
    return Interrupted(result) if reply.interrupted else Completed(result)
