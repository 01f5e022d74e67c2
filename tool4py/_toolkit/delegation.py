"""Calls that one toolkit hands to another, on another machine.

Each takes the call through its own pipeline. The first keeps the keys and the tickets.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from .._errors import DefinitionError, Suspend
from .._tool.definition import Definition
from .._tool.hidden import Dependency, HiddenFields
from .._tool.results import ToolCall, ToolResult
from .._tool.tool import SchemaTool
from .hooks import Emitter


@attrs.frozen
class Approval:
    """What was approved.

    Attributes:
        data: The arguments that the approver was shown.
        asked: The same before the other toolkit's hooks, if it was that one that asked.
    """

    data: Any
    asked: Any = None


@attrs.frozen(kw_only=True)
class Errand:
    """A call, as it is handed over.

    Attributes:
        call: Its arguments are valid, and its key is the one that a tool may pass on.
        context: What the tool needs of the context, by the names of its fields.
        progress: Where reports go, if anybody listens.
    """

    call: ToolCall
    scope: str
    approval: Approval | None
    context: Mapping[str, object]
    progress: Emitter | None


@attrs.frozen
class Answer:
    """What came of an errand.

    Attributes:
        interrupted: The tool was stopped, so what it did is not known.
        undelivered: The call reached no tool, so its key or ticket may be used again.
    """

    outcome: "ToolResult | Waiting"
    interrupted: bool = False
    undelivered: bool = False


class Waiting(Suspend):
    """A suspension of any kind, even of those that a tool may not raise. See `Approval`."""

    def __init__(self, kind: str, data: object, asked: object = None) -> None:
        super().__init__("", data)
        self.kind = kind
        self.asked = asked


class Delegate(SchemaTool):
    """Stands for a tool elsewhere. Its handler takes an `Errand`, and gives an `Answer`.

    Attributes:
        needs: The injected fields of that tool which are to be filled here.
    """

    needs: Sequence[Dependency] = ()


def delegated_fields(definition: Definition, presets: Mapping[str, object]) -> HiddenFields:
    """What the host gives a delegate: context, but no preset, which would travel as an argument."""
    assert isinstance(definition.tool, Delegate)
    if presets:
        raise DefinitionError(
            f"{definition.name!r} runs on a worker; give the preset {next(iter(presets))!r} there"
        )
    return HiddenFields({}, definition.tool.needs, ())
