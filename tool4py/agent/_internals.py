"""All that the loop needs of a toolkit beyond its public API."""

from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec, TypeVar

from .. import Tool, Toolkit, ToolResult
from .._store.records import read_result, write_result
from .._toolkit.blocking import blocking
from .._toolkit.budget import cut
from .._toolkit.run import outer_call

__all__ = ["blocking_for", "fork_for", "read_result", "tool_named", "within_budget", "write_result"]

_Args = ParamSpec("_Args")
_T = TypeVar("_T")


def blocking_for(toolkit: Toolkit, method: Callable[_Args, Awaitable[_T]]) -> Callable[_Args, _T]:
    """A method that blocks, on the loop of ``toolkit.sync``."""
    return blocking(toolkit._state.options.backend, method)


def tool_named(toolkit: Toolkit, name: str) -> Tool[Any] | None:
    """The host's tool that a model means by a name or alias, active or not. Never a meta tool."""
    entry = toolkit._state.lookup(name)
    if entry is None or entry.definition.name not in toolkit._state.registry.entries:
        return None
    return entry.definition.tool


def within_budget(toolkit: Toolkit, result: ToolResult) -> ToolResult:
    """Cut a result that was taken from a hook, which sees it whole."""
    state = toolkit._state
    limit = state.options.max_output
    if limit is None or len(result.text) <= limit:
        return result
    return cut(result, limit, state.shelf if state.options.meta_tools else None)


def fork_for(toolkit: Toolkit, caller: Toolkit) -> Toolkit:
    """A fork with another toolkit's scope and context, that of its running call included."""
    state, running = caller._state, outer_call.get()
    layers = (running[1] if running and running[0] is state else ()) + state.context
    fork = toolkit.fork(scope=state.scope or None)
    for layer in reversed(layers):
        fork = fork.fork(context=layer)
    return fork
