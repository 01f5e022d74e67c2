"""The standard streams, kept for the protocol alone."""

import contextlib
import os
from collections.abc import AsyncIterator, Iterator
from typing import Any, TextIO

from ..extend import run_in_thread


@contextlib.contextmanager
def private_input() -> Iterator[TextIO]:
    """The real standard input. Tools and their child processes find theirs empty."""
    real = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    try:
        # Never closed: after a cancellation, a thread may still be reading it.
        yield open(real, encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    finally:
        os.dup2(real, 0)


async def run(server: Any, source: TextIO, sink: TextIO) -> None:
    """Serve one client until its input ends."""
    import anyio
    from mcp.server.stdio import stdio_server

    lines: Any = _lines(source)
    async with stdio_server(lines, anyio.wrap_file(sink)) as (read, write):
        await server.run(read, write, server.create_initialization_options())


async def _lines(source: TextIO) -> AsyncIterator[str]:
    # With the SDK's reader, Ctrl-C would wait for the next line.
    with contextlib.suppress(OSError):  # Input that cannot be read has ended.
        while line := await run_in_thread(source.readline):
            yield line
