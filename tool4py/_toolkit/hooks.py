"""Hooks, which watch and steer calls."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any

import attrs

from .._errors import DefinitionError
from .._tool.results import ToolCall, ToolResult
from .progress import Progress


class Hook:
    """Sees every call. Override any of the methods.

    All but `around_call` may be ``def`` or ``async def``. They run on the event loop, so a
    ``def`` must be quick.

    Example:
        >>> from tool4py import Hook, Toolkit
        >>> class Log(Hook):
        ...     def after_call(self, call, result):
        ...         print(call.name, result.status)
        >>> result = Toolkit(hooks=[Log()]).sync.call("absent")
        absent error
    """

    def around_call(
        self, call: ToolCall, /
    ) -> AbstractContextManager[object] | AbstractAsyncContextManager[object] | None:
        """Wrap the whole of a call, the other hook methods included, in a context manager.

        The tool's failure is a result, so the context manager does not see it as an exception.
        Use `after_call` for that.

        Args:
            call: The call as it was made. Its name and arguments are not checked yet.

        Returns:
            A context manager, plain or async, or `None` to leave this call alone.

        Raises:
            ToolError: On entry, to refuse the call.
        """
        return None

    def before_call(self, call: ToolCall, params: Any, /) -> Any:
        """Inspect or replace a call's params, once they are valid.

        Args:
            call: The call as it was made.
            params: What the tool would be given.

        Returns:
            Other params, which are validated again, or `None` to keep these.

        Raises:
            ToolError: To refuse the call.
        """

    def after_call(
        self, call: ToolCall, result: ToolResult, /
    ) -> ToolResult | Awaitable[ToolResult | None] | None:
        """Inspect or replace a call's result. This is called once for each call.

        It also sees a call that was refused, suspended, cancelled or answered from the store,
        which may have had no `before_call`. The last three cannot be replaced.

        Args:
            call: The call as it was made.
            result: Its result, redacted but not yet truncated.

        Returns:
            Another result, or `None` to keep this one.
        """
        return None

    def on_progress(self, call: ToolCall, progress: Progress, /) -> Awaitable[None] | None:
        """Receive a progress report, as the tool makes it.

        Args:
            call: The call that is running.
            progress: The report.
        """
        return None


class PassThrough(Hook):
    """A hook that lets a framework's own control-flow exceptions out of a call.

    When the tool or a ``before_call`` hook raises one, the call raises it too and has no result.
    Its key or its approval can be used again, and the tool then starts again from its top. The
    ``after_call`` hooks see `CALLER_CANCELLED`.

    Args:
        exceptions: The classes of the exceptions that pass.

    Raises:
        DefinitionError: One of them is not a subclass of `Exception`.

    Example:
        >>> from tool4py import Toolkit, tool
        >>> from tool4py.extend import PassThrough
        >>> class Pause(Exception): ...
        >>> @tool
        ... def ask() -> None:
        ...     raise Pause
        >>> try:
        ...     Toolkit([ask]).sync.call("ask", hooks=[PassThrough(Pause)])
        ... except Pause:
        ...     print("paused")
        paused
    """

    def __init__(self, *exceptions: type[Exception]) -> None:
        for each in exceptions:
            if not (isinstance(each, type) and issubclass(each, Exception)):
                raise DefinitionError(f"PassThrough takes subclasses of Exception, not {each!r}")
        self.exceptions = exceptions


@attrs.frozen
class Hooks:
    """The methods that some hooks override, in their order, and the exceptions that they pass."""

    around_call: tuple[Callable[..., Any], ...] = ()
    before_call: tuple[Callable[..., Any], ...] = ()
    after_call: tuple[Callable[..., Any], ...] = ()
    on_progress: tuple[Callable[..., Any], ...] = ()

    pass_through: tuple[type[Exception], ...] = ()
    is_empty: bool = True

    def plus(self, hooks: Iterable[Hook]) -> "Hooks":
        if not isinstance(hooks, Iterable):
            raise DefinitionError("hooks= takes a list of hooks; pass a list: hooks=[hook]")
        methods = attrs.asdict(self, recurse=False)
        del methods["is_empty"]
        passing = methods.pop("pass_through")
        for hook in hooks:
            _check(hook)
            if isinstance(hook, PassThrough):
                passing += hook.exceptions
            for name in methods:
                method = getattr(hook, name)
                if getattr(method, "__func__", None) is not getattr(Hook, name):
                    methods[name] += (method,)
        is_empty = not (passing or any(methods.values()))
        return Hooks(**methods, pass_through=passing, is_empty=is_empty)


def _check(hook: object) -> None:
    if not isinstance(hook, Hook):
        raise DefinitionError(f"{hook!r} is not a hook; pass an instance of a Hook subclass")
    kinds = (inspect.isgeneratorfunction, inspect.isasyncgenfunction, inspect.iscoroutinefunction)
    if any(is_kind(hook.around_call) for is_kind in kinds):
        raise DefinitionError(
            f"{type(hook).__qualname__}.around_call must return a context manager; write it as a "
            "generator under @contextlib.contextmanager or @contextlib.asynccontextmanager"
        )


async def resolved(value: object) -> Any:
    """The value that a ``def`` or an ``async def`` returned."""
    return await value if inspect.isawaitable(value) else value
