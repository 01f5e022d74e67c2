"""What is particular to LangChain and LangGraph."""

import asyncio
import base64
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

import anyio
import pytest

pytest.importorskip("langchain")

import pydantic
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core import tools as lc
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from tests.adapters.drivers.langchain import ScriptedModel
from tests.adapters.drivers.langgraph import build_graph
from tests.adapters.scenario import Refund, User, paid, refunds
from tool4py import (
    DefinitionError,
    File,
    Hook,
    Image,
    Text,
    TicketQueue,
    ToolError,
    Toolkit,
    injected,
    tool,
)
from tool4py.adapters.langchain import Middleware, from_langchain
from tool4py.extend import declare_secrets

pytestmark = pytest.mark.extended

HELLO = {"messages": [("user", "Hello.")]}
APPROVE, REJECT = {"type": "approve"}, {"type": "reject"}


class Run:
    """One conversation, in one of the four ways to run a graph."""

    def __init__(self, kind, toolkit, script, *, tools=(), saver=True, model=ScriptedModel, **more):
        self.is_async, self.model = "blocking" not in kind, model(script=script, **more)
        middleware, saver = Middleware(toolkit), InMemorySaver() if saver else None
        self.config = {"configurable": {"thread_id": "one"}} if saver else {}
        if "agent" in kind:
            self.graph = create_agent(
                self.model, tools, middleware=[middleware], checkpointer=saver
            )
        else:
            self.graph = build_graph(self.model, middleware, saver, tools)

    def send(self, given=HELLO, **options):
        """Run the graph, and return its interrupts."""
        if self.is_async:
            state = asyncio.run(self.graph.ainvoke(given, self.config, **options))
        else:
            state = self.graph.invoke(given, self.config, **options)
        self.results = {m.tool_call_id: m for m in state["messages"] if isinstance(m, ToolMessage)}
        return state.get("__interrupt__", [])

    def resume(self, value, **options):
        return self.send(Command(resume=value), **options)


@pytest.fixture(params=["agent", "agent_blocking", "node", "node_blocking"])
def kind(request):
    return request.param


@pytest.fixture
def toolkit(tmp_path):
    return Toolkit([Refund(tmp_path)])


def ids(pauses):
    return {each.value["args"]["cents"]: each.id for each in pauses}


def test_the_sample_runs():
    sample = Path(__file__).parents[2] / "samples/frameworks/with_langchain.py"
    done = subprocess.run([sys.executable, sample], capture_output=True, text=True, check=True)
    assert done.stdout == "Waiting for approval: refund {'cents': 500}\nRefunded 500.\n"


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_answers_that_come_one_at_a_time_reach_their_own_calls(kind, toolkit, tmp_path, durability):
    run = Run(kind, toolkit, [refunds(500, 700, 900)])
    first = ids(run.send(durability=durability))
    with pytest.raises(RuntimeError, match="multiple pending interrupts"):
        run.resume(APPROVE)
    assert set(ids(run.resume({first[700]: APPROVE}, durability=durability))) == {500, 900}
    assert set(ids(run.resume({first[700]: APPROVE}, durability=durability))) == {500, 900}
    assert set(ids(run.resume({first[500]: APPROVE}, durability=durability))) == {900}
    assert not run.resume(REJECT, durability=durability)
    assert paid(tmp_path) == [500, 700]
    assert run.results["call_900"].status == "error"


def test_calls_that_wait_for_a_thread_are_all_asked_about(kind, toolkit, tmp_path):
    run = Run(kind, toolkit, [refunds(500, 50, 900)])
    run.config["max_concurrency"] = 1
    pauses = run.send()
    while pauses:
        pauses = run.resume({id: APPROVE if n == 500 else REJECT for n, id in ids(pauses).items()})
    assert paid(tmp_path) == [50, 500] and toolkit.sync.pending() == []


def test_an_answer_that_is_not_understood_pauses_again(kind, toolkit, tmp_path):
    run = Run(kind, toolkit, [refunds(500)])
    [pause] = run.send()
    assert pause.value["action_requests"][0]["args"] == {"cents": 500}
    assert pause.value["review_configs"][0]["allowed_decisions"] == ["approve", "edit", "reject"]
    for value in [
        True,
        "approve",
        [APPROVE],
        {"type": "approve", "args": {"cents": 1}},
        {"type": "approve", "by": 7},
        {"type": "edit", "edited_action": {"name": "other", "args": {"cents": 1}}},
        {"type": "edit", "edited_action": {"args": None}},
        {"type": "respond", "message": "Yes."},
        {"decisions": [APPROVE, REJECT]},
    ]:
        [pause] = run.resume(value)
        assert pause.value["problem"] and paid(tmp_path) == []
    assert not run.resume({"decisions": [{**APPROVE, "by": "bo"}]})
    [ticket] = TicketQueue(toolkit).sync.list(state=None)
    assert (ticket.decided_by, paid(tmp_path)) == ("bo", [500])


