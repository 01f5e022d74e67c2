"""The state of one fork of a toolkit: the tools that it shares, and the part that is its own."""

import copy
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import attrs

from .._arguments.wording import did_you_mean, listing, show
from .._errors import DefinitionError, ToolError
from .._tool.hidden import Layers
from .._tool.results import ToolResult
from .hooks import Hooks
from .registry import Entry, Registry
from .truncation import OutputCache, truncate

if TYPE_CHECKING:
    from .._store.ledger import Ledger


class LazyLedger:
    """The ledger of a toolkit and its forks. One in memory is made when it is first needed."""

    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self._location = location
        self._made: list[Ledger] = []
        if location is not None:
            self.get()

    @classmethod
    def of(cls, ledger: "Ledger") -> "LazyLedger":
        holder = cls(None)
        holder._made.append(ledger)
        return holder

    def close(self) -> None:
        if self._made:
            self._made[0].close()

    def get(self) -> "Ledger":
        if not self._made:
            from .._store.ledger import Ledger

            # If threads race here, all of them use the first.
            self._made.append(Ledger(self._location))
        return self._made[0]


@attrs.frozen(kw_only=True)
class Options:
    """The settings that every fork has in common."""

    repair: bool
    timeout: float | None
    approval_ttl: float | None
    max_output: int | None
    max_arguments: int
    expose_errors: bool
    backend: str
    meta_tools: Callable[[Registry, "Options"], dict[str, Entry]] | None


@attrs.frozen(kw_only=True)
class Nesting:
    """Where the calls of a toolkit are recorded while it works for a call in another one.

    Attributes:
        ledger: The store of the outermost toolkit.
        scope: The scope of the outermost toolkit.
        route: The names of the tools through which this one was reached, the outermost first.
        parent: The ticket of the call to the last of those.
        approval_ttl: The calling toolkit's setting, for a toolkit that has none of its own.
    """

    ledger: "Ledger"
    scope: str
    route: tuple[str, ...]
    parent: str | None = attrs.field(eq=False)
    approval_ttl: float | None = attrs.field(eq=False)


