"""A call that skips the idle stages ends as one that goes through them all."""

import anyio
import attrs
import pytest

from tool4py import Image, Suspend, ToolCall, ToolError, Toolkit, WithArtifact, param, tool
from tool4py._toolkit.pipeline import driver

pytestmark = pytest.mark.anyio

SECRET = "sk-0123456789"


async def letters():
    yield "a"


def fail(error):
    raise error


ENDINGS = {
    "text": lambda: "ok",
    "nothing": lambda: None,
    "secret": lambda: {"key": SECRET},
    "long": lambda: "x" * 40_000,
    "media": lambda: ["A chart", Image(b"png")],
    "artifact": lambda: WithArtifact(1, [SECRET]),
    "generator": letters,
    "unwritable": object,
    "refusal": lambda: fail(ToolError(SECRET, code="no")),
    "crash": lambda: 1 / 0,
    "exit": lambda: fail(SystemExit(1)),
    "group": lambda: fail(ExceptionGroup("", [ToolError("No.")])),
    "question": lambda: fail(Suspend("question", SECRET)),
    "unwritable question": lambda: fail(Suspend("question", object())),
}


@tool
async def act(ending: str = "text", count: int = 0, key: str = param(secret=True)) -> object:
    return ENDINGS[ending]()


async def test_every_ending_and_every_fault_in_the_arguments_gives_the_same(monkeypatch):
    async def results():
        toolkit = Toolkit(max_arguments=100)
        toolkit.add(act, presets={"key": SECRET})
        faulty = [None, "", "{", {"count": "1"}, {"count": []}, {"key": "a"}, {"ending": "x" * 99}]
        sent = [*({"ending": name} for name in ENDINGS), *faulty]
        calls = [*(ToolCall("act", each) for each in sent), ToolCall("act", {}, truncated=True)]
        return [
            attrs.evolve(r, suspension=r.suspension and (r.suspension.kind, r.suspension.data))
            for r in await toolkit.call_many(calls)
        ]

    with monkeypatch.context() as patch:
        patch.setattr(driver, "execute", None)
        assert (await results())[0].text == "ok"
    plain = await results()
    monkeypatch.setattr(driver, "_is_plain", lambda run: False)
    assert plain == await results()


@pytest.mark.parametrize(
    ("setting", "value", "code"),
    [
        ("requires_approval", True, None),
        ("needs_approval", bool, None),
        ("timeout", 0.001, "timeout"),
    ],
)
async def test_a_setting_that_is_changed_between_calls_applies(setting, value, code):
    @tool
    async def rest(seconds: float) -> None:
        await anyio.sleep(seconds)

    toolkit = Toolkit([rest])
    assert (await toolkit.call("rest", {"seconds": 0})).ok
    setattr(rest, setting, value)
    result = await toolkit.call("rest", {"seconds": 3600})
    assert (result.ok, result.error and result.error.code) == (False, code)
