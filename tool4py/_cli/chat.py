"""``tool4py chat``: try a toolkit with a model, in the terminal."""

import contextlib
import json
import os
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, TextIO

from .. import Suspension
from .commands import Echo, PrintProgress, progress_line, toolkit_for
from .targets import UsageError
from .terminal import discard_typed, printable, say, shown_url

if TYPE_CHECKING:
    from ..agent import Event, Model, Reply, Session
    from .line_editor import LineEditor

_APIS = {"openai": "OpenAIChat", "openai-responses": "OpenAIResponses", "anthropic": "Anthropic"}
_MAX_SHOWN = 200
_CONTROL_ESCAPES = {
    code: ascii(chr(code))[1:-1]
    for code in (*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
    if chr(code) not in "\n\t"
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="the model's name")
    parser.add_argument("--api", choices=_APIS, default="openai", help="by default, openai")
    parser.add_argument("--base-url", metavar="URL", help="a server other than the provider's")
    parser.add_argument(
        "--key-env",
        metavar="NAME",
        help="the environment variable with the key; by default OPENAI_API_KEY or "
        "ANTHROPIC_API_KEY for the provider's own server, and no key for another",
    )
    parser.add_argument("--instructions", metavar="TEXT", default="", help="the system prompt")
    parser.add_argument("--max-steps", metavar="N", type=int, default=20, help="for each message")
    parser.add_argument("--strict", action="store_true", help="strict where the provider can be")


def chat(options: Namespace, echo: Echo) -> int:
    """Talk to a model that uses the tools."""
    from ..agent import Agent

    if options.json:
        raise UsageError("chat has no --json; from a program, use tool4py.agent")
    toolkit = toolkit_for(options, to_run=True)
    agent = Agent(
        _model(options),
        toolkit,
        instructions=options.instructions,
        max_steps=options.max_steps,
        strict=options.strict,
    )
    session = agent.session()
    terminal, failed = _Terminal(echo, _line_editor(options.stdout)), False
    while (text := terminal.read_message()) is not None:
        if not text:
            continue
        try:
            reply = terminal.finish(session, session.sync.send(text, on_event=terminal.show))
        except BrokenPipeError:
            raise
        except Exception as error:  # Each SDK has its own, and the conversation survives them.
            terminal.end_line()
            say(f"tool4py: {_describe(error, options.base_url)}")
            failed = True
            continue
        terminal.end_line()
        if reply.status == "max_steps":
            terminal.line(f"[stopped at --max-steps {options.max_steps}]")
        elif reply.status == "incomplete":
            reason = f"; stop reason: {reply.stop_reason}" if reply.stop_reason else ""
            terminal.line(f"[the reply is incomplete{reason}]")
    return int(failed)


def _model(options: Namespace) -> "Model":
    from .. import agent

    key = os.environ.get(options.key_env) if options.key_env else None
    if options.key_env and not key:
        raise UsageError("--key-env takes the name of an environment variable that is set")
    make = getattr(agent, _APIS[options.api])
    try:
        model: Model = make(options.model, base_url=options.base_url, api_key=key)
    except Exception as error:  # A missing extra, or the SDK's own error for a missing key.
        raise UsageError(str(error)) from error
    return model


def _describe(error: Exception, base_url: str | None) -> str:
    """A failed request, with the URL and the cause that the SDKs leave out of their messages."""
    text = f"{type(error).__name__}: {error}"
    url = base_url if isinstance(error, ConnectionError) else None
    with contextlib.suppress(AttributeError, RuntimeError):
        url = str(error.request.url)  # type: ignore[attr-defined]
    if not url:
        return _printable(text)
    if type(error).__name__ != "APIConnectionError":
        return _printable(f"{text} (from {shown_url(url)})")
    cause: BaseException = error
    while cause.__cause__ is not None and not getattr(cause, "errno", None):
        cause = cause.__cause__
    reason = str(cause).rstrip(".") or type(cause).__name__
    advice = "Check --base-url, and that the server is running." if base_url else ""
    return printable(f"cannot connect to {shown_url(url)}: {reason}. {advice}".rstrip())


def _line_editor(output: TextIO) -> "LineEditor | None":
    """An editor, if somebody types at a terminal and this Python has readline."""
    if not (sys.stdin.isatty() and output.isatty()):
        return None
    try:
        from .line_editor import LineEditor
    except ImportError:
        return None
    return LineEditor(output)


class _Terminal:
    def __init__(self, echo: Echo, editor: "LineEditor | None") -> None:
        self._echo = echo
        self._editor = editor
        self._streaming: str | None = None

    def show(self, event: "Event") -> None:
        if event.kind in ("text", "thinking"):
            if self._streaming != event.kind:
                self.end_line()
                self._echo("[thinking] " if event.kind == "thinking" else "", end="")
            self._streaming = event.kind
            self._echo(_printable(event.text), end="")
        elif event.result and event.result.status != "suspended":
            self.line(f"[result] {event.result.call.name}: {_abbreviate(event.result.text)}")
        elif event.call and (progress := event.progress):
            self.line(f"[progress] {progress_line(event.call, progress)}")
        elif event.call and event.kind == "tool_start":
            self.line(f"[call] {event.call.name} {_abbreviate(event.call.arguments)}")

    def line(self, text: str) -> None:
        self.end_line()
        self._echo(_printable(text.rstrip()))

    def end_line(self) -> None:
        if self._streaming:
            self._echo("")
        self._streaming = None

    def read_message(self) -> str | None:
        """The user's next message, or `None` at the end of the input."""
        if self._editor is None:
            return self._read_line("> ")
        if (text := self._editor.read("> ")) is None:
            return None
        # A pasted block keeps the indentation of its first line.
        if text := text.strip("\n").rstrip() if "\n" in text.strip() else text.strip():
            self._editor.remember(text)
        return text

    def confirm(self, question: str) -> bool:
        """Whether the user says yes. readline could scroll a part of the question out of sight."""
        discard_typed()
        return (self._read_line(f"{question} [y/N] ") or "").lower() in ("y", "yes")

    def ask(self, question: str) -> str:
        """The user's answer, which may be empty."""
        discard_typed()
        if self._editor is None:
            return self._read_line(f"{question} ") or ""
        self.line(question)
        return (self._editor.read("? ") or "").strip()

    def _read_line(self, prompt: str) -> str | None:
        self.end_line()
        self._echo(_printable(prompt), end="")
        line = sys.stdin.readline()
        if not (line and sys.stdin.isatty()):
            self._echo(line.rstrip("\n"))
        return line.strip() if line else None

    def finish(self, session: "Session", reply: "Reply") -> "Reply":
        """Ask about every ticket until the session waits for none."""
        while reply.pending:
            for waiting in reply.pending:
                self._settle(session, waiting)
            reply = session.sync.resume(on_event=self.show)
        return reply

    def _settle(self, session: "Session", waiting: Suspension) -> None:
        toolkit, ticket = session.toolkit.sync, waiting.ticket
        if waiting.kind == "agent":
            inner = session.sub_session(waiting)
            try:
                reply = self.finish(inner, inner.sync.resume(on_event=self.show))
            except Exception:
                toolkit.deny(ticket, "The agent failed, and may have done part of the task.")
                raise
            if reply.status == "done":
                toolkit.resume(ticket, reply.text)
            elif reply.status == "incomplete":
                toolkit.deny(ticket, "The agent's answer is incomplete, after part of the task.")
            else:
                toolkit.deny(ticket, "The agent ran out of steps after part of the task.")
            return
        # Never shortened: this is what the user agrees to.
        call = f"{waiting.call.name} {json.dumps(waiting.data, ensure_ascii=False)}"
        if waiting.kind == "approval":
            if self.confirm(f"Run {call}?"):
                session.toolkit.fork(hooks=[PrintProgress()]).sync.approve(ticket, by="chat")
                return
        elif answer := self.ask(f"{call} waits ({waiting.kind}). Its result, or nothing to deny:"):
            toolkit.resume(ticket, answer)
            return
        toolkit.deny(ticket, "The user declined.", by="chat")


def _abbreviate(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value or {}, ensure_ascii=False)
    text = " ".join(text.split())
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}…"


def _printable(text: str) -> str:
    """Keep a model or a tool from moving the cursor, with which it could disguise a question."""
    return text.translate(_CONTROL_ESCAPES)
