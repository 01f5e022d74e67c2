"""What a conversation is made of, and its saved form."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, Literal

import attrs

from .. import DefinitionError, Suspension, ToolCall, ToolResult, write_results
from ._model import Usage

VERSION = 1

Status = Literal["done", "suspended", "max_steps"]


@attrs.define
class History:
    """A conversation.

    Attributes:
        messages: The provider's own. Every call in them is answered.
        asking: The model's last turn, kept out of `messages` until it can be answered.
        results: One for each call in `asking`.
        text: What the model said last.
        done: Whether that was its final answer.
        branch: Equal only in copies of one conversation that were sent the same messages.
    """

    dialect: str
    messages: list[Any] = attrs.field(factory=list)
    asking: list[Any] = attrs.field(factory=list)
    results: list[ToolResult] = attrs.field(factory=list)
    text: str = ""
    done: bool = True
    usage: Usage = attrs.field(factory=Usage)
    branch: str = attrs.field(factory=lambda: os.urandom(16).hex())
    steps: int = 0

    @property
    def pending(self) -> list[Suspension]:
        return [r.suspension for r in self.results if r.suspension and r.status == "suspended"]

    @property
    def status(self) -> Status:
        """Why a loop that has come this far stopped."""
        if self.pending:
            return "suspended"
        return "done" if self.done else "max_steps"

    def say(self, message: Any) -> None:
        self.branch, self.steps = _digest(self.branch, message), 0
        self.messages.append(message)
        self.text, self.done = "", False

    def answer(self) -> None:
        """Take in the model's last turn with its results, unless one is still missing."""
        if self.results and not self.pending:
            self.messages += [*self.asking, *write_results(self.results, self.dialect)]
            self.asking, self.results = [], []

    def keys(self, calls: Sequence[ToolCall]) -> list[str]:
        """A key for each call, which a copy that makes the same call in this step gets too."""
        asked = [_digest(call.name, _parsed(call.arguments)) for call in calls]
        return [
            _digest(self.branch, self.steps, each, asked[:position].count(each))
            for position, each in enumerate(asked)
        ]


def write(history: History, active: Sequence[str]) -> str:
    saved = attrs.asdict(history, recurse=False)
    saved |= {"usage": attrs.asdict(history.usage), "results": list(map(_write, history.results))}
    return json.dumps({"version": VERSION, "active": active, **saved})


def read(text: str | bytes, dialect: str) -> tuple[History, list[str]]:
    """The history and the active set."""
    try:
        saved = json.loads(text)
        if (version := saved.pop("version")) > VERSION:
            raise DefinitionError(
                f"this session was saved in format {version}, and this tool4py reads up to "
                f"{VERSION}; upgrade tool4py"
            )
        if saved["dialect"] != dialect:
            raise DefinitionError(
                f"this session's messages are in the dialect {saved['dialect']!r}, and the "
                f"model's is {dialect!r}; restore it with a model of the same API"
            )
        fields = {name: saved[name] for name in attrs.fields_dict(History)}
        fields |= {"usage": Usage(**saved["usage"]), "results": list(map(_read, saved["results"]))}
        return History(**fields), list(saved["active"])
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise DefinitionError("restore() takes the text that a session's dump() gave") from error


def _write(result: ToolResult) -> dict[str, Any]:
    waiting = result.suspension
    return {
        "call": attrs.asdict(result.call),
        "result": {k: v for k, v in result.to_dict().items() if k not in ("call", "suspension")},
        "waiting": waiting
        and {"ticket": waiting.ticket, "kind": waiting.kind, "data": waiting.data},
    }


def _read(saved: dict[str, Any]) -> ToolResult:
    call = ToolCall(**saved["call"])
    waiting = saved["waiting"] and Suspension(call=call, **saved["waiting"])
    return attrs.evolve(
        ToolResult.from_dict(saved["result"] | {"call": saved["call"]}), suspension=waiting
    )


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments)
    except (TypeError, ValueError, RecursionError):
        return arguments


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()