def test_a_postponed_approval_is_not_replayed(kind, tmp_path):
    class Limit(Hook):
        is_reached = False

        def before_call(self, call, params):
            if self.is_reached:
                raise ToolError("Too many refunds.", retryable=True)

    run = Run(kind, Toolkit([Refund(tmp_path)], hooks=[limit := Limit()]), [refunds(500)])
    run.send()
    limit.is_reached = True
    assert run.resume(APPROVE)
    limit.is_reached = False
    assert run.send(None)
    assert not run.resume(REJECT) and paid(tmp_path) == []


def test_a_run_goes_on_after_a_decision_in_the_inbox(kind, toolkit, tmp_path):
    run = Run(kind, toolkit, [refunds(50, 500)])
    [pause] = run.send()
    toolkit.sync.approve(pause.value["ticket"])
    assert not run.send(None) and paid(tmp_path) == [50, 500]


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_an_answer_in_a_subgraph_is_not_given_to_the_next_pause(
    kind, toolkit, tmp_path, durability
):
    run = Run(kind, toolkit, [refunds(500), refunds(900)], saver=False)
    parent = StateGraph(MessagesState).add_node("inner", run.graph).add_edge(START, "inner")
    run.graph, run.config = parent.compile(InMemorySaver()), {"configurable": {"thread_id": "a"}}
    run.send(durability=durability)
    assert set(ids(run.resume(APPROVE, durability=durability))) == {900}
    assert set(ids(run.send(None, durability=durability))) == {900}
    assert not run.resume(REJECT) and paid(tmp_path) == [500]


def test_editing_the_state_of_a_paused_run_repeats_nothing(kind, toolkit, tmp_path):
    run = Run(kind, toolkit, [refunds(50, 500)])
    run.send()
    response = run.graph.get_state(run.config).values["messages"][1]
    run.graph.update_state(run.config, {"messages": [response]}, as_node="model")
    assert run.send(None) and not run.resume(APPROVE)
    assert paid(tmp_path) == [50, 500] and toolkit.sync.pending() == []


@pytest.mark.parametrize("how", ["by_id", "without_id", "no_answer", "after_payment"])
def test_a_call_that_is_edited_in_the_state_does_not_run(kind, toolkit, tmp_path, how):
    run = Run(kind, toolkit, [refunds(900)])
    [pause] = run.send()
    state = run.graph.get_state(run.config)
    if how == "after_payment":
        run.resume(APPROVE)
    response = state.values["messages"][1]
    response.tool_calls[0]["args"] = {"cents": 500}
    run.config = run.graph.update_state(state.config, {"messages": [response]}, as_node="model")
    answer = APPROVE if how == "without_id" else {pause.id: APPROVE}
    assert not run.send(None if how == "no_answer" else Command(resume=answer))
    assert ("key_conflict" if how == "after_payment" else "changed") in run.results["call_900"].text
    assert paid(tmp_path) == ([900] if how == "after_payment" else [])
    assert toolkit.sync.pending() == []


def test_a_message_that_comes_with_a_resume_leaves_the_calls_their_keys(toolkit, tmp_path):
    run = Run("agent", toolkit, [refunds(50, 900)])
    [pause] = run.send()
    note = {"messages": [AIMessage("A manager has looked at this.")]}
    assert not run.send(Command(resume={pause.id: APPROVE}, update=note))
    assert paid(tmp_path) == [50, 900] and toolkit.sync.pending() == []


def test_an_approval_is_not_the_answer_to_the_tools_own_question(kind):
    @tool(requires_approval=True)
    def ask() -> str:
        """Ask the user."""
        return str(interrupt("Sure?"))

    run = Run(kind, Toolkit([ask]), [[("a", "ask", "{}")]])
    run.send()
    assert run.resume(APPROVE) and run.send(None)
    assert not run.resume("No.") and run.results["a"].text == "No."


def test_later_middleware_cannot_swallow_a_pause(toolkit, tmp_path):
    @wrap_tool_call
    def catch(request, handler):
        try:
            return handler(request)
        except Exception:
            return ToolMessage("It failed.", tool_call_id=request.tool_call["id"])

    run = Run("agent_blocking", toolkit, [refunds(500)])
    middleware = [Middleware(toolkit), catch]
    run.graph = create_agent(run.model, middleware=middleware, checkpointer=InMemorySaver())
    assert run.send() and not run.resume(APPROVE)
    assert paid(tmp_path) == [500] and toolkit.sync.pending() == []


