"""What a tool says of its inner calls, when its own call ends without its result."""

import contextlib

import attrs

from ..._errors import DefinitionError
from ..._store.records import Record
from ..._tool.results import ToolResult, failure
from ..nesting import can_nest, continuable, inner_state, nested, owner_of
from ..state import State
from .failures import log_exception


async def account_of(owner: State, name: str, ticket: str, continuation: object) -> str:
    """Ask a call's tool what the call had done. Most tools have nothing to say."""
    if (tool := continuable(owner, name)) is None:
        return ""
    try:
        if not can_nest(inner := inner_state(owner, name), owner):
            return ""
        fork = nested(inner, owner, (*owner.route, name), ticket).toolkit
        return owner.registry.redactor.text(await tool.account(fork, continuation))
    except Exception as error:
        log_exception(f"{name!r} could not list its calls", error, owner.registry.redactor)
        return "The calls that it had made could not be listed."


async def account_of_record(state: State, record: Record) -> str:
    """Do what `account_of` does, for a call of this fork or of a toolkit further in."""
    with contextlib.suppress(DefinitionError):  # A tool on its route has gone.
        return await account_of(
            owner_of(state, record), record.tool, record.ticket, record.continuation
        )
    return ""


def with_account(result: ToolResult, account: str) -> ToolResult:
    """An error with an account after its message."""
    if not (account and result.error):
        return result
    error = attrs.evolve(result.error, message=f"{result.error.message}\n{account}")
    return attrs.evolve(result, error=error, text=failure(result.call, error).text)
