"""Several calls at once."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from .._tool.hidden import Layers
from .._tool.results import ToolCall, ToolResult
from .hooks import Hooks
from .pipeline.driver import begin_call, run_call
from .pipeline.handover import withdraw_tickets
from .pipeline.run import ActiveCall, Run
from .registry import Entry
from .state import State

_AT_ONCE = 64


async def run_batch(
    state: State, calls: Sequence[ToolCall], hooks: Hooks, context: Layers
) -> list[ToolResult]:
    """Run neighbouring calls in parallel, except those whose tools must run alone."""
    import anyio

    entries = [state.lookup(call.name) for call in calls]
    alone = [entry is not None and not entry.definition.tool.parallel for entry in entries]
    _check_context(state, calls, entries, context)
    results: dict[int, ToolResult] = {}
    begun: list[ActiveCall] = []

    async def work(positions: Iterator[int]) -> None:
        for position in positions:
            begun.append(active := begin_call(state, calls[position], hooks, context))
            results[position] = await run_call(active)

    async def run_together(positions: Sequence[int]) -> None:
        queue = iter(positions)
        try:
            async with anyio.create_task_group() as tasks:
                for _ in range(min(len(positions), _AT_ONCE)):
                    tasks.start_soon(work, queue)
        except BaseExceptionGroup as group:
            raise group.exceptions[0] from None

    try:
        for sequential, neighbours in groupby(range(len(calls)), key=alone.__getitem__):
            positions = list(neighbours)
            if sequential or len(positions) == 1:
                await work(iter(positions))
            else:
                await run_together(positions)
    except BaseException as raised:
        if not isinstance(raised, GeneratorExit):
            await withdraw_tickets(state.ledger, begun)
        raise
    return [results[position] for position in range(len(calls))]


def _check_context(
    state: State, calls: Sequence[ToolCall], entries: Sequence[Entry | None], context: Layers
) -> None:
    """Find missing context before any call has acted, or that call's result would be lost."""
    switch = state.meta_entries().get("reset_equipped_tools")
    switched = False
    for call, entry in zip(calls, entries, strict=True):
        if entry is None or not entry.hidden.dependencies:
            continue
        switched |= entry is switch
        # A model that names a tool which it cannot reach must not make the batch raise.
        reachable = switched and entry.group and not state.registry.groups[entry.group].locked
        if reachable or state.is_active(entry):
            Run(state, call, state.hooks, entry, context)
