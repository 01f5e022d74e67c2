"""Tools whose calls run elsewhere.

The caller's toolkit and the worker's each take the call through their own pipeline. The caller's
keeps the keys and the tickets.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Unpack

import attrs

from .._errors import DefinitionError
from .._tool.hidden import Dependency, HiddenFields
from .._tool.results import ToolCall
from .._tool.tool import SchemaTool, Settings
from .outcomes import Outcome
from .progress import Emitter


@attrs.frozen
class Approval:
    """What the host approved. An executor passes it on to `run_remote_call` unchanged.

    Attributes:
        data: The arguments that the approver was shown, made of JSON types.
        requested: `Suspended.requested`, if it was the worker that asked for the approval.
    """

    data: Any
    requested: Any = None


@attrs.frozen(kw_only=True)
class RemoteRequest:
    """A call that an executor is to run.

    Attributes:
        call: The call. Its arguments are valid JSON values, and its key is the one that a tool
            may pass on to another service.
        scope: The scope of the calling toolkit.
        approval: What was approved, if the call has been approved.
        context: The objects that were found for the tool's dependencies, by their names.
        progress: Where to send progress reports, or `None` if nobody listens.
    """

    call: ToolCall
    scope: str
    approval: Approval | None
    context: Mapping[str, object]
    progress: Emitter | None


Executor = Callable[[RemoteRequest], Awaitable[Outcome]]


class RemoteTool(SchemaTool):
    """A tool whose calls an executor runs elsewhere, such as in another process or on a fleet.

    The toolkit validates each call, applies its own hooks and timeout, and keeps the keys and
    tickets. On the other side, `run_remote_call` runs the call and gives the outcome to send back.

    Args:
        name: The tool's name, which is also its name in each request.
        description: What the model reads to choose the tool.
        parameters: The JSON Schema of its arguments.
        executor: An async function that takes a `RemoteRequest` and returns an `Outcome`. If it
            raises, the call may have been sent, so that counts as `Interrupted`.
        dependencies: The context objects to find for each request. One whose class is `Emitter`
            asks for `RemoteRequest.progress`.
        check_approval: An async function that is given the request which an approval would lead
            to, before the call waits or an edit is accepted. It raises `ToolError` to refuse one
            that could never be sent.
        settings: Any of `Tool`'s settings, such as ``read_only=True``.

    Example:
        >>> from tool4py import Toolkit, tool
        >>> from tool4py.extend import RemoteTool, run_remote_call
        >>> @tool
        ... def double(n: int) -> int:
        ...     return 2 * n
        >>> worker = Toolkit([double])
        >>> async def executor(request):
        ...     return await run_remote_call(worker, request.call, approval=request.approval)
        >>> [info] = worker.describe()
        >>> remote = RemoteTool(info.name, info.description, info.parameters, executor)
        >>> Toolkit([remote]).sync.call("double", {"n": 4}).data
        8
    """

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Mapping[str, Any],
        executor: Executor,
        *,
        dependencies: Iterable[Dependency] = (),
        check_approval: Callable[[RemoteRequest], Awaitable[None]] | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        if not callable(executor):
            raise DefinitionError(f"tool {name!r}: its executor must be an async function")
        super().__init__(name, description, parameters, self._refuse_direct_call, **settings)
        self.executor = executor
        self.check_approval = check_approval
        self.dependencies = tuple(dependencies)

    def _refuse_direct_call(self, params: dict[str, Any]) -> None:
        raise DefinitionError(f"{self.name!r} runs elsewhere; call it through a Toolkit")


def remote_hidden_fields(
    tool: RemoteTool, name: str, presets: Mapping[str, object]
) -> HiddenFields:
    """A remote tool takes context, but no preset, which would have to travel as an argument."""
    if presets:
        raise DefinitionError(
            f"{name!r} runs on a worker; give the preset {next(iter(presets))!r} there"
        )
    return HiddenFields({}, tool.dependencies, ())
