"""The state of one call, which the stages share."""

import contextvars
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..._store.records import Record, new_ticket
from ..._tool.definition import ttl_in_seconds
from ..._tool.hidden import Dependency, Layers, Provider
from ..._tool.results import ToolCall, ToolResult
from ..context import Unopened
from ..hooks import Hooks
from ..progress import Emitter, ProgressQueue
from ..redaction import DECLARED, Redactor
from ..registry import Entry
from ..state import State

if TYPE_CHECKING:
    from ..._arguments.checking import Checked

running: contextvars.ContextVar["Run | None"] = contextvars.ContextVar("running", default=None)
"""The innermost call whose tool is running and has injected fields."""
open_resources: contextvars.ContextVar[tuple["Run | None", Mapping[Provider, object]]]
open_resources = contextvars.ContextVar("open_resources", default=(None, {}))
"""The innermost call that has provided objects open, and those objects."""


class ActiveCall:
    """A call that awaits its result, whether or not any tool will run for it.

    Attributes:
        hooks: The toolkit's hooks, and then the call's own.
        unreported: The after hooks that have yet to see the result.
        max_output: The most characters of text that the result may have here.
        issued: The record of a ticket that was made for this call, and that nobody has yet.
    """

    issued: Record | None = None
    context: Layers = ()

    def __init__(
        self, state: State, call: ToolCall, hooks: Hooks, entry: Entry | None = None
    ) -> None:
        self.state = state
        self.call = call
        self.hooks = hooks
        self.unreported = hooks.after_call
        self.max_output = state.options.max_output
        self.secret_holder = {} if entry is None else entry.secret_holder

    def find_in_context(self, cls: type) -> object:
        dependency, state = Dependency("", (cls,), False, "from_context()"), self.state
        if built_in := built_in_class(state, dependency):
            return {ToolCall: self.call, Emitter: None, State: None}.get(built_in, state.toolkit)
        found = dependency.find(self.context + running_context(state) + state.context)
        owner, opened = open_resources.get()
        return opened.get(found, found) if owner is self and type(found) is Provider else found

    def redactor(self, *, for_error: bool = False) -> Redactor:
        """The toolkit's secrets, with those that the call's tool has declared."""
        shared = self.state.registry.redactor
        if DECLARED not in self.secret_holder:
            return shared
        in_results, in_errors = self.secret_holder[DECLARED]
        return shared.union(in_errors if for_error else in_results)

    def within_budget(self, result: ToolResult) -> ToolResult:
        if self.max_output is not None and len(result.text) > self.max_output:
            return self.state.truncate(result)
        return result

    def redact(self, result: ToolResult) -> ToolResult:
        if not (self.state.registry.redactor.secrets or DECLARED in self.secret_holder):
            return result
        return self.redactor(for_error=result.error is not None).result(result)


class Run(ActiveCall):
    """One call to one tool.

    Attributes:
        context: The call's own context, with that of the tool that made the call.
        injected: The objects that were found for the tool's dependencies.
        providers: Those of them that are yet to be opened, for each try.
        hidden: The values of the params' hidden fields.
        progress: Where the tool's `Emitter` puts its reports, if it has one.
        checked: Its arguments, if a thread has validated them and left the decoding.
        ticket: The ticket that the call has, or will have if it must be recorded.
        parsed: Its arguments, if their contract's shortcut has refused them and they are yet to
            be read.
        is_remote: Whether another toolkit has sent the call, and records it.
        has_inner_calls: Whether its tool has been given a fork that records calls beside this one.
        inner_tickets: The tickets of such calls that its tool waits for.
        continuation: What its tool is then to go on from.

    Raises:
        DefinitionError: The context lacks something that the tool needs.
    """

    injected: Mapping[str, object] = {}
    providers: Mapping[str, Provider] = {}
    progress: ProgressQueue | None = None
    checked: "Checked | None" = None
    ticket: str | None = None
    parsed: object = None
    is_remote = False
    has_inner_calls = False
    inner_tickets: tuple[str, ...] = ()
    continuation: object = None

    def __init__(
        self, state: State, call: ToolCall, hooks: Hooks, entry: Entry, context: Layers
    ) -> None:
        # As in `ActiveCall`. Calling its constructor would slow every call down by 2%.
        self.state = state
        self.call = call
        self.hooks = hooks
        self.unreported = hooks.after_call
        self.max_output = state.options.max_output
        self.secret_holder = entry.secret_holder
        self.entry = entry
        self.context = context
        self.repairs: list[str] = []
        self.hidden = entry.hidden.presets
        if dependencies := entry.hidden.dependencies:
            self.context += running_context(state)
            found = {each.name: self._find(each) for each in dependencies}
            self.injected = {name: value for name, value in found.items() if value is not None}
            self.providers = {name: each for name, each in found.items() if type(each) is Provider}
            if entry.executor is None:
                unopened = {name: Unopened(each.cls) for name, each in self.providers.items()}
                self.hidden = {**self.hidden, **self.injected, **unopened}

    @property
    def approval_ttl(self) -> float | None:
        """The seconds that this call may wait for approval."""
        definition = self.entry.definition
        own = ttl_in_seconds(definition.tool.approval_ttl, definition.name)
        return own or self.state.approval_ttl

    def reserve_ticket(self) -> str:
        self.ticket = self.ticket or new_ticket()
        return self.ticket

    def _find(self, dependency: Dependency) -> object | None:
        built_in = built_in_class(self.state, dependency)
        if built_in is None:
            return dependency.find(self.context + self.state.context)
        if built_in is Emitter:
            self.progress = self.progress or ProgressQueue()
            return Emitter(self.progress.put)
        return {ToolCall: self.call, State: self.state}.get(built_in, self.state.toolkit)


def built_in_class(state: State, dependency: Dependency) -> type | None:
    """The class under which the library itself fills a dependency, if it does."""
    classes = dependency.classes
    if Emitter in classes:
        return Emitter
    if classes[0] in (ToolCall, State):
        return classes[0]
    # By inheritance, and not by isinstance: a toolkit satisfies many protocols by accident.
    return next((cls for cls in type(state.toolkit).__mro__[:-1] if cls in classes), None)


def running_context(state: State) -> Layers:
    """The context of the running call, which the calls that it makes on its own toolkit share."""
    outer = running.get()
    return outer.context if outer and outer.state is state else ()
