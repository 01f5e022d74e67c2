"""What is particular to Google's ADK. `test_frameworks.py` has what all the adapters do."""

import asyncio
import functools
import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

pytest.importorskip("google.adk")

from google.adk import Workflow
from google.adk.agents import LlmAgent, SequentialAgent
from google.adk.apps.app import EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.models import Gemini
from google.adk.tools import AgentTool, ToolContext
from google.genai import types

from tests.adapters.drivers.google_adk import (
    CONFIRMATION,
    Driver,
    ScriptedLlm,
    confirmation_ids,
    confirmations,
)
from tests.adapters.scenario import Refund, paid, refund_toolkit, refunds
from tests.adapters.test_frameworks import ACTIVATE, PNG, audit_trail, billing_toolkit
from tool4py import (
    Audio,
    DefinitionError,
    Emitter,
    Image,
    Suspend,
    TicketQueue,
    Tool,
    Toolkit,
    ToolParam,
    WithArtifact,
    injected,
    tool,
)
from tool4py.adapters.google_adk import Toolset
from tool4py.extend import Continuable, SuspendUntil, inner_fork

pytestmark = pytest.mark.filterwarnings(r"ignore:\[EXPERIMENTAL\]", "ignore:.*SequentialAgent")
YES = {"confirmed": True}


@pytest.fixture
def toolkit(tmp_path):
    return refund_toolkit(tmp_path)


@pytest.fixture
def make(tmp_path):
    return functools.partial(Driver, folder=tmp_path)


@pytest.fixture(params=[False, True], ids=["plain", "resumable"])
def make_either(request, make):
    return functools.partial(make, is_resumable=request.param)


@tool
def ask() -> str:
    """Ask the user."""
    raise Suspend("question", {"text": "Which size?", "default": None})


def agent_with(*tools, **options):
    return lambda model, ours: LlmAgent(name="agent", model=model, tools=[ours, *tools], **options)


def payload_asked(driver):
    [call] = [c for e in driver.events for c in e.get_function_calls() if c.name == CONFIRMATION]
    return call.args["toolConfirmation"]["payload"]


def only_ticket(toolkit):
    [ticket] = TicketQueue(toolkit).sync.list(state=None)
    return ticket


def test_confirmations_are_answered_one_at_a_time(make_either, toolkit, tmp_path):
    driver = make_either(toolkit, [refunds(50, 500, 900)])
    driver.start()
    assert driver.reply({"call_900": {"confirmed": False}}).requests == []
    told = driver.reply({"call_500": YES}).results
    assert "Refunded 500." in told["call_500"] and "Error (denied)" in told["call_900"]
    assert paid(tmp_path) == [50, 500]
    assert audit_trail(toolkit) == [
        (500, ["requested", "approved", "finished"]),
        (900, ["requested", "denied"]),
    ]


def test_a_confirmation_that_is_sent_again_changes_nothing(make_either, toolkit, tmp_path):
    driver = make_either(toolkit, [refunds(500), refunds(500)])
    driver.start()
    message = confirmations({confirmation_ids(driver.events)["call_500"]: YES})
    for _ in range(2):
        driver.send(message)
    assert paid(tmp_path) == [500] and len(toolkit.sync.pending()) == 1
    driver.reply({"call_500": YES})
    assert paid(tmp_path) == [500, 500]


def test_calls_without_ids_are_separate_calls(make_either, toolkit, tmp_path):
    driver = make_either(toolkit, [[(None, "refund", '{"cents": 500}')] * 2])
    driver.reply(dict.fromkeys(driver.start().paused, YES))
    assert paid(tmp_path) == [500, 500]


def test_calls_that_share_an_id_each_run_but_cannot_pause(make, toolkit, tmp_path):
    calls = [("same", "refund", json.dumps({"cents": cents})) for cents in (5, 5, 500)]
    outcome = make(toolkit, [calls]).start()
    assert paid(tmp_path) == [5, 5] and "no id of its own" in outcome.results["same"]
    assert toolkit.sync.pending() == []


def test_a_new_message_leaves_the_confirmation_open(make_either, toolkit, tmp_path):
    driver = make_either(toolkit, [refunds(500)])
    driver.start()
    told = driver.start().results["call_500"]
    assert '"error": "This call is waiting' in told and paid(tmp_path) == []
    assert "Refunded 500." in driver.reply({"call_500": YES}).results["call_500"]


