"""The rules of `tool4py check`, and what it finds."""

from typing import Any, Literal, NamedTuple

import attrs

Level = Literal["error", "warning", "note"]


class Rule(NamedTuple):
    """An error is what a provider refuses or what is unsafe, and only an error fails the check.

    Attributes:
        kind: The family of the rule, which ``--json`` gives beside its id.
    """

    level: Level
    kind: str


CHECK_RULES = {
    "too-many-tools": Rule("error", "refused"),
    "non-strict": Rule("error", "non-strict"),
    "visible-secret": Rule("error", "secret"),
    "visible-context": Rule("error", "context"),
    "ignored-declaration": Rule("error", "declaration"),
    "maybe-context": Rule("warning", "context"),
    "no-tool-description": Rule("warning", "description"),
    "vague-tool-description": Rule("warning", "description"),
    "duplicate-tool": Rule("warning", "duplicate"),
    "no-field-description": Rule("warning", "description"),
    "no-nested-description": Rule("note", "description"),
    "vague-field-description": Rule("note", "description"),
    "renamed": Rule("note", "renamed"),
}
"""Each rule by its id, in the order that findings are shown."""


@attrs.frozen
class Finding:
    """One place at which a rule applies. `tool` is empty for the toolkit as a whole."""

    rule: str = attrs.field(validator=attrs.validators.in_(CHECK_RULES))
    tool: str
    message: str
    path: str = ""
    dialect: str = ""

    @property
    def level(self) -> Level:
        return CHECK_RULES[self.rule].level

    def to_dict(self) -> dict[str, Any]:
        """The finding as ``--json`` gives it."""
        level, kind = CHECK_RULES[self.rule]
        return {**attrs.asdict(self), "level": level, "kind": kind, "fails": level == "error"}
