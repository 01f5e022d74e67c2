import asyncio
import email.policy
import socket
import ssl
import threading
from types import SimpleNamespace

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from tool4py import DefinitionError, Toolkit
from tool4py.tools._email import SendEmail

PASSWORD = "hunter2-hunter2"
LETTER = {"to": ["ana@example.com"], "subject": "Hello", "body": "Hi"}


class Inbox:
    def __init__(self):
        self.mail = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return f"550 No such user {PASSWORD}"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if b"Subject: spam" in envelope.content:
            return "554 Spam"
        if b"Subject: drop" in envelope.content:
            server.transport.abort()
        self.mail.append(envelope)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        server.transport.abort()
        return "221 Bye"


@pytest.fixture
def serve():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    servers = []

    def start(mode="starttls", name="127.0.0.1", **options):
        authority, inbox = trustme.CA(), Inbox()
        tls, trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
        authority.issue_cert(name).configure_cert(tls)
        authority.configure_trust(trust)

        def protocol():
            return SMTP(
                inbox,
                hostname="test",
                tls_context=tls if mode == "starttls" else None,
                require_starttls=mode == "starttls",
                authenticator=lambda *sent: AuthResult(
                    success=sent[-1].password == PASSWORD.encode(), handled=False
                ),
            )

        opening = loop.create_server(protocol, "127.0.0.1", 0, ssl=tls if mode == "tls" else None)
        servers.append(asyncio.run_coroutine_threadsafe(opening, loop).result())
        port = servers[-1].sockets[0].getsockname()[1]
        options = {"security": mode, "ssl_context": trust, "port": port} | options
        tool = SendEmail("127.0.0.1", "Shop <shop@example.com>", **options)
        tool.requires_approval = False
        return SimpleNamespace(
            tool=tool,
            mail=inbox.mail,
            send=lambda **sent: Toolkit([tool]).sync.call("send_email", LETTER | sent),
        )

    yield start
    for server in servers:
        loop.call_soon_threadsafe(server.close)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.mark.anyio
async def test_sends_text_and_html_once_approved(serve):
    server = serve(username="shop", password=PASSWORD)
    del server.tool.requires_approval
    toolkit = Toolkit([server.tool])
    sent = {"cc": ["bo@example.com"], "subject": "Grüße 你好", "body": "<é>", "html": "<b>é</b>"}
    waiting = await toolkit.call("send_email", LETTER | sent)
    assert waiting.status == "suspended" and not server.mail
    result = await toolkit.approve(waiting.suspension.ticket)
    [envelope] = server.mail
    assert envelope.rcpt_tos == result.data["accepted"] == ["ana@example.com", "bo@example.com"]
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (message["Subject"], message["Cc"]) == ("Grüße 你好", "bo@example.com")
    assert [part.get_content().strip() for part in message.iter_parts()] == ["<é>", "<b>é</b>"]
    assert envelope.content.isascii()
    assert PASSWORD not in repr(server.tool)


@pytest.mark.parametrize("mode", ["tls", "none"])
def test_the_other_security_modes_deliver(serve, mode):
    assert serve(mode).send().ok


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"ssl_context": None}, "tls_error"),
        ({"ssl_context": None, "mode": "tls"}, "tls_error"),
        ({"name": "other.example"}, "tls_error"),
        ({"mode": "none", "security": "starttls"}, "unsupported"),
        ({"username": "shop", "password": "wrong"}, "unauthorized"),
    ],
)
def test_nothing_is_sent_without_a_trusted_session(serve, options, code):
    server = serve(**options)
    assert server.send().error.code == code and not server.mail


@pytest.mark.parametrize(
    "sent",
    [
        {"subject": "Hi\r\nBcc: eve@example.com"},
        {"subject": "Hi\n"},
        {"subject": "Hi\u2028there"},
        {"subject": "=?utf-8?q?Hi=0D=0ABcc:_eve@example.com?="},
        {"to": ["ana@example.com\nBcc: eve@example.com"]},
        {"cc": ["ana@example.com, eve@example.com"]},
        {"to": ["ana"]},
        {"to": ["ana@"]},
        {"to": ["ana@["]},
        {"to": ["ana@bücher.example"]},
        {"to": ["ana@example.com (Ana)"]},
        {"to": ["ana@=?utf-8?q?x?=.example"]},
        {"to": ["a=?b@example.com"]},
        {"subject": "Hi\0"},
    ],
)
def test_bad_headers_are_refused(serve, sent):
    server = serve("none")
    assert server.send(**sent).error.code == "invalid_header" and not server.mail


def test_refusals_say_who_got_it(serve):
    server = serve("none")
    server.tool._password = PASSWORD
    result = server.send(cc=["nobody@example.com"])
    assert result.data["accepted"] == ["ana@example.com"]
    assert result.data["refused"] == {"nobody@example.com": "550 No such user [redacted]"}
    assert server.send(to=["nobody@example.com"]).error.code == "refused"
    assert "554 Spam" in server.send(subject="spam").text
    assert server.send(subject="drop").error.code == "outcome_unknown"


def test_a_password_needs_encryption(serve):
    with pytest.raises(DefinitionError, match="unencrypted"):
        serve("none", username="shop", password=PASSWORD)


def test_a_line_that_starts_with_from_arrives_as_typed(serve):
    server = serve("none")
    assert server.send(body="From Monday we close at 5.\nFrom Ana").ok
    [envelope] = server.mail
    assert envelope.content.endswith(b"\r\n\r\nFrom Monday we close at 5.\r\nFrom Ana\r\n")
    assert envelope.mail_from == "shop@example.com"


def test_nobody_gets_it_twice(serve):
    assert serve("none").send(cc=LETTER["to"]).data["accepted"] == LETTER["to"]


@pytest.mark.parametrize("security", ["none", "tls"])
def test_a_silent_server_is_given_up_on(security):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        tool = SendEmail("127.0.0.1", "a@example.com", port=port, security=security, timeout=0.1)
        tool.requires_approval = False
        # Closing it ends a call that would wait for ever.
        (closer := threading.Timer(3, silent.close)).start()
        result = Toolkit([tool]).sync.call("send_email", LETTER)
        closer.cancel()
        assert silent.fileno() != -1 and result.error.code == "unreachable"


@pytest.mark.parametrize(
    "options",
    [
        {"security": "ssl", "port": 465},
        {"username": "shop"},
        {"username": "shop", "password": "pässword"},
        {"sender": "shop"},
        {"sender": "Shop\n <shop@example.com>"},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(DefinitionError):
        SendEmail("127.0.0.1", **{"sender": "shop@example.com"} | options)
