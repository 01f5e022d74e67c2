"""Git's verdict on one file or folder, from the .gitignore files above it."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

import attrs

from tool4py import ToolError

_MAX_BYTES = 1_000_000
# A pattern of pathspec's also matches all below what it names, so its "!src" would bring back
# "src/a.log". Git asks about each entry alone. No name holds a NUL, so it can pin the end.
_END = "/\0"
# Git reads each of these as its replacement, and pathspec does not.
_SYNONYMS = {
    r"\*{3,}": "**",
    r"\[:digit:]": "0-9",
    r"\[:xdigit:]": "0-9A-Fa-f",
    r"\[:lower:]": "a-z",
    r"\[:upper:]": "A-Z",
    r"\[:alpha:]": "A-Za-z",
    r"\[:alnum:]": "0-9A-Za-z",
    r"\[:(space|blank):]": " \t",
}


@attrs.frozen
class _Rule:
    matches: Callable[[str], object]
    excludes: bool
    folders_only: bool
    anchored: bool


@functools.lru_cache(maxsize=4096)
def _parse(line: str) -> _Rule | None:
    import pathspec

    glob = line.rstrip(" ")
    if (len(glob) - len(glob.rstrip("\\"))) % 2:
        glob = line[: len(glob) + 1]
    excludes, folders_only = not glob.startswith("!"), glob.endswith("/")
    glob = glob.removeprefix("!").removesuffix("/")
    anchored = "/" in glob
    if line.startswith("#") or not glob.strip("/"):
        return None
    glob = "/" + glob.removeprefix("/")
    for synonym, replacement in _SYNONYMS.items():
        glob = re.sub(synonym, replacement, glob)
    if glob.endswith("/**"):
        glob += "/*"
    try:
        (pattern,) = pathspec.GitIgnoreSpec.from_lines([glob + _END]).patterns
    except (ValueError, re.error):
        # Git, too, matches nothing to a malformed pattern.
        return None
    if not isinstance(pattern, pathspec.RegexPattern) or pattern.regex is None:
        return None
    matches: Callable[[str], object] = pattern.regex.match
    if glob.count("*") > 3:
        import regex

        # Many stars can backtrack for hours, and `re` cannot be interrupted.
        matches = functools.partial(regex.compile(pattern.regex.pattern).match, timeout=1)
    return _Rule(matches, excludes, folders_only, anchored)


@attrs.frozen
class IgnoreRules:
    """The rules in force in a folder: each file's prefix and rules, the decisive ones first."""

    _files: tuple[tuple[str, tuple[_Rule, ...]], ...] = ()

    def entering(self, folder: Path, prefix: str) -> "IgnoreRules":
        """The rules inside a subfolder, whose entries' paths start with `prefix`."""
        file = folder / ".gitignore"
        try:
            # A repository inside another has only its own rules.
            outer = () if (folder / ".git").exists() else self._files
            if not file.is_file() or file.is_symlink():
                return IgnoreRules(outer)
            if file.stat().st_size > _MAX_BYTES:
                raise ToolError(
                    f"{prefix + file.name!r} is over the limit of {_MAX_BYTES:,} bytes.",
                    code="file_too_large",
                )
            # A lone CR is part of a pattern: macOS's "Icon\r" must not exclude "Icon".
            lines = re.split(r"\r?\n", file.read_bytes().decode("utf-8-sig", "surrogateescape"))
        except OSError:
            # Nothing more is excluded, so no result is lost.
            return self
        return IgnoreRules(((prefix, tuple(filter(None, map(_parse, reversed(lines))))), *outer))

    def excludes(self, path: str, *, is_folder: bool) -> bool:
        """Whether an entry is excluded, given that the folder that holds it is not."""
        name = path.rpartition("/")[2] + _END
        for prefix, rules in self._files:
            relative = path.removeprefix(prefix) + _END
            try:
                for rule in rules:
                    if (is_folder or not rule.folders_only) and rule.matches(
                        relative if rule.anchored else name
                    ):
                        return rule.excludes
            except TimeoutError:
                raise ToolError(
                    f"A pattern in {prefix + '.gitignore'!r} takes too long to match.",
                    code="timeout",
                    suggestion="Ask the user to simplify the pattern with the most stars.",
                ) from None
        return False
