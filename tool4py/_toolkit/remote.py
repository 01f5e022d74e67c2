"""Tools whose calls run elsewhere.

The caller's toolkit and the worker's each take the call through their own pipeline. The caller's
keeps the keys and the tickets.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeGuard, Unpack

import attrs

from .._errors import DefinitionError, ToolError
from .._tool.content import Text
from .._tool.hidden import Dependency, HiddenFields
from .._tool.kinds import kind_of
from .._tool.results import Failure, Suspension, ToolCall, success, waiting
from .._tool.tool import SchemaTool, Settings, Tool
from .outcomes import Outcome, Suspended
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
        worker: Whether the other side is a toolkit. If it is another kind of service, the tool
            takes presets, which are sent among the arguments, and approvals are checked on this
            side alone. Its `execute` and `handler` then work as those of any `SchemaTool`.
        output_schema: The JSON Schema of its result's data, as in `SchemaTool`.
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
        worker: bool = True,
        output_schema: Mapping[str, Any] | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        if not callable(executor):
            raise DefinitionError(f"tool {name!r}: its executor must be an async function")
        handler = self._refuse_direct_call if worker else self._call_directly
        super().__init__(
            name, description, parameters, handler, output_schema=output_schema, **settings
        )
        self.executor = executor
        self.check_approval = check_approval
        self.dependencies = tuple(dependencies)
        self.worker = worker
        self._own_handler = handler

    def _refuse_direct_call(self, params: dict[str, Any]) -> object:
        raise DefinitionError(f"{self.name!r} runs elsewhere; call it through a Toolkit")

    async def _call_directly(self, params: dict[str, Any]) -> object:
        """Send a call for other code, which may have done more, so no outcome frees its key."""
        call = ToolCall(self.name, params)
        request = RemoteRequest(call=call, scope="", approval=None, context={}, progress=None)
        outcome = await self.executor(request)
        if isinstance(outcome, Suspended):
            result = waiting(Suspension("", outcome.kind, call, outcome.data))
        else:
            result = outcome.result
        if not result.ok:
            error = result.error or Failure("suspended", result.text)
            raise ToolError(error.message, code=error.code, suggestion=error.suggestion)
        if not all(isinstance(block, Text) for block in result.content):
            return result.content
        return result.data if success(call, result.data).text == result.text else result.text


def runs_elsewhere(tool: Tool[Any]) -> TypeGuard[RemoteTool]:
    """Whether a tool's calls go to its executor. A handler that the host has put in must run."""
    return isinstance(tool, RemoteTool) and (tool.worker or tool.handler is tool._own_handler)  # noqa: SLF001


def has_worker(tool: Tool[Any]) -> bool:
    """Whether another toolkit runs a tool's calls, and so checks their approvals."""
    return isinstance(tool, RemoteTool) and tool.worker


def remote_hidden_fields(
    tool: RemoteTool, name: str, presets: Mapping[str, object]
) -> HiddenFields:
    """A worker's tool takes context, but no preset, which would have to travel as an argument."""
    if presets and tool.worker:
        raise DefinitionError(
            f"{name!r} runs on a worker; give the preset {next(iter(presets))!r} there"
        )
    secrets = kind_of(tool).hidden_fields(presets, name).secrets
    return HiddenFields(presets, tool.dependencies, secrets)
