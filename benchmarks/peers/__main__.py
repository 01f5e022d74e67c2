"""Print the comparison as Markdown. It needs the ``benchmarks`` extra, and Linux or macOS."""

import argparse
import logging
import os
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from . import bad_input, footprint, timing
from .libraries import ON_TRIO, PEERS, RAW, TOOL4PY, Library

_MEASURES = {
    "calls": timing.calls,
    "results": timing.results,
    "refusals": timing.refusals,
    "defining": timing.defining,
    "concurrency": timing.concurrency,
    "footprint": footprint.footprint,
}
_PARTS = [*_MEASURES, "raw", "growth", "bad-input"]
_OFFLINE = {
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def _show(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("| |", " | ".join(heading), "|\n|---|" + "--:|" * len(heading))
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


def _cell(figure: float) -> str:
    return f"{figure:,.1f}" if figure < 30 else f"{figure:,.0f}"


def _figures(measure: str, figures: dict[str, float], peers: Sequence[Library]) -> list[str]:
    ours = [figures[each.name] for each in (TOOL4PY, ON_TRIO) if each.name in figures]
    theirs = [figures[each.name] for each in peers if each.name in figures]

    def ratios(figure: float) -> str:
        return " / ".join(f"{figure / each:.1f}x" for each in ours)

    summary = f"**{ratios(min(theirs))}**" if theirs else ""
    if "refused" in measure and "pydantic-ai" in figures:
        summary += f" (pydantic-ai: {ratios(figures['pydantic-ai'])})"
    cells = [_cell(figures[each.name]) if each.name in figures else "" for each in peers]
    return [measure, summary, " / ".join(map(_cell, ours)), *cells]


def _show_raw() -> None:
    rows = []
    for measure, figures in timing.raw_calls().items():
        typed, raw = figures[TOOL4PY.name], figures[RAW.name]
        rows.append([measure, f"**{raw / typed:.2f}x**", _cell(typed), _cell(raw)])
    if corpus := os.environ.get("TOOL4PY_CORPUS"):
        rows.append(
            ["Add 1,000 real tools, ms", "", "", _cell(timing.adding_raw_tools(Path(corpus)))]
        )
    _show(["Raw / typed", "Typed", "Raw schema"], rows)


def main() -> None:
    known = [each.distribution for each in PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS, help="the measures")
    parser.add_argument("--peers", nargs="+", choices=known, default=known, help="the other SDKs")
    options = parser.parse_args()
    parts, peers = options.only, [each for each in PEERS if each.distribution in options.peers]
    os.environ.update(_OFFLINE)
    logging.disable()  # Some peers log each failed call, and should not pay for it here.
    print(", ".join(f"{each.distribution} {version(each.distribution)}" for each in peers), "\n")
    names = [each.name for each in (TOOL4PY, *peers)]
    tables = (measure(peers) for part, measure in _MEASURES.items() if part in parts)
    if rows := [_figures(*row, peers) for table in tables for row in table.items()]:
        _show(["Best peer / tool4py", *names], rows)
    if "raw" in parts:
        _show_raw()
    if "growth" in parts:
        print(f"A call among 10,000 tools takes {timing.growth():.2f}x its time among 10.\n")
    if "bad-input" in parts:
        _show(names, ([case, *row.values()] for case, row in bad_input.outcomes(peers).items()))


main()
