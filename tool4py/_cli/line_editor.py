"""Reading `chat`'s messages at a terminal, with editing, history and pasted lines."""

import contextlib
import json
import os
import readline
import select
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from .terminal import say

_HISTORY = "TOOL4PY_HISTORY"
_MAX_HISTORY = 1000


class LineEditor:
    """Reads the standard input with readline.

    Args:
        screen: The terminal that shows the prompt and what is typed.
    """

    def __init__(self, screen: TextIO) -> None:
        self._screen = screen
        self._history: Path | None = _history_file()
        self._has_ended = False
        # Python turns this off. With it, a paste is one piece of text, which Enter sends.
        readline.parse_and_bind("set enable-bracketed-paste on")
        readline.set_auto_history(False)
        with self._using_history():
            for message in _load_history(self._history):
                readline.add_history(message)

    def read(self, prompt: str) -> str | None:
        """A message, which may have several lines, or `None` at the end of the input."""
        lines: list[str] = []
        with self._as_standard_output():
            try:
                # libedit and some terminals do not mark a paste, but its lines come all at once.
                while not self._has_ended and (not lines or _has_input()):
                    lines.append(input("" if lines else prompt))
            except EOFError:
                self._has_ended = True
                print(flush=True)
        return "\n".join(lines) if lines else None

    def remember(self, message: str) -> None:
        """Add a message to the history, for this conversation and later ones."""
        if message == readline.get_history_item(readline.get_current_history_length()):
            return
        readline.add_history(message)
        with self._using_history():
            if self._history:
                self._history.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with open(self._history, "a", encoding="utf-8", opener=_open_privately) as file:
                    # readline's own file would split a message at its line breaks.
                    file.write(f"{json.dumps(message)}\n")

    @contextlib.contextmanager
    def _using_history(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            say(f"tool4py: the history is not kept in {self._history}: {error}")
            self._history = None

    @contextlib.contextmanager
    def _as_standard_output(self) -> Iterator[None]:
        """`input` uses readline only on descriptor 1, which a command lends to the tools."""
        lent = os.dup(1)
        os.dup2(self._screen.fileno(), 1)
        try:
            with contextlib.redirect_stdout(sys.__stdout__):
                yield
        finally:
            os.dup2(lent, 1)
            os.close(lent)


def _has_input() -> bool:
    return bool(select.select([sys.stdin], [], [], 0.02)[0])


def _history_file() -> Path | None:
    if (chosen := os.environ.get(_HISTORY)) is not None:
        return Path(chosen) if chosen else None
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "tool4py", "chat_history")


def _load_history(path: Path | None) -> list[str]:
    """The latest messages. A file that has grown to twice as many is cut back to them."""
    if path is None or not path.is_file():
        return []
    lines = path.read_text("utf-8").splitlines(keepends=True)
    messages = [str(json.loads(line)) for line in lines[-_MAX_HISTORY:]]
    if len(lines) > 2 * _MAX_HISTORY:
        path.write_text("".join(lines[-_MAX_HISTORY:]), "utf-8")
    return messages


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
