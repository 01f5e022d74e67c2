"""A stand-in HTTP server on loopback, for the tools that call one."""

import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit

import trustme


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.seen.append(self)
        status, headers, body = self.server.pages.get(urlsplit(self.path).path, (404, {}, b""))
        if status == "drop":
            return
        # The slow answers do end, so that a missing time limit fails a test and does not hang it.
        if status == "late":
            self.server.done.wait(3)
        self.send_response(status if isinstance(status, int) else 200)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        with suppress(OSError):
            self.end_headers()
            for _ in range(300 if status == "drip" else 0):
                self.server.done.wait(0.01)
                self.wfile.write(b".")
            self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_GET

    @property
    def json(self):
        return json.loads(self.body)

    def log_message(self, *args):
        pass


class Site(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host, port, tls):
        super().__init__((host, port), Handler)
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self.pages, self.seen, self.done = {}, [], threading.Event()
        if tls:
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(tls).configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            authority.configure_trust(self.trust)

    def page(self, path, body=b"", status=200, **headers):
        """Set a path's answer and give its URL. `status` may be "drop", "late" or "drip"."""
        if isinstance(body, dict | list):
            body, headers = json.dumps(body), {"content_type": "application/json"} | headers
        self.pages[path] = status, headers, body.encode() if isinstance(body, str) else body
        return self.url + path
