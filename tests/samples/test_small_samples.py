import http.server
import json
import runpy
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest

from samples.retrieval import SearchDocumentsTool
from samples.weather import GetWeatherTool
from tool4py import Toolkit


def test_an_order_is_refused_then_placed_once(root, capsys):
    runpy.run_path(str(root / "samples/order.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert "items[1].quantity" in output
    assert output.count('{"number":1,"total":"42.50"}') == 2


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_retrieval_sample_finds_its_passage(tmp_path, encoding, newline):
    text = "Refunds take a week.\n\nThe café opens at nine.\n\n北京的办公室很大。"
    (tmp_path / "faq.md").write_text(text, encoding, newline=newline)
    (tmp_path / "old.txt").write_text("café", "cp1252")
    toolkit = Toolkit([SearchDocumentsTool(tmp_path)])
    for question, passage in zip(
        ['refund" OR (', "cafe", "办公室"], text.split("\n\n"), strict=True
    ):
        assert toolkit.sync.call("search_documents", {"question": question}).data == {
            "passages": [{"file": "faq.md", "text": passage}],
            "skipped": ["old.txt is not UTF-8 text"],
        }
    assert toolkit.sync.call("search_documents", {"question": "?"}).data["passages"] == []


class StandIn(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.seen.append(query)
        body = {}
        if query.get("name") == "Oslo & co":
            body = {"results": [{"name": "Oslo", "latitude": 59.9, "longitude": 10.7}]}
        elif query.get("latitude") == "59.9":
            values = {name: [n] for n, name in enumerate(query["daily"].split(","))}
            body = {"daily": {"time": ["2030-01-01"], **values}}
        self.send_response(503 if len(self.server.seen) == 1 else 200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def test_the_weather_sample_gives_a_forecast_or_says_there_is_no_such_city():
    with http.server.HTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        toolkit = Toolkit([GetWeatherTool(url, url)])
        found, absent = (toolkit.sync.call("get_weather", {"city": c}) for c in ("Oslo & co", "Xx"))
        server.shutdown()
    assert found.data["days"] == {"2030-01-01": {"low": 0, "high": 1, "precipitation_mm": 2}}
    assert "No city" in absent.text
    refused, place, forecast, _ = server.seen
    assert refused == place == {"name": "Oslo & co", "count": "1"}
    assert forecast == {
        "latitude": "59.9",
        "longitude": "10.7",
        "daily": "temperature_2m_min,temperature_2m_max,precipitation_sum",
        "forecast_days": "1",
        "temperature_unit": "celsius",
        "timezone": "auto",
    }
