"""Truncating a long result, and keeping the whole of it for ``read_output``."""

import os

import attrs

from .._tool.results import ToolResult

MIN_OUTPUT = 50
_KEPT_OUTPUTS = 16
_KEPT_CHARACTERS = 8_000_000


@attrs.define
class OutputCache:
    """The latest outputs that were truncated in one conversation."""

    outputs: dict[str, str] = attrs.field(factory=dict)

    def keep(self, text: str) -> str:
        # Not a counter: a stored result may bring its id to another fork.
        name = os.urandom(4).hex()
        outputs = {**self.outputs, name: text[:_KEPT_CHARACTERS]}
        while len(outputs) > _KEPT_OUTPUTS or sum(map(len, outputs.values())) > _KEPT_CHARACTERS:
            del outputs[next(iter(outputs))]
        self.outputs = outputs
        return name


def truncate(result: ToolResult, limit: int, cache: OutputCache | None) -> ToolResult:
    """Keep the head and the tail of a result's text, within the limit."""
    text = result.text
    lines = text.count("\n") + (not text.endswith("\n"))
    notice = f"cut: {len(text)} characters and {lines} lines in all"
    if cache is not None:
        notice += f'; see read_output with output_id "{cache.keep(text)}"'
    notice = f"\n[{notice}]\n"
    room = max(limit - len(notice), 0)
    tail = room // 3
    return attrs.evolve(result, text=text[: room - tail] + notice + text[len(text) - tail :])
