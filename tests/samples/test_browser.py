import select
import shutil
import socket

import pytest

from samples import browser
from tool4py import Toolkit


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "outside.js").write_text("document.body.append('LEAK')")
    (tmp_path / "site/link.js").symlink_to(tmp_path / "outside.js")
    return tmp_path / "site"


def read(site, **arguments):
    return Toolkit([browser.ReadPage(site)]).sync.call("read_page", arguments)


@pytest.mark.extended
def test_a_page_runs_its_scripts_and_reaches_nothing_outside(site, needs, monkeypatch):
    needs(shutil.which("chromium"), "Chromium is not installed")
    monkeypatch.setattr(browser, "PAGE_SIZE", 8)
    (site / "app.js").write_text("document.body.append('Total: ' + 6 * 7 + ' euros')")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        page = f"""<title>Чай 茶</title><body><p hidden>Hidden</p><script src="app.js"></script>
            <script src="link.js"></script><script src="..%2Foutside.js"></script>
            <script src="http://{address}/app.js"></script>
            <script>new WebSocket("ws://{address}")</script>"""
        (site / "my #1.html").write_text(page, "utf-8", newline="\r\n")
        result = read(site, path="my #1.html", offset=1)
        assert not select.select([server], [], [], 0)[0]
    expected = {"title": "Чай 茶", "text": "otal: 42", "total_chars": 15, "next_offset": 9}
    assert result.data == expected, result.text


@pytest.mark.parametrize("path", ["missing.html", "../outside.js", "link.js", "."])
def test_only_a_file_in_the_folder_is_opened(site, path):
    assert read(site, path=path).error.code == "not_found"


def test_the_sample_has_a_toolkit():
    assert browser.toolkit.sync.call("read_page", {"path": "no.html"}).error.code == "not_found"
