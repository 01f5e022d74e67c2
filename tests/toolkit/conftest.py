import anyio
import pytest

from tool4py import Suspend, ToolCall, Toolkit, injected, tool


class Bank:
    """Tools that note each effect, and the key that they were given for it."""

    def __init__(self, store):
        self.store = store
        self.effects = []
        self.keys = []
        self.started = anyio.Event()
        self.open = anyio.Event()
        self.open.set()

    def toolkit(self, **options):
        """A toolkit that shares only the store with the others, as after a restart."""
        return Toolkit([self], store=self.store, **options)

    def hold(self):
        """Keep tools from returning until `open` is set."""
        self.open = anyio.Event()

    async def cancel(self, function, *arguments):
        """Make a call, and cancel it once its tool has acted."""
        self.hold()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(function, *arguments)
            await self.started.wait()
            tasks.cancel_scope.cancel()
        self.open.set()

    async def _act(self, amount, call):
        self.effects.append(amount)
        self.keys.append(call.key)
        self.started.set()
        await self.open.wait()
        return {"paid": amount}

    @tool
    async def pay(self, amount: int, call: ToolCall = injected()) -> dict[str, int]:
        return await self._act(amount, call)

    @tool(idempotent=True)
    async def put(self, amount: int, call: ToolCall = injected()) -> dict[str, int]:
        return await self._act(amount, call)

    @tool(requires_approval=True)
    async def refund(self, amount: int, call: ToolCall = injected()) -> dict[str, int]:
        return await self._act(amount, call)

    @tool(requires_approval=True, idempotent=True)
    async def reset(self, amount: int, call: ToolCall = injected()) -> dict[str, int]:
        return await self._act(amount, call)

    @tool
    async def ask(self, amount: int) -> str:
        self.effects.append(amount)
        raise Suspend("question", {"about": amount})


@pytest.fixture
async def bank(store):
    return Bank(store)
