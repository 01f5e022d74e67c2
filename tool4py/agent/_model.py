"""What the agent needs of a model."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, Protocol

import attrs

from .. import Dialect, Image, Progress, Text, ToolCall, ToolResult
from ..extend import apply_stop_reason
from ._incomplete import is_incomplete


@attrs.frozen(kw_only=True)
class Usage:
    """Tokens as the provider counted them. Two can be added with ``+``.

    Attributes:
        input_tokens: The tokens that the model read, cached ones included.
        output_tokens: The tokens that the model wrote.
    """

    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
        )


@attrs.frozen
class Event:
    """Something that happened on the way to a reply.

    Attributes:
        kind: What happened. A model emits only ``text`` and ``thinking``.
        text: The next piece of text, for ``text`` and ``thinking``.
        call: The call, for ``tool_start``, ``progress`` and ``result``.
        progress: The tool's report, for ``progress``.
        result: The call's result, for ``result``.
    """

    kind: Literal["text", "thinking", "tool_start", "progress", "result"]
    text: str = ""
    call: ToolCall | None = attrs.field(default=None, kw_only=True)
    progress: Progress | None = attrs.field(default=None, kw_only=True)
    result: ToolResult | None = attrs.field(default=None, kw_only=True)


Emit = Callable[[Event], Awaitable[None]]


@attrs.frozen(kw_only=True)
class Completion:
    """One turn of the assistant.

    Attributes:
        messages: The turn in the provider's format, JSON-ready and safe to replay: its ids are
            unique, not empty and those of `calls`, its arguments are valid JSON, and its thinking
            is kept. It may be empty.
        text: What the model said, without its thinking.
        calls: The calls that it made, with their arguments as it sent them.
        usage: The tokens of this turn.
        stop_reason: The provider's own word for why the turn ended, if it gave one.
        incomplete: Whether the turn was cut off, refused, filtered or failed, or lost a call, so
            that the agent stops after it. If it is not given, it follows from `stop_reason` and
            `text`, and the calls that must not run are marked.
    """

    messages: list[Any]
    text: str
    calls: list[ToolCall]
    usage: Usage
    stop_reason: str | None = None
    incomplete: bool | None = None

    def __attrs_post_init__(self) -> None:
        if self.incomplete is None:
            calls = apply_stop_reason(self.calls, self.stop_reason)
            object.__setattr__(self, "calls", calls)
            object.__setattr__(
                self, "incomplete", is_incomplete(self.stop_reason, calls, self.text)
            )


class Model(Protocol):
    """A provider's API. It holds no conversation, so many sessions can share one.

    Attributes:
        dialect: The wire format of its messages and tool schemas.
    """

    dialect: Dialect | str

    def user_message(self, content: Sequence[Text | Image], /) -> Any:
        """Write a user message in the provider's format.

        Args:
            content: The message's text and images, in order.

        Returns:
            The message, made of JSON values.
        """

    async def complete(
        self, instructions: str, messages: Sequence[Any], tools: list[Any], emit: Emit, /
    ) -> Completion:
        """Request the next turn.

        Args:
            instructions: The system prompt, which may be empty.
            messages: The conversation so far, in the provider's format.
            tools: The tools' schemas, in the model's dialect.
            emit: An async function that is given each piece of text or thinking as an `Event`.

        Returns:
            The assistant's turn.

        Raises:
            ConnectionError: The reply is missing or ended early. The SDK's errors pass through.
        """
