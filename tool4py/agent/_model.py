"""What the agent needs of a model."""

import contextvars
import json
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, Protocol

import attrs

from .. import Dialect, Progress, ToolCall, Toolkit, ToolResult
from ..extend import apply_stop_reason, redact
from ._incomplete import is_incomplete


@attrs.frozen(kw_only=True)
class Usage:
    """Tokens as the provider counted them. Two can be added with ``+``.

    Attributes:
        input_tokens: The tokens that the model read, cached ones included.
        output_tokens: The tokens that the model wrote.
        cached_tokens: The part of `input_tokens` that came from the provider's cache.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
        )


@attrs.frozen
class Event:
    """Something that happened on the way to a reply.

    Attributes:
        kind: What happened. A model emits only ``text`` and ``thinking``, and only
            `Session.stream` gives ``usage``.
        text: The next piece of text, for ``text`` and ``thinking``.
        call: The call, for ``tool_start``, ``progress`` and ``result``.
        progress: The tool's report, for ``progress``.
        result: The call's result, for ``result``.
        usage: The tokens of one request to the model, for ``usage``.
    """

    kind: Literal["text", "thinking", "tool_start", "progress", "result", "usage"]
    text: str = ""
    call: ToolCall | None = attrs.field(default=None, kw_only=True)
    progress: Progress | None = attrs.field(default=None, kw_only=True)
    result: ToolResult | None = attrs.field(default=None, kw_only=True)
    usage: Usage | None = attrs.field(default=None, kw_only=True)
    # The model's text and call without secrets. The toolkit redacts results and progress itself.
    _redacted: tuple[str, ToolCall | None] | None = attrs.field(
        default=None, init=False, eq=False, repr=False
    )

    def to_dict(self) -> dict[str, Any]:
        """Write the event as JSON values, for a client such as a browser.

        It has what the model wrote or reads, with the toolkit's secrets redacted. It has no
        ticket, key, exception or injected value, and neither a result's data nor its media.

        Returns:
            ``kind``, and those of ``text``, ``call``, ``progress``, ``result`` and ``usage`` that
            the kind has. A call has ``id``, ``name`` and ``arguments``. A result has ``status``,
            ``text``, ``error`` (its code) and ``waits_for`` (its suspension's kind).

        Example:
            >>> from tool4py import ToolCall
            >>> from tool4py.agent import Event
            >>> Event("tool_start", call=ToolCall("add", '{"a": 1}', "c1")).to_dict()
            {'kind': 'tool_start', 'call': {'id': 'c1', 'name': 'add', 'arguments': {'a': 1}}}
        """
        text, call = self._redacted or (self.text, self.call)
        written: dict[str, Any] = {"kind": self.kind}
        if self.kind in ("text", "thinking"):
            written["text"] = text
        if call:
            arguments = parsed_arguments(call)
            written["call"] = {"id": call.id, "name": call.name, "arguments": arguments}
        if self.progress:
            written["progress"] = {
                name: None if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in attrs.asdict(self.progress).items()
            }
        if result := self.result:
            written["result"] = {
                "status": result.status,
                "text": result.text,
                "error": result.error and result.error.code,
                "waits_for": result.suspension and result.suspension.kind,
            }
        if self.usage:
            written["usage"] = attrs.asdict(self.usage)
        return written


def for_client(event: Event, toolkit: Toolkit) -> Event:
    """A copy of an event whose `to_dict` has this toolkit's secrets redacted."""
    event = attrs.evolve(event)
    if call := event.call:
        try:
            arguments = redact(toolkit, parsed_arguments(call))
        except (TypeError, RecursionError):
            arguments = None  # They cannot be written as JSON, and the call's result says so.
        call = ToolCall(redact(toolkit, call.name), arguments, call.id)
    object.__setattr__(event, "_redacted", (redact(toolkit, event.text), call))
    return event


def parsed_arguments(call: ToolCall) -> Any:
    """A call's arguments as a value, or as the text that was sent if that is not strict JSON."""
    arguments = call.arguments
    if isinstance(arguments, bytes):
        arguments = arguments.decode(errors="replace")
    if not isinstance(arguments, str):
        return {} if arguments is None else arguments
    try:
        value = json.loads(arguments.strip() or "{}")
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return arguments
    return value


Emit = Callable[[Event], Awaitable[None]]

is_first_step = contextvars.ContextVar("is_first_step", default=True)
"""Whether a request is the first for its user message. `Model.complete` has no argument for it."""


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

    # With `Any`, a model that declares only the blocks that it can write fits the protocol too.
    def user_message(self, content: Sequence[Any], /) -> Any:
        """Write a user message in the provider's format.

        Args:
            content: The message's `Text`, `Image`, `File` and `Audio` blocks, in order. The last
                two come only from a caller's ``attachments``.

        Returns:
            The message, made of JSON values.

        Raises:
            DefinitionError: The provider cannot take one of the blocks.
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
