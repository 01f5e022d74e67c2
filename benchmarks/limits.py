"""What hostile arguments cost, and how the time of a call grows with its items."""

import json
import resource
import time
from typing import Annotated, Any, TypedDict

import anyio

from tool4py import SchemaTool, Toolkit, param, tool


class Item(TypedDict):
    n: int


@tool(blocking=False)
def take(
    text: str = "",
    data: bytes = b"",
    number: float = 0,
    anything: Any = None,
    numbers: list[int] | None = None,
    codes: list[Annotated[str, param(pattern="^(a|a)+$")]] | None = None,
    items: Annotated[list[Item] | None, param(unique=True)] = None,
) -> str:
    return "taken"


def toolkits() -> dict[str, Toolkit]:
    schema = Toolkit([take]).schemas("mcp")[0]["inputSchema"]
    return {"typed": Toolkit([take]), "raw": Toolkit([SchemaTool("take", "", schema, len)])}


INVALID = "invalid_arguments"
HOSTILE = {
    "20 MB": (lambda: json.dumps({"text": "x" * 20_000_000}), "too_large", "8,388,608 bytes"),
    "100,000 levels": (lambda: '{"anything":' + "[" * 100_000, "too_large", "64 levels"),
    "100,000 levels, fenced": (lambda: "```{'anything':" + "[" * 100_000, "too_large", "levels"),
    "65 levels": (lambda: '{"anything":' + "[" * 64 + "]" * 64 + "}", "too_large", "64 levels"),
    "5,000 digits": (lambda: '{"number":' + "9" * 5000 + "}", INVALID, "too many digits"),
    "1e999": (lambda: '{"anything": [1e999]}', INVALID, "finite"),
    "lone surrogate, escaped": (lambda: r'{"text": "\ud83d"}', INVALID, "surrogate"),
    "lone surrogate": (lambda: {"text": "\ud83d"}, INVALID, "surrogate"),
    "10,000 bad items": (lambda: {"numbers": ["x"] * 10_000}, INVALID, "and 9990 more"),
    "100,000 unknown keys": (lambda: {f"k{n}": 1 for n in range(100_000)}, INVALID, "unknown key"),
    "8 MB of bad base64": (lambda: {"data": "QUJD" * 2_000_000 + "!"}, INVALID, "base64 text"),
    "backtracking": (lambda: {"codes": ["a" * 50 + "!"]}, INVALID, "took too long"),
    "backtracking, 10,000 times": (
        lambda: {"codes": ["a" * 17 + "!"] * 10_000},
        INVALID,
        "too long",
    ),
}
GROWING = {
    "valid and unique": lambda count: [{"n": n} for n in range(count)],
    "the last repeats": lambda count: [{"n": n % (count - 1)} for n in range(count)],
    "all repaired": lambda count: [{"n": str(n)} for n in range(count)],
}


def seconds(toolkit: Toolkit, arguments: object) -> float:
    started = time.perf_counter()
    toolkit.sync.call("take", arguments)
    return time.perf_counter() - started


async def lateness(toolkit: Toolkit, arguments: str) -> float:
    """The most seconds by which a timer is late while a call's arguments are read."""
    worst = 0.0

    async def call() -> None:
        await toolkit.call("take", arguments)
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(call)
        while not tasks.cancel_scope.cancel_called:
            started = time.perf_counter()
            with anyio.CancelScope(shield=True):
                await anyio.sleep(0.01)
            worst = max(worst, time.perf_counter() - started - 0.01)
    return worst


def main() -> None:
    for kind, toolkit in toolkits().items():
        seconds(toolkit, {"text": []})
        for name, (make, _, _) in HOSTILE.items():
            print(f"{kind:6}{name:30}{seconds(toolkit, make()):6.2f} s")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
    for kind, toolkit in toolkits().items():
        for name, items in GROWING.items():
            a, b, c = (seconds(toolkit, {"items": items(10**power)}) for power in (3, 4, 5))
            print(f"{kind:6}{name:30}x{b / a:.1f} to 10,000, x{c / b:.1f} to 100,000 ({c:.1f} s)")
        large = json.dumps({"items": GROWING["all repaired"](100_000)})
        print(f"{kind:6}{'a timer meanwhile':30}{anyio.run(lateness, toolkit, large):6.2f} s late")


if __name__ == "__main__":
    main()
