"""A stream of OpenAI's Responses API, whose events give a call's arguments up to five times."""

from collections.abc import Sequence

from ..accessors import as_json, get
from ..provider import Json
from ..stop_reasons import AMBIGUOUS_STREAM, INCOMPLETE_STREAM
from .arguments import as_text, is_bare, is_object
from .calls import CallList, StreamedCall
from .deltas import join

_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.cancelled")
_UNDER_WAY = (None, "", "in_progress", "queued")


class ResponseBuilder:
    """A response, put together from its events."""

    def __init__(self) -> None:
        self._response: Json = {}
        self._ended = False
        self._items: list[Json] = []
        self._open: dict[object, Json] = {}
        self._texts: dict[object, list[str]] = {}
        self._calls = CallList()
        self._by_id: dict[object, list[StreamedCall]] = {}

    def feed(self, chunk: object) -> bool:
        kind, index = get(chunk, "type"), get(chunk, "output_index")
        if kind == "error" or (kind is None and get(chunk, "error")):
            error = as_json(get(chunk, "error") or chunk)
            self._response |= {"status": "failed", "error": error}
            self._ended = True
        elif kind == "response.output_text.delta":
            self._texts.setdefault(index, []).append(get(chunk, "delta") or "")
        elif kind == "response.function_call_arguments.delta":
            self._add_arguments(index, get(chunk, "item_id"), as_text(get(chunk, "delta")))
        elif kind == "response.function_call_arguments.done":
            self._add_copy(index, get(chunk, "item_id"), as_text(get(chunk, "arguments")))
        elif kind == "response.output_item.added" and get(chunk, "item"):
            self._add_item(index, as_json(get(chunk, "item")))
        elif kind == "response.output_item.done" and get(chunk, "item"):
            self._end_item(index, as_json(get(chunk, "item")))
        elif kind == "response.created" or kind in _ENDS:
            self._set_response(kind, as_json(get(chunk, "response")) or {})
        else:
            return isinstance(kind, str) and kind.startswith("response.")
        return True

    def _set_response(self, kind: str, response: Json) -> None:
        if kind == "response.created":
            # A gateway that retries begins again, and the new calls may replace the old.
            self._calls.ambiguous |= bool(self._calls.calls)
        elif response.get("status") in _UNDER_WAY or kind != "response.completed":
            response["status"] = kind.removeprefix("response.")
        if not (self._ended and self._response["status"] != "completed"):
            self._response, self._ended = response, kind in _ENDS

    def _add_item(self, index: object, item: Json) -> None:
        if _is_call(item):
            self._add_call(index, item)
        else:
            self._items.append(item)
            self._open[index] = item

    def _add_call(self, index: object, item: Json) -> StreamedCall:
        self._items.append(item)
        call = self._calls.begin(item, index, item.get("call_id"), item.get("name"))
        call.pieces.append(as_text(item.get("arguments")))
        for id in {item.get("id"), item.get("call_id")} - {None, ""}:
            self._by_id.setdefault(id, []).append(call)
        return call

    def _find(self, index: object, *ids: object) -> StreamedCall | None:
        """The call that an event is about. Servers may repeat an id or an index, or change one."""
        at_index = self._calls.at(index)
        for id in ids:
            if calls := self._by_id.get(id):
                return at_index if at_index in calls else calls[-1]
        return at_index

    def _add_arguments(self, index: object, id: object, piece: str) -> None:
        if call := self._find(index, id):
            call.pieces.append(piece)
        else:
            self._calls.add_arguments(index, piece)

    def _add_copy(self, index: object, id: object, arguments: str) -> None:
        if call := self._find(index, id):
            call.copies.append(arguments)
        else:
            self._calls.add_arguments(index, arguments)

    def _end_item(self, index: object, item: Json) -> None:
        if _is_call(item):
            call = self._find(index, item.get("call_id"), item.get("id"))
            if call is None or call.closed or not _is_same_call(call, index, item):
                # A gateway may end the last call under a new id and a new index.
                last = self._calls.at(None) if call is None else None
                is_open = last and not last.closed and last.name == item.get("name")
                call = last if last and is_open else self._add_call(index, item)
            self._close(call, item)
            return
        self._texts.pop(index, None)
        begun = self._open.pop(index, None)
        if begun and begun.get("type") == item.get("type"):
            begun.clear()
            begun.update(item)
        elif not (item.get("id") and item in self._items):
            self._items.append(item)

    def _close(self, call: StreamedCall, item: Json) -> None:
        name = item.get("name") or call.name
        self._calls.ambiguous |= not name.startswith(call.name)
        failed = call.closed and call.block.get("status") not in (*_UNDER_WAY, "completed")
        status = call.block["status"] if failed else item.get("status")
        if not call.block:
            self._items.append(call.block)
        call.block.update({key: value for key, value in item.items() if value}, status=status)
        call.name, call.id, call.closed = name, call.id or item.get("call_id"), True
        call.copies.append(as_text(item.get("arguments")))

    def _add_listed(self, listed: Sequence[Json]) -> list[Json]:
        """Pair the last event's calls with the streamed ones, whose ids a gateway may change."""
        unpaired = dict.fromkeys(self._calls.calls)
        paired: dict[int, StreamedCall] = {}
        for field, key in (("id", "call_id"), ("name", "name")):
            by_value: dict[object, list[StreamedCall]] = {}
            for each in reversed(unpaired):
                by_value.setdefault(getattr(each, field), []).append(each)
            for position, item in enumerate(listed):
                if _is_call(item) and position not in paired and by_value.get(item.get(key)):
                    paired[position] = by_value[item.get(key)].pop()
                    del unpaired[paired[position]]
        items = []
        for position, item in enumerate(listed):
            if _is_call(item):
                call = paired.get(position) or self._add_call(("listed", position), item)
                self._close(call, item)
                item = call.block
            items.append(item)
        return [*items, *(call.block for call in unpaired if call.block)]

    def response(self, saw_done_marker: bool) -> Json:
        listed = list(filter(None, self._response.get("output") or ()))
        finished = sum(not _is_call(item) for item in self._items) - len(self._open)
        # Some servers leave the items out of the last event, and some send them only there.
        more_listed = len(listed) > finished + sum(call.closed for call in self._calls.calls)
        items = self._add_listed(listed)
        if not (more_listed and len(listed) >= len(self._items)):
            items = self._with_unfinished_text()
        calls = {id(call.block): call for call in self._calls.settle()}
        output = [
            _write_call(calls[id(item)]) if _is_call(item) else item
            for item in items
            if id(item) in calls or not _is_call(item)
        ]
        response = {**self._response, "output": output}
        if not self._ended or (self._calls.ambiguous and not response.get("error")):
            reason = AMBIGUOUS_STREAM if self._ended else INCOMPLETE_STREAM
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        return response

    def _with_unfinished_text(self) -> list[Json]:
        """The streamed items. Of those that never ended, only a message's text can be kept."""
        for index, item in self._open.items():
            if item.get("type") == "message" and index in self._texts:
                text = {"type": "output_text", "text": join(self._texts.pop(index))}
                item.update(content=[{**text, "annotations": []}], status="incomplete")
        unusable = {
            id(item)
            for item in self._open.values()
            if item.get("type") == "reasoning" or item.get("content") == []
        }
        items = [item for item in self._items if id(item) not in unusable]
        if self._texts and not any(item.get("type") == "message" for item in items):
            text = {"type": "output_text", "text": join(map(join, self._texts.values()))}
            items.insert(0, {"type": "message", "role": "assistant", "content": [text]})
        return items


def _is_call(item: Json) -> bool:
    return item.get("type") == "function_call"


def _is_same_call(call: StreamedCall, index: object, item: Json) -> bool:
    """Whether a finished item is this call. With another id, it is only if it has its place."""
    ids = {call.id, item.get("call_id")} - {None, ""}
    return len(ids) < 2 or (call.index == index and call.name == item.get("name"))


def _write_call(call: StreamedCall) -> Json:
    status = call.block.get("status")
    if status in _UNDER_WAY:
        whole = is_object(call.arguments) and not is_bare(call.arguments)
        status = "completed" if whole or (call.closed and not status) else "incomplete"
    id = {"call_id": call.id} if call.id else {}
    return {**call.block, **id, "arguments": call.arguments, "status": status}
