"""A stream of Bedrock's Converse API, as the events that boto3 gives."""

from collections.abc import Mapping

from ..accessors import as_json
from ..provider import Json
from .arguments import as_input, as_text
from .calls import CallList
from .deltas import finish, merge


class ResponseBuilder:
    """A Converse response, put together from its events."""

    def __init__(self) -> None:
        self._fields: Json = {}
        self._content: list[Json] = []
        self._open: dict[object, Json] = {}
        self._calls = CallList()
        self._reasons: list[str] = []

    def feed(self, chunk: object) -> bool:
        # An event is a dict with one key, which is its kind.
        events = as_json(chunk).items() if isinstance(chunk, Mapping) else ()
        return any(self._feed(kind, event) for kind, event in events if isinstance(event, dict))

    def _feed(self, kind: str, event: Json) -> bool:
        index = event.get("contentBlockIndex")
        event.pop("p", None)  # Random padding, which hides the event's length.
        if kind == "messageStart":
            # A gateway that retries begins again, and the new calls may replace the old.
            self._calls.ambiguous |= bool(self._calls.calls)
            self._reasons = []
        elif kind == "contentBlockStart":
            self._start_block(index, event.get("start") or {})
        elif kind == "contentBlockDelta":
            self._add_delta(index, event.get("delta") or {})
        elif kind in ("messageStop", "metadata"):
            if reason := event.pop("stopReason", None):
                self._reasons.append(str(reason))
            self._fields |= event
        elif kind.endswith("Exception"):
            self._reasons.append("error")
            self._fields["error"] = {"type": kind, **event}
        else:
            return kind == "contentBlockStop"
        return True

    def _start_block(self, index: object, block: Json) -> Json:
        self._content.append(block)
        self._open[index] = block
        if use := block.get("toolUse"):
            call = self._calls.begin(use, index, use.get("toolUseId"), use.get("name"))
            if given := use.pop("input", None):
                call.pieces.append(as_text(given))
        return block

    def _add_delta(self, index: object, delta: Json) -> None:
        if use := delta.pop("toolUse", None):
            if use.get("name"):
                self._start_block(index, {"toolUse": use})
            else:
                self._calls.add_arguments(index, as_text(use.get("input")))
        if not delta:
            return
        block = self._open.get(index)
        if block is None or "toolUse" in block:
            block = self._start_block(index, {})
        if "citation" in delta:
            delta["citations"] = [delta.pop("citation")]
        if "toolResult" in delta:
            delta["toolResult"] = {"content": delta["toolResult"]}
        merge(block, delta, ("text", "signature"))

    def response(self, saw_done_marker: bool) -> Json:
        calls = {id(call.block): call for call in self._calls.settle()}
        content = []
        for block in self._content:
            if call := calls.get(id(block.get("toolUse"))):
                content.append({"toolUse": {**call.block, "input": as_input(call.arguments)}})
            elif "toolUse" not in block:
                content += _as_blocks(finish(block))
        return {
            **self._fields,
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": self._calls.stop_reason(self._reasons, ended=False),
        }


def _as_blocks(deltas: Json) -> list[Json]:
    """The deltas of one index as blocks of a message, which have other shapes."""
    blocks: list[Json] = []
    if reasoning := deltas.pop("reasoningContent", None):
        readable = {"reasoningText": {"text": "", **reasoning}}
        blocks.append(
            {"reasoningContent": reasoning if "redactedContent" in reasoning else readable}
        )
    text = deltas.pop("text", "")
    if citations := deltas.pop("citations", None):
        blocks.append({"citationsContent": {"content": [{"text": text}], "citations": citations}})
    elif text.strip():  # The API refuses a blank text when it is sent back.
        blocks.append({"text": text})
    return [*blocks, *({kind: value} for kind, value in deltas.items())]
