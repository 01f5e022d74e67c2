"""A stream of Chat Completions, with the habits of the servers that copy it."""

import itertools
from collections.abc import Sequence
from typing import Any

from ..accessors import as_json, get
from ..provider import Json
from .arguments import as_text, is_bare
from .calls import CallList, StreamedCall
from .deltas import finish, join, merge

_MESSAGE_TEXTS = {"refusal", "reasoning", "reasoning_content", "arguments", "data", "transcript"}
_REASONING_TEXTS = ("text", "summary")
_CALL_FIELDS = ("index", "id", "function", "custom")


class ResponseBuilder:
    """A chat completion, put together from its chunks."""

    def __init__(self) -> None:
        self._fields: Json = {}
        self._choices: dict[int, _ChoiceBuilder] = {}

    def feed(self, chunk: object) -> bool:
        # The SDK's `stream` helper wraps each chunk, and repeats it in events of its own.
        if get(chunk, "type") == "chunk":
            chunk = get(chunk, "chunk")
        if all(get(chunk, key) is None for key in ("choices", "error", "usage")):
            return False
        fields = as_json(chunk)
        recognised = "choices" in fields or "error" in fields
        for choice in filter(None, fields.pop("choices", None) or ()):
            index = choice.get("index") or 0
            if index not in self._choices:
                self._choices[index] = _ChoiceBuilder()
            self._choices[index].feed(choice)
        self._fields |= {key: value for key, value in fields.items() if value}
        return recognised

    def response(self, saw_done_marker: bool) -> Json:
        builders = sorted(self._choices.items()) or [(0, _ChoiceBuilder())]
        choices = [{**each.choice(saw_done_marker), "index": index} for index, each in builders]
        if self._fields.get("error"):
            choices = [{**choice, "finish_reason": "error"} for choice in choices]
        return {**self._fields, "object": "chat.completion", "choices": choices}


class _ChoiceBuilder:
    def __init__(self) -> None:
        self._fields: Json = {}
        self._message: Json = {}
        self._snapshot: Json = {}
        self._content: list[Any] = []
        self._details: list[Json] = []
        self._details_at: dict[object, list[Json]] = {}
        self._calls = _CallRouter()
        self._reasons: list[str] = []

    def feed(self, choice: Json) -> None:
        delta = choice.pop("delta", None) or {}
        # Some servers send the message so far, beside the delta or in its place.
        self._snapshot = choice.pop("message", None) or self._snapshot
        if content := delta.pop("content", None):
            self._content += content if isinstance(content, list) else [content]
        for detail in delta.pop("reasoning_details", None) or ():
            self._add_detail(detail)
        for call in filter(None, delta.pop("tool_calls", None) or ()):
            self._calls.feed(call, after_the_end=bool(self._reasons))
        merge(self._message, delta, _MESSAGE_TEXTS)
        if reason := choice.pop("finish_reason", None):
            self._reasons.append(str(reason))
        merge(self._fields, choice)

    def _add_detail(self, piece: Json) -> None:
        at_index = self._details_at.setdefault(piece.get("index"), [])
        earlier = self._details[-1:] if piece.get("index") is None else reversed(at_index)
        block = next((each for each in earlier if _is_same_detail(each, piece)), None)
        if block is None:
            self._details.append(piece)
            at_index.append(piece)
        else:
            merge(block, piece, _REASONING_TEXTS)

    def choice(self, saw_done_marker: bool) -> Json:
        self._calls.add_whole(self._snapshot.pop("tool_calls", None) or ())
        message = {"content": None, **self._snapshot, **finish(self._message), "role": "assistant"}
        if self._content:
            message["content"] = _joined_content(self._content)
        if self._details:
            message["reasoning_details"] = finish(self._details)
        if calls := self._calls.finish():
            message["tool_calls"] = calls
        reason = self._calls.list.stop_reason(self._reasons, saw_done_marker)
        return {**self._fields, "message": message, "finish_reason": reason}


def _is_same_detail(block: Json, piece: Json) -> bool:
    """Whether a piece of `reasoning_details` continues a block. Some servers number all 0."""
    return (
        block.get("index") == piece.get("index")
        and not (block.get("data") and piece.get("data"))
        and all(
            not (block.get(key) and piece.get(key)) or block[key] == piece[key]
            for key in ("type", "id", "signature")
        )
    )


def _joined_content(pieces: Sequence[Any]) -> str | list[Json]:
    """The content as one text, unless it has other parts, such as Mistral's thinking."""
    plain = [p["text"] if get(p, "type") == "text" and len(p) == 2 else p for p in pieces]
    parts: list[Json] = []
    for is_text, group in itertools.groupby(plain, lambda piece: isinstance(piece, str)):
        run = list(group)
        parts += [{"type": "text", "text": join(run)}] if is_text else run
    return parts[0]["text"] if all(isinstance(piece, str) for piece in plain) else parts


