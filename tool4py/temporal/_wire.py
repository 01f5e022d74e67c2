"""What callers and workers say to each other. It is kept in Temporal's history.

The activities' names carry the version of these messages, so that a fleet can be upgraded one
machine at a time.
"""

import json
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from .._store.records import read_result, write_result
from .._tool.results import ToolCall, success
from .._toolkit.delegation import Answer, Waiting

DESCRIBE = "tool4py.describe.v1"
CALL = "tool4py.call.v1"
# Temporal refuses a payload over 2 MiB. The rest is room for its wrapping.
MAX_BYTES = 2_000_000


def pack(message: object) -> RawValue:
    # The SDK's own converter would sort the keys, and take six bytes for a Chinese character.
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
    data = text.encode(errors="backslashreplace")
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def size(packed: RawValue) -> int:
    return len(packed.payload.data)


def write_answer(answer: Answer) -> dict[str, Any]:
    outcome = answer.outcome
    if isinstance(outcome, Waiting):
        return {"waits_for": outcome.kind, "data": outcome.data, "asked": outcome.asked}
    result = write_result(outcome)
    if outcome.ok and outcome.text == success(outcome.call, outcome.data, []).text:
        del result["text"]  # It would halve the room for the data.
    return {"result": result, "interrupted": answer.interrupted, "undelivered": answer.undelivered}


def read_answer(message: dict[str, Any], call: ToolCall) -> Answer:
    if "waits_for" in message:
        return Answer(Waiting(message["waits_for"], message["data"], message["asked"]))
    result = message["result"]
    if "text" not in result:
        result["text"] = success(call, result["data"], []).text
    return Answer(read_result(result, call), message["interrupted"], message["undelivered"])
