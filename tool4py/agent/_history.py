"""The state of one conversation."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, Literal

import attrs

from .. import Dialect, Suspension, ToolCall, ToolResult, write_results
from ._model import Usage

Status = Literal["done", "suspended", "max_steps"]


@attrs.define
class History:
    """A conversation.

    Attributes:
        dialect: The format of the messages.
        messages: The provider's own messages. Every call in them has its result.
        open_turn: The model's last turn, kept out of `messages` until every call has a result.
        results: One for each call in `open_turn`.
        text: What the model said last.
        done: Whether that was its final answer.
        usage: The tokens of the whole conversation.
        branch: A hash that is equal only in copies that were sent the same user messages.
        steps: The number of requests to the model since the last user message.
    """

    dialect: Dialect | str
    messages: list[Any] = attrs.field(factory=list)
    open_turn: list[Any] = attrs.field(factory=list)
    results: list[ToolResult] = attrs.field(factory=list)
    text: str = ""
    done: bool = True
    usage: Usage = attrs.field(factory=Usage)
    branch: str = attrs.field(factory=lambda: os.urandom(16).hex())
    steps: int = 0

    @property
    def pending(self) -> list[Suspension]:
        return [r.suspension for r in self.results if r.suspension and r.status == "suspended"]

    @property
    def status(self) -> Status:
        """The status of a reply that is made in this state."""
        if self.pending:
            return "suspended"
        return "done" if self.done else "max_steps"

    def add_user_message(self, message: Any) -> None:
        self.branch, self.steps = _digest(self.branch, message), 0
        self.messages.append(message)
        self.text, self.done = "", False

    def close_turn(self) -> None:
        """Move the open turn and its results into `messages`, unless a call is still pending."""
        if self.results and not self.pending:
            self.messages += [*self.open_turn, *write_results(self.results, self.dialect)]
            self.open_turn, self.results = [], []

    def idempotency_keys(self, calls: Sequence[ToolCall]) -> list[str]:
        """A key for each call, which a copy that makes the same call in this step gets too."""
        digests = [_digest(call.name, _parsed(call.arguments)) for call in calls]
        return [
            _digest(self.branch, self.steps, each, digests[:position].count(each))
            for position, each in enumerate(digests)
        ]


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments)
    except (TypeError, ValueError, RecursionError):
        return arguments


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()
