"""From a ticket to the toolkit that settles it, and to its tool."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any

import attrs

from .. import DefinitionError, StoreError, Ticket, ToolInfo, Toolkit
from ..extend import Continuable, dependencies_of, find_tool, run_in_thread
from ._schemas import Schema

ToolkitFor = Toolkit | Callable[[str], object]

_logger = logging.getLogger("tool4py")


@attrs.frozen
class Target:
    """What the application has for a ticket.

    Attributes:
        toolkit: The requester's fork, on which the ticket is settled.
        owner: The toolkit that has the tool. For an inner call, it is not `toolkit`.
        obstacle: Why the call cannot be approved, if it cannot.
    """

    toolkit: Toolkit | None = None
    owner: Toolkit | None = None
    tool: ToolInfo | None = None
    obstacle: str = ""

    @property
    def schema(self) -> Schema:
        return Schema.of(self.tool.parameters) if self.tool else Schema()


async def call_host(function: Callable[[Any], object], argument: object) -> object:
    """Call one of the application's functions. A ``def`` may block, so it gets a thread."""
    call = functools.partial(function, argument)
    value = call() if inspect.iscoroutinefunction(function) else await run_in_thread(call)
    return await value if inspect.isawaitable(value) else value


async def find_target(toolkit_for: ToolkitFor, ticket: Ticket) -> Target:
    """Find a ticket's toolkit and tool. Whatever is missing, the ticket can still be read."""
    toolkit = None
    try:
        toolkit = await _requesters_fork(toolkit_for, ticket.scope)
        return _follow_route(toolkit, ticket)
    except StoreError:
        raise
    except Exception as error:
        _logger.exception("The inbox has no toolkit for the scope %r", ticket.scope)
        # The text of any other error could hold a secret.
        cause = str(error) if isinstance(error, DefinitionError) else type(error).__name__
        obstacle = f"The application could not provide the requester's tools ({cause})."
        return Target(toolkit, obstacle=obstacle)


async def _requesters_fork(toolkit_for: ToolkitFor, scope: str) -> Toolkit:
    if isinstance(toolkit_for, Toolkit):
        return toolkit_for.fork(scope=scope)
    toolkit = await call_host(toolkit_for, scope)
    if not isinstance(toolkit, Toolkit):
        raise DefinitionError(f"toolkit_for must return a Toolkit, not {type(toolkit).__name__}")
    if toolkit.scope != scope:
        raise DefinitionError(
            "toolkit_for returned a toolkit of another scope; return toolkit.fork(scope=scope)"
        )
    return toolkit


def _follow_route(toolkit: Toolkit, ticket: Ticket) -> Target:
    owner = toolkit
    for name in ticket.route:
        caller: object = (info := _exactly(owner, name)) and info.tool
        if not isinstance(caller, Continuable):
            obstacle = f"The call was made through “{name}”, which the application no longer has."
            return Target(toolkit, obstacle=obstacle)
        owner = caller.inner_toolkit(owner)
    if (tool := _exactly(owner, ticket.tool)) is None:
        return Target(toolkit, obstacle=f"The application no longer has the tool “{ticket.tool}”.")
    if missing := [each.name for each in dependencies_of(owner, tool.name) if each.required]:
        names = ", ".join(f"“{name}”" for name in missing)
        obstacle = f"The tool needs {names}, which the application has not given to the inbox."
        return Target(toolkit, owner, tool, obstacle)
    return Target(toolkit, owner, tool)


def _exactly(toolkit: Toolkit, name: str) -> ToolInfo | None:
    """`find_tool` also repairs a name, and so could find another tool."""
    info = find_tool(toolkit, name)
    return info if info and info.name == name else None
