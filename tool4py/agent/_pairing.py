"""Calls and results inside each provider's messages: checking their pairs, and adding one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import DefinitionError, ToolCall

# Gemini takes this in place of the signature of a call that it did not make itself.
_NO_SIGNATURE = "skip_thought_signature_validator"
# For a block or an item of each type: whether it is a call, and the key of its id.
_TYPES = {
    "tool_use": (True, "id"),
    "tool_result": (False, "tool_use_id"),
    "function_call": (True, "call_id"),
    "function_call_output": (False, "call_id"),
}
# Gemini's and Bedrock's blocks have no type, but one of these keys.
_KEYS = {
    "functionCall": True,
    "function_call": True,
    "functionResponse": False,
    "function_response": False,
    "toolUse": True,
    "toolResult": False,
}


def check_chosen(messages: object) -> list[Any]:
    """Check what an agent's ``history`` function returned, and return it as a list."""
    if not isinstance(messages, list | tuple) or not messages:
        raise DefinitionError(
            f"the agent's history function returned {messages!r:.80}; it must return a list of "
            "the messages to send, with at least one"
        )
    unanswered: list[object] = []
    for message in messages:
        halves = list(_halves(message))
        # Only a Responses turn is made of several items, and those are not the user's.
        is_item = isinstance(message, Mapping) and "type" in message
        in_turn = is_item and message.get("role") in (None, "assistant")
        if unanswered and not in_turn and all(is_call for is_call, _ in halves):
            break
        for is_call, id in halves:
            if is_call:
                unanswered.append(id)
            elif id in unanswered:
                unanswered.remove(id)
            else:
                raise _parted(f"kept the result of the call {id!r} without that call")
    if unanswered:
        raise _parted(f"kept the call {unanswered[0]!r} without its result right after it")
    return list(messages)


def _parted(what: str) -> DefinitionError:
    return DefinitionError(
        f"the agent's history function {what}, and the provider would refuse that; keep or drop "
        "a call and its result together"
    )


def _halves(message: object) -> Iterator[tuple[bool, object]]:
    """For each call or result in a message: whether it is a call, and its id."""
    if not isinstance(message, Mapping):
        return
    if message.get("role") == "tool":
        yield False, message.get("tool_call_id")
    for call in message.get("tool_calls") or ():
        yield True, call.get("id")
    content = message.get("content") or message.get("parts")
    for block in [message, *(content if isinstance(content, list) else ())]:
        if not isinstance(block, Mapping):
            continue
        if block.get("type") in _TYPES:
            is_call, key = _TYPES[block["type"]]
            yield is_call, block.get(key)
        for key, is_call in _KEYS.items():
            if block is not message and isinstance(inner := block.get(key), Mapping):
                # Gemini's calls often have no id.
                yield is_call, inner.get("toolUseId") or inner.get("name")


def with_calls(messages: Sequence[Any], calls: Sequence[ToolCall], dialect: str) -> list[Any]:
    """The messages, ending in a turn of the assistant that makes these calls.

    If the assistant spoke last, the calls join that turn: some providers refuse two in a row.
    """
    if dialect == "openai-responses":
        items = [{"type": "function_call", "call_id": c.id, **_function(c)} for c in calls]
        return [*messages, *items]
    role = "model" if dialect == "gemini" else "assistant"
    earlier = list(messages)
    turn = dict(earlier.pop()) if earlier and earlier[-1].get("role") == role else {"role": role}
    if dialect == "openai":
        return [*earlier, _chat_turn(turn, calls, messages)]
    key = "parts" if dialect == "gemini" else "content"
    said = turn.get(key) or []
    if isinstance(said, str):
        said = [{"type": "text", "text": said}]
    return [*earlier, {**turn, key: [*said, *(_block(call, dialect) for call in calls)]}]


def _function(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


def _chat_turn(turn: dict[str, Any], calls: Sequence[ToolCall], messages: Sequence[Any]) -> Any:
    """A Chat Completions turn, with what this conversation's server wants beside each call."""
    written = [{"id": c.id, "type": "function", "function": _function(c)} for c in calls]
    made = [call for message in messages for call in message.get("tool_calls") or ()]
    if any("google" in (call.get("extra_content") or ()) for call in made):
        written[0]["extra_content"] = {"google": {"thought_signature": _NO_SIGNATURE}}
    thinks = any("reasoning_content" in message for message in messages)
    defaults = {"content": "", "reasoning_content": ""} if thinks else {"content": ""}
    return {**defaults, **turn, "tool_calls": written}


def _block(call: ToolCall, dialect: str) -> dict[str, Any]:
    if dialect == "anthropic":
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
    if dialect == "bedrock":
        return {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.arguments}}
    function = {"id": call.id, "name": call.name, "args": call.arguments}
    return {"functionCall": function, "thoughtSignature": _NO_SIGNATURE}
