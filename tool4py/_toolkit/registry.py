"""The tools and groups of a toolkit, by name. Forks share one until either changes it."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from .._concurrency.threads import ThreadLimiter
from .._dialects.names import aliases
from .._errors import DefinitionError
from .._tool.definition import Definition
from .._tool.hidden import HiddenFields
from .._tool.skill import Skill
from .redaction import Redactor
from .remote import Executor


@attrs.frozen(eq=False)
class Entry:
    """A tool as it was added.

    Attributes:
        executor: What runs its calls, if that is not this process.
        secret_holder: Where `declare_secrets` keeps the tool's own secrets.
        restrictions: The values that some of its fields are held to, by their keys.
        is_ruled_out: Whether one of those fields has no value left, so that no call is possible.
    """

    definition: Definition
    hidden: HiddenFields
    group: str | None = None
    deferred: bool = False
    executor: Executor | None = None
    secret_holder: Mapping[str, Any] = attrs.field(factory=dict, repr=False)
    restrictions: Mapping[str, Sequence[Any]] = attrs.field(factory=dict, kw_only=True)
    is_ruled_out: bool = attrs.field(default=False, kw_only=True)
    threads: ThreadLimiter = attrs.field(factory=ThreadLimiter)


@attrs.frozen
class Group:
    """Tools that are switched on and off together. One with no guide is a plain group."""

    skill: Skill
    locked: bool


@attrs.define
class Registry:
    """What was added.

    Attributes:
        derived: What has been worked out from the rest, until that changes.
    """

    entries: dict[str, Entry] = attrs.field(factory=dict)
    groups: dict[str, Group] = attrs.field(factory=dict)
    redactor: Redactor = attrs.field(factory=Redactor)
    derived: dict[str, Any] = attrs.field(factory=dict)

    def copy(self) -> "Registry":
        return Registry(dict(self.entries), dict(self.groups), self.redactor)

    def add(self, entries: Sequence[Entry], group: Group | None, replace: bool) -> None:
        """Add all of it, or none. What is replaced keeps its position in the list."""
        if group is not None and group.skill.name in self.groups and not replace:
            raise DefinitionError(
                f"there is already a skill or group named {group.skill.name!r}; rename one, or "
                "add this one with replace=True"
            )
        added: dict[str, Entry] = {}
        for entry in entries:
            name = entry.definition.name
            if name in added or (name in self.entries and not replace):
                fix = "name= or prefix=" if name in added else "name=, prefix= or replace=True"
                raise DefinitionError(
                    f"there is already a tool named {name!r}; add this one with {fix}"
                )
            added[name] = entry
        if group is not None:
            if (name := group.skill.name) in self.groups:
                kept = self.entries.items()
                self.entries = {n: entry for n, entry in kept if entry.group != name or n in added}
            self.groups[name] = group
        self.entries.update(added)
        self.redactor = self.redactor.plus(s for entry in entries for s in entry.hidden.secrets)
        self.derived.clear()

    def remove(self, name: str) -> None:
        """Remove a tool, or else a group and its tools. Their secrets are still redacted."""
        if name in self.entries:
            del self.entries[name]
        elif name in self.groups:
            del self.groups[name]
            self.entries = {n: entry for n, entry in self.entries.items() if entry.group != name}
        else:
            raise DefinitionError(f"there is no tool, skill or group named {name!r} to remove")
        self.derived.clear()

    def aliases(self) -> dict[str, str]:
        """For each name that some provider forbids, the one that it is given instead."""
        if "aliases" not in self.derived:
            self.derived["aliases"] = aliases(self.entries)
        found: dict[str, str] = self.derived["aliases"]
        return found

    def by_alias(self, alias: str) -> Entry | None:
        if "meanings" not in self.derived:
            self.derived["meanings"] = {v: self.entries[k] for k, v in self.aliases().items()}
        entry: Entry | None = self.derived["meanings"].get(alias)
        return entry
