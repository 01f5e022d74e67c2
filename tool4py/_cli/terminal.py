"""Printing: making text safe for it, and outliving a reader who has gone."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import TextIO


@contextlib.contextmanager
def unless_closed(stream: TextIO) -> Iterator[None]:
    """Discard this and all later output if the stream is a closed pipe, as after ``| head``."""
    try:
        yield
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def write(stream: TextIO, *values: object, end: str = "\n") -> None:
    """`print`, but a closed pipe does not cost the command its exit code."""
    with unless_closed(stream):
        print(*values, end=end, file=stream, flush=True)


def say(line: str) -> None:
    """Write a line on the standard error."""
    write(sys.stderr, line)


def discard_typed() -> None:
    """Drop what was typed or pasted at a terminal before a question, which it must not answer."""
    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def printable(text: str) -> str:
    """The text on one line, with JSON's escape for each character that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def printable_lines(text: str) -> str:
    """Do what `printable` does, but keep the line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def shown_url(text: str) -> str:
    """A URL without its login and its query, which may hold a key. Other text is not changed."""
    if "://" not in text:
        return text
    return re.sub(r"[?#].*", "", re.sub(r"(?<=://)[^/]*@", "", without_passwords(text)))


def without_passwords(text: str) -> str:
    """The text without the password of any URL or connection string in it, even a mistyped one."""
    text = re.sub(r"(\w:?/+[^\s:/@]*:).*@", r"\1***@", text)
    return re.sub(r"(password *= *)('[^']*'|[^\s&]+)", r"\1***", text)
