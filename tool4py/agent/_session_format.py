"""The stored format of a session: what `Session.dump` writes and `Agent.restore` reads."""

import functools
import json
from typing import TYPE_CHECKING, Any

import attrs

from .. import DefinitionError, Dialect, ToolResult
from ._history import History
from ._model import Usage

if TYPE_CHECKING:
    from cattrs import Converter

_VERSION = 2

# The stored key of each attribute. An attribute may be renamed, but its key must never change.
_USAGE_KEYS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_tokens": "cached_tokens",
}
_HISTORY_KEYS = {
    "dialect": "dialect",
    "messages": "messages",
    "open_turn": "asking",
    "results": "results",
    "text": "text",
    "done": "done",
    "usage": "usage",
    "branch": "branch",
    "steps": "steps",
    "stop_reason": "stop_reason",
    "incomplete": "incomplete",
    "loose_end": "loose_end",
    "waiting": "waiting",
    "wants_output": "wants_output",
    "answer": "answer",
}
# The keys that format 1 lacks, with the values that they have for such a session.
_ADDED_IN_2: dict[str, Any] = {
    "inactive": None,
    "stop_reason": None,
    "incomplete": False,
    "loose_end": None,
    "waiting": [],
    "wants_output": False,
    "answer": None,
}


@attrs.frozen
class SavedSession:
    """A conversation, with the state of its toolkit.

    Attributes:
        active: The names of the active groups and the revealed tools.
        inactive: The names of the other groups, and of the tools that were hidden again. Format
            1 did not keep them.
    """

    history: History
    active: tuple[str, ...]
    inactive: tuple[str, ...] | None


def write_session(saved: SavedSession) -> str:
    """Write a session as JSON text."""
    history = _converter().unstructure(saved.history)
    groups = {"active": saved.active, "inactive": saved.inactive}
    return json.dumps({"version": _VERSION, **groups, **history})


def read_session(text: str | bytes, dialect: str) -> SavedSession:
    """Read a session that is to continue with a model of this dialect."""
    try:
        stored = json.loads(text)
        _check_compatible(stored, dialect)
        if stored["version"] == 1:
            stored |= _ADDED_IN_2
        # cattrs would give a missing key its attribute's default.
        history = {key: stored[key] for key in _HISTORY_KEYS.values()}
        inactive = None if stored["inactive"] is None else tuple(stored["inactive"])
        return SavedSession(
            _converter().structure(history, History), tuple(stored["active"]), inactive
        )
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise DefinitionError(
            "this is not a saved session; pass restore() the text that Session.dump() returned"
        ) from error


def _check_compatible(stored: dict[str, Any], dialect: str) -> None:
    if stored["version"] > _VERSION:
        raise DefinitionError(
            f"this session was saved in format {stored['version']}, and this tool4py reads up to "
            f"{_VERSION}; upgrade tool4py"
        )
    if stored["dialect"] != dialect:
        raise DefinitionError(
            f"this session's messages are in the dialect {stored['dialect']!r}, and the "
            f"model's is {dialect!r}; restore it with a model of the same API"
        )


@functools.cache
def _converter() -> "Converter":
    import cattrs  # It is slow to import, and many programs save no session.
    from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

    converter = cattrs.Converter(detailed_validation=False)
    # By default cattrs would read 7 as "7", and the text "false" as True.
    for scalar in (str, int, bool, Dialect | str):
        converter.register_structure_hook(scalar, lambda value, _: value)
    converter.register_unstructure_hook(ToolResult, _write_result)
    converter.register_structure_hook(ToolResult, lambda stored, _: _read_result(stored))
    for cls, keys in ((Usage, _USAGE_KEYS), (History, _HISTORY_KEYS)):
        names: dict[str, Any] = {n: override(rename=keys[n]) for n in attrs.fields_dict(cls)}
        converter.register_unstructure_hook(cls, make_dict_unstructure_fn(cls, converter, **names))
        converter.register_structure_hook(cls, make_dict_structure_fn(cls, converter, **names))
    return converter


def _write_result(result: ToolResult) -> dict[str, Any]:
    """A dump keeps a result's call and its suspension beside the rest of it."""
    rest = result.to_dict()
    call, suspension = rest.pop("call"), rest.pop("suspension")
    stored = {"call": call, "result": rest, "waiting": suspension}
    # The two calls differ if the tool returned another call's result. The inner one has a key of
    # its own, because version 0.1 refuses an unknown key inside "waiting".
    if suspension and (waiting_call := suspension.pop("call")) != call:
        stored["waiting_call"] = waiting_call
    return stored


def _read_result(stored: dict[str, Any]) -> ToolResult:
    call = stored["call"]
    suspension = stored["waiting"] and {
        **stored["waiting"],
        "call": stored.get("waiting_call", call),
    }
    return ToolResult.from_dict({**stored["result"], "call": call, "suspension": suspension})
