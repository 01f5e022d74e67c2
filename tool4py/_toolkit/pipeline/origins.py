"""Where a call comes from. The stages are the same for all, and ask the origin what differs."""

from collections.abc import Awaitable

from ..._tool.results import ToolResult
from .claims import Claim
from .completion import finish
from .failures import error_result
from .preparation import Prepared
from .run import Run


class Origin:
    """What the driver asks about where a call comes from.

    Attributes:
        raises: The errors that the caller gets as exceptions, and not as results.
    """

    raises: tuple[type[Exception], ...] = ()

    def prepare(self, run: Run) -> Awaitable[Prepared]:
        """Read the call's arguments, and pass them through the before hooks."""
        raise NotImplementedError

    async def claim(self, run: Run, prepared: Prepared) -> Claim | ToolResult:
        """Obtain the right to run the tool. If it is not to run here, report the call's result."""
        raise NotImplementedError

    async def refuse(self, run: Run, refusal: Exception) -> ToolResult:
        """End a call that validation or a hook has refused, and report the result that stands."""
        return await finish(run, error_result(run, refusal))
