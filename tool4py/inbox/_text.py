"""Text that nobody has vouched for, written so that every character of it can be seen."""

import regex
from markupsafe import Markup, escape

# Tabs, line ends, and the one selector that makes a symbol an emoji, show as what they are.
_INVISIBLE = (
    r"(?:(?![\t\n]|\r\n|(?<=\p{So})\uFE0F)"
    r"[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800\uFFFC])"
)
_RUN = regex.compile(f"({_INVISIBLE}+)")
_CODE = r"U\+((?:10|[0-9A-F])?[0-9A-F]{4})⟧"
_MARK = regex.compile(f"⟦{_CODE}")
_AMBIGUOUS = regex.compile(rf"\r|⟦(?={_CODE})")


def _marks(characters: str) -> str:
    return "".join(f"⟦U+{ord(character):04X}⟧" for character in characters)


def has_invisible(text: str) -> bool:
    return _RUN.search(text) is not None


def visible(text: str) -> str:
    """Put a mark such as ``⟦U+202E⟧`` in the place of each invisible character."""
    return _RUN.sub(lambda run: _marks(run[0]), text)


def highlighted(text: str) -> Markup:
    """Write text as HTML, in which the marks stand out."""
    mark = Markup('<mark title="Invisible characters">{}</mark>')
    parts = enumerate(_RUN.split(text))
    return Markup().join(mark.format(_marks(part)) if n % 2 else escape(part) for n, part in parts)


def editable(text: str) -> str:
    """Write text so that a form's control gives it back unharmed. `from_editable` reverses this."""
    return visible(_AMBIGUOUS.sub(lambda found: _marks(found[0]), text))


def from_editable(text: str) -> str:
    return _MARK.sub(lambda mark: chr(int(mark[1], 16)), text)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
