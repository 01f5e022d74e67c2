"""A stream of Gemini's generateContent."""

import json
import re
from typing import Any

from ..accessors import as_json, get
from ..provider import Json
from ..stop_reasons import as_reason
from .arguments import as_input, as_text
from .calls import CallList, StreamedCall
from .deltas import finish, join, merge

_CHUNK_KEYS = ("candidates", "promptFeedback", "prompt_feedback", "usageMetadata", "usage_metadata")
_STEP = re.compile(r"""\.([^.\[]+)|\[(\d+)\]|\['((?:[^'\\]|\\.)*)'\]|\[("(?:[^"\\]|\\.)*")\]""")


class ResponseBuilder:
    """A response, put together from its chunks."""

    def __init__(self) -> None:
        self._fields: Json = {}
        self._candidates: dict[int, _CandidateBuilder] = {}

    def feed(self, chunk: object) -> bool:
        if get(chunk, *_CHUNK_KEYS, "error") is None:
            return False
        fields = _camel_case(as_json(chunk))
        fields.pop("sdkHttpResponse", None)
        for candidate in map(_camel_case, fields.pop("candidates", ())):
            index = candidate.get("index", 0)
            if index not in self._candidates:
                self._candidates[index] = _CandidateBuilder()
            self._candidates[index].feed(candidate)
        self._fields |= fields
        return True

    def response(self, saw_done_marker: bool) -> Json:
        blocked = get(self._fields.get("promptFeedback"), "blockReason", "block_reason")
        if blocked and not self._candidates:
            return self._fields
        builders = sorted(self._candidates.items()) or [(0, _CandidateBuilder())]
        failed = bool(self._fields.get("error"))
        return {**self._fields, "candidates": [each.candidate(failed) for _, each in builders]}


class _CandidateBuilder:
    def __init__(self) -> None:
        self._fields: Json = {}
        self._parts: list[Json] = []
        self._calls = CallList()
        self._reasons: list[str] = []
        self._whole_calls: list[Json] = []
        self._signed: dict[object, Json] = {}
        self._partial: tuple[StreamedCall, _PartialArguments] | None = None

    def feed(self, candidate: Json) -> None:
        parts = list(map(_camel_case, get(candidate.pop("content", None), "parts") or ()))
        if reason := as_reason(candidate.pop("finishReason", None)):
            self._reasons.append(reason)
        self._fields |= candidate
        self._check_for_repeats([part["functionCall"] for part in parts if "functionCall" in part])
        for part in parts:
            if "functionCall" in part:
                self._add_call(part)
            elif self._parts and _is_plain_text(part) and _continues(self._parts[-1], part):
                merge(self._parts[-1], part, ("text",))
            elif part.get("text") or not _is_plain_text(part):
                self._parts.append(part)

    def _check_for_repeats(self, calls: list[Json]) -> None:
        """A chunk may repeat all the calls before it. Without ids, they could also be new."""
        before = self._whole_calls
        unnumbered = [dict(call) for call in calls if call.get("name") and not call.get("id")]
        if before and unnumbered[: len(before)] == before and unnumbered[-1] != before[-1]:
            self._calls.ambiguous = True
        before += unnumbered

    def _add_call(self, part: Json) -> None:
        sent = part["functionCall"] = _camel_case(part["functionCall"])
        if signature := part.get("thoughtSignature"):
            if self._signed.get(signature) == sent:
                return
            self._signed[signature] = dict(sent)
        pieces, goes_on = sent.pop("partialArgs", ()), sent.pop("willContinue", False)
        given = as_text(sent.pop("args", None))
        if sent.get("name") and not self._is_partial_again(sent):
            self._end_partial(closed=False)
            self._parts.append(part)
            call = self._calls.begin(part, len(self._parts), sent.get("id"), sent["name"])
            # With an id to pair them by, empty arguments may be followed by the real ones.
            call.pieces.append("" if sent.get("id") and given == "{}" else given)
            call.closed = True
            if pieces or goes_on:
                self._partial = call, _PartialArguments()
        elif self._partial:
            self._partial[0].pieces.append(given)
            self._partial[0].block.update({k: v for k, v in part.items() if k != "functionCall"})
        else:
            self._calls.ambiguous |= bool(pieces)
            self._calls.add_arguments(object(), given)
        if self._partial:
            for piece in pieces:
                self._calls.ambiguous |= not self._partial[1].add(_camel_case(piece))
            if not goes_on:
                self._end_partial(closed=True)

    def _is_partial_again(self, sent: Json) -> bool:
        call = self._partial and self._partial[0]
        return bool(call and call.name == sent["name"] and sent.get("id") in (None, call.id))

    def _end_partial(self, closed: bool) -> None:
        if self._partial:
            call, arguments = self._partial
            call.pieces.append(arguments.text())
            call.closed = closed and not arguments.unfinished
            self._partial = None

    def candidate(self, failed: bool) -> Json:
        self._end_partial(closed=False)
        calls = {id(call.block): call for call in self._calls.settle()}
        parts = []
        for part in self._parts:
            if call := calls.get(id(part)):
                unfinished = {} if call.closed else {"willContinue": True}
                sent = {**part["functionCall"], "args": as_input(call.arguments), **unfinished}
                parts.append({**part, "functionCall": sent})
            elif "functionCall" not in part:
                parts.append(finish(part))
        reasons = ["error"] if failed else self._reasons
        return {
            **self._fields,
            "content": {"role": "model", "parts": parts},
            "finishReason": self._calls.stop_reason(reasons, ended=False),
        }


