import asyncio
import email.policy
import socket
import ssl
import threading
from types import SimpleNamespace

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from tool4py import DefinitionError, ToolError, Toolkit
from tool4py.tools._email import SendEmail, SendEmailParam

PASSWORD = "hunter2-hunter2"
LETTER = {"to": ["ana@example.com"], "subject": "Hello", "body": "Hi"}


class Inbox:
    def __init__(self):
        self.mail = []
        self.replies = {}

    async def handle_EHLO(self, server, session, envelope, hostname, responses):
        if "EHLO" in self.replies:
            return [self.replies["EHLO"]]
        session.host_name = hostname
        return responses

    async def handle_MAIL(self, server, session, envelope, address, options):
        envelope.mail_from = address
        return self.replies.get("MAIL", "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return f"550 No such user {PASSWORD}"
        if address.startswith("busy"):
            return self.replies.get("RCPT", "451 Greylisted")
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if "DATA" in self.replies:
            return self.replies["DATA"]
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
                    success=sent[-1].password == PASSWORD.encode() and "AUTH" not in inbox.replies,
                    handled=False,
                    message=inbox.replies.get("AUTH"),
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
            replies=inbox.replies,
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


def failure(tool, **sent):
    with pytest.raises(ToolError) as raised:
        tool.execute(SendEmailParam(**LETTER | sent))
    return raised.value


@pytest.mark.parametrize(
    ("step", "reply", "code", "temporary"),
    [
        ("EHLO", "421 Closing", "unreachable", True),
        ("EHLO", "451 Busy", "unreachable", True),
        ("AUTH", "454 Try later", "unauthorized", True),
        ("AUTH", "535 No", "unauthorized", False),
        ("MAIL", "451 Busy", "refused", True),
        ("MAIL", "550 No", "refused", False),
        ("RCPT", "450 Busy", "refused", True),
        ("RCPT", "421 Closing", "refused", True),
        ("DATA", "451 Local error", "refused", True),
        ("DATA", "452 Disk full", "refused", True),
        ("DATA", "554 No", "refused", False),
        ("DATA", "Queued", "outcome_unknown", False),
        ("DATA", "251 Forwarded", "outcome_unknown", False),
        pytest.param("DATA", "250 " + "x" * 9000, "outcome_unknown", False, id="too long"),
    ],
)
def test_only_a_4xx_reply_is_temporary(serve, step, reply, code, temporary):
    server = serve(username="shop", password=PASSWORD)
    server.replies[step] = reply
    error = failure(server.tool, to=["busy@example.com" if step == "RCPT" else "a@example.com"])
    assert (error.code, error.retryable, server.mail) == (code, temporary, [])
    assert ("try again later" in error.suggestion) == temporary


def test_a_server_without_ehlo_is_greeted_with_helo(serve):
    server = serve("none")
    server.replies["EHLO"] = "502 Not implemented"
    assert server.send().ok


@pytest.mark.parametrize(("greeting", "temporary"), [(b"421 Busy", True), (b"554 No", False)])
def test_a_busy_servers_greeting_is_temporary(greeting, temporary):
    def greet():
        with listener.accept()[0] as client:
            client.sendall(greeting + b"\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, daemon=True).start()
        tool = SendEmail("127.0.0.1", "a@example.com", port=listener.getsockname()[1])
        error = failure(tool)
    assert (error.code, error.retryable) == ("unreachable", temporary)


def test_mail_that_anyone_may_have_got_is_never_retryable(serve):
    server = serve("none")
    result = server.send(cc=["busy@example.com"])
    assert result.data["refused"] == {"busy@example.com": "451 Greylisted"}
    assert len(server.mail) == 1
    assert not failure(server.tool, subject="drop").retryable


def test_a_permanent_refusal_among_temporary_ones_is_not_retryable(serve):
    error = failure(serve("none").tool, to=["busy@example.com", "nobody@example.com"])
    assert not error.retryable and "4xx" in error.suggestion
