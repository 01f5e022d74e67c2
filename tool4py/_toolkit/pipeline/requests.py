"""The requests that an executor is given."""

from typing import Any

import attrs

from ..._params.dumping import dump
from ..progress import Emitter
from ..remote import Approval, RemoteRequest, RemoteTool
from .arguments import visible
from .run import Run


def remote_request(
    run: Run, params: Any, key: str | None, approval: Approval | None
) -> RemoteRequest:
    emitters = {name: each for name, each in run.injected.items() if isinstance(each, Emitter)}
    name = run.entry.definition.tool.name
    return RemoteRequest(
        call=attrs.evolve(run.call, name=name, arguments=dump(params), key=key),
        scope=run.state.scope,
        approval=approval,
        context={name: each for name, each in run.injected.items() if name not in emitters},
        progress=next(iter(emitters.values()), None) if run.hooks.on_progress else None,
    )


async def check_sendable(run: Run, params: Any) -> None:
    """Let a remote tool refuse arguments that it could not send once they were approved."""
    tool = run.entry.definition.tool
    if isinstance(tool, RemoteTool) and tool.check_approval is not None:
        approval = Approval(visible(run, params))
        await tool.check_approval(remote_request(run, params, run.call.key, approval))