def test_middleware_may_rewrite_a_call_differently_on_resume(toolkit, tmp_path):
    amounts = iter([500, 501])

    @wrap_tool_call
    def convert(request, handler):
        args = {"cents": next(amounts)}
        return handler(request.override(tool_call={**request.tool_call, "args": args}))

    run = Run("agent_blocking", toolkit, [refunds(900)])
    middleware = [Middleware(toolkit), convert]
    run.graph = create_agent(run.model, middleware=middleware, checkpointer=InMemorySaver())
    assert set(ids(run.send())) == {500}
    assert not run.resume(APPROVE) and paid(tmp_path) == [500]


@pytest.mark.parametrize("text", ['"sk-0123456789"', '{"a": [1.0]}'])
def test_a_call_that_is_stored_in_another_form_is_not_taken_for_an_edited_one(text):
    class Notes:
        def __init__(self):
            declare_secrets(self, "sk-0123456789")

        @tool(requires_approval=True)
        def note(self, value: Any) -> str:
            """Take a note."""
            return "Noted."

    run = Run("agent", Toolkit([Notes().note]), [[("a", "note", f'{{"value": {text}}}')]])
    assert run.send() and not run.resume(APPROVE)
    assert run.results["a"].text == "Noted."


@pytest.mark.parametrize("text", ["{'cents': 500,}", '{"cents": "500"}'])
def test_a_repaired_call_is_not_taken_for_an_edited_one(kind, toolkit, tmp_path, text):
    run = Run(kind, toolkit, [[("a", "refund", text)]])
    assert run.send() and not run.resume(APPROVE)
    assert paid(tmp_path) == [500]


@pytest.mark.parametrize("requires_approval", [False, True])
def test_a_tools_own_interrupts_get_through(kind, toolkit, tmp_path, requires_approval):
    @tool(requires_approval=requires_approval)
    def ask(item: str) -> str:
        """Ask the user."""
        return f"{interrupt('Size?')} {interrupt('Colour?')} {item}"

    toolkit.add(ask)
    run = Run(kind, toolkit, [[("a", "ask", '{"item": "hat"}'), *refunds(50, 500)]])
    edit = {"type": "edit", "edited_action": {"args": {"item": "cap"}}, "by": "bo"}
    answers = {"Size?": "large", "Colour?": "red", "ask": edit, "refund": APPROVE}
    pauses, asked = run.send(), []
    while pauses:
        value = pauses[0].value
        asked.append(value if isinstance(value, str) else value["name"])
        pauses = run.resume({pauses[0].id: answers[asked[-1]]})
        assert len(asked) == len(set(asked))
    assert run.results["a"].text.endswith("large red " + ("cap" if requires_approval else "hat"))
    assert paid(tmp_path) == [50, 500] and toolkit.sync.pending() == []


def test_two_tools_that_interrupt_never_get_each_others_answers(kind):
    @tool
    def ask(question: str) -> str:
        """Ask the user."""
        return interrupt(question)

    run = Run(kind, Toolkit([ask]), [[(id, "ask", f'{{"question": "{id}"}}') for id in "ab"]])
    if "node" in kind:
        with pytest.raises(DefinitionError, match="Send"):
            run.send()
    else:
        run.resume({each.id: each.value.upper() for each in run.send()})
        assert {id: each.text for id, each in run.results.items()} == {"a": "A", "b": "B"}


def test_other_tools_keep_working_and_keep_their_answers(kind, toolkit, tmp_path):
    @lc.tool
    def confirm() -> str:
        """Ask the user."""
        return interrupt("Sure?")

    run = Run(kind, toolkit, [[("a", "confirm", "{}"), *refunds(500)]], tools=[confirm])
    pauses = run.send()
    while pauses:
        pauses = run.resume({p.id: "Yes." if p.value == "Sure?" else REJECT for p in pauses})
    assert run.results["a"].text == "Yes." and paid(tmp_path) == []
    assert set(run.model.requests[0].tools) == {"confirm", "refund"}


def test_a_name_that_both_have_is_refused(kind, toolkit):
    with pytest.raises(DefinitionError, match="both have"):
        Run(kind, toolkit, [], tools=[lc.Tool("refund", str, "Refund.")]).send()


