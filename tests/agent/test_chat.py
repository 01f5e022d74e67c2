import argparse
import io

import pytest

from tool4py import Emitter, Suspend, ToolCall, Toolkit, injected, tool
from tool4py._cli import chat
from tool4py.agent import Agent, Completion, Usage
from tool4py.testing import ScriptedModel

PAY = ToolCall("pay", {"cents": 5})


@tool
def count(progress: Emitter = injected()) -> str:
    progress.emit("counting", done=1, total=2)
    return "Two."


@tool(requires_approval=True)
def pay(cents: int) -> str:
    return "Paid."


@tool
def ask() -> str:
    raise Suspend("question", "Which?")


@pytest.fixture
def talk(monkeypatch, capsys, anyio_backend):
    def run(typed, *turns):
        clerk = Agent(ScriptedModel(PAY, "I paid."), Toolkit([pay])).as_tool("clerk")
        toolkit = Toolkit([count, pay, ask, clerk], backend=anyio_backend)
        monkeypatch.setattr(chat, "toolkit_for", lambda options, to_run: toolkit)
        monkeypatch.setattr(chat, "_model", lambda options: ScriptedModel(*turns))
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        parser = argparse.ArgumentParser()
        chat.add_options(parser)
        options = parser.parse_args(["--model", "m"], argparse.Namespace(json=False))
        options.stdout = io.StringIO()
        return chat.chat(options, print), *capsys.readouterr()

    return run


def test_it_streams_and_shows_calls(talk):
    code, out, _ = talk("go\n", ["One ", "moment.", ToolCall("count")], "Two\x1b[2K.")
    assert code == 0
    assert out.splitlines() == [
        "> go",
        "One moment.",
        "[call] count {}",
        "[progress] count: counting (1/2)",
        "[result] count: Two.",
        r"Two\x1b[2K.",
        "> ",
    ]


@pytest.mark.parametrize(("answer", "paid"), [("y\n", True), ("\n", False), ("", False)])
def test_only_a_yes_approves(talk, answer, paid):
    _, out, _ = talk(f"go\n{answer}", PAY, "Ok.")
    assert 'Run pay {"cents": 5}? [y/N]' in out
    assert ("Paid." in out, "denied" in out) == (paid, not paid)


def test_questions_and_sub_agents_are_settled_at_the_prompt(talk):
    _, out, _ = talk("go\nBlue.\ny\n", ToolCall("ask"), ToolCall("clerk", {"task": "Pay."}), "Ok.")
    assert "[result] ask: Blue." in out and "[result] clerk: I paid." in out


def test_it_goes_on_after_an_error(talk):
    code, out, err = talk("a\nb\n", ConnectionError("cut"), "Back.")
    assert (code, err) == (1, "tool4py: ConnectionError: cut\n") and "Back." in out


def test_the_key_comes_from_the_named_variable(monkeypatch):
    monkeypatch.setattr("tool4py.agent.OpenAIChat", lambda name, base_url, api_key: api_key)
    options = argparse.Namespace(api="openai", model="m", base_url=None, key_env="MY_KEY")
    monkeypatch.setenv("MY_KEY", "k")
    assert chat._model(options) == "k"
    monkeypatch.delenv("MY_KEY")
    with pytest.raises(chat.UsageError, match="--key-env"):
        chat._model(options)


def test_an_incomplete_reply_is_shown_as_such(talk):
    cut = Completion(messages=[], text="The fir", calls=[], usage=Usage(), stop_reason="length")
    _, out, _ = talk("a\nb\n", cut, "<tool_call>pay")
    assert "The fir\n[the reply is incomplete; stop reason: length]\n" in out
    assert "<tool_call>pay\n[the reply is incomplete]\n" in out
