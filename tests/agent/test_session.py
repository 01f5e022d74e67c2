import anyio
import attrs
import pytest

from tool4py import (
    Audio,
    DefinitionError,
    Emitter,
    File,
    Image,
    Skill,
    Suspend,
    Text,
    TicketError,
    ToolCall,
    Toolkit,
    injected,
    tool,
)
from tool4py.agent import Agent, Usage
from tool4py.testing import ScriptedModel

pytestmark = pytest.mark.anyio

ADD = ToolCall("add", {"a": 2, "b": 3})
PAY = ToolCall("pay", {"cents": 5})


@tool
def add(a: int, b: int, progress: Emitter = injected()) -> int:
    progress.emit("adding")
    return a + b


@tool(requires_approval=True)
def pay(cents: int, paid: list = injected()) -> str:
    paid.append(cents)
    return "Paid."


class Metered(ScriptedModel):
    async def complete(self, *request):
        completion = await super().complete(*request)
        return attrs.evolve(completion, usage=Usage(input_tokens=10, output_tokens=1))


def start(*turns, tools=(add, pay), paid=None, **settings):
    model = Metered(*turns)
    agent = Agent(model, Toolkit(tools, max_output=1000), **settings)
    return agent.session(context=[[] if paid is None else paid]), model


def answers(messages):
    asked = [call["id"] for m in messages for call in m.get("tool_calls", [])]
    assert asked == [m["tool_call_id"] for m in messages if m["role"] == "tool"]
    return [m["content"] for m in messages if m["role"] == "tool"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_call_is_run_and_the_model_answers(is_async):
    session, model = start(["Let me see.", ADD], "5.", instructions="Be brief.")
    events = []

    async def keep(event):
        await anyio.lowlevel.checkpoint()
        events.append(event)

    reply = await session.send("2+3?", on_event=keep if is_async else events.append)
    assert (reply.text, reply.status, reply.pending, reply.usage) == (
        "5.",
        "done",
        [],
        Usage(input_tokens=20, output_tokens=2),
    )
    assert [e.kind for e in events] == ["text", "tool_start", "progress", "result", "text"]
    assert answers(model.requests[1].messages) == ["5"]
    assert model.requests[0].instructions == "Be brief."
    assert (await session.resume()).text == "5." and len(model.requests) == 2


async def test_the_blocking_api_sends_images():
    session, _ = start("A cat.")
    assert session.sync.send("What?", images=[Image(b"x")]).text == "A cat."
    assert [part["type"] for part in session.messages[0]["content"]] == ["text", "image_url"]
    for wrong in ({"text": " "}, {"text": "x", "images": ["cat.png"]}):
        with pytest.raises(DefinitionError):
            await session.send(**wrong)


async def test_max_steps_answers_the_last_calls_and_can_go_on():
    session, _ = start(ADD, ADD, "Done.", max_steps=2)
    assert (await session.send("go")).status == "max_steps"
    assert answers(session.messages) == ["5", "5"]
    assert (await session.resume()).usage == Usage(
        input_tokens=10, output_tokens=1
    ) and session.usage == Usage(input_tokens=30, output_tokens=3)


async def test_groups_belong_to_the_session():
    toolkit = Toolkit(meta_tools=True)
    toolkit.add(Skill("math", "Sums.", tools=[add]), active=False)
    model = ScriptedModel(ToolCall("reset_equipped_tools", {"to_activate": ["math"]}), "Ready.")
    session = Agent(model, toolkit).session()
    await session.send("go")
    listed = [[each["function"]["name"] for each in request.tools] for request in model.requests]
    assert ["add" in names for names in listed] == [False, True]
    assert (session.toolkit.active, toolkit.active) == (("math",), ())


async def test_resume_and_send_settle_nothing():
    paid = []
    session, model = start([ADD, PAY, PAY], "Done.", paid=paid)
    first, second = (await session.send("go")).pending
    assert (await session.resume()).pending == [first, second]
    with pytest.raises(DefinitionError, match="suspended on pay, pay"):
        await session.send("hello?")
    assert (paid, len(model.requests), len(session.messages)) == ([], 1, 1)
    await session.toolkit.deny(second.ticket, "Once is enough.")
    assert (await session.resume()).pending == [first]
    await session.toolkit.approve(first.ticket)
    assert (await session.send("thanks")).status == "done"
    assert answers(session.messages)[:2] == ["5", "Paid."] and paid == [5]
    assert "Once is enough." in answers(session.messages)[2]


async def test_an_approved_call_may_suspend_again():
    @tool(requires_approval=True)
    def ask() -> str:
        raise Suspend("question", "Which?")

    session, _ = start(ToolCall("ask"), "Done.", tools=[ask])
    [waiting] = (await session.send("go")).pending
    await session.toolkit.approve(waiting.ticket)
    [waiting] = (await session.resume()).pending
    assert (waiting.kind, waiting.data) == ("question", "Which?")
    await session.toolkit.resume(waiting.ticket, "Blue.")
    await session.resume()
    assert answers(session.messages) == ["Blue."]


async def test_reading_a_ticket_changes_nothing():
    paid = []
    toolkit = Toolkit([pay], context=[paid])
    waiting = await toolkit.call("pay", {"cents": 5})
    ticket = waiting.suspension.ticket
    assert toolkit.sync.result(ticket).status == "suspended" and paid == []
    assert await toolkit.approve(ticket) == await toolkit.result(ticket)
    with pytest.raises(TicketError):
        await toolkit.fork(scope="other").result(ticket)


@pytest.mark.parametrize("native", [False, True])
async def test_a_cancel_keeps_what_finished(native, anyio_backend):
    if native and anyio_backend != "asyncio":
        return
    started = anyio.Event()

    @tool
    def long() -> str:
        return "x" * 5000

    @tool(parallel=False)
    async def hang() -> None:
        started.set()
        await anyio.sleep_forever()

    calls = [ADD, ToolCall("long"), ToolCall("hang"), ADD]
    session, _ = start(calls, "Sorry.", tools=[add, long, hang])
    if native:
        import asyncio

        task = asyncio.create_task(session.send("go"))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])
    else:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(session.send, "go")
            await started.wait()
            with pytest.raises(DefinitionError, match="running"):
                await session.send("me too")
            tasks.cancel_scope.cancel()
    added, cut, hung, never = answers(session.messages)
    assert added == "5" and len(cut) <= 1000
    assert "may have happened" in hung and "did not run" in never
    assert (await session.send("stop")).text == "Sorry."


