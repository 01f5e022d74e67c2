import contextlib
import functools
import re
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from tool4py.mcp import _http, serve


@pytest.fixture
def serving(monkeypatch):
    """Run `serve` in this process on a free loopback port, and give its URL."""

    @contextlib.asynccontextmanager
    async def start(toolkit, seconds=30, **settings):
        listener = listen("127.0.0.1", 0)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        monkeypatch.setattr(_http, "listen", lambda host, port: listener)
        with anyio.fail_after(seconds):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(functools.partial(serve, toolkit, port=0, **settings))
                while listener.fileno() != -1:
                    await anyio.lowlevel.checkpoint()
                yield url
                tasks.cancel_scope.cancel()

    listen = _http.listen
    return start


@pytest.fixture(scope="session")
def http_server(root):
    """Run `tool4py serve` on a free loopback port, and give its URL."""

    @contextlib.contextmanager
    def start(target, backend="trio", stops_itself=False):
        target = str(Path(__file__).parent / target)
        command = [sys.executable, "-m", "tool4py", "serve", target, "--http", "0"]
        with subprocess.Popen(
            [*command, "--backend", backend],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background job inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                yield next(
                    m[1] for line in process.stderr if (m := re.search(r"at (http\S+)", line))
                )
                if not stops_itself:
                    process.send_signal(signal.SIGINT)
                log = process.communicate(timeout=10)[1]
                assert process.returncode in (0, 130), log
            finally:
                process.kill()

    return start
