"""What a tool takes, and which mistakes in a call to it are tolerated."""

from collections.abc import Collection, Container, Mapping
from typing import TYPE_CHECKING, Any, Protocol

import attrs

from .._schema.values import Schema

if TYPE_CHECKING:
    from .._schema.compiled import CompiledSchema

Hidden = Mapping[str, object]


class Contract(Protocol):
    """What a tool takes: a schema, and a way to turn a valid value into its parameters."""

    @property
    def schema(self) -> Schema:
        """What the model is shown."""

    @property
    def compiled(self) -> "CompiledSchema":
        """The schema, ready for validation."""

    def shortcut(self, value: Any, hidden: Hidden) -> Any:
        """Validate and decode in one pass. If this raises anything, the slow path runs."""

    @property
    def runs_user_code(self) -> bool:
        """Whether decoding calls the programmer's validators. If so, `shortcut` only validates."""

    def decode(self, value: Any, hidden: Hidden, integers: Container[int]) -> Any:
        """Decode a value that is valid under the schema, or raise `InvalidArguments`."""

    def visible_values(self, params: Any, hidden: Hidden) -> dict[str, object]:
        """The values in decoded params that the model gives, by their names on the wire."""

    def hidden_values(self, params: Any, hidden: Hidden) -> Hidden:
        """The values in decoded params that the host gives, in the form that `decode` takes."""

    def replace_hidden(self, params: Any, changes: Hidden) -> Any:
        """A copy of decoded params in which some hidden fields have other values."""

    def copy(self, params: Any, hidden: Hidden) -> Any:
        """A copy of decoded params that shares only the host's objects with them."""


@attrs.define
class Leniency:
    """Which mistakes in the arguments are tolerated.

    Attributes:
        repair: Whether to repair them. If not, only the ``null``s of strict modes are tolerated.
        prose: Whether text around the object may be ignored.
        names: The names of the tool.
        aliases: The alias of each parameter that has one. To use it is no mistake, and no repair.
    """

    repair: bool = True
    prose: bool = False
    names: Collection[str] = ()
    aliases: Mapping[str, str] | None = None