@attrs.define(kw_only=True, eq=False, repr=False)
class State:
    """One fork.

    Attributes:
        toolkit: The `Toolkit` that holds this state, which tools may have injected.
        shared: Whether another fork may hold the same registry.
        revealed: The deferred tools that are listed, in the order that they were found.
    """

    toolkit: Any
    options: Options
    store: LazyLedger
    nesting: Nesting | None = None
    hooks: Hooks
    context: Layers
    scope: str
    registry: Registry = attrs.field(factory=Registry)
    shared: bool = False
    active: frozenset[str] = frozenset()
    revealed: tuple[str, ...] = ()
    output_cache: OutputCache = attrs.field(factory=OutputCache)

    @property
    def own_ledger(self) -> "Ledger":
        return self.store.get()

    @property
    def ledger(self) -> "Ledger":
        """The store in which this fork's calls are recorded."""
        return (self.nesting and self.nesting.ledger) or self.own_ledger

    @property
    def record_scope(self) -> str:
        """The scope in which this fork's calls are recorded."""
        return (self.nesting or self).scope

    @property
    def route(self) -> tuple[str, ...]:
        return self.nesting.route if self.nesting else ()

    @property
    def approval_ttl(self) -> float | None:
        return self.options.approval_ttl or (self.nesting.approval_ttl if self.nesting else None)

    def fork(self, **changes: Any) -> "State":
        """The state of a new toolkit, which is like this one's but for some attributes."""
        toolkit, self.shared = copy.copy(self.toolkit), True
        state = attrs.evolve(self, toolkit=toolkit, **{"output_cache": OutputCache(), **changes})
        toolkit._state = state  # noqa: SLF001
        return state

    def editable(self) -> Registry:
        if self.shared:
            self.registry, self.shared = self.registry.copy(), False
        return self.registry

    def truncate(self, result: ToolResult) -> ToolResult:
        """Hold a result's text to ``max_output``."""
        limit = self.options.max_output
        if limit is None or len(result.text) <= limit:
            return result
        return truncate(result, limit, self.output_cache if self.options.meta_tools else None)

    def meta_entries(self) -> dict[str, Entry]:
        make = self.options.meta_tools
        return make(self.registry, self.options) if make else {}

    def listed_entries(self) -> list[Entry]:
        """What the model sees. Revealed tools come last, to keep a prompt cache's prefix."""
        entries = self.registry.entries
        always = [entry for entry in entries.values() if not entry.deferred]
        revealed = [entries[name] for name in self.revealed]
        return list(filter(self.is_active, [*always, *self.meta_entries().values(), *revealed]))

    def forget_removed(self) -> None:
        """Stop listing the groups and the deferred tools that the registry no longer has."""
        entries = self.registry.entries
        self.active = self.active.intersection(self.registry.groups)
        self.revealed = tuple(n for n in self.revealed if n in entries and entries[n].deferred)

    def reveal(self, names: Iterable[str]) -> None:
        self.revealed = tuple(dict.fromkeys([*self.revealed, *names]))

    def search(self, query: str, limit: int, only_deferred: bool = False) -> list[Entry]:
        """The best matches among the tools of the active groups."""
        from .search import Index

        registry = self.registry
        index: Index = registry.derived.get("index") or Index(list(registry.entries.values()))
        registry.derived["index"] = index

        def wanted(entry: Entry) -> bool:
            return self.is_active(entry) and (entry.deferred or not only_deferred)

        found = index.search(query, limit, wanted)
        # A tool's own name may be made of stop words, or be part of a longer one.
        if (named := self.registry.entries.get(query.strip())) and wanted(named) and limit > 0:
            return [named, *(entry for entry in found if entry is not named)][:limit]
        return found

    def split_names(self, names: Iterable[str]) -> tuple[frozenset[str], list[str]]:
        """Separate the names of groups from those of deferred tools."""
        entries, groups = self.registry.entries, self.registry.groups
        tools = [n for n in names if isinstance(n, str) and n in entries and n not in groups]
        tools = [name for name in tools if entries[name].deferred]
        return self.known_groups([name for name in names if name not in tools]), tools

    def is_active(self, entry: Entry) -> bool:
        return (entry.group is None or entry.group in self.active) and not entry.is_ruled_out

    def known_groups(self, names: Iterable[str]) -> frozenset[str]:
        for name in names:
            if not isinstance(name, str) or name not in self.registry.groups:
                advice = did_you_mean(name, self.registry.groups) or "Make it with add_group()."
                raise DefinitionError(f"there is no group named {name!r}. {advice}")
        return frozenset(names)

    def find_exact(self, name: str) -> Entry | None:
        """The tool that has this name or alias, active or not."""
        entry = self.registry.entries.get(name) or self.meta_entries().get(name)
        return entry or self.registry.by_alias(name)

    def lookup(self, name: object) -> Entry | None:
        """The tool that a model means by a name, active or not."""
        if not isinstance(name, str):
            return None
        entry = self.registry.entries.get(name) or self.find_exact(name)
        if entry or not self.options.repair:
            return entry
        # Some models leak their own chat template into the name.
        bare = name.partition("<|")[0].strip()
        return self.find_exact(bare) or self.find_exact(bare.removeprefix("functions."))

    def unavailable(self, name: object) -> ToolError:
        """The error for a name that means no tool, or an inactive one."""
        entry = self.lookup(name)
        if entry is not None and entry.group is not None and not entry.is_ruled_out:
            may_activate = self.options.meta_tools and not self.registry.groups[entry.group].locked
            advice = f"Activate the group {show(entry.group)} with reset_equipped_tools first."
            return ToolError(
                f"The tool {show(name)} is not available now.",
                code="inactive_tool",
                suggestion=advice if may_activate else None,
            )
        names = [each.definition.name for each in self.listed_entries()]
        known = f"The tools are {listing(names)}." if names else "There are none."
        return ToolError(
            f"There is no tool named {show(name)}. {known}",
            code="unknown_tool",
            suggestion=did_you_mean(name, names),
        )
