import os

from tool4py import (
    Hook,
    SchemaTool,
    Tool,
    ToolError,
    Toolkit,
    ToolParam,
    injected,
    tool,
)
from tool4py.extend import Continuable, SuspendUntil, inner_fork


@tool(requires_approval=True)
def refund(cents: int, note: str = "", caller: Toolkit = injected()) -> str:
    if cents < 0:
        raise ValueError(note)
    return f"{cents} for {caller.scope}{note}"


class CloseParam(ToolParam):
    caller: Toolkit = injected()


class Close(Tool[CloseParam], Continuable):
    async def execute(self, params):
        ticket = (await inner_fork(params.caller).call("refund", {"cents": 1})).suspension.ticket
        raise SuspendUntil([ticket], "closing", ticket)

    async def continue_call(self, params, data):
        return "closed"


class Limit(Hook):
    def before_call(self, call, params):
        raise ToolError("Not today.", retryable=True)


toolkit = Toolkit([refund, SchemaTool("ask", "", {}), Close()], store=os.environ["STORE"])
in_memory = Toolkit([refund])


def toolkit_for(scope):
    return toolkit.fork(scope=scope, hooks=[Limit()] if scope == "limited" else [])


async def built_anew(scope):
    return Toolkit([refund], scope=scope)


def takes_a_user(user):
    return toolkit.fork(scope=user.id)


def forgets_the_scope(scope):
    return toolkit
