"""Calls that a tool makes on an inner toolkit, which are recorded with the outermost one's."""

import contextlib

import attrs

from .._errors import DefinitionError, TicketError
from .._store.records import Record
from .state import Nesting, State
from .waiting import HasInnerCalls


def continuable(state: State, name: str) -> HasInnerCalls | None:
    """The toolkit's tool of this name, if it is one that has an inner toolkit."""
    entry = state.registry.entries.get(name)
    tool: object = entry and entry.definition.tool
    return tool if isinstance(tool, HasInnerCalls) else None


def inner_state(caller: State, name: str) -> State:
    """The state of the inner toolkit of one of the caller's tools."""
    tool = continuable(caller, name)
    if tool is None:
        raise DefinitionError(f"this toolkit has no tool {name!r} that is Continuable")
    inner = tool.inner_toolkit(caller.toolkit)
    state = getattr(inner, "_state", None)
    if not isinstance(state, State):
        raise DefinitionError(
            f"the inner_toolkit of {name!r} returned {type(inner).__name__}; make it a plain def "
            "that returns a Toolkit"
        )
    return state


def can_nest(inner: State, caller: State) -> bool:
    """Whether the caller's store can take the inner toolkit's calls. Its own store is respected."""
    own = inner.own_ledger
    is_free = own.is_default or own.shares_store_with(caller.ledger)
    return is_free and not caller.ledger.is_format_1


def nested(inner: State, caller: State, route: tuple[str, ...], parent: str | None) -> State:
    """A fork of the inner toolkit that records its calls where the caller does."""
    nesting = Nesting(
        ledger=caller.ledger,
        scope=caller.record_scope,
        route=route,
        parent=parent,
        approval_ttl=caller.approval_ttl,
    )
    return inner.fork(nesting=nesting)


def places(state: State) -> list[State]:
    """The fork, once for each store in which its calls may have been recorded."""
    others = [None] if state.nesting else [*state.own_ledger.borrowed.get(state.scope, ())]
    return [state, *(attrs.evolve(state, nesting=nesting) for nesting in others)]


def is_visible(state: State, record: Record) -> bool:
    """Whether a record is one of this fork's calls, or of a toolkit further in."""
    return tuple(record.route[: len(state.route)]) == state.route


async def locate(state: State, ticket: object) -> tuple[State, Record]:
    """Find one of a fork's tickets, and wait for as long as it is running.

    Returns:
        The fork, set to the store that has the ticket and to its own place on the route.
    """
    for place in places(state):
        with contextlib.suppress(TicketError):
            record = await place.ledger.wait_for(place.record_scope, ticket)
            if is_visible(place, record):
                return _on_route(place, record), record
    raise TicketError("there is no such ticket in this scope")


def _on_route(state: State, record: Record) -> State:
    """An inner toolkit that shares the store and the scope sees its tickets without its caller."""
    route = tuple(record.route)
    if state.nesting or not route:
        return state
    # Otherwise this is a caller that has lost the tool, and a tool of the same name is another.
    innermost = len(route) if record.in_own_store else 0
    depth = next((n for n, name in enumerate(route) if continuable(state, name)), innermost)
    return nested(state, state, route[:depth], record.parent) if depth else state


def owner_of(state: State, record: Record) -> State:
    """The fork that made a call: this one, or the inner toolkit that the call's route leads to.

    Raises:
        DefinitionError: A tool on the route is missing.
    """
    for name in record.route[len(state.route) :]:
        state = nested(inner_state(state, name), state, (*state.route, name), record.parent)
    return state
