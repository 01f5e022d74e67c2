"""`Toolkit`: what a model may call."""

import functools
import os
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, Self

import attrs

from .._arguments.parsing import MAX_BYTES
from .._concurrency.background import blocking
from .._dialects import Dialect, read_calls, write_tools
from .._errors import DefinitionError
from .._params.dumping import dump
from .._tool.definition import check_timeout, ttl_in_seconds
from .._tool.hidden import Layers
from .._tool.results import Suspension, ToolCall, ToolResult
from .._tool.skill import Skill
from .._tool.tool import Tool
from . import inspection, prompts, registration
from .describers import in_fork
from .hooks import Hook, Hooks
from .injection import as_layer
from .inspection import Preview, ToolInfo, renamed
from .state import LazyLedger, Options, State
from .truncation import MIN_OUTPUT
from .turns import Turn


class Toolkit:
    """The tools that a model may call.

    Args:
        tools: Tools, skills, and objects with ``@tool`` methods, as `add` takes them.
        context: Objects for `injected` fields, which find them by type.
        hooks: Hooks that see every call, in this order.
        meta_tools: Whether the model gets tools with which to switch groups, find deferred
            tools, and read skills' files and truncated output.
        repair: Whether to repair invalid arguments that have only one possible meaning.
        timeout: The seconds that each try may take, for tools that set no timeout.
        store: Where tickets and keys are kept: a SQLite file's path or a ``postgresql://`` URL.
            By default they are kept in memory.
        scope: Whose tickets and keys these are, such as a user's id.
        approval_ttl: How long a call may wait for approval before it expires, for tools that do
            not say. A number is in seconds. By default a call waits for ever.
        max_output: The most characters of a result that the model reads, or `None` for no limit.
        max_arguments: The most bytes of arguments that a call may have.
        expose_errors: Whether the model is told the message of an unexpected exception, and not
            only its type.
        backend: The event loop that `sync` runs async tools on.

    Raises:
        DefinitionError: A tool or a setting is wrong, or the store cannot be opened.

    Example:
        >>> from tool4py import Toolkit, tool
        >>> @tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> toolkit = Toolkit([add])
        >>> toolkit.schemas("anthropic")[0]["name"]
        'add'
        >>> toolkit.sync.call("add", '{"a": 1, "b": 2}').text
        '3'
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
        approval_ttl: timedelta | float | None = None,
        max_output: int | None = 32_000,
        max_arguments: int = MAX_BYTES,
        expose_errors: bool = False,
        backend: Literal["trio", "asyncio"] = "trio",
    ) -> None:
        if backend not in ("trio", "asyncio"):
            raise DefinitionError(f"backend must be 'trio' or 'asyncio', not {backend!r}")
        if not isinstance(tools, Iterable):
            raise DefinitionError(
                "Toolkit takes a list of tools and skills; pass a list: Toolkit([tool])"
            )
        if max_output is not None and max_output < MIN_OUTPUT:
            raise DefinitionError(f"max_output must be at least {MIN_OUTPUT}, or None")
        check_timeout(timeout, "Toolkit")
        options = Options(
            repair=repair,
            timeout=timeout,
            approval_ttl=ttl_in_seconds(approval_ttl, "Toolkit"),
            max_output=max_output,
            max_arguments=max_arguments,
            expose_errors=expose_errors,
            backend=backend,
            meta_tools=registration.meta_tools().meta_entries if meta_tools else None,
        )
        self._state = State(
            toolkit=self,
            options=options,
            store=LazyLedger(store),
            hooks=Hooks().plus(hooks),
            context=as_layer(context),
            scope=str(scope),
        )
        if approval_ttl is not None:
            self._state.ledger.require_format_2("approval_ttl")
        for item in tools:
            self.add(item)

    @property
    def sync(self) -> "BlockingToolkit":
        """The async methods as blocking ones. They work inside a running event loop too."""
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
        replace: bool = False,
    ) -> None:
        """Add a tool, a skill, or an object's ``@tool`` methods.

        Args:
            item: What to add.
            name: Another name for a single tool.
            prefix: Text to put before each tool's name. It is used as it is, so end it with ``_``.
            group: An existing group to put the tools in. A skill is a group of its own.
            presets: Values for fields that the model is not to see. The key ``field`` is for
                every tool that has the field, and ``tool.field`` is for one tool.
            active: For a skill, whether its tools can be called now.
            deferred: Whether to keep the tools out of the list until ``search_tools`` finds them.
            locked: For a skill, whether only the host may switch it on and off.
            replace: Whether to take the place of any tool or skill that has the same name, as
                when a notebook's cell runs again. Only its position in the list is kept: give
                the group and the presets again. A replaced skill's other tools are removed.

        Raises:
            DefinitionError: Something is wrongly defined, or a name is taken. Nothing is added.
        """
        state = self._state
        entries, new_group = registration.compile_item(
            state, item, name, prefix, group, presets or {}, deferred, locked
        )
        if new_group is None and (locked or not active):
            raise DefinitionError(
                "active= and locked= are for a skill; for a tool, make a group with add_group() "
                "and add the tool with group="
            )
        for entry in entries:
            if entry.definition.tool.approval_ttl is not None:
                state.ledger.require_format_2(f"the approval_ttl of {entry.definition.name!r}")
        if replace:
            entries = [registration.with_restrictions_of_replaced(state, e) for e in entries]
        state.editable().add(entries, new_group, replace)
        if new_group is not None:
            named = {new_group.skill.name}
            state.active = state.active | named if active else state.active - named
        if replace:
            state.forget_removed()

    def add_group(
        self,
        name: str,
        description: str,
        *,
        active: bool = True,
        locked: bool = False,
        replace: bool = False,
    ) -> None:
        """Make an empty group, for `add` to put tools in.

        Args:
            name: The group's name.
            description: One line that tells the model when the group is of use.
            active: Whether its tools are listed and can be called.
            locked: Whether only the host, and not the model, may switch it on and off.
            replace: Whether to take the place of a group of this name, whose tools are removed.

        Raises:
            DefinitionError: The name is taken.
        """
        extra: dict[str, Any] = (
            {"replace": True} if replace else {}
        )  # A subclass's `add` may not know of it.
        self.add(Skill(name, description), active=active, locked=locked, **extra)

    def remove(self, name: str) -> None:
        """Remove a tool, or a group or skill with its tools.

        Args:
            name: Its name. If a tool and a group both have it, the tool is removed.

        Raises:
            DefinitionError: Nothing has this name.
        """
        self._state.editable().remove(name)
        self._state.forget_removed()

    def restrict(self, name: str, fields: Mapping[str, Iterable[object]]) -> None:
        """Let some of a tool's fields take only these values, in this fork and in its forks.

        The schema lists the values, and they hold after defaults, hooks and an approver's edits. A
        field whose default is not among them becomes required. A second restriction of a field
        leaves the values that both have. With none left, the tool is neither listed nor callable.

        Args:
            name: The name that the tool was added under.
            fields: The values for each field. For a list, they are those of its items, and the
                list may not be empty.

        Raises:
            DefinitionError: There is no such tool or field, or the field cannot take a value.

        Example:
            >>> from tool4py import Toolkit, tool
            >>> @tool
            ... def open_case(project: str) -> None: ...
            >>> fork = Toolkit([open_case]).fork()
            >>> fork.restrict("open_case", {"project": ["apollo"]})
            >>> fork.sync.call("open_case", {"project": "gemini"}).error.code
            'invalid_arguments'
        """
        registration.restrict(self._state, name, fields)

    def close(self) -> None:
        """Release the store's connections, which this toolkit shares with its forks.

        A later call opens them again, and a store in memory keeps its calls. A toolkit is also a
        context manager, plain or async, that does this at its end.
        """
        self._state.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    @property
    def active(self) -> tuple[str, ...]:
        """The names of the active groups and the revealed tools, as `activate` takes them."""
        return (*sorted(self._state.active), *self._state.revealed)

    @property
    def scope(self) -> str:
        """Whose tickets and keys this toolkit's are."""
        return self._state.scope

    def activate(self, *groups: str) -> None:
        """Switch groups on.

        Args:
            groups: Names of groups or skills. The name of a deferred tool reveals that tool.

        Raises:
            DefinitionError: A name is not known. Nothing is switched.
        """
        known, tools = self._state.split_names(groups)
        self._state.active |= known
        self._state.reveal(tools)

    def deactivate(self, *groups: str) -> None:
        """Switch groups off.

        Args:
            groups: Names of groups or skills. The name of a deferred tool hides that tool again.

        Raises:
            DefinitionError: A name is not known. Nothing is switched.
        """
        known, tools = self._state.split_names(groups)
        self._state.active -= known
        self._state.revealed = tuple(name for name in self._state.revealed if name not in tools)

    def fork(
        self,
        context: Collection[object] = (),
        scope: str | None = None,
        *,
        hooks: Iterable[Hook] = (),
    ) -> Self:
        """Make a toolkit for one user or one conversation.

        Args:
            context: Objects for injected fields. They take precedence over this toolkit's.
            scope: Whose tickets and keys the fork's are. By default it has this toolkit's scope.
            hooks: More hooks, which come after this toolkit's.

        Returns:
            A toolkit that shares the store, and starts with the same tools. A later change to
            either toolkit does not affect the other.

        Example:
            >>> from tool4py import Toolkit
            >>> Toolkit().fork(scope="ana").scope
            'ana'
        """
        state = self._state
        scope = state.scope if scope is None else str(scope)
        fork: Self = state.fork(
            context=as_layer(context) + state.context,
            scope=scope,
            hooks=self._hooks_with(hooks),
            nesting=state.nesting if scope == state.scope else None,
        ).toolkit
        return fork

    def tools(self) -> list[Tool[Any]]:
        """Return the tools that the model sees, in the order that they were added."""
        entries = self._state.listed_entries()
        return [renamed(entry.definition.tool, entry.definition.name) for entry in entries]

    def skills(self) -> list[Skill]:
        """Return the skills and groups, active or not. A group is a `Skill` without tools."""
        return [group.skill for group in self._state.registry.groups.values()]

    def describe(self, *, all: bool = False) -> list[ToolInfo]:
        """Describe the tools, in no provider's format.

        Args:
            all: Whether to include inactive and deferred tools, which the model does not see.

        Returns:
            A `ToolInfo` for each tool. The meta tools are among them.

        Example:
            >>> from tool4py import Toolkit, tool
            >>> @tool
            ... def double(n: int) -> int: ...
            >>> [info] = Toolkit([double]).describe()
            >>> info.name, info.parameters["required"], info.output_schema
            ('double', ['n'], {'type': 'integer'})
        """
        state = self._state
        if all:
            entries = [*state.registry.entries.values(), *state.meta_entries().values()]
        else:
            entries = state.listed_entries()
        return [inspection.describe(state, in_fork(state, entry)) for entry in entries]

    def schemas(self, dialect: Dialect | str, *, strict: bool = False) -> list[Any]:
        """Write the listed tools in a provider's format.

        Args:
            dialect: The provider's format.
            strict: Whether to send each tool in the provider's strict mode, where it can be.

        Returns:
            The value of a request's ``tools`` field.

        Raises:
            DefinitionError: The dialect is not known.
        """
        state = self._state
        definitions = [in_fork(state, entry).definition for entry in state.listed_entries()]
        aliases = state.registry.aliases()
        return list(map(dump, write_tools(definitions, aliases, dialect, strict)))

    def instructions(self) -> str:
        """Return the text for the system prompt: active skills' guides, and a line for others."""
        state = self._state
        groups = state.registry.groups.values()
        return prompts.instructions(groups, state.active, bool(state.options.meta_tools))

    def search(self, query: str, limit: int = 5) -> list[Tool[Any]]:
        """Find tools by their names, descriptions and parameters.

        Args:
            query: What the tool should do, in a few words.
            limit: The most tools to return.

        Returns:
            The best matches among the active tools, deferred or not, with the best first.
        """
        entries = self._state.search(query, limit)
        return [renamed(entry.definition.tool, entry.definition.name) for entry in entries]

    async def preview(
        self, name: str, arguments: object, *, context: Collection[object] = ()
    ) -> Preview:
        """Find out what a call would be, without touching the tool's body, a hook or the store.

        The answer is advice, since hooks may still change the real call, or make it wait.

        Args:
            name: The tool's name, as the model gave it.
            arguments: JSON text, or a parsed value.
            context: Objects for injected fields, which the tool's ``needs_approval`` may read.

        Returns:
            The repaired arguments or the error, and whether the call needs approval.

        Raises:
            DefinitionError: The context lacks something that the tool needs.

        Example:
            >>> from tool4py import Toolkit, tool
            >>> @tool(requires_approval=True)
            ... def refund(cents: int) -> None: ...
            >>> preview = Toolkit([refund]).sync.preview("refund", '{"cents": "500"}')
            >>> preview.arguments, preview.needs_approval
            ({'cents': 500}, True)
        """
        from .previews import preview

        return await preview(self._state, ToolCall(name, arguments), as_layer(context))

    async def call(
        self,
        name: str,
        arguments: object = None,
        *,
        call_id: str | None = None,
        context: Collection[object] = (),
        key: str | None = None,
        hooks: Iterable[Hook] = (),
    ) -> ToolResult:
        """Run a tool.

        Args:
            name: The tool's name, as the model gave it.
            arguments: JSON text, or a parsed value.
            call_id: The provider's id for the call, which pairs it with its result.
            context: Objects for injected fields. They take precedence over the toolkit's.
            key: An idempotency key. The tool runs at most once for it, and a repeat gets the
                stored result.
            hooks: Hooks for this call alone. They come after the toolkit's.

        Returns:
            A result, whatever the model sent and whatever the tool raised.

        Raises:
            DefinitionError: The context lacks something that the tool needs, or the key is
                empty. The tool did not run.
        """
        state = self._state
        call = ToolCall(name, arguments, call_id, False, None if key is None else _as_key(key))
        all_hooks = state.hooks.plus(hooks) if hooks else state.hooks
        layers = as_layer(context) if context else ()
        return await _call_runner()(state, call, all_hooks, layers)

    async def call_many(
        self,
        calls: Iterable[ToolCall],
        *,
        context: Collection[object] = (),
        key: str | None = None,
        hooks: Iterable[Hook] = (),
    ) -> list[ToolResult]:
        """Run calls in parallel, except those whose tools set ``parallel = False``.

        Args:
            calls: The calls, such as `read_calls` returns.
            context: Objects for injected fields. They take precedence over the toolkit's.
            key: An idempotency key for the batch. Each call's key is this and its position.
            hooks: Hooks for these calls alone. They come after the toolkit's.

        Returns:
            One result for each call, in order.

        Raises:
            DefinitionError: The context lacks something that a tool needs, or a key is empty.
                No tool ran.
        """
        calls = list(calls)
        if not all(isinstance(call, ToolCall) for call in calls):
            raise DefinitionError("call_many() takes ToolCall objects, such as read_calls() gives")
        if key is not None:
            key = _as_key(key)
            calls = [attrs.evolve(call, key=f"{key}#{n}") for n, call in enumerate(calls)]
        for call in calls:
            _as_key(call.key)
        from .batches import run_batch

        return await run_batch(self._state, calls, self._hooks_with(hooks), as_layer(context))

    async def respond(
        self,
        response: object,
        dialect: Dialect | str,
        *,
        context: Collection[object] = (),
        key: str | None = None,
        hooks: Iterable[Hook] = (),
        good_stop_reasons: Collection[str] = (),
    ) -> Turn:
        """Run every call in a provider's response.

        Args:
            response: The official SDK's object, or the plain dict.
            dialect: The provider's format.
            context: Objects for injected fields. They take precedence over the toolkit's.
            key: An idempotency key for the response, as in `call_many`.
            hooks: Hooks for these calls alone. They come after the toolkit's.
            good_stop_reasons: This server's own words for a response that ended well. No call
                runs after a stop reason that is neither one of these nor a usual one.

        Returns:
            The results, and the messages that carry them back to the model.

        Raises:
            DefinitionError: This is not a response in that dialect, or as in `call_many`.

        Example:
            >>> from tool4py import Toolkit, tool
            >>> @tool
            ... def double(n: int) -> int:
            ...     return 2 * n
            >>> block = {"type": "tool_use", "id": "t1", "name": "double", "input": {"n": 4}}
            >>> response = {"role": "assistant", "content": [block], "stop_reason": "tool_use"}
            >>> turn = Toolkit([double]).sync.respond(response, "anthropic")
            >>> turn.messages[0]["content"][0]["tool_use_id"], turn.results[0].data
            ('t1', 8)
        """
        calls = read_calls(response, dialect, good_stop_reasons=good_stop_reasons)
        # A subclass's `call_many` may not know of `hooks`.
        extra: dict[str, Any] = {"hooks": hooks} if hooks else {}
        return Turn(await self.call_many(calls, context=context, key=key, **extra), dialect)

    async def pending(self) -> list[Suspension]:
        """List the calls of this scope that wait for the host.

        Returns:
            What each call waits for, with the oldest first.

        Raises:
            StoreError: The store cannot be used.
        """
        from . import tickets

        return await tickets.pending(self._state)

    async def result(self, ticket: str) -> ToolResult:
        """Read the status of a ticket, without settling it. If its tool is running, wait.

        A call that waits for inner calls, as a sub-agent's does, is continued first if all of
        those have been settled or have expired.

        Args:
            ticket: `Suspension.ticket`.

        Returns:
            The call's result, which is still ``suspended`` if the ticket is not settled.

        Raises:
            TicketError: The ticket is not in this scope.
            StoreError: The store cannot be used.
        """
        from . import tickets

        return await tickets.result(self._state, ticket)

    async def approve(
        self,
        ticket: str,
        *,
        by: str = "",
        arguments: object = None,
        context: Collection[object] = (),
        hooks: Iterable[Hook] = (),
    ) -> ToolResult:
        """Run a call that waits for approval.

        Args:
            ticket: `Suspension.ticket`.
            by: Who approved it, for the record.
            arguments: To approve with an edit, the whole of the arguments that are to run, as JSON
                text or a parsed value. They pass validation and the hooks, and are recorded beside
                the request. The result tells the model what was changed.
            context: Objects for injected fields. Pass the requester's, and not the approver's.
            hooks: Hooks for this call alone. They come after the toolkit's.

        Returns:
            The call's result. If the ticket was already settled, that settlement's result. If the
            tool's fields have changed, or a hook asks for a retry, it is an error that has a
            `suspension`, and the ticket waits on.

        Raises:
            TicketError: The ticket is not in this scope, does not wait for approval, or has been
                approved with other arguments than this edit's.
            InvalidArguments: The edit is invalid, or a hook refused it. The ticket waits on.
            DefinitionError: The tool or its context is missing, or the store's format is too old
                for an edit. The ticket waits on.
            StoreError: The store cannot be used.

        Example:
            >>> from tool4py import Toolkit, tool
            >>> @tool(requires_approval=True)
            ... def refund(cents: int) -> str:
            ...     return f"refunded {cents}"
            >>> toolkit = Toolkit([refund])
            >>> waiting = toolkit.sync.call("refund", {"cents": 500}).suspension
            >>> toolkit.sync.approve(waiting.ticket, by="ana").text
            'refunded 500'
        """
        from . import tickets

        return await tickets.approve(
            self._state, ticket, str(by), arguments, hooks, as_layer(context)
        )

    async def deny(self, ticket: str, reason: str = "", *, by: str = "") -> ToolResult:
        """End a waiting call of any kind with the error ``denied``.

        Args:
            ticket: `Suspension.ticket`.
            reason: Why, for the model to read.
            by: Who denied it, for the record.

        Returns:
            The error. If the ticket was already settled, that settlement's result.

        Raises:
            TicketError: The ticket is not in this scope.
            StoreError: The store cannot be used.
        """
        from . import tickets

        return await tickets.deny(self._state, ticket, reason or "", str(by))

    async def resume(self, ticket: str, value: object, *, by: str = "") -> ToolResult:
        """Give a waiting call its result.

        Args:
            ticket: `Suspension.ticket`.
            value: Anything that a tool may return, or a `ToolError`.
            by: Who gave it, for the record.

        Returns:
            The call's result. If the ticket was already settled, that settlement's result.

        Raises:
            TicketError: The ticket is not in this scope, or waits for approval.
            StoreError: The store cannot be used.
        """
        from . import tickets

        return await tickets.resume(self._state, ticket, value, str(by))

    async def prune(self, older_than: timedelta | float) -> int:
        """Delete old settled calls from the store, in every scope. Their keys can then run again.

        The calls that a script or a sub-agent has made are kept for as long as it waits.

        Args:
            older_than: How long ago a call must have been settled. A number is in seconds.

        Returns:
            The number of calls that were deleted.

        Raises:
            StoreError: The store cannot be used.
        """
        seconds = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
        return await self._state.ledger.prune(seconds)

    def _hooks_with(self, hooks: Iterable[Hook]) -> Hooks:
        return self._state.hooks.plus(hooks) if hooks else self._state.hooks


