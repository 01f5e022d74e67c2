"""The three models on a real server that speaks all three APIs, such as Ollama.

TOOL4PY_LIVE_URL is the server's root, and TOOL4PY_LIVE_MODEL the model's name.
"""

import os

import pytest

from tool4py import Toolkit, ToolParam, tool
from tool4py.agent import Agent, Anthropic, OpenAIChat, OpenAIResponses

URL = os.environ.get("TOOL4PY_LIVE_URL", "").rstrip("/").removesuffix("/v1")
MODEL = os.environ.get("TOOL4PY_LIVE_MODEL", "smollm2")
TRIES = 5

pytestmark = [
    pytest.mark.extended,
    pytest.mark.skipif(not URL, reason="TOOL4PY_LIVE_URL does not name a server"),
    pytest.mark.timeout(1800),
]


@tool
def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"It is sunny in {city}, 21 degrees."


each_api = pytest.mark.parametrize(
    ("cls", "path", "limit"),
    [
        (OpenAIChat, "/v1", "max_tokens"),
        (OpenAIResponses, "/v1", "max_output_tokens"),
        (Anthropic, "", "max_tokens"),
    ],
)


@each_api
def test_a_live_model_calls_a_tool_and_answers(cls, path, limit):
    model = cls(MODEL, base_url=URL + path, **{limit: 200})
    agent = Agent(model, Toolkit([get_weather]), max_steps=3)
    events, replies = [], []

    async def note(event):
        events.append(event)

    # A small model may not call the tool, or never stop. A refused request fails at once.
    for _ in range(TRIES):
        events.clear()
        reply = agent.session().sync.send("What is the weather in Paris?", on_event=note)
        replies.append(reply)
        ran = any(event.kind == "result" and event.result.ok for event in events)
        if ran and reply.status == "done" and reply.text.strip():
            break
    else:
        pytest.fail(f"no call followed by an answer in {replies}")

    kinds = [event.kind for event in events]
    assert kinds.index("tool_start") < kinds.index("result")
    assert "text" in kinds[kinds.index("result") :]
    assert reply.usage.input_tokens > 0 and reply.usage.output_tokens > 0


class Weather(ToolParam):
    city: str
    degrees: int


@each_api
def test_a_live_model_gives_a_typed_answer(cls, path, limit):
    agent = Agent(cls(MODEL, base_url=URL + path, **{limit: 200}), Toolkit(), max_steps=4)
    replies = (
        agent.session().sync.send("It is 21 degrees in Paris. Report that.", output=Weather)
        for _ in range(TRIES)
    )
    outputs = (reply.output for reply in replies if reply.status == "done")
    assert next(outputs, None) == Weather(city="Paris", degrees=21)
