"""The calls of one streamed response, whatever its provider: each once, or none at all."""

import itertools
from collections import deque
from collections.abc import Hashable, Sequence

import attrs

from ..provider import Json
from ..stop_reasons import AMBIGUOUS_STREAM, INCOMPLETE_STREAM, is_good_stop, is_token_limit
from .arguments import OpenBraces, is_bare, is_object, readings, value_key

# What some servers put in each chunk before the last, in place of a null.
_NO_REASON_YET = ("null", "none", "finish_reason_unspecified")


@attrs.define(eq=False)
class StreamedCall:
    """A call that is still arriving.

    Attributes:
        block: What the provider's response holds for it, apart from the fields below.
        index: The position that the server gave it, which other calls may share.
        id: Its id, which may be empty or shared.
        name: The tool's name.
        pieces: The deltas of its arguments.
        copies: Its whole arguments, as other events gave them.
        closed: Whether the server has said that it is complete.
        needs_arguments: Whether it may be a stray part of another call, unless arguments follow.
        arguments: The joined text, once `CallList.settle` has run.
    """

    block: Json
    index: object
    id: str | None
    name: str
    pieces: list[str] = attrs.Factory(list)
    copies: list[str] = attrs.Factory(list)
    closed: bool = False
    needs_arguments: bool = False
    arguments: str = ""
    _braces: OpenBraces = attrs.field(factory=OpenBraces, init=False)

    def is_whole(self) -> bool:
        """Whether it has arguments, other than a placeholder, and they are complete."""
        last = next((piece for piece in reversed(self.pieces) if piece.strip()), "")
        if not (self.copies or last.rstrip().endswith("}")):
            return False
        # Parsing after every piece would take quadratic time. A long piece may repeat the others.
        is_short = len(last) < len(self.pieces) - 16
        if is_short and not self.copies and self._braces.count(self.pieces) > 0:
            return False
        text = readings(self.pieces, self.copies)[-1]
        return is_object(text) and not is_bare(text)


