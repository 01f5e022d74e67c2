"""Times. The libraries take turns, and the best turn of each counts."""

import functools
import gc
import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import anyio

from tool4py import SchemaTool, Toolkit

from .libraries import ON_TRIO, RAW, TOOL4PY, Call, Library
from .workloads import FLAT, NESTED

_K = TypeVar("_K")
Table = dict[str, dict[str, float]]
"""For each measure, each library's figure. Less is better."""


def best_of(rounds: int, trials: Mapping[_K, Callable[[], float]]) -> dict[_K, float]:
    # The collector would charge whoever happens to be running for every library's imports.
    gc.collect()
    gc.freeze()
    turns = [{key: trial() for key, trial in trials.items()} for _ in range(rounds)]
    return {key: min(turn[key] for turn in turns) for key in trials}


async def _microseconds(call: Call, text: str, count: int) -> float:
    await call(text)
    started = time.perf_counter()
    for _ in range(count):
        await call(text)
    return (time.perf_counter() - started) / count * 1e6


def _trial(library: Library, call: Call, text: str, valid: bool = True) -> Callable[[], float]:
    """About 5 ms of calls."""
    assert bool(re.search(r"^ok$|ok-49", library.run(call, text))) == valid, library.name
    count = max(3, int(5000 / library.run(_microseconds, call, text, 10)))
    return functools.partial(library.run, _microseconds, call, text, count)


_CASES = {
    "Flat, async": ("flat", "async", FLAT, True),
    "Nested, async": ("nested", "async", NESTED, True),
    "Flat, `def`": ("flat", "def", FLAT, True),
    "Nested, `def`": ("nested", "def", NESTED, True),
    "Flat, async, returning 50 records": ("listing", "async", FLAT, True),
    "Flat, refused": ("flat", "async", FLAT.replace("3", "99"), False),
    "Nested, refused": ("nested", "async", NESTED.replace(": 20", ": 0"), False),
}


def _times(libraries: Sequence[Library], *cases: str) -> Table:
    trials = {
        (case, each.name): _trial(each, each.caller(getattr(each.declaring, shape)(kind)), *rest)
        for case, (shape, kind, *rest) in _CASES.items()
        if case in cases
        for each in libraries
    }
    best = best_of(60, trials)
    return {f"{case}, µs": {e.name: best[case, e.name] for e in libraries} for case in cases}


def calls(peers: Sequence[Library]) -> Table:
    cases = ("Flat, async", "Nested, async", "Flat, `def`", "Nested, `def`")
    return _times([TOOL4PY, ON_TRIO, *peers], *cases)


def results(peers: Sequence[Library]) -> Table:
    return _times([TOOL4PY, ON_TRIO, *peers], "Flat, async, returning 50 records")


def refusals(peers: Sequence[Library]) -> Table:
    return _times([TOOL4PY, ON_TRIO, *peers], "Flat, refused", "Nested, refused")


def raw_calls() -> Table:
    """Valid calls to a typed tool, and to a `SchemaTool` that has the same schema."""
    return _times([TOOL4PY, RAW], "Flat, async", "Nested, async")


def adding_raw_tools(corpus: Path) -> float:
    """The milliseconds of CPU to make and add 1,000 real tools: the MCP servers', then BFCL's."""
    lines = [
        line
        for name in ("mcp-tools.jsonl", "bfcl-tools.jsonl")
        for line in (corpus / name).read_bytes().splitlines()
    ]

    def add() -> float:
        rows = list(map(json.loads, lines[:1000]))
        gc.collect()
        started = time.process_time()
        Toolkit(
            SchemaTool(f"tool_{n}", row["description"], row["parameters"], lambda _: "ok")
            for n, row in enumerate(rows)
        )
        return (time.process_time() - started) * 1e3

    return best_of(3, {"adding": add})["adding"]


def _define(library: Library) -> float:
    functions = [library.declaring.flat("async", f"tool_{n}") for n in range(1000)]
    gc.collect()
    started = time.process_time()
    library.caller(*functions)
    return (time.process_time() - started) * 1e3


async def _at_once(call: Call) -> float:
    async def one() -> None:
        assert await call(FLAT) == "ok"

    started = time.perf_counter()
    async with anyio.create_task_group() as tasks:
        for _ in range(1000):
            tasks.start_soon(one)
    return (time.perf_counter() - started) * 1e3


def defining(peers: Sequence[Library]) -> Table:
    trials = {each.name: functools.partial(_define, each) for each in [TOOL4PY, ON_TRIO, *peers]}
    return {"Define and list 1,000 tools, ms": best_of(3, trials)}


def concurrency(peers: Sequence[Library]) -> Table:
    trials = {
        each.name: functools.partial(
            each.run, _at_once, each.caller(each.declaring.flat("sleeping"))
        )
        for each in [TOOL4PY, ON_TRIO, *peers]
    }
    return {"1,000 calls at once of 50 ms, ms": best_of(7, trials)}


def growth() -> float:
    """The time of a call among 10,000 tools, over that among 10."""
    functions = [TOOL4PY.declaring.flat("async", f"tool_{n}") for n in range(10_000)]
    sizes = {n: _trial(TOOL4PY, TOOL4PY.caller(*functions[:n]), FLAT) for n in (10, 10_000)}
    best = best_of(60, sizes)
    return best[10_000] / best[10]
