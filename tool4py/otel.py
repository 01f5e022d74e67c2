"""One OpenTelemetry span for each call, by the GenAI conventions. It needs the ``otel`` extra."""

import contextlib
import contextvars
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import Hook, ToolCall, ToolResult
from .extend import require

if TYPE_CHECKING:
    from opentelemetry import trace
else:
    trace = require("opentelemetry.trace", "otel")

__all__ = ["TracingHook"]

_LONGEST_NAME = 128


class TracingHook(Hook):
    """Records an ``execute_tool {name}`` span, which is current while the tool runs.

    Args:
        tracer_provider: Where the spans go. By default it is the global provider.
        record_content: Whether to record the arguments that the model sent and the result's
            text, either of which may hold personal data.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.otel import TracingHook
        >>> toolkit = Toolkit(hooks=[TracingHook()])
    """

    def __init__(
        self, *, tracer_provider: trace.TracerProvider | None = None, record_content: bool = False
    ) -> None:
        self._tracer = trace.get_tracer("tool4py", tracer_provider=tracer_provider)
        self._record_content = record_content
        # Not a dict by call: one ToolCall may be running in several tasks.
        self._open = contextvars.ContextVar[tuple[ToolCall, trace.Span] | None](
            "open", default=None
        )

    def around_call(self, call: ToolCall, /) -> contextlib.AbstractContextManager[object]:
        """Keep the call's span current for as long as the call lasts.

        Args:
            call: The call.
        """
        return self._span(call)

    def after_call(self, call: ToolCall, result: ToolResult, /) -> None:
        """Record the result on the call's span.

        Args:
            call: The call.
            result: Its result.
        """
        opened = self._open.get()
        if opened is not None and opened[0] is call:
            self._record(opened[1], call, result)
        else:
            # `deny` and `resume` settle a call without running it.
            with self._span(call) as span:
                self._record(span, call, result)

    def _record(self, span: trace.Span, call: ToolCall, result: ToolResult) -> None:
        span.set_attribute("tool4py.status", result.status)
        if result.error is not None:
            span.set_attribute("error.type", result.error.code)
            span.set_status(trace.StatusCode.ERROR)
        if self._record_content and span.is_recording():
            span.set_attribute("gen_ai.tool.call.arguments", _as_text(call.arguments))
            if result.ok:
                span.set_attribute("gen_ai.tool.call.result", result.text)

    @contextlib.contextmanager
    def _span(self, call: ToolCall) -> Iterator[trace.Span]:
        name = str(call.name)[:_LONGEST_NAME]  # It is whatever the model sent.
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
        }
        if call.id is not None:
            attributes["gen_ai.tool.call.id"] = str(call.id)
        # An exception's message may hold a secret, so none is recorded.
        with self._tracer.start_as_current_span(
            f"execute_tool {name}",
            attributes=attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            token = self._open.set((call, span))
            try:
                yield span
            finally:
                self._open.reset(token)


def _as_text(arguments: object) -> str:
    if isinstance(arguments, bytes):
        return arguments.decode(errors="replace")
    if isinstance(arguments, str):
        return arguments
    try:
        return json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return "[not JSON]"