class _CallRouter:
    """Finds the call to which each delta belongs. Neither its index nor its id alone says."""

    def __init__(self) -> None:
        self.list = CallList()
        self._by_id: dict[str, StreamedCall] = {}
        self._name_pieces: dict[StreamedCall, list[str]] = {}
        self._announced_again: StreamedCall | None = None

    def feed(self, delta: Json, after_the_end: bool) -> None:
        body = delta.get("function") or delta.get("custom") or {}
        index, id, name = delta.get("index"), str(delta.get("id") or ""), body.get("name") or ""
        piece = as_text(get(body, "arguments", "input"))
        call = self._find(index, id, name, piece)
        if call is None and not (id or name):
            self.list.add_arguments(index, piece)
            return
        if call is None or self._starts_another(call, id, name, piece):
            before, call = call, self.list.begin({}, index, id, None)
            if before and before is self._announced_again and not (id or name):
                call.id, name = before.id, before.name
            call.needs_arguments |= after_the_end or bool(before and id in ("", before.id))
        if piece.strip() or name:
            self._announced_again = call if name == call.name and not piece.strip() else None
        if name:
            self._name_pieces.setdefault(call, []).append(name)
            call.name = name if name == call.name else _joined_name(self._name_pieces[call])
        if id and call.id in (None, id):
            call.id, self._by_id[id] = id, call
        if piece:
            call.pieces.append(piece)
        if delta.get("custom"):
            call.block["type"] = "custom"
        merge(call.block, {key: delta[key] for key in delta if key not in _CALL_FIELDS})

    def _find(self, index: object, id: str, name: str, piece: str) -> StreamedCall | None:
        call, same_id = self.list.at(index), self._by_id.get(id)
        if same_id and not (call and call.id == id):
            goes_on = name == same_id.name and piece and not piece.lstrip().startswith("{")
            return same_id if goes_on or not name or index in (None, same_id.index) else None
        # An index that was lent to an earlier call's arguments is free for a call of its own.
        return None if call and name and index not in (None, call.index) else call

    def _starts_another(self, call: StreamedCall, id: str, name: str, piece: str) -> bool:
        opens = piece.lstrip().startswith("{")
        if id and call.id and id != call.id:
            if not (name and call.name):
                return call.is_whole()
            # Some servers make up a new id for each chunk, and repeat the name.
            return name != call.name or opens or not piece or call.is_whole()
        if not call.name:
            return False
        if name == call.name or (not name and call is self._announced_again):
            return opens and (call.is_whole() or (not call.id and call.pieces == ["{}"]))
        if not name or not call.pieces:
            return False
        if call.id and not id:
            return opens and call.is_whole()
        # After a placeholder, this is another tool under the same id, or the rest of the name.
        self.list.ambiguous |= bool(id) and is_bare("".join(call.pieces))
        return True

    def add_whole(self, calls: Sequence[Json]) -> None:
        """Add the calls of a whole message, which may repeat the streamed ones under new ids."""
        named = [call for call in self.list.calls if call.name]
        ids = {sent.get("id") for sent in calls}
        for position, sent in enumerate(calls):
            body = sent.get("function") or sent.get("custom") or {}
            name, text = body.get("name"), as_text(get(body, "arguments", "input"))
            call = named[position] if position < len(named) else None
            if (
                call
                and call.name == name
                and (not call.id or call.id == sent.get("id") or call.id not in ids)
            ):
                call.copies.append(text)
            else:
                block = {key: sent[key] for key in sent if key not in _CALL_FIELDS}
                self.list.ambiguous |= bool(call) and sent.get("id") not in self._by_id
                self.list.begin(block, position, sent.get("id"), name).pieces.append(text)

    def finish(self) -> list[Json]:
        return list(map(_write_call, self.list.settle()))


def _joined_name(pieces: Sequence[str]) -> str:
    """A name from its pieces. Each may repeat all before it, and the whole may follow them."""
    whole, last = "".join(pieces), pieces[-1]
    each_repeats = all(b.startswith(a) for a, b in itertools.pairwise(pieces))
    return last if each_repeats or not whole.replace(last, "") else whole


def _write_call(call: StreamedCall) -> Json:
    if call.block.get("type") == "custom":
        body = {"custom": {"name": call.name, "input": join(call.pieces)}}
        return {**call.block, "id": call.id or "", **body}
    function = {"name": call.name, "arguments": call.arguments}
    return {**call.block, "id": call.id or "", "type": "function", "function": function}
