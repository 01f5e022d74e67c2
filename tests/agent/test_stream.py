import asyncio
import contextlib
import json

import anyio
import pytest

from tool4py import DefinitionError, Emitter, Text, ToolCall, Toolkit, injected, param, tool
from tool4py.agent import Agent, Completion, OpenAIChat, Usage
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio

KEY = "sk-very-secret-key"
MAIL, PAY = ToolCall("mail", {"to": "bo"}), ToolCall("pay")
KINDS = ["text", "usage", "tool_start", "progress", "result", "text", "usage"]


@tool
async def mail(
    to: str, key: str = param(secret=True), log: list = injected(), progress: Emitter = injected()
) -> str:
    log.append(to)
    progress.emit(f"Using {key}", total=float("inf"))
    return f"Sent with {key}."


@tool(requires_approval=True)
def pay() -> str:
    return "Paid."


def start(*turns):
    log, model = [], ScriptedModel(*turns)
    toolkit = Toolkit([pay], context=[log])
    toolkit.add(mail, presets={"key": KEY})
    return Agent(model, toolkit).session(), model, log


async def test_the_events_come_in_order_and_then_the_reply():
    usage = Usage(input_tokens=9, output_tokens=2, cached_tokens=4)
    first = Completion(messages=[], text="Wait.", calls=[MAIL], usage=usage)
    session, _, _ = start(first, Completion(messages=[], text="Sent.", calls=[], usage=usage))
    also = []
    async with session.stream("go", on_event=also.append) as events:
        with pytest.raises(DefinitionError, match="no reply"):
            _ = events.reply
        seen = [event async for event in events]
    assert [event.kind for event in seen] == KINDS and seen[1].usage == usage
    assert also == [event for event in seen if event.kind != "usage"]
    assert (events.reply.text, events.reply.usage.cached_tokens) == ("Sent.", 8)


async def test_it_takes_what_send_takes():
    session, _, _ = start(ToolCall("final_answer", {"value": 3}))
    async with session.stream(attachments=[Text("1 + 2")], output=int) as events:
        assert [event.kind async for event in events] == ["usage", "tool_start", "result"]
    assert (events.reply.output, session.messages[0]["content"]) == (3, "1 + 2")
    with pytest.raises(DefinitionError, match="needs text"):
        session.stream("")


async def test_the_session_waits_for_the_reader():
    session, model, log = start(MAIL, "Sent.")
    async with session.stream("go") as events:
        async for event in events:
            await anyio.wait_all_tasks_blocked()
            if event.kind == "tool_start":
                assert log == []
            if event.kind == "result":
                assert len(model.requests) == 1
    assert log == ["bo"]


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("count", range(len(KINDS) + 1))
async def test_leaving_at_any_event_leaves_a_session_that_resumes(count, keyed):
    session, _, log = start(["Wait.", MAIL], "Sent.", "Sent.")
    if keyed:
        session.dump()
    with anyio.fail_after(10):
        async with session.stream("go") as events:
            for _ in range(count):
                await anext(events)
    assert log == (["bo"] if count > 3 else [])
    assert (await session.resume()).text == "Sent."
    assert log == ([] if count in (1, 2, 3) else ["bo"])
    asked = [call["id"] for m in session.messages for call in m.get("tool_calls", [])]
    assert asked == [m["tool_call_id"] for m in session.messages if m["role"] == "tool"]
    assert [m["content"] for m in session.messages if m["role"] == "user"] == ["go"]


async def test_leaving_releases_every_parallel_call():
    session, _, _ = start([MAIL] * 5, "Sent.")
    session.dump()
    async with session.stream("go") as events:
        async for event in events:
            if event.kind == "result":
                await anyio.wait_all_tasks_blocked()
                break
    assert (await session.resume()).status == "done"