@pytest.mark.parametrize("order", [1, -1])
def test_other_middleware_sees_our_calls_wherever_it_is_listed(toolkit, tmp_path, order):
    @wrap_tool_call
    def halve(request, handler):
        args = {"cents": request.tool_call["args"]["cents"] // 2}
        return handler(request.override(tool_call={**request.tool_call, "args": args}))

    run = Run("agent_blocking", toolkit, [refunds(50)])
    run.graph = create_agent(run.model, middleware=[Middleware(toolkit), halve][::order])
    run.send()
    assert paid(tmp_path) == [25]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_an_answer_to_langchains_own_review_is_not_our_approval(toolkit, tmp_path, order, mode):
    review = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
    run = Run("agent_blocking", toolkit, [refunds(500)])
    middleware = [Middleware(toolkit), review][::order]
    run.graph = create_agent(run.model, middleware=middleware, checkpointer=InMemorySaver())
    run.send()
    assert run.resume(APPROVE if mode == "per_call" else {"decisions": [APPROVE]})
    assert run.send(None) and paid(tmp_path) == []
    assert not run.resume(APPROVE) and paid(tmp_path) == [500]


def test_without_a_checkpointer_a_call_that_must_wait_is_denied(kind, toolkit, tmp_path):
    run = Run(kind, toolkit, [refunds(50, 500)], saver=False)
    assert not run.send()
    assert "no checkpointer" in run.results["call_500"].text
    assert paid(tmp_path) == [50] and toolkit.sync.pending() == []


def test_runs_without_a_thread_do_not_share_keys_through_a_cached_model(kind, toolkit, tmp_path):
    run = Run(kind, toolkit, [refunds(50)], saver=False, cache=InMemoryCache())
    run.send()
    run.send()
    assert paid(tmp_path) == [50, 50]


@pytest.mark.parametrize("requires_approval", [False, True])
def test_calls_that_are_not_parallel_run_in_the_models_order(kind, requires_approval):
    written = []

    @tool(parallel=False, requires_approval=requires_approval)
    def write(n: int) -> None:
        """Write."""
        written.append(n)

    run = Run(kind, Toolkit([write]), [[(f"c{n}", "write", f'{{"n": {n}}}') for n in range(4)]])
    if pauses := run.send():
        run.resume({each.id: APPROVE for each in pauses})
    assert written == [0, 1, 2, 3]


def test_calls_with_one_id_are_separate_calls(kind, toolkit, tmp_path):
    Run(kind, toolkit, [refunds(50, 50)]).send()
    assert paid(tmp_path) == [50, 50]


def test_a_run_without_a_thread_keeps_its_groups_to_itself(kind, tmp_path):
    toolkit = Toolkit(meta_tools=True)
    toolkit.add(Refund(tmp_path), deferred=True)
    run = Run(kind, toolkit, [[("a", "search_tools", '{"query": "refund"}')]], saver=False)
    run.send()
    run.send()
    assert ["refund" in each.tools for each in run.model.requests] == [False, True, False, True]


class StreamingModel(ScriptedModel):
    def _stream(self, messages, stop=None, run_manager=None, tools=(), **settings):
        for index, (id, name, text) in enumerate(self.next_turn(messages, tools)):
            for part in [{"id": id, "name": name}, {"args": text[:5]}, {"args": text[5:]}]:
                chunk = AIMessageChunk("", tool_call_chunks=[{"index": index, **part}])
                yield ChatGenerationChunk(message=chunk)
        yield ChatGenerationChunk(message=AIMessageChunk("Done.", chunk_position="last"))


@pytest.mark.parametrize("output_version", ["v0", "v1"])
def test_streamed_arguments_are_read_as_they_were_sent(kind, toolkit, tmp_path, output_version):
    calls = [("a", "refund", "{'cents': 7,}"), ("b", "refund", '{"cents": 9'), *refunds(8)]
    run = Run(kind, toolkit, [calls], model=StreamingModel, output_version=output_version)
    options = {"stream_mode": "messages"}

    async def stream():
        return [each async for each in run.graph.astream(HELLO, run.config, **options)]

    asyncio.run(stream()) if run.is_async else list(run.graph.stream(HELLO, run.config, **options))
    assert paid(tmp_path) == [7, 8]
    assert "truncated_arguments" in run.model.requests[-1].results["b"]
    response = run.graph.get_state(run.config).values["messages"][1]
    assert "tool_call_chunk" not in str(response.content)


def test_the_runtime_and_its_context_are_injected(kind):
    @tool
    def look(
        config: int,
        user: User = injected(),
        run: Runtime = injected(),
        own: ToolRuntime = injected(),
    ) -> list:
        """Look around."""
        return [config, user.name, run.context.name, own.tool_call_id]

    run = Run(kind, Toolkit([look]), [[("a", "look", '{"config": 1}')]])
    run.send(context=User("ana"))
    assert run.results["a"].text == '[1,"ana","ana","a"]'


def test_files_that_providers_refuse_are_sent_as_text():
    @tool
    def export() -> list:
        """Export."""
        return [File(b"1,2", "text/csv", "a.csv"), File(b"\xff\0", "application/zip", "b.zip")]

    run = Run("agent", Toolkit([export]), [[("a", "export", "{}")]])
    run.send()
    assert "1,2" in run.results["a"].text and "b.zip" in run.results["a"].text


# from_langchain


def call(foreign, arguments=None):
    return Toolkit([from_langchain(foreign)]).sync.call(foreign.name, arguments)


class Order(pydantic.BaseModel):
    number: int = pydantic.Field(alias="orderNumber")

    @pydantic.field_validator("number")
    @classmethod
    def is_even(cls, number):
        if number % 2:
            raise ValueError("It must be even.")
        return number


class Older(lc.BaseTool):
    name: str = "older"
    description: str = "Shout."

    def _run(self, text: str, run_manager=None):
        return text.upper()

    async def _arun(self, text: str):
        raise NotImplementedError


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_sync_and_async_tools_run_on_either_backend(backend):
    @lc.tool
    async def nap(text: str) -> str:
        """Sleep."""
        await asyncio.sleep(0)
        return text

    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    raw = lc.StructuredTool(
        name="raw", description="Echo.", args_schema=schema, func=lambda text: text
    )
    toolkit = Toolkit(map(from_langchain, [nap, raw, Older(), lc.Tool("one", str.title, "Title.")]))

    async def main():
        results = [await toolkit.call(name, "{'text': 'hi'}") for name in ("nap", "raw", "older")]
        return [each.text for each in [*results, await toolkit.call("one", {"tool_input": "hi"})]]

    assert anyio.run(main, backend=backend) == ["hi", "hi", "HI", "Hi"]


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_converted_tool_can_still_interrupt_a_graph(kind, backend):
    @lc.tool
    async def ask() -> str:
        """Ask the user."""
        return interrupt("Sure?")

    run = Run(kind, Toolkit([from_langchain(ask)], backend=backend), [[("a", "ask", "{}")]])
    assert run.send() and not run.resume("Yes.")
    assert run.results["a"].text == "Yes."


def test_a_tools_own_validators_run_and_unknown_arguments_are_refused():
    @lc.tool(args_schema=Order)
    def find(number: int) -> int:
        """Find an order."""
        return number

    assert call(find, {"orderNumber": "2"}).text == "2"
    assert "It must be even." in call(find, {"orderNumber": 3}).text
    assert call(find, {"orderNumber": 2, "limit": 1}).error.code == "invalid_arguments"


@pytest.mark.parametrize("handled", [False, True])
def test_an_error_is_never_a_success(handled):
    @lc.tool
    def fail(how: str):
        """Fail."""
        if how == "command":
            return Command(goto="elsewhere")
        if how == "data":
            pydantic.TypeAdapter(int).validate_python("hunter2")
        raise lc.ToolException("No such order.") if how == "expected" else KeyError("hunter2")

    fail.handle_tool_error = handled
    assert call(fail, {"how": "expected"}).error.message == "No such order."
    assert call(fail, {"how": "command"}).error.code == "unsupported_result"
    for how in ("crash", "data"):
        result = call(fail, {"how": how})
        assert result.error.code == "internal_error" and "hunter2" not in result.text


def test_media_and_artifacts_are_kept():
    @lc.tool(response_format="content_and_artifact")
    def chart(id: Annotated[str, lc.InjectedToolCallId]):
        """Draw."""
        image = {"type": "image", "base64": base64.b64encode(b"png").decode()}
        return [{"type": "text", "text": "Up."}, {**image, "mime_type": "image/png"}], {"n": 1}

    result = call(chart)
    assert (result.content, result.artifact) == ([Text("Up."), Image(b"png")], {"n": 1})


@pytest.mark.parametrize(
    "hint",
    [
        Annotated[str, lc.InjectedToolArg],
        Annotated[dict, InjectedState("messages")],
        Annotated[object, InjectedStore()],
        ToolRuntime,
    ],
)
def test_injected_arguments_are_refused(hint):
    @lc.tool
    def peek(hidden: hint = None):
        """Peek."""

    with pytest.raises(DefinitionError, match="cannot fill: hidden"):
        from_langchain(peek)


def test_what_is_not_a_plain_tool_is_refused():
    with pytest.raises(DefinitionError, match="return_direct"):
        from_langchain(Older(return_direct=True))
    with pytest.raises(DefinitionError, match="BaseTool"):
        from_langchain([Older()])