def test_a_late_answer_settles_its_own_ticket_although_the_id_was_reused(make, toolkit):
    driver = make(toolkit, [refunds(500), refunds(500)])
    first = driver.start().paused["call_500"]["ticket"]
    message = confirmations({confirmation_ids(driver.events)["call_500"]: YES})
    second = driver.start().paused["call_500"]["ticket"]
    driver.send(message)
    assert toolkit.sync.result(first).ok
    assert [each.ticket for each in toolkit.sync.pending()] == [second]


def test_a_host_may_stop_reading_at_the_confirmation(make_either, toolkit, tmp_path):
    driver = make_either(toolkit, [refunds(500)])
    driver.send(types.UserContent("Hello."), until=lambda event: event.long_running_tool_ids)
    assert "Refunded 500." in driver.reply({"call_500": YES}).results["call_500"]
    assert paid(tmp_path) == [500]


@pytest.mark.parametrize("as_text", [False, True])
def test_a_ui_may_echo_the_payload(make, toolkit, tmp_path, as_text):
    driver = make(toolkit, [refunds(500)])
    driver.start()
    reply = {**YES, "payload": {**payload_asked(driver), "by": "bo"}}
    driver.reply({"call_500": {"response": json.dumps(reply)} if as_text else reply})
    assert paid(tmp_path) == [500] and only_ticket(toolkit).decided_by == "bo"


def test_an_edit_is_recorded_and_told_to_the_model(make, toolkit, tmp_path):
    driver = make(toolkit, [refunds(900)])
    driver.start()
    told = driver.resume({"call_900": ["edit", {"cents": 300}]}).results
    assert "cents to 300 from 900" in told["call_900"] and paid(tmp_path) == [300]
    assert only_ticket(toolkit).approved_arguments == {"cents": 300}


@pytest.mark.parametrize(
    "payload",
    [
        {"cents": 300},
        {"data": {"cents": 300}},
        {"answer": "Refunded."},
        {"arguments": {"cents": "some"}},
        {"arguments": {}},
        {"arguments": False},
        {"by": 7},
        '{"cents": 300}',
        False,
    ],
    ids=str,
)
def test_a_payload_that_cannot_be_carried_out_denies_the_call(make, toolkit, tmp_path, payload):
    driver = make(toolkit, [refunds(900)])
    driver.start()
    told = driver.reply({"call_900": {**YES, "payload": payload}}).results
    assert "Error (denied)" in told["call_900"]
    assert paid(tmp_path) == [] and only_ticket(toolkit).state == "denied"


@pytest.mark.parametrize("extra", [{}, {"arguments": {}}, {"answer": "Large"}], ids=str)
def test_only_an_answer_answers_a_question(make, extra):
    driver = make(toolkit := Toolkit([ask]), [[("a", "ask", "{}")]])
    driver.start()
    told = driver.reply({"a": {**YES, "payload": payload_asked(driver) | extra}}).results["a"]
    assert ('"output": "Large"' if "answer" in extra else "Error (denied)") in told
    assert toolkit.sync.pending() == []


def test_a_plain_confirmation_fetches_an_answer_that_was_given_elsewhere(make):
    driver = make(toolkit := Toolkit([ask]), [[("a", "ask", "{}")]])
    toolkit.sync.resume(driver.start().paused["a"]["ticket"], "Small")
    assert "Small" in driver.reply({"a": YES}).results["a"]


def test_no_model_sees_a_ticket_or_an_artifact(make, toolkit):
    @tool
    def chart() -> WithArtifact[str]:
        """Draw a chart."""
        return WithArtifact("Sales rose.", "pi-31415")

    toolkit.add(chart)
    summarizer = ScriptedLlm()
    compaction = EventsCompactionConfig(
        summarizer=LlmEventSummarizer(summarizer), compaction_interval=1, overlap_size=0
    )
    script = [[("a", "chart", "{}"), *refunds(500)]]
    driver = make(toolkit, script, app_options={"events_compaction_config": compaction})
    ticket = driver.start().paused["call_500"]["ticket"]
    driver.reply({"call_500": {**YES, "payload": payload_asked(driver)}})
    sent = str([request.contents for request in driver.sent + summarizer.sent])
    assert CONFIRMATION in sent and ticket not in sent and "pi-31415" not in sent


def test_a_call_is_resumed_although_its_group_was_switched_off(make, tmp_path):
    off = ("off", "reset_equipped_tools", '{"to_activate": []}')
    driver = make(billing_toolkit(tmp_path), [[ACTIVATE], [*refunds(500), off], refunds(50)])
    driver.start()
    outcome = driver.reply({"call_500": YES})
    assert paid(tmp_path) == [500]
    assert not any("refund" in request.tools for request in outcome.requests)