class _PartialArguments:
    """Arguments that Vertex AI streams as values, each with its JSON path."""

    def __init__(self) -> None:
        self._root: Json = {}
        self.unfinished: dict[str, list[str]] = {}

    def add(self, piece: Json) -> bool:
        """Take in a value, or a part of a text, and say whether its place is clear."""
        path = piece.get("jsonPath", "")
        if "stringValue" in piece or path in self.unfinished:
            self.unfinished.setdefault(path, []).append(piece.get("stringValue", ""))
            return piece.get("willContinue") or self._put(path, join(self.unfinished.pop(path)))
        value = get(piece, "numberValue", "boolValue")
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)
        return self._put(path, value)

    def _put(self, path: str, value: object) -> bool:
        matches = list(_STEP.finditer(path, 1))
        if not matches or "$" + "".join(match[0] for match in matches) != path:
            return False
        steps = list(map(_step, matches))
        holder: Any = self._root
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            new = value if following is None else [] if isinstance(following, int) else {}
            if isinstance(holder, dict) and isinstance(step, str):
                holder = holder.setdefault(step, new)
            elif isinstance(holder, list) and isinstance(step, int) and step <= len(holder):
                holder[len(holder) :] = [new] if step == len(holder) else []
                holder = holder[step]
            else:
                return False
        return bool(holder == value)

    def text(self) -> str:
        return as_text(self._root)


def _step(match: re.Match[str]) -> str | int:
    plain, number, single_quoted, double_quoted = match.groups()
    if number:
        return int(number)
    if double_quoted:
        return str(json.loads(double_quoted))
    return plain or re.sub(r"\\(['\\])", r"\1", single_quoted)


def _is_plain_text(part: Json) -> bool:
    """Whether a part is text with no signature, which must stay on the part that had it."""
    return "text" in part and part.keys() <= {"text", "thought"}


def _continues(before: Json, part: Json) -> bool:
    return _is_plain_text(before) and bool(before.get("thought")) == bool(part.get("thought"))


def _camel_case(fields: Json) -> Json:
    """One level of fields as the API spells them, given the SDK's `model_dump()`."""
    return {
        re.sub("_(.)", lambda match: match[1].upper(), key): value
        for key, value in fields.items()
        if value is not None
    }