async def test_leaving_closes_a_real_request(provider):
    provider.reply([{"choices": [{"index": 0, "delta": {"content": "Hm"}}]}], then="stall")
    provider.reply([{"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}])
    session = Agent(OpenAIChat("m", base_url=provider.url), Toolkit()).session()
    async with session.stream("go") as events:
        assert (await anext(events)).text == "Hm"
    assert (await session.resume()).text == "Hi."


async def test_errors_come_out_as_themselves():
    session, _, _ = start(ConnectionError("cut"), "Hi.", "Hi.")
    with pytest.raises(ConnectionError):
        async with session.stream("go") as events:
            await anext(events)
    with pytest.raises(LookupError):
        async with session.stream() as events:
            await anext(events)
            raise LookupError
    with pytest.raises(DefinitionError, match="running"):
        async with session.stream(), session.stream():
            pass
    assert (await session.resume()).text == "Hi."


async def test_a_cancellation_from_outside_passes_through(anyio_backend):
    session, _, _ = start("Hi.", "Hi.", "Hi.")
    reading = anyio.Event()

    async def read():
        async with session.stream() as events:
            await anext(events)
            reading.set()
            await anyio.sleep_forever()

    async with session.stream("go"):
        pass
    with anyio.move_on_after(0.05) as scope:
        await read()
    assert scope.cancelled_caught
    if anyio_backend == "asyncio":
        reading = anyio.Event()
        task = asyncio.create_task(read())
        await reading.wait()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
    assert (await session.resume()).text == "Hi."


async def test_a_suspended_session_streams_on_with_no_message():
    session, _, _ = start([PAY, PAY], "Done.")
    first, second = (await session.send("go")).pending
    await session.toolkit.approve(first.ticket)
    with pytest.raises(DefinitionError, match="suspended"):
        async with session.stream("hello?"):
            pytest.fail("the message was accepted")
    await session.toolkit.approve(second.ticket)
    async with session.stream() as events:
        assert [event.kind async for event in events] == ["result", "text", "usage"]
    assert events.reply.text == "Done."


async def test_an_events_dict_is_strict_json_with_no_secret_ticket_or_key():
    calls = [ToolCall("mail", json.dumps({"to": KEY}), "c1"), ToolCall("mail", '{"to": NaN}'), PAY]
    session, _, _ = start([f"Is it {KEY}?", *calls, ToolCall("mail", {"to": float("nan")})])
    session.dump()
    async with session.stream("go") as events:
        seen = [event async for event in events]
    written = [event.to_dict() for event in seen]
    text = json.dumps(written, allow_nan=False)
    assert all(x not in text for x in (KEY, session.pending[0].ticket, seen[2].call.key))
    call = {"id": "c1", "name": "mail", "arguments": {"to": "[redacted]"}}
    result = {"status": "ok", "text": "Sent with [redacted].", "error": None, "waits_for": None}
    progress = {"message": "Using [redacted]", "done": None, "total": None}
    assert written[:3] == [
        {"kind": "text", "text": "Is it [redacted]?"},
        {"kind": "usage", "usage": {"input_tokens": 0, "output_tokens": 0, "cached_tokens": 0}},
        {"kind": "tool_start", "call": call},
    ]
    assert {"kind": "progress", "call": call, "progress": progress} in written
    assert {"kind": "result", "call": call, "result": result} in written
    assert '"waits_for": "approval"' in text


@pytest.mark.parametrize("fails", [False, True])
async def test_a_web_response_whose_client_leaves_ends_cleanly(fails):
    from starlette.requests import ClientDisconnect
    from starlette.responses import StreamingResponse

    session, _, _ = start("Hi.", "Hi again.")
    left, saved = anyio.Event(), []

    async def lines():
        try:
            async with session.stream("go") as events:
                async for event in events:
                    yield json.dumps(event.to_dict())
        finally:
            saved.append(session.dump())

    async def send(message):
        if message.get("body"):
            left.set()
            if fails:
                raise OSError
            await anyio.sleep_forever()

    async def receive():
        await left.wait()
        return {"type": "http.disconnect"}

    body, scope = lines(), {"type": "http", "asgi": {"spec_version": "2.4" if fails else "2.3"}}
    with contextlib.suppress(ClientDisconnect):
        await StreamingResponse(body)(scope, receive, send)

    async def close():
        await body.aclose()

    async with anyio.create_task_group() as finalizer:
        finalizer.start_soon(close)
    assert len(saved) == 1 and (await session.resume()).text == "Hi again."