class BlockingToolkit:
    """Each method is that of `Toolkit`, and runs on a background loop while the caller waits."""

    def __init__(self, toolkit: Toolkit, backend: str) -> None:
        self.preview = blocking(backend, toolkit.preview)
        self.call = blocking(backend, toolkit.call)
        self.call_many = blocking(backend, toolkit.call_many)
        self.respond = blocking(backend, toolkit.respond)
        self.pending = blocking(backend, toolkit.pending)
        self.result = blocking(backend, toolkit.result)
        self.approve = blocking(backend, toolkit.approve)
        self.deny = blocking(backend, toolkit.deny)
        self.resume = blocking(backend, toolkit.resume)
        self.prune = blocking(backend, toolkit.prune)


@functools.cache
def _call_runner() -> Callable[[State, ToolCall, Hooks, Layers], Awaitable[ToolResult]]:
    """The pipeline is imported at the first call, so that a program starts quickly."""
    from .pipeline.driver import run_new_call

    return run_new_call


def state_of(toolkit: Toolkit) -> State:
    """A toolkit's state, for the modules of this package that take a toolkit."""
    if not isinstance(toolkit, Toolkit):
        raise DefinitionError(f"expected a Toolkit, got {toolkit!r}")
    return toolkit._state  # noqa: SLF001


def _as_key(key: object) -> str:
    if key == "":
        # It is most likely a missing request id, and would give one call another's result.
        raise DefinitionError("key= is empty; for a call without one, pass None")
    return str(key)
