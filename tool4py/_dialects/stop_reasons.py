"""Which calls of a response may run, given the reason why the response ended.

One table serves every dialect, since gateways pass one provider's words through another's API.
"""

from collections.abc import Collection, Iterable

import attrs

from .._arguments.wording import show
from .._errors import DefinitionError
from .._tool.results import Failure, ToolCall, refused

INCOMPLETE_STREAM = "incomplete_stream"
AMBIGUOUS_STREAM = "ambiguous_stream"

_GOOD = frozenset(
    {"stop", "end", "end_turn", "end_of_turn", "eos", "eos_token", "eot"}
    | {"stop_sequence", "stop_token", "stop_word", "complete", "completed", "finished"}
    | {"tool_calls", "tool_call", "tool_use", "function_call", "function_calls"}
    | {"pause_turn", "compaction"}
)
_TOKEN_LIMITS = frozenset(
    {"length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
    | {"incomplete"}  # The status of a Responses reply that gives no reason.
)
_BROKEN_STREAMS = {
    INCOMPLETE_STREAM: "The response's stream ended early, so this call did not run.",
    AMBIGUOUS_STREAM: "The response's stream can be read in two ways, so this call did not run.",
}


def is_good_stop(reason: str | None, good_stop_reasons: Collection[str] = ()) -> bool:
    """Whether a response that ended for this reason is whole.

    Args:
        reason: The provider's own word, in any case. `None` means that a whole response had none.
        good_stop_reasons: More reasons that the host knows to be good.

    Returns:
        Whether the reason is known to be good. A token limit is not.

    Raises:
        DefinitionError: `good_stop_reasons` is one string, and not a list.

    Example:
        >>> from tool4py.extend import is_good_stop
        >>> is_good_stop("STOP"), is_good_stop("abort"), is_good_stop("done", ["done"])
        (True, False, True)
    """
    if isinstance(good_stop_reasons, str):
        raise DefinitionError(f"good_stop_reasons takes a list; write [{good_stop_reasons!r}]")
    if not (word := _word(reason)):
        return True
    return word in _GOOD or (word not in _BROKEN_STREAMS and word in map(_word, good_stop_reasons))


def apply_stop_reason(
    calls: Iterable[ToolCall], reason: str | None, good_stop_reasons: Collection[str] = ()
) -> list[ToolCall]:
    """Mark the calls that must not run, given why their response ended.

    Args:
        calls: All the calls of the response, in order.
        reason: The provider's own word, in any case. `None` means that a whole response had none.
        good_stop_reasons: More reasons that the host knows to be good.

    Returns:
        The calls. After a token limit, the last one is `ToolCall.truncated`, and so is any that
        has no arguments yet. After any other reason that is not known to be good, all of them are.

    Raises:
        DefinitionError: `good_stop_reasons` is one string, and not a list.

    Example:
        >>> from tool4py import ToolCall
        >>> from tool4py.extend import apply_stop_reason
        >>> apply_stop_reason([ToolCall("purge", {"keep_days": 3})], "abort")[0].truncated
        True
    """
    calls = list(calls)
    if is_good_stop(reason, good_stop_reasons):
        return calls
    if is_token_limit(reason):
        # Calls may be streamed side by side, so an earlier one may not have had its turn.
        return [
            attrs.evolve(call, truncated=True) if number == len(calls) or _is_bare(call) else call
            for number, call in enumerate(calls, 1)
        ]
    if reason in _BROKEN_STREAMS:
        failure = Failure("truncated_arguments", _BROKEN_STREAMS[reason], "Make the call again.")
    else:
        failure = Failure(
            "truncated_arguments",
            f"The response ended with the stop reason {show(reason)}, so this call did not run.",
            "If this server ends good responses in that way, the host can pass "
            f"good_stop_reasons=[{show(reason)}].",
        )
    return [refused(call, failure) for call in calls]


def is_token_limit(reason: str | None) -> bool:
    """Whether a response was cut off because it had used up its tokens.

    Args:
        reason: The provider's own word, in any case.

    Returns:
        Whether it is a word for that, such as ``length`` or ``max_tokens``.

    Example:
        >>> from tool4py.extend import is_token_limit
        >>> is_token_limit("MAX_TOKENS")
        True
    """
    return _word(reason) in _TOKEN_LIMITS


def as_reason(sent: object) -> str | None:
    """A stop reason as text. An SDK may give a member of an enum."""
    return None if sent is None else str(getattr(sent, "value", sent))


def _word(reason: str | None) -> str:
    return (reason or "").strip().lower().replace("-", "_")


def _is_bare(call: ToolCall) -> bool:
    text = call.arguments
    return "".join(text.split()) in ("", "{}") if isinstance(text, str) else not text
