"""`Reply`: what a `send` or a `resume` came to."""

from types import UnionType
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, _SpecialForm

import attrs

from .. import Suspension
from ._history import Status
from ._model import Usage

if TYPE_CHECKING:
    import typing_extensions

    # With the default, a bare `Reply` is a complete annotation.
    Output = typing_extensions.TypeVar("Output", default=Any)
else:
    Output = TypeVar("Output")

# To a type checker, `int | None` and `Literal["a", "b"]` are not classes. They give `Any`.
OutputType: TypeAlias = type[Output] | UnionType | _SpecialForm | None


@attrs.frozen(kw_only=True)
class Reply(Generic[Output]):
    """The result of `Session.send` or `Session.resume`.

    Attributes:
        text: What the model said last.
        status: ``done`` if the model has given its final answer, ``suspended`` if the session
            cannot go on before a ticket is settled, ``max_steps`` if the agent's limit on requests
            was reached, or ``incomplete`` if the last turn was cut off, refused, filtered or
            failed, or lost a call.
        pending: The calls that wait for the host. With ``on_suspend="continue"``, a reply of any
            status may have some.
        usage: The tokens of this `send` or `resume`.
        stop_reason: The provider's own word for why the last turn ended, if it gave one.
        output: The typed answer, if ``output=`` asked for one and the status is ``done``.
    """

    text: str
    status: Status
    pending: list[Suspension]
    usage: Usage
    stop_reason: str | None = None
    output: Output | None = None
