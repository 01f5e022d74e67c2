"""The stages of one call. `pipeline` puts them in order."""

import contextvars
import random
from collections.abc import Awaitable, Mapping
from typing import Any

import attrs

from .._arguments.decoding import Leniency, read_arguments
from .._arguments.parsing import cut_off
from .._arguments.wording import show
from .._errors import DefinitionError, InvalidArguments, Suspend, TicketError, ToolError
from .._params.contract import TypedContract
from .._params.dumping import dump
from .._tool.hidden import Layers
from .._tool.results import Failure, ToolCall, ToolResult, failure, success
from . import execution
from .budget import cut
from .delegation import Answer, Approval, Delegate, Errand
from .hooks import Emitter, Progress, Relay, resolved
from .registry import Entry
from .state import State

ABANDONED = Failure("cancelled", "It was cancelled.")
"""What the after hooks are told of a call whose caller was cancelled."""

outer_call: contextvars.ContextVar[tuple[State, Layers] | None]
outer_call = contextvars.ContextVar("outer", default=None)


class Refused(Exception):
    """The call ends with one of the library's own failures."""

    def __init__(self, error: Failure) -> None:
        self.error = error


class Ending:
    """The stages that every result goes through, whether or not a tool ran.

    Attributes:
        budget: The most characters of text that a result may have.
    """

    def __init__(self, state: State, call: ToolCall) -> None:
        self.state = state
        self.call = call
        self.budget = state.options.max_output
        self._unreported = state.hooks.after_call

    async def guarded(self, work: Awaitable[ToolResult]) -> ToolResult:
        """Turn whatever is raised into a result, but for the caller's own cancellation."""
        try:
            return await work
        except BaseException as raised:
            if execution.is_failure(raised) and type(raised) is not TicketError:
                return await self.finish(self.failed(raised))
            await self._abandon(raised)
            raise

    async def _abandon(self, raised: BaseException) -> None:
        """Tell the after hooks that are left that the caller gets no result."""
        if self._unreported and not isinstance(raised, GeneratorExit):
            import anyio

            with anyio.CancelScope(shield=True):
                await self.report(failure(self.call, ABANDONED))

    async def unavailable(self) -> ToolResult:
        """End a call whose name means no tool, or an inactive one."""
        return await self.finish(self.failed(self.state.unavailable(self.call.name)))

    def failed(self, raised: BaseException) -> ToolResult:
        cause = execution.sole_cause(raised)
        if isinstance(cause, Refused):
            return failure(self.call, cause.error)
        if isinstance(cause, ToolError):
            return failure(self.call, execution.deliberate(cause))
        name = self.call.name
        execution.log_exception(
            f"The call to {show(name)} raised", cause, self.state.registry.redactor
        )
        error = execution.unexpected(cause, name, self.state.options.expose_errors)
        return failure(self.call, error, cause)

    async def finish(self, result: ToolResult) -> ToolResult:
        """Redact, pass through the after hooks, and hold to the budget."""
        state = self.state
        if redactor := state.registry.redactor:
            result = redactor.result(result)
        while self._unreported:
            result = await self._next_after(result)
        if self.budget is not None and len(result.text) > self.budget:
            return cut(result, self.budget, state.shelf if state.options.meta_tools else None)
        return result

    async def report(self, result: ToolResult) -> ToolResult:
        """Show the after hooks a result that is not theirs to change."""
        while self._unreported:
            await self._next_after(result)
        return result

    async def _next_after(self, result: ToolResult) -> ToolResult:
        hook, self._unreported = self._unreported[0], self._unreported[1:]
        try:
            other: ToolResult | None = await resolved(hook(self.call, result))
            if other is None or other is result:
                return result
            if not isinstance(other, ToolResult):
                raise TypeError("after_call must return a ToolResult or None")
            if other.ok and other.data is not result.data:
                # The model must not read, in the old text, what the hook took out of the data.
                rendered = success(self.call, other.data, other.repairs)
                other = (
                    rendered
                    if other.text == result.text
                    else attrs.evolve(other, data=rendered.data)
                )
        except BaseException as error:
            if not execution.is_failure(error):
                await self._abandon(error)
                raise
            # The hook may be a filter, so the result that it failed on is withheld.
            other = self.failed(error)
            if result.ok and other.error and other.exception:
                said = attrs.evolve(other.error, message="The tool ran, but its result was lost.")
                other = failure(self.call, said, error)
        redactor = self.state.registry.redactor
        return redactor.result(other) if redactor else other


