"""The commands on a real pseudo-terminal."""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import threading

import pytest

pytestmark = pytest.mark.extended

pty = pytest.importorskip("pty")
readline = pytest.importorskip("readline")

# The model repeats each message as JSON, and calls `pay` when it is asked to.
PROGRAM = '''
import json, sys
from tool4py import ToolCall, tool
from tool4py._cli import chat, main
from tool4py.testing import ScriptedModel

@tool(requires_approval=True)
def pay(cents: int = 5) -> str:
    """Pay.

    Args:
        cents: How much.
    """
    return "Paid."

class Parrot(ScriptedModel):
    async def complete(self, *args, **kwargs):
        return await self.next.complete(*args, **kwargs)

    def user_message(self, content, /):
        text = content[0].text
        turns = [ToolCall("pay")] * (text == "pay") + [f"heard {json.dumps(text)}"]
        self.next = ScriptedModel(*turns)
        return super().user_message(content)

if __name__ == "__main__":
    chat._model = lambda options: Parrot()
    sys.exit(main())
'''
UP, LEFT, START = "\x1b[A", "\x1b[D", "\x01"


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.unread = descriptor, process, b""

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.descriptor], [], [], 30)[0], self.unread
            self.unread += os.read(self.descriptor, 4096)
        self.unread = self.unread.partition(text.encode())[2]

    def send(self, keys, heard):
        self.type(keys)
        self.expect(f"heard {json.dumps(heard)}")
        self.expect("> ")


@pytest.fixture
def start(tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM)
    env = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "INPUTRC": os.devnull}
    env["TOOL4PY_HISTORY"] = str(tmp_path / "state/history")

    def start(*words):
        ours, theirs = pty.openpty()
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        process = subprocess.Popen(
            [sys.executable, "app.py", *(words or ["chat", "app.py", "--model", "m"])],
            cwd=tmp_path,
            env={**os.environ, **env},
            stdin=theirs,
            stdout=theirs,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return Terminal(ours, process)

    with contextlib.ExitStack() as stack:
        yield start


def test_editing_and_a_history_that_outlasts_the_conversation(start, tmp_path):
    terminal = start()
    terminal.expect("> ")
    terminal.send(f"Zë{LEFT}o{START}Hi \r", "Hi Zoë")
    terminal.send(f"{UP}!\r", "Hi Zoë!")
    terminal.send("one\r\ttwo\r\rthree\r", "one\n\ttwo\n\nthree")
    terminal.type("\x04")
    assert terminal.process.wait() == 0
    assert (tmp_path / "state/history").stat().st_mode & 0o777 == 0o600
    terminal = start()
    terminal.expect("> ")
    terminal.send(f"{UP}\r", "one\n\ttwo\n\nthree")


@pytest.mark.skipif("libedit" in readline.__doc__, reason="libedit has no bracketed paste")
def test_a_marked_paste_waits_for_enter(start):
    terminal = start()
    terminal.expect("\x1b[?2004h")
    terminal.type("\x1b[200~  a = 1\r  b = 2\r\x1b[201~")
    terminal.expect("b = 2")
    terminal.send("Why?\r", "  a = 1\n  b = 2\nWhy?")


def test_a_paste_may_be_larger_than_the_terminals_buffer(start):
    terminal = start()
    terminal.expect("> ")
    lines = [f"line {n} {'x' * 70}" for n in range(150)]
    typing = threading.Thread(target=terminal.type, args=["\r".join([*lines, ""])])
    typing.start()
    terminal.send("", "\n".join(lines))
    typing.join()


def test_only_what_is_typed_after_the_question_answers_it(start, tmp_path):
    wait = "os.write(0, b'busy'); select.select([0], [], [])"
    source = PROGRAM.replace("self.next = ", f"{wait}; self.next = ")
    (tmp_path / "app.py").write_text(f"import os, select\n{source}")
    terminal = start()
    for early, answer, result in [("y\r", "\r", "denied"), ("n\r", "y\r", "Paid.")]:
        terminal.expect("> ")
        terminal.type("pay\r")
        terminal.expect("busy")
        terminal.type(early)
        terminal.expect("[y/N] ")
        terminal.type(answer)
        terminal.expect(result)
    assert (tmp_path / "state/history").read_text() == '"pay"\n'


def test_list_gives_each_parameter_a_line(start):
    start("list", "app.py").expect("pay  Pay.\r\n    cents?: integer = 5  How much.\r\n")


@pytest.mark.parametrize(
    ("api", "path"), [("openai", "/chat/completions"), ("anthropic", "/v1/messages")]
)
def test_chat_names_the_url_that_it_cannot_reach(cli, api, path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        options = ["--model", "m", "--api", api, "--base-url", url.replace("//", "//a:hunter2@")]
        done = cli("chat", "samples/quickstart.py", *options, stdin="Hello\n")
    assert done.returncode == 1
    assert done.stderr.startswith(f"tool4py: cannot connect to {url}{path}: ")
    assert "hunter2" not in done.stderr
