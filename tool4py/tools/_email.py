"""Sending email through the host's SMTP server."""

import contextlib
import email.policy
import re
import smtplib
import ssl
from collections.abc import Iterator, Mapping
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from typing import Literal

import attrs

from tool4py import DefinitionError, Tool, ToolError, ToolParam, param
from tool4py.extend import declare_secrets, redact

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
# Not every server takes 8-bit bodies.
_POLICY = email.policy.SMTP.clone(cte_type="7bit")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
_CHECK_SETTINGS = "Tell the user: the mail settings need attention."
_TRY_LATER = "This is temporary: try again later, and tell the user if it lasts."


class SendEmailParam(ToolParam):
    to: list[str] = param("Recipients, as bare addresses such as ana@example.com", min_length=1)
    subject: str = param("One line that says what the message is about")
    body: str = param("The message, as plain text")
    cc: list[str] = param("Bare addresses that get a copy", factory=list)
    html: str | None = param("The same message as HTML, if it needs formatting", default=None)


@attrs.frozen
class SentEmail:
    message_id: str
    accepted: list[str]
    refused: dict[str, str]


class SendEmail(Tool[SendEmailParam]):
    """Send an email, which cannot be taken back. Use it when asked to write to someone whose
    address you were given. Do not guess an address, or use it to reply to the user in this chat.
    If some recipients are refused, the accepted ones still get it: do not send to them again.
    A refusal with a 4xx code is temporary.
    """

    requires_approval = True

    def __init__(
        self,
        host: str,
        sender: str,
        *,
        port: int | None = None,
        username: str | None = None,
        password: str | None = None,
        security: Literal["starttls", "tls", "none"] = "starttls",
        ssl_context: ssl.SSLContext | None = None,
        timeout: float = 30,
    ) -> None:
        """Set the SMTP server. Each call opens its own connection.

        Args:
            host: The server's name or address.
            sender: The From header, such as ``Shop <shop@example.com>``.
            port: By default 587 for ``starttls``, 465 for ``tls`` and 25 for ``none``.
            username: The login name, if the server needs one.
            password: The login password. The model never sees it.
            security: How the connection is encrypted. ``none`` cannot be used with a password.
            ssl_context: For a private certificate authority. By default the system's are trusted.
            timeout: Seconds that the server may stay silent.

        Raises:
            DefinitionError: The sender, the login or `security` is not valid.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.tools import SendEmail
            >>> toolkit = Toolkit([SendEmail("smtp.example.com", "shop@example.com")])
            >>> letter = {"to": ["ana@example.com"], "subject": "Hi", "body": "Hello."}
            >>> toolkit.sync.call("send_email", letter).suspension.kind
            'approval'
        """
        if security not in _PORTS:
            raise DefinitionError(f"security must be one of {', '.join(_PORTS)}, not {security!r}")
        if (username is None) != (password is None):
            raise DefinitionError("username and password go together; pass both or neither")
        if password is not None and security == "none":
            raise DefinitionError(
                'security="none" would send the password unencrypted; use "starttls" or "tls"'
            )
        if not f"{username}{password}".isascii():
            raise DefinitionError("smtplib can log in only with an ASCII username and password")
        if not sender.isprintable() or not _is_address(parseaddr(sender)[1]):
            raise DefinitionError(f"sender is not an email address: {sender!r}")
        self._host = host
        self._port = port or _PORTS[security]
        self._sender = sender
        self._username = username
        self._password = password
        declare_secrets(self, password, errors_only=True)
        self._security = security
        # Given no context, smtplib would accept any certificate.
        self._ssl_context = ssl_context or ssl.create_default_context()
        self._socket_timeout = timeout

    def execute(self, params: SendEmailParam) -> SentEmail:
        message = self._compose(params)
        recipients = list(dict.fromkeys([*params.to, *params.cc]))
        with self._session() as smtp:
            try:
                # `send_message` would turn a line's leading "From " into ">From ".
                refused = smtp.sendmail(parseaddr(self._sender)[1], recipients, message.as_bytes())
            except OSError as error:
                raise _sending_error(error) from None
        accepted = [address for address in recipients if address not in refused]
        replies = self._without_password(_format_replies(refused))
        return SentEmail(str(message["Message-ID"]), accepted, replies)

    def _compose(self, params: SendEmailParam) -> EmailMessage:
        for address in [*params.to, *params.cc]:
            if not _is_address(address):
                raise ToolError(
                    f"{address!r} is not an email address.",
                    code="invalid_header",
                    suggestion="Give one ASCII address an item, with no name or line break.",
                )
        if _CONTROL.search(params.subject):
            raise ToolError(
                "The subject has a line break or another control character.",
                code="invalid_header",
                suggestion="Write it on one line, and put the rest in the body.",
            )
        message = EmailMessage(_POLICY)
        message["Subject"] = subject = params.subject.strip()
        # The email package decodes =?...?= words, which can hide a line break.
        if message["Subject"] != subject:
            raise ToolError(
                "The subject has a MIME encoded word (=?...?=).",
                code="invalid_header",
                suggestion="Write it as ordinary text, in any script.",
            )
        message["From"] = self._sender
        message["To"] = ", ".join(params.to)
        if params.cc:
            message["Cc"] = ", ".join(params.cc)
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = make_msgid(domain=parseaddr(self._sender)[1].rpartition("@")[2])
        message.set_content(params.body)
        if params.html:
            message.add_alternative(params.html, subtype="html")
        return message

    @contextlib.contextmanager
    def _session(self) -> Iterator[smtplib.SMTP]:
        with contextlib.ExitStack() as stack:
            try:
                smtp = (
                    smtplib.SMTP_SSL(
                        self._host,
                        self._port,
                        timeout=self._socket_timeout,
                        context=self._ssl_context,
                    )
                    if self._security == "tls"
                    else smtplib.SMTP(self._host, self._port, timeout=self._socket_timeout)
                )
                stack.callback(smtp.close)
                _greet(smtp)
                if self._security == "starttls":
                    smtp.starttls(context=self._ssl_context)
                    _greet(smtp)
                if self._username is not None and self._password is not None:
                    smtp.login(self._username, self._password)
            except OSError as error:
                raise _connection_error(error) from None
            yield smtp
            # The mail is accepted by now, so a failed QUIT must not read as a failure.
            with contextlib.suppress(OSError):
                smtp.quit()

    def _without_password(self, replies: dict[str, str]) -> dict[str, str]:
        """These go into a successful result, where a toolkit would not redact a short password."""
        return {to: redact([self._password], reply) for to, reply in replies.items()}


