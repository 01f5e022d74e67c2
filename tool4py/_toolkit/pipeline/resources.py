"""Opening and closing, around one try of a tool, the objects that come from `provide`."""

import contextlib
import inspect
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, TypeVar

import attrs

from ..._concurrency.loop_handle import LoopHandle
from ..._errors import DefinitionError, ToolError
from ..._tool.hidden import Provider
from ..._tool.results import Failure
from ..context import Unopened
from .failures import CannotStart, Refused, is_failure, log_exception, sole_cause
from .run import Run, open_resources

_T = TypeVar("_T")
_Exit = Callable[[Any, Any, Any], object]


class NotClosed(Refused):
    """The tool ran, and what it did may or may not have been kept."""


async def with_resources(run: Run, params: Any, tool: Callable[[Any], Awaitable[_T]]) -> _T:
    """Run a tool on the event loop, with its provided objects open."""
    import anyio

    # The scope must be the outermost, since a resource may hold scopes of its own.
    with anyio.CancelScope() as scope:

        async def shield_afterwards(params: Any) -> _T:
            try:
                return await tool(params)
            finally:
                scope.shield = True

        value = await _Resources(run, None).around(params, shield_afterwards)
    return value


def with_resources_on_thread(
    run: Run, params: Any, loop: LoopHandle, tool: Callable[[Any], _T]
) -> _T:
    """Run a tool on this thread, with its provided objects open."""

    async def call(params: Any) -> _T:
        return tool(params)

    # It never suspends, because whatever is async is waited for through `loop`.
    try:
        _Resources(run, loop).around(params, call).send(None)
    except StopIteration as finished:
        value: _T = finished.value
    return value


class _Resources:
    def __init__(self, run: Run, loop: LoopHandle | None) -> None:
        self._run = run
        self._loop = loop
        self._exits: list[_Exit] = []
        self._opened: dict[Provider, object] = {}

    async def around(self, params: Any, tool: Callable[[Any], Awaitable[_T]]) -> _T:
        token = open_resources.set((self._run, self._opened))
        try:
            try:
                value = await tool(await self._filled(params))
            except BaseException as raised:
                await self._close(raised)
                raise
            await self._close(None)
            return value
        finally:
            open_resources.reset(token)

    async def _filled(self, params: Any) -> Any:
        """The params with each provided object, unless a hook has put another in its place."""
        run, contract = self._run, self._run.entry.definition.contract
        held = contract.hidden_values(params, run.hidden)
        changes = {}
        for name, provider in run.providers.items():
            if run.entry.executor is not None or type(held.get(name)) is Unopened:
                if provider not in self._opened:
                    self._opened[provider] = await self._open(provider)
                changes[name] = self._opened[provider]
        if run.entry.executor is not None:
            run.injected = {**run.injected, **changes}
            return params
        return contract.replace_hidden(params, changes)

    async def _open(self, provider: Provider) -> object:
        try:
            value = await self._enter(provider.factory(), provider.cls)
            if not _is_instance(value, provider.cls):
                raise DefinitionError(
                    f"the factory for {provider.cls.__qualname__} gave {type(value).__name__}"
                )
        except Exception as raised:
            if isinstance(error := sole_cause(raised), ToolError):
                refusal = Failure(error.code, error.message, error.suggestion)
                raise CannotStart(refusal, retryable=error.retryable) from error
            what = f"The {provider.cls.__qualname__} for the call could not be opened"
            log_exception(what, error, self._run.redactor(for_error=True))
            raise CannotStart(
                Failure("internal_error", f"{what}, so the tool did not run.")
            ) from error
        return value

    async def _enter(self, made: Any, cls: type) -> object:
        if inspect.isawaitable(made) and not isinstance(made, AbstractAsyncContextManager):
            made = self._loop.wait(made) if self._loop else await made
        if inspect.isgenerator(made):
            made = contextlib.contextmanager(iter)(made)
        elif inspect.isasyncgen(made):
            made = contextlib.asynccontextmanager(aiter)(made)
        is_async = isinstance(made, AbstractAsyncContextManager)
        if is_async and self._loop is None:
            value = await made.__aenter__()
            self._exits.append(made.__aexit__)
        elif is_async or isinstance(made, AbstractContextManager):
            is_plain = isinstance(made, AbstractContextManager)
            manager = self._loop.entering(made) if self._loop and not is_plain else made
            value = manager.__enter__()
            self._exits.append(manager.__exit__)
        else:
            return made
        # Some managers, such as a lock, give something other than themselves.
        return made if _is_instance(made, cls) and not _is_instance(value, cls) else value

    async def _close(self, raised: BaseException | None) -> None:
        """Close them, the last first. None can swallow the tool's exception."""
        latest = raised
        for close in reversed(self._exits):
            try:
                details = (type(latest), latest, latest.__traceback__) if latest else (None,) * 3
                if inspect.isawaitable(closing := close(*details)):
                    await closing
            except BaseException as error:
                if sole_cause(error) is not (latest and sole_cause(latest)):
                    latest = error
        if latest is None or latest is raised:
            return
        if not is_failure(latest):
            raise latest
        cause = sole_cause(latest)
        is_deliberate = isinstance(cause, ToolError)
        if not is_deliberate:
            what = f"What was opened for {self._run.entry.definition.name!r} could not be closed"
            log_exception(what, cause, self._run.redactor(for_error=True))
        if raised is not None and (isinstance(raised, CannotStart) or not is_failure(raised)):
            return
        if raised is not None and is_deliberate:
            raise cause  # The resource has put the tool's exception into words.
        if isinstance(cause, ToolError):
            message = f"{cause.message} {_NOT_CLOSED.message}"
            raise NotClosed(attrs.evolve(_NOT_CLOSED, code=cause.code, message=message))
        raise NotClosed(_NOT_CLOSED)


_NOT_CLOSED = Failure(
    "internal_error",
    "The tool ran, but what it used could not be closed. The action may have happened.",
    "Check before you retry.",
)


def _is_instance(value: object, cls: type) -> bool:
    try:
        return isinstance(value, cls)
    except TypeError:
        return True  # A protocol that is not runtime_checkable cannot say.
