"""The sample loops, with the official SDKs, against a server on the loopback interface."""

import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

ARGUMENTS = {"start": "2027-03-01", "end": "2027-12-25"}


@pytest.fixture
def converse(root, monkeypatch):
    """Run a sample against scripted replies, and give its answer and its requests."""
    replies, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(replies.pop(0)).encode())

    def run(provider, *script):
        pytest.importorskip(provider)
        replies.extend(script)
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "test")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        sample = runpy.run_path(str(root / "samples" / f"{provider}_loop.py"))
        return sample["ask"]("How long?"), requests

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield run
        server.shutdown()
        thread.join()


def test_a_tool_loop_completes_with_the_openai_sdk(converse):
    function = {"name": "days_between", "arguments": json.dumps(ARGUMENTS)}
    calling = {
        "role": "assistant",
        "reasoning_content": "I should count.",
        "tool_calls": [{"id": "call_1", "type": "function", "function": function}],
    }
    done = {"role": "assistant", "content": "299 days."}
    answer, requests = converse("openai", *({"choices": [{"message": m}]} for m in (calling, done)))
    assert answer == "299 days."
    assert requests[0]["tools"][0]["function"]["name"] == "days_between"
    result = {"role": "tool", "tool_call_id": "call_1", "content": "299"}
    assert requests[1]["messages"][1:] == [calling, result]


def test_a_tool_loop_completes_with_the_anthropic_sdk(converse):
    thinking = {"type": "thinking", "thinking": "I should count.", "signature": "signed"}
    use = {"type": "tool_use", "id": "toolu_1", "name": "days_between", "input": ARGUMENTS}
    calling = {"role": "assistant", "content": [thinking, use]}
    done = {"role": "assistant", "content": [{"type": "text", "text": "299 days."}]}
    answer, requests = converse("anthropic", calling, done)
    assert answer == "299 days."
    assert requests[0]["tools"][0]["name"] == "days_between"
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "299"}
    assert requests[1]["messages"][1:] == [calling, {"role": "user", "content": [result]}]
