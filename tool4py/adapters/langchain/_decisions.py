"""The requests and decisions of LangChain's `HumanInTheLoopMiddleware`, for our tickets."""

from typing import Any

from ... import ToolCall
from .._decisions import Answer, Approve, Decision, Deny

_ADVICE = (
    'Resume with {"type": "approve"}, {"type": "reject", "message": ...}, {"type": "edit", '
    '"edited_action": {"name": ..., "args": {...}}} or {"type": "respond", "message": ...}.'
)


def write_request(call: ToolCall, pause: dict[str, Any]) -> dict[str, Any]:
    """An interrupt's value. It has the keys of both the per-call and the batched request."""
    is_approval = pause["kind"] == "approval"
    description = f"{call.name} needs approval." if is_approval else f"{call.name} needs an answer."
    data = pause["data"]
    action = {
        "name": call.name,
        "args": data if isinstance(data, dict) else {"data": data},
        "description": f"{description} {pause.get('problem', '')}".strip(),
    }
    allowed = ["approve", "edit", "reject"] if is_approval else ["respond", "reject"]
    return {
        "type": "tool_approval",
        "tool_call_id": call.id,
        **action,
        "action_requests": [action],
        "review_configs": [{"action_name": call.name, "allowed_decisions": allowed}],
        **pause,
    }


def read_decision(value: object, call: ToolCall) -> Decision | str:
    """What a resume value decides, or else why it was not understood."""
    match value:
        case {"decisions": [only], **rest} if not rest:
            value = only
    if not isinstance(value, dict) or not isinstance(by := value.get("by", ""), str):
        return f"The answer was not understood. {_ADVICE}"
    # A key that is not known may be a condition or an edit, without which the call must not run.
    match {key: each for key, each in value.items() if key != "by"}:
        case {"type": "approve", **rest} if not rest:
            return Approve(by=by)
        case {"type": "edit", "edited_action": {"args": dict(args)} as action, **rest} if not rest:
            if action.get("name", call.name) != call.name:
                return f"An edit cannot change the tool, so its name must be {call.name!r}."
            return Approve(by=by, arguments=args)
        case {"type": "reject"}:
            return Deny(by=by, reason=str(value.get("message") or ""))
        case {"type": "respond", "message": message, **rest} if not rest:
            return Answer(by=by, value=message)
    return f"The answer was not understood. {_ADVICE}"
