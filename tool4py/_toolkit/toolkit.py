"""`Toolkit`: what a model may call."""

import copy
import os
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, Self

import attrs

from .._arguments.parsing import MAX_BYTES
from .._dialects import read_calls, write_tools
from .._errors import DefinitionError
from .._params.dumping import dump
from .._store.ledger import Ledger
from .._tool.definition import check_timeout, define
from .._tool.kinds import kind_of
from .._tool.results import Suspension, ToolCall, ToolResult
from .._tool.skill import Skill, as_tools
from .._tool.tool import Tool
from . import pipeline, prompts, settling
from .batches import Turn, run_batch
from .blocking import BlockingToolkit
from .budget import SMALLEST_BUDGET, Shelf
from .delegation import Delegate, delegated_fields
from .hidden import as_layer, share_presets
from .hooks import Hook, Hooks
from .registry import Entry, Group
from .state import Options, State


class Toolkit:
    """The tools that a model may call.

    Args:
        tools: Anything that `add` takes.
        context: Objects for `injected` fields, which find them by type.
        hooks: They see every call, in this order.
        meta_tools: Let the model switch groups, find deferred tools, and read skills' files and
            output that was cut.
        repair: Mend invalid arguments that have only one possible meaning.
        timeout: Seconds, for tools that set none.
        store: Where tickets and keys are kept: a SQLite file's path or a ``postgresql://`` URL.
            By default, in memory.
        scope: Whose tickets and keys these are, such as a user's id.
        max_output: The most characters of a result that the model reads; `None` for no limit.
        max_arguments: The most bytes of arguments that a call may have.
        expose_errors: Tell the model the message of an unexpected exception, not only its type.
        backend: The event loop that `sync` runs async tools on.
    """

    def __init__(
        self,
        tools: Iterable[object] = (),
        *,
        context: Collection[object] = (),
        hooks: Iterable[Hook] = (),
        meta_tools: bool = False,
        repair: bool = True,
        timeout: float | None = None,
        store: str | os.PathLike[str] | None = None,
        scope: str = "",
        max_output: int | None = 32_000,
        max_arguments: int = MAX_BYTES,
        expose_errors: bool = False,
        backend: Literal["trio", "asyncio"] = "trio",
    ) -> None:
        if backend not in ("trio", "asyncio"):
            raise DefinitionError(f"backend must be 'trio' or 'asyncio', not {backend!r}")
        if not isinstance(tools, Iterable):
            raise DefinitionError("Toolkit takes a list of tools and skills; put it in brackets")
        if max_output is not None and max_output < SMALLEST_BUDGET:
            raise DefinitionError(f"max_output must be at least {SMALLEST_BUDGET}, or None")
        check_timeout(timeout, "Toolkit")
        options = Options(
            repair=repair,
            timeout=timeout,
            max_output=max_output,
            max_arguments=max_arguments,
            expose_errors=expose_errors,
            backend=backend,
            meta_tools=_meta().meta_entries if meta_tools else None,
        )
        self._state = State(
            toolkit=self,
            options=options,
            ledger=Ledger(store),
            hooks=Hooks().plus(hooks),
            context=as_layer(context),
            scope=str(scope),
        )
        for item in tools:
            self.add(item)

    @property
    def sync(self) -> BlockingToolkit:
        """The async methods, blocking. They work inside a running event loop too."""
        return BlockingToolkit(self, self._state.options.backend)

    def add(
        self,
        item: object,
        *,
        name: str | None = None,
        prefix: str | None = None,
        group: str | None = None,
        presets: Mapping[str, object] | None = None,
        active: bool = True,
        deferred: bool = False,
        locked: bool = False,
    ) -> None:
        """Add a tool, a skill, or an object's ``@tool`` methods.

        Args:
            name: Another name for a single tool.
            prefix: Put before each tool's name as it is, so end it with ``_``.
            group: An existing group to put tools in. A skill is a group of its own.
            presets: Values for fields that the model is not to see, as ``field`` for every tool
                that has it or ``tool.field`` for one.
            active, locked: For a skill, as in `add_group`.
            deferred: Keep the tools out of the list until ``search_tools`` finds them.

        Raises:
            DefinitionError: Something is wrongly defined, or a name is taken. Nothing is added.
        """
        state = self._state
        skill = item if isinstance(item, Skill) else None
        tools = skill.tools if skill else as_tools(item)
        if name is not None and not isinstance(item, Tool):
            raise DefinitionError("name= renames a single tool; for several, use prefix=")
        if skill and group is not None:
            raise DefinitionError(f"the skill {skill.name!r} is a group of its own; drop group=")
        if not skill and (locked or not active):
            raise DefinitionError("active= and locked= are for a skill; or see add_group()")
        state.known_groups([] if group is None else [group])
        names = [tool.name if name is None else name for tool in tools]
        names = [f"{prefix}{each}" for each in names] if prefix else names
        entries = []
        shares = share_presets(tools, names, presets or {})
        for tool, called, share in zip(tools, names, shares, strict=True):
            if state.options.meta_tools and called in _meta().NAMES:
                raise DefinitionError(f"{called!r} is a meta tool's name; add this one with name=")
            definition = define(tool, called, frozenset(share))
            remote = isinstance(tool, Delegate)
            hidden = (
                delegated_fields(definition, share)
                if remote
                else kind_of(tool).hidden_fields(share, called)
            )
            entries.append(Entry(definition, hidden, skill.name if skill else group, deferred))
        locked |= bool(
            skill and skill.front_matter.get("disable-model-invocation") in (True, "true")
        )
        state.editable().add(entries, Group(skill, locked) if skill else None)
        if skill and active:
            state.active |= {skill.name}

    def add_group(
        self, name: str, description: str, *, active: bool = True, locked: bool = False
    ) -> None:
        """Make an empty group, for `add` to put tools in.

        Args:
            active: The tools of an inactive group are neither listed nor callable.
            locked: The model can switch it neither on nor off. The host still can.
        """
        self.add(Skill(name, description), active=active, locked=locked)

    def remove(self, name: str) -> None:
        """Remove a tool, or a group or skill with its tools."""
        registry = self._state.editable()
        registry.remove(name)
        self._state.active &= registry.groups.keys()
        self._state.revealed = tuple(n for n in self._state.revealed if n in registry.entries)

    @property
    def active(self) -> tuple[str, ...]:
        """The active groups and the revealed tools: what `activate` takes to get here again."""
        return (*sorted(self._state.active), *self._state.revealed)

    def activate(self, *groups: str) -> None:
        """Switch groups on. The name of a deferred tool reveals it."""
        known, tools = self._state.switches(groups)
        self._state.active |= known
        self._state.reveal(tools)

    def deactivate(self, *groups: str) -> None:
        """Switch groups off. The name of a deferred tool hides it again."""
        known, tools = self._state.switches(groups)
        self._state.active -= known
        self._state.revealed = tuple(name for name in self._state.revealed if name not in tools)

    def fork(
        self,
        context: Collection[object] = (),
        scope: str | None = None,
        *,
        hooks: Iterable[Hook] = (),
    ) -> Self:
        """A toolkit for one conversation. It shares the store, and starts with the same tools.

        Nothing done to either afterwards affects the other.

        Args:
            context: Looked in before this toolkit's.
            scope: By default this toolkit's.
            hooks: They come after this toolkit's.
        """
        state, fork = self._state, copy.copy(self)
        state.shared = True
        fork._state = attrs.evolve(
            state,
            toolkit=fork,
            context=as_layer(context) + state.context,
            scope=state.scope if scope is None else str(scope),
            hooks=state.hooks.plus(hooks) if hooks else state.hooks,
            shelf=Shelf(),
        )
        return fork

    def tools(self) -> list[Tool[Any]]:
        """The tools that the model sees, in the order that they were added."""
        return [_as_named(entry) for entry in self._state.listed_entries()]

    def schemas(self, dialect: str, *, strict: bool = False) -> list[Any]:
        """The value of a request's ``tools`` field.

        Args:
            strict: Send each tool in the provider's strict mode, where that is possible.
        """
        definitions = [entry.definition for entry in self._state.listed_entries()]
        aliases = self._state.registry.aliases()
        return list(map(dump, write_tools(definitions, aliases, dialect, strict)))

    def instructions(self) -> str:
        """The text for the system prompt: active skills' guides, and a line for each other."""
        state = self._state
        groups = state.registry.groups.values()
        return prompts.instructions(groups, state.active, bool(state.options.meta_tools))

    def search(self, query: str, limit: int = 5) -> list[Tool[Any]]:
        """The tools that best match some words, the best first. Deferred ones are among them."""
        return [_as_named(entry) for entry in self._state.search(query, limit)]

    async def call(
        self,
        name: str,
        arguments: object = None,
        *,
        call_id: str | None = None,
        context: Collection[object] = (),
        key: str | None = None,
    ) -> ToolResult:
        """Run a tool. Whatever the model sent and whatever the tool raises, this gives a result.

        Args:
            arguments: JSON text, or a parsed value.
            context: Looked in before the toolkit's.
            key: The tool runs at most once for it, and a repeat gets the stored result.

        Raises:
            DefinitionError: The context lacks something that the tool needs. It did not run.
        """
        call = ToolCall(name, arguments, call_id, False, None if key is None else _as_key(key))
        return await pipeline.run_call(self._state, call, as_layer(context) if context else ())

    async def call_many(
        self, calls: Iterable[ToolCall], *, context: Collection[object] = (), key: str | None = None
    ) -> list[ToolResult]:
        """Run calls in parallel. There is one result for each, in order.

        Args:
            key: With a call's position, it makes that call's key.
        """
        calls = list(calls)
        if not all(isinstance(call, ToolCall) for call in calls):
            raise DefinitionError("call_many() takes ToolCall objects, such as read_calls() gives")
        if key is not None:
            key = _as_key(key)
            calls = [attrs.evolve(call, key=f"{key}#{n}") for n, call in enumerate(calls)]
        return await run_batch(self._state, calls, as_layer(context))

    async def respond(
        self,
        response: object,
        dialect: str,
        *,
        context: Collection[object] = (),
        key: str | None = None,
    ) -> Turn:
        """Run every call in a provider's response, given as the SDK's object or as a dict."""
        calls = read_calls(response, dialect)
        return Turn(await self.call_many(calls, context=context, key=key), dialect)

    async def pending(self) -> list[Suspension]:
        """The calls of this scope that wait for the host, the oldest first."""
        records = await self._state.ledger.unsettled(self._state.scope)
        return [r.suspension for r in records if r.kind and r.state in ("waiting", "lapsed")]

    async def result(self, ticket: str) -> ToolResult:
        """What has come of a ticket so far. It settles nothing, and waits if the tool is running.

        Raises:
            TicketError: The ticket is not in this scope.
        """
        return (await self._state.ledger.at_rest(self._state.scope, ticket)).outcome

    async def approve(
        self, ticket: str, *, by: str = "", context: Collection[object] = ()
    ) -> ToolResult:
        """Run a call that waits for approval. A repeat gets the first settlement's result.

        Args:
            by: Who approved it, for the record.
            context: The requester's, and not the approver's.

        Raises:
            TicketError: The ticket is not in this scope, or is of another kind.
            DefinitionError: The tool or its context is missing. The ticket stays pending.
            OSError: The store cannot be used, here as in the other methods on tickets.
        """
        return await settling.approve(self._state, ticket, str(by), as_layer(context))

    async def deny(self, ticket: str, reason: str = "", *, by: str = "") -> ToolResult:
        """End a waiting call of any kind, with an error that gives the model the reason."""
        return await settling.deny(self._state, ticket, reason or "", str(by))

    async def resume(self, ticket: str, value: object) -> ToolResult:
        """Give a waiting call its result: what a tool may return, or a `ToolError`.

        Raises:
            TicketError: The ticket is not in this scope, or waits for approval.
        """
        return await settling.resume(self._state, ticket, value)

    async def prune(self, older_than: timedelta | float) -> int:
        """Forget, in every scope, the calls settled this long ago, and count them.

        Their keys can then run again. A number is in seconds.
        """
        seconds = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
        return await self._state.ledger.prune(seconds)


def _as_key(key: object) -> str:
    if key == "":
        # It is most likely a missing request id, and would give one call another's result.
        raise DefinitionError("key= is empty; for a call without one, pass None")
    return str(key)


def _meta() -> Any:
    from . import meta  # Its classes take time to build, and most toolkits do without.

    return meta


def _as_named(entry: Entry) -> Tool[Any]:
    tool = entry.definition.tool
    if tool.name != entry.definition.name:
        tool = copy.copy(tool)
        vars(tool)["name"] = entry.definition.name
    return tool
