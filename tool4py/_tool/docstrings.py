"""A function's docstring, split into the tool's description and those of its parameters.

This module finds the lines that are parameter entries, and `docstring_parser` reads all but the
plainest. Every other line stays in the description as it was written.
"""

import inspect
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_TITLES = "Args|Arguments|Parameters|Params"
_MORE_TITLES = f"(Keyword|Other) ({_TITLES})|Kwargs"
_RELATED_TITLES = "Attributes?|Receives?"
_TITLE = re.compile(
    rf"(?:(?P<main>{_TITLES})|(?P<more>{_MORE_TITLES})|{_RELATED_TITLES})(?P<colon>:?)\s*"
)
_UNDERLINE = re.compile(r"-{3,}\s*")
_NAME = r"[`*\\-]*\w[\w.\[\]`*-]*"
_ENTRY = re.compile(
    rf"(?:[-*] )?(?P<name>{_NAME})(, ?{_NAME})*\s*(?P<rest>$|:(?!//)|\(.*:|\([^)]*$)"
)
_FIELD = re.compile(
    r"(:(param|parameter|arg|argument|attribute|key|keyword|type)|@(param|keyword|type)) [^:]+:"
)
_REMARK = re.compile(r"(?i)\W*(notes?|warnings?|caution|danger|important|returns|raises)\W*")
_CAPITALISED_WORD = re.compile(r"\W*[A-Z]([a-z]+|[A-Z]+)\W*")
_ADMONITION = re.compile(r"\.\. |[A-Z]\w+:(\s|$)")


class _Section(NamedTuple):
    """Some lines that hold parameter entries.

    Attributes:
        end: The index of the first line after them.
        style: The name of their `docstring_parser.DocstringStyle`.
        entries: The entries, under the title that this style needs.
        prose: The lines among them that belong to no entry.
    """

    end: int
    style: str
    entries: list[str]
    prose: Sequence[str] = ()


def read_docstring(text: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """The description, and that of each parameter.

    Args:
        text: The docstring.
        names: The names of the function's parameters, hidden and bound ones included.
    """
    lines, known = inspect.cleandoc(text).split("\n"), {name.casefold() for name in names}
    parts: list[list[str]] = [[]]
    described: dict[str, str] = {}
    index = 0
    while index < len(lines):
        section = _fields(lines, index) or _titled(lines, index, known, bool(described))
        found = _parse(section) if section else None
        if section is None or found is None:
            parts[-1].append(lines[index])
            index += 1
        else:
            described |= found
            parts += [list(section.prose), []]
            index = section.end
    return _joined(parts), described


def _fields(lines: list[str], start: int) -> _Section | None:
    """The run of Sphinx or Epydoc parameter fields that starts at this line, if one does."""
    if not _FIELD.match(lines[start]):
        return None
    marker, end = lines[start][0], start + 1
    while end < len(lines):
        line = lines[end]
        # A description may go on at the margin, but not after a blank line.
        is_apart = line[:1] == marker or _ADMONITION.match(line) or not lines[end - 1].strip()
        if is_apart and _is_flush(line) and not (line[0] == marker and _FIELD.match(line)):
            break
        end += 1
    return _Section(end, "REST" if marker == ":" else "EPYDOC", lines[start:end])


def _titled(lines: list[str], start: int, known: set[str], is_later: bool) -> _Section | None:
    """The Google or NumPy section of parameters that starts at this line, if one does."""
    title = _TITLE.fullmatch(lines[start])
    if title is None or (title["more"] and title["colon"] and not is_later):
        return None
    if title["colon"]:
        style, head, first = "GOOGLE", ["Args:"], start + 1
        ends = (n for n in range(first, len(lines)) if _is_flush(lines[n]))
    elif _is_underlined(lines, start) and len(lines[start + 1].strip()) == len(title[0].strip()):
        style, head, first = "NUMPYDOC", ["Args", "----"], start + 2
        ends = (n for n in range(first, len(lines)) if _is_underlined(lines, n))
    else:
        return None
    end = next(ends, len(lines))
    entries: list[str] = []
    prose: list[str] = []
    for block in _blocks(lines[first:end]):
        if _is_entry(block[0], known, style, is_first=not entries, in_prose=bool(prose)):
            entries += block
        elif style == "GOOGLE" and not prose and _continues(block[0], entries):
            return None  # An entry goes on without an indent, so its end is not known.
        else:
            prose += [line[_indent(block[0]) :] for line in block]
    if not (title["main"] or title["more"] or any(_names(line, known) for line in entries)):
        return None
    return _Section(end, style, head + entries, prose) if entries else None


def _blocks(lines: list[str]) -> Iterator[list[str]]:
    """Each line at the outermost indent, with the blank and indented lines that follow it."""
    block: list[str] = []
    for line in lines:
        if line.strip() and block and _indent(line) <= _indent(block[0]):
            yield block
            block = []
        if block or line.strip():
            block.append(line)
    if block:
        yield block


def _is_entry(line: str, known: set[str], style: str, is_first: bool, in_prose: bool) -> bool:
    """Whether a line of a section starts a parameter's entry, and not a remark such as `Note:`."""
    match = _ENTRY.match(line.strip())
    if match is None or (style == "GOOGLE" and not match["rest"]):
        return False
    if _names(line, known):
        return True
    # It may be the entry of a parameter that the function no longer has.
    name = match["name"]
    if in_prose or not name.isascii() or _REMARK.fullmatch(name):
        return False
    return is_first or not _CAPITALISED_WORD.fullmatch(name)


def _names(line: str, known: set[str]) -> bool:
    match = _ENTRY.match(line.strip())
    return match is not None and match["name"].strip("`*\\").casefold() in known


def _parse(section: _Section) -> dict[str, str] | None:
    """The descriptions in a section's entries, or `None` if they cannot be read."""
    if section.style == "GOOGLE" and (plain := _plain_entries(section.entries[1:])):
        return plain
    import docstring_parser  # It is slow to import.

    style = docstring_parser.DocstringStyle[section.style]
    try:
        # The parser would take the first line for one that has no indent to remove.
        parsed = docstring_parser.parse("\n".join(["", *section.entries]), style)
    except docstring_parser.ParseError:
        return None
    return {p.arg_name: " ".join((p.description or "").split()) for p in parsed.params}


def _plain_entries(lines: list[str]) -> dict[str, str] | None:
    """The descriptions in Google entries, if each entry is simply ``name: text``."""
    described = {}
    for block in _blocks(lines):
        name, colon, text = block[0].partition(": ")
        is_aligned = 0 < _indent(name) == _indent(lines[0])
        if not (colon and is_aligned and name.lstrip(" ").isidentifier()):
            return None
        described[name.strip()] = " ".join(" ".join([text, *block[1:]]).split())
    return described


def _joined(parts: list[list[str]]) -> str:
    text = "\n\n".join(filter(None, ("\n".join(part).strip() for part in parts)))
    summary, _, rest = text.partition("\n")
    gap = "\n\n" if rest.startswith("\n") else "\n"
    return (summary + gap + rest.strip()).strip()


def _continues(line: str, above: list[str]) -> bool:
    """Whether a line reads as the rest of the sentence above it."""
    return bool(above and above[-1].strip()) and line.lstrip()[0].islower()


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_flush(line: str) -> bool:
    return bool(line[:1].strip())


def _is_underlined(lines: list[str], index: int) -> bool:
    below = lines[index + 1] if index + 1 < len(lines) else ""
    return _is_flush(lines[index]) and _UNDERLINE.fullmatch(below) is not None
