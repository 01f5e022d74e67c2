"""Keeping the standard output from whatever a tool prints."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TextIO


@contextlib.contextmanager
def private_output() -> Iterator[TextIO]:
    """Reserve the standard output for a protocol, for as long as the block lasts.

    Yields:
        The real standard output. Whatever else is written to it, even by a child process, goes
        to the standard error.
    """
    with open(os.dup(1), "w", encoding="utf-8", errors="backslashreplace", newline="\n") as real:
        os.dup2(2, 1)
        # Only now, so that what was printed earlier and is still buffered goes there too.
        sys.stdout.flush()
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield real
        finally:
            sys.stdout.flush()
            os.dup2(real.fileno(), 1)
