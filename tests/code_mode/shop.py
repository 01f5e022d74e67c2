"""Tools with effects that can be counted, and steps to take on them in a new process."""

import itertools
import os
import signal

import anyio

from tool4py import TicketQueue, ToolError, Toolkit, tool
from tool4py._store import ledger, store
from tool4py.code_mode import RunCode

SCRIPT = """\
import asyncio
await send_email(to="ana")
print("started")
refunds = await asyncio.gather(refund(order="A", cents=1), refund(order="B", cents=2))
await send_email(to="bo")
sum(each["cents"] for each in refunds)
"""
EFFECTS = ["email ana", "refund A 1", "refund B 2", "email bo"]


def shop(act, limits=(), **settings):
    @tool
    def send_email(to: str) -> str:
        act(f"email {to}")
        return "Sent."

    @tool(requires_approval=True)
    def refund(order: str, cents: int) -> dict[str, int]:
        act(f"refund {order} {cents}")
        return {"cents": cents}

    @tool(read_only=True)
    def price(order: str) -> int:
        if order == "missing":
            raise ToolError("There is no such order.", code="not_found")
        return 10

    return Toolkit([send_email, refund, price, RunCode(**dict(limits))], **settings)


def step(location, effects, backend, order, fuse=None):
    """Start the script, or approve an order's refund. Die after `fuse` writes and effects."""
    burnt = itertools.count(1)

    def burn():
        if next(burnt) == fuse:
            os.kill(os.getpid(), signal.SIGKILL)

    def burning(write):
        return lambda self, row: (write(self, row), burn())[0]

    def act(effect):
        with open(effects, "a") as file:
            print(effect, file=file)
        burn()

    async def main():
        toolkit = shop(act, store=location)
        if order is None:
            await toolkit.call("run_code", {"code": SCRIPT}, key="request-1")
        for ticket in await TicketQueue(location).list(None, tool="refund"):
            if ticket.data["order"] == order:
                await toolkit.approve(ticket.ticket)

    store.Store.insert, store.Store.replace = map(
        burning, (store.Store.insert, store.Store.replace)
    )
    anyio.run(main, backend=backend)


def let_leases_lapse(location, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "LEASE_SECONDS", 0)
        TicketQueue(location).sync.counts()
