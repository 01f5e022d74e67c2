"""A server that says exactly what a test wants, faults included, which no SDK would let it.

A call's arguments are its script: `reply` is the result, `error` a JSON-RPC error, `raw` the whole
message, and `act` something else to do. Over HTTP, `status` is the reply's status. Run as a
program, it speaks on its standard streams.
"""

import contextlib
import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOOLS = [
    {
        "name": "write",
        "inputSchema": {"properties": {"key": {"writeOnly": True}}},
    },
    {"name": "read", "inputSchema": {}, "annotations": {"readOnlyHint": True}},
]


def command(log="", discover="refuse"):
    """How to start one. It adds a line to `log` for each start and each call."""
    return [sys.executable, "-S", __file__, str(log), discover]


def answer(message, page=None, is_modern=False):
    """The reply to a request."""
    method, script = message["method"], message.get("params", {}).get("arguments", {})
    info = {"name": "scripted", "version": "1"}
    body = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        body = {"result": {**result, "serverInfo": info}}
    elif method == "server/discover" and is_modern:
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        body = {"result": {**result, "resultType": "complete", "ttlMs": 0, "cacheScope": "public"}}
    elif method == "ping":
        body = {"result": {}}
    elif method == "tools/list":
        body = {"result": {"tools": TOOLS} if page is None else page}
    elif "error" in script:
        body = {"error": script["error"]}
    elif method == "tools/call":
        echo = {"content": [{"type": "text", "text": json.dumps(message["params"])}]}
        body = script.get("raw", {"result": script.get("reply", echo)})
    return {"jsonrpc": "2.0", "id": message["id"], **body}


class Web(ThreadingHTTPServer):
    """The same over HTTP, on a thread.

    Attributes:
        calls: The arguments of each call that it carried out.
        refusal: A status and a body, with which it then answers every request.
        lost_session: The same, for a request whose session it does not have.
        gate: Cleared, it holds each `initialize` back.
    """

    request_queue_size = 128
    page = refusal = None
    is_modern = hangs_up_on_discovery = False
    lost_session = 404, ""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.calls, self.headers, self.sessions, self.handshakes = [], [], set(), 0
        self.gate = threading.Event()
        self.gate.set()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def stop(self):
        self.gate.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        web = self.server
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method, session = message.get("method"), self.headers["mcp-session-id"]
        script = message.get("params", {}).get("arguments", {})
        web.headers.append(self.headers)
        if web.refusal:
            return self.reply(*web.refusal)
        if session and session not in web.sessions:
            return self.reply(*web.lost_session)
        if "id" not in message:
            return self.reply(202, "")
        if method == "initialize":
            web.gate.wait()
            web.handshakes += 1
            web.sessions.add(session := os.urandom(8).hex())
        if method == "tools/call":
            web.calls.append(script)
        if script.get("act") == "die" or (
            method == "server/discover" and web.hangs_up_on_discovery
        ):
            return self.connection.shutdown(socket.SHUT_RDWR)
        if "http" in script:
            return self.reply(*script["http"])
        reply = json.dumps(answer(message, web.page, web.is_modern))
        self.reply(script.get("status", 200), reply, session=session)

    def reply(self, status, body, kind="application/json", session=None):
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("location", "http://localhost/login?next=" + self.path)
            if session:
                self.send_header("mcp-session-id", session)
            self.end_headers()
            self.wfile.write(body.encode())

    def do_GET(self):
        self.reply(405, "")

    do_DELETE = do_GET

    def log_message(self, *_):
        pass


def main(log, discover):
    def note(word):
        with open(log or os.devnull, "a") as file:
            print(word, file=file)

    note(f"start {os.getpid()}")
    for line in sys.stdin:
        message = json.loads(line)
        script = message.get("params", {}).get("arguments", {})
        if message.get("method") == "ping" and discover == "no pings":
            continue
        if message.get("method") == "server/discover" and discover not in ("refuse", "no pings"):
            if discover == "exit":
                return
            if discover == "hang":
                sys.stdin.read()
            garbage = {"garbage": "Traceback", "null": json.dumps({**answer(message), "error": 1})}
            print(garbage.get(discover, ""), flush=True)
            continue
        if message.get("method") == "tools/call":
            note("call")
        if script.get("act") == "die":
            return
        if script.get("act") == "report":
            params = {"progressToken": message["params"]["_meta"]["progressToken"], "progress": 1}
            report = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
            print(json.dumps(report))
        if "id" in message:
            print(json.dumps(answer(message)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:3])
