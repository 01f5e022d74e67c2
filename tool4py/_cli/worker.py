"""The `worker` command."""

import signal
import sys
from argparse import ArgumentParser, Namespace

from .._toolkit.internals import options_of
from .._toolkit.pipeline.failures import sole_cause
from .commands import Echo
from .targets import UsageError, load_toolkit, require_python


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--temporal", metavar="ADDRESS", required=True, help="as host:port")
    parser.add_argument("--task-queue", metavar="NAME", default="tool4py")
    parser.add_argument("--concurrency", metavar="N", type=int, default=16, help="calls at once")
    parser.add_argument(
        "--heartbeat",
        metavar="SECONDS",
        type=float,
        default=3,
        help="between a silent call's heartbeats",
    )


def worker(options: Namespace, echo: Echo) -> int:
    """Run the calls of a Temporal task queue."""
    import anyio

    try:
        from ..temporal import serve
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None
    require_python(options.target)
    toolkit = load_toolkit(options.target)

    async def stop_on_signal(scope: anyio.CancelScope) -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            await anext(signals)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        print("Stopping once the calls under way end; signal again to quit", file=sys.stderr)
        scope.cancel()

    async def work() -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop_on_signal, tasks.cancel_scope)
            print(f"Starting on the task queue {options.task_queue!r}", file=sys.stderr)
            await serve(
                toolkit,
                options.temporal,
                task_queue=options.task_queue,
                concurrency=options.concurrency,
                heartbeat=options.heartbeat,
            )

    try:
        anyio.run(work, backend=options.backend or options_of(toolkit).backend)
    except BaseExceptionGroup as group:
        if isinstance(cause := sole_cause(group), ConnectionError):
            print(f"tool4py: {cause}", file=sys.stderr)
            return 1
        raise cause from None
    return 0
