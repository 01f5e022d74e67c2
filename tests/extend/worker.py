"""A worker that runs one call, read as JSON from its input. It uses public names alone."""

import json
import os
import sys
from pathlib import Path

import attrs
import trio

from tool4py import Hook, ToolCall, Toolkit, injected, tool
from tool4py.extend import Approval, Suspended, run_remote_call


def note(*effect):
    with Path(os.environ["EFFECTS"]).open("a") as effects:
        print(json.dumps(effect), file=effects)


@tool
def pay(cents: int, crash: bool = False, call: ToolCall = injected()) -> int:
    note(cents, call.key)
    if crash:
        os._exit(1)
    return cents


@tool(requires_approval=True)
def refund(cents: int, call: ToolCall = injected()) -> int:
    note(-cents, call.key)
    return cents


class Cap(Hook):
    def before_call(self, call, params):
        return attrs.evolve(params, cents=min(params.cents, int(os.environ["CAP"])))


toolkit = Toolkit([pay, refund], hooks=[Cap()])


async def main():
    sent = json.load(sys.stdin)
    approval = sent["approval"] and Approval(**sent["approval"])
    outcome = await run_remote_call(toolkit, ToolCall(**sent["call"]), approval=approval)
    fields = attrs.asdict(outcome) if isinstance(outcome, Suspended) else outcome.result.to_dict()
    json.dump([type(outcome).__name__, fields], sys.stdout)


if __name__ == "__main__":
    trio.run(main)
