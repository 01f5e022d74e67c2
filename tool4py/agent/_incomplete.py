"""Noticing a turn that did not end well, or whose call a server left in the model's text."""

import json
import re
from collections.abc import Collection, Sequence

from .. import ToolCall
from ..extend import is_good_stop, is_token_limit

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
# How the chat templates of open models begin a call.
_TAG = r"<[/|]?(?:\w+:)?(?:tool_?calls?(?:_\w+)?|tool_use|(?:start_)?function(?:_calls?)?)\|?>"
_SENTENCE_GOES_ON = r"[,.]? [a-z]+(?:\.(?!\w)|,? (?:[a-z]|</))"
_CALL = re.compile(
    rf"{_TAG}(?!{_SENTENCE_GOES_ON})|<(?:function|tool_call)=|<(?:invoke|function|tool_call) name="
    r"|\[TOOL_(?:CALLS|REQUEST)\]|<\|python_tag\|>|tool\u2581calls?\u2581begin|\bto=functions\.\w"
    r"|<\uff5cDSML\uff5c",
    re.IGNORECASE,
)
_CALL_KEYS = ({"name", "arguments"}, {"name", "parameters"})


def is_incomplete(
    reason: str | None,
    calls: Sequence[ToolCall],
    text: str,
    good_stop_reasons: Collection[str] = (),
) -> bool:
    """Whether the agent must stop after a turn, with no whole answer."""
    if not is_good_stop(reason, good_stop_reasons):
        # A model that is told that its call was cut off can send a shorter one.
        return not (calls and is_token_limit(reason))
    promises_a_call = (reason or "").lower().startswith(("tool", "function"))
    return not calls and (promises_a_call or holds_a_call(text))


def holds_a_call(text: str) -> bool:
    """Whether text holds a call, other than one that it quotes or mentions. It is never run."""
    if _CALL.search(_CODE.sub("", text)):
        return True
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and first.keys() - {"type", "id"} in _CALL_KEYS
