import json
import signal
import socket
import subprocess
import sys

import httpx2
import pytest

from tests.inbox.shop import Page, Shop
from tool4py._cli.main import main

APP = """
from tests.inbox.shop import Shop

toolkit = Shop(store={store!r}).toolkit

def toolkit_for(scope):
    return toolkit.fork(scope=scope)
"""


@pytest.fixture
def app(tmp_path):
    (tmp_path / "app.py").write_text(APP.format(store=str(tmp_path / "calls.db")))
    return tmp_path / "app.py"


@pytest.mark.anyio
@pytest.mark.parametrize("target, backend", [("toolkit", "trio"), ("toolkit_for", "asyncio")])
async def test_it_serves_whoever_has_the_token_until_it_is_stopped(root, app, target, backend):
    shop = Shop(store=app.with_name("calls.db"))
    ticket = await shop.request()
    await shop.request("other", order="SECRET")
    options = ["--by", "cy", "--scope-prefix", "acme", "--backend", backend, "--json"]
    command = [sys.executable, "-m", "tool4py", "inbox", f"{app}:{target}", *options]
    with subprocess.Popen(
        command,
        cwd=root,
        stdout=subprocess.PIPE,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            url = httpx2.URL(json.loads(server.stdout.readline())["url"])
            assert url.host == "127.0.0.1"
            async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as client:
                page = Page(client, await client.get(str(url).removesuffix("/")))
                assert "SECRET" not in page.text
                for path in ("/", "/history", "/wrong/", f"/é/tickets/{ticket}"):
                    assert (await client.get(url.join(path))).status_code == 403
                done = await (await page.follow("Refund")).submit("approve")
                assert "Approved by cy. It is done." in done.text
            server.send_signal(signal.SIGINT)
            assert server.wait(timeout=30) == 130
        finally:
            server.kill()


def test_wrong_usage_is_explained(app, capfd, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["inbox", f"{app}:toolkit", "--port", port]) == 2
    assert "cannot listen" in capfd.readouterr().err
    assert main(["inbox", str(app.with_name("calls.db"))]) == 2
    assert "give the toolkit as TARGET" in capfd.readouterr().err
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert main(["inbox", f"{app}:toolkit"]) == 2
    assert 'the inbox extra: pip install "hypercorn>=' in capfd.readouterr().err
