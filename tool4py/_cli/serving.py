"""The `serve` command."""

import contextlib
import functools
import os
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from .._toolkit.internals import options_of
from .targets import UsageError, load_toolkit

if TYPE_CHECKING:
    from ..mcp._serving.handlers import Handlers

_TOKEN = "TOOL4PY_MCP_TOKEN"


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--http", type=int, metavar="PORT", help="streamable HTTP, and not stdio")
    parser.add_argument("--host", help=f"the address to bind; any but loopback needs ${_TOKEN}")
    parser.add_argument(
        "--allow-anonymous", action="store_true", help="serve beyond loopback without a token"
    )


def serve(options: Namespace, output: Callable[[str], None]) -> int:
    """Serve the tools over MCP."""
    if options.http is None and (options.host is not None or options.allow_anonymous):
        raise UsageError("--host and --allow-anonymous need --http PORT")
    try:
        (_over_stdio if options.http is None else _over_http)(options)
    except BaseExceptionGroup as errors:
        # Task groups wrap these two ordinary endings.
        if errors.split((KeyboardInterrupt, BrokenPipeError))[1] is not None:
            raise
        return 130 if errors.subgroup(KeyboardInterrupt) else 0
    return 0


def _over_stdio(options: Namespace) -> None:
    from ..mcp import _stdio

    # Before the import, which may start a process that would inherit the client's messages.
    with _stdio.private_input() as source:
        handlers, backend = _load(options)
        run_on(backend, _stdio.run, handlers.sdk_server(), source, options.stdout)


def _over_http(options: Namespace) -> None:
    from ..mcp import _http

    host = "127.0.0.1" if options.host is None else options.host
    # Taken out, so that no tool's child process inherits it.
    token = os.environ.pop(_TOKEN, None)
    if token is None and not options.allow_anonymous and not _http.is_loopback(host):
        raise UsageError(
            f"serving on {host!r} lets other machines run these tools; "
            f"set {_TOKEN}, or pass --allow-anonymous if something else keeps them out"
        )
    access = _http.AccessPolicy(token, options.allow_anonymous, (), host)
    handlers, backend = _load(options)
    try:
        listener = _http.listen(host, options.http)
    except OSError as error:
        raise UsageError(f"cannot listen on port {options.http}: {error.strerror}") from None
    with contextlib.closing(listener):
        address = f"[{host.strip('[]')}]" if ":" in host else host
        print(f"MCP at http://{address}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
        until = functools.partial(_drain_on_sigterm, handlers)
        run_on(backend, _http.run, _http.application(handlers, access), listener, until)


async def _drain_on_sigterm(handlers: "Handlers") -> None:
    """Return once SIGTERM has come and the running calls have ended, or it has come twice."""
    import anyio

    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        await anyio.sleep_forever()

    async def drain() -> None:
        await handlers.running.drain()
        tasks.cancel_scope.cancel()

    with anyio.open_signal_receiver(signal.SIGTERM) as signals:
        await anext(signals)
        if count := handlers.running.count:
            print(f"Waiting for {count} running call(s). Ctrl-C stops at once.", file=sys.stderr)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(drain)
            await anext(signals)
            tasks.cancel_scope.cancel()


def _load(options: Namespace) -> tuple["Handlers", str]:
    from ..mcp._server import handlers_for
    from ..mcp._serving.settings import Settings
    from .ticket_notices import announce_tickets

    toolkit = load_toolkit(options.target)
    announce_tickets(toolkit, options.target)
    try:
        handlers = handlers_for(Settings(toolkit))
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None
    return handlers, options.backend or options_of(toolkit).backend


def run_on(backend: str, function: Callable[..., Awaitable[None]], *arguments: object) -> None:
    if backend == "trio":
        import trio

        # Else Ctrl-C is raised in whichever task is running, and a request's only logs it.
        trio.run(function, *arguments, restrict_keyboard_interrupt_to_checkpoints=True)
    else:
        import anyio

        anyio.run(function, *arguments, backend=backend)
