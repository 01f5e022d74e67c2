"""A tool as a script sees it: a function whose name and keywords are valid in Python."""

import builtins
import keyword
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import attrs

from tool4py import ToolInfo

Json = dict[str, Any]

RESERVED_PREFIX = "_tool4py_"
TYPING_NAMES = ("Any", "Literal", "NotRequired", "TypedDict")
# A tool of such a name would hide Python's own, or be hidden by an import.
TAKEN = frozenset(
    {
        *dir(builtins),
        *TYPING_NAMES,
        "ToolError",
        "asyncio",
        "datetime",
        "json",
        "math",
        "re",
        "time",
    }
) - {"_", "copyright", "credits", "exit", "help", "license", "quit"}


@attrs.frozen
class Function:
    """One tool's place in a script. This is saved with a script that waits.

    Attributes:
        tool: The name that the tool was added under.
        keywords: The field that each keyword stands for.
    """

    tool: str
    keywords: dict[str, str]

    def arguments(self, given: Mapping[str, Any]) -> Json:
        """A call's keywords under their fields' names.

        Raises:
            TypeError: A field is given under both of its names.
        """
        arguments = {self.keywords.get(key, key): value for key, value in given.items()}
        if len(arguments) < len(given):
            raise TypeError("an argument is given twice, under two names")
        return arguments


def function_of(info: ToolInfo) -> Function:
    fields = python_names(info.parameters.get("properties", {}), ())
    return Function(info.name, {name: field for field, name in fields.items()})


def python_names(names: Iterable[str], taken: Collection[str] = TAKEN) -> dict[str, str]:
    """A distinct identifier for each name. A name that is one already keeps it."""
    names = list(names)
    found = {name: name for name in names if _as_identifier(name) == name and name not in taken}
    used = set(found)
    for name in names:
        if name not in found:
            identifier = _as_identifier(name)
            while identifier in used or identifier in taken:
                identifier += "_"
            used.add(identifier)
            found[name] = identifier
    return {name: found[name] for name in names}


def _as_identifier(name: str) -> str:
    # Python normalises the identifiers in a script in the same way.
    letters = unicodedata.normalize("NFKC", name)
    text = "".join(letter if f"a{letter}".isidentifier() else "_" for letter in letters)
    if not text.isidentifier() or text.startswith(RESERVED_PREFIX):
        text = f"_{text}"
    return f"{text}_" if keyword.iskeyword(text) else text
