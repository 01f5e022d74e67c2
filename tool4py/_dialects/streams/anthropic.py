"""A stream of Anthropic's Messages API."""

from ..accessors import as_json, get
from ..provider import Json
from .arguments import as_input, as_text
from .calls import CallList
from .deltas import finish, merge

_EVENTS = (
    "message_start",
    "content_block_start",
    "content_block_delta",
    "content_block_stop",
    "message_delta",
    "message_stop",
    "ping",
    "error",
)
_TEXTS = ("text", "thinking", "signature", "content", "connector_text")


class ResponseBuilder:
    """A message, put together from its events."""

    def __init__(self) -> None:
        self._message: Json = {"type": "message", "role": "assistant"}
        self._usage: Json = {}
        self._content: list[Json] = []
        self._open: dict[object, Json] = {}
        self._calls = CallList()
        self._reasons: list[str] = []
        self._ended = False

    def feed(self, chunk: object) -> bool:
        if get(chunk, "type") not in _EVENTS:
            return False
        event = as_json(chunk)
        index = event.get("index")
        match event["type"]:
            case "message_start":
                self._start(event.get("message") or {})
            case "content_block_start" if event.get("content_block"):
                self._start_block(index, event["content_block"])
            case "content_block_delta" if event.get("delta"):
                self._add_delta(index, event["delta"])
            case "content_block_stop":
                self._stop_block(index, bool(event.get("incomplete")))
            case "message_delta":
                more = {key: event[key] for key in event.keys() - {"type", "delta"}}
                self._update({**more, **(event.get("delta") or {})})
            case "message_stop":
                self._ended = True
            case "error":
                self._update({"stop_reason": "error", "error": event.get("error")})
        return True

    def _start(self, message: Json) -> None:
        # A gateway that retries begins again, and the new calls may replace the old or join them.
        self._calls.ambiguous |= bool(self._calls.calls)
        self._reasons, self._ended = [], False
        for index, block in enumerate(message.pop("content", None) or ()):
            self._start_block(index, block)
        if not self._content:
            message.pop("stop_reason", None)
        self._update(message)

    def _update(self, fields: Json) -> None:
        for name, count in (fields.pop("usage", None) or {}).items():
            if count or name not in self._usage:
                self._usage[name] = count
        if reason := fields.pop("stop_reason", None):
            self._reasons.append(str(reason))
        merge(self._message, fields)

    def _start_block(self, index: object, block: Json) -> None:
        self._content.append(block)
        self._open[index] = block
        if _is_call(block):
            call = self._calls.begin(block, index, block.get("id"), block.get("name"))
            if given := block.pop("input", None):
                call.pieces.append(as_text(given))

    def _add_delta(self, index: object, delta: Json) -> None:
        kind = str(delta.pop("type", ""))
        if "partial_json" in delta:
            self._calls.add_arguments(index, as_text(delta["partial_json"]))
            return
        block = self._open.get(index)
        if block is None or _is_call(block):
            block = {"type": "thinking" if kind == "signature_delta" else kind.rpartition("_")[0]}
            self._start_block(index, block)
        if "citation" in delta:
            delta["citations"] = [delta.pop("citation")]
        merge(block, delta, _TEXTS)

    def _stop_block(self, index: object, withdrawn: bool) -> None:
        block, call = self._open.get(index), self._calls.at(index)
        if call and call.block is block:
            call.closed = True
            if withdrawn:
                self._calls.forget(call)
        if withdrawn:
            self._content = [each for each in self._content if each is not block]

    def response(self, saw_done_marker: bool) -> Json:
        calls = {id(call.block): call for call in self._calls.settle()}
        content = []
        for block in self._content:
            if call := calls.get(id(block)):
                content.append({**block, "input": as_input(call.arguments)})
            elif not _is_call(block):
                content.append(finish(block))
        reason = self._calls.stop_reason(self._reasons, self._ended)
        return {**self._message, "content": content, "stop_reason": reason, "usage": self._usage}


def _is_call(block: Json) -> bool:
    """Whether a block is a call, to one of our tools or to one that the server runs."""
    return str(block.get("type")).endswith("tool_use")
