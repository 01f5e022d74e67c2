"""Reading a response that may be a dict or an SDK's object, without importing the SDK."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._arguments.wording import show
from .._tool.results import Failure, ToolCall, refused

INVALID_JSON = "INVALID_JSON"
"""The key under which a call's input holds text that a parsed object cannot stand for."""


def get(holder: object, *spellings: str) -> Any:
    """A key or an attribute under the first spelling that has a value, or None."""
    for name in spellings:
        value = holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
        if value is not None:
            return value
    return None


def get_list(holder: object, name: str) -> Sequence[Any] | None:
    value = get(holder, name)
    return value if isinstance(value, list | tuple) else None


def as_call(name: object, arguments: object, id: object, truncated: bool = False) -> ToolCall:
    # A call without a name needs its result too. An id is never made up or made unique: the
    # model's message goes back unchanged, and a result pairs only with the id that is in it.
    return ToolCall(
        name if isinstance(name, str) else "", arguments, None if id is None else str(id), truncated
    )


def unwrapped(arguments: object) -> object:
    """A call's input, or the text that `assemble` kept in it."""
    is_text = isinstance(arguments, dict) and arguments.keys() == {INVALID_JSON}
    return get(arguments, INVALID_JSON) if is_text else arguments


def not_ours(call: ToolCall, group: object) -> ToolCall:
    """Refuse a call to a tool in one of the provider's groups, whose name may also be ours."""
    message = f"There is no tool {show(call.name)} in {show(group)}, so this call did not run."
    return refused(call, Failure("unknown_tool", message))


def as_json(value: Any) -> Any:
    """A copy of an SDK's object or of a dict, with the keys that the server sent."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    return list(map(as_json, value)) if isinstance(value, list | tuple) else value