def _format_reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"


def _format_replies(replies: Mapping[str, tuple[int, bytes]]) -> dict[str, str]:
    return {address: _format_reply(*reply) for address, reply in replies.items()}


def _is_address(text: str) -> bool:
    if not (text.isascii() and text.isprintable()) or "=?" in text:
        return False
    try:
        return "@" in text and Address(addr_spec=text).addr_spec == text
    # The parser raises the last two on text that ends early, such as "a@" or "a@[".
    except (ValueError, MessageError, IndexError, AttributeError):
        return False


def _is_temporary(code: int) -> bool:
    """After a 4xx reply the server has not taken the message, and will not (RFC 5321, 4.2.5)."""
    return 400 <= code < 500


def _greet(smtp: smtplib.SMTP) -> None:
    # Left to itself, smtplib takes a temporary refusal of EHLO for a server with no extensions.
    code, reply = smtp.ehlo()
    if code >= 500:
        code, reply = smtp.helo()
    if code != 250:
        raise smtplib.SMTPHeloError(code, reply)


def _sending_error(error: OSError) -> ToolError:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        temporary = [_is_temporary(code) for code, _ in error.recipients.values()]
        advice = "Check the addresses with the user."
        if any(temporary):
            advice += " Those with a 4xx code can be tried again later."
        return ToolError(
            f"Nothing was sent. The server refused: {_format_replies(error.recipients)}",
            code="refused",
            suggestion=_TRY_LATER if all(temporary) else advice,
            retryable=all(temporary),
        )
    refusals = smtplib.SMTPSenderRefused | smtplib.SMTPDataError
    if isinstance(error, refusals) and 400 <= error.smtp_code < 600:
        reply = _format_reply(error.smtp_code, error.smtp_error)
        return ToolError(
            f"Nothing was sent. The server refused it: {reply}",
            code="refused",
            suggestion=_TRY_LATER if _is_temporary(error.smtp_code) else "Tell the user.",
            retryable=_is_temporary(error.smtp_code),
        )
    unclear = isinstance(error, smtplib.SMTPResponseException)
    event = "The server's reply was unclear" if unclear else "The connection was lost"
    return ToolError(
        f"{event}, and the email may have been sent.",
        code="outcome_unknown",
        suggestion="Ask the user before sending it again.",
    )


def _connection_error(error: OSError) -> ToolError:
    if isinstance(error, ssl.SSLCertVerificationError):
        code, cause = "tls_error", f"The server's certificate is not valid: {error.verify_message}"
    elif isinstance(error, smtplib.SMTPAuthenticationError):
        code, cause = "unauthorized", "The mail server refused the login"
    elif isinstance(error, smtplib.SMTPNotSupportedError):
        code, cause = "unsupported", str(error).rstrip(".")
    else:
        code, cause = "unreachable", f"The mail server cannot be used ({type(error).__name__})"
    if isinstance(error, smtplib.SMTPResponseException):
        # Only the code: a reply to a login may quote it in base64, which nothing would redact.
        cause += f", with the code {error.smtp_code}"
        temporary = _is_temporary(error.smtp_code)
    else:
        temporary = isinstance(
            error, ConnectionError | TimeoutError | smtplib.SMTPServerDisconnected
        )
    return ToolError(
        f"Nothing was sent. {cause}.",
        code=code,
        suggestion=_TRY_LATER if temporary else _CHECK_SETTINGS,
        retryable=temporary,
    )