async def test_a_failed_request_can_be_resumed():
    session, _ = start(ADD, ConnectionError("cut"), "5.")
    with pytest.raises(ConnectionError):
        await session.send("go")
    assert (await session.resume()).text == "5." and answers(session.messages) == ["5"]


@pytest.mark.parametrize("kind", ["tool_start", "progress", "result"])
async def test_a_failing_callback_costs_no_result(kind):
    def fail(event):
        if event.kind == kind:
            raise LookupError

    session, _ = start(ADD)
    with pytest.raises(LookupError):
        await session.send("go", on_event=fail)
    [answer] = answers(session.messages)
    assert "did not run" in answer if kind == "tool_start" else answer == "5"


async def test_missing_context_leaves_a_whole_history():
    session = Agent(ScriptedModel([ADD, PAY]), Toolkit([add, pay])).session()
    with pytest.raises(DefinitionError):
        await session.send("go")
    assert ["did not run" in answer for answer in answers(session.messages)] == [True, True]


async def test_attachments_follow_the_text_in_order():
    session, _ = start("Ok.")
    blocks = [File(b"%PDF", "application/pdf", "a.pdf"), Text("And:"), Audio(b"RIFF")]
    await session.send("Read.", attachments=iter(blocks), images=[Image(b"x")])
    parts = session.messages[0]["content"]
    assert [part["type"] for part in parts] == ["text", "image_url", "file", "text", "input_audio"]
    assert (parts[2]["file"]["filename"], parts[4]["input_audio"]["format"]) == ("a.pdf", "wav")


@pytest.mark.parametrize("attachments", [["a.pdf"], File(b"x"), [Text(" ")]])
async def test_wrong_attachments_are_refused(attachments):
    with pytest.raises(DefinitionError, match="attachment"):
        await start()[0].send("", attachments=attachments)


async def test_an_attachment_that_the_model_refuses_changes_nothing():
    def refuse(content):
        raise DefinitionError("no sound")

    session, model = start("Hi.")
    await session.send("Hi")
    before, model.user_message = session.dump(), refuse
    with pytest.raises(DefinitionError, match="no sound"):
        await session.send("Listen.", attachments=[Audio(b"x")], output=int)
    assert session.dump() == before
