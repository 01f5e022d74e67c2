"""Tools that wait for calls of their own, and are continued once those are settled."""

from typing import Any

from .toolkit import Toolkit
from .waiting import HasInnerCalls


class Continuable(HasInnerCalls):
    """A second base class for a `Tool` that makes calls which may wait, as a sub-agent does.

    The tool makes those calls on `inner_fork`, and raises `SuspendUntil` with their tickets. The
    host settles each of them on its own toolkit, like any other. After the last one, and in that
    process, `continue_call` is run in the place of ``execute``.

    Example:
        >>> from tool4py import Tool, Toolkit, ToolParam, injected, tool
        >>> from tool4py.extend import Continuable, SuspendUntil, inner_fork
        >>> @tool(requires_approval=True)
        ... def refund(cents: int) -> str:
        ...     return f"Refunded {cents}."
        >>> class CloseParam(ToolParam):
        ...     caller: Toolkit = injected()
        >>> class CloseTool(Tool[CloseParam], Continuable):
        ...     async def execute(self, params):
        ...         result = await inner_fork(params.caller).call("refund", {"cents": 500})
        ...         ticket = result.suspension.ticket
        ...         raise SuspendUntil([ticket], "closing", ticket)
        ...     async def continue_call(self, params, data):
        ...         return f"{(await inner_fork(params.caller).result(data)).text} Closed."
        >>> toolkit = Toolkit([refund, CloseTool()])
        >>> outer = toolkit.sync.call("close").suspension
        >>> toolkit.sync.approve(outer.data).text
        'Refunded 500.'
        >>> toolkit.sync.result(outer.ticket).text
        'Refunded 500. Closed.'
    """

    def inner_toolkit(self, caller: Toolkit, /) -> Toolkit:
        """Give the toolkit that has the tools which this one calls. By default it is the caller.

        It is asked for again, perhaps in another process, whenever an inner ticket is settled.

        Args:
            caller: The fork on which this tool was called.

        Returns:
            A toolkit with the context and the hooks that the inner calls need.
        """
        return caller

    async def continue_call(self, params: Any, data: Any, /) -> object:
        """Go on with a call whose inner tickets are all settled. This runs once for each wait.

        Args:
            params: The call's params, which have passed the hooks again. If the call was approved,
                it is continued only with the approved arguments.
            data: The state of the `SuspendUntil`. If it has none, its data, made of JSON types,
                with secrets redacted.

        Returns:
            What ``execute`` may return. It may also raise what that may, and so wait again.

        Raises:
            CannotContinue: To leave the call waiting, for another process or a later time.
        """
        raise NotImplementedError

    async def account(self, inner: Toolkit, state: Any, /) -> str:
        """Say what a call had done, when it is denied, timed out, interrupted or refused midway.

        This may be asked in another process, and more than once, so the answer must come from the
        store. `inner_key` and `results_for_keys` find the inner calls there.

        Args:
            inner: The fork that `inner_fork` gave the call.
            state: The state of the call's last `SuspendUntil`, or `None`.

        Returns:
            Text to add to the call's error. By default there is none.
        """
        return ""
