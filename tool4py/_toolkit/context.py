"""`provide` and `from_context`: objects that are made for each call, and reading the context."""

import contextvars
from collections.abc import Callable
from typing import Any, NoReturn, Protocol, TypeVar

from .._errors import DefinitionError
from .._tool.hidden import Provider
from .injection import NeverInjected

_T = TypeVar("_T")


class HasContext(Protocol):
    def find_in_context(self, cls: type) -> object:
        """The call's object of this class, or `None`."""


current_call: contextvars.ContextVar[HasContext | None] = contextvars.ContextVar(
    "current_call", default=None
)


def leave_call(token: contextvars.Token[HasContext | None]) -> None:
    try:  # noqa: SIM105 - This runs for every call.
        current_call.reset(token)
    except ValueError:
        pass  # The collector is closing an abandoned call, in another context.


def provide(cls: type, factory: Callable[[], object]) -> object:
    """Make an entry for ``context=`` that gives each call an object of its own, and closes it.

    The factory runs just before the tool, for each try of a call that injects `cls`. What it
    opened is closed when the tool has really ended, and sees the tool's exception. If closing
    fails, as a commit may, so does the call.

    Args:
        cls: The class that injected fields ask for.
        factory: A function without arguments, plain or async. It returns the object or a context
            manager that gives it, or it is a generator that yields it once. It may use
            `from_context`. For a ``def`` tool, a plain one runs on the tool's thread.

    Returns:
        The entry, for the ``context=`` of a toolkit, a fork or a call.

    Raises:
        DefinitionError: `cls` is not a class, or `factory` is not a function.

    Example:
        >>> import io
        >>> from tool4py import Toolkit, injected, provide, tool
        >>> @tool
        ... def greet(out: io.StringIO = injected()) -> int:
        ...     return out.write("Hello")
        >>> Toolkit([greet], context=[provide(io.StringIO, io.StringIO)]).sync.call("greet").data
        5
    """
    if not isinstance(cls, type) or not callable(factory):
        raise DefinitionError(
            "provide() takes a class and then a function, as in provide(Session, make_session)"
        )
    if issubclass(cls, NeverInjected):
        raise DefinitionError(f"a {cls.__name__} sees every user's calls, so no tool may have one")
    return Provider(cls, factory)


def from_context(cls: type[_T]) -> _T:
    """Get the running call's context object, from a hook, a validator, a handler or a tool.

    Args:
        cls: Its class. `Toolkit` gives the calling fork, and `ToolCall` the call.

    Returns:
        The object that an injected field of this class would get.

    Raises:
        LookupError: No call is running, or its context has no such object. One from `provide` is
            there only while a tool that injects it runs.
        DefinitionError: One ``context=`` list has two such objects.

    Example:
        >>> from tool4py import SchemaTool, Toolkit, from_context
        >>> class User(str): ...
        >>> whoami = SchemaTool("whoami", "", {}, lambda params: f"{from_context(User)}")
        >>> Toolkit([whoami]).sync.call("whoami", context=[User("ana")]).text
        'ana'
    """
    if (call := current_call.get()) is None:
        raise LookupError(f"from_context({cls.__qualname__}) was used while no call is running")
    found: Any = call.find_in_context(cls)
    if found is None:
        raise LookupError(f"the context has no {cls.__qualname__}; pass one in context=[...]")
    if type(found) is Provider:
        raise LookupError(_too_early(cls))
    typed: _T = found
    return typed


def _too_early(cls: type) -> str:
    return (
        f"the {cls.__qualname__} comes from provide(), so it exists only while a tool that injects "
        "it runs; a hook or a validator must open its own"
    )


class Unopened:
    """What a provided field holds until its tool runs. Any use of it raises."""

    __slots__ = ("_cls",)
    _cls: type

    def __init__(self, cls: type) -> None:
        object.__setattr__(self, "_cls", cls)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._cls  # The field's own validator may check its class.

    def __repr__(self) -> str:
        return f"<a {self._cls.__qualname__} that is not open yet>"

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise DefinitionError(_too_early(self._cls))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    __setattr__ = __bool__ = __len__ = __iter__ = __contains__ = __call__ = _refuse
    __getitem__ = __setitem__ = __enter__ = __exit__ = __aenter__ = __aexit__ = _refuse
    __str__ = __format__ = _refuse
