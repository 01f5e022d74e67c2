"""`Turn`: the results of one response."""

from typing import Any

import attrs

from .._dialects import write_results
from .._tool.results import Suspension, ToolResult


@attrs.frozen
class Turn:
    """The results of all the calls in one response of a model, as `Toolkit.respond` returns them.

    Args:
        results: One result for each call, in order.
        dialect: The provider's format, in which `messages` are written.
    """

    results: list[ToolResult]
    _dialect: str

    @property
    def pending(self) -> list[Suspension]:
        """What the suspended calls wait for."""
        return [r.suspension for r in self.results if r.suspension and r.status == "suspended"]

    @property
    def messages(self) -> list[Any]:
        """The messages to append after the model's own.

        Raises:
            DefinitionError: A call is pending. Settle it, and use `write_results`.
        """
        return write_results(self.results, self._dialect)