class CallList:
    """The calls of a response, and whether its stream can be read in more than one way."""

    def __init__(self) -> None:
        self.calls: list[StreamedCall] = []
        self.ambiguous = False
        self._by_index: dict[object, StreamedCall] = {}
        self._waiting: deque[StreamedCall] = deque()

    def begin(self, block: Json, index: object, id: object, name: object) -> StreamedCall:
        """Add a call. `settle` finds out whether it repeats an earlier one."""
        call = StreamedCall(block, index, str(id) if id else None, str(name or ""))
        if (before := self.at(index)) and before.index != index:
            # The arguments that came under this index may have been this call's.
            call.needs_arguments = True
        self.calls.append(call)
        self._waiting.append(call)
        self._by_index[index] = call
        return call

    def at(self, index: object) -> StreamedCall | None:
        """The call to which deltas with this index belong."""
        if index is None and self.calls:
            return self.calls[-1]
        return self._by_index.get(index)

    def add_arguments(self, index: object, piece: str) -> None:
        """Add a piece of arguments, which some servers send under an index that has no call."""
        call = self.at(index)
        if call is None and piece.strip():
            while self._waiting and self._waiting[0].is_whole():
                self._waiting.popleft()
            if len(self._waiting) == 1 and self._waiting[0] is self.calls[-1]:
                call = self._by_index[index] = self._waiting[0]
            else:
                call = self.begin({}, index, None, None)
        if call and piece:
            call.pieces.append(piece)

    def forget(self, call: StreamedCall) -> None:
        """Take out a call that the server has withdrawn."""
        self.calls.remove(call)
        self._waiting = deque(each for each in self._waiting if each is not call)
        self._by_index = {i: each for i, each in self._by_index.items() if each is not call}

    def settle(self) -> list[StreamedCall]:
        """Join each call's arguments, and leave out the calls that repeat earlier ones."""
        for call in self.calls:
            call.arguments, *others = readings(call.pieces, call.copies)
            self.ambiguous |= bool(others) or (call.needs_arguments and not call.arguments)
        self.calls = self._without_repeats(self._without_strays())
        self.ambiguous |= any(itertools.starmap(_may_be_one_call, itertools.pairwise(self.calls)))
        self.ambiguous |= _has_repeat_without_id(self.calls)
        return self.calls

    def _without_strays(self) -> list[StreamedCall]:
        """Leave out the arguments that never got a name. They may be missing from another call."""
        named = [call for call in self.calls if call.name]
        known = {value_key(call.arguments) for call in named}
        strays = {value_key(call.arguments) for call in self.calls if not call.name} - {None}
        self.ambiguous |= bool(strays) and (None in known or not strays <= known)
        return named

    def _without_repeats(self, calls: Sequence[StreamedCall]) -> list[StreamedCall]:
        kept = []
        seen: dict[tuple[str, str], dict[Hashable, StreamedCall]] = {}
        for call in calls:
            earlier = seen.setdefault((call.id, call.name), {}) if call.id else {}
            key = value_key(call.arguments)
            if key in earlier:
                _absorb(earlier[key], call)
            elif earlier and not call.arguments:
                pass  # The call was announced again, after its arguments.
            elif None in earlier and not earlier[None].arguments:
                earlier[key] = _absorb(earlier.pop(None), call)
            else:
                # Beside real arguments under one id, `{}` is a placeholder or a call of its own.
                self.ambiguous |= bool(earlier) and (key is None or None in earlier)
                earlier[key] = call
                kept.append(call)
        return kept

    def stop_reason(self, reasons: Sequence[str], ended: bool) -> str | None:
        """Why the response ended, once the calls are settled.

        Args:
            reasons: Each reason that the server gave. The worst counts.
            ended: Whether the stream had its last event, which some servers send with no reason.
        """
        reasons = [reason for reason in reasons if reason.lower() not in _NO_REASON_YET]
        bad = [reason for reason in reasons if not is_good_stop(reason)]
        if self.ambiguous and all(map(is_token_limit, bad)):
            return AMBIGUOUS_STREAM
        if reasons:
            return min(bad, key=is_token_limit, default=reasons[-1])
        # A gateway ends its own stream properly even when the stream behind it has broken.
        whole = ended and all(call.closed or call.arguments for call in self.calls)
        return None if whole else INCOMPLETE_STREAM


def _absorb(first: StreamedCall, repeat: StreamedCall) -> StreamedCall:
    first.arguments = first.arguments or repeat.arguments
    first.closed |= repeat.closed
    first.block.update({key: value for key, value in repeat.block.items() if value})
    return first


def _has_repeat_without_id(calls: Sequence[StreamedCall]) -> bool:
    """Whether calls are equal, and neither their ids nor their places tell them apart."""
    equal: dict[Hashable, list[StreamedCall]] = {}
    for call in calls:
        equal.setdefault((call.name, value_key(call.arguments)), []).append(call)
    return any(
        any(call.id for call in group) or len({call.index for call in group}) < len(group)
        for group in equal.values()
        if not all(call.id for call in group)
    )


def _may_be_one_call(first: StreamedCall, second: StreamedCall) -> bool:
    """Whether two neighbours may just as well be the two parts of one call."""
    same_index = first.index == second.index
    two_ids = bool(first.id and second.id and first.id != second.id)
    if two_ids and not same_index:
        return False
    if first.id and not two_ids and not first.arguments:
        return True
    one_is_bare = is_bare(first.arguments) != is_bare(second.arguments)
    if first.name != second.name:
        grows = same_index and not first.arguments and second.name.startswith(first.name)
        goes_on = second.name[0] in "_-." or bool(first.id and not second.id)
        return grows or (goes_on and (is_bare(first.arguments) or is_bare(second.arguments)))
    if not (same_index or first.id or second.id):
        return one_is_bare and not first.arguments
    if two_ids:  # Some servers make up a new id for each chunk.
        one_is_bare &= not (first.arguments and second.arguments)
    # After arguments that break off, an object may be a value inside them.
    breaks_off = not (is_bare(first.arguments) or first.arguments.rstrip().endswith("}"))
    return one_is_bare or (breaks_off and not second.arguments.startswith(first.arguments))
