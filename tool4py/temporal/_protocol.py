"""What callers and workers say to each other. It is kept in Temporal's history.

The activities' names carry the version of these messages, so that a fleet can be upgraded one
machine at a time. The fields of the classes here are the messages' keys.
"""

import json
from typing import Any

import attrs
import cattrs
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from .. import ToolCall, ToolResult
from ..extend import Completed, Interrupted, NotStarted, Outcome, Suspended, success

DESCRIBE = "tool4py.describe.v1"
CALL = "tool4py.call.v1"
# Temporal refuses a payload over 2 MiB. The rest is room for its wrapping.
MAX_BYTES = 2_000_000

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


@attrs.frozen(kw_only=True)
class QueueDescription:
    """The reply to `DESCRIBE`."""

    description: str
    guide: str
    tools: list[ToolDescription]


@attrs.frozen
class ApprovalMessage:
    data: Any
    asked: Any


@attrs.frozen(kw_only=True)
class CallMessage:
    """The argument of `CALL`. A provider's id is passed on as it came, whatever its type."""

    tool: str
    arguments: Any
    id: Any
    key: str | None
    scope: str
    approval: ApprovalMessage | None
    context: dict[str, Any]
    progress: bool


@attrs.frozen(kw_only=True)
class SuspendedReply:
    waits_for: str
    data: Any
    asked: Any
    reports: list[Any]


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


def size(packed: RawValue) -> int:
    return len(packed.payload.data)


def reply_for(outcome: Outcome, reports: list[Any]) -> CallReply:
    if isinstance(outcome, Suspended):
        return SuspendedReply(
            waits_for=outcome.kind, data=outcome.data, asked=outcome.requested, reports=reports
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
        return Suspended(reply.waits_for, reply.data, reply.asked)
    written = reply.result | {"call": {"name": call.name}}
    if "text" not in written:
        written["text"] = success(call, written["data"]).text
    result = ToolResult.from_dict(written)
    if reply.undelivered:
        return NotStarted(result)
    return Interrupted(result) if reply.interrupted else Completed(result)
