"""Making text safe to print."""

import json
import re


def printable(text: str) -> str:
    """The text on one line, with JSON's escape for each character that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def printable_lines(text: str) -> str:
    """Do what `printable` does, but keep the line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def without_passwords(text: str) -> str:
    """The text without the password of any URL or connection string in it, even a mistyped one."""
    text = re.sub(r"(\w:?/+[^\s:/@]*:).*@", r"\1***@", text)
    return re.sub(r"(password *= *)('[^']*'|[^\s&]+)", r"\1***", text)
