"""What a script's calls have done, in words for the model."""

import json

import attrs

from tool4py import Text, Tool, ToolCall, ToolResult
from tool4py.extend import Continuable

_LONGEST = 240


@attrs.define
class Journal:
    """One line for each call that is not read-only. This is saved with a script that waits.

    Attributes:
        notes: What the model must be told even if the script ends well, since the script may have
            hidden it or never seen it.
        has_refusal: Whether a call was denied, expired or failed, which the script may have caught.
    """

    acted: list[str] = attrs.Factory(list)
    unsure: list[str] = attrs.Factory(list)
    waiting: list[str] = attrs.Factory(list)
    notes: list[str] = attrs.Factory(list)
    has_refusal: bool = False

    def add(self, result: ToolResult, tool: Tool[object] | None, edit: object = None) -> None:
        """Note a call that has started or has waited.

        Args:
            edit: The arguments that an approver put in the place of the script's.
        """
        line, error = _written(result.call), result.error
        if edit is not None:
            self.notes.append(f"The approver changed {line} to have the arguments {_json(edit)}.")
            line = _written(ToolCall(result.call.name, edit))
        if not all(isinstance(block, Text) for block in result.content):
            self.notes.append(f"{line} gave media, which a script cannot get. Call it directly.")
        self.has_refusal |= error is not None
        if error and error.code in ("denied", "expired"):
            self.notes.append(f"{line}: {_clipped(error.message, 500)}")
            if not isinstance(tool, Continuable):  # Only such a tool can have started by then.
                return
        if tool is not None and tool.read_only:
            return
        if error:
            self.unsure.append(f"{line}: {error.code}")
        else:
            (self.acted if result.ok else self.waiting).append(line)

    def report(self) -> str:
        """All of it, for a script that did not end well."""
        parts = [*self.notes]
        for heading, lines in (
            ("These calls had already acted, so do not repeat them:", self.acted),
            ("These calls may have acted, so check before you repeat them:", self.unsure),
            ("These calls had not finished, and were waiting for the host:", self.waiting),
        ):
            parts += [heading, *(f"- {line}" for line in lines)] if lines else []
        return "\n".join(parts if self.acted or self.unsure else [*parts, "No call had acted."])

    def remarks(self) -> str:
        """The part for a script that ended well, which is usually nothing."""
        is_partial = self.has_refusal and (self.acted or self.unsure or self.notes)
        return self.report() if is_partial else "\n".join(self.notes)


def _written(call: ToolCall) -> str:
    # Each value is clipped by itself, so that a long text does not hide the id after it.
    fields = call.arguments.items() if isinstance(call.arguments, dict) else ()
    values = ", ".join(f"{key}={_clipped(_json(value), 48)}" for key, value in fields)
    return f"{call.name}({_clipped(values, _LONGEST)})"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
