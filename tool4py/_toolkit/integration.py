"""The functions on toolkits that `tool4py.extend` offers to integrations."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar

import attrs

from .._concurrency import background
from .._errors import DefinitionError
from .._params.result_dumping import dump_result
from .._tool.hidden import Dependency, gives
from .._tool.results import Failure, Suspension, ToolCall, ToolResult, failure
from .describers import in_fork
from .hooks import Hook
from .injection import as_layer
from .inspection import ToolInfo, describe
from .nesting import can_nest, inner_state, nested
from .outcomes import Completed, NotStarted, Outcome
from .pipeline.driver import drive, refuse_unavailable
from .pipeline.failures import log_exception
from .pipeline.remote_calls import RemoteCall
from .pipeline.run import ActiveCall, Run, built_in_class, running, running_context
from .progress import Emitter
from .redaction import Redactor
from .remote import Approval
from .toolkit import Toolkit, state_of

_Args = ParamSpec("_Args")
_T = TypeVar("_T")


async def run_remote_call(
    toolkit: Toolkit,
    call: ToolCall,
    *,
    approval: Approval | None = None,
    context: Collection[object] = (),
    hooks: Iterable[Hook] = (),
) -> Outcome:
    """Run, on a worker, a call that a `RemoteTool`'s executor has sent.

    The call goes through the worker's pipeline, with its presets, hooks and timeouts. It is not
    recorded or truncated here, since the sender does both.

    Args:
        toolkit: The worker's toolkit. Fork it with the request's scope if its tools use that.
        call: `RemoteRequest.call`. Its name must be exactly that of a tool.
        approval: `RemoteRequest.approval`.
        context: Objects for injected fields. They take precedence over the toolkit's.
        hooks: Hooks for this call alone, such as one that sends its progress back.

    Returns:
        The outcome, for the executor to return. If the context lacks something that the tool
        needs, that is `NotStarted`.
    """
    state = state_of(toolkit)
    all_hooks, layers = state.hooks.plus(hooks), as_layer(context)
    entry = state.registry.entries.get(call.name)
    if entry is None or not state.is_active(entry):
        return Completed(await refuse_unavailable(ActiveCall(state, call, all_hooks)))
    try:
        run = Run(state, call, all_hooks, entry, layers)
    except DefinitionError as error:
        log_exception("A call was not run", error, state.registry.redactor)
        message = state.registry.redactor.text(f"The tool did not run: {error}")
        return NotStarted(failure(call, Failure("internal_error", message)))
    run.max_output, run.is_remote = None, True
    origin = RemoteCall(approval)
    return origin.outcome(await drive(run, origin))


def find_tool(toolkit: Toolkit, name: str) -> ToolInfo | None:
    """Find the tool that a model means by a name.

    Args:
        toolkit: The toolkit to look in.
        name: The tool's name, the alias that a provider was given, or a name that can be repaired.

    Returns:
        The tool, active or not. It is `None` if the name means no tool, or a meta tool.
    """
    state = state_of(toolkit)
    entry = state.lookup(name)
    if entry is None or entry.definition.name not in state.registry.entries:
        return None
    return describe(state, in_fork(state, entry))


def locked_groups(toolkit: Toolkit) -> frozenset[str]:
    """Find the groups that only the host may switch on and off.

    Args:
        toolkit: The toolkit to look in.

    Returns:
        The names of the groups and skills that were added with ``locked=True``, active or not.
    """
    groups = state_of(toolkit).registry.groups
    return frozenset(name for name, group in groups.items() if group.locked)


def dependencies_of(toolkit: Toolkit, name: str) -> list[Dependency]:
    """List what a tool takes from outside, so that a worker can tell its callers.

    Args:
        toolkit: The worker's toolkit.
        name: The exact name of one of its tools.

    Returns:
        The tool's injected fields, except those that get the toolkit or the call. One that the
        toolkit's own context can fill is not required, and neither is an `Emitter`.

    Raises:
        DefinitionError: There is no such tool.
    """
    state = state_of(toolkit)
    if (entry := state.find_exact(name)) is None:
        raise DefinitionError(f"there is no tool named {name!r}")
    at_hand = [each for layer in state.context for each in layer]
    return [
        attrs.evolve(dependency, required=False) if _is_among(dependency, at_hand) else dependency
        for dependency in entry.hidden.dependencies
        if built_in_class(state, dependency) in (None, Emitter)
    ]


def _is_among(dependency: Dependency, objects: list[object]) -> bool:
    return Emitter in dependency.classes or any(gives(o, dependency.classes) for o in objects)


def fork_for_caller(toolkit: Toolkit, caller: Toolkit) -> Toolkit:
    """Fork a toolkit so that it acts for another toolkit's user, as a sub-agent's must.

    Args:
        toolkit: The toolkit to fork.
        caller: The toolkit whose scope and context the fork gets. Inside one of its tools, the
            context of the running call is included.

    Returns:
        The fork. The caller's context takes precedence in it.
    """
    state = state_of(caller)
    fork = toolkit.fork(scope=state.scope or None)
    for layer in reversed(running_context(state) + state.context):
        fork = fork.fork(context=layer)
    return fork


def inner_fork(caller: Toolkit, waiting: Suspension | None = None) -> Toolkit:
    """Make the fork on which a `Continuable` tool makes its own calls, and reads their results.

    Its tickets and keys are kept in the caller's store and scope. That is not possible if the
    inner toolkit names another store, if the caller's has format 1, or on a worker. The fork then
    uses its own, and the host must carry the call on by hand.

    Args:
        caller: The toolkit that was injected into the running tool.
        waiting: To get the fork from outside the tool, the suspension of the call to it.

    Returns:
        A fork of the tool's `Continuable.inner_toolkit`.

    Raises:
        DefinitionError: The tool is not `Continuable`, or is not running on `caller`.
    """
    state, run = state_of(caller), None
    if waiting is not None:
        entry = state.lookup(waiting.call.name)
        name, parent = entry.definition.name if entry else waiting.call.name, waiting.ticket
    elif (run := running.get()) and run.state is state:
        name, parent = run.entry.definition.name, run.reserve_ticket()
    else:
        raise DefinitionError(
            "inner_fork() takes the Toolkit that was injected into the running tool; outside the "
            "tool, also pass the suspension of its call"
        )
    inner = inner_state(state, name)
    if run is not None and inner is state:
        inner = inner.fork(context=run.context + inner.context)
    is_nested = can_nest(inner, state) and not (run and run.is_remote)
    if run is not None:
        run.has_inner_calls = is_nested
    inner = nested(inner, state, (*state.route, name), parent) if is_nested else inner.fork()
    fork: Toolkit = inner.toolkit
    return fork


def redact(secrets: Toolkit | Sequence[object], value: object) -> Any:
    """Remove secrets from something that leaves the process by another way than a tool's result.

    Args:
        secrets: A toolkit, for its secret presets, or a list of secrets of any length.
        value: Text, or anything else that a tool may return as data.

    Returns:
        The value as JSON values, with ``[redacted]`` in place of each secret.

    Raises:
        TypeError: The value cannot be written as JSON.
    """
    if isinstance(secrets, Toolkit):
        return state_of(secrets).registry.redactor.data(dump_result(value))
    return Redactor().plus([secrets], shortest=1).data(dump_result(value))


def truncate(toolkit: Toolkit, result: ToolResult) -> ToolResult:
    """Truncate a result as the toolkit would. One that an ``after_call`` hook saw is still whole.

    Args:
        toolkit: The toolkit whose ``max_output`` applies, and which keeps the whole text.
        result: The result.

    Returns:
        The result, with its text held to ``max_output``.
    """
    return state_of(toolkit).truncate(result)


def blocking(toolkit: Toolkit, function: Callable[_Args, Awaitable[_T]]) -> Callable[_Args, _T]:
    """Make a blocking function of an async one, as `Toolkit.sync` does.

    Args:
        toolkit: The toolkit whose ``backend`` the function runs on.
        function: The async function.

    Returns:
        A function with the same parameters, which works inside a running event loop too.
    """
    return background.blocking(state_of(toolkit).options.backend, function)
