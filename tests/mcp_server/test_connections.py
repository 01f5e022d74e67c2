"""Clients that are old or slow, and a server that is told to stop."""

import json
import socket
import threading
import time

import anyio
import httpx2
import pytest

from tests.mcp_server.clients import (
    ACCEPT,
    HELLO,
    client_of,
    message,
    open_session,
    text,
    web_client,
)
from tool4py import Emitter, Toolkit, injected, tool
from tool4py.mcp import asgi_app

pytestmark = [pytest.mark.extended, pytest.mark.anyio]

SLOW = """
import os, pathlib, signal, time
from tool4py import tool

@tool
def transfer(signals: int) -> str:
    for _ in range(signals):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.2)
    while not pathlib.Path(__file__).with_name("go").exists():
        time.sleep(0.01)
    time.sleep(1.2)  # Longer than the web server alone would wait.
    return "transferred"
"""


async def post_by_hand(url, body, version="1.1", **headers):
    """Send a request, and give its connection, of which the system buffers little."""
    url, body = httpx2.URL(url), json.dumps(body)
    headers |= {"host": url.netloc.decode(), "content-type": "application/json", **ACCEPT}
    lines = [f"POST /mcp HTTP/{version}", *map(": ".join, headers.items())]
    stream = await anyio.connect_tcp(url.host, url.port)
    raw = stream.extra(anyio.abc.SocketAttribute.raw_socket)
    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    await stream.send("\r\n".join([*lines, f"content-length: {len(body)}", "", body]).encode())
    return stream


@pytest.mark.parametrize(("version", "headers"), [("1.0", {}), ("1.1", {"connection": "close"})])
async def test_a_connection_that_is_not_kept_alive_ends(serving, version, headers):
    async with (
        serving(Toolkit()) as url,
        await post_by_hand(url, message("initialize", **HELLO), version, **headers) as stream,
    ):
        assert b"serverInfo" in b"".join([chunk async for chunk in stream])


async def test_an_unread_stream_does_not_block_its_session(serving):
    finished = anyio.Event()

    @tool
    async def chatter(progress: Emitter = injected()) -> str:
        for _ in range(100):
            progress.emit("x" * 100_000)
            await anyio.sleep(0.001)
        finished.set()
        return "said"

    async with serving(Toolkit([chatter])) as url, web_client() as web:
        session = await open_session(web, url)
        call = message("tools/call", 2, name="chatter", _meta={"progressToken": 1})
        async with await post_by_hand(url, call, **session) as unread:
            await finished.wait()
            assert (await web.post(url, json=message("ping", 3), headers=session)).is_success
            tail = b""
            while b"said" not in tail:
                tail = tail[-10:] + await unread.receive()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_sigterm_lets_a_running_call_finish(http_server, tmp_path, anyio_backend, mode):
    (tmp_path / "slow.py").write_text(SLOW)

    async def let_go_once_refused():
        async with web_client() as web:
            while (await web.post(url, json={})).status_code != 503:
                await anyio.sleep(0.01)
        (tmp_path / "go").touch()

    with http_server(tmp_path / "slow.py", anyio_backend, stops_itself=True) as url:
        async with client_of(url, mode) as client, anyio.create_task_group() as tasks:
            await client.list_tools()
            tasks.start_soon(let_go_once_refused)
            assert await text(client, "transfer", signals=1) == "transferred"


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_a_second_sigterm_does_not_wait(http_server, tmp_path, anyio_backend):
    (tmp_path / "slow.py").write_text(SLOW)
    with http_server(tmp_path / "slow.py", stops_itself=True) as url:
        async with web_client() as web:
            session = await open_session(web, url)
            call = message("tools/call", name="transfer", arguments={"signals": 2})
            async with web.stream("POST", url, json=call, headers=session) as response:
                assert response.is_success


@pytest.mark.parametrize("timeout", [None, 0.1])
async def test_the_end_of_the_lifespan_waits_for_a_call_and_for_its_thread(timeout):
    started, steps = threading.Event(), []

    @tool(timeout=timeout)
    def transfer() -> None:
        started.set()
        time.sleep(0.4)
        steps.append("transferred")

    app = asgi_app(Toolkit([transfer]))
    url, call = "http://127.0.0.1:8000/mcp", message("tools/call", name="transfer")
    async with (
        httpx2.AsyncClient(transport=httpx2.ASGITransport(app), headers=ACCEPT) as web,
        anyio.create_task_group() as tasks,
    ):
        async with app.router.lifespan_context(app):
            session = await open_session(web, url)
            tasks.start_soon(lambda: web.post(url, json=call, headers=session))
            await anyio.to_thread.run_sync(started.wait)
        steps.append("stopped")
    assert steps == ["transferred", "stopped"]
