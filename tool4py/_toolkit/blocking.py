"""``toolkit.sync``: the async methods, blocking."""

import functools
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from .._concurrency.background import run_blocking

if TYPE_CHECKING:
    from .toolkit import Toolkit

_Args = ParamSpec("_Args")
_T = TypeVar("_T")


def blocking(backend: str, method: Callable[_Args, Awaitable[_T]]) -> Callable[_Args, _T]:
    """A function with the signature of an async method, which waits for it."""

    @functools.wraps(method)
    def wait(*args: _Args.args, **kwargs: _Args.kwargs) -> _T:
        return run_blocking(backend, functools.partial(method, *args, **kwargs))

    return wait


class BlockingToolkit:
    """Each method is that of `Toolkit`, and runs on a background loop while the caller waits."""

    def __init__(self, toolkit: "Toolkit", backend: str) -> None:
        self.call = blocking(backend, toolkit.call)
        self.call_many = blocking(backend, toolkit.call_many)
        self.respond = blocking(backend, toolkit.respond)
        self.pending = blocking(backend, toolkit.pending)
        self.result = blocking(backend, toolkit.result)
        self.approve = blocking(backend, toolkit.approve)
        self.deny = blocking(backend, toolkit.deny)
        self.resume = blocking(backend, toolkit.resume)
        self.prune = blocking(backend, toolkit.prune)
