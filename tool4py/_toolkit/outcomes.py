"""The four ways in which an attempt to run a tool can end."""

from typing import Any

import attrs

from .._tool.results import ToolResult


@attrs.frozen
class Completed:
    """The call has its result, ``ok`` or not. A repeat of its key gets the same result.

    Attributes:
        result: That result.
    """

    result: ToolResult


@attrs.frozen
class Suspended:
    """The call must wait for the host, and gets a ticket.

    Attributes:
        kind: As in `Suspension`. With ``outcome_unknown``, the tool may have acted.
        data: What the host is shown, made of JSON types. For ``outcome_unknown`` the default is
            the call's arguments, without any presets.
        requested: For an approval that a worker asks for, the arguments before that worker's
            hooks. They come back to it in the `Approval`.
    """

    kind: str
    data: Any = None
    requested: Any = None


@attrs.frozen
class Interrupted:
    """The tool was stopped, so what it did is not known.

    A keyed or approved call then waits as ``outcome_unknown``, unless its tool is read-only or
    idempotent, in which case it may run again.

    Attributes:
        result: The error that the caller gets.
    """

    result: ToolResult


@attrs.frozen
class NotStarted:
    """The call certainly reached no tool, so its key or its approval may be used again.

    Attributes:
        result: The error that the caller gets.
    """

    result: ToolResult


Outcome = Completed | Suspended | Interrupted | NotStarted
"""How an attempt to run a tool ended."""
