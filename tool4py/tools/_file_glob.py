"""The globs that choose files by name."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable

from tool4py import ToolError

_MAX_ALTERNATIVES = 256
_TOKEN = re.compile(r"\\[][{}(),*?]|.", re.DOTALL)
_ESCAPE = re.compile(r"\\([][{}(),*?])")
_BRACKETS = re.compile(r"\[[!^]?\]?[^]]*\]")
# Other tools give these a meaning. Here they are ordinary characters, which a name may hold.
_FOREIGN = {
    r"^!": "a leading ! does not exclude",
    r"^[/~]|(^|/)\.\./": "it must be relative to path, and stay below it",
    r"/$": "it names a folder; add ** for the files in it",
    r"\\": "folders are separated by /",
    r"[{}]": "braces must pair up and hold a list, as in {a,b}",
    r"[,;|]|\s\*|[@+!]\(": "alternatives are written {a,b}",
    r"\[:\w+:\]": "named classes are not supported; write a range such as [0-9]",
    r"^\^|\$$": "it is a glob, not a regular expression",
}
# A folder's or a file's name is tested by a function. `None` stands for "**".
_Segment = Callable[[str], object] | None


def _normalize(name: str) -> str:
    # macOS saves an accent in a name as a character of its own.
    return unicodedata.normalize("NFC", name.casefold())


def _expand_first(glob: str) -> list[str] | None:
    """The globs that the first {a,b} to close stands for."""
    opened: list[list[int]] = []
    for token in _TOKEN.finditer(glob):
        if token[0] == "{":
            opened.append([token.start()])
        elif token[0] == "," and opened:
            opened[-1].append(token.start())
        elif token[0] == "}" and opened and len(cuts := opened.pop()) > 1:
            return [
                glob[: cuts[0]] + glob[start + 1 : end] + glob[token.end() :]
                for start, end in zip(cuts, [*cuts[1:], token.start()], strict=True)
            ]
    return None


def _expand(glob: str) -> list[str]:
    done: list[str] = []
    pending, seen = [glob], {glob}
    while pending:
        current = pending.pop()
        if (expanded := _expand_first(current)) is None:
            done.append(current)
        else:
            pending += sorted(set(expanded) - seen)
            seen.update(expanded)
        if len(done) > _MAX_ALTERNATIVES or len(seen) > 20 * _MAX_ALTERNATIVES:
            raise ToolError(
                f"The glob's braces stand for more than {_MAX_ALTERNATIVES} globs.",
                code="invalid_pattern",
                suggestion="Use fewer alternatives, or * in their place.",
            )
    return done


def _segment(glob: str) -> _Segment:
    if glob == "**":
        return None
    # Web frameworks name folders "[id]", so brackets are read as a set and also as themselves:
    # all of them, or only the first pair, as in "[id].[jt]s".
    escaped = _ESCAPE.sub(r"[\1]", glob)
    readings = {
        _BRACKETS.sub(lambda found: re.sub(r"^\[\^", "[!", found[0]), escaped),
        glob.replace("[", "[[]"),
        glob.replace("[", "[[]", 1),
    }
    return re.compile("|".join(map(fnmatch.translate, readings))).match


def _matches(parts: list[str], segments: list[_Segment]) -> bool:
    reached = {0}
    for segment in segments:
        if segment is None:
            reached = set(range(min(reached), len(parts) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(parts) and segment(parts[at])}):
            return False
    return len(parts) in reached


class Glob:
    """A glob that ignores case. Without a slash, it matches a file's name at any depth."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._alternatives = _expand(text)
        self._compiled = [
            [
                _segment(part)
                for part in _normalize(glob if "/" in glob else f"**/{glob}").split("/")
                if part != "."
            ]
            for glob in {text, *self._alternatives}
        ]

    def matches(self, path: str) -> bool:
        parts = _normalize(path).split("/")
        return any(_matches(parts, segments) for segments in self._compiled)

    def refuse_foreign_syntax(self) -> None:
        """Explain a glob that matched nothing, if it seems to be written for another tool."""
        for glob in self._alternatives:
            for syntax, cause in _FOREIGN.items():
                if re.search(syntax, re.sub(r"\\[][{}(),]", "", glob)):
                    raise ToolError(
                        f"The glob {self.text!r} matches no file: {cause}.",
                        code="invalid_pattern",
                        suggestion="Write it like '*.{ts,tsx}' or 'src/**/test_*'.",
                    )