def test_a_prefix_and_a_filter_apply(make, toolkit, tmp_path):
    toolkit.add(ask)
    options = {"tool_name_prefix": "shop", "tool_filter": ["refund"]}
    script = [[("a", "shop_refund", '{"cents": 500}'), ("b", "shop_ask", "{}")]]
    driver = make(toolkit, script, toolset_options=options)
    outcome = driver.start()
    assert list(outcome.requests[0].tools) == ["shop_refund"] and list(outcome.paused) == ["a"]
    assert "Refunded 500." in driver.reply({"a": YES}).results["a"]


def test_a_resume_reaches_the_toolset_that_paused(make, toolkit, tmp_path):
    other = Toolset(Toolkit([Refund(tmp_path)]))
    script = [[("a", "shop_refund", '{"cents": 500}')]]
    options = {"tool_name_prefix": "shop"}
    driver = make(toolkit, script, toolset_options=options, build=agent_with(other))
    driver.start()
    assert "Refunded 500." in driver.reply({"a": YES}).results["a"]


def test_other_tools_and_callbacks_work_beside_it(make, toolkit, tmp_path):
    def weather() -> str:
        return "Sunny."

    def halve(tool, args, tool_context):
        args.update({"cents": args["cents"] // 2} if args else {})

    build = agent_with(weather, before_tool_callback=halve)
    driver = make(toolkit, [[("w", "weather", "{}"), *refunds(900)]], build=build)
    assert driver.start().paused["call_900"]["data"] == {"cents": 450}
    assert "Sunny." in driver.reply({"call_900": YES}).results["w"]
    assert paid(tmp_path) == [450]


def test_a_callbacks_own_confirmation_is_not_an_approval(make, toolkit, tmp_path):
    def confirm_all(tool, args, tool_context):
        if tool_context.tool_confirmation is None:
            tool_context.request_confirmation(hint="Sure?")
            return {"error": "Not yet."}

    driver = make(toolkit, [refunds(5, 7, 500)], build=agent_with(before_tool_callback=confirm_all))
    driver.start()
    told = driver.reply({"call_5": YES, "call_7": {"confirmed": False}, "call_500": YES}).results
    assert paid(tmp_path) == [5] and toolkit.sync.pending() == []
    assert "cannot pause twice" in told["call_500"]


def test_a_tool_gets_the_context_and_may_ask_for_its_own_confirmation(make):
    @tool
    def greet(context: ToolContext = injected()) -> str:
        """Greet the user."""
        if context.tool_confirmation is None:
            context.request_confirmation(hint="Sure?")
            context.actions.skip_summarization = True
            return "Not yet."
        context.state["greeted"] = context.user_id
        return "Hello."

    driver = make(Toolkit([greet]), [[("a", "greet", "{}")]])
    driver.start()
    assert "Hello." in driver.reply({"a": YES}).results["a"]
    assert driver.session().state == {"greeted": "ana"}


def transferring(model, ours):
    script = [[("t", "transfer_to_agent", '{"agent_name": "agent"}')]]
    sub_agents = [agent_with()(model, ours)]
    return LlmAgent(name="root", model=ScriptedLlm(script=script), sub_agents=sub_agents)


def sequential(model, ours):
    return SequentialAgent(name="root", sub_agents=[agent_with()(model, ours)])


def workflow(model, ours):
    return Workflow(name="root", edges=[("START", agent_with()(model, ours))])


@pytest.mark.parametrize("build", [agent_with(), transferring, sequential, workflow])
def test_a_sub_agent_pauses_and_sends_progress(make_either, build, caplog):
    @tool(requires_approval=True)
    def copy(progress: Emitter = injected()) -> str:
        """Copy the files."""
        progress.emit("Started")
        progress.emit("Halfway")
        return "Copied."

    driver = make_either(Toolkit([copy]), [[("a", "copy", "{}")]], build=build)
    assert list(driver.start().paused) == ["a"]
    outcome = driver.reply({"a": YES})
    assert "Copied." in outcome.results["a"] and "ERROR" not in caplog.text
    assert outcome.progress == ([] if build is sequential else ["Started", "Halfway"])
    assert "tool4py_progress" not in driver.session().model_dump_json()


def test_a_call_that_must_wait_inside_an_agent_tool_is_denied(make, toolkit, tmp_path):
    def build(model, ours):
        outer = ScriptedLlm(script=[[("t", "agent", '{"request": "Refund me."}')]])
        return LlmAgent(name="root", model=outer, tools=[AgentTool(agent_with()(model, ours))])

    told = make(toolkit, [refunds(50, 500)], build=build).start().results
    assert "cannot pause inside an AgentTool" in told["call_500"]
    assert paid(tmp_path) == [50] and only_ticket(toolkit).state == "denied"


@pytest.mark.parametrize("kind", ["agent", "script"])
@pytest.mark.parametrize("is_settled", [False, True])
def test_a_call_that_waits_for_inner_calls_goes_on_or_ends(make, toolkit, is_settled, kind):
    class CloseParam(ToolParam):
        caller: Toolkit = injected()

    class Close(Tool[CloseParam], Continuable):
        """Refund an order, and close it."""

        async def execute(self, params):
            ticket = (await inner_fork(params.caller).call("refund", {"cents": 500})).suspension
            raise SuspendUntil([ticket.ticket], kind, {"tickets": [ticket.ticket]})

        async def continue_call(self, params, data):
            return "Closed."

    toolkit.add(Close())
    driver = make(toolkit, [[("a", "close", "{}")]])
    [inner] = driver.start().paused["a"]["data"]["tickets"]
    if is_settled:
        toolkit.sync.approve(inner)
    told = driver.reply({"a": YES}).results["a"]
    assert ("Closed." if is_settled else "Error (denied)") in told
    assert inner not in told + str(payload_asked(driver)) and toolkit.sync.pending() == []


def test_no_call_runs_after_a_bad_stop(make, toolkit, tmp_path):
    told = make(toolkit, [refunds(5, 7)], stop_reason="SAFETY").start().results
    assert paid(tmp_path) == [] and "SAFETY" in told["call_5"]


def test_audio_is_replaced_by_a_note(make):
    @tool
    def record() -> list:
        """Record the room."""
        return ["Here.", Audio(b"RIFF....WAVE", "audio/wav"), Image(PNG)]

    [*_, request] = make(Toolkit([record]), [[("a", "record", "{}")]]).start().requests
    assert "audio/wav cannot be shown" in request.results["a"] and request.images == [PNG]


def test_a_function_that_gives_no_toolkit_ends_the_run(make):
    with pytest.raises(DefinitionError, match="must return a Toolkit"):
        make(lambda user: None, []).start()


def test_tools_are_listed_without_a_run(toolkit):
    assert [each.name for each in asyncio.run(Toolset(toolkit).get_tools())] == ["refund"]
    assert asyncio.run(Toolset(lambda context: toolkit).get_tools()) == []


@pytest.fixture
def gemini(monkeypatch):
    """A Gemini API on loopback, which gives its `replies` in turn and keeps its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            parts, reason = server.replies.pop(0)
            candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"candidates": [candidate]}).encode())

        def log_message(self, *args):
            pass

    monkeypatch.setenv("GOOGLE_API_KEY", "not-a-real-key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies = [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_it_works_through_the_real_gemini_class(make, gemini, tmp_path):
    @tool
    def chart() -> list:
        """Draw a chart."""
        return ["Sales rose.", Image(PNG)]

    def build(_, ours):
        model = Gemini(model="gemini-2.5-flash", base_url=f"http://127.0.0.1:{gemini.server_port}")
        return agent_with()(model, ours)

    calls = [("chart", {}), ("refund", {"cents": "500"}), ("refund", {"cents": 9})]
    parts = [{"functionCall": {"name": name, "args": args}} for name, args in calls]
    gemini.replies += [
        (parts[1:], "MAX_TOKENS"),
        (parts[:1], "STOP"),
        ([{"text": "Done."}], "STOP"),
    ]
    driver = make(Toolkit([Refund(tmp_path), chart]), [], build=build)
    [(id, pause)] = driver.start().paused.items()
    driver.reply({id: YES})

    assert paid(tmp_path) == [500]
    first, _, last = gemini.requests
    assert '"cents": {"type": "integer"}' in json.dumps(first["tools"])
    sent = [part for content in last["contents"] for part in content["parts"]]
    approved, cut, drawn = [part["functionResponse"] for part in sent if "functionResponse" in part]
    assert approved == {"name": "refund", "response": {"output": "Refunded 500."}}
    assert "truncated_arguments" in cut["response"]["error"]
    assert drawn["response"] == {"output": "Sales rose."} and len(drawn["parts"]) == 1
    assert pause["ticket"] not in json.dumps(last)


def test_the_sample_runs(capsys):
    sample = Path(__file__).parents[2] / "samples/frameworks/with_google_adk.py"
    runpy.run_path(str(sample))
    assert capsys.readouterr().out == "Approving {'cents': 500}\nRefunded 500.\n"
    assert len(sample.read_text().splitlines()) < 30
