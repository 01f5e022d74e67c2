"""The state of one conversation."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, Literal

import attrs

from .. import Dialect, Suspension, ToolCall, ToolResult, write_results
from ._model import Completion, Usage

Status = Literal["done", "suspended", "max_steps", "incomplete"]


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
        stop_reason: The provider's word for why the last turn ended.
        incomplete: Whether that turn was cut off, refused, filtered or failed, or lost a call.
        loose_end: How many of the last messages are a turn that neither made a call nor gave the
            final answer. It is `None` if there is no such turn, and may be 0 for an empty one.
        waiting: The suspended calls whose turn is closed. The model has been told that they
            wait, and has not been given their outcomes.
        wants_output: Whether the last user message asked for a typed answer.
        answer: The result of the call that gave that answer.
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
    stop_reason: str | None = None
    incomplete: bool = False
    loose_end: int | None = None
    waiting: list[ToolResult] = attrs.field(factory=list)
    wants_output: bool = False
    answer: ToolResult | None = None

    @property
    def pending(self) -> list[Suspension]:
        results = [*self.waiting, *self.results]
        return [r.suspension for r in results if r.suspension and r.status == "suspended"]

    @property
    def is_suspended(self) -> bool:
        """Whether the open turn cannot be closed before a ticket is settled."""
        return any(result.status == "suspended" for result in self.results)

    @property
    def status(self) -> Status:
        """The status of a reply that is made in this state."""
        if self.is_suspended:
            return "suspended"
        if self.incomplete:
            return "incomplete"
        return "done" if self.done else "max_steps"

    def add_user_message(self, message: Any) -> None:
        self.branch, self.steps = digest(self.branch, message), 0
        self.messages.append(message)
        self.reopen()

    def reopen(self) -> None:
        """Note that the model has something new to answer."""
        self.text, self.done, self.answer = "", False, None
        self.stop_reason, self.incomplete, self.loose_end = None, False, None

    def count(self, completion: Completion) -> None:
        """Note what a request gave, apart from its messages."""
        self.text, self.stop_reason = completion.text, completion.stop_reason
        self.incomplete, self.loose_end = bool(completion.incomplete), None
        self.usage += completion.usage
        self.steps += 1

    def retry_incomplete(self) -> None:
        """Get ready to ask again after an incomplete turn, which is dropped if it made no call.

        A request that ended with the model's own words would be refused by some providers.
        """
        if self.incomplete:
            del self.messages[len(self.messages) - (self.loose_end or 0) :]
            if self.loose_end is not None:
                self.steps -= 1  # The same request is made again, with any forced tool choice.
            self.reopen()

    def close_turn(self) -> None:
        """Move the open turn and its results into `messages`, unless a call is still pending."""
        if self.results and not self.is_suspended:
            self.messages += [*self.open_turn, *write_results(self.results, self.dialect)]
            self.open_turn, self.results = [], []

    def idempotency_keys(self, calls: Sequence[ToolCall]) -> list[str]:
        """A key for each call, which a copy that makes the same call in this step gets too."""
        digests = [digest(call.name, _parsed(call.arguments)) for call in calls]
        return [
            digest(self.branch, self.steps, each, digests[:position].count(each))
            for position, each in enumerate(digests)
        ]


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments)
    except (TypeError, ValueError, RecursionError):
        return arguments


def digest(*values: object) -> str:
    """A hash that is equal for equal JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()
