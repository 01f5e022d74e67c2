"""Each version of the saved session.

The files in fixtures/ stand for what users have stored, and are never regenerated or edited. If
one fails, mend the reader. A new version gets new files beside them.

Each of version 1 has a finished exchange, then a batch of three calls: a picture, a refusal, and a
payment that waits for approval. The one of version 2 went on while a payment waited, and has a
typed answer.
"""

import base64
import json
from pathlib import Path

import attrs
import pytest

from tool4py import Image, Skill, ToolCall, Toolkit, tool
from tool4py.agent import Agent, Anthropic, OpenAIChat, OpenAIResponses, Usage
from tool4py.testing import ScriptedModel

FIXTURES = Path(__file__).with_name("fixtures")
MODELS = {"openai": OpenAIChat, "openai-responses": OpenAIResponses, "anthropic": Anthropic}
PICTURE = b"\x89PNG\r\n\x1a\nstamp"


@tool
def stamp(city: str) -> list:
    """Draw a stamp."""
    return [f"A stamp of {city}.", Image(PICTURE, "image/png")]


@tool(requires_approval=True)
def pay(cents: int) -> str:
    """Pay for it."""
    return f"Paid {cents}."


def agent(dialect, url):
    toolkit = Toolkit([pay])
    toolkit.add(Skill("post", "Starts inactive.", [stamp]), active=False)
    toolkit.add_group("news", "Starts active.")
    return Agent(MODELS[dialect]("m", base_url=url, stream=False), toolkit)


def turn(dialect, text, *calls):
    """A provider's whole reply. Each call is an id, a name and arguments."""
    if dialect == "anthropic":
        uses = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in calls]
        return {"content": [{"type": "text", "text": text}, *uses]}
    functions = {i: {"name": n, "arguments": json.dumps(a)} for i, n, a in calls}
    if dialect == "openai":
        uses = [{"type": "function", "id": i, "function": f} for i, f in functions.items()]
        return {"choices": [{"message": {"content": text, "tool_calls": uses}}]}
    uses = [{"type": "function_call", "call_id": i, **f} for i, f in functions.items()]
    content = [{"type": "output_text", "text": text}]
    return {"output": [{"type": "message", "role": "assistant", "content": content}, *uses]}


def read(dialect):
    return (FIXTURES / f"session-1-{dialect}.json").read_text("utf-8")


@pytest.mark.parametrize("dialect", MODELS)
def test_a_format_1_session_is_restored_whole(dialect, provider):
    saved = json.loads(read(dialect))
    session = agent(dialect, provider.url).restore(read(dialect))
    assert session.messages == saved["messages"]
    assert session.usage == Usage(input_tokens=60, output_tokens=14)
    assert session.toolkit.active == ("post",)
    [waiting] = session.pending
    assert waiting.ticket == saved["results"][2]["waiting"]["ticket"]
    assert (waiting.kind, waiting.data) == ("approval", {"cents": 5})
    assert (waiting.call.name, waiting.call.id) == ("pay", "c3")
    again = json.loads(session.dump())
    upgraded = saved | {"version": 2, "usage": saved["usage"] | {"cached_tokens": 0}}
    assert {name: again[name] for name in saved} == upgraded
    assert again["inactive"] == ["news"]


@pytest.mark.parametrize(
    ("dialect", "key"),
    [
        ("openai", "211099c06c0e10f589c1b274cce71c0e6fe95edf66fbef7fa690bb49d3844f0c"),
        ("openai-responses", "f61378587ce71827f8e4eed3bf4b8323ad7c48c5745b0eddf8c27f3f3568d42d"),
        ("anthropic", "019162b1b100e47b367ba7753534f91b3e59abddec8c384849102a9bdc928dc4"),
    ],
)
def test_a_format_1_session_resumes_with_the_same_keys(dialect, key, provider):
    saved, clerk = json.loads(read(dialect)), agent(dialect, provider.url)
    # The ticket is in a store, whose format has fixtures of its own, so a new one stands in.
    ticket = clerk.toolkit.sync.call("pay", {"cents": 5}).suspension.ticket
    session = clerk.restore(read(dialect).replace(saved["results"][2]["waiting"]["ticket"], ticket))
    reply = session.sync.resume()
    assert (reply.status, reply.text) == ("suspended", "One moment.")

    session.toolkit.sync.approve(ticket)
    provider.reply(turn(dialect, "One more.", ("c4", "stamp", {"city": "Oslo"})))
    provider.reply(turn(dialect, "Posted."))
    events = []
    reply = session.sync.resume(on_event=events.append)
    assert (reply.status, reply.text) == ("done", "Posted.")

    sent = provider.bodies[0]["input" if dialect == "openai-responses" else "messages"]
    sent = [message for message in sent if message.get("role") != "system"]
    before = saved["messages"] + saved["asking"]
    assert sent[: len(before)] == before
    answers = json.dumps(sent[len(before) :], ensure_ascii=False)
    picture = base64.b64encode(PICTURE).decode()
    for part in ("c1", "A stamp of 北京.", picture, "c2", "invalid_arguments", "c3", "Paid 5."):
        assert part in answers
    # With another key, a copy would repeat what a copy under an earlier release has done.
    assert [event.call.key for event in events if event.kind == "tool_start"] == [key]


@attrs.frozen
class Receipt:
    paid: bool


def test_a_format_2_session_is_restored_whole_and_goes_on():
    text = (FIXTURES / "session-2-openai.json").read_text("utf-8")
    model = ScriptedModel(ToolCall("final_answer", {"paid": True}))
    clerk = attrs.evolve(agent("openai", "http://127.0.0.1"), model=model, on_suspend="continue")
    assert json.loads(clerk.restore(text).dump()) == json.loads(text)

    ticket = clerk.toolkit.sync.call("pay", {"cents": 5}).suspension.ticket
    session = clerk.restore(text.replace(clerk.restore(text).pending[0].ticket, ticket))
    assert session.toolkit.active == ("post",)
    assert session.usage == Usage(input_tokens=30, output_tokens=7, cached_tokens=20)
    reply = session.sync.resume(output=Receipt)
    assert (reply.status, reply.stop_reason, reply.output) == ("done", "tool_calls", Receipt(False))
    assert model.requests == []

    session.toolkit.sync.approve(ticket)
    assert session.sync.resume().output == Receipt(True)
    assert model.requests[0].messages[-1]["content"] == "Paid 5."


@pytest.mark.parametrize("dialect", MODELS)
def test_a_format_1_session_leaves_locked_groups_to_the_fork(dialect, provider):
    clerk = agent(dialect, provider.url)
    fork = clerk.toolkit.fork()
    fork.add_group("post", "Now locked.", active=False, locked=True, replace=True)
    fork.add_group("admin", "Given since.", locked=True)
    assert clerk.restore(read(dialect), toolkit=fork).toolkit.active == ("admin",)
