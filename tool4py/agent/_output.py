"""Typed answers, which the model gives as the arguments of a call to one more tool."""

import dataclasses
import functools
import types
from collections.abc import Sequence
from typing import Any

import attrs

from .. import DefinitionError, Failure, Tool, ToolCall, Toolkit, ToolResult
from ..extend import failure, find_tool, success, truncate
from ._history import digest

_NAME = "final_answer"
_DESCRIPTION = "Give your final answer. Call this once, by itself, when you have all that you need."
_CUT_OFF = Failure(
    "truncated_arguments",
    "The response did not end well, so this answer was not accepted.",
    "Give it again.",
)
_NOT_ALONE = Failure(
    "early_answer",
    "This answer was not accepted, because it came with other calls.",
    "Read their results, and do not repeat them. Then give one answer, by itself.",
)


def free_name(toolkit: Toolkit, name: str) -> str:
    """This name, with a number after it if a tool has it already."""
    candidate, number = name, 1
    while find_tool(toolkit, candidate) is not None:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _wrapper(output: object) -> type:
    """A parameter class whose one field, ``value``, has this type."""
    try:
        return _cached_wrapper(output)
    except TypeError:  # Metadata in `Annotated` may not be hashable.
        return _cached_wrapper.__wrapped__(output)


@functools.lru_cache(maxsize=256)  # Each new class is compiled anew.
def _cached_wrapper(output: Any) -> type:
    return dataclasses.make_dataclass("Answer", [("value", output)])


class AnswerReader:
    """The type that a message asked for, as a tool that is only ever previewed.

    A preview validates and repairs under the toolkit's own settings, and passes no hook, so a
    policy about tools cannot keep the model from answering.

    Raises:
        DefinitionError: The type cannot be described.
    """

    def __init__(self, output: object) -> None:
        self.output = output
        self._decoded: Any = None
        self._is_wrapped = False
        try:
            self._tool = self._tool_for(output)
        except (DefinitionError, TypeError):
            self._is_wrapped = True
            try:
                self._tool = self._tool_for(_wrapper(output))
            except DefinitionError as error:
                raise DefinitionError(
                    f"output= takes a class that can be a tool's parameters, or a type that can "
                    f"be a field, and {output!r} is neither: {error}"
                ) from None

    def _tool_for(self, params_class: Any) -> Tool[Any]:
        def keep(_: object, params: object) -> bool:
            self._decoded = params  # This is the only place where a preview shows the object.
            return False

        members = {
            "name": _NAME,
            "description": _DESCRIPTION,
            "needs_approval": keep,
            "execute": lambda _, params: None,
        }
        base = Tool[params_class]
        tool: Tool[Any] = types.new_class("Answer", (base,), {}, lambda ns: ns.update(members))()
        Toolkit([tool])  # This checks the definition.
        return tool

    def offer(self, toolkit: Toolkit) -> "AnswerOffer":
        """Add the answer's tool to a fork, for one request."""
        fork, name = toolkit.fork(), free_name(toolkit, _NAME)
        fork.add(self._tool, name=name)
        return AnswerOffer(self, fork, name)

    def take_decoded(self) -> Any:
        """The answer that the last valid preview read."""
        return self._decoded.value if self._is_wrapped else self._decoded


@attrs.frozen
class Verdict:
    """What came of the answers in one turn.

    Attributes:
        results: By position, the result of each call to the answer's tool.
        accepted: The one that gave the answer, if there is one.
        value: That answer.
    """

    results: dict[int, ToolResult] = attrs.field(factory=dict)
    accepted: ToolResult | None = None
    value: Any = None


@attrs.frozen
class AnswerOffer:
    """A toolkit that lists the answer's tool, under `name`."""

    reader: AnswerReader
    toolkit: Toolkit
    name: str

    @property
    def instructions(self) -> str:
        return f"Give your final answer by calling the tool {self.name}, and not as text."

    @property
    def reminder(self) -> str:
        return (
            f"That was text, so nothing was run and no answer was given. Call the tool {self.name} "
            "now, with your answer as its arguments."
        )

    async def read(self, call: ToolCall) -> tuple[ToolResult, Any, str]:
        """A call's result, the answer that it gives, and a hash that equal answers share."""
        if call.truncated:
            return failure(call, _CUT_OFF), None, ""
        preview = await self.toolkit.preview(self.name, call.arguments)
        if preview.error is not None:
            return truncate(self.toolkit, failure(call, preview.error)), None, ""
        result = success(call, "The answer was accepted.", preview.repairs)
        return result, self.reader.take_decoded(), digest(preview.arguments)

    async def judge(self, calls: Sequence[ToolCall]) -> Verdict:
        """Accept an answer if the turn holds nothing else, whose result it could not have known."""
        read = {
            position: await self.read(call)
            for position, call in enumerate(calls)
            if (info := find_tool(self.toolkit, call.name)) and info.name == self.name
        }
        results = {position: result for position, (result, _, _) in read.items()}
        is_alone = len(read) == len(calls) and len({each for _, _, each in read.values()}) == 1
        if is_alone and results[0].ok:
            return Verdict(results, results[0], read[0][1])
        return Verdict({n: failure(r.call, _NOT_ALONE) if r.ok else r for n, r in results.items()})