class Run(Ending):
    """One call to one tool.

    Attributes:
        interrupted: Whether the tool was stopped, so that what it did is not known.
        delegated: Whether the call is to be handed to another toolkit.
        undelivered: Whether it then reached no tool.

    Raises:
        DefinitionError: The context lacks something that the tool needs.
    """

    interrupted = False
    undelivered = False
    approval: Approval | None = None
    _key: str | None = None
    _injected: Mapping[str, object] = {}
    _relay: Relay | None = None

    def __init__(self, state: State, call: ToolCall, entry: Entry, context: Layers) -> None:
        super().__init__(state, call)
        self.entry = entry
        self.repairs: list[str] = []
        self._context = context
        self._hidden = entry.hidden.presets
        self.delegated = isinstance(entry.definition.tool, Delegate)
        if entry.hidden.dependencies:
            self._injected = self._inject()
            self._hidden = self._hidden if self.delegated else {**self._hidden, **self._injected}

    def _inject(self) -> dict[str, Any]:
        state = self.state
        # A call that a tool makes through its own toolkit sees that tool's context too.
        if (outer := outer_call.get()) and outer[0] is state:
            self._context += outer[1]
        hidden: dict[str, object] = {}
        own: dict[type, object] = {State: state, ToolCall: self.call}
        for need in self.entry.hidden.dependencies:
            if Emitter in need.classes:
                self._relay = self._relay or Relay()
                hidden[need.name] = Emitter(self._relay.put)
            elif need.classes[0] in own:
                hidden[need.name] = own[need.classes[0]]
            elif need.classes[0] is not object and isinstance(state.toolkit, need.classes):
                hidden[need.name] = state.toolkit
            elif (found := need.find(self._context + state.context)) is not None:
                hidden[need.name] = found
        return hidden

    def read(self, arguments: object) -> Any:
        """Parse, validate and repair, and add the hidden values."""
        definition, options = self.entry.definition, self.state.options
        name = self.call.name
        leniency = Leniency(options.repair, definition.tool.read_only, (definition.name, name))
        try:
            if self.call.truncated:
                raise cut_off()
            params, self.repairs = read_arguments(
                definition.contract,
                "{}" if arguments is None else arguments,
                self._hidden,
                leniency,
                options.max_arguments,
            )
        except InvalidArguments as error:
            raise Refused(execution.refused(error)) from None
        if name != definition.name and self.state.exactly(name) is None:
            self.repairs.insert(0, f"the name {show(name)} was read as {show(definition.name)}")
        return params

    def visible(self, params: Any) -> dict[str, Any]:
        """The arguments that the model gives, as JSON."""
        contract = self.entry.definition.contract
        if isinstance(params, dict):
            return {key: dump(v) for key, v in params.items() if key not in self._hidden}
        assert isinstance(contract, TypedContract)
        shown = [f for f in contract.fields if f.key in contract.schema["properties"]]
        return {field.key: dump(getattr(params, field.name)) for field in shown}

    async def before(self, params: Any) -> Any:
        """Pass the params through the before hooks."""
        for hook in self.state.hooks.before_call:
            other = await resolved(hook(self.call, params))
            # A dict may have been changed in place.
            if other is not None or isinstance(params, dict):
                params = self._revalidated(params if other is None else other, params)
        return params

    def _revalidated(self, other: Any, params: Any) -> Any:
        contract = self.entry.definition.contract
        if other is params and not isinstance(params, dict):
            return params
        if not isinstance(other, type(params)):
            raise DefinitionError(f"before_call must return a {type(params).__qualname__} or None")
        if isinstance(other, dict):
            hidden = {key: other.get(key, value) for key, value in self._hidden.items()}
        else:
            assert isinstance(contract, TypedContract)
            hidden = {f.argument or f.name: getattr(other, f.name) for f in contract.hidden}
        try:
            limit = self.state.options.max_arguments
            return read_arguments(contract, self.visible(other), hidden, None, limit)[0]
        except InvalidArguments as error:
            raise Refused(execution.refused(error)) from None

    def with_key(self, params: Any, key: str) -> Any:
        """The params, with a key in the call that they hold."""
        self._key = key
        keyed = attrs.evolve(self.call, key=key)
        fields = [n.name for n in self.entry.hidden.dependencies if n.classes[0] is ToolCall]
        return attrs.evolve(params, **dict.fromkeys(fields, keyed)) if fields else params

    async def execute(self, params: Any) -> ToolResult | Suspend:
        """Run the tool, with its timeout, retries and progress, and render what it gives."""
        token = (
            outer_call.set((self.state, self._context)) if self.entry.hidden.dependencies else None
        )
        try:
            if self.delegated:
                params = self._errand(params)
            if self._relay is None or not self.state.hooks.on_progress:
                value = await self._tries(params)
            else:
                value = await self._relayed(self._relay, params)
            if self.delegated and isinstance(value, Answer):
                return self._adopt(value)
            return success(self.call, value, self.repairs)
        except BaseException as raised:
            cause = execution.sole_cause(raised)
            if not execution.is_failure(raised):
                raise cause from cause.__cause__
            if isinstance(cause, Suspend):
                return cause
            result = attrs.evolve(self.failed(cause), repairs=self.repairs)
            self.interrupted |= type(cause).__name__ == "CancelledError"
            return result
        finally:
            if token is not None:
                outer_call.reset(token)

    def _errand(self, params: dict[str, Any]) -> Errand:
        emitters = {k: v for k, v in self._injected.items() if isinstance(v, Emitter)}
        return Errand(
            call=attrs.evolve(self.call, arguments=dump(params), key=self._key),
            scope=self.state.scope,
            approval=self.approval,
            context={k: v for k, v in self._injected.items() if k not in emitters},
            progress=next(iter(emitters.values()), None) if self.state.hooks.on_progress else None,
        )

    def _adopt(self, answer: Answer) -> ToolResult | Suspend:
        self.interrupted, self.undelivered = answer.interrupted, answer.undelivered
        if isinstance(outcome := answer.outcome, Suspend):
            return outcome
        return attrs.evolve(outcome, call=self.call, repairs=self.repairs + outcome.repairs)

    async def _relayed(self, relay: Relay, params: Any) -> object:
        async with relay.delivering(self._deliver):
            try:
                return await self._tries(params)
            except BaseException as error:
                if not execution.is_failure(error):
                    raise
                failed = error  # Raised in the block, it would cancel the last reports.
                if self.interrupted:
                    relay.discard()  # A backlog would make the timeout late.
        raise failed

    async def _deliver(self, progress: Progress) -> None:
        redactor = self.state.registry.redactor
        progress = attrs.evolve(progress, message=redactor.text(progress.message))
        for hook in self.state.hooks.on_progress:
            try:
                await resolved(hook(self.call, progress))
            except Exception as error:
                execution.log_exception("A progress hook raised", error, redactor)

    def _tries(self, params: Any) -> Awaitable[object]:
        tool = self.entry.definition.tool
        seconds = tool.timeout or self.state.options.timeout
        if seconds is None and not tool.retries:
            return execution.execute(self.entry.definition, self.entry.lane, params)
        return self._timed_tries(params, seconds, tool.retries)

    async def _timed_tries(self, params: Any, seconds: float | None, retries: int) -> object:
        import anyio

        definition = self.entry.definition
        attempt = 0
        while True:
            try:
                with anyio.move_on_after(seconds):
                    return await execution.execute(definition, self.entry.lane, params)
            except Exception as error:
                cause = execution.sole_cause(error)
                if attempt == retries or not (isinstance(cause, ToolError) and cause.retryable):
                    raise
            if attempt == retries:
                self.interrupted = True
                raise Refused(execution.timed_out(definition, seconds or 0))
            await anyio.sleep(min(0.1 * 2**attempt, 5) * random.uniform(0.5, 1))
            attempt += 1
